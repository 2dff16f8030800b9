"""The losses of torch.nn.functional."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.tree import Node
from symloss.parse import library_losses as losses
from symloss.parse import operations as ops
from symloss.parse.functions import (
    ONE,
    TWO,
    ZERO,
    div,
    exp,
    is_condition,
    joined,
    log1p,
    minus,
    mul,
    negative,
    relation,
)
from symloss.parse.libraries import common, layout
from symloss.parse.libraries.binding import Rows, numeric, spelled
from symloss.parse.library_losses import reduced, weighted

_EPS_6, _EPS_8 = common.tenth_to(6), common.tenth_to(8)


def _classes(input: Node) -> Node:
    """PyTorch has the classes on the second axis, which is the last of a matrix only."""
    return layout.ranked(input, 1, 2)


def _over_labels(
    loss_at: Callable[[Node], Node],
    target: Node,
    weight: Node | None,
    ignored: Node | None,
    reduction: str,
) -> Node:
    """With weights for the classes, or a label that is left out, the mean is a weighted one."""
    shares = []
    if ignored is not None:  # Unless it is asked for, -100 is out of range, which is an error.
        is_kept = relation("!=", target, ignored)
        shares.append(ops.as_number(is_kept))
        target = ops.where(is_kept, target, ZERO)
    if weight is not None:
        shares.append(ops.pick(layout.ranked(weight, 1), target))
    each = joined("mul", *shares, loss_at(target))
    if shares and reduction == "mean":
        return div(reduced(each, "sum"), reduced(joined("mul", *shares), "sum"))
    return reduced(each, reduction)


def _has_fractions(target: Node) -> bool:
    """Whether a target is plainly probabilities. Any other is taken for labels."""
    if target.op in ("arange", "len", "size") or is_condition(target):
        return False
    return target.op in ("softmax", "onehot", "exp", "div", "mul") or any(
        map(_has_fractions, target.args)
    )


def _cross_entropy(
    input: Node,
    target: Node,
    weight: Node | None = None,
    *,
    ignore_index: Node | None = None,
    reduction: str = "mean",
    label_smoothing: Node = ZERO,
) -> Node:
    is_smoothed, is_soft = rational(label_smoothing) != 0, _has_fractions(target)
    if [is_smoothed, is_soft, weight is not None].count(True) > 1:
        raise LossError("Write out the formula to combine weights, smoothing or soft targets.")
    if is_soft:
        return reduced(losses.soft_cross_entropy(_classes(input), _classes(target)), reduction)
    smoothing = label_smoothing if is_smoothed else ZERO
    loss_at = partial(losses.cross_entropy, _classes(input), smoothing=smoothing)
    return _over_labels(loss_at, target, weight, ignore_index, reduction)


def _nll(
    input: Node,
    target: Node,
    weight: Node | None = None,
    *,
    ignore_index: Node | None = None,
    reduction: str = "mean",
) -> Node:
    loss_at = partial(losses.negative_log_likelihood, _classes(input))
    return _over_labels(loss_at, target, weight, ignore_index, reduction)


def _kl_div(
    input: Node, target: Node, *, reduction: str = "mean", log_target: bool = False
) -> Node:
    terms = losses.kl_divergence(input, target, log_target)
    if reduction == "batchmean":
        return reduced(ops.reduce("sum", terms, 1), "mean")
    return reduced(terms, reduction)


def _gaussian(
    input: Node,
    target: Node,
    var: Node,
    full: bool = False,
    eps: Node = _EPS_6,
    reduction: str = "mean",
) -> Node:
    return reduced(losses.gaussian(input, target, ops.clamp(var, eps), full), reduction)


_LOSSES: Rows = {
    "l1_loss": lambda input, target, *, reduction="mean": reduced(
        losses.absolute_error(input, target), reduction
    ),
    "mse_loss": lambda input, target, *, reduction="mean": reduced(
        losses.squared_error(input, target), reduction
    ),
    "huber_loss": lambda input, target, reduction="mean", delta=ONE: reduced(
        losses.huber(minus(input, target), delta), reduction
    ),
    "smooth_l1_loss": lambda input, target, *, reduction="mean", beta=ONE: reduced(
        losses.smooth_l1(minus(input, target), beta), reduction
    ),
    "binary_cross_entropy": lambda input, target, weight=None, *, reduction="mean": reduced(
        weighted(losses.binary_cross_entropy(input, target), weight), reduction
    ),
    "binary_cross_entropy_with_logits": (
        lambda input, target, weight=None, *, reduction="mean", pos_weight=None: reduced(
            weighted(losses.logistic(input, target, pos_weight), weight), reduction
        )
    ),
    "soft_margin_loss": lambda input, target, *, reduction="mean": reduced(
        log1p(exp(negative(mul(target, input)))), reduction
    ),
    "multilabel_soft_margin_loss": lambda input, target, weight=None, *, reduction="mean": reduced(
        ops.reduce("mean", weighted(losses.logistic(input, target), weight), -1), reduction
    ),
    "cross_entropy": _cross_entropy,
    "nll_loss": _nll,
    "kl_div": _kl_div,
    "poisson_nll_loss": lambda input, target, log_input=True, *, eps=_EPS_8, reduction="mean": (
        reduced(losses.poisson(input, target, log_input, eps), reduction)
    ),
    "gaussian_nll_loss": _gaussian,
    "margin_ranking_loss": lambda input1, input2, target, margin=ZERO, *, reduction="mean": reduced(
        losses.hinge(minus(margin, mul(target, minus(input1, input2)))), reduction
    ),
    "hinge_embedding_loss": lambda input, target, margin=ONE, *, reduction="mean": reduced(
        losses.hinge_embedding(input, target, margin), reduction
    ),
    "cosine_embedding_loss": lambda input1, input2, target, margin=ZERO, *, reduction="mean": (
        reduced(losses.cosine_embedding(input1, input2, target, margin), reduction)
    ),
    "triplet_margin_loss": (
        lambda anchor, positive, negative, margin=ONE, p=TWO, eps=_EPS_6, *, reduction="mean": (
            reduced(losses.triplet(anchor, positive, negative, margin, numeric(p), eps), reduction)
        )
    ),
}

LOSS_ROWS = spelled(_LOSSES, "torch.nn.functional")
