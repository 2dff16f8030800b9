"""The axes of a formula's arrays, and finding out which of them have the same length."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, count

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, apply, number, symbol
from symloss.model import Shape
from symloss.parse import limits
from symloss.parse.messages import quoted


class Axis:
    """Joined axes have one length: a number, a name, or None while it is not known."""

    def __init__(self, size: int | str | None = None) -> None:
        self._size, self._least = size, 0
        self._parent: Axis | None = None
        self._cut_from: tuple[Axis, int] | None = None  # A longer axis, and by how much it is.

    @property
    def root(self) -> Axis:
        """The one that stands for all that are joined to it."""
        axis = self
        while axis._parent:
            axis = axis._parent
        return axis

    @property
    def is_slice(self) -> bool:
        return self.root._cut_from is not None

    @property
    def size(self) -> int | str | None:
        if (cut := self.root._cut_from) is None:
            return self.root._size
        size, dropped = cut[0].size, cut[1]
        return size - dropped if isinstance(size, int) else size and f"{size} - {dropped}"

    @property
    def length(self) -> Node:
        """The size as a formula."""
        if isinstance(self.size, int):
            return number(self.size)
        if cut := self.root._cut_from:
            return apply("add", cut[0].length, number(-cut[1]))
        return symbol(str(self.size))

    @property
    def least(self) -> int:
        """The length that the subscripts on it need."""
        return self.root._least

    def reach(self, length: int) -> None:
        """Note that it has at least so many entries."""
        self.root._least = max(self.least, length)
        if cut := self.root._cut_from:
            cut[0].reach(length + cut[1])

    def shortened(self, dropped: int) -> Axis:
        """The axis that is left when a slice drops so many entries."""
        if isinstance(self.size, int):
            return Axis(self.size - dropped)
        whole, before = self.root._cut_from or (self, 0)
        axis = Axis()
        axis._cut_from = whole, before + dropped
        axis.reach(1)
        return axis

    def join(self, other: Axis) -> bool:
        """Give both one length, unless they are known to differ."""
        kept, joined = (self.root, other.root) if self.is_slice else (other.root, self.root)
        if kept is joined:
            return True
        if None not in (kept.size, joined.size) and kept.size != joined.size:
            return False
        if cut := kept._cut_from:
            (whole, dropped), size = cut, joined.size
            if joined._cut_from:
                is_same = joined._cut_from[1] == dropped and whole.join(joined._cut_from[0])
            elif size is None:
                is_same = joined is not whole.root
            else:
                is_same = isinstance(size, int) and whole.join(Axis(size + dropped))
            if not is_same:
                return False
        kept.reach(joined.least)
        kept._size = kept._size or joined._size
        joined._parent = kept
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
        self.labels = {name: Axis() for name in labels}  # The axis that each one picks on.
        self.reduced: list[Axis | None] = []
        self.indices: list[tuple[str, Axis]] = []  # Those of each `for`.

    def settle(self, taken: Collection[str]) -> None:
        """An axis that only numbers index is as long as they need. Any other gets a name."""
        open_ended = {axis.root for axis in (*self.reduced, *self.labels.values()) if axis}
        open_ended |= {cut[0].root for axis in open_ended if (cut := axis._cut_from)}
        labelled = {axis.root for axis in self.labels.values()}
        used = {*taken, *self.named}
        for name, shape in self.shapes.items():
            for axis in shape:
                if axis.is_slice and not isinstance(axis.size, int):
                    raise LossError(f"{name} would be as long as a slice. Slice it too.")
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
