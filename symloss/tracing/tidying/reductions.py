"""The rules for reductions: a sum against a one-hot is a subscript, and shifts come outside."""

from __future__ import annotations

from fractions import Fraction

from symloss.formula.tree import TRUE, Node
from symloss.parse.functions import (
    ZERO,
    logical,
)
from symloss.tracing.symbolic.axes import fresh_index
from symloss.tracing.tidying.polynomials import Product, summands, total, without
from symloss.tracing.tidying.rewriting import (
    ABSENT,
    assuming,
    cases,
    conjuncts,
    make,
    replaced,
    rule_for,
    with_index,
)
from symloss.tracing.trees import (
    WHOLE_NUMBERS,
    free_indices,
    is_constant,
    literal,
    size_of,
)


@rule_for("over")
def _over(node: Node) -> Node:
    (index, condition, body), op = node.args, str(node.value)
    if body.op == "piecewise" and body.args[2] == ABSENT.get(op):
        body, condition = body.args[0], make("and", condition, body.args[1])
    body = assuming(body, condition)
    if op == "sum":
        return _sum_over(index, condition, body)
    if index not in free_indices(body) and condition == TRUE and op in ("max", "min", "mean"):
        return body
    if op == "logsumexp":
        shift = {term: c for term, c in summands(body).items() if index not in free_indices(term)}
        if shift and len(shift) < len(summands(body)):
            rest = make("add", body, make("neg", total(shift)))
            return make("add", make("over", index, condition, rest, value=op), total(shift))
    return _reduction(op, index, condition, body)


def _sum_over(index: Node, condition: Node, body: Node) -> Node:
    for equation in conjuncts(condition):
        if (position := _equated(index, equation)) is not None:
            return replaced(cases(condition, body, ZERO), index, position)
    outer = [c for c in conjuncts(condition) if index not in free_indices(c)]
    if outer:
        inner = logical("and", *(c for c in conjuncts(condition) if c not in outer))
        return cases(logical("and", *outer), _sum_over(index, inner, body), ZERO)
    if body == ZERO or (condition == TRUE and index not in free_indices(body)):
        return make("mul", size_of(index), body)
    constant, varying = Product.of(body).split(is_constant)
    summand = cases(condition, varying.tree, ZERO)
    return make("mul", constant.tree, _reduction("sum", index, TRUE, summand))


def _equated(index: Node, condition: Node) -> Node | None:
    """The label, or the index that stays on the axis, that the condition says the index equals."""
    if condition.op != "==" or index not in condition.args:
        return None
    other = condition.args[condition.args[0] == index]
    if other.op == "bound" or (other.op == "add" and other.args[0].op == "bound"):
        start, *offset = other.args if other.op == "add" else (other,)
        ends = make("add", size_of(index), *(make("neg", u) for u in (size_of(start), *offset)))
        room = [literal(u) for u in (ends, *offset)]
        return other if all(value is not None and value >= 0 for value in room) else None
    is_label = other.op == "entry" and other.value == WHOLE_NUMBERS
    return other if other == ZERO or (is_label and index not in free_indices(other)) else None


def _reduction(op: str, index: Node, condition: Node, body: Node) -> Node:
    over = Node("over", (index, condition, body), op)
    first = fresh_index(size_of(index), list(free_indices(over)))
    return over if first == index else with_index(over, first)


def as_mean(node: Node, below: list[Node]) -> tuple[Node, Node] | None:
    """If a sum is divided by its length: the mean, and what is left of the divisor."""
    if node.op != "over" or node.value not in ("sum", "mean") or node.args[1] != TRUE:
        return None
    index, _, body = node.args
    if node.value == "sum" and size_of(index) in below:
        left = Product(Fraction(1), without(below, size_of(index)), [])
        return Node("over", node.args, "mean"), left.tree
    inner = as_mean(body, below)
    return inner and (Node("over", (index, TRUE, inner[0]), node.value), inner[1])


def as_logsumexp(node: Node) -> Node | None:
    """The logarithm of a sum of exponentials over an axis."""
    if node.op != "over" or node.value != "sum":
        return None
    index, condition, body = node.args
    if body.op == "piecewise" and body.args[2] == ZERO:
        body, condition = body.args[0], body.args[1]
    exponent = body.args[0] if body.op == "exp" else as_logsumexp(body)
    return exponent and make("over", index, condition, exponent, value="logsumexp")


@rule_for("written_out")
def _written_out(node: Node) -> Node:
    return node.args[0]
