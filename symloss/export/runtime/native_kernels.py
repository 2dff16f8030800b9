"""Running kernels as compiled loops, straight over the arrays where their layout allows it."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from symloss.export.runtime.blocks import _blockwise
from symloss.export.runtime.common import Reduction
from symloss.export.runtime.entrywise import _Inputs
from symloss.export.runtime.kernels import Partial, _computed, _Kernel
from symloss.export.runtime.loops import _loops, _typed_loop
from symloss.export.runtime.numpy_calls import _call
from symloss.export.runtime.on_numpy import Array
from symloss.export.runtime.threads import _LARGE, _shared_out

_HUGE_PAGE = 1 << 21
_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)


def _allocate(like: Array) -> Array:
    """An empty array. A large one starts on a cache line, and a huge one on a huge page."""
    if like.size < _LARGE:
        return np.empty(like.shape, like.dtype)
    # Below 32 MiB, padding would keep the C allocator from handing back memory that is mapped.
    unit = _HUGE_PAGE if like.nbytes >= 16 * _HUGE_PAGE else 64
    space = np.empty((like.nbytes // unit + 2) * unit, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(space.data))  # Faster than space.ctypes.
    return np.ndarray(like.shape, like.dtype, space, -address % unit)


def _are_flat(arrays: Sequence[Array], like: Array) -> bool:
    """Whether each is a single number, or lies in memory as `like` does."""
    return all(
        not a.ndim or (a.shape == like.shape and a.dtype == like.dtype and a.flags.c_contiguous)
        for a in arrays
    )


def _fill(kernel: _Kernel, arrays: Sequence[Array], results: Sequence[Array]) -> None:
    operands = [a.ravel() if a.ndim else float(a) for a in arrays]
    operands += [result.ravel() for result in results]
    _shared_out(_loops(kernel, results[0].itemsize), results[0].size, operands)


def _run(kernel: _Kernel, arrays: Sequence[Array]) -> Sequence[Array]:
    largest = max(arrays, key=np.ndim)
    if not _are_flat(arrays, largest):
        loop = _loops(kernel, largest.itemsize)[0]
        return _blockwise(lambda *parts: loop(parts[0].size, *parts), arrays, len(kernel.partials))
    results = [_allocate(largest) for _ in kernel.partials]
    _fill(kernel, arrays, results)
    return results


def _partials(program: str, wanted: tuple[Partial, ...], *arrays: Array) -> tuple[Any, ...]:
    """Some of a program's partial derivatives, in the shape that its inputs broadcast to."""
    return _computed(_run, program, wanted, arrays)


def _checked(out: Any, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    arrays = list(out) if isinstance(out, tuple) else [out]
    if len(arrays) != len(shapes) or not all(
        isinstance(a, np.ndarray) and a.shape == shape and a.dtype.kind == "f" and a.flags.writeable
        for a, shape in zip(arrays, shapes, strict=True)
    ):
        count = len(shapes)
        wanted = "a writable float array" if count == 1 else f"{count} writable float arrays"
        raise ValueError(f"out must be {wanted} of shape {shapes[-1]}")
    return arrays


def _are_ready(inputs: _Inputs, given: Sequence[Any]) -> bool:
    """Whether the inputs need no check or conversion: arrays of one shape and a working type."""
    x = given[0]
    if type(x) is not np.ndarray or not x.ndim or inputs.has_labels:
        return False
    shape, dtype = x.shape, x.dtype
    for a in given:
        if type(a) is not np.ndarray or a.dtype is not dtype or a.shape != shape:
            return False
    in_float64 = inputs.needs_float64 or inputs.prefers_float64
    return dtype is _FLOAT64 or (dtype is _FLOAT32 and not in_float64)


def _native_call(
    inputs: _Inputs,
    kernel: _Kernel,
    given: Sequence[Any],
    weight: Any,
    reduction: Reduction,
    out: Any = None,
) -> Sequence[Any]:
    """A kernel's results, written into `out` if that is given."""
    x = given[0]
    is_direct = weight is None and reduction == "none" and _are_ready(inputs, given)
    if out is None:
        if not (is_direct and x.ndim == 1 and x.size < _LARGE):
            return _call(inputs, kernel, given, weight, reduction)
        # For short vectors a call costs as much as the loop, so they have a path of their own.
        size, dtype, operands = x.size, x.dtype, list(map(np.ndarray.ravel, given))
        for _ in kernel.partials:
            operands.append(np.empty(size, dtype))
        _typed_loop(kernel, len(given), dtype)(size, tuple(operands))
        return operands[len(given) :]
    if is_direct:
        results = _checked(out, [x.shape] * len(kernel.partials))
        overlap = any(a is not b and np.may_share_memory(a, b) for a in results for b in given)
        if _are_flat([*given, *results], x) and not overlap:
            _fill(kernel, given, results)
            return results
    found = _call(inputs, kernel, given, weight, reduction)
    results = _checked(out, [each.shape for each in found])
    with np.errstate(over="ignore"):
        for result, each in zip(results, found, strict=True):
            result[...] = each
    return results
