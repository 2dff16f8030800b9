"""Several classes, with a column of scores for each. Exported objectives carry a copy of this."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.errors import LossError
from symloss.integrations.criterion import Criterion, Floats
from symloss.integrations.steps import Pair, Rule
from symloss.integrations.vectors import balancing_probabilities


class OneAgainstRest:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules, self.scale = rules, min(rule.scale for rule in rules)
        self.leaf = rules[0].leaf
        self.start = np.array([rule.start for rule in rules])
        self.explanation = f"Each class is trained against the rest. {rules[0].explanation}"

    def __call__(self, scores: Floats) -> Pair:
        pairs = [rule(column) for rule, column in zip(self.rules, scores.T, strict=True)]
        gradients, curvatures = zip(*pairs, strict=True)
        return np.array(gradients).T, np.array(curvatures).T

    def concern(self) -> str | None:
        return next(filter(None, (rule.concern() for rule in self.rules)), None)


class Softmax:
    """A loss of the true class's probability, through that class's log-odds against the rest.

    `rule` steps a margin for positive labels. As all the columns move at once, the curvature is
    multiplied by `damping`.
    """

    scale = 1.0

    def __init__(self, rule: Rule, labels: Floats, counts: Floats, damping: float) -> None:
        self.rule, self.own, self.damping = rule, places(labels), damping
        logs = np.log(np.maximum(counts / counts.sum(), 1e-15))
        self.start = logs - logs.mean()
        self.explanation = f"The classes' probabilities are a softmax. {rule.explanation}"

    def __call__(self, scores: Floats) -> Pair:
        odds, shares = log_odds(scores, self.own, np.float32)
        slope, bend = self.rule(odds)
        gradient, bend, pull = shares * -slope, bend * self.damping, np.abs(slope) * self.damping
        curvature = np.abs(shares * (pull + (bend - pull) * shares))
        gradient.ravel()[self.own], curvature.ravel()[self.own] = slope, bend
        return gradient.T, curvature.T

    def concern(self) -> str | None:
        return None


def places(labels: ArrayLike) -> NDArray[np.intp]:
    """Where each row's own class is, in flattened scores that have a row for each class."""
    classes = np.asarray(labels, np.intp)
    return classes * len(classes) + np.arange(len(classes))


def log_odds(scores: Floats, own: NDArray[np.intp], dtype: type = float) -> Pair:
    """Of each row's class, and each other class's share of the rest, with a row for each class."""
    others: Floats = np.array(scores.T, dtype, order="C")
    odds, others.ravel()[own] = others.ravel()[own], -np.inf
    greatest = others.max(0)
    others -= greatest
    total = np.exp(others, out=others).sum(0)
    others /= total
    return odds - greatest - np.log(total), others


def class_probabilities(criterion: Criterion, scores: Floats, softmax: bool) -> Floats:
    """The class probabilities under which the scores have the least expected loss."""
    scores = np.asarray(scores, float)
    if not criterion.has_probabilities and not softmax:
        raise LossError(criterion.why_no_probabilities)
    if criterion.shape.kind == "vector":
        chances = balancing_probabilities(criterion, scores)
    elif scores.ndim == 1:
        chance = criterion.probability(scores)
        return np.column_stack([1 - chance, chance])
    elif softmax:  # Each is inversely proportional to the slope in that class's softmax output.
        every = (places(np.full(len(scores), k)) for k in range(scores.shape[1]))
        odds = np.column_stack([log_odds(scores, own)[0] for own in every]).clip(-60, 60)
        chances = 1 / (
            np.cosh(odds / 2) ** 2 * np.abs(criterion.code.gradient(1.0, odds)).clip(1e-200)
        )
    else:
        chances = criterion.probability(scores) + 1e-300
    return np.asarray(chances / chances.sum(1, keepdims=True))
