"""The names of math, NumPy, SciPy, JAX and Optax."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from symloss.errors import LossError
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
    log,
    minus,
    mul,
    negative,
    sqrt,
    square,
)
from symloss.parse.libraries import common, joins, layout
from symloss.parse.libraries.binding import Row, Rows, single, spelled, unary
from symloss.parse.libraries.einsum import einsum
from symloss.parse.values import text

_BITS = {"float32": 32, "float64": 64, "float": 64, "double": 64}
CONSTANTS = {"finfo32.eps": number(Fraction(1, 2**23)), "finfo64.eps": number(Fraction(1, 2**52))}


def norm(x: Node, ord: Node = NONE, axis: ops.Axes = None, keepdims: bool = False) -> Node:
    """Of a matrix, any order but the default is an operator norm, which formulas lack."""
    if ord in (NONE, text("fro")):
        return ops.vector_norm(x, TWO, axis, keepdims)
    if ord.op == "text" or isinstance(axis, tuple):
        raise LossError("Of a matrix's norms, only Frobenius's is known.")
    return ops.vector_norm(layout.ranked(x, 1) if axis is None else x, ord, axis, keepdims)


def float_info(dtype: Node, /) -> Node:
    """Something whose `eps` is among the `CONSTANTS`."""
    bits = _BITS.get(str(dtype.value).rpartition(".")[2] if dtype.op == "library" else "")
    if bits is None or dtype.value == "torch.float":
        raise LossError("Name the type, such as float32: a formula has none of its own.")
    return Node("library", value=f"finfo{bits}")


def _average(x: Node, /, axis: ops.Axes = None, weights: Node | None = None) -> Node:
    if weights is None:
        return ops.reduce("mean", x, axis)
    if axis is not None:
        raise LossError("Write a weighted average along an axis as a quotient of two sums.")
    return div(ops.reduce("sum", mul(weights, x)), ops.reduce("sum", weights))


def _logsumexp(
    x: Node, /, axis: ops.Axes = None, b: Node | None = None, keepdims: bool = False
) -> Node:
    if b is None:
        return ops.reduce("logsumexp", x, axis, keepdims)
    return log(ops.reduce("sum", mul(b, exp(x)), axis, keepdims))


def _log_softmax(x: Node, /, axis: ops.Axes = None) -> Node:
    if axis is None:
        return minus(x, ops.reduce("logsumexp", x))
    return ops.log_softmax(x, single(axis))


def _softmax(x: Node, /, axis: ops.Axes = None) -> Node:
    return exp(_log_softmax(x)) if axis is None else ops.softmax(x, single(axis))


def _of_residual(loss: Callable[[Node], Node]) -> Row:
    def row(predictions: Node, targets: Node | None = None) -> Node:
        return loss(predictions if targets is None else minus(predictions, targets))

    return row


def _huber(predictions: Node, targets: Node | None = None, *, delta: Node = ONE) -> Node:
    return _of_residual(lambda residual: losses.huber(residual, delta))(predictions, targets)


_CIRCULAR = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"

_MATH: Rows = {
    **unary(f"{_CIRCULAR} fabs sqrt cbrt exp exp2 expm1 log1p log2 log10"),
    "log": FUNCTIONS["log"],
    "pow": common.ENTRYWISE["pow"],
    "hypot": lambda x, y, /: FUNCTIONS["hypot"](x, y),
}
_NUMPY: Rows = {
    **common.ENTRYWISE,
    **common.OVER_ALL,
    **unary(f"{_CIRCULAR} arcsin arccos arctan arcsinh arccosh arctanh abs fabs absolute sign"),
    **unary("sqrt cbrt square reciprocal exp exp2 expm1 log log1p log2 log10"),
    "power float_power": common.ENTRYWISE["pow"],
    "true_divide": common.ENTRYWISE["divide"],
    "fmax": common.binary("max"),
    "fmin": common.binary("min"),
    "equal": common.comparison("=="),
    "hypot": _MATH["hypot"],
    "logaddexp": lambda x, y, /: FUNCTIONS["logaddexp"](x, y),
    "heaviside": lambda x, at_zero, /: FUNCTIONS["Heaviside"](x, at_zero),
    "clip": lambda x, /, a_min=None, a_max=None, *, min=None, max=None: ops.clamp(
        x, a_min or min, a_max or max
    ),
    "sum": common.reduction("sum"),
    "mean": common.reduction("mean"),
    "prod": common.reduction("prod"),
    "max amax": common.reduction("amax"),
    "min amin": common.reduction("amin"),
    "average": _average,
    "var": lambda x, /, axis=None, *, ddof=ZERO, keepdims=False: ops.variance(
        x, axis, keepdims, ddof
    ),
    "std": lambda x, /, axis=None, *, ddof=ZERO, keepdims=False: sqrt(
        ops.variance(x, axis, keepdims, ddof)
    ),
    "linalg.norm": norm,
    "dot": common.binary("dot"),
    "inner vdot": common.vector_product,
    "einsum": einsum,
    "stack": joins.stack,
    "concatenate": joins.concatenate,
    "outer": common.binary("outer"),
    "transpose": lambda x, /: apply("transpose", x),
    "diag": lambda x, /: apply("diag", x),
    "trace": lambda x, /: apply("sum", apply("diag", layout.ranked(x, 2))),
    "size": lambda x, /, axis=None: ops.count(x, axis),
    "shape": lambda x, /: apply("shape", x),
    "arange": lambda stop, /: apply("arange", stop),
    "expand_dims": lambda x, /, axis: ops.expand_dims(x, single(axis)),
    "squeeze": lambda x, /, axis=None: layout.squeeze(x, axis),
    "ravel": lambda x, /: layout.flatten(x),
    "reshape": lambda x, /, shape: layout.reshape(x, [shape]),
    "take_along_axis": lambda x, indices, /, axis: layout.gather(x, indices, axis),
    "asarray": common.converted,
    "array": lambda x, /, dtype=None: common.copied(common.converted(x, dtype)),
    "finfo": float_info,
    "copy": common.copied,
    "float32 float64": common.same,
    "zeros": common.filled(ZERO),
    "ones": common.filled(ONE),
    "full_like": lambda x, /, fill_value: fill_value,
}
_SPECIAL: Rows = {
    **unary("expit logit ndtr log_ndtr i0e i1e"),
    "betaln": lambda a, b, /: FUNCTIONS["lbeta"](a, b),
    "polygamma": lambda n, x, /: FUNCTIONS["polygamma"](n, x),
    "xlogy": lambda x, y, /: ops.xlogy(x, y),
    "xlog1py": lambda x, y, /: ops.xlogy(x, add(ONE, y)),
    "entr": lambda x, /: negative(ops.xlogy(x, x)),
    "rel_entr": lambda x, y, /: ops.xlogy(x, div(x, y)),
    "kl_div": lambda x, y, /: add(ops.xlogy(x, div(x, y)), minus(y, x)),
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
}
_SCIPY: Rows = {
    **spelled(unary("erfcx log_expit log1p expm1 exp2 cbrt"), "special"),
    "special.softplus": lambda x, /: FUNCTIONS["softplus"](x),
    "special.huber": lambda delta, r, /: losses.huber(r, delta),
    "special.pseudo_huber": lambda delta, r, /: mul(
        square(delta), minus(sqrt(add(ONE, square(div(r, delta)))), ONE)
    ),
    "linalg.norm": norm,
}
_JAX: Rows = {
    **spelled(unary("relu sigmoid log_sigmoid softplus tanh"), "nn"),
    **spelled(unary("abs exp expm1 log log1p sqrt rsqrt square sign tanh"), "lax"),
    "nn.elu": lambda x, alpha=ONE: FUNCTIONS["elu"](x, alpha),
    "nn.leaky_relu": lambda x, negative_slope=None: FUNCTIONS["leaky_relu"](
        x, negative_slope or common.tenth_to(2)
    ),
    "nn.silu nn.swish": lambda x: mul(x, FUNCTIONS["sigmoid"](x)),
    "nn.softmax": lambda x, axis=-1: _softmax(x, axis),
    "nn.log_softmax": lambda x, axis=-1: _log_softmax(x, axis),
    "nn.logsumexp": _logsumexp,
    "nn.log1mexp": lambda x: log(minus(ONE, exp(negative(x)))),
    "nn.one_hot": lambda x, num_classes: ops.one_hot(x),
    "lax.max": common.binary("max"),
    "lax.min": common.binary("min"),
    "lax.select": common.ENTRYWISE["where"],
    "lax.stop_gradient": lambda x, /: ops.stop_gradient(x),
}
_OPTAX: Rows = {
    "squared_error": _of_residual(square),
    "l2_loss": _of_residual(lambda residual: div(square(residual), TWO)),
    "huber_loss": _huber,
    "log_cosh": _of_residual(lambda residual: log(apply("cosh", residual))),
    "hinge_loss": lambda predictions, targets, /: losses.hinge(
        minus(ONE, mul(predictions, targets))
    ),
    "sigmoid_binary_cross_entropy": lambda logits, labels: losses.logistic(logits, labels),
    "softmax_cross_entropy": lambda logits, labels: losses.soft_cross_entropy(logits, labels),
    "softmax_cross_entropy_with_integer_labels": lambda logits, labels: losses.cross_entropy(
        logits, labels
    ),
}

FUNCTION_ROWS = {
    **spelled(_MATH, "math"),
    **spelled(_NUMPY, "numpy", "jax.numpy"),
    **spelled(_SPECIAL, "scipy.special", "jax.scipy.special"),
    **spelled(_SCIPY, "scipy"),
    **spelled(_JAX, "jax"),
}
LOSS_ROWS = spelled(_OPTAX, "optax", "optax.losses")
