"""The range of each input: what the function checks, and what its formula needs to be real."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

from symloss.formula.tree import INFINITY, OPPOSITES, Node, apply, number, symbol
from symloss.functions import FUNCTIONS
from symloss.model import Domain
from symloss.parse.functions import MINUS_INFINITY, ONE, ZERO
from symloss.tracing.libraries.library import Numbers
from symloss.tracing.tidying import conjuncts, make, simplified, tidy
from symloss.tracing.tidying.polynomials import summands
from symloss.tracing.trees import literal, name_of, rebuilt


def ranges(
    formula: Node, required: Iterable[Node], examples: Mapping[str, Numbers]
) -> dict[str, Domain]:
    """Only bounds on every entry of an input count, and only those that the examples keep to."""
    stated = (relation for condition in required for relation in _for_all(tidy(condition)))
    lower: dict[str, tuple[Fraction, bool]] = {}  # With whether the bound is strict.
    upper: dict[str, tuple[Fraction, bool]] = {}  # Negated, so that the greater is the tighter.
    for relation in (*stated, *_needed(formula)):
        if bound := _as_bound(relation):
            name, side, end, is_strict = bound
            if (side * examples[name].astype(float) >= float(end)).all():
                ends = lower if side > 0 else upper
                ends[name] = max(ends.get(name, (end, is_strict)), (end, is_strict))
    return {
        name: Domain(
            number(lower[name][0]) if name in lower else MINUS_INFINITY,
            number(-upper[name][0]) if name in upper else INFINITY,
            name in lower and not lower[name][1],
            name in upper and not upper[name][1],
        )
        for name in examples
    }


def without_infinite_cases(formula: Node) -> tuple[Node, list[Node]]:
    """A loss that is infinite where an input is out of range, as a formula and those ranges."""
    required = []

    def rule(node: Node) -> Node:
        is_barrier = node.op == "piecewise" and node.args[2] in (INFINITY, MINUS_INFINITY)
        if is_barrier and all(map(_as_bound, conjuncts(node.args[1]))):
            required.append(node.args[1])
            return node.args[0]
        return simplified(node)

    return rebuilt(formula, rule), required


def as_assumptions(name: str, domain: Domain) -> Iterator[Node]:
    if domain.lower != MINUS_INFINITY:
        yield apply("<=" if domain.lower_closed else "<", domain.lower, symbol(name))
    if domain.upper != INFINITY:
        yield apply("<=" if domain.upper_closed else "<", symbol(name), domain.upper)


def _for_all(condition: Node) -> Iterator[Node]:
    """The relations that a condition such as `not any(x < 0)` puts on every entry."""
    for part in conjuncts(condition):
        if part.op not in OPPOSITES:
            continue
        left, right = part.args
        if left.op == "over" and left.value == ("min" if part.op[0] == ">" else "max"):
            yield from _for_all(make(part.op, left.args[2], right))
        elif left.op == "over" and _counts(left) and (part.op, right) == ("<=", ZERO):
            yield from _for_all(make("<=", left.args[2], ZERO))
        else:
            yield part


def _counts(node: Node) -> bool:
    if node.op == "over":
        return node.value == "sum" and _counts(node.args[2])
    return node.op == "piecewise" and node.args[::2] == (ONE, ZERO)


def _needed(node: Node) -> Iterator[Node]:
    """What the arguments of functions must satisfy, outside any case that might protect them."""
    if node.op in ("piecewise", "max", "min"):
        return
    if node.op == "mul":
        for factor in node.args:
            if factor.op == "log" and factor.args[0] in node.args:  # u*log(u) is 0 at 0.
                yield apply(">=", factor.args[0], ZERO)
            else:
                yield from _needed(factor)
        return
    if node.op == "sqrt" or (node.op == "pow" and (literal(node.args[1]) or 0) % 1):
        yield apply(">=", node.args[0], ZERO)
    elif function := FUNCTIONS.get(node.op):
        for op, end in zip("><", function.domain, strict=True):
            if end.rational is not None:
                edge = number(Fraction(int(end.rational.p), int(end.rational.q)))
                yield apply(f"{op}=" if function.includes_ends else op, node.args[0], edge)
    for arg in node.args:
        yield from _needed(arg)


def _as_bound(relation: Node) -> tuple[str, int, Fraction, bool] | None:
    """The input, a sign s and an end e, if the relation says that s*input is above e."""
    if relation.op[0] not in "<>":
        return None
    greater, lesser = relation.args if relation.op[0] == ">" else relation.args[::-1]
    terms = summands(make("add", greater, make("neg", lesser)))
    constant = terms.pop(ONE, Fraction(0))
    if len(terms) != 1:
        return None
    ((entry, slope),) = terms.items()
    if entry.op != "entry" or any(position.op != "bound" for position in entry.args[1:]):
        return None
    return name_of(entry), 1 if slope > 0 else -1, -constant / abs(slope), "=" not in relation.op
