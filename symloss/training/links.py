"""From a score, which a model adds up on the whole line, to a value in an interval."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from symloss.training.samples import Floats

Slope = Callable[[Floats, Floats], Floats]  # In the score, as a function of (target, score).

_LARGEST = 1e18  # It stands for an infinite end of the targets.
_TRIAL_SCORES = np.linspace(-3, 3, 12)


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
    sizes = np.geomspace(1e-12, _LARGEST, 1201)
    centres = {end for end in (0.0, lower, upper) if abs(end) < inf}
    points = np.unique(np.add.outer(list(centres), [*-sizes, 0, *sizes]))
    return points[(lower <= points) & (points <= upper)]


def invertible_range(slope: Slope, limits: tuple[float, float]) -> tuple[float, float] | None:
    """Targets of which no two share a best score: all, or else the positive ones, or else None."""
    for lower in (limits[0], max(limits[0], 0.0)):
        changes = _sign_changes(slope, search_grid(lower, limits[1]), _TRIAL_SCORES)
        if all(np.count_nonzero(row) <= 1 for row in changes):
            return lower, limits[1]
    return None


def solved_targets(
    slope: Slope, scores: Floats, limits: tuple[float, float], seen: tuple[float, float]
) -> Floats:
    """For each score, the target for which it is best: the root of slope(target, score).

    If a loss estimates h(Mean(g(y))), this inverts h and then g. A score that is beyond the best
    one for every target gives the nearer of the limits. If that is infinite, it gives the target
    from which g is constant, or the furthest that was `seen` in training.
    """
    scores = scores + 1e-30  # At 0, a link such as f^2 leaves no slope at any target.
    grid, known = search_grid(*limits), scores[~np.isnan(scores)]
    if not known.size:
        return scores
    # A redescending slope is 0 far from its root, so the roots are first bracketed on a grid.
    nodes = np.unique(np.quantile(known, np.linspace(0, 1, 129), method="nearest"))
    directions = _directions(slope, grid, nodes)
    # The root is where the running total peaks, which a stray sign, as at y = 0, cannot move.
    peaks = np.cumsum(directions[:, None] * _signs(slope, grid, nodes), axis=1)
    first = peaks.argmax(1)
    last = len(grid) - 1 - peaks[:, ::-1].argmax(1)
    below, above = grid[first], grid[np.minimum(last + 1, len(grid) - 1)]
    left = np.searchsorted(nodes, scores, "right").clip(1, len(nodes)) - 1
    right = np.minimum(left + (scores > nodes[left]), len(nodes) - 1)
    lower, upper = np.minimum(below[left], below[right]), np.maximum(above[left], above[right])
    found = _bisected(lambda y: directions[left] * slope(y, scores) > 0, lower, upper)
    if (slope(found + 1e-9 * np.abs(found), scores) == 0).any():
        # Under an insensitive loss a score is best for an interval of targets. Take its middle.
        top = _bisected(lambda y: directions[left] * slope(y, scores) >= 0, found, upper)
        found = np.where((grid[1] < found) & (top < grid[-2]), _middle(found, top), found)
    if (turns := directions[left] != directions[right]).any():
        found[turns] = solved_targets(slope, scores[turns], limits, seen)
    for end, inner, other in (grid[[0, 1, -1]], grid[[-1, -2, 0]]):
        if abs(end) == _LARGEST and (is_beyond := found / inner > 1).any():
            found[is_beyond] = _plateau_edge(slope, scores[is_beyond], end, other).clip(*seen)
    return np.where(np.isnan(scores), np.nan, found.clip(*limits))


def _plateau_edge(slope: Slope, scores: Floats, end: float, other: float) -> Floats:
    """From one end of the targets towards the other, the last at which the slope is unchanged."""
    ends, others = np.full_like(scores, end), np.full_like(scores, other)
    final = slope(ends, scores)
    return _bisected(lambda y: slope(y, scores) == final, ends, others)


def _bisected(holds: Callable[[Floats], NDArray[np.bool_]], start: Floats, stop: Floats) -> Floats:
    """The last points from `start` to `stop` at which a condition holds."""
    for _ in range(48):
        middle = _middle(start, stop)
        has_held = holds(middle)
        start, stop = np.where(has_held, middle, start), np.where(has_held, stop, middle)
    return start


def _middle(one: Floats, other: Floats) -> Floats:
    """The arithmetic mean of small numbers, and the geometric mean of large ones."""
    return np.asarray(np.sinh((np.arcsinh(one) + np.arcsinh(other)) / 2))


def _directions(slope: Slope, grid: Floats, scores: Floats) -> Floats:
    """1 at a score that is best for greater targets as it grows, and -1 if for smaller ones."""
    own = np.array([row.sum() for row in _sign_changes(slope, grid, scores)])
    usual = sum(row.sum() for row in _sign_changes(slope, grid, _TRIAL_SCORES))
    return np.where(np.where(own, own, usual) > 0, -1.0, 1.0)


def _sign_changes(slope: Slope, grid: Floats, scores: Floats) -> list[Floats]:
    """For each score, along the targets. Their ends and 0 are left out, as often special cases."""
    inner = grid[1:-1]
    return [np.diff(row[row != 0]) for row in _signs(slope, inner[inner != 0], scores)]


def _signs(slope: Slope, grid: Floats, scores: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.sign(slope(*np.broadcast_arrays(grid, scores[:, None])))))
