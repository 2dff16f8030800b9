"""What losses of arrays need of NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

_broadcast = np.broadcast_arrays
_ones = functools.cache(np.ones)
_ENTRIES_IN_CACHE = 12_000
_SHORT_ROW = 32  # NumPy pays for each row that it reduces, so shorter ones are done across.


def _one(x: Any) -> Any:
    """A 1 of an array's type, on its device."""
    return x.dtype.type(1)


def _is_float(x: Any) -> bool:
    return bool(x.dtype.kind == "f")


def _extremes(x: Any) -> tuple[Any, Any]:
    return x.min(), x.max()


def _integers(x: Any) -> Any:
    return x.astype(np.intp)


def _positions(count: int, like: Any) -> Any:
    return np.arange(count)


def _of_each_row(x: Any, labels: Any) -> Any:
    """The entry at a label, for each row along the last axis."""
    if x.ndim == 2:
        return x[np.arange(len(x)), labels]
    return np.take_along_axis(x, labels[..., None], -1)[..., 0]


def _evaluated(kernel: Callable[..., Any], one: Any, arrays: list[Any], shapes: Any) -> list[Any]:
    """A large batch is taken in blocks, so that intermediate arrays stay in the cache."""
    pairs = list(zip(arrays, shapes.spans_batch, strict=True))
    own = sum([x.size for x, spans in pairs if spans])
    size = max(_ENTRIES_IN_CACHE, sum([x.size for x in arrays]) - own)
    if not shapes.batch or own < 2 * size:
        return list(kernel(one, *arrays))
    rows = max(1, shapes.batch[0] * size // own)
    results = [np.empty(shape, one.dtype) for shape in shapes.results]
    for block in (slice(start, start + rows) for start in range(0, shapes.batch[0], rows)):
        parts = (x[block] if spans else x for x, spans in pairs)
        for result, found in zip(results, kernel(one, *parts), strict=True):
            result[block] = found
    return results


def _patched(is_label: Any, value: Any, x: Any) -> Any:
    """A masked copy skips over the entries that it leaves, which np.where does not."""
    if x.size < _SHORT_ROW**2 or x.shape != np.broadcast(is_label, value, x).shape:
        return np.where(is_label, value, x)
    x = np.array(x)
    np.copyto(x, value, where=is_label)
    return x


def _contracted(subscripts: str, *arrays: Any) -> Any:
    return np.einsum(subscripts, *arrays, optimize=sum(x.size for x in arrays) > 2000)


def _total(x: Any, axis: int) -> Any:
    is_short = axis == -1 and x.shape[-1] <= _SHORT_ROW
    return x @ _ones(x.shape[-1], x.dtype) if is_short else np.add.reduce(x, axis)


def _largest(x: Any, axis: int) -> Any:
    if axis == -1 and x.shape[-1] <= _SHORT_ROW:
        return np.maximum.reduce(np.ascontiguousarray(x.T)).T
    return np.maximum.reduce(x, axis)


def _positive_part(x: Any) -> Any:
    return np.maximum(x, 0)


def _log_sigmoid(x: Any) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))
