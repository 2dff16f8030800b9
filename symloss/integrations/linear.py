"""Linear models under any loss, with an L2 penalty. This needs only NumPy and SciPy."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import minimize

from symloss.errors import LossError
from symloss.integrations.criterion import (
    Criterion,
    Floats,
    TrainingWarning,
    checked_weights,
    weighted_quantile,
)
from symloss.integrations.shapes import corners, criterion

_MOST_DENSE = 300  # Up to this many coefficients, Newton's method factors the Hessian.
_ROUNDINGS = 10.0 ** -np.arange(
    1, 8
)  # How far corners are rounded, in turn, relative to the scores.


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
    return problem.solve(loss, start)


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

    def solve(self, loss: object, start: LinearFit | None = None) -> LinearFit:
        rule, point = criterion(loss), np.zeros(len(self.units))
        kind, iterations = rule.shape.kind, 0
        if start is None and not rule.shape.convex and kind != "general":
            start = self._convex_start(kind)
        if start is not None:
            point = np.append(start.coef, start.intercept + start.coef @ self.centre) * self.units
        elif self.offset:
            point[-1] = rule.best_constant(self.target, self.weight)
        scale = self._scale(rule, self.design @ point)
        places = corners(loss, self.target)
        for width in _ROUNDINGS * scale if places else [0.0]:
            point, steps = self._descend(_Rounded(rule, self.target, places, width), point, scale)
            iterations += steps
        coef, scores = point[:-1] / self.units[:-1], self.design @ point
        self._check(rule, scores, steps)
        total = rule.code.value(self.target, scores) @ self.weight + self.alpha * coef @ coef
        intercept = point[-1] * self.offset - coef @ self.centre
        return LinearFit(coef, float(intercept), float(total), iterations)

    def _convex_start(self, kind: str) -> LinearFit:
        return self.solve("abs(r)" if kind == "residual" else "log(1 + exp(-z))")

    def _scale(self, rule: Criterion, scores: Floats) -> float:
        """How far the scores may have to move."""
        if rule.shape.kind != "residual":
            return 1.0
        gaps = np.abs(scores - self.target)
        return weighted_quantile(gaps, 0.75, self.weight) or float(gaps.max()) or 1.0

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
            product = design.T @ (design * state(step.tobytes())[2][:, None])
            return (product + np.diag(2 * penalty)) * scale**2 / size

        def hessian_times(step: Floats, vector: Floats) -> Any:
            product = design.T @ (state(step.tobytes())[2] * (design @ vector))
            return (product + 2 * penalty * vector) * scale**2 / size

        method: dict[str, Any] = {"method": "trust-exact", "hess": hessian}
        if len(start) > _MOST_DENSE:
            method = {"method": "trust-ncg", "hessp": hessian_times}
        found = minimize(
            lambda step: state(step.tobytes())[:2],
            np.zeros_like(start),
            jac=True,
            options={"gtol": 1e-11, "maxiter": self.max_iter, "max_trust_radius": 1e12},
            **method,
        )
        return start + scale * found.x, found.nit

    def _check(self, rule: Criterion, scores: Floats, steps: int) -> None:
        label = rule.shape.label
        if steps >= self.max_iter:
            message = (
                f"The fit under {label} was still moving after {steps} iterations. "
                "Raise max_iter, or alpha."
            )
            warnings.warn(message, TrainingWarning, stacklevel=4)


class _Rounded(NamedTuple):
    """A loss that is a cubic within `width` of each corner, so that its slope is continuous."""

    rule: Criterion
    target: Floats
    corners: Sequence[Floats]
    width: float

    def evaluate(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        evaluate, width = self.rule.code.evaluate, self.width
        value, slope, bend = evaluate(self.target, scores)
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
