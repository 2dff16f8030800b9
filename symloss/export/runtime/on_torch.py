"""Support for the torch target: kernels as differentiable operations."""

import functools
import math
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from symloss.export.runtime.common import Reduction, _check_weighting

# Each generated module defines its own of these three.
_VARIABLE = "a"
_PARTIALS: dict[str, Callable[..., Tensor]] = {}
_value_and_gradient: Any = None

_BLOCK = 1 << 17  # Elements at a time on a CPU, so that intermediate tensors stay in the cache.


def _can_look(x: Tensor) -> bool:
    """Whether reading a tensor neither stalls a device nor breaks a trace."""
    is_real = type(x) in (Tensor, torch.nn.Parameter)
    return is_real and x.is_cpu and not torch.compiler.is_compiling() and not torch.jit.is_tracing()


def _within(x: Tensor, lowest: float, highest: float) -> bool:
    if not (_can_look(x) and x.numel()):
        return False
    least, most = torch.aminmax(x)
    return lowest <= least.item() and most.item() <= highest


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


def _run(kernel: Callable[..., Any], inputs: Sequence[Tensor]) -> list[Tensor]:
    """A kernel's results, in the shape of all its inputs."""

    def results(*parts: Tensor) -> list[Tensor]:
        return list(found) if isinstance(found := kernel(*parts), tuple) else [found]

    x = torch.broadcast_tensors(*inputs)[0] if len(inputs) > 1 else inputs[0]
    if not _can_look(x) or x.numel() < 2 * _BLOCK:
        return [a if a.shape == x.shape else a.expand(x.shape).clone() for a in results(*inputs)]
    flat = [a.expand(x.shape).reshape(-1) if a.ndim else a for a in inputs]
    outputs: list[Tensor] = []
    for start in range(0, x.numel(), _BLOCK):
        found = results(*(a[start : start + _BLOCK] if a.ndim else a for a in flat))
        outputs = outputs or [x.new_empty(x.shape) for _ in found]
        for output, block in zip(outputs, found, strict=True):
            output.view(-1)[start : start + _BLOCK] = block
    return outputs


def _derivative(taken: str, name: str, inputs: Sequence[Tensor]) -> Tensor | None:
    if len(taken) == 2:
        raise NotImplementedError("this loss has no exported third derivative")
    further = taken + name if taken <= name else name + taken
    return _partial(further, *inputs) if further in _PARTIALS else None


def _backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
    inputs, found = ctx.saved_tensors, []
    for name, x, needed in zip(ascii_lowercase, inputs, ctx.needs_input_grad[1:], strict=False):
        slope = _derivative(ctx.taken, name, inputs) if needed else None
        found.append(None if slope is None else (outer * slope).sum_to_size(x.shape))
    return None, *found


def _is_finite(x: Tensor) -> bool:
    """Whether a tensor is seen to be finite."""
    try:
        return _can_look(x) and math.isfinite(x.sum().item())
    except RuntimeError:  # It cannot be read under vmap.
        return False


def _scaled(x: Tensor, factor: Tensor) -> Tensor:
    """A product in which 0 times anything is 0. A finite x stays, as the slope in the factor."""
    if _is_finite(x):
        return x * factor
    return torch.where((factor == 0) & ~x.isfinite(), 0, x) * factor


def _forward_mode(ctx: Any, *tangents: Tensor) -> Tensor:
    # PyTorch turns forward mode off here, so an enclosing forward pass would see a constant.
    # Leaving inference mode turns it on again, along with reverse mode, which is put back.
    records = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(records):
        inputs = [forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
        total: Tensor = torch.zeros_like(torch.broadcast_tensors(*inputs)[0])
        for name, tangent in zip(ascii_lowercase, tangents[1:], strict=False):
            if (slope := _derivative(ctx.taken, name, inputs)) is not None:
                total = total + _scaled(slope, tangent)
    return total


class _Derivative(torch.autograd.Function):
    """A derivative of the loss, whose own derivatives are the next kernels."""

    jvp = staticmethod(_forward_mode)

    @staticmethod
    def forward(taken: str, *inputs: Tensor) -> Tensor:
        return _run(_PARTIALS[taken], inputs)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.taken = inputs[0]
        ctx.save_for_backward(*inputs[1:])
        ctx.save_for_forward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return _backward(ctx, outer[0])

    @staticmethod
    def vmap(info: Any, dims: Any, taken: str, *inputs: Tensor) -> tuple[Tensor, int]:
        pairs = zip(inputs, dims[1:], strict=True)
        fronted = [x.unsqueeze(0) if dim is None else x.movedim(dim, 0) for x, dim in pairs]
        rank = max(x.ndim for x in fronted)
        aligned = [x.reshape(x.shape[:1] + (1,) * (rank - x.ndim) + x.shape[1:]) for x in fronted]
        return _partial(taken, *aligned), 0


class _Training(torch.autograd.Function):
    """The value in plain eager training, where the gradient is cheapest computed along with it."""

    jvp = staticmethod(_forward_mode)

    @staticmethod
    def forward(ctx: Any, taken: str, *inputs: Tensor) -> Tensor:
        ctx.taken, (value, ctx.slope) = taken, _run(_value_and_gradient, inputs)
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)
        return value

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return _backward(ctx, outer[0])
        return tuple([outer[0] * ctx.slope if needed else None for needed in ctx.needs_input_grad])


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _partial(taken: str, *inputs: Tensor) -> Any:
    """The compiler traces this as it runs, rather than by reading it."""
    return _Derivative.apply(taken, *inputs)


def _is_training(inputs: Sequence[Tensor]) -> bool:
    if torch.compiler.is_compiling():
        return False
    wanted = [name for name, x in zip(ascii_lowercase, inputs, strict=False) if x.requires_grad]
    return wanted == [_VARIABLE] and torch.is_grad_enabled()


def _trained(taken: str, *inputs: Tensor) -> Any:
    try:
        return _Training.apply(taken, *inputs)
    except RuntimeError:  # torch.func refuses this kind of function. Any other error recurs.
        return _partial(taken, *inputs)


def _prepared(inputs: Sequence[Any], least: torch.dtype) -> tuple[list[Tensor], torch.dtype]:
    """The inputs in the type to compute in, and the result's type. Python's follow the tensors."""
    given = [a if isinstance(a, (int, float, list, tuple)) else torch.as_tensor(a) for a in inputs]
    tensors = [a for a in given if isinstance(a, Tensor)]
    if any(a.is_complex() for a in tensors):
        raise TypeError("a loss takes real numbers, not complex ones")
    floats = [a for a in tensors if a.is_floating_point()]
    types = [a.dtype for a in [a for a in floats if a.ndim] or floats]
    dtype = functools.reduce(torch.promote_types, types or [torch.get_default_dtype()])
    devices: list[Any] = [a.device for a in tensors if not a.is_cpu] or [None]
    options: Any = {"dtype": torch.promote_types(dtype, least), "device": devices[0]}
    ready = [
        torch.full((), a, **options)
        if isinstance(a, (int, float))
        else torch.as_tensor(a, **options)
        for a in given
    ]
    return ready, dtype


def _apply(taken: str, *inputs: Any, least: torch.dtype = torch.float32) -> Tensor:
    """A derivative, on the inputs' device and in their type."""
    ready, dtype = list(inputs), getattr(inputs[0], "dtype", None)
    if dtype not in (least, torch.float64) or any(
        getattr(a, "dtype", None) is not dtype for a in ready
    ):
        ready, dtype = _prepared(inputs, least)
    result: Tensor = (_trained if not taken and _is_training(ready) else _partial)(taken, *ready)
    return result if result.dtype is dtype else result.to(dtype)


def _portions(result: Tensor, weight: Any, reduction: Reduction) -> Tensor:
    """Each element's share in the reduced loss, in float32 at least."""
    if weight is not None or reduction != "none":
        result = result.to(torch.promote_types(result.dtype, torch.float32))
    if weight is not None:
        weight = torch.as_tensor(weight, dtype=result.dtype, device=result.device)
    _check_weighting(weight, result, reduction)
    if reduction != "mean" or not result.numel():
        return result if weight is None else _scaled(result, weight)
    if weight is None:
        return result / result.numel()
    weight = weight / weight.detach().abs().max()  # So that the total cannot overflow.
    return _scaled(result, weight / (weight.mean() * result.numel()))


def _weighted(result: Tensor, weight: Any, reduction: Reduction) -> Tensor:
    return _portions(result, weight, reduction).to(result.dtype)


def _reduced(value: Tensor, weight: Any, reduction: Reduction) -> Tensor:
    if reduction == "mean" and weight is None and _is_finite(mean := value.mean()):
        return mean
    # Dividing comes first, so that the sum overflows only if the mean does.
    shares = _portions(value, weight, reduction)
    if reduction != "none":
        shares = shares.mean() if reduction == "mean" and not value.numel() else shares.sum()
    return shares.to(value.dtype)
