"""What subscripts select, by NumPy's rules, and where a formula needs a label to be in range."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from symloss.formula.tree import RELATIONS, TRUE, Node, apply, cases, number, symbol
from symloss.parse.axes import Axis
from symloss.parse.entries import (
    DECLARE,
    Array,
    Indices,
    Scope,
    broadcast,
    error,
    is_whole_number,
    matched,
    whole_number,
)
from symloss.parse.functions import NONE, ONE, ZERO, add, logical

POSITIONAL = "index"  # The `value` of a relation between subscripts, or of a shifted subscript.
_WHOLE_AXIS = apply("slice", NONE, NONE)

Position = Callable[[Indices, Scope], Node]  # A subscript of the base, from those of the result.


def subscripted(base: Array, node: Node, read: Callable[[Node], Array]) -> Array:
    """The array of an `index` node. `read` gives that of a subscript."""
    subscripts = _for_every_axis(base, node)
    axes = iter(base.shape)
    on = [None if subscript.op == "none" else next(axes) for subscript in subscripts]
    chosen = {
        k: positions(subscript, on[k] or Axis(1), node, read)
        for k, subscript in enumerate(subscripts)
        if subscript.op not in ("none", "slice")
    }
    # Arrays of labels broadcast together, and their axes stand where the first of them does.
    together = broadcast(list(chosen.values()), node)
    if together and max(chosen) - min(chosen) >= len(chosen):
        raise error(node, "has a slice between arrays of labels. Write it with 'for'.")
    shape: list[Axis | None] = []
    found: list[Position] = []
    for k, subscript in enumerate(subscripts):
        if subscript.op == "none":
            shape.append(None)
        elif subscript.op == "slice":
            axis, start = _sliced(on[k], subscript, node)
            found.append(_kept(len(shape), start))
            shape.append(axis)
        else:
            if k == min(chosen):
                shape += together
            found.append(_picked(chosen[k], len(shape)))

    def at(indices: Indices, scope: Scope) -> Node:
        return base.at([position(indices, scope) for position in found], scope)

    return Array(tuple(shape), at, base.positions_on)


def positions(node: Node, axis: Axis, whole: Node, read: Callable[[Node], Array]) -> Array:
    """A subscript that picks entries along the axis. A negative number counts from its end."""
    if is_whole_number(node):
        k = whole_number(node, whole)
        axis.reach(k + 1 if k >= 0 else -k)
        return Array((), lambda *_: _counted(k, axis), axis)
    array = read(node)
    if array.positions_on is None:
        raise error(whole, "has a subscript that is not a label, an index or a whole number.")
    matched(axis, array.positions_on, whole)
    return array


def _for_every_axis(base: Array, node: Node) -> list[Node]:
    """The subscripts, with whole slices for an ellipsis and for the axes that are left."""
    subscripts = list(node.args[1:])
    gaps = [k for k, subscript in enumerate(subscripts) if subscript.op == "ellipsis"]
    missing = len(base.shape) - sum(s.op not in ("none", "ellipsis") for s in subscripts)
    if missing < 0:
        raise error(node, f"has too many subscripts for {base.kind}. {DECLARE}")
    if len(gaps) > 1:
        raise error(node, "has more than one ellipsis.")
    gap = gaps[0] if gaps else len(subscripts)
    subscripts[gap : gap + 1] = [_WHOLE_AXIS] * missing
    return subscripts


def _picked(labels: Array, end: int) -> Position:
    return lambda indices, scope: labels.broadcast_at(indices[:end], scope)


def _kept(place: int, start: Callable[[], Node] | None) -> Position:
    def position(indices: Indices, _: Scope) -> Node:
        if start is None:
            return indices[place]
        i, offset = indices[place], start()
        if is_whole_number(i) and is_whole_number(offset):
            return number(whole_number(i, i) + whole_number(offset, offset))
        return Node("add", (i, offset), POSITIONAL)

    return position


def _counted(k: int, axis: Axis) -> Node:
    if k >= 0:
        return number(k)
    return number(axis.size + k) if isinstance(axis.size, int) else add(axis.length, number(k))


def _sliced(
    axis: Axis | None, part: Node, whole: Node
) -> tuple[Axis | None, Callable[[], Node] | None]:
    """The axis that a slice leaves, and where it starts, which is known once sizes are settled."""
    first, stop = (None if end.op == "none" else whole_number(end, whole) for end in part.args)
    start = first or 0
    if axis is None or (start == 0 and stop is None):
        return axis, None
    if start >= 0 and (stop is None or stop < 0):
        left = axis.shortened(start - (stop or 0))
    elif start < 0 <= (-1 if stop is None else stop):
        left = Axis(len(range(axis.fixed(whole))[start:stop]))
    else:
        axis.reach(max(stop or 0, -start))
        left = Axis((stop or 0) - start)
    if isinstance(left.size, int) and left.size <= 0:
        raise error(whole, "is empty.")
    return left, lambda: _counted(start, axis)


def where_needed(formula: Node, label: str) -> Node:
    """The condition on a label under which a scalarised formula uses it to pick a class.

    Elsewhere it may be out of range, as the -100 of padding is.
    """

    def uses(node: Node, guards: tuple[Node, ...], is_position: bool) -> Iterator[Node]:
        if is_position and symbol(label) in (node, *(node.args[:1] if node.op == "entry" else [])):
            own = (_in_terms_of(guard, node, label) for guard in guards)
            yield logical("and", *(guard for guard in own if guard))
        if node.op == "piecewise":
            for value, condition in cases(node):
                yield from uses(condition, guards, False)
                yield from uses(value, (*guards, *_conjuncts(condition)), is_position)
                guards = (*guards, *_conjuncts(apply("not", condition)))
            return
        if node.op == "mul":
            guards += tuple(c for factor in node.args for c in _indicated(factor))
        elif node.op == "over":
            yield from uses(node.args[1], guards, False)
            yield from uses(node.args[2], (*guards, *_conjuncts(node.args[1])), False)
            return
        elif node.op in RELATIONS:
            is_position = node.value == POSITIONAL and not any(map(is_whole_number, node.args))
        for arg in node.args[1:] if node.op == "entry" else node.args:
            yield from uses(arg, guards, is_position or node.op == "entry")

    found = dict.fromkeys(uses(formula, (), False))
    return TRUE if TRUE in found else logical("or", *found)


def _conjuncts(condition: Node) -> list[Node]:
    if condition.op == "and":
        return [part for arg in condition.args for part in _conjuncts(arg)]
    if condition.op == "not" and condition.args[0].op == "or":
        return [part for arg in condition.args[0].args for part in _conjuncts(apply("not", arg))]
    return [condition]


def _indicated(factor: Node) -> list[Node]:
    """What holds wherever a factor, such as indicator(y >= 0), is not 0."""
    if factor.op == "piecewise" and factor.args[2:] == (ZERO, TRUE):
        return _conjuncts(factor.args[1])
    if factor.op == "piecewise" and (factor.args[0], *factor.args[2:]) == (ZERO, ONE, TRUE):
        return _conjuncts(apply("not", factor.args[1]))
    return []


def _in_terms_of(condition: Node, entry: Node, label: str) -> Node | None:
    """The condition with the label's name for one of its entries, if it holds no other name."""
    if condition == entry:
        return symbol(label)
    if condition.op in ("symbol", "entry", "bound", "over"):
        return None
    args = [found for arg in condition.args if (found := _in_terms_of(arg, entry, label))]
    if len(args) < len(condition.args):
        return None
    return Node(condition.op, tuple(args), condition.value)
