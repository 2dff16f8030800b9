"""Batches in PyTorch, whose autograd follows the value's own code."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

xp = torch
_take = torch.take_along_dim
_broadcast = torch.broadcast_tensors
_contracted = torch.einsum
_total = torch.sum
_largest = torch.amax


def _converted(
    inputs: list[Any], are_labels: tuple[bool, ...], wide: bool
) -> tuple[Any, Any, list[Any]]:
    """A 1 of the type to compute in, the results' type, and the inputs as tensors."""
    tensors = [x for x in inputs if isinstance(x, Tensor)] or [torch.as_tensor(inputs[0])]
    types = [x.dtype for x in tensors if x.is_floating_point() and x.ndim]
    types = (
        types or [x.dtype for x in tensors if x.is_floating_point()] or [torch.get_default_dtype()]
    )
    dtype = functools.reduce(torch.promote_types, types)
    working = torch.promote_types(dtype, torch.float64 if wide else torch.float32)
    device = next((x.device for x in tensors if not x.is_cpu), None)
    ready = []
    for given, is_label in zip(inputs, are_labels, strict=True):
        x = (
            given
            if isinstance(given, Tensor)
            else torch.as_tensor(given, dtype=None if is_label else working)
        )
        if x.is_complex() or (is_label and (x.is_floating_point() or x.dtype is torch.bool)):
            raise TypeError(
                f"a {'label is a whole' if is_label else 'loss takes a real'} number, not {x.dtype}"
            )
        ready.append(x.to(device, torch.int64 if is_label else working))
    return torch.ones((), dtype=working, device=device), dtype, ready


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype)


def _can_read(x: Tensor) -> bool:
    """Whether that neither stalls a device nor breaks a trace."""
    if not x.is_cpu or torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    try:
        x.numpy()
    except RuntimeError:  # Under torch.func it has no storage.
        return False
    return True


def _evaluated(kernel: Callable[..., Any], one: Tensor, arrays: list[Tensor], layout: Any) -> Any:
    return kernel(one, *arrays)


def _held(x: Tensor) -> Tensor:
    return x.detach()


def _positions(count: int, one: Tensor) -> Tensor:
    return torch.arange(count, device=one.device)


def _through(kernels: Callable[[int], Any], order: int, x: Tensor) -> Any:
    if order > 2:
        raise NotImplementedError("this loss has no exported third derivative")
    return (_Chain if torch.compiler.is_compiling() else _ChainBothWays).apply(x, kernels, order)


class _Chain(torch.autograd.Function):
    """A function of one number, whose derivative is the next of its kernels."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, kernels: Any, order: int) -> Any:
        return kernels(order)(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(inputs[0])
        ctx.kernels, ctx.order = inputs[1:]

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> Any:
        slope = _through(ctx.kernels, ctx.order + 1, *ctx.saved_tensors)
        return torch.where(outer[0] == 0, slope.nan_to_num(0, 0, 0), slope) * outer[0], None, None


class _ChainBothWays(_Chain):
    """The same with forward mode, which torch.compile does not accept."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        _Chain.setup_context(ctx, inputs, output)
        ctx.save_for_forward(inputs[0])

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        return _Chain.backward(ctx, tangents[0])[0]


def _remembered(function: Any) -> Any:
    """A cache would stop torch.compile from tracing."""
    return function


def _checked(label: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Labels that are safe to index with, and where those given were not."""
    safe = label.clamp(0, count - 1)
    return safe, safe != label
