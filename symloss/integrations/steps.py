"""The gradient and the curvature that a booster is handed, chosen by the shape of the loss.

A leaf moves by -sum(gradient)/sum(curvature), and needs some curvature to exist at all. The true
second derivative serves only where it is positive and changes slowly, so the other rules put a
stand-in in its place. Exported objectives carry a copy of this module.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symloss.integrations.criterion import Criterion, Floats

Pair = tuple[Floats, Floats]
_OVERSHOOT = math.exp(0.7)  # The factor that both libraries' Poisson objectives use.


class Rule:
    """How to step towards these targets. `scale` is the typical distance at the start."""

    explanation: str
    start: Any
    scale = 1.0
    # If far rows have almost no curvature, the ordinary rows' worth that a leaf should have.
    leaf: float | None = None

    def __init__(self, criterion: Criterion, target: Floats, weight: Floats | None) -> None:
        self.criterion, self.code, self.shape = criterion, criterion.code, criterion.shape
        self.target, self.weight = target, weight
        self.prepare()

    def prepare(self) -> None:
        raise NotImplementedError

    def __call__(self, scores: Floats) -> Pair:
        """New arrays, without the weights."""
        raise NotImplementedError

    def concern(self) -> str | None:
        """What the user should know about the rounds so far."""
        return None

    def _derivatives(self, scores: Floats) -> Any:
        """In float32, which is all that the libraries keep of them."""
        self.target = self.target.astype(np.float32, copy=False)
        return self.code.derivatives(self.target, scores.astype(np.float32, copy=False))


class SquareRule(Rule):
    explanation = "The loss is quadratic, so each step is the residual, with a curvature of 1."

    def prepare(self) -> None:
        self.target = self.target + self.shape.valley[0]
        self.start = float(np.average(self.target, weights=self.weight))
        if 0 < (spread := float(self.target.std())) < 1e-4:  # Otherwise it is the built-in one.
            self.scale = spread

    def __call__(self, scores: Floats) -> Pair:
        gradient = np.empty(scores.shape, np.float32)
        self.target = self.target.astype(scores.dtype, copy=False)
        return np.subtract(scores, self.target, gradient), np.ones_like(gradient)


class NewtonRule(Rule):
    explanation = "The loss is smooth and strictly convex, so the curvature is the true L''."

    def prepare(self) -> None:
        self.start = self.criterion.best_constant(self.target, self.weight)
        self.factor, rows = 1.0, len(self.target)
        mean = np.average(np.abs(self.code.hessian(self.target, self.start)), weights=self.weight)
        if self.shape.kind == "margin":  # A booster's defaults suit the logistic loss.
            self.factor = 0.25 / float(self.code.hessian(1.0, 0.0))
        elif 0 < mean < min(0.05, 50 / rows):  # Too little for the leaves, in all the data.
            self.factor = 1 / float(mean)
        if self.shape.overshoots:
            self.explanation += " It is doubled, because a full step overshoots on large targets."

    def __call__(self, scores: Floats) -> Pair:
        gradient, curvature = self._derivatives(scores)
        if self.shape.kind == "general":
            np.abs(curvature, out=curvature)
        if self.shape.overshoots:
            curvature *= _OVERSHOOT
        if self.factor != 1:
            gradient *= self.factor
            curvature *= self.factor
        return gradient, curvature


class BoundedRule(Rule):
    """For labels. A row may ask for a step of at most `stride`."""

    def prepare(self) -> None:
        criterion, threshold = self.criterion, self.criterion.threshold
        self.stride = stride(criterion) / (2 if self.shape.corners else 1)
        self.start = threshold - 1e-6  # Off a kink there, so that a tie counts as an error.
        slope, bend = map(float, self.code.derivatives(1.0, self.start))
        usual = max(abs(bend), abs(slope) / self.stride) or 1.0
        self.factor = 0.25 / usual  # A booster's defaults suit the logistic loss.
        # A kink's curvature is all at one point, so it is shared out among the rows.
        self.least = usual * (0.5 if self.shape.corners else 1e-12)
        if criterion.has_probabilities:
            best = criterion.best_constant(self.target, self.weight)
            self.start = float(np.clip(best, threshold - self.stride, threshold + self.stride))
        self.explanation = (
            "The loss is not smooth and strictly convex, so the curvature is |L''|, raised where "
            f"a step would be longer than {self.stride:.3g}."
        )

    def __call__(self, scores: Floats) -> Pair:
        gradient, hessian = self._derivatives(scores)
        curvature = np.maximum(np.abs(hessian), np.abs(gradient) / self.stride)
        return gradient * self.factor, curvature.clip(self.least, 1e6 / self.factor) * self.factor


def stride(criterion: Criterion) -> float:
    """Twice the margin at which the slope has halved. For the logistic loss it is about 2."""
    margins = np.append(-1e-6, np.geomspace(1e-4, 1e4, 400))
    slopes = criterion.code.gradient(1.0, criterion.threshold + margins)
    margin = margins[(slopes > slopes[0] / 2).argmax()]
    return 2 * float(margin) if margin > 1e-4 else 2.0
