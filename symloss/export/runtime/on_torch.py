"""Arrays in PyTorch. The names mean what they do for NumPy."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode

xp: Any = torch
_broadcast_shapes = torch.broadcast_shapes


def _array(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else torch.as_tensor(x)


def _are_ready(inputs: Sequence[Any], labels: tuple[int, ...], needs_float64: bool) -> bool:
    """Whether they are tensors on one device, and all but the labels have one working type."""
    first = inputs[0]
    if not isinstance(first, Tensor):
        return False
    dtype = first.dtype
    for position in range(1, len(inputs)):
        x, wanted = inputs[position], torch.int64 if position in labels else dtype
        if not isinstance(x, Tensor) or x.dtype is not wanted or x.is_cpu != first.is_cpu:
            return False
    return dtype is torch.float64 or (dtype is torch.float32 and not needs_float64)


def _has_float64(inputs: Sequence[Any]) -> bool:
    return all(x.is_cpu or x.is_cuda for x in inputs if isinstance(x, Tensor))


def _converted(
    inputs: Sequence[Any], labels: tuple[int, ...] = (), needs_float64: bool = False
) -> tuple[list[Any], Any]:
    """The inputs in the type to compute in, and the results' type. `labels` stay whole numbers."""
    if 0 not in labels and _are_ready(inputs, labels, needs_float64):
        return list(inputs), inputs[0].dtype
    # Python's numbers and lists take the type and the device of the tensors.
    given = [x if isinstance(x, (int, float, list, tuple)) else _array(x) for x in inputs]
    tensors = [x for x in given if isinstance(x, Tensor)]
    elsewhere = [x.device for x in tensors if not x.is_cpu]
    place, dtype = elsewhere[0] if elsewhere else None, _result_type(tensors)
    working = torch.promote_types(dtype, torch.float64 if needs_float64 else torch.float32)
    ready = [
        _label(x, place) if position in labels else _tensor(x, working, place)
        for position, x in enumerate(given)
    ]
    return ready, dtype


def _result_type(tensors: Sequence[Tensor]) -> torch.dtype:
    floats = [x for x in tensors if x.is_floating_point()]
    deciding = [x for x in floats if x.ndim] or floats
    types = [x.dtype for x in deciding] or [torch.get_default_dtype()]
    if deciding and _is_autocast(deciding[0]):  # As for PyTorch's own losses.
        types.append(torch.float32)
    return functools.reduce(torch.promote_types, types)


def _tensor(x: Any, dtype: torch.dtype, device: torch.device | None) -> Tensor:
    if isinstance(x, (int, float)):
        return torch.full((), x, dtype=dtype, device=device)
    if not isinstance(x, Tensor):
        return torch.as_tensor(x, dtype=dtype, device=device)
    if x.is_complex():
        raise TypeError(f"a loss takes real numbers, not {x.dtype}")
    return x.to(device, dtype)


def _label(x: Any, device: torch.device | None) -> Tensor:
    label = _array(x)
    if label.is_complex() or label.is_floating_point() or label.dtype is torch.bool:
        raise TypeError(f"a label is a whole number, not {label.dtype}")
    return label.to(device, torch.int64)


def _like(x: Any, other: Tensor) -> Tensor:
    return _tensor(x, other.dtype, other.device)


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x if x.dtype is dtype else x.to(dtype)


def _held(x: Tensor) -> Tensor:
    return x.detach()


def _can_read(x: Tensor) -> bool:
    """Whether that neither stalls a device nor breaks a trace."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    if not x.is_cpu or type(x) not in (Tensor, torch.nn.Parameter):
        return False
    if torch.overrides.has_torch_function((x,)) and get_proxy_mode():
        return False
    try:
        x.data_ptr()
    except RuntimeError:  # Under torch.func it has no storage.
        return False
    return True


def _is_autocast(x: Tensor) -> bool:
    if x.is_cpu:
        return torch.is_autocast_enabled("cpu")
    kind = x.device.type
    return torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)


def _full_precision(x: Tensor) -> AbstractContextManager[Any]:
    return torch.autocast(x.device.type, enabled=False) if _is_autocast(x) else nullcontext()
