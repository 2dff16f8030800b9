"""The best constant, from which a model starts."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.optimize import minimize

from symloss.errors import LossError
from symloss.training.criterion import Criterion
from symloss.training.line_search import downhill_distance, downhill_minimum
from symloss.training.samples import Floats, Samples, typical_size, weighted_median


def best_constants(criterion: Criterion, samples: Samples) -> Floats:
    """A score for each output."""
    if len(criterion.facts.links) == 1:
        return np.array([best_constant(criterion, samples)])
    few = samples.take(samples.subsample())
    guess = _best_guess(criterion, few)
    units = np.array([downhill_distance(s) for s in output_slopes(criterion, few, guess)])
    size = units @ np.abs(criterion.slopes(few, *guess)).mean(1) or 1.0

    @np.errstate(all="ignore")
    def objective(step: Floats) -> tuple[float, Floats]:
        scores = guess + units * step
        value = samples.mean(criterion.value(samples, *scores))
        slopes = [samples.mean(slope) for slope in criterion.slopes(samples, *scores)]
        return value / size, units * slopes / size

    options = {"gtol": 1e-3, "maxiter": 50}
    found = minimize(objective, np.zeros_like(guess), jac=True, method="BFGS", options=options)
    return np.asarray(guess + units * found.x) if np.isfinite(found.fun) else guess


def best_constant(criterion: Criterion, samples: Samples) -> float:
    """The score of a loss with one output."""
    facts, target, start, step = criterion.facts, samples.target, 0.0, 1.0
    if facts.kind == "residual":
        median = weighted_median(target, samples.weight)
        start, step = median + sum(facts.valley) / 2, typical_size(target - median)
        if not facts.convex:  # The nearest minimum may suit only a handful of rows.
            return start
    elif facts.kind != "margin" and not facts.convex:
        few = samples.take(samples.subsample())
        (start,) = _best_guess(criterion, few)
        step = downhill_distance(output_slopes(criterion, few, np.array([start]))[0]) / 4
    root = downhill_minimum(lambda at: samples.mean(*criterion.slopes(samples, at)), start, step)
    nearest = target[np.abs(target - root).argmin()]  # At a kink, hit it exactly.
    return float(nearest if abs(nearest - root) < 1e-8 * step else root)


def output_slopes(criterion: Criterion, samples: Samples, scores: Floats) -> list[partial[Floats]]:
    """For each output, the rows' slopes in it as a function of moves in it alone."""

    def slopes(output: int, move: Floats | float) -> Floats:
        moved = [score + move if k == output else score for k, score in enumerate(scores)]
        return criterion.slopes(samples, *moved)[output]

    return [partial(slopes, output) for output in range(len(scores))]


def _best_guess(criterion: Criterion, samples: Samples) -> Floats:
    """Each output in turn takes the best of the values that a location or a scale might have."""
    locations = np.quantile(samples.target, [0.1, 0.5, 0.9])
    sizes = np.array([typical_size(samples.target), typical_size(samples.target - locations[1])])
    logs = np.outer([-2, -1, 1, 2], np.log(sizes)).ravel()
    candidates = np.concatenate([[0.0, -2, -1, 1, 2], locations, sizes, logs])
    guess = np.zeros(len(criterion.facts.links))

    @np.errstate(all="ignore")
    def total(scores: Floats) -> float:
        found = float(criterion.value(samples, *scores).sum())
        return found if np.isfinite(found) else np.inf

    for output in 2 * list(range(len(guess))):
        trials = np.tile(guess, (len(candidates), 1))
        trials[:, output] = candidates
        guess = min(guess, *trials, key=total)
    if total(guess) == np.inf:
        raise LossError(
            f"{criterion.facts.label} has no finite total at any constant that was tried. "
            "Check the targets, and give each variable its domain."
        )
    return guess
