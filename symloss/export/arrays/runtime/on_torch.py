"""What losses of arrays need of PyTorch, whose autograd follows the value's own code."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_broadcast = torch.broadcast_tensors
_contracted = torch.einsum
_patched = torch.where
_positive_part = torch.relu
_total = torch.sum
_largest = torch.amax
_is_float = torch.is_floating_point
_log_sigmoid = torch.nn.functional.logsigmoid


def _one(x: Tensor) -> Tensor:
    return x.new_ones(())


def _extremes(x: Tensor) -> tuple[Tensor, Tensor]:
    return torch.aminmax(x.detach() if x.requires_grad else x)


def _integers(x: Tensor) -> Tensor:
    return x.long()


def _positions(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device)


def _of_each_row(x: Tensor, labels: Tensor) -> Tensor:
    return x.gather(-1, labels[..., None]).squeeze(-1)


def _evaluated(kernel: Callable[..., Any], one: Tensor, arrays: list[Tensor], shapes: Any) -> Any:
    return kernel(one, *arrays)
