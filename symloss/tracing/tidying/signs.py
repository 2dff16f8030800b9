"""The signs that are plain from how a tree is written."""

from __future__ import annotations

from symloss.formula.tree import Node
from symloss.parse.functions import (
    TWO,
    ZERO,
)
from symloss.tracing.trees import (
    is_constant,
    literal,
)


def is_never_negative(node: Node) -> bool:
    """A bare symbol is a length."""
    if node.op in ("add", "mul", "div"):
        return all(map(is_never_negative, node.args))
    if node.op == "over":
        return node.value != "logsumexp" and is_never_negative(node.args[2])
    if node.op == "piecewise":
        return all(map(is_never_negative, node.args[::2]))
    if node.op == "pow":
        return node.args[1] == TWO or is_never_negative(node.args[0])
    value = literal(node)
    return (
        node.op in ("abs", "sqrt", "exp", "oo", "bound", "symbol") if value is None else value >= 0
    )


def is_positive(node: Node) -> bool:
    if node.op == "add":
        return is_never_negative(node) and any(map(is_positive, node.args))
    return node.op == "exp" or (is_constant(node) and is_never_negative(node) and node != ZERO)
