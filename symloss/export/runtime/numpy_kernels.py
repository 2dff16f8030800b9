"""Running kernels in NumPy, and the functions that they call and it lacks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symloss.export.runtime.blocks import _BLOCK, _blockwise
from symloss.export.runtime.kernels import Partial, _computed, _for_type, _inside, _Kernel, _several
from symloss.export.runtime.on_numpy import Array


def _horner(x: Array, coefficients: Sequence[float], single: Sequence[float] = ()) -> Any:
    """A polynomial, highest coefficient first."""
    coefficients = _for_type(x, coefficients, single)
    total = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    return total + coefficients[-1]


def _octave(x: Array) -> Any:
    """The exponent of the power of two that is nearest to x in ratio."""
    return np.frexp(0.5**0.5 * x)[1].astype(x.dtype)


def _ldexp(m: Array | float, e: Array) -> Any:
    return np.ldexp(np.asarray(m, e.dtype), np.clip(e, -9999, 9999).astype(np.int32))


def _within(x: Array, lowest: float, highest: float) -> Any:
    if highest == math.inf:
        return x.min() >= lowest
    return x.max() <= highest and (lowest == -math.inf or x.min() >= lowest)


def _on_block(kernel: _Kernel, blocks: Sequence[Array]) -> tuple[Any, ...]:
    """A kernel on arrays of one shape. Only the entries that need it take the general form."""
    if kernel.usual is None:
        return _several(kernel.general(*blocks))
    usual, ranges = kernel.usual(*blocks)
    if not all(_within(*each) for each in ranges):
        rare = np.nonzero(~_inside(ranges))
        general = _several(kernel.general(*[x[rare] for x in blocks]))
        for result, entries in zip(usual, general, strict=True):
            result[rare] = entries
    return tuple(usual)


@np.errstate(all="ignore")  # A branch that is not selected may overflow.
def _run(kernel: _Kernel, arrays: Sequence[Array]) -> Sequence[Array]:
    x, count = arrays[0], len(arrays)
    if x.ndim and 0 < x.size <= _BLOCK and all(a.shape == x.shape for a in arrays):
        return [result.astype(x.dtype, copy=False) for result in _on_block(kernel, arrays)]

    def fill(*blocks: Array) -> None:
        for block, result in zip(blocks[count:], _on_block(kernel, blocks[:count]), strict=True):
            block[:] = result

    return _blockwise(fill, arrays, len(kernel.partials))


def _partials(program: str, wanted: tuple[Partial, ...], *arrays: Array) -> tuple[Any, ...]:
    """Some of a program's partial derivatives, in the shape that its inputs broadcast to."""
    return _computed(_run, program, wanted, arrays)
