"""Python's operators on trees, as they act on arrays."""

from __future__ import annotations

import ast

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.tree import OPPOSITES, TRUE, Node, apply
from symloss.parse import operations as ops
from symloss.parse.functions import (
    FALSE,
    ONE,
    ZERO,
    is_condition,
    logical,
    negative,
    power,
    relation,
)
from symloss.parse.libraries.binding import numeric
from symloss.parse.libraries.layout import is_selection
from symloss.parse.values import is_numeric

_RELATIONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_REFUSALS = {
    ast.FloorDiv: "There is no floor division; to divide, write /.",
    ast.Mod: "There is no remainder operator.",
    ast.BitXor: "In Python, ^ is not a power. Write **.",
}


def constant(holds: bool) -> Node:
    return TRUE if holds else FALSE


def number_of(value: Node) -> Node:
    return ops.as_number(numeric(value))


def truthiness(value: Node) -> Node:
    """The condition that `if value:` tests."""
    if value.op in ("none", "text", "tuple"):
        return constant(bool(value.value or value.args))
    return ops.as_condition(numeric(value))


def conjuncts(condition: Node, holds: bool) -> list[Node]:
    """That it holds, or that it fails, as single comparisons where that can be done."""
    if condition.op == "not":
        return conjuncts(condition.args[0], not holds)
    if condition.op == ("and" if holds else "or"):
        return [part for arg in condition.args for part in conjuncts(arg, holds)]
    if holds:
        return [condition]
    if condition.op in OPPOSITES:
        return [apply(OPPOSITES[condition.op], *condition.args)]
    return [apply("not", condition)]


def binary(operator: ast.operator, left: Node, right: Node) -> Node:
    both_conditions = is_condition(left) and is_condition(right)
    match operator:
        case ast.BitAnd() | ast.BitOr():
            parts = (ops.as_condition(numeric(side)) for side in (left, right))
            return logical("and" if isinstance(operator, ast.BitAnd) else "or", *parts)
        case ast.BitXor() if both_conditions:
            return ops.logical_xor(left, right)
        case ast.Mult() if both_conditions:
            return logical("and", left, right)
        case ast.Add() if both_conditions:
            raise LossError(
                "For arrays, + of two conditions is 'or'. Write |, or convert to float."
            )
    x, y = number_of(left), number_of(right)
    match operator:
        case ast.Add():
            return _extended("add", x, y)
        case ast.Sub():
            return _extended("add", x, negative(y))
        case ast.Mult():
            return _extended("mul", x, y)
        case ast.Div():
            return apply("div", x, y)
        case ast.Pow():
            return power(x, y)
        case ast.MatMult():
            return apply("matmul", x, y)
    raise LossError(_REFUSALS.get(type(operator), "This operator has no meaning in a loss."))


def _extended(op: str, left: Node, right: Node) -> Node:
    """a + b + c is one sum, as in a typed formula, so that a long one is not deep."""
    return apply(op, *(left.args if left.op == op else (left,)), right)


def unary(operator: ast.unaryop, x: Node) -> Node:
    match operator:
        case ast.USub():
            return x.args[0] if x.op == "neg" else negative(number_of(x))
        case ast.UAdd():
            return number_of(x)
    return apply("not", truthiness(x))


def compare(operator: ast.cmpop, left: Node, right: Node) -> Node:
    if isinstance(operator, ast.In | ast.NotIn):
        if right.op != "tuple":
            raise LossError("After 'in', list the values in brackets.")
        found = logical("or", *(compare(ast.Eq(), left, each) for each in right.args))
        return found if isinstance(operator, ast.In) else apply("not", found)
    is_identity = isinstance(operator, ast.Is | ast.IsNot)
    if is_identity or not (is_numeric(left) and is_numeric(right)):
        settled = {side.op for side in (left, right)} & {"none", "text", "true", "false"}
        if not settled or not (is_identity or isinstance(operator, ast.Eq | ast.NotEq)):
            raise LossError("This comparison cannot be followed.")
        return constant((left == right) == isinstance(operator, ast.Is | ast.Eq))
    if left.op in ("size", "len") and right == ZERO and not is_selection(left):
        left = ONE  # No array is empty.
    found = relation(_RELATIONS[type(operator)], number_of(left), number_of(right))
    return found if (holds := truth(found)) is None else constant(holds)
