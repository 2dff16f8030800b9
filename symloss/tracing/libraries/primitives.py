"""JAX's primitives on symbolic arrays, with their own parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from symloss.formula.tree import Node
from symloss.parse.functions import ZERO, add
from symloss.tracing.refusals import Untraceable
from symloss.tracing.symbolic import arithmetic as calc
from symloss.tracing.symbolic import arrays, indexing
from symloss.tracing.symbolic.arithmetic import ENTRYWISE
from symloss.tracing.symbolic.arrays import Array
from symloss.tracing.symbolic.axes import UNIT, Positions


def _select(which: Array, *cases: Array) -> Array:
    if len(cases) != 2:
        raise Untraceable
    return calc.where(which, cases[1], cases[0])


def _broadcast(
    x: Array, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any
) -> Array:
    own = dict(zip(broadcast_dimensions, x.shape, strict=True))
    spread = Array(
        [own.get(k, UNIT) for k in range(len(shape))], lambda p: x.at([p[k] for k in own])
    )
    return arrays.broadcast_to(spread, shape)


def _reshape(
    x: Array, new_sizes: Sequence[int], dimensions: Sequence[int] | None, **_: Any
) -> Array:
    return indexing.reshape(indexing.transpose(x, dimensions) if dimensions else x, new_sizes)


def _squeeze(x: Array, dimensions: Sequence[int]) -> Array:
    return reduce(lambda y, axis: indexing.select(y, axis, 0), sorted(dimensions, reverse=True), x)


def _slice(
    x: Array,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None,
) -> Array:
    for axis, ends in enumerate(
        zip(start_indices, limit_indices, strides or [1] * x.rank, strict=True)
    ):
        x = indexing.sliced(x, axis, slice(*ends))
    return x


def _dot(a: Array, b: Array, dimension_numbers: Any, **_: Any) -> Array:
    (a_inner, b_inner), (a_batch, b_batch) = dimension_numbers
    shared = dict(zip([*b_inner, *b_batch], [*a_inner, *a_batch], strict=True))
    b_names = [shared.get(k, a.rank + k) for k in range(b.rank)]
    own = [name for name in (*range(a.rank), *b_names) if name not in shared.values()]
    return calc.contract([(a, range(a.rank)), (b, b_names)], [*a_batch, *own])


def _window_positions(
    x: Array,
    starts: Array,
    lengths: Sequence[int],
    window_axes: Sequence[int],
    collapsed: Sequence[int],
    started: Sequence[int],
    batched: Sequence[int],
    batched_in_starts: Sequence[int],
) -> list[Array]:
    """For gather and scatter: the position on each axis of x, of each entry of the windows."""
    batch_axes = [k for k in range(len(lengths)) if k not in window_axes]
    kept = [axis for axis in range(x.rank) if axis not in (*collapsed, *batched)]
    own = dict(zip(batch_axes, starts.shape, strict=False))
    own |= {
        k: x.shape[a] for k, a in zip(window_axes, kept, strict=True) if x.lengths[a] == lengths[k]
    }
    shape = [own.get(k, axis) for k, axis in enumerate(arrays.plain(lengths))]

    def position(axis: int, p: Positions) -> Node:
        sample = [p[k] for k in batch_axes]
        if axis in batched:
            return sample[batched_in_starts[batched.index(axis)]]
        within = p[window_axes[kept.index(axis)]] if axis in kept else ZERO
        if axis not in started:
            return within
        start = indexing.select(starts, -1, started.index(axis)).at(sample)
        return start if within == ZERO else add(start, within)

    return [Array(shape, partial(position, axis)) for axis in range(x.rank)]


def _gather(
    lengths: Sequence[int], x: Array, starts: Array, dimension_numbers: Any, **_: Any
) -> Array:
    return indexing.take(x, _window_positions(x, starts, lengths, *dimension_numbers))


def _scatter(
    adding: bool, x: Array, starts: Array, values: Array, dimension_numbers: Any, **_: Any
) -> Array:
    return indexing.put(
        x, _window_positions(x, starts, values.lengths, *dimension_numbers), values, adding
    )


def _dynamic_slice(x: Array, *starts: Array, slice_sizes: Sequence[int]) -> Array:
    def position(axis: int, p: Positions) -> Node:
        if slice_sizes[axis] == x.lengths[axis]:
            return p[axis]
        return starts[axis].at(()) if p[axis] == ZERO else add(starts[axis].at(()), p[axis])

    shape = arrays.plain(slice_sizes)
    return indexing.take(x, [Array(shape, partial(position, axis)) for axis in range(x.rank)])


def _along(reduction: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, axes, **_: reduction(x, axes)


PRIMITIVES: dict[str, Callable[..., Any]] = calc.under_each_name(
    {
        "integer_pow": lambda x, y: ENTRYWISE["pow"](x, y),
        "clamp": lambda lower, x, upper: calc.clamp(x, lower, upper),
        "select_n": _select,
        "copy_p name pvary device_put reduce_precision": lambda x, **_: x,
        "reduce_sum": _along(partial(calc.reduce, "sum")),
        "reduce_prod": _along(partial(calc.reduce, "prod")),
        "reduce_max": _along(partial(calc.reduce, "max")),
        "reduce_min": _along(partial(calc.reduce, "min")),
        "reduce_or": _along(calc.anywhere),
        "reduce_and": _along(calc.everywhere),
        "cumsum": calc.cumulative_sum,
        "dot_general": _dot,
        "iota": lambda shape, dimension, **_: arrays.iota(shape, dimension),
        "broadcast_in_dim": _broadcast,
        "reshape": _reshape,
        "squeeze": _squeeze,
        "transpose": lambda x, permutation: indexing.transpose(x, permutation),
        "slice": _slice,
        "dynamic_slice": _dynamic_slice,
        "split": lambda x, sizes, axis: indexing.split(x, axis, sizes),
        "concatenate": lambda *parts, dimension: indexing.concatenate(parts, dimension),
        "stack": lambda *parts, axis: indexing.stack(parts, axis),
        "unstack": lambda x, axis: [indexing.select(x, axis, k) for k in range(x.lengths[axis])],
        "tile": lambda x, reps: indexing.tile(x, reps),
        "scatter": partial(_scatter, False),
        "scatter-add": partial(_scatter, True),
    }
)
# These take the lengths of their result first.
SHAPED_PRIMITIVES: dict[str, Callable[..., Array]] = {"gather": _gather}
