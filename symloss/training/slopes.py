"""Slopes that can guide a booster: the loss's own, except where those would strand a row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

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
def runaway_pull(criterion: Criterion, samples: Samples, start: float, distance: float) -> Floats:
    """For a row that has no best score, the share of its slope that is left at this distance.

    It is 0 for other rows. A count of 0 has no best score under a log link. Its slope soon fades
    under Poisson's likelihood, but not under a negative binomial if the other counts are large.
    """
    (slope,) = criterion.slopes(samples, start)
    step = -np.sign(slope) * distance
    here, far, further = (criterion.value(samples, start + n * step) for n in (0, 1e12, 2e12))
    (later,) = criterion.slopes(samples, start + step)
    return np.where((further <= far) & (far < here), np.nan_to_num(later / slope).clip(0, 1), 0)
