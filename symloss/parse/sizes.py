"""The shape of each name in a loss, and the loss spelled out entry by entry."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from symloss.errors import LossError
from symloss.formula.tree import RELATIONS, Node, symbol
from symloss.model import Loss, Parameter, Shape, Variable
from symloss.parse.axes import Axis, Sizes
from symloss.parse.messages import within
from symloss.parse.ranks import guess_ranks
from symloss.parse.shapes import Speller


class Inferred(NamedTuple):
    shapes: dict[str, Shape]
    labels: dict[str, int | str | None]  # The length of the axis that each label indexes.
    lengths: set[str]  # The names that stand for the length of an axis.
    notes: list[str]


class Spelled(NamedTuple):
    """A loss entry by entry, with its values put in. See `shapes`."""

    formula: Node
    constraints: tuple[Node, ...]  # The assumptions on whole arrays and on single entries.
    least: dict[str, int]  # For each named size, the length that its subscripts need.


def infer_shapes(
    formula: Node,
    variables: Collection[str],
    declared: Mapping[str, Shape],
    data: Collection[str],
    scalars: Collection[str],
) -> Inferred:
    """The shapes with which the formula is one number, given the `declared` ones."""
    notes = []
    sizes = _sizes(formula, {**guess_ranks(formula, variables, scalars), **declared})
    Speller(sizes).scalar(formula, "a loss")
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


def spelled(loss: Loss) -> Spelled:
    inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
    shapes = {each.name: each.shape for each in inputs}
    sizes, values = _sizes(loss.formula, shapes), loss.values
    speller = Speller(sizes)
    formula = speller.scalar(loss.formula.substitute(values), "a loss")
    arrays = {v.name for v in loss.variables} | {p.name for p in loss.parameters if p.is_data}
    constraints = []
    for assumption in loss.assumptions:
        names = arrays.intersection(assumption.symbols())
        if names and not any(bounds_on(name, [assumption]) for name in names):
            with within("In an assumption or the domain"):
                constraints.append(speller.scalar(assumption.substitute(values), "each side of it"))
    sizes.settle(shapes)
    whole, *rest = (array.at((), {}) for array in (formula, *constraints))
    return Spelled(whole, tuple(rest), {name: axis.least for name, axis in sizes.named.items()})


def bounds_on(name: str, conditions: Sequence[Node]) -> list[Node]:
    """The conditions that compare the name, entry by entry, with a number."""
    return [
        c for c in conditions if c.op[0] in "<>" and symbol(name) in c.args and _has_constant(c)
    ]


def _has_constant(relation: Node) -> bool:
    return any(not side.symbols() for side in relation.args)


def _length(formula: Node, sizes: Sizes, taken: Collection[str]) -> str | None:
    """The K of eps/K or the N of sum(...)/N, if the arrays have just one axis, with no name."""
    axes = {axis.root for shape in sizes.shapes.values() for axis in shape}
    below = {n for node in formula.walk() if node.op == "div" for n in node.args[1].symbols()}
    free = (below & set("KNn")).difference(taken, sizes.labels, sizes.named)
    if len(axes) != 1 or axes.pop().size is not None or len(free) != 1:
        return None
    return None if sizes.shapes[name := free.pop()] else name


def labels_in(formula: Node) -> list[str]:
    """The names that are subscripts, or are compared with an index."""
    found: list[Node] = []
    for node in formula.walk():
        if node.op in ("index", "onehot"):
            found += node.args[node.op == "index" :]
        elif node.op in RELATIONS and any(arg.op == "bound" for arg in node.args):
            found += node.args
    return list(dict.fromkeys(str(node.value) for node in found if node.op == "symbol"))


def _sizes(formula: Node, shapes: Mapping[str, Shape | int]) -> Sizes:
    counts = [node.args[1] for node in formula.walk() if node.op == "range"]
    labels = labels_in(formula)
    sizes = Sizes(shapes, labels, (str(count.value) for count in counts if count.op == "symbol"))
    for name in (*labels, *sizes.named):
        if isinstance(shapes.get(name), tuple) and shapes[name]:
            raise LossError(
                f"{name} is a label or a length, so it cannot be an array. "
                "Write the loss of one sample: exported code takes a batch of them."
            )
        sizes.shapes[name] = ()
    return sizes
