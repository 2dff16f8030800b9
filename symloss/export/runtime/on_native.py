"""Support for the native target: allocating results, and sharing a loop among threads."""

import ctypes
import functools
import multiprocessing
import os
import threading
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from symloss.export.runtime.arrays import Array, _blockwise
from symloss.export.runtime.loops import Kernel, _compile

_LARGE = 1 << 15  # Elements from which alignment and threads pay.
_HUGE_PAGE = 1 << 21
_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)
# Numba's threads may serve only one caller at a time, and do not survive a fork.
_TURN = threading.Lock()
_PROCESS = os.getpid()


def _allocate(like: Array) -> Array:
    """An empty array. A large one starts on a cache line, and a huge one on a huge page."""
    if like.size < _LARGE:
        return np.empty_like(like)
    # Below 32 MiB, padding would keep the C allocator from handing back memory that is mapped.
    unit = _HUGE_PAGE if like.nbytes >= 16 * _HUGE_PAGE else 64
    space = np.empty((like.nbytes // unit + 2) * unit, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(space.data))  # Faster than space.ctypes.
    return np.ndarray(like.shape, like.dtype, space, -address % unit)


def _run(kernel: Kernel, count: int, operands: Sequence[Any]) -> None:
    (loop, threaded), size = _compile(kernel, count), operands[-1].size
    is_main = size >= _LARGE and os.getpid() == _PROCESS and not multiprocessing.parent_process()
    if not (is_main and _TURN.acquire(blocking=False)):
        loop(*operands)
        return
    try:
        threads = min(numba.config.NUMBA_NUM_THREADS, 2 * size // _LARGE)
        threaded((size // (64 * threads) + 1) * 64, *operands)
    finally:
        _TURN.release()


def _checked(out: Any, count: int, inputs: Sequence[Any]) -> list[Array]:
    arrays, shape = list(out) if isinstance(out, tuple) else [out], np.broadcast(*inputs).shape
    if len(arrays) != count or not all(
        isinstance(a, np.ndarray) and a.shape == shape and a.dtype.kind == "f" and a.flags.writeable
        for a in arrays
    ):
        wanted = "a writable float array" if count == 1 else f"{count} writable float arrays"
        raise ValueError(f"out must be {wanted} of shape {shape}")
    return arrays


def _apart(weight: Any, out: Any) -> Any:
    """The weight, copied if filling `out` could overwrite it."""
    if weight is None or out is None:
        return weight
    arrays = out if isinstance(out, tuple) else [out]
    return np.copy(weight) if any(np.may_share_memory(weight, a) for a in arrays) else weight


def _fill(kernel: Kernel, count: int, out: Any, inputs: Sequence[Any], least: type) -> list[Array]:
    """Run straight over the inputs if their layout and type allow it, and else through buffers."""
    x, given = inputs[0], [] if out is None else _checked(out, count, inputs)
    direct = type(x) is np.ndarray and x.ndim and x.dtype in (np.float64, least)
    for a in (*inputs, *given) if direct else ():
        alike = type(a) is np.ndarray and a.dtype == x.dtype and a.shape == x.shape
        direct = direct and (a.flags.c_contiguous if alike else type(a) is float)
    if not direct or any(a is not b and np.may_share_memory(a, b) for a in given for b in inputs):
        return list(_blockwise(_compile(kernel, count)[0], inputs, given or [None] * count, least))
    results = given or [_allocate(x) for _ in range(count)]
    _run(kernel, count, [a if type(a) is float else a.ravel() for a in (*inputs, *results)])
    return results


@functools.cache
def _entry(kernel: Kernel, count: int, size: int) -> Any:
    """The loop for one input of a known item size, without Numba's search for its type."""
    operands = numba.types.UniTuple((numba.float64 if size == 8 else numba.float32)[::1], 1 + count)
    return _compile(kernel, count)[0].compile((operands,))


def _apply(kernel: Kernel, count: int, out: Any, *inputs: Any, least: type = np.float32) -> Any:
    """A kernel's `count` results, written into `out` if that is given."""
    x = inputs[0]
    # For one short vector the call costs as much as the loop, so it has a path of its own.
    if type(x) is np.ndarray and out is None and len(inputs) == 1 and x.ndim == 1:
        size, dtype = x.size, x.dtype
        if size < _LARGE and (dtype is _FLOAT64 or (dtype is _FLOAT32 and least is np.float32)):
            loop, first = _entry(kernel, count, dtype.itemsize), np.empty(size, dtype)
            if count == 1:
                loop((x.ravel(), first))
                return first
            second, third = np.empty(size, dtype), np.empty(size, dtype)
            loop((x.ravel(), first, second, third))
            return first, second, third
    results = _fill(kernel, count, out, inputs, least)
    return tuple(results) if count > 1 else results[0]
