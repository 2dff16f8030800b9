"""Log probabilities from PyTorch's own softmax kernels, where those are seen to be accurate.

That takes a look at the numbers, which only eager code on a CPU can afford.
"""

from typing import Any

import torch
from torch import Tensor

from symloss.export.arrays.runtime.operations import _margin
from symloss.export.runtime.on_torch import _can_read

# Below these, a probability may have lost digits to underflow.
_LEAST_PROBABILITY = {torch.float32: 1e-30, torch.float64: 1e-290}
_NEARLY_CERTAIN = -1 / 16  # Above this, a log probability has lost digits to the sum beside it.
_SHORT_ROW = 16  # The kernels are not vectorised for shorter rows.
_MANY = 10_000


def _probabilities(x: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The softmax with 0 at each label, what was there, and the sum of the rest."""
    others = torch.softmax(x, -1)
    own = others.gather(-1, index)
    return others.scatter_(-1, index, 0), own, others.sum(-1, keepdim=True)


class _Margin(torch.autograd.Function):
    """The margin over the other classes, with one large tensor for both passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, labels: Tensor) -> Tensor:
        index = labels.unsqueeze(-1)
        others, own, rest = _probabilities(x, index)
        ctx.save_for_backward(x, labels)
        if not (own * rest).min().item() > _LEAST_PROBABILITY[x.dtype]:
            ctx.shares = None
            return _margin(x, labels)  # type: ignore[no-any-return]
        ctx.shares = others, rest, index
        return own.div_(rest).log_().squeeze_(-1)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> Any:
        (x, labels), shares, ctx.shares = ctx.saved_tensors, ctx.shares, None
        again = torch.is_grad_enabled()
        if shares is None or again or not _can_read(outer[0]):
            with torch.enable_grad():
                x = x if again else x.detach().requires_grad_()
                margin = _margin(x, labels)
            return torch.autograd.grad(margin, x, outer[0], create_graph=again)[0], None
        (others, rest, index), factor = shares, outer[0].unsqueeze(-1)
        return others.mul_(factor.div(rest).neg_()).scatter_(-1, index, factor), None


def _suits_the_kernel(scores: torch.Size, labels: torch.Size) -> bool:
    is_slower = scores[-1] < _SHORT_ROW and scores.numel() > _MANY
    return labels == scores[:-1] and 0 not in scores and not is_slower


def _fused_margin(x: Tensor, labels: Tensor) -> Any:
    if _can_read(x) and _can_read(labels) and _suits_the_kernel(x.shape, labels.shape):
        try:
            return _Margin.apply(x, labels)  # type: ignore[no-untyped-call]
        except RuntimeError:  # It serves neither forward mode nor a label that is out of range.
            pass
    return _margin(x, labels)


def _fused_log_softmax(x: Tensor, axis: int) -> Any:
    """A class that is nearly certain gets its log probability from the sum of the others."""
    logs = torch.log_softmax(x, axis)
    if not x.numel() or (_can_read(x) and logs.detach().max().item() < _NEARLY_CERTAIN):
        return logs
    top = logs.detach().argmax(axis, keepdim=True)
    rest = logs.exp().scatter(axis, top, 0).sum(axis, keepdim=True)
    exact = torch.where(rest < 0.5, torch.log1p(-rest.clamp(max=0.5)), logs.gather(axis, top))
    return logs.scatter(axis, top, exact)
