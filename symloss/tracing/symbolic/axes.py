"""The axes of a symbolic array, positions on them, and reductions over them.

Every length is a number here; `sizes` finds out later which ones stand for any length. An axis
remembers how it was made, so that flattening, joining and masking leave no mark on the formula.
A position is a tree: a number, a bound index, a label, or one of these.

| `op`   | On an axis that was        | `args`                        | `value`           |
|--------|----------------------------|-------------------------------|-------------------|
| digits | flattened from several     | a position on each of them    | their lengths     |
| part   | joined from several        | a position on one of them     | which one         |
| chosen | selected by a boolean mask | a position on each mask axis  | none              |
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from symloss.formula.constants import rational
from symloss.formula.tree import TRUE, Node, apply, number
from symloss.parse.functions import ZERO, exp, joined, log, logical
from symloss.tracing.refusals import NeedsNumber

Positions = Sequence[Node]
Entry = Callable[[Positions], Node]

COMPOUND_POSITIONS = ("digits", "part", "chosen")
MOST_WRITTEN_OUT = 32
_BETWEEN_TERMS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}


class Axis(NamedTuple):
    length: int
    factors: tuple[Axis, ...] = ()  # If it was flattened from these.
    parts: tuple[Axis, ...] = ()  # If it was joined from these.
    mask: tuple[tuple[Axis, ...], Entry] | None = None  # If a mask of this shape selected it.

    @property
    def is_unit(self) -> bool:
        """Whether it has length 1 whatever the data, and so broadcasts."""
        return self.length == 1 and self.mask is None

    @property
    def is_plain(self) -> bool:
        return not (self.factors or self.parts or self.mask)


UNIT = Axis(1)


def flattened(axes: Sequence[Axis]) -> Axis:
    factors = tuple(factor for axis in axes for factor in factors_of(axis))
    if len(factors) < 2:
        return factors[0] if factors else UNIT
    return Axis(math.prod(factor.length for factor in factors), factors)


def factors_of(axis: Axis) -> tuple[Axis, ...]:
    return () if axis.is_unit else axis.factors or (axis,)


def whole_number(position: Node) -> int:
    value = rational(position)
    if value is None:
        raise NeedsNumber
    return int(value)


def to_digits(position: Node, factors: Sequence[Axis]) -> list[Node]:
    """A position on a flattened axis, as a position on each of its factors."""
    if len(factors) < 2:
        return [position for _ in factors]
    if position.op == "digits" and position.value == _lengths(factors):
        return list(position.args)
    rest, digits = whole_number(position), []
    for factor in reversed(factors):
        rest, digit = divmod(rest, factor.length)
        digits.append(number(digit))
    return digits[::-1]


def from_digits(digits: Positions, factors: Sequence[Axis]) -> Node:
    if len(digits) == 1:
        return digits[0]
    if any(digit.op != "number" for digit in digits):
        return Node("digits", tuple(digits), _lengths(factors))
    total = 0
    for digit, factor in zip(digits, factors, strict=True):
        total = total * factor.length + whole_number(digit)
    return number(total)


def _lengths(factors: Sequence[Axis]) -> str:
    return " ".join(str(factor.length) for factor in factors)


def reduce_over(op: str, axes: Sequence[Axis], body: Entry, in_use: Positions) -> Node:
    """The sum, prod, max, min or logsumexp of `body` at every position on some axes.

    `in_use` are the positions that the body refers to besides, whose indices must not be reused.
    """
    return _nested(op, axes, lambda positions: (body(positions), TRUE), in_use, [])[0]


_Conditional = tuple[Node, Node]  # A value, and the condition on which it takes part.


def _nested(
    op: str,
    axes: Sequence[Axis],
    body: Callable[[Positions], _Conditional],
    in_use: Positions,
    outer: Positions,
) -> _Conditional:
    if not axes:
        return body(outer)

    def inner(position: Node) -> _Conditional:
        return _nested(op, axes[1:], body, [*in_use, position], [*outer, position])

    if axes[0].is_unit:
        return inner(ZERO)
    try:
        return _with_index(op, axes[0], inner, in_use)
    except NeedsNumber as need:
        if axes[0].length > MOST_WRITTEN_OUT or axes[0].mask:
            raise
        terms = [inner(number(k)) for k in range(axes[0].length)]
        return Node("written_out", (_combined(op, terms),), str(need)), TRUE


def _with_index(
    op: str, axis: Axis, body: Callable[[Node], _Conditional], in_use: Positions
) -> _Conditional:
    if axis.factors:
        return _nested(op, axis.factors, lambda d: body(from_digits(d, axis.factors)), in_use, [])
    if axis.mask:
        shape, is_chosen = axis.mask

        def selected(positions: Positions) -> _Conditional:
            value, condition = body(apply("chosen", *positions))
            return value, logical("and", is_chosen(positions), condition)

        return _nested(op, shape, selected, in_use, [])
    if axis.parts:

        def over_part(k: int) -> _Conditional:
            def within(positions: Positions) -> _Conditional:
                return body(Node("part", tuple(positions), Fraction(k)))

            return _nested(op, [axis.parts[k]], within, in_use, [])

        return _combined(op, [over_part(k) for k in range(len(axis.parts))]), TRUE
    index = fresh_index(number(axis.length), in_use)
    value, condition = body(index)
    return Node("over", (index, condition, value), op), TRUE


def _combined(op: str, terms: Sequence[_Conditional]) -> Node:
    if any(condition != TRUE for _, condition in terms):
        raise NeedsNumber
    values = [value for value, _ in terms]
    if op == "logsumexp":
        return log(joined("add", *map(exp, values)))
    return joined(_BETWEEN_TERMS[op], *values)


def fresh_index(size: Node, in_use: Positions) -> Node:
    """The first index that is not in use, so that equal reductions are equal trees."""
    taken = {node.value for position in in_use for node in position.walk() if node.op == "bound"}
    name = next(name for k in count() if (name := f"i{k}") not in taken)
    return Node("bound", (size,), name)
