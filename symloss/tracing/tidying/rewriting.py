"""Applying the rules: to a new node, to a whole tree, and after a substitution."""

from __future__ import annotations

from collections.abc import Callable

from symloss.formula.tree import INFINITY, RELATIONS, TRUE, Node
from symloss.parse.functions import (
    FALSE,
    MINUS_INFINITY,
    ZERO,
)
from symloss.tracing.symbolic.axes import fresh_index
from symloss.tracing.trees import (
    free_indices,
    is_constant,
    rebuilt,
    size_of,
)

Rule = Callable[[Node], Node]

INFINITIES = (INFINITY, MINUS_INFINITY)
# The term that takes no part in each reduction. It is kept as the last of two cases.
ABSENT = {"sum": ZERO, "max": MINUS_INFINITY, "logsumexp": MINUS_INFINITY, "min": INFINITY}
_RULES: dict[str, Rule] = {}


def rule_for(*ops: str) -> Callable[[Rule], Rule]:
    """Marks the function that tidies a node with one of these operations."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def tidy(tree: Node) -> Node:
    return rebuilt(tree, simplified)


def make(op: str, *args: Node, value: str | None = None) -> Node:
    """An operation on tidy trees, itself tidied."""
    return simplified(Node(op, args, value))


def cases(condition: Node, then: Node, otherwise: Node) -> Node:
    return make("piecewise", then, condition, otherwise, TRUE)


def simplified(node: Node) -> Node:
    """A node whose operands are tidy."""
    if not node.args:
        return node
    if node.op not in ("piecewise", "over", "tuple", "and", "or", "not"):
        for k, arg in enumerate(node.args):
            if arg.op == "piecewise" and _moves_outside(node, k):
                branches = ((*node.args[:k], b, *node.args[k + 1 :]) for b in arg.args[::2])
                return cases(
                    arg.args[1], *(simplified(Node(node.op, b, node.value)) for b in branches)
                )
        if any(arg.op == "nan" for arg in node.args):
            return Node("nan") if node.op not in RELATIONS else TRUE if node.op == "!=" else FALSE
    return _RULES[node.op](node) if node.op in _RULES else node


def _moves_outside(node: Node, k: int) -> bool:
    """Whether the cases in one operand are better taken before the operation."""
    branches, others = node.args[k].args[::2], node.args[:k] + node.args[k + 1 :]
    if node.op == "entry" or any(b in INFINITIES or b.op == "nan" for b in branches):
        return True
    return all(map(is_constant, (*branches, *others)))


def replaced(node: Node, old: Node, new: Node) -> Node:
    """With a tree in place of an index or a condition, wherever that still has its meaning."""
    if node == old:
        return new
    if node.op == "over":
        if node.args[0] in free_indices(old):
            return node
        if node.args[0] in free_indices(new):
            node = with_index(node, fresh_index(size_of(node.args[0]), [node, new]))
    args = tuple(replaced(arg, old, new) for arg in node.args)
    return node if args == node.args else simplified(Node(node.op, args, node.value))


def with_index(over: Node, index: Node) -> Node:
    return Node("over", tuple(replaced(arg, over.args[0], index) for arg in over.args), over.value)


def conjuncts(condition: Node) -> tuple[Node, ...]:
    return () if condition == TRUE else condition.args if condition.op == "and" else (condition,)


def assuming(node: Node, condition: Node) -> Node:
    for known in conjuncts(condition):
        node = replaced(replaced(node, known, TRUE), make("not", known), FALSE)
    return node


def unstopped(tree: Node) -> Node:
    if tree.op == "stop_gradient":
        return tree.args[0]
    args = tuple(map(unstopped, tree.args))
    return tree if args == tree.args else simplified(Node(tree.op, args, tree.value))
