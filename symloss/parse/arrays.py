"""The functions of vectors and matrices. Their names are free for parameters, unlike the others."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence

from symloss.errors import LossError
from symloss.formula.tree import INFINITY, REDUCTIONS, TRUE, Node, apply, number
from symloss.parse.functions import FALSE, NONE, TWO, add, bind, div, minus, mul, negative

MISPLACED_FOR = "A 'for' belongs directly inside sum, mean, prod, max, min, logsumexp or norm."

ALL = apply("slice", NONE, NONE)
_LAST = number(-1)
_KEYWORDS = {"dim": "axis", "keepdim": "keepdims", "p": "ord", "num_classes": "size"}


def _call(op: str, x: Node, **options: Node) -> Node:
    given = {name: value for name, value in options.items() if value is not NONE}
    return apply(op, x, *(Node("keyword", (value,), name) for name, value in given.items()))


def _reduction(op: str) -> Callable[..., Node]:
    return lambda x, axis=NONE, keepdims=NONE: _call(op, x, axis=axis, keepdims=keepdims)


def _norm(x: Node, ord: Node = NONE, axis: Node = NONE, keepdims: Node = NONE) -> Node:
    if ord == INFINITY:
        return _call("amax", apply("abs", x), axis=axis, keepdims=keepdims)
    return _call("norm", x, ord=ord, axis=axis, keepdims=keepdims)


def _cosine(a: Node, b: Node, axis: Node = _LAST) -> Node:
    lengths = mul(_norm(a, axis=axis), _norm(b, axis=axis))
    return div(_call("sum", mul(a, b), axis=axis), lengths)


def _distances(a: Node, b: Node, ord: Node = NONE) -> Node:
    return _norm(
        minus(apply("index", a, ALL, NONE, ALL), apply("index", b, NONE, ALL, ALL)), ord, TWO
    )


FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{op: _reduction(op) for op in REDUCTIONS},
    "norm": _norm,
    "softmax": lambda x, axis=NONE: _call("softmax", x, axis=axis),
    "log_softmax": lambda x, axis=NONE: _call("log_softmax", x, axis=axis),
    "dot": lambda a, b: apply("dot", a, b),
    "outer": lambda a, b: apply("outer", a, b),
    "matmul": lambda a, b: apply("matmul", a, b),
    "transpose": lambda x: apply("transpose", x),
    "diag": lambda x: apply("diag", x),
    "trace": lambda x: apply("sum", apply("diag", x)),
    "onehot": lambda label, size=NONE: apply("onehot", label),
    "len": lambda x: apply("len", x),
    "size": lambda x, axis=NONE: _call("size", x, axis=axis),
    "arange": lambda stop: apply("arange", stop),
    "normalize": lambda x, ord=NONE, axis=_LAST: div(x, _norm(x, ord, axis, TRUE)),
    "cosine_similarity": _cosine,
    "cdist": _distances,
    "add": lambda a, b: add(a, b),
    "sub": lambda a, b: minus(a, b),
    "mul": lambda a, b: mul(a, b),
    "div": lambda a, b: div(a, b),
    "neg": negative,
}
_SPELLINGS = {
    "sum": "reduce_sum",
    "mean": "reduce_mean",
    "amax": "max reduce_max",
    "amin": "min reduce_min",
    "logsumexp": "reduce_logsumexp",
    "log_softmax": "logsoftmax",
    "norm": "vector_norm",
    "dot": "inner vdot",
    "onehot": "one_hot",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
}
FUNCTIONS |= {other: FUNCTIONS[name] for name in _SPELLINGS for other in _SPELLINGS[name].split()}


def call(name: str, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
    """The tree of a call of one of `FUNCTIONS`, with arguments by position and by name."""
    options = {_KEYWORDS.get(key, key): value for key, value in named.items()}
    keep = options.pop("keepdims", FALSE)
    if keep not in (TRUE, FALSE):
        raise LossError("keepdims is True or False.")
    if keep == TRUE:  # `bind` takes only numbers for arguments that are not conditions.
        options["keepdims"] = number(1)
    bound = bind(name, inspect.signature(FUNCTIONS[name]), args, options).arguments
    if "keepdims" in bound:
        bound["keepdims"] = TRUE
    node = FUNCTIONS[name](**bound)
    generators = [arg for arg in (*args, *named.values()) if arg.op == "for"]
    if generators and (node.op not in REDUCTIONS or [*node.args[:1]] != generators):
        raise LossError(MISPLACED_FOR)
    return node
