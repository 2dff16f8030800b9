"""Running kernels in PyTorch, and the functions that they call and it lacks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from symloss.export.runtime.kernels import Ranges, _for_type, _inside, _Kernel, _several
from symloss.export.runtime.on_torch import _can_read

_BLOCK = 1 << 17  # Elements at a time on a CPU, so that intermediate tensors stay in the cache.
_LAUNCH_BOUND = 1 << 20  # Up to so many elements, starting a kernel costs a device the most.
_CONSTANTS: dict[Any, Tensor] = {}


def _is_eager(x: Tensor) -> bool:
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return type(x) in (Tensor, torch.nn.Parameter) and not is_traced


def _constant(numbers: Any, like: Tensor) -> Tensor:
    """A number or a tuple of them, as a tensor like another. Eager code makes it only once."""
    key = numbers, like.dtype, like.device
    if _is_eager(like) and key in _CONSTANTS:
        return _CONSTANTS[key]
    made = torch.tensor(numbers, dtype=like.dtype, device=like.device)
    if _is_eager(made):
        _CONSTANTS[key] = made
    return made


def _by_powers(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """A polynomial of any degree in three operations."""
    exponents = _constant(tuple(range(len(coefficients) - 1, -1, -1)), x)
    return torch.pow(x.unsqueeze(-1), exponents).mul_(_constant(coefficients, x)).sum(-1)


def _horner(x: Tensor, coefficients: Sequence[float], single: Sequence[float] = ()) -> Tensor:
    """A polynomial, highest coefficient first."""
    coefficients = _for_type(x, coefficients, single)
    if not x.is_cpu and _is_eager(x) and x.numel() <= _LAUNCH_BOUND:
        return _by_powers(x, coefficients)
    # addcmul adds only a tensor, so the running total is kept divided by its last coefficient.
    total, scale = x, coefficients[0]
    for coefficient in coefficients[1:-1]:
        if 1e-9 * abs(scale) < abs(coefficient) < 1e9 * abs(scale):
            total, scale = torch.addcmul(x, x, total, value=scale / coefficient), coefficient
        else:
            total, scale = (scale * total + coefficient) * x, 1.0
    if max(abs(scale), abs(coefficients[-1])) > 1e38:  # An option must not overflow float32.
        return scale * total + coefficients[-1]
    return torch.rsub(total, coefficients[-1], alpha=-scale)


def _octave(x: Tensor) -> Tensor:
    """The exponent of the power of two that is nearest to x in ratio."""
    return torch.log2(x.abs()).round().nan_to_num(0.0, 0.0, 0.0)


def _ldexp(m: Tensor | float, e: Tensor) -> Tensor:
    """m 2^e, in three steps that are each a normal number."""
    most = 3060 if e.dtype is torch.float64 else 372
    e = e.clamp(-most, most)
    third = torch.round(e / 3)
    step = torch.exp2(third)
    return m * step * step * torch.exp2(e - 2 * third)


def _can_wait_for(x: Tensor) -> bool:
    """Whether it is on a device that runs each operation as it comes, and none is recorded."""
    if not _is_eager(x) or torch.overrides.has_torch_function((x,)):
        return False
    if x.is_cuda:
        return not torch.cuda.is_current_stream_capturing()
    return x.device.type in ("mps", "meta")


def _all_within(ranges: Ranges) -> bool:
    """Whether the ranges hold throughout, from one read. A meta tensor has no number to fail."""
    extremes = torch.stack([end for x, _, _ in ranges for end in torch.aminmax(x)])
    if extremes.is_meta:
        return True
    found = zip(extremes.view(-1, 2).tolist(), ranges, strict=True)
    return all(lowest <= least and most <= highest for (least, most), (_, lowest, highest) in found)


def _whole(results: Any, shape: torch.Size) -> list[Tensor]:
    """A result that does not depend on every input may lack some of the axes."""
    return [x if x.shape == shape else x.expand(shape).clone() for x in _several(results)]


def _on_block(kernel: _Kernel, blocks: Sequence[Tensor], shape: torch.Size) -> list[Tensor]:
    """A kernel on tensors that can be read. Only the entries that need it take the general form."""
    if kernel.usual is None or not shape or not shape.numel():
        return _whole(kernel.general(*blocks), shape)
    usual, ranges = kernel.usual(*blocks)
    results = _whole(usual, shape)
    if not _all_within(ranges):
        rare = (~_inside(ranges)).expand(shape).nonzero(as_tuple=True)
        general = _several(kernel.general(*[x.expand(shape)[rare] for x in blocks]))
        for result, entries in zip(results, general, strict=True):
            result[rare] = entries
    return results


def _run(kernel: _Kernel, tensors: Sequence[Tensor]) -> list[Tensor]:
    """A kernel's results, in the shape that its inputs broadcast to."""
    x = torch.broadcast_tensors(*tensors)[0] if len(tensors) > 1 else tensors[0]
    if not all(map(_can_read, tensors)):
        if kernel.saves_much and kernel.usual and all(map(_can_wait_for, tensors)) and x.numel():
            usual, ranges = kernel.usual(*tensors)
            if _all_within(ranges):
                return _whole(usual, x.shape)
        return _whole(kernel.general(*tensors), x.shape)
    if x.numel() < 2 * _BLOCK:
        return _on_block(kernel, tensors, x.shape)
    flat = [a.expand(x.shape).reshape(-1) if a.ndim else a for a in tensors]
    results = [x.new_empty(x.shape) for _ in kernel.partials]
    for start in range(0, x.numel(), _BLOCK):
        part = slice(start, start + _BLOCK)
        outputs = [result.view(-1)[part] for result in results]
        found = _on_block(kernel, [a[part] if a.ndim else a for a in flat], outputs[0].shape)
        for output, block in zip(outputs, found, strict=True):
            output.copy_(block)
    return results
