"""Rough bounds on a formula, to notice a presumption that would leave it no value."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce

from symloss.formula.constants import rational
from symloss.formula.tree import Node

Bounds = tuple[float, float]

ANY: Bounds = (-math.inf, math.inf)
NONNEGATIVE: Bounds = (0, math.inf)


def enclosure(node: Node, names: Mapping[str, Bounds]) -> Bounds:
    """Closed bounds, up to rounding. Nothing is proved from them."""
    if (value := rational(node)) is not None:
        return (float(value), float(value)) if abs(value) < 1e300 else ANY
    if node.op == "symbol":
        return names.get(str(node.value), ANY)
    is_square = node.op == "pow" and (rational(node.args[1]) or 1) % 2 == 0
    if is_square or node.op in ("abs", "sqrt", "exp", "norm", "pi", "e"):
        return NONNEGATIVE
    parts = [enclosure(arg, names) for arg in node.args]
    match node.op:
        case "neg":
            return -parts[0][1], -parts[0][0]
        case "add":
            return sum(lower for lower, _ in parts), sum(upper for _, upper in parts)
        case "mul":
            return reduce(_product, parts)
        case "div":
            return _product(parts[0], _same_sign(parts[1]))
        case "sum":
            return _same_sign(parts[0])
        case "mean" | "named" | "index":
            return parts[0]
    return ANY


def _product(one: Bounds, other: Bounds) -> Bounds:
    corners = [a * b if a and b else 0 for a in one for b in other]
    return min(corners), max(corners)


def _same_sign(bounds: Bounds) -> Bounds:
    return 0 if bounds[0] >= 0 else -math.inf, 0 if bounds[1] <= 0 else math.inf


def bounds_from(name: str, conditions: Sequence[Node]) -> Bounds:
    """What comparisons of the name with numbers leave."""
    lower, upper = ANY
    for condition in conditions:
        on_left = condition.args[0].value == name
        least, greatest = enclosure(condition.args[on_left], {})
        if on_left == condition.op.startswith("<"):
            upper = min(upper, greatest)
        else:
            lower = max(lower, least)
    return lower, upper
