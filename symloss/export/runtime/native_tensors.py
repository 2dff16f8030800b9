"""Running kernels as compiled loops over PyTorch's tensors on a CPU.

Eager PyTorch makes a pass over memory for each operation, and a loop makes one in all.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from symloss.export.runtime.elementary import where
from symloss.export.runtime.kernels import Partial, _computed, _Kernel
from symloss.export.runtime.lanes import Lanes
from symloss.export.runtime.loops import _loops
from symloss.export.runtime.threads import _LARGE, _shared_out


def _run_on_tensors(kernel: _Kernel, tensors: Sequence[Tensor]) -> list[Tensor]:
    """A kernel's results, in the shape that its inputs broadcast to."""
    first = tensors[0]
    if any(x.shape != first.shape for x in tensors[1:]):
        tensors = torch.broadcast_tensors(*tensors)
        first = tensors[0]
    size, shape, dtype = first.numel(), first.shape, first.dtype
    # Kept in this list, the copies outlive the loop that reads them.
    inputs = [_operand(x, dtype) for x in tensors]
    results = [torch.empty(shape, dtype=dtype) for _ in kernel.partials]
    operands = [x if type(x) is float else x.data_ptr() for x in (*inputs, *results)]
    loops = _loops(kernel, first.element_size())
    if size < _LARGE:
        loops[0](size, *operands)
    else:
        threads = torch.get_num_threads()
        _shared_out(loops, size, operands, threads)
        if torch.get_num_threads() != threads:  # Numba sets OpenMP's count as it starts.
            torch.set_num_threads(threads)
    return results


def _tensor_partials(program: str, wanted: tuple[Partial, ...], tensors: Sequence[Tensor]) -> Any:
    return _computed(_run_on_tensors, program, wanted, tensors)


def _operand(x: Tensor, dtype: torch.dtype) -> Any:
    """A tensor whose entries lie in order in memory, or the one number that it repeats."""
    if x.is_contiguous() and x.dtype is dtype and not x.is_neg():
        return x
    if x.numel() and not any(x.stride()):
        return float(x.as_strided((), ()))
    return x.resolve_neg().to(dtype).contiguous()


@functools.cache
def _scaling(count: int) -> _Kernel:
    def products(factor: Lanes, *slopes: Lanes) -> tuple[Lanes, ...]:
        return tuple(where(factor == 0.0, 0.0, factor * slope) for slope in slopes)

    return _Kernel(((),) * count, products)


def _scaled_tensors(slopes: Sequence[Tensor], factor: Tensor) -> list[Tensor]:
    """Each slope times a factor, where 0 times anything is 0."""
    return _run_on_tensors(_scaling(len(slopes)), [factor, *slopes])
