"""The names of PyTorch."""

from __future__ import annotations

from fractions import Fraction

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.tree import Node, apply, number
from symloss.parse import library_losses as losses
from symloss.parse import operations as ops
from symloss.parse.functions import (
    FUNCTIONS,
    NONE,
    ONE,
    TWO,
    ZERO,
    add,
    div,
    exp,
    log1p,
    minus,
    mul,
    negative,
    power,
    sqrt,
)
from symloss.parse.libraries import common, layout
from symloss.parse.libraries.binding import Row, Rows, numeric, single, spelled, unary, whole
from symloss.parse.libraries.numpy_rows import norm
from symloss.parse.library_losses import reduced, weighted
from symloss.parse.values import text

_EPS_6, _EPS_8, _EPS_12 = (number(Fraction(1, 10**digits)) for digits in (6, 8, 12))
_HUNDREDTH = number(Fraction(1, 100))


def _reduction(op: str) -> Row:
    return lambda input, dim=None, keepdim=False: ops.reduce(op, input, dim, keepdim)


def _extreme(op: str) -> Row:
    """torch.max is over everything, over an axis, or of two tensors."""

    def row(input: Node, *other: Node, dim: ops.Axes = None, keepdim: bool = False) -> Node:
        if len(other) > 1:
            raise LossError("Write keepdim=True by name.")
        if other and other[0].op != "number":
            return apply(op, input, ops.as_number(numeric(other[0])))
        axis = whole(other[0]) if other else dim
        values = ops.reduce(f"a{op}", input, axis, keepdim)
        return values if axis is None else apply("extremes", values)

    return row


def _variance(
    input: Node,
    dim: ops.Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Node | None = None,
) -> Node:
    return ops.variance(input, dim, keepdim, correction or number(unbiased))


def _norm(input: Node, p: Node = TWO, dim: ops.Axes = None, keepdim: bool = False) -> Node:
    return ops.vector_norm(input, TWO if p in (NONE, text("fro")) else numeric(p), dim, keepdim)


def _flatten(input: Node, start_dim: ops.Axes = 0) -> Node:
    if start_dim not in (0, 1):
        raise LossError("Only flatten() and flatten(1) can be followed.")
    return layout.ranked(input, 2) if start_dim else layout.flatten(input)


def _tensor(data: Node, /, dtype: Node | None = None) -> Node:
    return common.copied(common.converted(data, dtype))


def _classes(input: Node) -> Node:
    """PyTorch has the classes on the second axis, which is the last of a matrix only."""
    return layout.ranked(input, 1, 2)


def _over_labels(each: Node, target: Node, weight: Node | None, reduction: str) -> Node:
    """With a weight for each class, the mean is a weighted one."""
    if weight is None:
        return reduced(each, reduction)
    weights = ops.pick(layout.ranked(weight, 1), target)
    if reduction == "mean":
        return div(reduced(mul(weights, each), "sum"), reduced(weights, "sum"))
    return reduced(mul(weights, each), reduction)


def _cross_entropy(
    input: Node,
    target: Node,
    weight: Node | None = None,
    *,
    reduction: str = "mean",
    label_smoothing: Node = ZERO,
) -> Node:
    """A target that is an input is taken for labels, and one that is computed for probabilities."""
    has_labels = layout.bare(target).op == "symbol"
    is_smoothed = rational(label_smoothing) != 0
    if (is_smoothed + (weight is not None) + (not has_labels)) > 1:
        raise LossError("Write out the formula to combine weights, smoothing or soft targets.")
    if not has_labels:
        return reduced(losses.soft_cross_entropy(_classes(input), target), reduction)
    each = losses.cross_entropy(_classes(input), target, label_smoothing if is_smoothed else ZERO)
    return _over_labels(each, target, weight, reduction)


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


_SOFTMAX: Rows = {  # Without an axis, a matrix's is the second.
    "softmax": lambda input, dim=1: ops.softmax(input, single(dim)),
    "log_softmax": lambda input, dim=1: ops.log_softmax(input, single(dim)),
}
_TORCH: Rows = {
    **common.ENTRYWISE,
    **_SOFTMAX,
    **unary("sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"),
    **unary("arcsin arccos arctan arcsinh arccosh arctanh abs absolute sign sgn"),
    **unary("sqrt rsqrt square reciprocal exp exp2 expm1 log log1p log2 log10 sigmoid logit relu"),
    "pow float_power": lambda input, exponent: power(input, exponent),
    "add": lambda input, other, *, alpha=None: add(input, weighted(other, alpha)),
    "sub subtract": lambda input, other, *, alpha=None: minus(input, weighted(other, alpha)),
    "mul": common.ENTRYWISE["multiply"],
    "div true_divide": common.ENTRYWISE["divide"],
    "neg": common.ENTRYWISE["negative"],
    "fmax": common.binary("max"),
    "fmin": common.binary("min"),
    "lt": common.comparison("<"),
    "le": common.comparison("<="),
    "gt": common.comparison(">"),
    "ge": common.comparison(">="),
    "eq": common.comparison("=="),
    "ne": common.comparison("!="),
    "hypot": lambda input, other: FUNCTIONS["hypot"](input, other),
    "logaddexp": lambda input, other: FUNCTIONS["logaddexp"](input, other),
    "heaviside": lambda input, values: FUNCTIONS["Heaviside"](input, values),
    "xlogy special.xlogy": lambda input, other: ops.xlogy(input, other),
    "lerp": lambda input, end, weight: add(input, mul(weight, minus(end, input))),
    "clamp clip": lambda input, min=None, max=None: ops.clamp(input, min, max),
    "clamp_min": lambda input, min: ops.clamp(input, min),
    "clamp_max": lambda input, max: ops.clamp(input, None, max),
    "masked_fill": lambda input, mask, value: ops.where(mask, value, input),
    "masked_select": lambda input, mask: apply("selected", input, mask),
    "sum": _reduction("sum"),
    "mean": _reduction("mean"),
    "prod": _reduction("prod"),
    "amax": _reduction("amax"),
    "amin": _reduction("amin"),
    "logsumexp special.logsumexp": lambda input, dim, keepdim=False: ops.reduce(
        "logsumexp", input, dim, keepdim
    ),
    "max": _extreme("max"),
    "min": _extreme("min"),
    "var": _variance,
    "std": lambda input, dim=None, unbiased=True, keepdim=False, *, correction=None: sqrt(
        _variance(input, dim, unbiased, keepdim, correction=correction)
    ),
    "norm": _norm,
    "linalg.norm": lambda input, ord=NONE, dim=None, keepdim=False: norm(input, ord, dim, keepdim),
    "linalg.vector_norm": lambda x, ord=TWO, dim=None, keepdim=False: _norm(x, ord, dim, keepdim),
    "dist": lambda input, other, p=TWO: _norm(minus(input, other), p),
    "cdist": lambda x1, x2, p=TWO: ops.vector_norm(
        minus(ops.expand_dims(layout.ranked(x1, 2), 1), layout.ranked(x2, 2)), numeric(p), 2
    ),
    "dot inner vdot": common.vector_product,
    "mm mv": common.binary("matmul"),
    "outer": common.binary("outer"),
    "t": lambda input: apply("transpose", input),
    "diag": lambda input: apply("diag", input),
    "trace": lambda input: apply("sum", apply("diag", layout.ranked(input, 2))),
    "numel": lambda input: ops.count(input),
    "arange": lambda end, /: apply("arange", end),
    "unsqueeze": lambda input, dim: ops.expand_dims(input, single(dim)),
    "squeeze": lambda input, dim=None: layout.squeeze(input, dim),
    "flatten": _flatten,
    "ravel": lambda input: layout.flatten(input),
    "reshape": lambda input, shape: layout.reshape(input, [shape]),
    "gather": lambda input, dim, index: layout.gather(input, index, dim),
    "take_along_dim": lambda input, indices, dim: layout.gather(input, indices, dim),
    "tensor": _tensor,
    "as_tensor": common.converted,
    "clone": common.copied,
    "detach": lambda input: ops.stop_gradient(input),
    "zeros": common.filled(ZERO),
    "ones": common.filled(ONE),
    "full_like": lambda input, fill_value: fill_value,
    "polygamma special.polygamma": lambda n, input: FUNCTIONS["polygamma"](n, input),
    **spelled({**unary("expit logit exp2 expm1 log1p"), **_SOFTMAX}, "special"),
    **spelled(unary("ndtr log_ndtr erfcx i0e i1e"), "special"),
}
_VECTORS: Rows = {
    "cosine_similarity": lambda x1, x2, dim=1, eps=_EPS_8: ops.cosine_similarity(
        x1, x2, single(dim), eps
    ),
    "pairwise_distance": lambda x1, x2, p=TWO, eps=_EPS_6, keepdim=False: ops.distance(
        x1, x2, numeric(p), eps, keepdim
    ),
}
_FUNCTIONAL: Rows = {
    **_SOFTMAX,
    **_VECTORS,
    **unary("relu sigmoid logsigmoid tanh"),
    "softplus": lambda input, beta=NONE: FUNCTIONS["softplus"](input, beta),
    "elu": lambda input, alpha=ONE: FUNCTIONS["elu"](input, alpha),
    "leaky_relu": lambda input, negative_slope=_HUNDREDTH: FUNCTIONS["leaky_relu"](
        input, negative_slope
    ),
    "silu": lambda input: mul(input, FUNCTIONS["sigmoid"](input)),
    "softsign": lambda input: div(input, add(ONE, apply("abs", input))),
    "hardtanh": lambda input, min_val=None, max_val=ONE: ops.clamp(
        input, min_val or number(-1), max_val
    ),
    "normalize": lambda input, p=TWO, dim=1, eps=_EPS_12: ops.normalize(
        input, numeric(p), single(dim), eps
    ),
    "one_hot": lambda tensor, num_classes=None: ops.one_hot(tensor),
}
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
    "nll_loss": lambda input, target, weight=None, *, reduction="mean": _over_labels(
        losses.negative_log_likelihood(_classes(input), target), target, weight, reduction
    ),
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

# Each class: the function that it calls, then the options that its constructor takes by position.
_MODULES = {
    "L1Loss": "l1_loss",
    "MSELoss": "mse_loss",
    "HuberLoss": "huber_loss reduction delta",
    "SmoothL1Loss": "smooth_l1_loss",
    "BCELoss": "binary_cross_entropy weight",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits weight",
    "SoftMarginLoss": "soft_margin_loss",
    "MultiLabelSoftMarginLoss": "multilabel_soft_margin_loss weight",
    "CrossEntropyLoss": "cross_entropy weight",
    "NLLLoss": "nll_loss weight",
    "KLDivLoss": "kl_div",
    "PoissonNLLLoss": "poisson_nll_loss log_input",
    "GaussianNLLLoss": "gaussian_nll_loss",
    "MarginRankingLoss": "margin_ranking_loss margin",
    "HingeEmbeddingLoss": "hinge_embedding_loss margin",
    "CosineEmbeddingLoss": "cosine_embedding_loss margin",
    "TripletMarginLoss": "triplet_margin_loss margin p eps",
    "ReLU": "relu",
    "Sigmoid": "sigmoid",
    "LogSigmoid": "logsigmoid",
    "Tanh": "tanh",
    "Softplus": "softplus beta",
    "Softmax": "softmax dim",
    "LogSoftmax": "log_softmax dim",
    "CosineSimilarity": "cosine_similarity dim eps",
    "PairwiseDistance": "pairwise_distance p eps keepdim",
}

FUNCTION_ROWS = {
    **spelled({**_TORCH, **_VECTORS}, "torch"),
    **spelled(_FUNCTIONAL, "torch.nn.functional"),
    "torch.nn.Parameter": common.same,
    "torch.autograd.Variable": common.same,
}
LOSS_ROWS = spelled(_LOSSES, "torch.nn.functional")
CLASSES = {f"torch.nn.{name}": f"torch.nn.functional.{call}" for name, call in _MODULES.items()}
