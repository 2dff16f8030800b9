"""Finding the axes of a trace along which it treats samples one by one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, count

from symloss.formula.tree import TRUE, Node, symbol
from symloss.model import Position, Reduction
from symloss.parse.functions import ONE
from symloss.tracing.refusals import Untraceable
from symloss.tracing.tidying import make, replaced, simplified
from symloss.tracing.tidying.polynomials import Product
from symloss.tracing.trees import (
    VARIABLE,
    WHOLE_NUMBERS,
    entries,
    is_constant,
    name_of,
    parts,
    rebuilt,
    size_of,
)


class _Coupled(Exception):
    """The entries along an axis do not contribute one by one."""


@dataclass(frozen=True)
class Sample:
    """The loss of one sample, which is the whole loss until an axis has joined the batch."""

    formula: Node
    own_axes: Mapping[str, Mapping[int, Node]]  # The axes left to each input, and their lengths.
    batch: Sequence[Mapping[str, int]] = ()  # Each batch axis's number in each input.
    reduction: Reduction = "none"
    position: tuple[str, Position] | None = None  # An input, and a label that runs along it.


def of_each_result(whole: Sample, indices: Sequence[Node]) -> Sample:
    """For a function that returns an array: each of its axes must join the batch."""
    # A reduction may reuse the name of an index that it does not depend on.
    indices = list(indices)
    for k, index in enumerate(indices):
        if index.op == "bound":
            indices[k] = Node("bound", index.args, f"sample{k}")
            whole = replace(whole, formula=replaced(whole.formula, index, indices[k]))
    try:
        return _with_batch(whole, indices)
    except _Coupled:
        pass
    # The entries along one axis may share their work, as classes share a softmax.
    for index in reversed(indices):
        with suppress(_Coupled):
            return _with_batch(_with_position(whole, index, indices), indices)
    raise Untraceable(
        "the entries of its result are not the losses of separate samples. "
        "Return their sum or their mean"
    )


def _with_batch(sample: Sample, indices: Sequence[Node]) -> Sample:
    for index in indices:
        if index.op == "bound":
            sample = _with_batch_axis(sample, index)
        else:
            sample = replace(sample, batch=[*sample.batch, {}])
    return sample


def _with_position(whole: Sample, index: Node, indices: Sequence[Node]) -> Sample:
    """With a label in place of an index. The label has the result's shape."""
    if any(each.op != "bound" for each in indices):
        raise _Coupled
    lengths = [size_of(each) for each in indices]
    name = next(name for n in count() if (name := "k" + "_" * n) not in whole.own_axes)
    label = Node("entry", (symbol(name), *indices), WHOLE_NUMBERS)
    for host, axes in whole.own_axes.items():
        for kept in combinations(axes, len(lengths)):
            if [axes[axis] for axis in kept] == lengths:
                position = Position(name, kept[indices.index(index)], kept)
                own_axes = {**whole.own_axes, name: dict(enumerate(lengths))}
                formula = replaced(whole.formula, index, label)
                return Sample(formula, own_axes, position=(host, position))
    raise _Coupled


def of_total(whole: Sample, lengths: Sequence[Node]) -> Sample:
    """For one that returns a number: any axis over which it is a plain mean, or else a sum."""
    sample = whole
    for length in lengths:
        index = Node("bound", (length,), "sample")
        options: list[Reduction] = [sample.reduction] if sample.batch else ["mean", "sum"]
        for reduction in options:
            try:
                share = _share(sample.formula, index, length if reduction == "mean" else ONE)
                wider = _with_batch_axis(replace(sample, formula=share), index)
            except _Coupled:
                continue
            variables = {name_of(e) for e in entries(share) if e.value == VARIABLE}
            if variables & wider.batch[-1].keys():
                sample = replace(wider, reduction=reduction)
                break
    return sample


def _share(node: Node, index: Node, weight: Node) -> Node:
    """The term at one index of a sum that equals `weight*node`."""
    length = size_of(index)
    if is_constant(node):
        return make("div", make("mul", weight, node), length)
    if node.op == "add":
        return make("add", *(_share(arg, index, weight) for arg in node.args))
    if node.op == "over" and node.value in ("sum", "mean"):
        own, _, body = node.args
        if size_of(own) != length:
            return make("over", own, TRUE, _share(body, index, weight), value=str(node.value))
        factor = make("div", weight, length) if node.value == "mean" else weight
        return make("mul", factor, replaced(body, own, index))
    product = Product.of(node)
    varying = [factor for factor in product.above if not is_constant(factor)]
    if len(varying) != 1 or varying == [node] or not all(map(is_constant, product.below)):
        raise _Coupled
    constant = product.without(varying[0]).tree
    if length in parts(constant):
        return _share(varying[0], index, make("mul", weight, constant))
    return make("mul", constant, _share(varying[0], index, weight))


def _with_batch_axis(sample: Sample, index: Node) -> Sample:
    places: dict[str, int | None] = {}
    for entry in entries(sample.formula):
        axes = sample.own_axes[name_of(entry)]
        found = [axis for axis, own in zip(axes, entry.args[1:], strict=True) if own == index]
        place = found[0] if found else None
        if len(found) > 1 or places.setdefault(name_of(entry), place) != place:
            raise _Coupled
        if place is not None and axes[place] != size_of(index):
            raise _Coupled

    def without_index(node: Node) -> Node:
        if node.op == "entry":
            return Node("entry", tuple(arg for arg in node.args if arg != index), node.value)
        return simplified(node)

    formula = rebuilt(sample.formula, without_index)
    own_axes = {
        name: {axis: length for axis, length in axes.items() if axis != places.get(name)}
        for name, axes in sample.own_axes.items()
    }
    batch = [*sample.batch, {name: axis for name, axis in places.items() if axis is not None}]
    known = {name for used in places for n in own_axes[used].values() for name in n.symbols()}
    spanning = set(places).intersection(*filter(None, batch))  # Generated code needs one input to.
    if not batch[-1] or not spanning or index in parts(formula):
        raise _Coupled
    if not set(formula.symbols()) <= known | set(places):
        raise _Coupled
    return replace(sample, formula=formula, own_axes=own_axes, batch=batch)
