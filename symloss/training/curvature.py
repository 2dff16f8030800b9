"""The gradient and the curvature that a booster is handed.

A leaf moves by -sum(gradient)/sum(curvature). The true second derivative serves only where it is
positive and changes slowly. The rules here are for the losses that the libraries have built in,
whose models they reproduce, and for labels. `trust_region` has the rule for all other losses.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symloss.training.criterion import Criterion
from symloss.training.line_search import downhill_distance
from symloss.training.probabilities import has_probabilities
from symloss.training.samples import Floats, Samples
from symloss.training.start import best_constant

Pair = tuple[Floats, Floats]
OVERSHOOT = 0.7  # Both libraries' Poisson objectives limit a step by this.
LOGISTIC_CURVATURE = 0.25  # At 0. A booster's defaults for classes suit it.


class Rule:
    """How to step from some scores towards the targets."""

    explanation: str
    start: Any  # A score, or one for each column.
    scale = 1.0  # How far the scores are from the best ones at the start.
    leaf_rows: float | None = None  # The rows that a leaf needs, if the defaults are too few.

    def __call__(self, scores: Floats) -> Pair:
        """The gradient and the curvature, as new arrays, without the weights."""
        raise NotImplementedError


class SquareRule(Rule):
    explanation = "The loss is quadratic, so each step is the residual, with a curvature of 1."

    def __init__(self, criterion: Criterion, samples: Samples) -> None:
        self.best = samples.target + criterion.facts.valley[0]
        self.start = samples.mean(self.best)
        if 0 < (spread := float(self.best.std())) < 1e-4:  # Otherwise it is the built-in one.
            self.scale = spread

    def __call__(self, scores: Floats) -> Pair:
        gradient = np.empty(scores.shape, np.float32)
        self.best = self.best.astype(scores.dtype, copy=False)
        return np.subtract(scores, self.best, gradient), np.ones_like(gradient)


class NewtonRule(Rule):
    """For the losses of generalised linear models, and others of labels that are as smooth."""

    def __init__(self, criterion: Criterion, samples: Samples) -> None:
        self.code, self.facts = criterion.code, criterion.facts
        self.target = samples.target.astype(np.float32)  # The libraries keep no more digits.
        self.start, self.factor = best_constant(criterion, samples), 1.0
        if self.facts.kind == "margin":
            self.factor = LOGISTIC_CURVATURE / float(self.code.hessian(1.0, 0.0))
        else:
            mean = samples.mean(np.abs(self.code.hessian(samples.target, self.start)))
            if 0 < mean < min(0.05, 50 / len(self.target)):  # Too little to fill the leaves.
                self.factor = 1 / mean
        self.explanation = "The curvature is the true |L''|, as in Newton's method."
        if self.facts.overshoots:
            self.explanation += " It is doubled, because a full step overshoots on large targets."

    @np.errstate(all="ignore")
    def is_stable(self) -> bool:
        """It is not if many rows ask for a huge first step, as tiny targets do of a gamma model."""
        slopes, bends = self.code.derivatives(self.target, self.start)
        return self.facts.overshoots or bool(np.mean(np.abs(slopes / bends) > 20) < 0.05)

    def __call__(self, scores: Floats) -> Pair:
        single = scores.astype(np.float32, copy=False)
        gradient, curvature = self.code.derivatives(self.target, single)
        if self.facts.kind != "margin":
            np.abs(curvature, out=curvature)
        if self.facts.overshoots:
            curvature *= math.exp(OVERSHOOT)
        if self.factor != 1:
            gradient *= self.factor
            curvature *= self.factor
        return gradient, curvature


class LabelRule(Rule):
    """Newton's method in a trust region of a fixed radius, since labels have no scale to learn."""

    def __init__(self, criterion: Criterion, samples: Samples) -> None:
        self.code, self.target = criterion.code, samples.target.astype(np.float32)
        threshold, has_kinks = criterion.threshold, bool(criterion.facts.corners)
        self.radius = label_radius(criterion) / (2 if has_kinks else 1)
        self.start = threshold - 1e-6  # Off a kink there, so that a tie counts as an error.
        slope, bend = map(float, self.code.derivatives(1.0, self.start))
        usual = max(abs(bend), abs(slope) / self.radius) or 1.0
        self.factor = LOGISTIC_CURVATURE / usual
        # A kink's curvature is all at one point, so it is shared out among the rows.
        self.least = usual * (0.5 if has_kinks else 1e-12)
        if has_probabilities(criterion):
            best = best_constant(criterion, samples)
            self.start = float(np.clip(best, threshold - self.radius, threshold + self.radius))
        self.explanation = (
            f"The curvature is |L''|, raised where a step would be longer than {self.radius:.3g}."
        )

    def __call__(self, scores: Floats) -> Pair:
        single = scores.astype(np.float32, copy=False)
        gradient, hessian = self.code.derivatives(self.target, single)
        curvature = np.maximum(np.abs(hessian), np.abs(gradient) / self.radius)
        return gradient * self.factor, curvature.clip(self.least, 1e6 / self.factor) * self.factor


def label_radius(criterion: Criterion) -> float:
    """How far an undecided row is from a good score. For the logistic loss it is about 2."""
    undecided = np.array([criterion.threshold - 1e-6])
    distance = downhill_distance(lambda move: criterion.code.gradient(1.0, undecided + move))
    return distance if distance > 1e-4 else 2.0  # A kink at the threshold gives no scale.
