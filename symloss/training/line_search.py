"""Two searches along a line, which need only slopes and assume no scale."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import bisect, brentq

from symloss.training.samples import Floats

_OCTAVES = 200  # Distances are sought between 2^-200 and 2^200.


def downhill_minimum(slope: Callable[[float], float], start: float, step: float) -> float:
    """The first point downhill from `start` where the slope changes sign, or else `start`."""

    def finite_slope(at: float) -> float:
        with np.errstate(all="ignore"):  # An overflow is reported once training meets it.
            return float(np.clip(np.nan_to_num(slope(at)), -1e300, 1e300))

    near, direction = start, np.sign(finite_slope(start))
    if not direction:
        return start
    for _ in range(60):
        far = near - direction * step
        if finite_slope(far) * direction < 0:
            return float(brentq(finite_slope, near, far, xtol=1e-9 * step, disp=False))
        near, step = far, 2 * step
    return start


@np.errstate(all="ignore")
def downhill_distance(
    slopes: Callable[[Floats | float], Floats],
    weight: Floats | None = None,
    first: Floats | None = None,
    precision: float = 0.1,
) -> float:
    """How far the rows are from their best scores, given their slopes after any moves.

    It is twice the distance that halves the total slope, if each row moves downhill by itself.
    That is the mean error under the square loss, and about the median error under the absolute.
    `first` replaces the slopes before any move, and `precision` is in octaves.
    """
    first = slopes(0.0) if first is None else first
    signs = np.sign(first)
    half = np.average(np.abs(first), weights=weight) / 2

    def excess(octave: float) -> float:
        left = np.average(signs * slopes(-signs * 2.0**octave), weights=weight)
        return 1.0 if left > half else -1.0

    if excess(-_OCTAVES) < 0 or excess(_OCTAVES) > 0:  # It has no slope, or the same everywhere.
        return 2.0
    return float(2 * 2 ** bisect(excess, -_OCTAVES, _OCTAVES, xtol=precision))
