"""Reshaping, subscripts and masks, which mean different things for arrays of different ranks.

Ranks are not known while code is read, so these leave marks in the tree, for `unmarked` to remove:

| Mark       | Its argument                                                                   |
|------------|--------------------------------------------------------------------------------|
| ranked     | Must have one of the ranks in `value`                                          |
| flat       | Is made a vector, if `value` is 1, or a matrix with the same first axis, if 2. |
|            | Without a value it is squeezed, or takes the shape of a second argument        |
| unrolled   | Is made a matrix with the same last axis                                       |
| truncated  | Is cast to whole numbers, which only leaves it as it is if it holds labels     |
| masked     | Is assigned to where its second argument, a condition, holds                   |
| selected   | Is cut down to the entries where a condition holds                             |
| item       | Is made a Python number, which has no gradient unless it is the result itself  |
"""

from __future__ import annotations

from collections.abc import Sequence

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.names import is_weight
from symloss.formula.tree import ARRAY_OPERATIONS, Node, apply, number
from symloss.parse import operations as ops
from symloss.parse.calls import RankNeed
from symloss.parse.functions import NONE, ONE, ZERO, add, div, is_condition, minus, mul
from symloss.parse.libraries.binding import numeric, single, whole
from symloss.parse.occurrences import labels_in
from symloss.parse.values import EACH_SAMPLE, number_type

_INFERRED = number(-1)
_ROUNDING = "Rounding to whole numbers has no meaning in a loss's formula, except for labels."


def ranked(x: Node, *ranks: int) -> Node:
    return Node("ranked", (x,), "".join(map(str, ranks)))


def bare(x: Node) -> Node:
    """Without the marks of rank and type around it."""
    return bare(x.args[0]) if x.op in ("ranked", "flat", "unrolled", "truncated") else x


def flatten(x: Node) -> Node:
    return Node("flat", (_before_new_axis(x) or x,), "1")


def reshape_as(x: Node, other: Node) -> Node:
    return apply("flat", *flatten(x).args, other)


def flatten_rows(x: Node) -> Node:
    return Node("flat", (x,), "2")


def reshape(x: Node, shape: Sequence[Node]) -> Node:
    """Only to a vector, a column, a matrix of the same rows or classes, or another's shape."""
    if len(shape) == 1 and shape[0].op == "tuple":
        shape = shape[0].args
    match [_INFERRED if size.op in ("size", "len") and len(shape) == 1 else size for size in shape]:
        case [size] if size == _INFERRED:
            return flatten(x)
        case [Node("shape", (other,))]:
            return reshape_as(x, other)
        case [rows, columns] if columns == ONE and (
            rows == _INFERRED or rows.op in ("size", "len")
        ):
            return ops.expand_dims(flatten(x), 1)
        case [rows, columns] if rows == _INFERRED and _is_size(columns, -1):
            return Node("unrolled", (x,), "2")
        case [rows, columns] if rows == _INFERRED and _is_size(columns, 1):
            return ranked(x, 2)
        case [rows, columns] if columns == _INFERRED and _is_size(rows, 0):
            return flatten_rows(x)
    raise LossError("This reshape cannot be followed. Reshape before calling the loss.")


def _is_size(node: Node, *axes: int) -> bool:
    if node.op == "len":
        return 0 in axes
    return node.op == "size" and any(node == ops.count(node.args[0], axis) for axis in axes)


def squeeze(x: Node, axis: ops.Axes = None) -> Node:
    if axis in (None, 1, -1) and (vector := _before_new_axis(x)):
        return vector
    return apply("flat", *flatten(x).args)


def _before_new_axis(x: Node) -> Node | None:
    """The u of u[:, None] or u[..., None], also under operations that act entry by entry."""
    x = bare(x)
    if x.op == "index" and x == ops.expand_dims(x.args[0], 1):
        return ranked(x.args[0], 1)
    if x.op in ARRAY_OPERATIONS:
        return x.args[0] if x == ops.expand_dims(x.args[0], -1) else None
    inner = [_before_new_axis(arg) for arg in x.args]
    others = (arg for arg, found in zip(x.args, inner, strict=True) if found is None)
    if not any(inner) or any(node.op in ARRAY_OPERATIONS for arg in others for node in arg.walk()):
        return None
    return Node(x.op, tuple(a or b for a, b in zip(inner, x.args, strict=True)), x.value)


def gather(x: Node, index: Node, axis: ops.Axes) -> Node:
    labels = _before_new_axis(index)
    if labels is None or axis not in (1, -1):
        raise LossError("Only one class of each row can be gathered, by labels[..., None].")
    return ops.expand_dims(ops.pick(x if axis == -1 else ranked(x, 2), labels), single(axis))


def scatter(x: Node, index: Node, axis: ops.Axes, value: Node) -> Node:
    labels = _before_new_axis(index)
    if labels is None or axis not in (1, -1):
        raise LossError("Only one class of each row can be set, by labels[..., None].")
    chosen = ops.one_hot(labels)
    return chosen if (x, value) == (ZERO, ONE) else add(x, mul(chosen, minus(value, x)))


def unbind(x: Node, axis: ops.Axes) -> Node:
    if axis not in (1, -1):
        raise LossError("Only the last axis can be taken apart.")
    return apply("columns", x if axis == -1 else ranked(x, 2))


def cast(x: Node, dtype: Node) -> Node:
    kind = number_type(dtype)
    if kind == "bool":
        return ops.as_condition(x)
    is_whole = x.op == "arange" or ops.as_number(ops.as_condition(x)) == x
    if kind == "float" or (kind == "int" and is_whole):
        return x
    if kind == "int" and x.op == "index":
        return apply("index", cast(x.args[0], dtype), *x.args[1:])
    if kind == "int" and bare(x).op == "symbol":
        return apply("truncated", x)
    raise LossError(_ROUNDING)


def subscript(x: Node, subscripts: Sequence[Node]) -> Node:
    """`x[...]`, for an array, a tuple or a shape."""
    first = subscripts[0]
    if x.op == "shape" and len(subscripts) == 1:
        return ops.count(x.args[0], whole(first))
    if x.op == "extremes" and rational(first) == 0:
        return x.args[0]
    if x.op == "tuple" and len(subscripts) == 1 and -len(x.args) <= whole(first) < len(x.args):
        return x.args[whole(first)]
    if list(subscripts) == [EACH_SAMPLE]:
        return ranked(numeric(x), 1)
    if len(subscripts) == 1 and (mask := as_mask(first)):
        return apply("selected", numeric(x), mask)
    if first.op == "arange" and len(subscripts) == 2 and bare(subscripts[1]).op == "symbol":
        return ops.pick(ranked(numeric(x), 2), numeric(subscripts[1]))
    for each in subscripts:
        if each.op not in ("slice", "ellipsis") and each != NONE and is_condition(numeric(each)):
            raise LossError("A mask must be the only subscript.")
    return apply("index", ops.as_number(numeric(x)), *subscripts)


def as_mask(index: Node) -> Node | None:
    """The condition that a subscript stands for, unless it is a position."""
    is_named_so = index.op == "symbol" and is_weight(str(index.value))
    return ops.as_condition(index) if is_condition(index) or is_named_so else None


def assigned(x: Node, mask: Node, value: Node) -> Node:
    """What x is after `x[mask] = value`."""
    return ops.where(mask, unselected(value, mask), apply("masked", ops.as_number(x), mask))


def is_selection(x: Node) -> bool:
    return any(node.op == "selected" for node in x.walk())


def unselected(x: Node, mask: Node) -> Node:
    """An expression in `a[mask]` and `b[mask]`, as the same expression in a and b."""
    if x.op == "selected" and x.args[1] == mask:
        return x.args[0]
    if x.op in ("sum", "mean", "size", "len"):  # It has its own selection, if any.
        return x
    return Node(x.op, tuple(unselected(arg, mask) for arg in x.args), x.value)


def unmarked(formula: Node) -> tuple[Node, tuple[RankNeed, ...]]:
    """The formula in the array language alone, and the ranks for which that is right."""
    needs: list[RankNeed] = []
    shaped = _used_with_own_shape(formula)

    def visit(node: Node) -> Node:
        node = Node(node.op, tuple(map(visit, node.args)), node.value)
        if node.op == "item":
            return ops.stop_gradient(node.args[0])
        if node.op in ("masked", "truncated"):
            return node.args[0]
        if node.op in ("ranked", "flat", "unrolled"):
            ranks = tuple(map(int, str(node.value or 1)))
            is_flattening = node.op == "flat" and (
                ranks == (1,) or shaped.isdisjoint(node.symbols())
            )
            needs.append(RankNeed(node.args[0], ranks, is_flattening))
            return node.args[0]
        if node.op in ("sum", "mean", "size", "len") and len(node.args) == 1:
            return _over_selection(node)
        return node

    truncated = {n for node in formula.walk() if node.op == "truncated" for n in node.symbols()}
    formula = visit(formula.args[0] if formula.op == "item" else formula)
    if rounded := truncated.difference(labels_in(formula)):
        raise LossError(f"{min(rounded)} is cast to an integer. {_ROUNDING}")
    if is_selection(formula):
        raise LossError("Entries chosen by a mask can only be summed or averaged. Use where.")
    kept = (need for need in needs if not is_selection(need.array))
    return formula, tuple(dict.fromkeys(kept))


def _used_with_own_shape(node: Node) -> set[str]:
    """The names that the formula uses other than by flattening their rows, or counting them."""
    is_entrywise = all(part.op not in ARRAY_OPERATIONS for arg in node.args for part in arg.walk())
    if is_entrywise and (_is_size(node, 0) or (node.op, node.value) == ("flat", "2")):
        return set()
    if node.op == "symbol":
        return {str(node.value)}
    return {name for arg in node.args for name in _used_with_own_shape(arg)}


def _over_selection(total: Node) -> Node:
    mask = next((node.args[1] for node in total.walk() if node.op == "selected"), None)
    if mask is None:
        return total
    chosen = ops.reduce("sum", ops.where(mask, unselected(total.args[0], mask), ZERO))
    how_many = ops.reduce("sum", mask)
    return {"sum": chosen, "mean": div(chosen, how_many)}.get(total.op, how_many)
