"""The rules for comparisons, logic and cases."""

from __future__ import annotations

from symloss.formula.constants import truth
from symloss.formula.tree import OPPOSITES, RELATIONS, TRUE, Node, apply, number
from symloss.parse.functions import (
    FALSE,
    ONE,
    ZERO,
    is_condition,
    joined,
    logical,
    relation,
)
from symloss.tracing.tidying.polynomials import Product
from symloss.tracing.tidying.rewriting import (
    ABSENT,
    assuming,
    cases,
    make,
    rule_for,
    unstopped,
)
from symloss.tracing.tidying.signs import is_never_negative, is_positive
from symloss.tracing.trees import (
    is_constant,
    literal,
)


@rule_for(*RELATIONS)
def _relation(node: Node) -> Node:
    left, right = map(unstopped, node.args)
    if left == right:
        return TRUE if 0 in RELATIONS[node.op] else FALSE
    is_index_second = right.op == "bound" and left.op != "bound"
    if node.op in ("==", "!=") and (is_constant(left) or is_index_second):
        left, right = right, left
    if (literal(right) or 0) < 0 and is_never_negative(left):
        return TRUE if 1 in RELATIONS[node.op] else FALSE
    result = relation(node.op, left, right)
    # A library may check that an axis is not empty. A formula is for lengths from 2.
    lengths = result.symbols() if is_constant(result) else ()
    outcomes = {truth(result.substitute(dict.fromkeys(lengths, number(n)))) for n in (2, 2**62)}
    return TRUE if outcomes == {True} else FALSE if outcomes == {False} else result


@rule_for("not")
def _not(node: Node) -> Node:
    (u,) = node.args
    if u.op in OPPOSITES:
        return Node(OPPOSITES[u.op], u.args)
    if u.op in ("and", "or"):
        return make("or" if u.op == "and" else "and", *(make("not", arg) for arg in u.args))
    return {TRUE: FALSE, FALSE: TRUE}.get(u, node)


@rule_for("and", "or")
def _logical(node: Node) -> Node:
    decisive, whole = FALSE if node.op == "and" else TRUE, logical(node.op, *node.args)
    args = list(dict.fromkeys(whole.args if whole.op == node.op else [whole]))
    return decisive if decisive in args else joined(node.op, *args)


@rule_for("piecewise")
def _piecewise(node: Node) -> Node:
    then, when, *rest = node.args
    if when == TRUE:
        return then
    otherwise = make("piecewise", *rest)
    if when == FALSE:
        return otherwise
    unless = make("not", when)
    then, otherwise = assuming(then, when), assuming(otherwise, unless)
    if then == otherwise:
        return then
    if is_condition(then):
        return make("or", make("and", when, then), make("and", unless, otherwise))
    if then in ABSENT.values() and otherwise not in ABSENT.values():
        then, when, otherwise = otherwise, unless, then
    if then.op == "piecewise" and then.args[2] == otherwise:
        return cases(make("and", when, then.args[1]), then.args[0], otherwise)
    if when.op in (">", ">=") and when.args == (then, ZERO) and otherwise == make("neg", then):
        return make("abs", then)
    return apply("piecewise", then, when, otherwise, TRUE)


@rule_for("is_nan", "is_infinite")
def _is_undefined(node: Node) -> Node:
    """1 or 0. In exact arithmetic, NaN and infinity come from a division by 0."""
    (u,) = node.args
    if u.op == "piecewise":
        then, when, otherwise, _ = u.args
        return cases(when, make(node.op, then), make(node.op, otherwise))
    if u.op in ("abs", "neg", "stop_gradient"):
        return make(node.op, u.args[0])
    quotient = Product.of(u)
    vanishing = (make("==", f, ZERO) for f in quotient.below if not is_positive(f))
    top = make("==" if node.op == "is_nan" else "!=", quotient._replace(below=[]).tree, ZERO)
    return cases(make("and", make("or", FALSE, *vanishing), top), ONE, ZERO)
