"""Rows that the last tree moved alike. Exported objectives carry a copy of this module.

An objective sees neither the features nor the trees, but each leaf shows as one change of score.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symloss.integrations.criterion import Floats

_MOST = 48
_FEWEST = 24  # A smaller cohort may be a leaf of outliers.


class Cohorts:
    """The sampled rows in order of their moves. Leaves of under `least` rows are pooled."""

    def __init__(self, moves: Floats, least: int) -> None:
        order = moves.argsort()
        ranked, size = moves[order], max(least, _FEWEST, len(moves) // _MOST)
        # Rounding makes the moves within a leaf differ slightly.
        leaves = 1 + np.flatnonzero(np.diff(ranked) > 1e-4 * np.ptp(ranked))
        is_large, starts = np.diff(leaves, append=len(moves)) >= size, [0]
        while (ahead := leaves[leaves >= starts[-1] + np.where(is_large, 1, size)]).size:
            starts.append(ahead[0])
        self.starts = np.array(starts)
        self.edges = (ranked[self.starts[1:] - 1] + ranked[self.starts[1:]]) / 2
        self.sizes = np.diff(self.starts, append=len(moves))
        self.is_telling = self.sizes >= min(_FEWEST, len(moves))
        self.of_row = np.empty(len(moves), np.uint8)
        self.of_row[order] = np.repeat(np.arange(len(starts)), self.sizes)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values).astype(float)

    def quantiles(self, values: Floats, levels: Any) -> Any:
        """Within each cohort. `levels` is one number, or has a column for each cohort."""
        order = values.argsort()
        ranked = values[order[self.of_row[order].argsort(kind="stable")]]
        return ranked[self.starts + np.clip(levels * self.sizes, 0, self.sizes - 1).astype(int)]

    def intervals(self, values: Floats, level: float) -> tuple[Floats, Floats]:
        """Two standard errors to each side of each cohort's quantile."""
        errors = 2 * np.sqrt(level * (1 - level) / self.sizes)
        levels = np.broadcast_arrays(level - errors, 0.5, level + errors)
        lowest, median, highest = self.quantiles(values, np.array(levels))
        # A quantile that is beyond a cohort's rows may be as far again from their median.
        lowest += (lowest - median) * (level * self.sizes < 2)
        highest += (highest - median) * ((1 - level) * self.sizes < 2)
        return lowest, highest

    def spread(self, values: Floats, moves: Floats) -> Any:
        """For any rows, the values of the cohorts that moved as they did. One, if all are equal."""
        changes = np.flatnonzero(values[1:] != values[:-1])
        if not changes.size:
            return values[0]
        # With so few edges, comparing with each is several times faster than a binary search.
        passed = np.add.reduce((moves > self.edges[changes, None]).view(np.uint8), 0, np.uint8)
        return values[np.append(0, changes + 1)].take(passed)
