"""Support for the numpy target."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symloss.export.runtime.arrays import _BLOCK, Array, _blockwise


def _octave(x: Array) -> Any:
    """The exponent of the power of two that is nearest to x in ratio."""
    return np.frexp(0.5**0.5 * x)[1].astype(x.dtype)


def _ldexp(m: Array | float, e: Array) -> Any:
    return np.ldexp(np.asarray(m, e.dtype), np.clip(e, -9999, 9999).astype(np.int32))


def _apply(kernel: Callable[..., Any], count: int, *inputs: Any, least: type = np.float32) -> Any:
    """A kernel's `count` results. A branch that is not selected may overflow without a warning."""
    x = inputs[0]
    is_small = len(inputs) == 1 and type(x) is np.ndarray and x.ndim and 0 < x.size <= _BLOCK
    if is_small and (x.dtype == np.float64 or x.dtype == least):
        with np.errstate(all="ignore"):
            found = kernel(x)
        if count == 1:
            return found.astype(x.dtype, copy=False)
        return tuple([result.astype(x.dtype, copy=False) for result in found])

    def fill(*blocks: Array) -> None:
        found = kernel(*blocks[:-count])
        for block, result in zip(blocks[-count:], found if count > 1 else [found], strict=True):
            block[:] = result

    results = _blockwise(fill, inputs, [None] * count, least)
    return results if count > 1 else results[0]
