"""Arrays that code joins with `stack` or `cat`, which formulas have no operation for.

A join leaves a mark in the tree, with its axis as `value`. A reduction over it is then written as
reductions of its parts, so sum(exp(cat([a, b]))) becomes sum(exp(a)) + sum(exp(b)).
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import reduce

from symloss.errors import LossError
from symloss.formula.names import is_setting
from symloss.formula.tree import ARRAY_OPERATIONS, Node, apply, number, operands
from symloss.parse import limits
from symloss.parse import operations as ops
from symloss.parse.functions import FUNCTIONS, ZERO, div, joined
from symloss.parse.libraries.binding import Row, numeric, single, whole
from symloss.parse.libraries.layout import ranked

_MARKS = ("stacked", "concatenated")
_COMBINED: dict[str, Callable[[list[Node]], Node]] = {
    "sum": lambda parts: joined("add", *parts),
    "mean": lambda parts: div(joined("add", *parts), number(len(parts))),
    "amax": lambda parts: joined("max", *parts),
    "amin": lambda parts: joined("min", *parts),
    "logsumexp": lambda parts: reduce(FUNCTIONS["logaddexp"], parts),
}
_UNREADABLE = (
    "Joined arrays can only be combined with numbers, and then reduced, wholly or along the axis "
    "of the join. Write the loss in their parts."
)


def _join(mark: str, arrays: Node, axis: ops.Axes) -> Node:
    if arrays.op != "tuple" or not arrays.args:
        raise LossError("Give a list of the arrays to join.")
    parts = tuple(ops.as_number(numeric(part)) for part in arrays.args)
    if mark == "concatenated" and not all(part.symbols() for part in parts):
        raise LossError("The length of a constant part is not known.")
    return Node(mark, parts, str(single(axis)))


def _rows(mark: str) -> tuple[Row, Row]:
    return (
        lambda arrays, /, axis=0: _join(mark, arrays, axis),
        lambda arrays, /, dim=0: _join(mark, arrays, dim),
    )


stack, torch_stack = _rows("stacked")
concatenate, torch_cat = _rows("concatenated")


def without_joins(formula: Node, numbers: Collection[str]) -> Node:
    """The formula in the parts alone. `numbers` are the names known to be no arrays."""

    def visit(node: Node) -> Node:
        node = Node(node.op, tuple(map(visit, node.args)), node.value)
        join = _first_join(node) if node.op in _COMBINED else None
        if join:
            limits.check_tree(node := _reduced(node, join, numbers))
        return node

    if _first_join(formula) and _first_join(formula := visit(formula)):
        raise LossError(_UNREADABLE)
    return formula


def _first_join(node: Node) -> Node | None:
    return next((part for part in node.walk() if part.op in _MARKS), None)


def _reduced(reduction: Node, join: Node, numbers: Collection[str]) -> Node:
    (x,), options = operands(reduction)
    axis, own = whole(options["axis"]) if "axis" in options else None, int(str(join.value))
    parts, is_stack = list(join.args), join.op == "stacked"
    if not is_stack and {axis, own} == {1, -1}:  # Those are one axis of a matrix.
        parts = [ranked(part, 2) for part in parts]
    elif axis not in (None, own) or (is_stack and "keepdims" in options):
        raise LossError(_UNREADABLE)
    if not is_stack and reduction == ops.pick(x.args[-1], ZERO):  # As InfoNCE takes its positive.
        return apply("index", _in_part(x.args[-1], join, parts[0], numbers), Node("ellipsis"), ZERO)

    parts = [_in_part(x, join, part, numbers) for part in parts]
    if is_stack and axis is not None:
        return _COMBINED[reduction.op](parts)
    keeps = "keepdims" in options
    if is_stack or reduction.op != "mean":
        return _COMBINED[reduction.op]([ops.reduce(reduction.op, p, axis, keeps) for p in parts])
    total = joined("add", *(ops.reduce("sum", part, axis, keeps) for part in parts))
    return div(total, joined("add", *(ops.count(part, axis) for part in parts)))


def _in_part(x: Node, join: Node, part: Node, numbers: Collection[str]) -> Node:
    """An expression that acts on the join entry by entry, as the same expression in one part."""
    if x == join:
        return part
    is_array = x.op == "symbol" and not (x.value in numbers or is_setting(str(x.value)))
    if is_array or x.op in (*ARRAY_OPERATIONS, *_MARKS, "selected"):
        raise LossError(_UNREADABLE)
    return Node(x.op, tuple(_in_part(arg, join, part, numbers) for arg in x.args), x.value)
