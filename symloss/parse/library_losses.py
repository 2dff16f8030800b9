"""The losses that libraries ship, as functions from trees to trees.

Each is the loss before any reduction, with the prediction first. Classes lie along the last axis.
"""

from __future__ import annotations

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.tree import Node, apply, number
from symloss.parse import operations as ops
from symloss.parse.functions import (
    ONE,
    TWO,
    ZERO,
    add,
    choice,
    div,
    exp,
    log,
    log1p,
    minus,
    mul,
    negative,
    relation,
    square,
)


def reduced(losses: Node, reduction: str) -> Node:
    if reduction not in ("none", "sum", "mean"):
        raise LossError(f"The reduction is 'none', 'sum' or 'mean', not {reduction!r}.")
    return losses if reduction == "none" else ops.reduce(reduction, losses)


def weighted(losses: Node, weight: Node | None) -> Node:
    return losses if weight is None else mul(weight, losses)


def hinge(x: Node) -> Node:
    return apply("max", ZERO, x)


def absolute_error(prediction: Node, target: Node) -> Node:
    return apply("abs", minus(prediction, target))


def squared_error(prediction: Node, target: Node) -> Node:
    return square(minus(prediction, target))


def huber(residual: Node, delta: Node) -> Node:
    size = apply("abs", residual)
    linear = mul(delta, minus(size, div(delta, TWO)))
    return choice(relation("<=", size, delta), div(square(residual), TWO), linear)


def smooth_l1(residual: Node, beta: Node) -> Node:
    size = apply("abs", residual)
    if rational(beta) == 0:
        return size
    quadratic = div(square(residual), mul(TWO, beta))
    return choice(relation("<", size, beta), quadratic, minus(size, div(beta, TWO)))


def binary_cross_entropy(probability: Node, target: Node) -> Node:
    positive = ops.xlogy(target, probability)
    return negative(add(positive, ops.xlogy(minus(ONE, target), minus(ONE, probability))))


def logistic(logit: Node, target: Node, positive_weight: Node | None = None) -> Node:
    """The binary cross-entropy of sigmoid(logit)."""
    if positive_weight is None:
        return minus(log1p(exp(logit)), mul(target, logit))
    positive = mul(positive_weight, target, log1p(exp(negative(logit))))
    return add(positive, mul(minus(ONE, target), log1p(exp(logit))))


def negative_log_likelihood(log_probabilities: Node, labels: Node) -> Node:
    return negative(ops.pick(log_probabilities, labels))


def cross_entropy(logits: Node, labels: Node, smoothing: Node = ZERO) -> Node:
    """`smoothing` is the share of the target that is spread evenly over the classes."""
    total = ops.reduce("logsumexp", logits, -1)
    chosen = ops.pick(logits, labels)
    if smoothing == ZERO:
        return minus(total, chosen)
    spread = mul(smoothing, ops.reduce("mean", logits, -1))
    return minus(total, add(mul(minus(ONE, smoothing), chosen), spread))


def soft_cross_entropy(logits: Node, probabilities: Node) -> Node:
    return negative(ops.reduce("sum", mul(probabilities, ops.log_softmax(logits)), -1))


def kl_divergence(log_prediction: Node, target: Node, log_target: bool = False) -> Node:
    """The term of each entry."""
    if log_target:
        return mul(exp(target), minus(target, log_prediction))
    return minus(ops.xlogy(target, target), mul(target, log_prediction))


def poisson(prediction: Node, target: Node, is_log: bool, eps: Node = ZERO) -> Node:
    if is_log:
        return minus(exp(prediction), mul(target, prediction))
    return minus(prediction, mul(target, log(prediction if eps == ZERO else add(prediction, eps))))


def gaussian(mean: Node, target: Node, variance: Node, with_constant: bool) -> Node:
    terms = [log(variance), div(square(minus(mean, target)), variance)]
    if with_constant:
        terms.append(log(mul(TWO, Node("pi"))))
    return div(add(*terms), TWO)


def hinge_embedding(distance: Node, sign: Node, margin: Node) -> Node:
    far = choice(relation("!=", sign, ONE), hinge(minus(margin, distance)), ZERO)
    return add(choice(relation("!=", sign, number(-1)), distance, ZERO), far)


def cosine_embedding(a: Node, b: Node, sign: Node, margin: Node) -> Node:
    cosine = ops.cosine_similarity(a, b)
    return choice(relation(">", sign, ZERO), minus(ONE, cosine), hinge(minus(cosine, margin)))


def triplet(anchor: Node, near: Node, far: Node, margin: Node, order: Node, eps: Node) -> Node:
    closer = minus(ops.distance(anchor, near, order, eps), ops.distance(anchor, far, order, eps))
    return hinge(add(closer, margin))
