"""The operations that compute: entry by entry, along axes, and products of arrays.

What an operation makes of numbers is defined in `symloss.parse`, which pasted code shares.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from symloss.formula.tree import RELATIONS, TRUE, Node, apply
from symloss.parse import functions, operations
from symloss.parse.functions import ONE, ZERO, div, exp, minus, mul, relation
from symloss.parse.operations import as_condition, as_number
from symloss.tracing.symbolic.arrays import Array, common_shape, entrywise, lift
from symloss.tracing.symbolic.axes import UNIT, Axis, Positions, reduce_over
from symloss.tracing.symbolic.indexing import expand_dims

Axes = int | Sequence[int] | None  # None is all of them.
Rule = Callable[..., Node]


def on_numbers(rule: Rule) -> Callable[..., Array]:
    """The operation on arrays that applies a rule to their entries, with conditions as 1 and 0."""
    return partial(entrywise, lambda *entries: rule(*map(as_number, entries)))


def _on_conditions(rule: Rule) -> Callable[..., Array]:
    return partial(entrywise, lambda *entries: rule(*map(as_condition, entries)))


def _is_finite(x: Node) -> Node:
    return relation("==", apply("add", apply("is_nan", x), apply("is_infinite", x)), ZERO)


def _nan_to_num(
    x: Array, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Array:
    if posinf is not None and posinf == neginf:
        x = where(ENTRYWISE["isinf"](x), posinf, x)
    return where(ENTRYWISE["isnan"](x), nan or 0, x)


def under_each_name(table: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """A table whose keys list several names, with a row for each name."""
    return {name: operation for names, operation in table.items() for name in names.split()}


_COMPARISONS = (
    "lt less",
    "le less_equal",
    "gt greater",
    "ge greater_equal",
    "eq equal",
    "ne not_equal",
)

# By the names that PyTorch, JAX and NumPy give them.
ENTRYWISE = {
    name: on_numbers(rule) for name, rule in functions.FUNCTIONS.items()
} | under_each_name(
    {
        "add add_any": on_numbers(functions.add),
        "sub subtract": on_numbers(minus),
        "mul multiply": on_numbers(mul),
        "div divide true_divide": on_numbers(div),
        "neg negative": on_numbers(functions.negative),
        "float_power": on_numbers(functions.power),
        "logistic": on_numbers(functions.FUNCTIONS["sigmoid"]),
        "xlogy": on_numbers(operations.xlogy),
        "xlog1py": on_numbers(lambda x, y: operations.xlogy(x, functions.add(ONE, y))),
        "where": partial(entrywise, operations.where),
        "and bitwise_and logical_and": _on_conditions(partial(apply, "and")),
        "or bitwise_or logical_or": _on_conditions(partial(apply, "or")),
        "not bitwise_not logical_not invert": _on_conditions(partial(apply, "not")),
        "xor bitwise_xor logical_xor": _on_conditions(operations.logical_xor),
        "isnan": on_numbers(partial(apply, "is_nan")),
        "isinf": on_numbers(partial(apply, "is_infinite")),
        "isfinite": on_numbers(_is_finite),
        "nan_to_num": _nan_to_num,
        "is_finite": partial(entrywise, lambda _: TRUE),  # JAX's own check in a logsumexp.
        "copy clone positive real conj conjugate": lambda x, *_, **__: lift(x),
        "stop_gradient": partial(entrywise, partial(apply, "stop_gradient")),
        **{
            names: on_numbers(partial(relation, op))
            for names, op in zip(_COMPARISONS, RELATIONS, strict=True)
        },
    }
)
add, subtract, multiply, divide, where, stop_gradient = (
    ENTRYWISE[name] for name in ("add", "sub", "mul", "div", "where", "stop_gradient")
)


def clamp(x: Array, lower: Any = None, upper: Any = None) -> Array:
    x = x if lower is None else on_numbers(operations.clamp)(x, lower)
    return x if upper is None else on_numbers(lambda u, b: operations.clamp(u, None, b))(x, upper)


def converted(x: Array, source: str, target: str) -> Array:
    """A change between the kinds of number: float, int and bool."""
    if target == "bool":
        return entrywise(as_condition, x)
    if (source, target) == ("float", "int"):
        return on_numbers(partial(apply, "whole_part"))(x)
    return entrywise(as_number, x)


def _listed(x: Array, axes: Axes) -> list[int]:
    if axes is None or not x.rank:
        return list(range(x.rank))
    return sorted(axis % x.rank for axis in ([axes] if isinstance(axes, int) else axes))


def reduce(op: str, x: Array, axes: Axes = None, keepdims: bool = False) -> Array:
    """`op` is sum, prod, max, min or logsumexp."""
    gone = _listed(x, axes)
    kept = [k for k in range(x.rank) if keepdims or k not in gone]

    def entry(outer: Positions) -> Node:
        def term(inner: Positions) -> Node:
            positions = dict(zip([*kept, *gone], [*outer, *inner], strict=True))
            return as_number(x.at([positions[k] for k in range(x.rank)]))

        return reduce_over(op, [x.shape[k] for k in gone], term, outer)

    return Array([UNIT if k in gone else x.shape[k] for k in kept], entry)


def count(x: Array, axes: Axes = None) -> Array:
    """How many entries lie along the axes, which depends on the data if a mask selected them."""
    return reduce("sum", Array([x.shape[k] for k in _listed(x, axes)], lambda _: ONE))


def mean(x: Array, axes: Axes = None, keepdims: bool = False) -> Array:
    return divide(reduce("sum", x, axes, keepdims), count(x, axes))


def variance(x: Array, axes: Axes = None, keepdims: bool = False, correction: float = 0) -> Array:
    squares = ENTRYWISE["square"](subtract(x, mean(x, axes, keepdims=True)))
    return divide(reduce("sum", squares, axes, keepdims), subtract(count(x, axes), correction))


def norm(x: Array, order: float = 2, axes: Axes = None, keepdims: bool = False) -> Array:
    size = ENTRYWISE["abs"](x)
    if abs(order) == float("inf"):
        return reduce("max" if order > 0 else "min", size, axes, keepdims)
    if order == 0:
        return reduce("sum", ENTRYWISE["ne"](x, 0), axes, keepdims)
    total = reduce("sum", ENTRYWISE["pow"](size, order), axes, keepdims)
    return ENTRYWISE["pow"](total, divide(1, order))


def anywhere(x: Array, axes: Axes = None, keepdims: bool = False) -> Array:
    return ENTRYWISE["gt"](reduce("sum", entrywise(as_condition, x), axes, keepdims), 0)


def everywhere(x: Array, axes: Axes = None, keepdims: bool = False) -> Array:
    return ENTRYWISE["not"](anywhere(ENTRYWISE["not"](x), axes, keepdims))


def log_softmax(x: Array, axis: Axes) -> Array:
    return subtract(x, reduce("logsumexp", x, axis, keepdims=True))


def softmax(x: Array, axis: Axes) -> Array:
    return entrywise(exp, log_softmax(x, axis))


def cumulative_sum(x: Array, axis: int, reverse: bool = False) -> Array:
    k = axis % x.rank

    def entry(p: Positions) -> Node:
        def term(inner: Positions) -> Node:
            is_reached = relation(">=" if reverse else "<=", inner[0], p[k])
            return operations.where(is_reached, x.at([*p[:k], *inner, *p[k + 1 :]]), ZERO)

        return reduce_over("sum", [x.shape[k]], term, p)

    return Array(x.shape, entry)


def contract(operands: Sequence[tuple[Array, Sequence[Any]]], result: Sequence[Any]) -> Array:
    """Einstein summation: each operand comes with a name for each axis, as does the result."""
    axes: dict[Any, Axis] = {}
    for x, names in operands:
        for name, axis in zip(names, x.shape, strict=True):
            (axes[name],) = common_shape([axes.get(name, UNIT)], [axis])
    summed = [name for name in axes if name not in result]

    def entry(outer: Positions) -> Node:
        def term(inner: Positions) -> Node:
            positions = dict(zip([*result, *summed], [*outer, *inner], strict=True))
            factors = (x.at([positions[name] for name in names]) for x, names in operands)
            return mul(ONE, *map(as_number, factors))

        return reduce_over("sum", [axes[name] for name in summed], term, outer)

    return Array([axes[name] for name in result], entry)


def matmul(a: Array, b: Array) -> Array:
    def named(x: Array, own: list[str]) -> tuple[Array, list[Any]]:
        return x, ["inner"] if x.rank == 1 else [*range(2 - x.rank, 0), *own]

    operands = [named(a, ["row", "inner"]), named(b, ["inner", "column"])]
    kept = [name for name, x in (("row", a), ("column", b)) if x.rank > 1]
    return contract(operands, [*range(2 - max(a.rank, b.rank), 0), *kept])


def distances(a: Array, b: Array, order: float = 2) -> Array:
    """Between each row of one matrix and each row of another."""
    return norm(subtract(expand_dims(a, -2), expand_dims(b, -3)), order, -1)
