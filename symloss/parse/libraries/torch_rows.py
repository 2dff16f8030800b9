"""The names of PyTorch."""

from __future__ import annotations

from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number
from symloss.parse import operations as ops
from symloss.parse.functions import (
    FUNCTIONS,
    NONE,
    ONE,
    TWO,
    ZERO,
    add,
    div,
    minus,
    mul,
    power,
    sqrt,
)
from symloss.parse.libraries import common, joins, layout
from symloss.parse.libraries.binding import Row, Rows, numeric, single, spelled, unary, whole
from symloss.parse.libraries.einsum import einsum
from symloss.parse.libraries.numpy_rows import float_info, norm
from symloss.parse.library_losses import weighted
from symloss.parse.values import text

_HUNDREDTH, _EPS_6, _EPS_8, _EPS_12 = (common.tenth_to(digits) for digits in (2, 6, 8, 12))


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
    return layout.flatten_rows(input) if start_dim else layout.flatten(input)


def _tensor(data: Node, /, dtype: Node | None = None) -> Node:
    return common.copied(common.converted(data, dtype))


_SOFTMAX: Rows = {  # Without an axis, a matrix's is the second.
    "softmax": lambda input, dim=1: ops.softmax(input, single(dim)),
    "log_softmax": lambda input, dim=1: ops.log_softmax(input, single(dim)),
}
_TORCH: Rows = {
    **common.ENTRYWISE,
    **common.OVER_ALL,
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
    "einsum": einsum,
    "stack": joins.torch_stack,
    "cat concat": joins.torch_cat,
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
    "scatter": lambda input, dim, index, value: layout.scatter(input, index, dim, value),
    "unbind": lambda input, dim=0: layout.unbind(input, dim),
    "finfo": float_info,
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
CLASSES = {f"torch.nn.{name}": f"torch.nn.functional.{call}" for name, call in _MODULES.items()}
