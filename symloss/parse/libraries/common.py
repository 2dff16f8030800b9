"""Rows that NumPy, PyTorch, JAX and TensorFlow all have, each under its own names."""

from __future__ import annotations

from fractions import Fraction

from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number
from symloss.parse import operations as ops
from symloss.parse.functions import NONE, ONE, ZERO, add, div, logical, minus, mul, power, relation
from symloss.parse.libraries.binding import Row, Rows
from symloss.parse.libraries.layout import cast, ranked
from symloss.parse.values import number_type


def tenth_to(digits: int) -> Node:
    return number(Fraction(1, 10**digits))


def binary(op: str) -> Row:
    return lambda x, y, /: apply(op, x, y)


def comparison(op: str) -> Row:
    return lambda x, y, /: relation(op, x, y)


def connective(op: str) -> Row:
    return lambda x, y, /: logical(op, ops.as_condition(x), ops.as_condition(y))


def reduction(op: str) -> Row:
    return lambda x, /, axis=None, *, keepdims=False: ops.reduce(op, x, axis, keepdims)


def same(x: Node, /) -> Node:
    return x


def copied(x: Node, /) -> Node:
    """Equal to x but another object, so that changing it in place leaves x alone."""
    return Node(x.op, x.args, x.value)


def converted(x: Node, /, dtype: Node | None = None) -> Node:
    return x if dtype is None or dtype.op == "none" else cast(x, dtype)


def filled(value: Node) -> Row:
    """`zeros(x.shape)` broadcasts just as the number does, and so does a label for each row."""

    def row(shape: Node, dtype: Node = NONE) -> Node:
        are_labels = number_type(dtype) == "int" and shape.op in ("len", "size")
        if shape.op != "shape" and shape not in (ONE, apply("tuple")) and not are_labels:
            raise LossError("Give the shape of an input, or use zeros_like or ones_like.")
        return value

    return row


def vector_product(a: Node, b: Node, /) -> Node:
    return apply("dot", ranked(a, 1), ranked(b, 1))


ENTRYWISE: Rows = {
    "add": lambda x, y, /: add(x, y),
    "subtract": lambda x, y, /: minus(x, y),
    "multiply": lambda x, y, /: mul(x, y),
    "divide": lambda x, y, /: div(x, y),
    "negative": lambda x, /: apply("neg", x),
    "pow": lambda x, y, /: power(x, y),
    "maximum": binary("max"),
    "minimum": binary("min"),
    "less": comparison("<"),
    "less_equal": comparison("<="),
    "greater": comparison(">"),
    "greater_equal": comparison(">="),
    "not_equal": comparison("!="),
    "logical_and": connective("and"),
    "logical_or": connective("or"),
    "logical_not": lambda condition, /: apply("not", condition),
    "where": lambda condition, x, y, /: ops.where(condition, x, y),
    "zeros_like": lambda x, /: ZERO,
    "ones_like": lambda x, /: ONE,
    "matmul": binary("matmul"),
}
OVER_ALL: Rows = {
    "any": lambda condition, /: relation(">", ops.reduce("sum", condition), ZERO),
    "all": lambda condition, /: relation("==", ops.reduce("sum", apply("not", condition)), ZERO),
}
