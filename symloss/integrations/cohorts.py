"""Rows that the last tree moved alike. Exported objectives carry a copy of this module.

An objective sees neither the features nor the trees, but each leaf shows as one change of score.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symloss.integrations.criterion import Floats

_MOST = 48


class Cohorts:
    """The sampled rows in order of their moves, cut between leaves into runs of `least` or more."""

    def __init__(self, moves: Floats, least: int) -> None:
        ranked, size = np.sort(moves), max(least, len(moves) // _MOST)
        # Rounding makes the moves within a leaf differ slightly.
        leaves = 1 + np.flatnonzero(np.diff(ranked) > 1e-4 * np.ptp(ranked))
        leaves, starts = leaves[leaves <= len(moves) - least], [0]
        while (leaves := leaves[leaves >= starts[-1] + size]).size:
            starts.append(leaves[0])
        self.starts = np.array(starts)
        self.edges = (ranked[self.starts[1:] - 1] + ranked[self.starts[1:]]) / 2
        self.sizes = np.diff(self.starts, append=len(moves))
        self.of_row = np.empty(len(moves), np.uint8)
        self.of_row[moves.argsort()] = np.repeat(np.arange(len(starts)), self.sizes)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values).astype(float)

    def quantiles(self, values: Floats, levels: Any) -> Any:
        """Within each cohort. `levels` is one number, or has a column for each cohort."""
        order = values.argsort()
        ranked = values[order[self.of_row[order].argsort(kind="stable")]]
        return ranked[self.starts + np.clip(levels * self.sizes, 0, self.sizes - 1).astype(int)]

    def spread(self, values: Floats, moves: Floats) -> Any:
        """For any rows, the values of the cohorts that moved as they did. One, if all are equal."""
        changes = np.flatnonzero(values[1:] != values[:-1])
        if not changes.size:
            return values[0]
        # With so few edges, comparing with each is several times faster than a binary search.
        passed = np.add.reduce((moves > self.edges[changes, None]).view(np.uint8), 0, np.uint8)
        return values[np.append(0, changes + 1)].take(passed)
