"""A symbolic array: its axes, and the tree of the entry at any position.

Every tracer runs on these. Entries are worked out on demand, so views cost nothing, and an
operation that has no formula is an error only if the loss depends on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symloss.formula.tree import INFINITY, TRUE, Node, apply, number, symbol
from symloss.parse.functions import FALSE, MINUS_INFINITY, ZERO, relation
from symloss.parse.operations import where
from symloss.tracing.refusals import UNKNOWN_OPTIONS, Line, NeedsNumber, Untraceable
from symloss.tracing.symbolic.axes import (
    COMPOUND_POSITIONS,
    MOST_WRITTEN_OUT,
    UNIT,
    Axis,
    Entry,
    Positions,
    whole_number,
)

NAN = Node("nan")
_MOST_EXCEPTIONS = 2  # Entries that may differ from the rest in a table that suits any length.


class Array:
    def __init__(self, shape: Sequence[Axis], entry: Entry) -> None:
        self.shape, self._entry = tuple(shape), entry
        self._known: dict[tuple[Node, ...], Node] = {}

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(axis.length for axis in self.shape)

    def at(self, positions: Positions) -> Node:
        """The entry. As in broadcasting, extra positions in front and on unit axes are ignored."""
        own = zip(self.shape, positions[len(positions) - self.rank :], strict=True)
        key = tuple(ZERO if axis.is_unit else position for axis, position in own)
        if key not in self._known:
            self._known[key] = self._entry(key)
        return self._known[key]

    def made_by(self, operation: str, line: Line | None) -> Array:
        """The same array, whose refusals name the operation."""

        def entry(positions: Positions) -> Node:
            try:
                return self.at(positions)
            except Untraceable as refusal:
                raise refusal.at(operation, line) from None
            except TypeError as error:
                raise Untraceable(UNKNOWN_OPTIONS).at(operation, line) from error

        return Array(self.shape, entry)


def plain(lengths: Sequence[int]) -> list[Axis]:
    return [Axis(int(length)) for length in lengths]


def given(name: str, lengths: Sequence[int], role: str) -> Array:
    """An input. Its entries have a subscript for each axis that is longer than 1."""

    def entry(positions: Positions) -> Node:
        if any(node.op in COMPOUND_POSITIONS for p in positions for node in p.walk()):
            raise NeedsNumber("it mixes up the entries of different axes")
        subscripts = (p for p, length in zip(positions, lengths, strict=True) if length != 1)
        return Node("entry", (symbol(name), *subscripts), role)

    return Array(plain(lengths), entry)


def refused(lengths: Sequence[int], refusal: Untraceable) -> Array:
    def entry(_: Positions) -> Node:
        raise refusal

    return Array(plain(lengths), entry)


def scalar(value: Any) -> Node:
    """A number of any array library, exactly."""
    if isinstance(value, bool | np.bool_):
        return TRUE if value else FALSE
    if isinstance(value, complex | np.complexfloating):
        raise Untraceable("it has complex numbers")
    if math.isfinite(value):
        return number(Fraction(float(value)))
    return NAN if math.isnan(value) else INFINITY if value > 0 else MINUS_INFINITY


def lift(value: Any) -> Array:
    """An array, a tree, a number or a table of numbers, as an array."""
    if isinstance(value, Array):
        return value
    if isinstance(value, Node):
        return Array((), lambda _: value)
    table = np.asarray(value)
    return Array(plain(table.shape), lambda positions: _looked_up(table, positions))


def _looked_up(table: np.ndarray[Any, Any], positions: Positions) -> Node:
    """A constant's entry, by a rule that holds at any length if the table follows one."""
    for axis, position in enumerate(positions):
        others = [*positions[:axis], *positions[axis + 1 :]]
        if position.op == "number":
            return _looked_up(table.take(whole_number(position), axis), others)
        if (table.take([0], axis) == table).all():
            return _looked_up(table.take(0, axis), others)
    if not positions:
        return scalar(table[()])
    if table.ndim == 2 and table.shape[0] == table.shape[1]:
        on, off = table[0, 0], table[0, 1]
        if (table == np.where(np.eye(len(table), dtype=bool), on, off)).all():
            return where(same_position(*positions), scalar(on), scalar(off))
    if table.ndim == 1 and table.dtype != bool:
        if (table == np.arange(len(table))).all():
            return positions[0]
        exceptions = np.flatnonzero(table != table[-1])
        if len(exceptions) <= min(_MOST_EXCEPTIONS, len(table) // 3):
            entry = scalar(table[-1])
            for k in exceptions:
                entry = where(same_position(positions[0], number(int(k))), scalar(table[k]), entry)
            return entry
    raise NeedsNumber("it holds a table of numbers. Pass the table as an argument")


def same_position(a: Node, b: Node) -> Node:
    if a.op not in COMPOUND_POSITIONS or a.op != b.op:
        return relation("==", a, b)
    if a.op == "part" and a.value != b.value:
        return FALSE
    if a.value != b.value:
        raise NeedsNumber
    return apply("and", TRUE, *map(same_position, a.args, b.args))


def full(lengths: Sequence[int], value: Any) -> Array:
    return broadcast_to(lift(value), lengths)


def full_like(x: Array, value: Any) -> Array:
    """A number or an array, broadcast against another."""
    return Array(common_shape(x.shape, lift(value).shape), lift(value).at)


def iota(lengths: Sequence[int], axis: int) -> Array:
    """Each entry's position along one axis."""
    return Array(plain(lengths), lambda positions: positions[axis])


def eye(rows: int, columns: int) -> Array:
    return Array(plain([rows, columns]), lambda positions: same_position(*positions))


def common_shape(*shapes: Sequence[Axis]) -> list[Axis]:
    """What shapes broadcast to. Of axes that meet, the one that knows how it was made is kept."""
    rank = max(map(len, shapes), default=0)
    padded = [[*[UNIT] * (rank - len(shape)), *shape] for shape in shapes]
    return [
        max(axes, key=lambda axis: (not axis.is_unit, not axis.is_plain))
        for axes in zip(*padded, strict=True)
    ]


def broadcast_to(x: Array, lengths: Sequence[int]) -> Array:
    """A length of -1 keeps the axis as it is."""
    return Array(common_shape(x.shape, plain([abs(length) for length in lengths])), x.at)


def entrywise(rule: Callable[..., Node], *operands: Any) -> Array:
    arrays = [lift(operand) for operand in operands]
    shape = common_shape(*(x.shape for x in arrays))
    return Array(shape, lambda positions: rule(*(x.at(positions) for x in arrays)))


def case_by_case(position: Node, length: int, entry: Callable[[Node], Node]) -> Node:
    """The entry that a label picks, as a case for each value if it differs from one to the next."""
    try:
        return entry(position)
    except NeedsNumber:
        if length > MOST_WRITTEN_OUT or all(node.op != "entry" for node in position.walk()):
            raise
    result = entry(number(length - 1))
    for k in reversed(range(length - 1)):
        result = where(relation("==", position, number(k)), entry(number(k)), result)
    return result
