"""The entries of the inputs, their subscripts and their lengths, as arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from symloss.export.arrays.operations import UNIT, Array, aligned, einsum, operation, subscript
from symloss.export.expr import Expr, constant, named
from symloss.multivariate.indexed import is_index, length_of, name_of, size_of
from symloss.multivariate.problem import Problem
from symloss.terms import ONE, Atom, Term, symbol


class Entries:
    """`inputs` has the array for each name, and `number` writes out a term as floats."""

    def __init__(
        self, problem: Problem, inputs: Mapping[str, Expr], number: Callable[[Term], Array]
    ) -> None:
        self.problem, self.inputs, self._number = problem, inputs, number
        self.lengths = frozenset(map(symbol, problem.sizes))
        self._shapes = problem.shapes | problem.label_shapes

    def length(self, size: str) -> Expr:
        """The length of an axis, as a Python integer."""
        whole, _, dropped = size.partition(" - ")
        name, shape = next(pair for pair in self._shapes.items() if whole in pair[1])
        axis = shape.index(whole) - len(shape)
        length = operation("length", named(name), options=[axis])
        return length - int(dropped) if dropped else length

    def is_integer(self, atom: Atom) -> bool:
        """Whether a leaf is an index or a label."""
        return is_index(atom) or atom.head == "shift" or name_of(atom) in self.problem.labels

    def leaf(self, atom: Atom) -> Array:
        """A symbol, an entry or a shift, in the type that it has."""
        if is_index(atom):
            return Array(operation("positions", self.length(size_of(atom)), UNIT), (atom,))
        if atom.head == "shift":
            inner, offset = self.integers(atom.arg), self._number(atom.args[1]).value
            return Array(operation("integers", inner.value + offset), inner.axes)
        if atom.name in self.problem.sizes:
            return Array(self.length(atom.name) * UNIT)
        return self._entry(atom)

    def integers(self, term: Term) -> Array:
        """A subscript."""
        if term.rational is not None:
            return Array(constant(int(term.rational)))
        atom = term.atom
        if atom and atom.head in ("symbol", "entry", "shift") and self.is_integer(atom):
            return self.leaf(atom)
        value, axes = self._number(term)
        return Array(operation("integers", value), axes)

    def picking(self, term: Term, array: Array, i: Atom) -> Array:
        """A subscript for an axis of an array. A label that may be masked is made safe."""
        value, axes = self.integers(term)
        needed = self.problem.needed
        if all(needed.get(x.name, ONE) is ONE for x in term.symbols):
            return Array(value, axes)
        count = operation("length", array.value, options=[array.axis(i)])
        return Array(operation("in_range", value, count), axes)

    def _entry(self, atom: Atom) -> Array:
        value = self.inputs[name_of(atom)]
        basic: list[str] = []
        axes: list[Atom] = []
        labels: dict[Atom, Term] = {}
        for place, at in enumerate(atom.args[1:]):
            if at.symbols <= self.lengths:  # A number, which may count from the end.
                basic.append(str(at.constant_part))
            elif cut := _slice_of(at):
                axes.append(cut[0])
                basic.append(cut[1])
            else:
                axes.append(slot := symbol(f"#{place}"))
                basic.append(":")
                labels[slot] = at
        array = Array(value if set(basic) <= {":"} else subscript(value, basic), tuple(axes))
        if len(distinct := tuple(dict.fromkeys(axes))) < len(axes):  # A diagonal.
            array = Array(einsum("rearranged", [array], distinct), distinct)
        for slot, at in labels.items():
            array = _picked(array, slot, self.picking(at, array, slot))
        return array


def _slice_of(at: Term) -> tuple[Atom, str] | None:
    """For a subscript that runs along the axis: its index, and the slice that it covers."""
    if at.atom and is_index(at.atom):
        return at.atom, ":"
    if not at.atom or at.atom.head != "shift":
        return None
    i, start = at.atom.arg.atom, at.atom.args[1].rational
    if not i or not is_index(i) or start is None:
        return None
    stop = length_of(size_of(i)).constant_part + start
    return i, f"{start or ''}:{stop or ''}"


def _picked(array: Array, slot: Atom, labels: Array) -> Array:
    """The entries that some labels name along one axis."""
    shared = tuple(i for i in labels.axes if i in array.axes)
    own = tuple(i for i in labels.axes if i not in shared)
    rest = tuple(i for i in array.without(slot) if i not in shared)
    operands = aligned(array, (*shared, slot, *rest)), aligned(labels, (*shared, *own))
    picked = operation("picked", *operands, options=[len(own), len(rest)])
    return Array(picked, (*shared, *own, *rest))
