"""The operations that move entries about without changing them, with NumPy's meanings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from symloss.formula.tree import TRUE, Node, apply, number
from symloss.parse.functions import ONE, ZERO, add, logical, minus, relation
from symloss.parse.operations import as_condition, as_number, where
from symloss.tracing.refusals import Untraceable
from symloss.tracing.symbolic.arrays import (
    Array,
    case_by_case,
    common_shape,
    entrywise,
    iota,
    lift,
    plain,
    same_position,
)
from symloss.tracing.symbolic.axes import (
    UNIT,
    Axis,
    Entry,
    Positions,
    factors_of,
    flattened,
    from_digits,
    reduce_over,
    to_digits,
    whole_number,
)
from symloss.tracing.tidying import tidy
from symloss.tracing.trees import size_of


def transpose(x: Array, order: Sequence[int]) -> Array:
    order = [axis % x.rank for axis in order]
    sources = [order.index(axis) for axis in range(x.rank)]
    return Array([x.shape[axis] for axis in order], lambda p: x.at([p[k] for k in sources]))


def swapaxes(x: Array, first: int, second: int) -> Array:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return transpose(x, order)


def moveaxis(x: Array, source: int, destination: int) -> Array:
    order = [axis for axis in range(x.rank) if axis != source % x.rank]
    order.insert(destination % x.rank, source)
    return transpose(x, order)


def expand_dims(x: Array, axis: int) -> Array:
    k = axis % (x.rank + 1)
    return Array([*x.shape[:k], UNIT, *x.shape[k:]], lambda p: x.at([*p[:k], *p[k + 1 :]]))


def reshape(x: Array, lengths: Sequence[int]) -> Array:
    """Both shapes are cut into the same run of factors, so a position only needs regrouping."""
    old = [factor for axis in x.shape for factor in factors_of(axis)]
    pieces, groups = _regrouped(old, lengths)

    def entry(positions: Positions) -> Node:
        digits = (
            d for p, group in zip(positions, groups, strict=True) for d in to_digits(p, group)
        )
        on_factors = (from_digits([next(digits) for _ in cut], cut) for cut in pieces)
        old_groups = map(factors_of, x.shape)
        return x.at([from_digits([next(on_factors) for _ in g], g) for g in old_groups])

    return Array([flattened(group) for group in groups], entry)


def _regrouped(
    factors: Sequence[Axis], lengths: Sequence[int]
) -> tuple[list[list[Axis]], list[list[Axis]]]:
    """The pieces that each factor is cut into, and the pieces that make up each new axis."""
    pieces: list[list[Axis]] = [[] for _ in factors]
    groups: list[list[Axis]] = [[] for _ in lengths]
    wanted, k = list(lengths), 0
    for factor, cut in zip(factors, pieces, strict=True):
        left = factor.length
        while left > 1 or not cut:
            while k + 1 < len(wanted) and wanted[k] == 1 and left != 1:
                k += 1
            if not wanted or not left or max(left, wanted[k]) % min(left, wanted[k]):
                raise Untraceable("it mixes up the entries of different axes")
            length = min(left, wanted[k])
            cut.append(factor if length == factor.length else Axis(length))
            groups[k].append(cut[-1])
            left, wanted[k] = left // length, wanted[k] // length
    return pieces, groups


def ravel(x: Array) -> Array:
    return reshape(x, [math.prod(x.lengths)])


def tile(x: Array, counts: Sequence[int]) -> Array:
    counts = [*[1] * (x.rank - len(counts)), *counts]
    x = reshape(x, [*[1] * (len(counts) - x.rank), *x.lengths])
    interleaved = [a for pair in zip(plain(counts), x.shape, strict=True) for a in pair]
    copies = Array(interleaved, lambda positions: x.at(positions[1::2]))
    return reshape(copies, [n * length for n, length in zip(counts, x.lengths, strict=True)])


def _along(x: Array, axis: int, new: Sequence[Axis], source: Callable[..., Node]) -> Array:
    """With `new` axes in place of one, and `source` to give the old position from theirs."""
    k = axis % x.rank

    def entry(p: Positions) -> Node:
        return x.at([*p[:k], source(*p[k : k + len(new)]), *p[k + len(new) :]])

    return Array([*x.shape[:k], *new, *x.shape[k + 1 :]], entry)


def select(x: Array, axis: int, index: int) -> Array:
    return _along(x, axis, [], lambda: number(index % x.lengths[axis]))


def sliced(x: Array, axis: int, part: slice) -> Array:
    kept = range(x.lengths[axis])[part]
    if len(kept) == x.lengths[axis] and kept.step == 1:
        return x

    def source(position: Node) -> Node:
        if kept.step != 1 or position.op != "bound" or not x.shape[axis].is_plain:
            return number(kept[whole_number(position)])
        return add(position, number(kept.start)) if kept.start else position

    return _along(x, axis, [Axis(len(kept))], source)


def split(x: Array, axis: int, lengths: Sequence[int]) -> list[Array]:
    ends = list(accumulate(lengths))
    return [sliced(x, axis, slice(end - n, end)) for n, end in zip(lengths, ends, strict=True)]


def diagonal(x: Array, first: int = 0, second: int = 1) -> Array:
    gone = (first % x.rank, second % x.rank)
    y = transpose(x, [*(axis for axis in range(x.rank) if axis not in gone), *gone])
    return Array(y.shape[:-1], lambda positions: y.at([*positions, positions[-1]]))


def triangle(x: Array, op: str, offset: int) -> Array:
    """The entries where `column op row + offset`, for op <= or >=, and 0 elsewhere."""
    strict = {("<=", -1): "<", (">=", 1): ">"}.get((op, offset))

    def entry(p: Positions) -> Node:
        edge = p[-2] if strict or not offset else add(p[-2], number(offset))
        return where(relation(strict or op, p[-1], edge), x.at(p), ZERO)

    return Array(x.shape, entry)


def concatenate(arrays: Sequence[Array], axis: int) -> Array:
    arrays = [x for x in arrays if x.rank and x.lengths != (0,) and x.lengths[axis]]
    if len(arrays) == 1:
        return arrays[0]
    k = axis % arrays[0].rank
    parts = tuple(x.shape[k] for x in arrays)
    shape = common_shape(*([*x.shape[:k], UNIT, *x.shape[k + 1 :]] for x in arrays))
    shape[k] = Axis(sum(part.length for part in parts), parts=parts)

    def entry(p: Positions) -> Node:
        if p[k].op == "part":
            which, within = int(p[k].value or 0), p[k].args[0]
        else:
            which, offset = 0, whole_number(p[k])
            while offset >= parts[which].length:
                which, offset = which + 1, offset - parts[which].length
            within = number(offset)
        return arrays[which].at([*p[:k], within, *p[k + 1 :]])

    return Array(shape, entry)


def stack(arrays: Sequence[Array], axis: int) -> Array:
    return concatenate([expand_dims(x, axis) for x in arrays], axis)


def with_slice(x: Array, axis: int, part: slice, values: Array) -> Array:
    """A copy with new values in a slice."""
    kept, k = range(x.lengths[axis])[part], axis % x.rank
    if kept.step != 1:
        raise Untraceable("it assigns to a slice that has a step")

    def entry(p: Positions) -> Node:
        if len(kept) == 1:
            return where(same_position(p[k], number(kept.start)), values.at(p), x.at(p))
        if whole_number(p[k]) not in kept:
            return x.at(p)
        return values.at([*p[:k], number(whole_number(p[k]) - kept.start), *p[k + 1 :]])

    return Array(x.shape, values.at if len(kept) == x.lengths[k] else entry)


def picked(x: Array, positions: Positions) -> Node:
    """The entry at positions that may be labels."""

    def resolved(done: Positions) -> Node:
        if len(done) == x.rank:
            return x.at(done)
        position = _on_part(as_number(positions[len(done)]), x.shape[len(done)])
        return case_by_case(position, x.lengths[len(done)], lambda p: resolved([*done, p]))

    return resolved([])


def _on_part(position: Node, axis: Axis) -> Node:
    """An index plus an offset, as in `arange(n) + n`, may run over one part of a joined axis."""
    start = 0
    for k, part in enumerate(axis.parts):
        index = tidy(minus(position, number(start)))
        if index.op == "bound" and size_of(index) == number(part.length):
            return Node("part", (index,), Fraction(k))
        start += part.length
    return position


def nonzero(mask: Array, count: int) -> list[Array]:
    """The positions, on each axis, of the `count` entries where a mask holds."""
    selection = Axis(count, mask=(mask.shape, lambda p: as_condition(mask.at(p))))

    def on_axis(k: int) -> Array:
        def entry(positions: Positions) -> Node:
            if positions[0].op != "chosen":
                raise Untraceable("it counts along the entries that a mask selected")
            return positions[0].args[k]

        return Array([selection], entry)

    return [on_axis(k) for k in range(mask.rank)]


def _indexed_axes(
    x: Array, indices: Sequence[Array | None]
) -> tuple[list[Axis], Callable[[Positions], list[Node]]]:
    """The shape of x[indices], and the map from a position in it to one in x."""
    indices = [*indices, *[None] * (x.rank - len(indices))]
    indexed = [k for k, index in enumerate(indices) if index is not None]
    block = common_shape(*(index.shape for index in indices if index is not None))
    start = indexed[0] if indexed[-1] - indexed[0] < len(indexed) else 0
    others = [axis for axis, index in zip(x.shape, indices, strict=True) if index is None]

    def source(p: Positions) -> list[Node]:
        within, rest = p[start : start + len(block)], iter([*p[:start], *p[start + len(block) :]])
        return [next(rest) if index is None else index.at(within) for index in indices]

    return [*others[:start], *block, *others[start:]], source


def take(x: Array, indices: Sequence[Array | None]) -> Array:
    """Indexing by arrays of whole numbers. None keeps an axis."""
    shape, source = _indexed_axes(x, indices)
    return Array(shape, lambda positions: picked(x, source(positions)))


def put(x: Array, indices: Sequence[Array | None], values: Any, adding: bool = False) -> Array:
    """A copy in which x[indices] is set to the values, or has them added."""
    shape, source = _indexed_axes(x, indices)
    values = lift(values)

    def entry(target: Positions) -> Node:
        def hits(p: Positions) -> Node:
            return logical("and", TRUE, *map(same_position, map(as_number, source(p)), target))

        def total(term: Entry) -> Node:
            return reduce_over("sum", shape, lambda p: where(hits(p), term(p), ZERO), target)

        if adding:
            return add(as_number(x.at(target)), total(values.at))
        count = total(lambda _: ONE)
        value = apply("div", total(values.at), count) if values.rank else values.at(())
        return where(relation(">", count, ZERO), value, x.at(target))

    # A new array, such as zeros, does not know that one of its axes is a flattened one.
    flat = {axis.length: axis for axis in shape if axis.factors}
    return Array(
        [flat.get(axis.length, axis) if axis.is_plain else axis for axis in x.shape], entry
    )


def positions_in(x: Array) -> list[Array]:
    """For each axis, the position on it of every entry."""
    return [Array(x.shape, iota(x.lengths, k).at) for k in range(x.rank)]


def along_axis(indices: Array, axis: int) -> list[Array]:
    """The indices for `take` and `put` that pick along one axis, and keep to the others."""
    return [
        indices if k == axis % indices.rank else own for k, own in enumerate(positions_in(indices))
    ]


def difference(x: Array, axis: int) -> Array:
    return entrywise(minus, sliced(x, axis, slice(1, None)), sliced(x, axis, slice(None, -1)))
