"""NumPy's and SciPy's routines on symbolic arrays, with their own parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from symloss.tracing.refusals import Untraceable
from symloss.tracing.symbolic import arithmetic as calc
from symloss.tracing.symbolic import arrays, indexing
from symloss.tracing.symbolic.arithmetic import ENTRYWISE
from symloss.tracing.symbolic.arrays import NAN, Array, lift

# NumPy hands these no tracer, or turns one into a plain array.
UNDISPATCHED = {
    *("array", "asarray", "asanyarray", "ascontiguousarray"),
    *("zeros", "ones", "empty", "full", "eye", "identity"),
    *("logsumexp", "softmax", "log_softmax"),
}


def _along(reduction: Callable[..., Array]) -> Callable[..., Array]:
    return lambda a, axis=None, *, keepdims=False: reduction(lift(a), axis, keepdims)


def _array(a: Any, *_: Any) -> Array:
    return (
        indexing.stack([_array(part) for part in a], 0) if isinstance(a, list | tuple) else lift(a)
    )


def _average(a: Array, axis: int | None = None, weights: Array | None = None) -> Array:
    if weights is None:
        return calc.mean(a, axis)
    if axis is not None and weights.rank == 1:
        a, axis = indexing.moveaxis(a, axis, -1), -1
    weights = arrays.full_like(a, weights)
    return calc.divide(*(calc.reduce("sum", x, axis) for x in (calc.multiply(weights, a), weights)))


def _variance(
    a: Array, axis: int | None = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    return calc.variance(a, axis, keepdims, ddof)


def _norm(x: Array, ord: Any = None, axis: int | None = None, keepdims: bool = False) -> Array:
    is_of_vectors = isinstance(axis, int) or x.rank == 1
    if ord not in (None, "fro") and not is_of_vectors:
        raise Untraceable("it takes a norm of a matrix")
    return calc.norm(x, 2 if ord in (None, "fro") else ord, axis, keepdims)


def _clip(
    a: Array, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    return calc.clamp(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _dot(a: Any, b: Any) -> Array:
    a, b = lift(a), lift(b)
    if b.rank > 2:
        raise Untraceable
    return calc.matmul(a, b) if a.rank and b.rank else calc.multiply(a, b)


def _einsum(subscripts: str, *operands: Array, optimize: object = False) -> Array:
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    if "." in given:
        raise Untraceable("its subscripts have an ellipsis")
    result = (
        result if arrow else "".join(sorted(c for c in given if given.count(c) == 1 and c != ","))
    )
    return calc.contract(list(zip(operands, given.split(","), strict=True)), result)


def _take_along_axis(a: Array, indices: Array, axis: int = -1) -> Array:
    return indexing.take(a, indexing.along_axis(indices, axis))


ROUTINES: dict[str, Callable[..., Any]] = calc.under_each_name(
    {
        "array asarray asanyarray ascontiguousarray": _array,
        "sum nansum": _along(partial(calc.reduce, "sum")),
        "prod": _along(partial(calc.reduce, "prod")),
        "max amax": _along(partial(calc.reduce, "max")),
        "min amin": _along(partial(calc.reduce, "min")),
        "logsumexp": _along(partial(calc.reduce, "logsumexp")),
        "mean nanmean": _along(calc.mean),
        "any": _along(calc.anywhere),
        "all": _along(calc.everywhere),
        "count_nonzero": _along(lambda x, *axes: calc.norm(x, 0, *axes)),
        "average": _average,
        "var": _variance,
        "std": lambda *args, **options: ENTRYWISE["sqrt"](_variance(*args, **options)),
        "norm": _norm,
        "softmax": lambda x, axis=None: calc.softmax(x, axis),
        "log_softmax": lambda x, axis=None: calc.log_softmax(x, axis),
        "cumsum": lambda a, axis=None: calc.cumulative_sum(
            indexing.ravel(a) if axis is None else a, axis or 0
        ),
        "diff": lambda a, *, axis=-1: indexing.difference(a, axis),
        "clip": _clip,
        "dot": _dot,
        "matmul": calc.matmul,
        "outer": lambda a, b: calc.multiply(
            indexing.expand_dims(indexing.ravel(a), 1), indexing.ravel(b)
        ),
        "einsum": _einsum,
        "transpose": lambda a, axes=None: indexing.transpose(a, axes or range(a.rank)[::-1]),
        "swapaxes": indexing.swapaxes,
        "moveaxis": indexing.moveaxis,
        "concatenate": lambda parts, axis=0: indexing.concatenate([lift(x) for x in parts], axis),
        "stack": lambda parts, axis=0: indexing.stack(parts, axis),
        "take_along_axis": _take_along_axis,
        "trace": lambda a: calc.reduce("sum", indexing.diagonal(a), -1),
        "tril": lambda a, k=0: indexing.triangle(a, "<=", k),
        "triu": lambda a, k=0: indexing.triangle(a, ">=", k),
        "broadcast_to": arrays.broadcast_to,
        "zeros_like": lambda a, *_: arrays.full_like(a, 0),
        "ones_like": lambda a, *_: arrays.full_like(a, 1),
        "empty_like": lambda a, *_: arrays.full_like(a, NAN),
        "full_like": lambda a, fill_value: arrays.full_like(a, fill_value),
    }
)

# These take their real result first, for its shape or because it is a constant.
SHAPED_ROUTINES: dict[str, Callable[..., Any]] = calc.under_each_name(
    {
        "reshape ravel squeeze expand_dims atleast_1d atleast_2d": lambda result, a, *_, **__: (
            indexing.reshape(a, result.shape)
        ),
        "zeros ones eye identity": lambda result, *_, **__: lift(result),
        "empty": lambda result, *_: arrays.full(result.shape, NAN),
        "full": lambda result, _, fill_value: arrays.full(result.shape, fill_value),
    }
)


def _resolved(x: Array, key: Sequence[Any]) -> tuple[Array, list[Array | None]]:
    """The array after its slices and new axes, and the arrays that index what is left."""

    def width(part: Any) -> int:
        is_mask = isinstance(part, tuple) and part[1].dtype == bool
        return part[1].ndim if is_mask else int(part is not None and part is not Ellipsis)

    has_arrays = any(isinstance(part, tuple) for part in key)
    spare, indices = x.rank - sum(map(width, key)), list[Array | None]()
    for part in key:
        if part is Ellipsis:
            indices += [None] * spare
        elif part is None or isinstance(part, slice):
            axis = len(indices)
            x = indexing.expand_dims(x, axis) if part is None else indexing.sliced(x, axis, part)
            indices.append(None)
        elif isinstance(part, tuple):
            array, value = part
            indices += indexing.nonzero(array, int(value.sum())) if value.dtype == bool else [array]
        elif has_arrays:
            indices.append(lift(part % x.lengths[len(indices)]))
        else:
            x = indexing.select(x, len(indices), int(part))
    return x, indices


def subscripted(x: Array, key: Sequence[Any]) -> Array:
    """x[key]. An array in the key comes as a pair: the symbolic one and the real one."""
    x, indices = _resolved(x, key)
    return indexing.take(x, indices) if any(indices) else x


def assigned(x: Array, key: Sequence[Any], values: Any) -> Array:
    """A copy of x in which x[key] = values."""
    if key == [Ellipsis]:
        return arrays.full_like(x, values)
    return indexing.put(x, [subscripted(p, key) for p in indexing.positions_in(x)], values)
