"""Log probabilities from PyTorch's own softmax kernels, where those are seen to be accurate.

That takes a look at the numbers, which only eager code on a CPU can afford.
"""

from typing import Any

import torch
from torch import Tensor

from symloss.export.arrays.runtime.on_torch import _log_sigmoid
from symloss.export.arrays.runtime.operations import _margin
from symloss.export.runtime.on_torch import _can_read

# Beyond these, a probability may have lost digits to underflow.
_LONGEST_ODDS = {torch.float32: 1e30, torch.float64: 1e290}
_NEARLY_CERTAIN = -1 / 16  # Above this, a log probability has lost digits to the sum beside it.
_SHORT_ROW = 16  # The kernels are not vectorised for shorter rows.
_MANY = 10_000


def _plain_surprise(x: Tensor, labels: Tensor, of_others: bool) -> Tensor:
    """-log p for the probability p of each label, or that of all the other classes."""
    margin = _margin(x, labels)
    return -_log_sigmoid(-margin if of_others else margin)


class _Surprise(torch.autograd.Function):
    """The same as one step of autograd, with one large tensor for both passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, labels: Tensor, of_others: bool) -> Tensor:
        index, slope = labels.unsqueeze(-1), torch.softmax(x, -1)
        own = slope.gather(-1, index)
        rest = slope.scatter_(-1, index, 0).sum(-1, keepdim=True)
        odds = own / rest if of_others else rest / own
        ctx.save_for_backward(x, labels)
        ctx.of_others, ctx.slope = of_others, None
        if not odds.max().item() < _LONGEST_ODDS[x.dtype]:
            return _plain_surprise(x, labels, of_others)
        ctx.slope = slope.scatter_(-1, index, rest.neg_())
        if of_others:
            slope.mul_(-odds)
        return odds.log1p_().squeeze_(-1)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> Any:
        slope, ctx.slope, again = ctx.slope, None, torch.is_grad_enabled()
        if slope is not None and not again and _can_read(outer[0]):
            return slope.mul_(outer[0].unsqueeze(-1)), None, None
        x, labels = ctx.saved_tensors
        with torch.enable_grad():
            x = x if again else x.detach().requires_grad_()
            surprise = _plain_surprise(x, labels, ctx.of_others)
        return torch.autograd.grad(surprise, x, outer[0], create_graph=again)[0], None, None


def _suits_the_kernel(scores: torch.Size, labels: torch.Size) -> bool:
    is_slower = scores[-1] < _SHORT_ROW and scores.numel() > _MANY
    return labels == scores[:-1] and 0 not in scores and not is_slower


def _fused_surprise(x: Tensor, labels: Tensor, of_others: bool) -> Any:
    if _can_read(x) and _can_read(labels) and _suits_the_kernel(x.shape, labels.shape):
        try:
            return _Surprise.apply(x, labels, of_others)  # type: ignore[no-untyped-call]
        except RuntimeError:  # It serves neither forward mode nor a label that is out of range.
            pass
    return _plain_surprise(x, labels, of_others)


def _fused_log_softmax(x: Tensor, axis: int) -> Any:
    """A class that is nearly certain gets its log probability from the sum of the others."""
    logs = torch.log_softmax(x, axis)
    if not x.numel() or (_can_read(x) and logs.detach().amax().item() < _NEARLY_CERTAIN):
        return logs
    top = logs.detach().argmax(axis, keepdim=True)
    rest = logs.exp().scatter(axis, top, 0).sum(axis, keepdim=True)
    exact = torch.where(rest < 0.5, torch.log1p(-rest.clamp(max=0.5)), logs.gather(axis, top))
    return logs.scatter(axis, top, exact)
