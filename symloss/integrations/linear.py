"""Linear models under any loss, with an L2 penalty. This needs only NumPy and SciPy."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import minimize

from symloss import reading
from symloss.errors import LossError
from symloss.integrations.criterion import (
    Criterion,
    Floats,
    TrainingWarning,
    checked_weights,
    typical_size,
    weighted_median,
)
from symloss.integrations.shapes import corners, criterion

_MOST_DENSE = 300  # Up to this many coefficients, Newton's method factors the Hessian.
_ROUNDINGS = 10.0 ** -np.arange(1, 8)  # The widths over which corners are rounded, in turn.
_CONVEX = {"residual": "abs(r)", "margin": "log(1 + exp(-z))"}  # Where other losses start from.


class LinearFit(NamedTuple):
    coef: Floats
    intercept: float
    objective: float  # The weighted sum of the losses, plus the penalty.
    iterations: int


def fit_linear(
    X: Any,
    y: ArrayLike,
    loss: object,
    *,
    alpha: float = 1.0,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = True,
    start: LinearFit | None = None,
    max_iter: int = 500,
) -> LinearFit:
    """Minimise sum_i weight_i L(y_i, X_i . coef + intercept) + alpha |coef|^2.

    The labels of a margin or probability loss are 0 and 1, or -1 and 1. A loss that is not convex
    has local minima. It descends from `start`, or else from the fit of a robust convex loss.
    """
    if (loss := reading.loss(loss)).is_multivariate:
        raise LossError(
            f"A linear model takes a loss of one variable, and {loss.title} has several."
        )
    rule = criterion(loss)
    target = rule.checked_targets(y)
    weight = checked_weights(sample_weight, len(target))
    X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, float)
    if X.ndim != 2 or X.shape[0] != len(target):
        raise LossError(f"X needs {len(target)} rows of features, but has shape {X.shape}.")
    if not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise LossError("X holds NaN or an infinite value.")
    if not 0 <= alpha < np.inf:
        raise LossError(f"alpha is a finite number >= 0, unlike {alpha}.")
    if rule.shape.kind == "margin":
        target = np.where(target > 0, 1.0, -1.0)
    if weight is None:
        weight = np.ones(len(target))
    elif not weight.all():
        X, target, weight = X[weight > 0], target[weight > 0], weight[weight > 0]
    problem = _Problem(X, target, weight, alpha, fit_intercept, max_iter)
    fit = problem.solve(loss, start, _ROUNDINGS)
    if message := problem.concern(rule):
        warnings.warn(message, TrainingWarning, stacklevel=2)
    return fit


class _Problem:
    """The data in standard units, where one trust region suits every direction."""

    def __init__(
        self, X: Any, target: Floats, weight: Floats, alpha: float, offset: bool, max_iter: int
    ) -> None:
        self.target, self.weight, self.alpha, self.max_iter = target, weight, alpha, max_iter
        self.offset, share = offset, weight / weight.sum()
        self.centre = np.zeros(X.shape[1])
        if offset and not sparse.issparse(X):
            self.centre = X[0] + share @ (X - X[0])  # Exact for a constant column.
            X = X - self.centre
        spread = np.sqrt((X * X).T @ share)
        self.units = np.append(np.where(spread > 0, spread, 1), 1)
        columns = [X, np.full((len(target), 1), float(offset))]
        if sparse.issparse(X):
            self.design = sparse.hstack(columns, "csr") @ sparse.diags_array(1 / self.units)
        else:
            self.design = np.hstack(columns) / self.units
        self.penalty = np.append(alpha / self.units[:-1] ** 2, not offset)

    def solve(self, loss: object, start: LinearFit | None, roundings: Floats) -> LinearFit:
        rule = criterion(loss)
        point: Floats = np.zeros(len(self.units))
        if start is None and not rule.shape.convex and rule.shape.kind in _CONVEX:
            start = self.solve(_CONVEX[rule.shape.kind], None, _ROUNDINGS[:2])
        if start is not None:
            point = np.append(start.coef, start.intercept + start.coef @ self.centre) * self.units
        elif self.offset:
            point[-1] = rule.best_constant(self.target, self.weight)
        scale, steps, drift = self._scale(rule, point), [], np.zeros_like(point)
        places = corners(loss, self.target)
        widths = _widths(rule, bool(places), roundings * scale)
        places = places or [self.target + rule.shape.valley[0]]
        for width in widths:
            rounded, before = _Rounded(rule, self.target, places, width), point
            # Once the rows at the corners are settled, the best point moves in step with the width.
            point = min(point, point + drift, key=partial(self._total, rounded))
            point, count = self._descend(rounded, point, scale)
            drift = (point - before) / 10
            steps.append(count)
        coef, scores = point[:-1] / self.units[:-1], self.design @ point
        total = rule.code.value(self.target, scores) @ self.weight + self.alpha * coef @ coef
        intercept = point[-1] * self.offset - coef @ self.centre
        is_settled = np.abs(self.design @ drift).max() < 1e-5 * scale  # By an earlier rounding.
        self.scores, self.converged = (
            scores,
            steps[-1] < self.max_iter or is_settled and len(steps) > 1,
        )
        return LinearFit(coef, float(intercept), float(total), sum(steps))

    def concern(self, rule: Criterion) -> str | None:
        """What the user should know about the last fit."""
        shape, scores = rule.shape, self.scores
        if not self.converged:
            return (
                f"The fit under {shape.label} was still moving after {self.max_iter} iterations. "
                "Raise max_iter or alpha, and check that the loss is bounded below."
            )
        if (
            typical := weighted_median(np.abs(scores - self.target), self.weight)
        ) > 1.5 * shape.reach:
            return (
                f"The scale of {shape.label} is too small for these targets: it gives up on "
                f"residuals beyond {shape.reach:.3g}, and a typical one is {typical:.3g}. The fit "
                "ignores most rows. Raise the loss's scale."
            )
        if np.ptp(scores) <= 1e-6 * np.ptp(self.target) > 0:
            return (
                f"The model is constant, because no feature lowers {shape.label} by more than its "
                "penalty. Lower alpha, and compare the loss's scale with that of the targets."
            )
        gaps = scores - self.target
        centred = gaps - weighted_median(gaps, self.weight)
        return rule.outlier_concern(centred, centred, centred)

    def _scale(self, rule: Criterion, point: Floats) -> float:
        """How far the scores may have to move."""
        if rule.shape.kind == "margin" or rule.has_link:
            return 1.0
        return typical_size(self.design @ point - self.target, 0.75)

    def _total(self, rounded: _Rounded, point: Floats) -> float:
        losses = rounded.evaluate(self.design @ point)[0]
        return float(losses @ self.weight + self.penalty @ point**2)

    def _descend(self, rounded: _Rounded, start: Floats, scale: float) -> tuple[Floats, int]:
        """Newton's method in a trust region, on the step from `start` in units of `scale`."""
        design, penalty = self.design, self.penalty
        before = rounded.evaluate(design @ start)
        if not np.isfinite(before[:2]).all():
            raise LossError(f"{rounded.rule.shape.label} overflows on these targets. Rescale them.")
        size = scale * (np.abs(before[1]) @ self.weight + 2 * penalty @ np.abs(start)) or 1.0

        @lru_cache(2)
        def state(key: bytes) -> tuple[float, Floats, Floats]:
            point = start + scale * np.frombuffer(key)
            value, slope, bend = rounded.evaluate(design @ point)
            with np.errstate(all="ignore"):
                change = (value - before[0]) @ self.weight + penalty @ (point**2 - start**2)
                gradient = design.T @ (slope * self.weight) + 2 * penalty * point
                bend = np.nan_to_num(bend, posinf=0, neginf=0) * self.weight
            if not np.isfinite(change + gradient.sum()):
                return np.inf, np.zeros_like(point), np.zeros_like(bend)
            return change / size, gradient * scale / size, bend

        def hessian(step: Floats) -> Any:
            bend = state(step.tobytes())[2]
            rows = slice(None) if bend.all() else np.flatnonzero(bend)  # Few, for a kinked loss.
            product = design[rows].T @ (design[rows] * bend[rows, None])
            bends, axes = np.linalg.eigh((product + np.diag(2 * penalty)) * scale**2 / size)
            bends = np.abs(bends)  # The dogleg needs them positive.
            return (axes * bends.clip(1e-13 * max(bends.max(), 1))) @ axes.T

        def hessian_times(step: Floats, vector: Floats) -> Any:
            product = design.T @ (state(step.tobytes())[2] * (design @ vector))
            return (product + 2 * penalty * vector) * scale**2 / size

        method: dict[str, Any] = {"method": "dogleg", "hess": hessian}
        if len(start) > _MOST_DENSE:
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


def _widths(rule: Criterion, has_corners: bool, widths: Floats) -> list[float]:
    """The roundings to descend through, from the widest."""
    shape = rule.shape
    if has_corners:  # They must not overlap.
        return list(widths * min(1, 0.4 * np.diff(shape.corners).min(initial=np.inf) / widths[0]))
    if shape.kind != "residual" or not (shape.convex and shape.lipschitz):
        return [0.0]
    # From far enough away, a smooth valley is as sharp as a corner.
    slope, bend = (
        rule.code.gradient(-shape.valley[0], widths),
        rule.code.hessian(-shape.valley[0], 0.0),
    )
    return [*widths[2 * slope < bend * widths], 0.0]


class _Rounded(NamedTuple):
    """A loss that is a cubic within `width` of each corner, so that its slope is continuous."""

    rule: Criterion
    target: Floats
    corners: Sequence[Floats]
    width: float

    def evaluate(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        evaluate, width = self.rule.code.evaluate, self.width
        value, slope, bend = evaluate(self.target, scores)
        for corner in self.corners if width else ():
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
