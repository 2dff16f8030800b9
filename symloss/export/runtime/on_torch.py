"""Support for the torch target: kernels as differentiable operations."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from symloss.export.runtime.common import Reduction, _check_weighting

# The kernel of each derivative, by the positions of the inputs that it is taken in.
_PARTIALS: dict[str, Callable[..., Tensor]] = {}


def _within(x: Tensor, lowest: float, highest: float) -> bool:
    """Whether every element is in a range. False where looking would stall or break a trace."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or not x.is_cpu or not x.numel():  # type: ignore[attr-defined, no-untyped-call]
        return False
    least, most = torch.aminmax(x)
    return lowest <= least.item() and most.item() <= highest


def _derivative(taken: str, position: int, inputs: tuple[Tensor, ...]) -> Tensor | None:
    if len(taken) == 2:
        raise NotImplementedError("this loss has no exported third derivative")
    further = taken + chr(48 + position) if chr(48 + position) >= taken else chr(48 + position) + taken
    return _operation().apply(further, *inputs) if further in _PARTIALS else None  # type: ignore[no-untyped-call]


class _Reverse(torch.autograd.Function):
    """A derivative of the loss, whose own derivatives are the next kernels."""

    @staticmethod
    def forward(taken: str, *inputs: Tensor) -> Tensor:
        result = _PARTIALS[taken](*inputs)
        if len(inputs) == 1:
            return result
        return result.expand(torch.broadcast_tensors(*inputs)[0].shape).contiguous()  # type: ignore[no-untyped-call]

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.taken = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        inputs, found = ctx.saved_tensors, []
        for position, x in enumerate(inputs):
            needed = ctx.needs_input_grad[1 + position]
            slope = _derivative(ctx.taken, position, inputs) if needed else None
            found.append(None if slope is None else (outer[0] * slope).sum_to_size(x.shape))
        return None, *found

    @staticmethod
    def vmap(info: Any, dims: Any, taken: str, *inputs: Tensor) -> tuple[Tensor, int]:
        pairs = zip(inputs, dims[1:], strict=True)
        fronted = [x.unsqueeze(0) if dim is None else x.movedim(dim, 0) for x, dim in pairs]
        rank = max(x.ndim for x in fronted)
        aligned = [x.reshape(x.shape[:1] + (1,) * (rank - x.ndim) + x.shape[1:]) for x in fronted]
        return _operation().apply(taken, *aligned), 0  # type: ignore[no-untyped-call]


class _BothModes(_Reverse):
    """The same with forward mode, which torch.compile does not accept."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        _Reverse.setup_context(ctx, inputs, output)
        ctx.save_for_forward(*inputs[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Tensor:
        total = torch.zeros_like(torch.broadcast_tensors(*ctx.saved_tensors)[0])  # type: ignore[no-untyped-call]
        for position, tangent in enumerate(tangents[1:]):
            if tangent is not None:
                slope = _derivative(ctx.taken, position, ctx.saved_tensors)
                total = total if slope is None else total + slope * tangent
        return total


def _operation() -> type[_Reverse]:
    return _Reverse if torch.compiler.is_compiling() else _BothModes


def _apply(taken: str, *inputs: Any, least: torch.dtype = torch.float32) -> Tensor:
    """A derivative, on the inputs' device and in their type. Numbers follow the tensors."""
    given = [a if isinstance(a, int | float) else torch.as_tensor(a) for a in inputs]
    tensors = [a for a in given if isinstance(a, Tensor)]
    if any(a.is_complex() for a in tensors):
        raise TypeError("a loss takes real numbers, not complex ones")
    floats = [a for a in tensors if a.is_floating_point()]
    types = [a.dtype for a in [a for a in floats if a.ndim] or floats]
    dtype = functools.reduce(torch.promote_types, types or [torch.get_default_dtype()])
    working = torch.promote_types(dtype, least)
    device = next((a.device for a in tensors if not a.is_cpu), None)
    ready = [
        a.to(device, working) if isinstance(a, Tensor) else torch.full((), a, dtype=working, device=device)
        for a in given
    ]
    result: Tensor = _operation().apply(taken, *ready)  # type: ignore[no-untyped-call]
    return result.to(dtype)


def _weighted(result: Tensor, weight: Any, reduction: Reduction) -> Tensor:
    """Each element's share in the reduced loss."""
    if weight is not None:
        weight = torch.as_tensor(weight, dtype=result.dtype, device=result.device)
    _check_weighting(weight, result, reduction)
    if weight is not None:
        result = result * (weight / weight.mean() if reduction == "mean" else weight)
    return result / result.numel() if reduction == "mean" else result


def _reduced(value: Tensor, weight: Any, reduction: Reduction) -> Tensor:
    if reduction != "mean":
        value = _weighted(value, weight, reduction)
        return value if reduction == "none" else value.sum()
    mean = _weighted(value, weight, "none").mean()
    return mean if weight is None else mean / torch.as_tensor(weight).to(mean).mean()
