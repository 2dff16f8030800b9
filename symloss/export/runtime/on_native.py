"""Support for the native target: allocating results, and sharing a loop among threads."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from symloss.export.runtime.arrays import Array, _blockwise
from symloss.export.runtime.loops import Kernel, _compile

_THREADED = 1 << 17  # Elements from which waking a thread pays.
_CHUNK = 1 << 18  # Elements that a thread takes at a time.


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, f"loss-{process}")


def _in_threads(loop: Callable[..., None], size: int, operands: Sequence[Any]) -> None:
    threads = min(numba.config.NUMBA_NUM_THREADS, 2 * size // _THREADED)
    step = min(_CHUNK, size // threads + 1)

    def work(starts: Iterator[int]) -> None:
        for start in starts:
            loop(start, min(start + step, size), *operands)

    starts = iter(list(range(0, size, step)))
    helpers = [_pool(os.getpid()).submit(work, starts) for _ in range(threads - 1)]
    work(starts)
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _checked(out: Any, count: int, inputs: Sequence[Any]) -> list[Array]:
    arrays, shape = list(out) if isinstance(out, tuple) else [out], np.broadcast(*inputs).shape
    if len(arrays) != count or not all(
        isinstance(a, np.ndarray) and a.shape == shape and a.dtype.kind == "f" and a.flags.writeable
        for a in arrays
    ):
        wanted = "a writable float array" if count == 1 else f"{count} writable float arrays"
        raise ValueError(f"out must be {wanted} of shape {shape}")
    return arrays


def _apply(kernel: Kernel, count: int, out: Any, *inputs: Any, least: type = np.float32) -> Any:
    """A kernel's `count` results, written into `out` if that is given."""
    loop, x = _compile(kernel, count), inputs[0]
    given = [] if out is None else _checked(out, count, inputs)
    direct = type(x) is np.ndarray and x.ndim and x.dtype in (np.float64, least)
    for a in (*inputs, *given) if direct else ():
        alike = type(a) is np.ndarray and a.shape == x.shape and a.dtype == x.dtype
        direct = direct and (a.flags.c_contiguous if alike else type(a) is float)
    if given and any(a is not b and np.may_share_memory(a, b) for a in given for b in inputs):
        direct = False
    if not direct:
        results: Sequence[Array] = _blockwise(
            lambda *blocks: loop(0, blocks[0].size, *blocks), inputs, given or [None] * count, least
        )
    else:
        results = given or [np.empty(x.shape, x.dtype) for _ in range(count)]
        operands = [*inputs, *results]
        if x.ndim > 1:
            operands = [a if type(a) is float else a.ravel() for a in operands]
        if x.size < _THREADED:
            loop(0, x.size, *operands)
        else:
            _in_threads(loop, x.size, operands)
    return tuple(results) if count > 1 else results[0]
