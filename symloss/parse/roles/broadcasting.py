"""Which arguments of a function must have matching shapes for its formula to hold.

The formula pairs entry with entry. The function broadcasts instead, so that shapes [N, 1] and [N]
give it N*N pairs. Generated code is told to refuse the shapes at which the two would differ.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from symloss.formula.tree import ARRAY_OPERATIONS, REDUCTIONS, Node, apply, symbol
from symloss.model import Argument, Loss, Parameter, Variable
from symloss.parse.roles.guessing import has_arrays

_Pairs = Iterator[tuple[str, str]]  # The shape of the first must broadcast to that of the second.


def with_matching_shapes(loss: Loss, marked: Node) -> Loss:
    """`marked` is the formula as the function has it, with its totals, reshapes and masks."""
    names = {a.stands_for: a.name for a in loss.arguments if a.stands_for in _inputs(loss)}
    arrays = set(filter(None, names))
    pairs = [*_under_masks(marked, arrays)]
    flattened = [a.stands_for for a in loss.arguments if a.axes in ("flattened", "rows")]
    broadcast = _broadcast(marked, arrays) - _lend_their_shapes(marked)
    alike = [name for name in flattened if name and name in broadcast]
    for name in alike:
        first = next(other for other in alike if _shape(loss, other) == _shape(loss, name))
        pairs += [(name, first), (first, name)]
    if loss.is_entrywise and not flattened:
        pairs += _beside_sums(marked, arrays)
    is_mixed = len(alike) < len(flattened) and any(node.op == "flat" for node in marked.walk())

    def checked(argument: Argument) -> Argument:
        name = argument.stands_for
        wholes = (names[whole] for part, whole in pairs if part == name != whole)
        argument = replace(argument, fits=tuple(dict.fromkeys(wholes)))
        if is_mixed and name in alike and argument.axes == "flattened":
            return replace(argument, axes="squeezed")
        if argument.axes == 1 and _is_only_under(("flat", "1"), str(name), marked):
            return replace(argument, axes="flattened")
        if argument.axes == 2 and _is_only_under(("unrolled", "2"), str(name), marked):
            return replace(argument, axes="samples")
        return argument

    return replace(loss, arguments=tuple(map(checked, loss.arguments)))


def _is_only_under(mark: tuple[str, str], name: str, node: Node) -> bool:
    """Whether the function reshapes an argument so, and has no other use for it."""
    x = symbol(name)
    if (node.op, node.value) == mark and node.args[0] in (x, apply("truncated", x)):
        return True
    return node != x and all(_is_only_under(mark, name, arg) for arg in node.args)


def _inputs(loss: Loss) -> set[str]:
    return {*(variable.name for variable in loss.variables), *loss.data}


def _shape(loss: Loss, name: str) -> object:
    inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
    return next(each.shape for each in inputs if each.name == name)


def _among(node: Node, arrays: set[str]) -> list[str]:
    return [name for name in node.symbols() if name in arrays]


def _under_masks(marked: Node, arrays: set[str]) -> _Pairs:
    """A mask with fewer axes would pick whole rows, where the formula broadcasts it along them."""
    for node in marked.walk():
        if node.op in ("selected", "masked") and _keeps_shapes(node):
            picked, mask = (_among(arg, arrays) for arg in node.args)
            if picked and len(mask) == 1:
                yield from ((name, mask[0]) for name in picked)


def _keeps_shapes(node: Node) -> bool:
    return all(part.op not in (*ARRAY_OPERATIONS, "flat") for part in node.walk())


def _beside_sums(marked: Node, arrays: set[str]) -> _Pairs:
    """An array that a sum or a count leaves out may not add to the number of samples."""
    for node in marked.walk():
        if node.op in ("sum", "size") and not has_arrays(node.args[0]):
            inside = _among(node, arrays)
            outside = sorted(arrays.difference(inside))
            yield from ((name, first) for first in inside[:1] for name in outside)


def _broadcast(node: Node, arrays: set[str]) -> set[str]:
    """The arrays that meet another before they are flattened or reduced."""
    is_alone = all(len(_among(arg, arrays)) <= 1 for arg in node.args)
    if node.op in ("flat", "size", *REDUCTIONS) and is_alone:
        return set()
    if node.op == "symbol":
        return set(_among(node, arrays))
    return {name for arg in node.args for name in _broadcast(arg, arrays)}


def _lend_their_shapes(marked: Node) -> set[str]:
    """The y of `x.view_as(y)`, which then matches x whatever its shape."""
    others = (other for node in marked.walk() if node.op == "flat" for other in node.args[1:])
    return {name for other in others for name in other.symbols()}
