"""Batches in NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

xp = np
_take = np.take_along_axis
_broadcast = np.broadcast_arrays
_remembered = functools.lru_cache(64)
_BLOCK_SIZE = 12_000
_ones = functools.cache(np.ones)
_SHORT_ROW = 32  # NumPy pays for each row that it reduces, so shorter ones are done across.


def _converted(
    inputs: list[Any], are_labels: tuple[bool, ...], wide: bool
) -> tuple[Any, Any, list[Any]]:
    """A 1 of the type to compute in, the results' type, and the inputs as arrays."""
    arrays = [np.asarray(x) for x in inputs]
    # Python's floats take the type of the other inputs. An empty list of labels is not of floats.
    kinds = [
        None if type(x) is float else np.dtype(int) if is_label and not a.size else a.dtype
        for x, a, is_label in zip(inputs, arrays, are_labels, strict=True)
    ]
    one, dtype, types = _types(tuple(kinds), are_labels, wide)
    return one, dtype, [x.astype(t, copy=False) for x, t in zip(arrays, types, strict=True)]


@functools.cache
def _types(
    kinds: tuple[Any, ...], are_labels: tuple[bool, ...], wide: bool
) -> tuple[Any, Any, Any]:
    for kind, is_label in zip(kinds, are_labels, strict=True):
        if is_label and (kind is None or kind.kind not in "iu"):
            raise TypeError(f"a label is a whole number, not {np.dtype(kind)}")
        if kind is not None and kind.kind not in "fiub":
            raise TypeError(f"a loss takes real numbers, not {kind}")
    dtype = np.result_type(
        *[kind for kind in kinds if kind is not None and kind.kind == "f"] or [float]
    )
    working = np.float64 if wide or dtype.itemsize > 4 else np.float32
    return working(1), dtype, [np.intp if is_label else working for is_label in are_labels]


def _checked(label: Any, count: int) -> tuple[Any, Any]:
    """The labels, and where they are out of range. Without its sign, a negative one is huge."""
    return label, label.view(np.uintp) >= count


def _cast(x: Any, dtype: Any) -> Any:
    return x.astype(dtype)


def _can_read(x: Any) -> bool:
    return True


@np.errstate(all="ignore")  # A branch that is not selected may overflow.
def _evaluated(kernel: Callable[..., Any], one: Any, arrays: list[Any], layout: Any) -> Any:
    """A large batch is taken in blocks, so that intermediate arrays stay in the cache."""
    shared, own = layout.entries
    if not layout.batch or own < 2 * max(_BLOCK_SIZE, shared):
        return kernel(one, *arrays)
    rows = max(1, layout.batch[0] * max(_BLOCK_SIZE, shared) // own)
    results = [np.empty(shape, one.dtype) for shape, _ in layout.results]
    for block in (slice(start, start + rows) for start in range(0, layout.batch[0], rows)):
        parts = (
            x[block] if spans else x for x, spans in zip(arrays, layout.spans_batch, strict=True)
        )
        for result, found in zip(results, kernel(one, *parts), strict=True):
            result[block] = found
    return results


def _held(x: Any) -> Any:
    return x


@functools.lru_cache(4)
def _positions(count: int, one: Any) -> Any:
    return np.arange(count)


def _contracted(subscripts: str, *arrays: Any) -> Any:
    return np.einsum(subscripts, *arrays, optimize=sum(x.size for x in arrays) > 2000)


def _through(kernels: Callable[[int], Any], order: int, x: Any) -> Any:
    return kernels(order)(np.asarray(x)).astype(x.dtype, copy=False)


def _total(x: Any, axis: int) -> Any:
    is_short = axis == -1 and x.shape[-1] <= _SHORT_ROW
    return x @ _ones(x.shape[-1], x.dtype) if is_short else np.add.reduce(x, axis)


def _largest(x: Any, axis: int) -> Any:
    if axis == -1 and x.shape[-1] <= _SHORT_ROW:
        return np.maximum.reduce(np.ascontiguousarray(x.T)).T
    return np.maximum.reduce(x, axis)
