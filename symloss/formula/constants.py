"""The exact value of a formula that is plain arithmetic on numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction

from symloss.formula.tree import RELATIONS, Node, number

_ARITHMETIC: dict[str, Callable[..., Fraction]] = {
    "add": lambda *terms: sum(terms, Fraction(0)),
    "mul": lambda *factors: math.prod(factors, start=Fraction(1)),
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "abs": abs,
    "max": max,
    "min": min,
}


def combine(op: str, values: Sequence[Fraction]) -> Fraction | None:
    """The operation on these numbers, if arithmetic gives it."""
    if op not in _ARITHMETIC or (op == "pow" and values[1].denominator > 1):
        return None
    try:
        return _ARITHMETIC[op](*values)
    except ZeroDivisionError:
        return None


def rational(node: Node) -> Fraction | None:
    """The formula's value, or None. It must be within the limits on size."""
    if isinstance(node.value, Fraction):
        return node.value
    values = []
    for arg in node.args:
        if (value := rational(arg)) is None:
            return None
        values.append(value)
    return combine(node.op, values)


def with_exact_decimals(node: Node) -> Node:
    """With each rounded decimal of a result as the number that it spells."""
    if node.op == "decimal":
        return number(Fraction(str(node.value)))
    return Node(node.op, tuple(map(with_exact_decimals, node.args)), node.value)


def truth(condition: Node) -> bool | None:
    """Whether a condition holds, if comparing rational numbers settles it."""
    if condition.op == "not":
        inner = truth(condition.args[0])
        return None if inner is None else not inner
    if condition.op in ("and", "or"):
        parts, decisive = set(map(truth, condition.args)), condition.op == "or"
        return decisive if decisive in parts else None if None in parts else not decisive
    if condition.op not in RELATIONS:
        return {"true": True, "false": False}.get(condition.op)
    left, right = map(rational, condition.args)
    if left is None or right is None:
        return None
    return (left > right) - (left < right) in RELATIONS[condition.op]
