"""Every function and constant that a formula may name, written in the tree's own operations.

Adding a shorthand is one line of `FUNCTIONS`. Its lambda's parameters are the arguments that it
takes, by position or by name; one whose name starts with `condition` takes a condition.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache, partial

from symloss.errors import LossError
from symloss.formula.tree import INFINITY, RELATIONS, TRUE, Node, apply, number
from symloss.functions import FUNCTIONS as DEFINED
from symloss.functions import indexed

ZERO, ONE, TWO = number(0), number(1), number(2)
FALSE, E, NONE = Node("false"), Node("e"), Node("none")
MINUS_INFINITY = apply("neg", INFINITY)

CONSTANTS = {
    "pi": Node("pi"),
    "e": E,
    "E": E,
    "True": TRUE,
    "False": FALSE,
    **dict.fromkeys(("oo", "inf", "Inf", "infty", "infinity", "Infinity"), INFINITY),
}


def is_condition(node: Node) -> bool:
    return node.op in RELATIONS or node.op in ("and", "or", "not", "true", "false")


def joined(op: str, *args: Node) -> Node:
    """The operation on two or more arguments, or else the only argument."""
    return Node(op, args) if len(args) > 1 else args[0]


def negative(x: Node) -> Node:
    return number(-x.value) if isinstance(x.value, Fraction) and x.value > 0 else apply("neg", x)


def power(base: Node, exponent: Node) -> Node:
    return exp(exponent) if base.op == "e" else apply("pow", base, exponent)


def logical(op: str, *conditions: Node) -> Node:
    """`and` or `or`, without the parts that change nothing."""
    neutral = TRUE if op == "and" else FALSE
    parts = [part for c in conditions for part in (c.args if c.op == op else (c,))]
    return joined(op, *([part for part in parts if part.op != neutral.op] or [neutral]))


def relation(op: str, left: Node, right: Node) -> Node:
    """A comparison. One against an infinity is settled here, since every formula is finite."""
    if order := _infinite(left) - _infinite(right):
        return TRUE if order // abs(order) in RELATIONS[op] else FALSE
    return apply(op, left, right)


def choice(condition: Node, x: Node, y: Node) -> Node:
    return apply("piecewise", x, condition, *(y.args if y.op == "piecewise" else (y, TRUE)))


def _infinite(x: Node) -> int:
    return (x.op == "oo") - (x.op == "neg" and x.args[0].op == "oo")


def _clip(x: Node, min: Node = NONE, max: Node = NONE) -> Node:
    if min is max is NONE:
        raise LossError("clip needs a bound, as in clip(r, -1, 1) or clip(r, min=0).")
    if min is not NONE and _infinite(min) >= 0:
        x = apply("max", x, min)
    return apply("min", x, max) if max is not NONE and _infinite(max) <= 0 else x


def _heaviside(x: Node, at_zero: Node = NONE) -> Node:
    if at_zero is NONE:
        raise LossError(
            "Conventions differ on the step's value at 0. Give it, as in Heaviside(r, 1/2)."
        )
    return choice(apply("<", x, ZERO), ZERO, choice(apply("==", x, ZERO), at_zero, ONE))


def _softplus(x: Node, beta: Node = NONE) -> Node:
    return log1p(exp(x)) if beta is NONE else div(log1p(exp(mul(beta, x))), beta)


def _leaky_relu(x: Node, negative_slope: Node = NONE) -> Node:
    if negative_slope is NONE:
        raise LossError("Libraries differ on the slope. Give it, as in leaky_relu(r, 0.01).")
    return choice(apply(">", x, ZERO), x, mul(negative_slope, x))


def log1p(x: Node) -> Node:
    return log(add(ONE, x))


def minus(x: Node, y: Node) -> Node:
    return add(x, negative(y))


def square(x: Node) -> Node:
    return power(x, TWO)


add, mul, div = (partial(apply, op) for op in ("add", "mul", "div"))
exp, log, sqrt, lgamma = (partial(apply, op) for op in ("exp", "log", "sqrt", "lgamma"))


def _logarithm(x: Node) -> Node:
    return lgamma(*x.args) if x.op == "gamma" else log(x)


def _normal_cdf(x: Node) -> Node:
    return div(apply("erfc", div(negative(x), sqrt(TWO))), TWO)


def _unary(op: str) -> Callable[[Node], Node]:
    return lambda x: apply(op, x)


def _of_order(name: str, order: Node, x: Node) -> Node:
    orders = indexed(name)
    if order.op != "number" or order.value not in orders:
        raise LossError(f"The order of {name} must be a whole number from 0 to {max(orders)}.")
    return apply(orders[int(order.value)].name, x)


def _comparison(op: str) -> Callable[[Node, Node], Node]:
    return lambda x, y: relation(op, x, y)


FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{op: _unary(op) for op in ("abs", "sign", "sqrt")},
    **{word: _unary(name) for name, f in DEFINED.items() for word in (name, *f.aliases)},
    "polygamma": lambda k, x: _of_order("polygamma", k, x),
    "besseli": lambda n, x: _of_order("besseli", n, x),
    "max": lambda x, y, *more: apply("max", x, y, *more),
    "min": lambda x, y, *more: apply("min", x, y, *more),
    "log": lambda x, base=E: _logarithm(x) if base.op == "e" else div(log(x), log(base)),
    "ln": _logarithm,
    "lbeta": lambda a, b: add(lgamma(a), lgamma(b), negative(lgamma(add(a, b)))),
    "normal_cdf": _normal_cdf,
    "log_normal_cdf": lambda x: log(_normal_cdf(x)),
    "log1mexp": lambda x: log(minus(ONE, exp(negative(apply("abs", x))))),
    "erfcx": lambda x: mul(exp(square(x)), apply("erfc", x)),
    "i0e": lambda x: mul(exp(negative(apply("abs", x))), apply("i0", x)),
    "i1e": lambda x: mul(exp(negative(apply("abs", x))), apply("i1", x)),
    "log1p": log1p,
    "log2": lambda x: div(log(x), log(TWO)),
    "log10": lambda x: div(log(x), log(number(10))),
    "expm1": lambda x: minus(exp(x), ONE),
    "exp2": lambda x: power(TWO, x),
    "pow": power,
    "square": square,
    "rsqrt": lambda x: div(ONE, sqrt(x)),
    "reciprocal": lambda x: div(ONE, x),
    "hypot": lambda x, y: sqrt(add(square(x), square(y))),
    "sigmoid": lambda x: div(ONE, add(ONE, exp(negative(x)))),
    "logsigmoid": lambda x: negative(log1p(exp(negative(x)))),
    "logit": lambda x: log(div(x, minus(ONE, x))),
    "logaddexp": lambda x, y: log(add(exp(x), exp(y))),
    "softplus": _softplus,
    "relu": lambda x: apply("max", ZERO, x),
    "leaky_relu": _leaky_relu,
    "elu": lambda x, alpha=ONE: choice(apply(">", x, ZERO), x, mul(alpha, minus(exp(x), ONE))),
    "cbrt": lambda x: mul(apply("sign", x), power(apply("abs", x), number(Fraction(1, 3)))),
    "clip": _clip,
    "clamp_min": lambda x, min: _clip(x, min=min),
    "clamp_max": lambda x, max: _clip(x, max=max),
    "zeros_like": lambda x: ZERO,
    "ones_like": lambda x: ONE,
    "tensor": lambda x: x,
    "stop_gradient": lambda x: apply("stop_gradient", x) if x.symbols() else x,
    "atanh": lambda x: div(log(div(add(ONE, x), minus(ONE, x))), TWO),
    "acosh": lambda x: log(add(x, sqrt(minus(square(x), ONE)))),
    "sec": lambda x: div(ONE, apply("cos", x)),
    "csc": lambda x: div(ONE, apply("sin", x)),
    "cot": lambda x: div(apply("cos", x), apply("sin", x)),
    "csch": lambda x: div(ONE, apply("sinh", x)),
    "coth": lambda x: div(ONE, apply("tanh", x)),
    "where": choice,
    "indicator": lambda condition: choice(condition, ONE, ZERO),
    "Heaviside": _heaviside,
    "Rational": lambda p, q: div(p, q),
    **{
        name: _comparison(op)
        for name, op in zip(("Lt", "Le", "Gt", "Ge", "Eq", "Ne"), RELATIONS, strict=True)
    },
    "And": lambda condition, *conditions: logical("and", condition, *conditions),
    "Or": lambda condition, *conditions: logical("or", condition, *conditions),
    "Not": lambda condition: apply("not", condition),
    "ITE": lambda condition, condition_if, condition_else: logical(
        "or",
        logical("and", condition, condition_if),
        logical("and", apply("not", condition), condition_else),
    ),
}
_SPELLINGS = {
    "abs": "Abs fabs absolute",
    "max": "Max maximum fmax",
    "min": "Min minimum fmin",
    "sign": "sgn",
    "pow": "power Pow",
    "clip": "clamp clip_by_value",
    "sigmoid": "expit",
    "logsigmoid": "log_sigmoid log_expit",
    "relu": "ReLU",
    "lbeta": "betaln",
    "normal_cdf": "ndtr",
    "log_normal_cdf": "log_ndtr",
    "log2": "log_2",
    "log10": "log_10",
    "Heaviside": "heaviside",
    "And": "logical_and",
    "Or": "logical_or",
    "Not": "logical_not",
    "acosh": "arccosh",
    "atanh": "arctanh",
}
FUNCTIONS |= {other: FUNCTIONS[name] for name in _SPELLINGS for other in _SPELLINGS[name].split()}

# Without a bracket these are no names. Others, such as gamma and i0, are then parameters.
RESERVED = FUNCTIONS.keys() - {"gamma", *(f.name for f in indexed("besseli").values())}

_KEYWORDS = {"a_min": "min", "a_max": "max"}

NUMBER_NEEDED = (
    "A number is needed here, not a condition. For 1 where it holds and 0 elsewhere, "
    "write indicator(condition)."
)
ONE_SAMPLE = "Write the loss of one sample, without the sum or the mean."
CONDITION_NEEDED = "A condition such as r > 0 is needed here, not a number."


@cache
def signature(name: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[name])


def bind(
    name: str, takes: inspect.Signature, args: Sequence[Node], named: Mapping[str, Node]
) -> inspect.BoundArguments:
    """Match arguments to parameters, and check that each is of the kind it should be."""
    try:
        bound = takes.bind(*args, **named)
    except TypeError as error:
        usage = ", ".join(
            "..." if p.kind is p.VAR_POSITIONAL else p.name for p in takes.parameters.values()
        )
        raise LossError(f"Wrong arguments for {name}({usage}): {error}.") from None
    for parameter, given in bound.arguments.items():
        wanted = parameter.startswith("condition")
        for arg in given if isinstance(given, tuple) else (given,):
            if is_condition(arg) != wanted:
                problem = CONDITION_NEEDED if wanted else NUMBER_NEEDED
                raise LossError(f"Wrong argument '{parameter}' of {name}. {problem}")
    return bound


def call(name: str, args: Sequence[Node], named: Mapping[str, Node] | None = None) -> Node:
    keywords = {_KEYWORDS.get(key, key): value for key, value in (named or {}).items()}
    bound = bind(name, signature(name), args, keywords)
    return FUNCTIONS[name](*bound.args, **bound.kwargs)
