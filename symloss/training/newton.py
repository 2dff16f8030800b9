"""Fitting a linear model with one output, by Newton's method with the loss's corners rounded."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from symloss.errors import LossError
from symloss.training.criterion import Criterion
from symloss.training.design import Design
from symloss.training.samples import Floats, Samples, typical_size

MOST_DENSE = 300  # Up to this many coefficients, a solver keeps a whole Hessian.
ROUNDINGS = 10.0 ** -np.arange(1, 8)  # The widths over which corners are rounded, in turn.


class Solution(NamedTuple):
    point: Floats
    iterations: int
    converged: bool


class Newton:
    def __init__(self, design: Design, samples: Samples, alpha: float, max_iter: int) -> None:
        self.matrix, self.penalty, self.max_iter = design.matrix, design.penalty(alpha), max_iter
        self.target, self.weight = samples.target, samples.weights

    def solve(
        self, criterion: Criterion, corners: list[Floats], point: Floats, roundings: Floats
    ) -> Solution:
        """Descend from a point, through each rounding. `corners` are scores, one for each row."""
        scale = 1.0  # How far the scores may have to move.
        if criterion.facts.kind != "margin" and not criterion.has_link:
            scale = typical_size(self.matrix @ point - self.target, 0.75)
        widths = _widths(criterion, bool(corners), roundings * scale)
        corners = corners or [self.target + criterion.facts.valley[0]]
        counts, trend = [], np.zeros_like(point)
        for width in widths:
            rounded, before = _Rounded(criterion, self.target, corners, width), point
            # Once the rows at the corners are settled, the best point moves in step with the width.
            point = min(point, point + trend, key=partial(self._total, rounded))
            point, count = self._descend(rounded, point, scale)
            trend = (point - before) / 10
            counts.append(count)
        was_settled = len(counts) > 1 and np.abs(self.matrix @ trend).max() < 1e-5 * scale
        return Solution(point, sum(counts), counts[-1] < self.max_iter or was_settled)

    def _total(self, rounded: _Rounded, point: Floats) -> float:
        losses = rounded.evaluate(self.matrix @ point)[0]
        return float(losses @ self.weight + self.penalty @ point**2)

    def _descend(self, rounded: _Rounded, start: Floats, scale: float) -> tuple[Floats, int]:
        """Newton's method in a trust region, on the step from `start` in units of `scale`."""
        matrix, penalty = self.matrix, self.penalty
        before = rounded.evaluate(matrix @ start)
        if not np.isfinite(before[:2]).all():
            raise LossError(
                f"{rounded.criterion.facts.label} overflows on these targets. Rescale them."
            )
        size = scale * (np.abs(before[1]) @ self.weight + 2 * penalty @ np.abs(start)) or 1.0

        @lru_cache(2)
        def state(key: bytes) -> tuple[float, Floats, Floats]:
            point = start + scale * np.frombuffer(key)
            value, slope, bend = rounded.evaluate(matrix @ point)
            with np.errstate(all="ignore"):
                change = (value - before[0]) @ self.weight + penalty @ (point**2 - start**2)
                gradient = matrix.T @ (slope * self.weight) + 2 * penalty * point
                bend = np.nan_to_num(bend, posinf=0, neginf=0) * self.weight
            if not np.isfinite(change + gradient.sum()):
                return np.inf, np.zeros_like(point), np.zeros_like(bend)
            return float(change / size), gradient * scale / size, bend

        def hessian(step: Floats) -> Any:
            bend = state(step.tobytes())[2]
            rows = slice(None) if bend.all() else np.flatnonzero(bend)  # Few, for a kinked loss.
            product = matrix[rows].T @ (matrix[rows] * bend[rows, None])
            bends, axes = np.linalg.eigh((product + np.diag(2 * penalty)) * scale**2 / size)
            bends = np.abs(bends)  # The dogleg needs them positive.
            return (axes * bends.clip(1e-13 * max(bends.max(), 1))) @ axes.T

        def hessian_times(step: Floats, vector: Floats) -> Any:
            product = matrix.T @ (state(step.tobytes())[2] * (matrix @ vector))
            return (product + 2 * penalty * vector) * scale**2 / size

        method: dict[str, Any] = {"method": "dogleg", "hess": hessian}
        if len(start) > MOST_DENSE:
            method = {"method": "trust-krylov", "hessp": hessian_times}
        found = np.errstate(all="ignore")(minimize)(
            lambda step: state(step.tobytes())[:2],
            np.zeros_like(start),
            jac=True,
            options={"gtol": 1e-11, "maxiter": self.max_iter, "max_trust_radius": 1e12},
            **method,
        )
        best = found.x
        # Near the minimum, rounding hides any fall in the total, but the gradient still shows it.
        if "hess" in method and abs(last := np.linalg.solve(hessian(best), found.jac)).max() < 1e-5:
            best = min(best, best - last, key=lambda step: np.abs(state(step.tobytes())[1]).max())
        return start + scale * best, found.nit


def _widths(criterion: Criterion, has_corners: bool, widths: Floats) -> list[float]:
    """The roundings to descend through, from the widest."""
    facts = criterion.facts
    if has_corners:  # They must not overlap.
        return list(widths * min(1, 0.4 * np.diff(facts.corners).min(initial=np.inf) / widths[0]))
    if facts.kind != "residual" or not (facts.convex and facts.lipschitz):
        return [0.0]
    # From far enough away, a smooth valley is as sharp as a corner.
    slope, bend = (
        criterion.code.gradient(-facts.valley[0], widths),
        criterion.code.hessian(-facts.valley[0], 0.0),
    )
    return [*widths[2 * slope < bend * widths], 0.0]


class _Rounded(NamedTuple):
    """A loss that is a cubic within `width` of each corner, so that its slope is continuous."""

    criterion: Criterion
    target: Floats
    corners: Sequence[Floats]
    width: float

    def evaluate(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        evaluate, width = self.criterion.code.evaluate, self.width
        value, slope, bend = evaluate(self.target, scores)
        if not width:
            return value, slope, bend
        for corner in self.corners:
            rows = np.flatnonzero(np.abs(scores - corner) < width)
            (v0, s0, _), (v1, s1, _) = (
                evaluate(self.target[rows], corner[rows] + side) for side in (-width, width)
            )
            t, chord = (scores[rows] - corner[rows]) / width, (v1 - v0) / (2 * width)
            square, cube = (s1 - s0) / 4, (s0 + s1) / 4 - chord / 2
            value[rows] = (v0 + v1) / 2 + width * (chord * t + (t * t - 1) * (square + cube * t))
            slope[rows] = chord + 2 * square * t + cube * (3 * t * t - 1)
            bend[rows] = (2 * square + 6 * cube * t) / width
        return value, slope, bend
