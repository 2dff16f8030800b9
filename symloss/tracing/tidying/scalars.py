"""The rules for arithmetic and for functions of one number."""

from __future__ import annotations

from fractions import Fraction

from symloss.formula.constants import rational
from symloss.formula.tree import INFINITY, Node, apply, number
from symloss.parse.functions import (
    MINUS_INFINITY,
    ONE,
    TWO,
    ZERO,
    is_condition,
    joined,
)
from symloss.tracing.tidying.polynomials import Product, Summands, scaled, summands, total, without
from symloss.tracing.tidying.reductions import as_logsumexp, as_mean
from symloss.tracing.tidying.rewriting import (
    INFINITIES,
    assuming,
    cases,
    make,
    rule_for,
    unstopped,
)
from symloss.tracing.tidying.signs import is_never_negative
from symloss.tracing.trees import (
    WHOLE_NUMBERS,
    has_slope,
    is_constant,
    literal,
)

_HALF = number(Fraction(1, 2))


@rule_for("add")
def _sum(node: Node) -> Node:
    if infinite := {arg for arg in node.args if arg in INFINITIES}:
        return infinite.pop() if len(infinite) == 1 else Node("nan")
    terms = summands(node)
    for rule in (_with_cases_joined, _with_softplus):
        if shorter := rule(terms):
            return make("add", *(scaled(*pair) for pair in shorter))
    return total(terms)


def _with_cases_joined(terms: Summands) -> list[tuple[Node, Fraction]] | None:
    """Terms that have cases on one condition, as mask*a + (1 - mask)*b has, become one."""
    choices = [term for term in terms if term.op == "piecewise"]
    for k, first in enumerate(choices):
        when = first.args[1]
        for second in choices[:k]:
            if second.args[1] in (when, make("not", when)):
                both = [scaled(term, terms[term]) for term in (second, first)]
                then, otherwise = (
                    make("add", *(assuming(part, condition) for part in both))
                    for condition in (when, make("not", when))
                )
                rest = [pair for pair in terms.items() if pair[0] not in (first, second)]
                return [(cases(when, then, otherwise), Fraction(1)), *rest]
    return None


def _with_softplus(terms: Summands) -> list[tuple[Node, Fraction]] | None:
    """max(a, b) + log(1 + exp(-abs(a - b))) is log(exp(a) + exp(b)), and likewise with min."""
    for peak, weight in terms.items():
        if peak.op not in ("max", "min") or len(peak.args) != 2:
            continue
        sign = 1 if peak.op == "max" else -1
        a, b = (make("mul", number(sign), arg) for arg in peak.args)
        for one, other in ((a, b), (b, a)):
            decay = make("exp", make("neg", make("abs", make("add", one, make("neg", other)))))
            for inside in (make("add", ONE, decay), make("add", decay, ONE)):
                if terms.get(tail := make("log", inside)) == sign * weight:
                    ordered = sorted((a, b), key=lambda u: not is_constant(u))
                    smooth = make("log", make("add", *(make("exp", u) for u in ordered)))
                    kept = (pair for pair in terms.items() if pair[0] != tail)
                    return [(smooth, sign * c) if t == peak else (t, c) for t, c in kept]
    return None


@rule_for("mul", "div", "neg")
def _product(node: Node) -> Node:
    if node == MINUS_INFINITY:
        return node
    product = Product.of(node)
    coefficient, above, below = product
    if INFINITY in below or not coefficient:
        return ZERO
    if above == [INFINITY] and all(map(is_constant, below)):
        return INFINITY if coefficient > 0 else MINUS_INFINITY
    for factor in above:
        rest = product.without(factor)
        if _is_mask(factor) and rest.tree != ONE:
            return cases(factor.args[1], *(make("mul", rest.tree, b) for b in factor.args[::2]))
        if factor.op == "add" and rest.tree == number(-1) and min(summands(factor).values()) < 0:
            return total(summands(apply("neg", factor)))
        if (mean := as_mean(factor, below)) is not None:
            return make("div", make("mul", rest._replace(below=[]).tree, mean[0]), mean[1])
    for divisor in below:
        if (normaliser := as_logsumexp(divisor)) is not None:
            for factor in above:
                if factor.op == "exp":
                    share = make("exp", make("add", factor.args[0], make("neg", normaliser)))
                    rest = product.without(factor)._replace(below=without(below, divisor))
                    return make("mul", rest.tree, share)
    return product.tree


def _is_mask(node: Node) -> bool:
    """Whether it is 0 in one case, and either a constant in the other or chosen by data alone."""
    if node.op != "piecewise" or ZERO not in node.args[::2]:
        return False
    return all(map(is_constant, node.args[::2])) or not has_slope(node.args[1])


@rule_for("log")
def _log(node: Node) -> Node:
    (u,) = node.args
    if u in (ONE, ZERO):
        return ZERO if u == ONE else MINUS_INFINITY
    if u.op == "exp":
        return u.args[0]
    if u.op == "div" and u.args[0] == ONE:
        return make("neg", make("log", u.args[1]))
    return as_logsumexp(u) or node


@rule_for("exp")
def _exp(node: Node) -> Node:
    terms = summands(node.args[0])
    logs = {term: c for term, c in terms.items() if term.op == "log" and abs(c) == 1}
    if logs and logs != terms and not any(map(has_slope, logs)):  # Such as the log of a mask.
        rest = total({term: c for term, c in terms.items() if term not in logs})
        return make("mul", make("exp", total(logs)), make("exp", rest))
    if logs == terms:
        return make(
            "mul", ONE, *(make("pow", term.args[0], number(c)) for term, c in terms.items())
        )
    return {MINUS_INFINITY: ZERO, INFINITY: INFINITY}.get(node.args[0], node)


@rule_for("pow")
def _power(node: Node) -> Node:
    base, exponent = node.args
    value = literal(exponent)
    if value is None or (base == TWO and value < -9):  # A float type's epsilon reads best so.
        return node
    if base == ONE:
        return ONE
    if literal(base) is not None and abs(value) <= 64 and (result := rational(node)) is not None:
        return number(result)
    if value in (0, 1):
        return base if value else ONE
    if value < 0:
        return make("div", ONE, make("pow", base, number(-value)))
    if value % 2 == 0 and base.op == "abs":
        return make("pow", base.args[0], exponent)
    return apply("sqrt", base) if exponent == _HALF else node


@rule_for("abs")
def _abs(node: Node) -> Node:
    (u,) = node.args
    if (value := literal(u)) is not None:
        return number(abs(value))
    if is_never_negative(u):
        return u
    return make("abs", u.args[0]) if u.op == "neg" else node


@rule_for("max", "min")
def _extreme(node: Node) -> Node:
    neutral, absorbing = INFINITIES[::-1] if node.op == "max" else INFINITIES
    args = [arg for arg in dict.fromkeys(node.args) if arg != neutral] or [neutral]
    if node.op == "max" and any(arg != ZERO and is_never_negative(arg) for arg in args):
        args = [arg for arg in args if arg != ZERO]
    values = [value for arg in args if (value := literal(arg)) is not None]
    if len(values) == len(args):
        return number(max(values) if node.op == "max" else min(values))
    return absorbing if absorbing in args else joined(node.op, *args)


@rule_for("stop_gradient")
def _stop_gradient(node: Node) -> Node:
    u = unstopped(node.args[0])
    return apply("stop_gradient", u) if has_slope(u) and not is_condition(u) else u


@rule_for("whole_part")
def _whole_part(node: Node) -> Node:
    (u,) = node.args
    if (value := literal(u)) is not None:
        return number(int(value))
    return u if u.op == "bound" or (u.op == "entry" and u.value == WHOLE_NUMBERS) else node
