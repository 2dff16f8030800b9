"""The names of TensorFlow and Keras."""

from __future__ import annotations

from symloss.formula.tree import Node, apply
from symloss.parse import library_losses as losses
from symloss.parse import operations as ops
from symloss.parse.functions import ONE, TWO, ZERO, div, log, minus, relation, square
from symloss.parse.libraries import common, layout
from symloss.parse.libraries.binding import Row, Rows, single, spelled, unary
from symloss.parse.values import text


def _reduction(op: str) -> Row:
    return lambda x, /, axis=None, keepdims=False: ops.reduce(op, x, axis, keepdims)


def _clip(x: Node, lower: Node, upper: Node, /) -> Node:
    """The lower bound wins where they cross."""
    return ops.clamp(ops.clamp(x, None, upper), lower)


def _picked(names: str) -> Rows:
    return {name: common.ENTRYWISE[name] for name in names.split()}


def _last_axis_mean(loss: Row) -> Row:
    """Keras's losses take the target first, and average over the last axis."""
    return lambda y_true, y_pred: ops.reduce("mean", loss(y_pred, y_true), -1)


_SHARED: Rows = {
    **unary("abs sign sqrt square exp log sin cos tanh sigmoid"),
    **_picked("maximum minimum less less_equal greater greater_equal not_equal"),
    "equal": common.comparison("=="),
}
_ARRAYS: Rows = {
    **_picked("zeros_like ones_like"),
    "cast": lambda x, dtype: layout.cast(x, dtype),
    "stop_gradient": lambda x, /: ops.stop_gradient(x),
    "shape": lambda x, /: apply("shape", x),
    "reshape": lambda x, /, shape: layout.reshape(x, [shape]),
    "expand_dims": lambda x, /, axis=-1: ops.expand_dims(x, single(axis)),
    "squeeze": lambda x, /, axis=None: layout.squeeze(x, axis),
}
_SOFTMAX: Rows = {
    "softmax": lambda x, /, axis=-1: ops.softmax(x, single(axis)),
    "log_softmax": lambda x, /, axis=-1: ops.log_softmax(x, single(axis)),
}
_ARITHMETIC: Rows = {
    **_SHARED,
    **_picked("add subtract multiply divide negative pow logical_and logical_or logical_not"),
    **unary("tan asin acos atan sinh cosh asinh acosh atanh"),
    "reduce_sum": _reduction("sum"),
    "reduce_mean": _reduction("mean"),
    "reduce_prod": _reduction("prod"),
    "reduce_max": _reduction("amax"),
    "reduce_min": _reduction("amin"),
    "reduce_logsumexp": _reduction("logsumexp"),
}
_TENSORFLOW: Rows = {
    **_ARITHMETIC,
    **_ARRAYS,
    **_picked("where matmul"),
    **spelled({**_ARITHMETIC, **_SOFTMAX}, "math"),
    **spelled(
        unary("log1p expm1 rsqrt reciprocal erf erfc lgamma digamma softplus log_sigmoid"), "math"
    ),
    **spelled({**unary("relu sigmoid softplus tanh"), **_SOFTMAX}, "nn"),
    "math.xlogy": lambda x, y: ops.xlogy(x, y),
    "math.squared_difference": lambda x, y: losses.squared_error(x, y),
    "math.divide_no_nan": lambda x, y: ops.where(relation("==", y, ZERO), ZERO, div(x, y)),
    "clip_by_value": lambda t, clip_value_min, clip_value_max: _clip(
        t, clip_value_min, clip_value_max
    ),
    "constant convert_to_tensor": common.converted,
    "identity": common.copied,
    "size": lambda x, /: ops.count(x),
    "transpose": lambda x, /: apply("transpose", x),
    "one_hot": lambda indices, depth: ops.one_hot(indices),
    "boolean_mask": lambda tensor, mask: apply("selected", tensor, mask),
}
_KERAS: Rows = {
    **_SHARED,
    **_ARRAYS,
    **unary("relu softplus"),
    "softmax": _SOFTMAX["softmax"],
    "clip": _clip,
    "sum": _reduction("sum"),
    "mean": _reduction("mean"),
    "max": _reduction("amax"),
    "min": _reduction("amin"),
}
_BACKEND: Rows = {
    **_KERAS,
    **_picked("pow"),
    "switch": common.ENTRYWISE["where"],
    "flatten": lambda x: layout.flatten(x),
    "constant": common.converted,
    "epsilon": lambda: common.tenth_to(7),
    "floatx": lambda: text("float32"),
}
_OPS: Rows = {
    **_KERAS,
    **_picked("add subtract multiply divide where"),
    **unary("log1p expm1"),
    "power": common.ENTRYWISE["pow"],
    "convert_to_tensor": common.converted,
}
_NN_LOSSES: Rows = {
    "l2_loss": lambda t: div(ops.reduce("sum", square(t)), TWO),
    "sigmoid_cross_entropy_with_logits": lambda labels, logits: losses.logistic(logits, labels),
    "weighted_cross_entropy_with_logits": lambda labels, logits, pos_weight: losses.logistic(
        logits, labels, pos_weight
    ),
    "softmax_cross_entropy_with_logits": lambda labels, logits: losses.soft_cross_entropy(
        logits, labels
    ),
    "sparse_softmax_cross_entropy_with_logits": lambda labels, logits: losses.cross_entropy(
        logits, labels
    ),
}
_KERAS_LOSSES: Rows = {
    "mean_squared_error mse MSE": _last_axis_mean(losses.squared_error),
    "mean_absolute_error mae MAE": _last_axis_mean(losses.absolute_error),
    "log_cosh logcosh": _last_axis_mean(lambda f, y: log(apply("cosh", minus(f, y)))),
    "huber": lambda y_true, y_pred, delta=ONE: ops.reduce(
        "mean", losses.huber(minus(y_pred, y_true), delta), -1
    ),
}

FUNCTION_ROWS = {
    **spelled(_TENSORFLOW, "tensorflow"),
    **spelled(_BACKEND, "keras.backend"),
    **spelled(_OPS, "keras.ops"),
}
LOSS_ROWS = {**spelled(_NN_LOSSES, "tensorflow.nn"), **spelled(_KERAS_LOSSES, "keras.losses")}
