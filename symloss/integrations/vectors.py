"""A loss of a whole vector of class scores. Exported objectives carry a copy of this module."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from symloss.integrations.criterion import Criterion, Floats
from symloss.integrations.steps import Pair

_ENTRIES = 1 << 17  # How many entries of the rows' K by K matrices are held at a time.


class Joint:
    """Each column gets its own slope, and its entry on the diagonal of the Hessian."""

    scale = 1.0

    def __init__(
        self, criterion: Criterion, labels: Floats, counts: Floats, damping: float
    ) -> None:
        self.code, self.shape, self.labels = criterion.code, criterion.shape, labels.astype(np.intp)
        every, start = np.arange(len(counts)), np.zeros(len(counts))
        # A booster's defaults suit the softmax, whose curvature at the start is (K - 1)/K^2.
        usual = self._derivatives(np.tile(start, (len(every), 1)), every)[1].mean() or 1.0
        self.factor, self.damping = (len(every) - 1) / len(every) ** 2 / usual, damping
        for _ in range(200 * self.shape.curved):
            slopes, bends = self._derivatives(np.tile(start, (len(every), 1)), every)
            start -= np.clip(counts @ slopes / (counts @ bends + 1e-300) / 2, -0.5, 0.5)
        self.start = start if damping else start[1] - start[0]
        self.explanation = "The curvature is the diagonal of the Hessian" + (
            "." if self.shape.curved else ", raised where a step would be long."
        )

    def __call__(self, scores: Floats) -> Pair:
        gradient, curvature = self._derivatives(as_columns(scores), self.labels)
        if scores.ndim == 1:  # Each of the two columns takes half of a step.
            return (gradient[:, 1] - gradient[:, 0]) * self.factor / 2, curvature.mean(
                1
            ) * self.factor
        return gradient * self.factor, curvature * (self.factor * self.damping)

    def concern(self) -> str | None:
        return None

    def _derivatives(self, scores: Floats, labels: NDArray[np.intp]) -> Pair:
        gradient, curvature = np.empty_like(scores), np.empty_like(scores)
        for rows in _blocks(scores):
            _, gradient[rows], hessian = self.code.evaluate(scores[rows], labels[rows])
            curvature[rows] = np.abs(np.diagonal(hessian, axis1=1, axis2=2))
        if not self.shape.curved:
            curvature = np.maximum(curvature, np.abs(gradient) / (1 if self.shape.corners else 2))
        # A kink's curvature is all at one point, so it is shared out among the rows.
        return gradient, curvature + (0.5 if self.shape.corners else 1e-12)


def as_columns(scores: Floats) -> Floats:
    """With two classes a booster keeps one score, which is the difference between theirs."""
    return np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else scores


def balancing_probabilities(criterion: Criterion, scores: Floats) -> Floats:
    """For each row, the probabilities under which the expected gradient is nearest to 0."""
    scores = as_columns(scores)
    chances, classes = np.empty_like(scores), range(scores.shape[1])
    for rows in _blocks(scores):
        slopes = np.stack([criterion.code.gradient(scores[rows], k) for k in classes], axis=2)
        # The last equation says that they add up to 1.
        system = np.concatenate([slopes, np.ones_like(slopes[:, :1])], axis=1)
        chances[rows] = np.linalg.pinv(system)[:, :, -1]
    return chances.clip(1e-300)


def _blocks(scores: Floats) -> list[slice]:
    size = max(_ENTRIES // scores.shape[1] ** 2, 1)
    return [slice(first, first + size) for first in range(0, len(scores), size)]
