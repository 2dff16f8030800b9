"""An array in a formula, as its shape and a way to write out any one entry."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.parse.axes import Axis
from symloss.parse.messages import quoted

Axes = tuple[Axis | None, ...]  # None is an axis of length 1, which broadcasts.
Indices = Sequence[Node]
Scope = Mapping[str, Node]  # The index that each enclosing `for` is at.

DECLARE = 'To say what a name is, give its shape with var, as in "w[D]; X[N, D], y[N]".'
_KINDS = ("a number", "a vector", "a matrix")


class Array(NamedTuple):
    shape: Axes
    at: Callable[[Indices, Scope], Node]
    positions_on: Axis | None = None  # If its entries are labels or indices, the axis they pick on.

    @property
    def kind(self) -> str:
        rank = len(self.shape)
        return _KINDS[rank] if rank < len(_KINDS) else f"an array with {rank} axes"

    def broadcast_at(self, indices: Indices, scope: Scope) -> Node:
        """Its entry at the indices of an array that may have more axes in front."""
        return self.at(indices[len(indices) - len(self.shape) :], scope)


def broadcast(arrays: Sequence[Array], whole: Node) -> Axes:
    """The shape that the arrays have together. `whole` is named in an error, here and below."""
    shape: list[Axis | None] = [None] * max((len(array.shape) for array in arrays), default=0)
    for array in arrays:
        for k, own in enumerate(array.shape, len(shape) - len(array.shape)):
            shape[k] = matched(shape[k], own, whole)
    return tuple(shape)


def matched(one: Axis | None, other: Axis | None, whole: Node) -> Axis | None:
    """Join two axes that must have one length."""
    if one and other and not one.join(other):
        raise error(whole, f"joins axes of different lengths, {one.size} and {other.size}.")
    return one or other


def is_whole_number(node: Node) -> bool:
    return (value := rational(node)) is not None and value.denominator == 1


def whole_number(node: Node, whole: Node) -> int:
    if not is_whole_number(node):
        raise error(whole, f"needs a whole number, not {shown(node)}.")
    return int(rational(node) or 0)


def shown(node: Node) -> str:
    return quoted(to_text(node, caret=True))


def error(node: Node, problem: str) -> LossError:
    return LossError(f"{shown(node)} {problem}")
