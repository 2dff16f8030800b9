"""The axes of a formula's arrays, and finding out which of them have the same length."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, count

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, number, symbol
from symloss.model import Shape
from symloss.parse import limits
from symloss.parse.messages import quoted


class Axis:
    """Joined axes have one length: a number, a name, or None while it is not known."""

    def __init__(self, size: int | str | None = None) -> None:
        self._size, self._least = size, 0
        self._parent: Axis | None = None

    @property
    def root(self) -> Axis:
        axis = self
        while axis._parent:
            axis = axis._parent
        return axis

    @property
    def size(self) -> int | str | None:
        return self.root._size

    @property
    def node(self) -> Node:
        return number(self.size) if isinstance(self.size, int) else symbol(str(self.size))

    @property
    def least(self) -> int:
        """The length that the subscripts on it need."""
        return self.root._least

    def reach(self, length: int) -> None:
        self.root._least = max(self.least, length)

    def join(self, other: Axis) -> bool:
        if None not in (self.size, other.size) and self.size != other.size:
            return False
        if self.root is not other.root:
            other.reach(self.least)
            other.root._size = other.size or self.size
            self.root._parent = other.root
        return True

    def fixed(self, user: Node) -> int:
        if not isinstance(self.size, int):
            raise LossError(
                f"{quoted(to_text(user, caret=True))} needs an axis of fixed length. "
                'Give it with var, as in "box[4]", or leave entries out with "for j != 0".'
            )
        return self.size


class Sizes:
    """The axes of each name, and what the formula does with them."""

    def __init__(
        self, shapes: Mapping[str, Shape | int], labels: Iterable[str], lengths: Iterable[str] = ()
    ) -> None:
        """A name has a declared shape or else a rank. `lengths` are further names of sizes."""
        declared = (size for s in shapes.values() if isinstance(s, tuple) for size in s)
        self.named = {n: Axis(n) for n in (*declared, *lengths) if isinstance(n, str)}
        self.shapes = {
            name: tuple(Axis() for _ in range(shape))
            if isinstance(shape, int)
            else tuple(self.named[size] if isinstance(size, str) else Axis(size) for size in shape)
            for name, shape in shapes.items()
        }
        self.labels = {name: Axis() for name in labels}
        self.reduced: list[Axis | None] = []
        self.indices: list[tuple[str, Axis]] = []

    def settle(self, taken: Collection[str]) -> None:
        """An axis that only numbers index is as long as they need. Any other gets a name."""
        open_ended = {axis.root for axis in (*self.reduced, *self.labels.values()) if axis}
        labelled = {axis.root for axis in self.labels.values()}
        used = {*taken, *self.named}
        for name, shape in self.shapes.items():
            for axis in shape:
                if axis.size is None and axis.least and axis.root not in open_ended:
                    axis.join(Axis(axis.least))
                elif axis.size is None:
                    letters = "K" if axis.root in labelled else "N" if axis is shape[0] else "D"
                    names = chain(letters, "NDMPQ", (f"N{k}" for k in count(1)))
                    axis.join(Axis(next(n for n in names if n not in used)))
                    used.add(str(axis.size))
                _check_length(name, axis)
        for name, axis in (*self.indices, *self.labels.items()):
            if axis.size is None:
                raise LossError(f"{name} is never a subscript, so its range is not known.")
            _check_length(name, axis)


def _check_length(name: str, axis: Axis) -> None:
    if isinstance(axis.size, int) and axis.least > axis.size:
        raise LossError(f"{name} has {axis.size} entries, but a subscript needs {axis.least}.")
    length = axis.size if isinstance(axis.size, int) else max(axis.least, 1)
    if not 0 < length <= limits.MAX_AXIS:
        raise LossError(
            f"A fixed length or subscript of {name} is above the limit of {limits.MAX_AXIS}. "
            f"For any length, give the axis a name, as in {name}[K]."
        )
