"""Slopes that can guide a booster: the loss's own, except where those would strand a row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from symloss.training.criterion import Criterion, Facts
from symloss.training.samples import Floats, Samples


def positions_of(facts: Facts, samples: Samples, scores: Floats, dtype: DTypeLike) -> Floats:
    """The scores or, under a residual loss, their distances from the middle of its valley."""
    if facts.kind != "residual":
        return scores.astype(dtype)
    residuals = (scores - samples.target).astype(dtype, copy=False)
    return residuals - sum(facts.valley) / 2 if any(facts.valley) else residuals


def guiding_slopes(
    criterion: Criterion, samples: Samples, positions: Floats, radius: Any, is_far: Any
) -> Floats:
    """A row of slopes for each output. `is_far` marks the regions that training has yet to fit."""
    facts = criterion.facts
    if facts.kind == "residual":
        if facts.cusp:  # The slope is unbounded near the valley, so one row would decide a leaf.
            positions = np.sign(positions) * np.maximum(np.abs(positions), radius / 2)
        if facts.reach < np.inf and np.any(is_far):  # A redescending slope fades far away.
            positions = np.where(is_far, positions.clip(-facts.reach, facts.reach), positions)
        return np.asarray(criterion.code.gradient(-sum(facts.valley) / 2, positions))
    slopes = np.array(criterion.slopes(samples, *positions))
    if facts.kind == "general" and not (facts.convex or facts.solved or slopes.all()):
        # A row that has overshot onto a plateau, as under SMAPE, takes the chord to its target.
        flat = np.flatnonzero(slopes[0] == 0)
        rows, scores = samples.take(flat), positions[0, flat]
        best = facts.links[0].score(rows.target)
        rise = criterion.value(rows, scores) - criterion.value(rows, best)
        slopes[0, flat] = np.divide(rise, scores - best, out=np.zeros_like(rise), where=rise > 0)
    return slopes


@np.errstate(all="ignore")
def runs_away(
    criterion: Criterion, samples: Samples, start: float, distance: float
) -> NDArray[np.bool_]:
    """The rows that have no best score, as a count of 0 has none under a log link."""
    (slope,) = criterion.slopes(samples, start)
    step = -np.sign(slope) * distance
    here, far, further = (criterion.value(samples, start + n * step) for n in (0, 1e12, 2e12))
    return np.asarray((further <= far) & (far < here))
