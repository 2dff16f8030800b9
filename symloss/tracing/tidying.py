"""From a trace to the formula that a person would write.

Constants are folded, masks become cases, a sum against a one-hot becomes a subscript, and the
shifts that keep exponentials from overflowing are undone. Every rule is an identity in the reals.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from symloss.formula.constants import rational, truth
from symloss.formula.tree import INFINITY, RELATIONS, TRUE, Node, apply, number
from symloss.parse.functions import (
    FALSE,
    MINUS_INFINITY,
    ONE,
    TWO,
    ZERO,
    is_condition,
    joined,
    logical,
    relation,
)
from symloss.tracing.axes import fresh_index
from symloss.tracing.polynomials import Product, Summands, scaled, summands, total
from symloss.tracing.trees import (
    WHOLE_NUMBERS,
    free_indices,
    has_slope,
    is_constant,
    literal,
    rebuilt,
    size_of,
)

OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_INFINITIES = (INFINITY, MINUS_INFINITY)
# The term that takes no part in each reduction. It is kept as the last of two cases.
_ABSENT = {"sum": ZERO, "max": MINUS_INFINITY, "logsumexp": MINUS_INFINITY, "min": INFINITY}
_HALF = number(Fraction(1, 2))


def tidy(tree: Node) -> Node:
    return rebuilt(tree, simplified)


def make(op: str, *args: Node, value: str | None = None) -> Node:
    """An operation on tidy trees, itself tidied."""
    return simplified(Node(op, args, value))


def cases(condition: Node, then: Node, otherwise: Node) -> Node:
    return make("piecewise", then, condition, otherwise, TRUE)


def simplified(node: Node) -> Node:
    """A node whose operands are tidy."""
    if not node.args:
        return node
    if node.op not in ("piecewise", "over", "tuple", "and", "or", "not"):
        for k, arg in enumerate(node.args):
            if arg.op == "piecewise" and _moves_outside(node, k):
                branches = ((*node.args[:k], b, *node.args[k + 1 :]) for b in arg.args[::2])
                return cases(
                    arg.args[1], *(simplified(Node(node.op, b, node.value)) for b in branches)
                )
        if any(arg.op == "nan" for arg in node.args):
            return Node("nan") if node.op not in RELATIONS else TRUE if node.op == "!=" else FALSE
    rule = _relation if node.op in RELATIONS else _RULES.get(node.op)
    return rule(node) if rule else node


def _moves_outside(node: Node, k: int) -> bool:
    """Whether the cases in one operand are better taken before the operation."""
    branches, others = node.args[k].args[::2], node.args[:k] + node.args[k + 1 :]
    if node.op == "entry" or any(b in _INFINITIES or b.op == "nan" for b in branches):
        return True
    return all(map(is_constant, (*branches, *others)))


def replaced(node: Node, old: Node, new: Node) -> Node:
    """With a tree in place of an index or a condition, wherever that still has its meaning."""
    if node == old:
        return new
    if node.op == "over":
        if node.args[0] in free_indices(old):
            return node
        if node.args[0] in free_indices(new):
            node = _with_index(node, fresh_index(size_of(node.args[0]), [node, new]))
    args = tuple(replaced(arg, old, new) for arg in node.args)
    return node if args == node.args else simplified(Node(node.op, args, node.value))


def _with_index(over: Node, index: Node) -> Node:
    return Node("over", tuple(replaced(arg, over.args[0], index) for arg in over.args), over.value)


def conjuncts(condition: Node) -> tuple[Node, ...]:
    return () if condition == TRUE else condition.args if condition.op == "and" else (condition,)


def _assuming(node: Node, condition: Node) -> Node:
    for known in conjuncts(condition):
        node = replaced(replaced(node, known, TRUE), make("not", known), FALSE)
    return node


def _sum(node: Node) -> Node:
    if infinite := {arg for arg in node.args if arg in _INFINITIES}:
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
                    make("add", *(_assuming(part, condition) for part in both))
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
        if _is_mask(factor) and rest != (1, [], []):
            return cases(factor.args[1], *(make("mul", rest.tree, b) for b in factor.args[::2]))
        if factor.op == "add" and rest == (-1, [], []) and min(summands(factor).values()) < 0:
            return total(summands(apply("neg", factor)))
        if (mean := _as_mean(factor, below)) is not None:
            return make("div", make("mul", rest._replace(below=[]).tree, mean[0]), mean[1])
    for divisor in below:
        if (normaliser := _logsumexp(divisor)) is not None:
            for factor in above:
                if factor.op == "exp":
                    share = make("exp", make("add", factor.args[0], make("neg", normaliser)))
                    rest = product.without(factor)._replace(below=_without(below, divisor))
                    return make("mul", rest.tree, share)
    return product.tree


def _is_mask(node: Node) -> bool:
    """Whether it is 0 in one case, and either a constant in the other or chosen by data alone."""
    if node.op != "piecewise" or ZERO not in node.args[::2]:
        return False
    return all(map(is_constant, node.args[::2])) or not has_slope(node.args[1])


def _without(factors: list[Node], one: Node) -> list[Node]:
    return factors[: factors.index(one)] + factors[factors.index(one) + 1 :]


def _as_mean(node: Node, below: list[Node]) -> tuple[Node, Node] | None:
    """If a sum is divided by its length: the mean, and what is left of the divisor."""
    if node.op != "over" or node.value not in ("sum", "mean") or node.args[1] != TRUE:
        return None
    index, _, body = node.args
    if node.value == "sum" and size_of(index) in below:
        left = Product(Fraction(1), _without(below, size_of(index)), [])
        return Node("over", node.args, "mean"), left.tree
    inner = _as_mean(body, below)
    return inner and (Node("over", (index, TRUE, inner[0]), node.value), inner[1])


def _logsumexp(node: Node) -> Node | None:
    """The logarithm of a sum of exponentials over an axis."""
    if node.op != "over" or node.value != "sum":
        return None
    index, condition, body = node.args
    if body.op == "piecewise" and body.args[2] == ZERO:
        body, condition = body.args[0], body.args[1]
    exponent = body.args[0] if body.op == "exp" else _logsumexp(body)
    return exponent and make("over", index, condition, exponent, value="logsumexp")


def _log(node: Node) -> Node:
    (u,) = node.args
    if u.op == "exp" or u in (ONE, ZERO):
        return u.args[0] if u.args else ZERO if u == ONE else MINUS_INFINITY
    if u.op == "div" and u.args[0] == ONE:
        return make("neg", make("log", u.args[1]))
    return _logsumexp(u) or node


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


def _abs(node: Node) -> Node:
    (u,) = node.args
    if (value := literal(u)) is not None:
        return number(abs(value))
    if _is_never_negative(u):
        return u
    return make("abs", u.args[0]) if u.op == "neg" else node


def _is_never_negative(node: Node) -> bool:
    """A bare symbol is a length."""
    if node.op in ("add", "mul", "div"):
        return all(map(_is_never_negative, node.args))
    if node.op == "over":
        return node.value != "logsumexp" and _is_never_negative(node.args[2])
    if node.op == "piecewise":
        return all(map(_is_never_negative, node.args[::2]))
    if node.op == "pow":
        return node.args[1] == TWO or _is_never_negative(node.args[0])
    value = literal(node)
    return (
        node.op in ("abs", "sqrt", "exp", "oo", "bound", "symbol") if value is None else value >= 0
    )


def _extreme(node: Node) -> Node:
    neutral, absorbing = _INFINITIES[::-1] if node.op == "max" else _INFINITIES
    args = [arg for arg in dict.fromkeys(node.args) if arg != neutral] or [neutral]
    if node.op == "max" and any(arg != ZERO and _is_never_negative(arg) for arg in args):
        args = [arg for arg in args if arg != ZERO]
    values = [value for arg in args if (value := literal(arg)) is not None]
    if len(values) == len(args):
        return number(max(values) if node.op == "max" else min(values))
    return absorbing if absorbing in args else joined(node.op, *args)


def _relation(node: Node) -> Node:
    left, right = map(_unstopped, node.args)
    if left == right:
        return TRUE if 0 in RELATIONS[node.op] else FALSE
    if node.op in ("==", "!=") and (is_constant(left) or right.op == "bound" != left.op):
        left, right = right, left
    if (literal(right) or 0) < 0 and _is_never_negative(left):
        return TRUE if 1 in RELATIONS[node.op] else FALSE
    result = relation(node.op, left, right)
    # A library may check that an axis is not empty. A formula is for lengths from 2.
    lengths = result.symbols() if is_constant(result) else ()
    outcomes = {truth(result.substitute(dict.fromkeys(lengths, number(n)))) for n in (2, 2**62)}
    return TRUE if outcomes == {True} else FALSE if outcomes == {False} else result


def _not(node: Node) -> Node:
    (u,) = node.args
    if u.op in OPPOSITES:
        return Node(OPPOSITES[u.op], u.args)
    if u.op in ("and", "or"):
        return make("or" if u.op == "and" else "and", *(make("not", arg) for arg in u.args))
    return {TRUE: FALSE, FALSE: TRUE}.get(u, node)


def _logical(node: Node) -> Node:
    decisive, whole = FALSE if node.op == "and" else TRUE, logical(node.op, *node.args)
    args = list(dict.fromkeys(whole.args if whole.op == node.op else [whole]))
    return decisive if decisive in args else joined(node.op, *args)


def _piecewise(node: Node) -> Node:
    then, when, *rest = node.args
    if when == TRUE:
        return then
    otherwise = make("piecewise", *rest)
    if when == FALSE:
        return otherwise
    unless = make("not", when)
    then, otherwise = _assuming(then, when), _assuming(otherwise, unless)
    if then == otherwise:
        return then
    if is_condition(then):
        return make("or", make("and", when, then), make("and", unless, otherwise))
    if then in _ABSENT.values() and otherwise not in _ABSENT.values():
        then, when, otherwise = otherwise, unless, then
    if then.op == "piecewise" and then.args[2] == otherwise:
        return cases(make("and", when, then.args[1]), then.args[0], otherwise)
    if when.op in (">", ">=") and when.args == (then, ZERO) and otherwise == make("neg", then):
        return make("abs", then)
    return apply("piecewise", then, when, otherwise, TRUE)


def _over(node: Node) -> Node:
    (index, condition, body), op = node.args, str(node.value)
    if body.op == "piecewise" and body.args[2] == _ABSENT.get(op):
        body, condition = body.args[0], make("and", condition, body.args[1])
    body = _assuming(body, condition)
    if op == "sum":
        return _sum_over(index, condition, body)
    if index not in free_indices(body) and condition == TRUE and op in ("max", "min", "mean"):
        return body
    if op == "logsumexp":
        shift = {term: c for term, c in summands(body).items() if index not in free_indices(term)}
        if shift and len(shift) < len(summands(body)):
            rest = make("add", body, make("neg", total(shift)))
            return make("add", make("over", index, condition, rest, value=op), total(shift))
    return _reduction(op, index, condition, body)


def _sum_over(index: Node, condition: Node, body: Node) -> Node:
    for equation in conjuncts(condition):
        if (position := _equated(index, equation)) is not None:
            return replaced(cases(condition, body, ZERO), index, position)
    outer = [c for c in conjuncts(condition) if index not in free_indices(c)]
    if outer:
        inner = logical("and", *(c for c in conjuncts(condition) if c not in outer))
        return cases(logical("and", *outer), _sum_over(index, inner, body), ZERO)
    if body == ZERO or (condition == TRUE and index not in free_indices(body)):
        return make("mul", size_of(index), body)
    coefficient, above, below = Product.of(body)
    constant = Product(coefficient, *([f for f in fs if is_constant(f)] for fs in (above, below)))
    varying = Product(
        Fraction(1), *([f for f in fs if not is_constant(f)] for fs in (above, below))
    )
    summand = cases(condition, varying.tree, ZERO)
    return make("mul", constant.tree, _reduction("sum", index, TRUE, summand))


def _equated(index: Node, condition: Node) -> Node | None:
    """The label, or the index that stays on the axis, that the condition says the index equals."""
    if condition.op != "==" or index not in condition.args:
        return None
    other = condition.args[condition.args[0] == index]
    if other.op == "bound" or (other.op == "add" and other.args[0].op == "bound"):
        start, *offset = other.args if other.op == "add" else (other,)
        ends = make("add", size_of(index), *(make("neg", u) for u in (size_of(start), *offset)))
        room = [literal(u) for u in (ends, *offset)]
        return other if all(value is not None and value >= 0 for value in room) else None
    is_label = other.op == "entry" and other.value == WHOLE_NUMBERS
    return other if other == ZERO or (is_label and index not in free_indices(other)) else None


def _reduction(op: str, index: Node, condition: Node, body: Node) -> Node:
    over = Node("over", (index, condition, body), op)
    first = fresh_index(size_of(index), list(free_indices(over)))
    return over if first == index else _with_index(over, first)


def _unstopped(tree: Node) -> Node:
    if tree.op == "stop_gradient":
        return tree.args[0]
    args = tuple(map(_unstopped, tree.args))
    return tree if args == tree.args else simplified(Node(tree.op, args, tree.value))


def _stop_gradient(node: Node) -> Node:
    u = _unstopped(node.args[0])
    return apply("stop_gradient", u) if has_slope(u) and not is_condition(u) else u


def _is_undefined(node: Node) -> Node:
    """1 or 0. In exact arithmetic, NaN and infinity come from a division by 0."""
    (u,) = node.args
    if u.op == "piecewise":
        then, when, otherwise, _ = u.args
        return cases(when, make(node.op, then), make(node.op, otherwise))
    if u.op in ("abs", "neg", "stop_gradient"):
        return make(node.op, u.args[0])
    quotient = Product.of(u)
    vanishing = (make("==", f, ZERO) for f in quotient.below if not _is_positive(f))
    top = make("==" if node.op == "is_nan" else "!=", quotient._replace(below=[]).tree, ZERO)
    return cases(make("and", make("or", FALSE, *vanishing), top), ONE, ZERO)


def _is_positive(node: Node) -> bool:
    if node.op == "add":
        return _is_never_negative(node) and any(map(_is_positive, node.args))
    return node.op == "exp" or (is_constant(node) and _is_never_negative(node) and node != ZERO)


def _whole_part(node: Node) -> Node:
    (u,) = node.args
    if (value := literal(u)) is not None:
        return number(int(value))
    return u if u.op == "bound" or (u.op == "entry" and u.value == WHOLE_NUMBERS) else node


_RULES: dict[str, Callable[[Node], Node]] = {
    "add": _sum,
    **dict.fromkeys(("mul", "div", "neg"), _product),
    **dict.fromkeys(("max", "min"), _extreme),
    **dict.fromkeys(("and", "or"), _logical),
    **dict.fromkeys(("is_nan", "is_infinite"), _is_undefined),
    "not": _not,
    "log": _log,
    "exp": _exp,
    "pow": _power,
    "abs": _abs,
    "piecewise": _piecewise,
    "over": _over,
    "stop_gradient": _stop_gradient,
    "whole_part": _whole_part,
    "written_out": lambda node: node.args[0],
}
