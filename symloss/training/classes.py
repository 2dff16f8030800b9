"""The rules for a column of scores for each class."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from symloss.training.criterion import Criterion
from symloss.training.curvature import Pair, Rule
from symloss.training.probabilities import class_scores, log_odds, matrix_blocks, own_entries
from symloss.training.samples import Floats


class OneAgainstRest(Rule):
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules, self.scale = rules, min(rule.scale for rule in rules)
        self.leaf_rows = rules[0].leaf_rows
        self.start = np.array([rule.start for rule in rules])
        self.explanation = f"Each class is trained against the rest. {rules[0].explanation}"

    def __call__(self, scores: Floats) -> Pair:
        pairs = [rule(column) for rule, column in zip(self.rules, scores.T, strict=True)]
        gradients, curvatures = zip(*pairs, strict=True)
        return np.array(gradients).T, np.array(curvatures).T


class SoftmaxRule(Rule):
    """A loss of the true class's probability, through that class's log-odds against the rest.

    `rule` steps a margin for positive labels. As all the columns move at once, the curvature is
    multiplied by `damping`.
    """

    def __init__(self, rule: Rule, labels: Floats, counts: Floats, damping: float) -> None:
        self.rule, self.own, self.damping = rule, own_entries(labels), damping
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


class VectorRule(Rule):
    """A loss of all the classes' scores. Each gets its slope, and its entry of the Hessian.

    `damping` is as for a softmax, or None if two classes share one score.
    """

    def __init__(
        self, criterion: Criterion, labels: Floats, counts: Floats, damping: float | None
    ) -> None:
        self.code, self.facts, self.labels = criterion.code, criterion.facts, labels.astype(np.intp)
        every, start = np.arange(len(counts)), np.zeros(len(counts))
        # A booster's defaults suit the softmax, whose curvature at the start is (K - 1)/K^2.
        usual = self._derivatives(np.tile(start, (len(every), 1)), every)[1].mean() or 1.0
        self.factor, self.damping = (len(every) - 1) / len(every) ** 2 / usual, damping
        self.explanation = "The curvature is the diagonal of the Hessian."
        if self.facts.curved:
            for _ in range(200):
                slopes, bends = self._derivatives(np.tile(start, (len(every), 1)), every)
                start -= np.clip(counts @ slopes / (counts @ bends + 1e-300) / 2, -0.5, 0.5)
        else:
            self.explanation += " It is raised where a step would be long."
        self.start = start[1] - start[0] if damping is None else start

    def __call__(self, scores: Floats) -> Pair:
        gradient, curvature = self._derivatives(class_scores(scores), self.labels)
        if self.damping is None:  # Each of the two columns takes half of a step.
            gradient, curvature = (gradient[:, 1] - gradient[:, 0]) / 2, curvature.mean(1)
        return gradient * self.factor, curvature * (self.factor * (self.damping or 1))

    def _derivatives(self, scores: Floats, labels: NDArray[np.intp]) -> Pair:
        gradient, curvature = np.empty_like(scores), np.empty_like(scores)
        for rows in matrix_blocks(scores):
            _, gradient[rows], hessian = self.code.evaluate(scores[rows], labels[rows])
            curvature[rows] = np.abs(np.diagonal(hessian, axis1=1, axis2=2))
        if not self.facts.curved:
            curvature = np.maximum(curvature, np.abs(gradient) / (1 if self.facts.corners else 2))
        # A kink's curvature is all at one point, so it is shared out among the rows.
        return gradient, curvature + (0.5 if self.facts.corners else 1e-12)
