"""The operations of array libraries, as functions from trees to trees.

Pasted code and traced code both call these, so each meaning is written once. Axes and keepdims are
Python values, as in NumPy. The losses that libraries build from them are in `library_losses`.
"""

from __future__ import annotations

from collections.abc import Sequence

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.tree import INFINITY, TRUE, Node, apply, number
from symloss.parse.functions import (
    MINUS_INFINITY,
    NONE,
    ONE,
    TWO,
    ZERO,
    add,
    choice,
    div,
    is_condition,
    log,
    logical,
    minus,
    mul,
    power,
    relation,
    square,
)

Axes = int | Sequence[int] | None  # None is all of them.

WHOLE_AXIS = apply("slice", NONE, NONE)


def as_number(x: Node) -> Node:
    """A condition as 1 or 0."""
    if x.op in ("true", "false"):
        return number(x.op == "true")
    return choice(x, ONE, ZERO) if is_condition(x) else x


def as_condition(x: Node) -> Node:
    """A number as the condition that it is not 0."""
    if x.op == "piecewise" and x.args[::2] == (ONE, ZERO) and x.args[3] == TRUE:
        return x.args[1]
    return x if is_condition(x) else relation("!=", x, ZERO)


def where(condition: Node, x: Node, y: Node) -> Node:
    return choice(as_condition(condition), as_number(x), as_number(y))


def logical_xor(a: Node, b: Node) -> Node:
    a, b = as_condition(a), as_condition(b)
    return logical("or", logical("and", a, apply("not", b)), logical("and", apply("not", a), b))


def clamp(x: Node, lower: Node | None = None, upper: Node | None = None) -> Node:
    """The upper bound wins where they cross."""
    if lower is not None and lower != MINUS_INFINITY:
        x = apply("max", x, lower)
    return x if upper is None or upper == INFINITY else apply("min", x, upper)


def xlogy(x: Node, y: Node) -> Node:
    """Generated code makes x*log(y) 0 where both are 0, so the product needs no case."""
    return mul(x, log(y))


def stop_gradient(x: Node) -> Node:
    return x if is_condition(x) or not x.symbols() else apply("stop_gradient", x)


def reduce(op: str, x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    """`op` is sum, mean, prod, amax, amin or logsumexp. Several axes are taken one by one."""
    x = as_number(x)
    if axis is None:  # A number broadcasts, so there is no need to keep axes.
        return apply(op, x)
    for each in _outermost_last(axis):
        x = _with_options(op, x, axis=number(each), keepdims=TRUE if keepdims else None)
    return x


def _outermost_last(axis: int | Sequence[int]) -> list[int]:
    """An order in which taking one axis away does not renumber the rest."""
    axes = [axis] if isinstance(axis, int) else list(axis)
    if not axes or len(set(axes)) < len(axes):
        raise LossError("Give one or more axes, each once.")
    if min(axes) < 0 <= max(axes):
        raise LossError("Count all the axes from the front, or all from the back.")
    return sorted(axes, key=abs, reverse=True)


def _with_options(op: str, x: Node, **options: Node | None) -> Node:
    given = (Node("keyword", (value,), name) for name, value in options.items() if value)
    return apply(op, x, *given)


def count(x: Node, axis: Axes = None) -> Node:
    """The number of entries in all, or along some axes."""
    if axis is None or isinstance(axis, int):
        return _with_options("size", x, axis=None if axis is None else number(axis))
    first, *others = (count(x, each) for each in axis)
    return mul(first, *others) if others else first


def variance(x: Node, axis: Axes = None, keepdims: bool = False, correction: Node = ZERO) -> Node:
    squares = square(minus(x, reduce("mean", x, axis, keepdims=True)))
    if correction == ZERO:
        return reduce("mean", squares, axis, keepdims)
    return div(reduce("sum", squares, axis, keepdims), minus(count(x, axis), correction))


def vector_norm(x: Node, order: Node = TWO, axis: Axes = None, keepdims: bool = False) -> Node:
    """The norm of the entries along some axes, or of all of them."""
    size = apply("abs", x)
    if order in (INFINITY, MINUS_INFINITY):
        return reduce("amax" if order == INFINITY else "amin", size, axis, keepdims)
    if order == ZERO:
        return reduce("sum", relation("!=", x, ZERO), axis, keepdims)
    if order == ONE:
        return reduce("sum", size, axis, keepdims)
    if order != TWO and not isinstance(axis, int):
        return power(reduce("sum", power(size, order), axis, keepdims), div(ONE, order))
    if axis is None:
        return apply("norm", x)
    given, keep = None if order == TWO else order, TRUE if keepdims else None
    for each in _outermost_last(axis):
        x = _with_options("norm", x, ord=given, axis=number(each), keepdims=keep)
    return x


def normalize(x: Node, order: Node = TWO, axis: int = -1, eps: Node = ZERO) -> Node:
    return div(x, _at_least(vector_norm(x, order, axis, keepdims=True), eps))


def cosine_similarity(a: Node, b: Node, axis: int = -1, eps: Node = ZERO) -> Node:
    lengths = (_at_least(vector_norm(x, TWO, axis), eps) for x in (a, b))
    return div(reduce("sum", mul(a, b), axis), mul(*lengths))


def _at_least(x: Node, floor: Node) -> Node:
    return x if rational(floor) == 0 else clamp(x, floor)


def distance(a: Node, b: Node, order: Node = TWO, eps: Node = ZERO, keepdims: bool = False) -> Node:
    """Between the vectors along the last axis. `eps` is added to each difference."""
    difference = minus(a, b)
    return vector_norm(difference if eps == ZERO else add(difference, eps), order, -1, keepdims)


def softmax(x: Node, axis: int = -1) -> Node:
    return _with_options("softmax", x, axis=number(axis))


def log_softmax(x: Node, axis: int = -1) -> Node:
    return _with_options("log_softmax", x, axis=number(axis))


def one_hot(labels: Node) -> Node:
    """With a new last axis, whose length comes from what it is combined with."""
    return apply("onehot", labels)


def pick(x: Node, labels: Node) -> Node:
    """The entry that each label names along the last axis: `gather`, without the axis kept."""
    return reduce("sum", mul(one_hot(labels), x), -1)


def expand_dims(x: Node, axis: int) -> Node:
    """With a new axis of length 1. One in front broadcasts by itself."""
    if axis < -1:
        raise LossError("Count a new axis from the front, unless it is the last.")
    if axis == -1:
        return apply("index", x, Node("ellipsis"), NONE)
    return apply("index", x, *[WHOLE_AXIS for _ in range(axis)], NONE)
