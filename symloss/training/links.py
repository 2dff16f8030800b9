"""From a score, which a model adds up on the whole line, to a value in an interval."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from symloss.training.samples import Floats


class Link(NamedTuple):
    """A rising map from the line onto an interval."""

    lower: float = -inf
    upper: float = inf
    origin: int | None = None  # An earlier output that the interval is measured from.

    @property
    def name(self) -> str:
        return ("identity", "log", "logit")[(self.lower > -inf) + (self.upper < inf)]

    def value(self, score: Floats) -> Floats:
        if self.name == "logit":
            return np.asarray(self.lower + (self.upper - self.lower) * expit(score))
        if self.lower > -inf:
            return self.lower + np.exp(score)
        return self.upper - np.exp(-score) if self.upper < inf else score

    @np.errstate(all="ignore")
    def score(self, value: Floats) -> Floats:
        """The inverse of `value`, which is not finite outside the interval."""
        if self.name == "logit":
            return np.asarray(logit((value - self.lower) / (self.upper - self.lower)))
        if self.lower > -inf:
            return np.asarray(np.log(value - self.lower))
        return -np.log(self.upper - value) if self.upper < inf else value


IDENTITY_LINK = Link()
LOG_LINK = Link(0.0, inf)
LOGIT_LINK = Link(0.0, 1.0)


def search_grid(lower: float = -inf, upper: float = inf) -> Floats:
    """Points of every size, in rising order, within an interval and at its finite ends."""
    sizes = np.geomspace(1e-12, 1e18, 1201)
    centres = {end for end in (0.0, lower, upper) if abs(end) < inf}
    points = np.unique(np.add.outer(list(centres), [*-sizes, 0, *sizes]))
    return points[(lower <= points) & (points <= upper)]


def solved_targets(
    slope: Callable[[Floats, Floats], Floats], scores: Floats, limits: tuple[float, float]
) -> Floats:
    """For each score, the target for which it is best: the root of slope(target, score).

    If a loss estimates h(Mean(g(y))), this inverts h and then g. A score that is beyond the best
    one for every target gives the nearer of the targets' limits.
    """
    grid, known = search_grid(*limits), scores[~np.isnan(scores)]
    if not known.size:
        return scores
    # A redescending slope is 0 far from its root, so the roots are first bracketed on a grid.
    nodes = np.unique(np.quantile(known, np.linspace(0, 1, 129), method="nearest"))
    signs = np.nan_to_num(np.sign(slope(*np.broadcast_arrays(grid, nodes[:, None]))))
    direction = _direction(slope, grid)
    # The root is where the running total peaks, which a stray sign, as at y = 0, cannot move.
    peaks = np.cumsum(direction * signs, axis=1)
    first = peaks.argmax(1)
    last = len(grid) - 1 - peaks[:, ::-1].argmax(1)
    below, above = grid[first], grid[np.minimum(last + 1, len(grid) - 1)]
    left = np.searchsorted(nodes, scores, "right").clip(1, len(nodes)) - 1
    right = np.minimum(left + (scores > nodes[left]), len(nodes) - 1)
    lower, upper = np.minimum(below[left], below[right]), np.maximum(above[left], above[right])
    for _ in range(48):
        middle = np.sinh((np.arcsinh(lower) + np.arcsinh(upper)) / 2)
        is_low = direction * slope(middle, scores) > 0
        lower, upper = np.where(is_low, middle, lower), np.where(is_low, upper, middle)
    return np.where(np.isnan(scores), np.nan, lower.clip(*limits))


def _direction(slope: Callable[[Floats, Floats], Floats], grid: Floats) -> float:
    """1 if a greater target has a greater best score, and -1 if it has a smaller one."""
    signs = np.nan_to_num(np.sign(slope(*np.broadcast_arrays(grid, np.c_[-3:3:13j]))))
    changes = (np.diff(row[row != 0]).sum() for row in signs)
    return -1.0 if sum(changes) > 0 else 1.0
