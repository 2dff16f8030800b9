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
    first, operands = tensors[0], []
    shape, dtype = first.shape, first.dtype
    for x in tensors:
        if x.shape != shape or not _is_flat(x, dtype):
            return _run_on_any_layout(kernel, tensors)
        operands.append(x.data_ptr())
    return _filled(kernel, operands, torch.empty_like(first))


def _is_flat(x: Tensor, dtype: torch.dtype) -> bool:
    """Whether its memory holds just its entries, in order and in a type."""
    return x.dtype is dtype and x.is_contiguous() and not x.is_neg()


def _run_on_any_layout(kernel: _Kernel, tensors: Sequence[Tensor]) -> list[Tensor]:
    dtype, whole = tensors[0].dtype, torch.broadcast_tensors(*tensors)
    operands: list[int | float] = []
    copies = []  # They must outlive the loop that reads them.
    for x in whole:
        if x.numel() and not any(x.stride()):
            operands.append(float(x.as_strided((), ())))
        else:
            copies.append(x.resolve_neg().to(dtype).contiguous())
            operands.append(copies[-1].data_ptr())
    return _filled(kernel, operands, whole[0].new_empty(whole[0].shape))


def _filled(kernel: _Kernel, operands: list[Any], first: Tensor) -> list[Tensor]:
    """A kernel's results on some addresses or numbers, given an empty tensor for the first."""
    results, size = [first], first.numel()
    operands.append(first.data_ptr())
    for _ in kernel.partials[1:]:
        results.append(torch.empty_like(first))
        operands.append(results[-1].data_ptr())
    loops = _loops(kernel, first.element_size())
    if size < _LARGE:
        loops[0](size, *operands)
        return results
    threads = torch.get_num_threads()
    _shared_out(loops, size, operands, threads)
    if torch.get_num_threads() != threads:  # Numba sets OpenMP's count as it starts.
        torch.set_num_threads(threads)
    return results


def _tensor_partials(program: str, wanted: tuple[Partial, ...], tensors: Sequence[Tensor]) -> Any:
    return _computed(_run_on_tensors, program, wanted, tensors)


@functools.cache
def _scaling(count: int) -> _Kernel:
    def products(factor: Lanes, *slopes: Lanes) -> tuple[Lanes, ...]:
        return tuple(where(factor == 0.0, 0.0, factor * slope) for slope in slopes)

    return _Kernel(((),) * count, products)


def _scaled_tensors(slopes: Sequence[Tensor], factor: Tensor) -> list[Tensor]:
    """Each slope times a factor, where 0 times anything is 0."""
    return _run_on_tensors(_scaling(len(slopes)), [factor, *slopes])
