"""The shape of each name in a loss, and the loss written out entry by entry."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from symloss.errors import LossError
from symloss.formula.tree import Node
from symloss.model import Loss, Parameter, Shape, Variable
from symloss.parse.axes import Axis, Sizes
from symloss.parse.messages import within
from symloss.parse.occurrences import bounds_on, labels_in, lengths_in
from symloss.parse.ranks import guess_ranks
from symloss.parse.shapes import Scalariser


class Inferred(NamedTuple):
    shapes: dict[str, Shape]
    labels: dict[str, int | str | None]  # The length of the axis that each label indexes.
    lengths: set[str]  # The names that stand for the length of an axis.
    notes: list[str]


class Scalarised(NamedTuple):
    """A loss entry by entry, with its values put in. See `shapes`."""

    formula: Node
    constraints: tuple[Node, ...]  # The assumptions on whole arrays and on single entries.
    least: dict[str, int]  # For each named size, the length that its subscripts need.


def infer_shapes(
    formula: Node,
    variables: Collection[str],
    declared: Mapping[str, Shape | int],
    data: Collection[str],
    scalars: Collection[str],
) -> Inferred:
    """The shapes with which the formula is one number, given the `declared` ones."""
    notes = []
    ranks = guess_ranks(formula, variables, scalars, data)
    sizes = _sizes(formula, {**ranks, **declared}, labels_in(formula))
    Scalariser(sizes).scalar(formula, "a loss")
    if length := _length(formula, sizes, {*variables, *data, *scalars}):
        sizes.named[length] = next(axes[0] for axes in sizes.shapes.values() if axes)
        sizes.named[length].join(Axis(length))
        notes.append(f"{length} is taken as the number of entries.")
    sizes.settle(formula.symbols())
    for name in {*variables} & {*sizes.labels, *sizes.named}:
        raise LossError(f"{name} is a label or a length, so it cannot be a variable.")
    shapes = {n: tuple(axis.size or 0 for axis in axes) for n, axes in sizes.shapes.items()}
    labels = {name: axis.size for name, axis in sizes.labels.items()}
    return Inferred(shapes, labels, set(sizes.named), notes)


def rank_of(node: Node, inferred: Inferred) -> int:
    """The number of axes of a part of the formula."""
    sizes = _sizes(node, inferred.shapes, inferred.labels)
    return len(Scalariser(sizes).array(node).shape)


def scalarised(loss: Loss) -> Scalarised:
    inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
    shapes = {each.name: each.shape for each in inputs}
    labels = [p.name for p in loss.parameters if p.label_of is not None]
    sizes, values = _sizes(loss.formula, shapes, labels), loss.values
    for p in loss.parameters:
        if p.label_of is not None:  # It may be only compared with numbers.
            sizes.labels[p.name].join(sizes.named.get(str(p.label_of)) or Axis(p.label_of))
    scalariser = Scalariser(sizes)
    formula = scalariser.scalar(loss.formula.substitute(values), "a loss")
    arrays = {v.name for v in loss.variables} | {p.name for p in loss.parameters if p.is_data}
    constraints = []
    for assumption in loss.assumptions:
        names = arrays.intersection(assumption.symbols())
        if names and not any(bounds_on(name, [assumption]) for name in names):
            with within("In an assumption or the domain"):
                constraints.append(
                    scalariser.scalar(assumption.substitute(values), "each side of it")
                )
    sizes.settle(shapes)
    whole, *rest = (array.at((), {}) for array in (formula, *constraints))
    return Scalarised(whole, tuple(rest), {name: axis.least for name, axis in sizes.named.items()})


def _length(formula: Node, sizes: Sizes, taken: Collection[str]) -> str | None:
    """The K of eps/K or the N of sum(...)/N, if the arrays have just one axis, with no name."""
    axes = {axis.root for shape in sizes.shapes.values() for axis in shape}
    below = {n for node in formula.walk() if node.op == "div" for n in node.args[1].symbols()}
    free = (below & set("KNn")).difference(taken, sizes.labels, sizes.named)
    if len(axes) != 1 or axes.pop().size is not None or len(free) != 1:
        return None
    return None if sizes.shapes[name := free.pop()] else name


def _sizes(formula: Node, shapes: Mapping[str, Shape | int], labels: Iterable[str]) -> Sizes:
    sizes = Sizes(shapes, labels, lengths_in(formula))
    for name in sizes.named:
        if isinstance(shapes.get(name), tuple) and shapes[name]:
            raise LossError(f"{name} is a length, so it cannot be an array.")
        sizes.shapes[name] = ()
        sizes.labels.pop(name, None)
    return sizes
