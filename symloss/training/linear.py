"""Linear models under any loss, with an L2 penalty. This needs only NumPy and SciPy."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import minimize

from symloss.errors import LossError
from symloss.training.criterion import Criterion
from symloss.training.design import Design
from symloss.training.diagnosis import ResidualHistory, TrainingWarning
from symloss.training.line_search import downhill_distance
from symloss.training.newton import MOST_DENSE, ROUNDINGS, Newton, Solution
from symloss.training.preparation import corner_scores, prepared
from symloss.training.samples import Floats, Samples, weighted_median
from symloss.training.start import best_constants, output_slopes

_CONVEX = {"residual": "abs(r)", "margin": "log(1 + exp(-z))"}  # Where other losses start from.


class LinearFit(NamedTuple):
    """With several outputs, `coef` has a row for each and `intercept` an entry."""

    coef: Floats
    intercept: Any
    objective: float  # The weighted sum of the losses, plus the penalty.
    iterations: int


def fit_linear(
    X: Any,
    y: ArrayLike,
    loss: object,
    *,
    alpha: float | None = None,
    sample_weight: ArrayLike | None = None,
    data: Any = None,
    fit_intercept: bool = True,
    start: LinearFit | None = None,
    max_iter: int = 500,
) -> LinearFit:
    """Minimise sum_i weight_i L(y_i, X_i . coef + intercept) + alpha |coef|^2.

    Args:
        X: The features, dense or sparse.
        y: The targets. The labels of a margin or probability loss are 0 and 1, or -1 and 1.
        loss: A `Loss`, or whatever `symloss.loss` reads.
        alpha: By default 1 for a loss of labels. For a loss of targets, half of a typical row's
            curvature, which is 1 under the square loss and follows the targets' scale otherwise.
        sample_weight: A weight for each row.
        data: The loss's other data, with a column for each name.
        fit_intercept: Whether the model has an intercept, which is not penalised.
        start: Where to descend from. A loss that is not convex has local minima, and by default
            starts from the fit of a robust convex loss.
        max_iter: The most iterations of each descent.

    >>> fit = fit_linear([[0], [1], [2]], [1, 3, 5], "absolute", alpha=0)
    >>> fit.coef.round(3), round(fit.intercept, 3)
    (array([2.]), 1.0)
    """
    criterion = prepared(loss)
    if criterion.facts.kind == "vector":
        raise LossError(f"A linear model cannot take {criterion.facts.label}, a loss of a vector.")
    if alpha is not None and not 0 <= alpha < np.inf:
        raise LossError(f"alpha is a finite number >= 0, unlike {alpha}.")
    X, samples = _weighted_rows(X, criterion.samples(y, sample_weight, data))
    if criterion.facts.kind == "margin":
        samples = samples._replace(target=np.where(samples.target > 0, 1.0, -1.0))
    design = Design(X, samples.weights, fit_intercept)
    constants = best_constants(criterion, samples)
    distances, alphas = _scales(criterion, samples, constants)
    if alpha is not None:
        alphas[:] = alpha
    points = np.zeros((len(constants), len(design.units)))
    points[:, -1] = constants * fit_intercept
    if start is not None:
        pairs = zip(np.atleast_2d(start.coef), np.ravel(start.intercept), strict=True)
        points = np.array([design.point(*pair) for pair in pairs])
    if criterion.facts.kind == "joint":
        found = _solve_joint(criterion, design, samples, alphas, points, distances, max_iter)
    else:
        newton = Newton(design, samples, alphas[0], max_iter)
        found = _solve_single(loss, newton, points[0], is_given=start is not None)
    points = np.atleast_2d(found.point)
    scores, (coef, intercept) = points @ design.matrix.T, design.coefficients(points)
    total = criterion.value(samples, *scores) @ samples.weights + alphas @ (coef**2).sum(1)
    if message := _concern(criterion, samples, scores, found):
        warnings.warn(message, TrainingWarning, stacklevel=2)
    if len(coef) == 1:
        coef, intercept = coef[0], float(intercept[0])
    return LinearFit(coef, intercept, float(total), found.iterations)


def _weighted_rows(X: Any, samples: Samples) -> tuple[Any, Samples]:
    """The features, checked, without the rows that have no weight."""
    X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, float)
    rows = len(samples.target)
    if X.ndim != 2 or X.shape[0] != rows:
        raise LossError(f"X needs {rows} rows of features, but has shape {X.shape}.")
    if not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise LossError("X holds NaN or an infinite value.")
    if (kept := samples.weights > 0).all():
        return X, samples
    return X[kept], samples.take(kept)._replace(weight=samples.weights[kept])


def _scales(criterion: Criterion, samples: Samples, constants: Floats) -> tuple[Floats, Floats]:
    """For each output, how far the rows are from their best scores, and the default alpha."""
    if criterion.facts.kind == "margin":
        return np.ones(1), np.ones(1)
    slopes = output_slopes(criterion, samples, constants)
    distances = np.array(
        [downhill_distance(each, samples.weight, precision=1e-12) for each in slopes]
    )
    sizes = np.array([samples.mean(np.abs(each(0.0))) for each in slopes])
    return distances, np.nan_to_num(sizes / distances / 2, nan=1, posinf=1)


def _solve_single(loss: object, newton: Newton, point: Floats, is_given: bool) -> Solution:
    facts, iterations = prepared(loss).facts, 0
    if not is_given and not facts.convex and (convex := _CONVEX.get(facts.kind)):
        corners = corner_scores(convex, newton.target)
        point, iterations, _ = newton.solve(prepared(convex), corners, point, ROUNDINGS[:2])
    found = newton.solve(prepared(loss), corner_scores(loss, newton.target), point, ROUNDINGS)
    return found._replace(iterations=found.iterations + iterations)


def _solve_joint(
    criterion: Criterion,
    design: Design,
    samples: Samples,
    alphas: Floats,
    start: Floats,
    distances: Floats,
    max_iter: int,
) -> Solution:
    """By BFGS, which needs only slopes and copes with kinks. Each output has its own unit."""
    penalty, units = np.array([design.penalty(alpha) for alpha in alphas]), distances[:, None]
    slopes = criterion.slopes(samples, *start @ design.matrix.T)
    size = distances @ np.abs(slopes) @ samples.weights or 1.0

    @np.errstate(all="ignore")
    def objective(step: Floats) -> tuple[float, Floats]:
        points = start + units * step.reshape(start.shape)
        scores = points @ design.matrix.T
        total = criterion.value(samples, *scores) @ samples.weights + (penalty * points**2).sum()
        pulls = np.array(criterion.slopes(samples, *scores)) * samples.weights
        gradient = units * (pulls @ design.matrix + 2 * penalty * points)
        if not np.isfinite(total + gradient.sum()):
            return np.inf, np.zeros_like(step)
        return total / size, gradient.ravel() / size

    method = "BFGS" if start.size <= MOST_DENSE else "L-BFGS-B"
    options = {"gtol": 1e-8, "maxiter": max_iter}
    found = minimize(objective, np.zeros(start.size), jac=True, method=method, options=options)
    return Solution(start + units * found.x.reshape(start.shape), found.nit, found.nit < max_iter)


def _concern(criterion: Criterion, samples: Samples, scores: Floats, found: Solution) -> str | None:
    """What the user should know about a fit."""
    facts = criterion.facts
    if not found.converged:
        return (
            f"The fit under {facts.label} was still moving after {found.iterations} iterations. "
            "Raise max_iter or alpha, and check that the loss is bounded below."
        )
    if facts.solved:  # Its scores may be of any size, so the predictions are judged instead.
        scores = criterion.prediction(scores)
    spread = 1.0 if criterion.has_link and not facts.solved else np.ptp(samples.target)
    if np.ptp(scores, axis=1).max() <= 1e-6 * spread and np.ptp(samples.target) > 0:
        return (
            f"The model is constant, because no feature lowers {facts.label} by more than its "
            "penalty. Lower alpha, and compare the loss's scale with that of the targets."
        )
    if facts.kind != "residual":
        return None
    residuals = scores[0] - samples.target
    centred = residuals - weighted_median(residuals, samples.weight)
    return ResidualHistory(criterion, centred).concern()
