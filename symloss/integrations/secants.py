"""Reweighted least squares for a booster: the curvature is the slope over the distance to go.

A row by itself then asks for exactly the step that fits it, whatever the loss and the scale of the
targets. Exported objectives carry a copy of this module.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symloss.integrations.criterion import Floats, typical_size
from symloss.integrations.steps import Pair, Rule

_SAMPLE = 4096  # The rows that a round's statistics are taken from.
_LOPSIDED = 10.0  # The most by which the flatter side's curvature is raised.
_GROUPS = 48  # The most groups of rows with like scores.
_GROUP = 24  # The fewest rows in one.


class SecantRule(Rule):
    is_relative = True

    def prepare(self) -> None:
        shape = self.shape
        self.start = self.criterion.best_constant(self.target, self.weight)
        self.middle = sum(shape.valley) / 2
        self.centre = self.target + self.middle if shape.kind == "residual" else self._centres()
        self.sample = _sample(len(self.target), self.weight)
        self.first = (self.start - self.centre)[self.sample]
        self.untied = _untied(self.first)
        self.scale = self.typical = typical_size(self.first)
        self.stalls = 0
        self.seen: Any = None
        self.settled: Any = None  # The gaps when they stopped closing, before noise was fitted.
        self.held = 0.0  # The share of the rows that were out of reach in the last round.
        self.dtype = np.float32 if shape.lipschitz and 1e-9 < self.scale < 1e9 else np.float64
        self.explanation = (
            "The curvature is the slope divided by the distance from the best score, as in "
            "reweighted least squares, and it is scaled to a mean of 1."
        )
        if shape.reach < np.inf:
            self.explanation += (
                f" The loss redescends, so its slope is held beyond {shape.reach:.3g} wherever "
                "most rows are still further off than that."
            )

    def __call__(self, scores: Floats) -> Pair:
        self.centre = self.centre.astype(scores.dtype, copy=False)
        gap = np.subtract(scores, self.centre, np.empty(len(scores), self.dtype))
        before, self.seen = self.seen, gap[self.sample]
        typical, groups = typical_size(self.seen), _Groups(scores, self.sample, self.seen)
        self.is_closing, self.typical = typical < 0.99 * self.typical, typical
        if self.settled is None and before is not None and not self.is_closing:
            self.settled = self.seen
        gradient, curvature = self._secants(gap, self._near(groups), groups)
        # If the last tree found no split, far rows may have too little curvature to fill a leaf.
        # It is then evened out between the groups, and if that fails, between all the rows.
        is_stalled = before is not None and np.ptp(self.seen - before) <= 1e-6 * abs(before).max()
        self.stalls += bool(is_stalled)
        if is_stalled and (self.stalls % 2 == 0 or not groups.differ):
            curvature[:] = curvature.max()
        elif self.shape.reach < np.inf and not groups.differ:
            # Let the first tree single out the far rows.
            np.maximum(curvature, curvature.mean(), out=curvature)
        elif self.stalls or not self.shape.symmetric:
            # A factor that depends only on the features does not move the best scores.
            factors = self._evening(curvature[self.sample], groups)[groups.of_row]
            gradient, curvature = gradient * factors, curvature * factors
        if mean := float((curvature if self.weight is None else curvature[self.sample]).mean()):
            gradient /= mean
            curvature /= mean
        return gradient, np.maximum(curvature, 1e-12, out=curvature)

    def concern(self) -> str | None:
        label, reach = self.shape.label, self.shape.reach
        if self.held > 0.5:
            return (
                f"The scale of {label} is too small for these targets: it gives up on residuals "
                f"beyond {reach:.3g}, and a typical one is {self.typical:.3g}. Its slope was held "
                "beyond that point, so the model is robust but does not minimise this loss. "
                "Raise the loss's scale, or train for longer."
            )
        if self.shape.kind == "residual" and not self.shape.lipschitz:
            gaps = np.quantile(self.seen, [0.1, 0.9])  # Newton's step there is a sliver of the gap.
            slopes, bends = self.code.derivatives(*self._arguments(gaps))
            if (np.abs(gaps * bends) > 15 * np.abs(slopes)).any() and slopes.all():
                return (
                    f"{label} is so steep at residuals of {np.abs(gaps).max():.3g} that each "
                    "round gains little. Rescale the targets or the loss, or train for longer."
                )
        gaps = self.seen if self.settled is None else self.settled
        return self.criterion.outlier_concern(self.first, gaps, self.seen)

    def _near(self, groups: _Groups) -> float:
        """The distance within which rows count as equally near, since a kink's secant is unbounded.

        It takes in half of the rows for a symmetric loss. At an extreme quantile few rows are on
        the steep side, and the share shrinks with them, to a tenth at 0.9.
        """
        share, (lowest, highest) = 0.5, self.shape.valley
        if self.shape.kind == "residual":
            below, above = np.abs(self._slope(np.array([-1.0, 1.0]) * self.typical))
            if (lopsided := 4 * (below * above / (below + above) ** 2) ** 1.5) > 0:
                share = max(float(lopsided), 0.02)
        # The rows that have arrived must not be shaken by steps that suit those still far off.
        arrived = 3 * np.quantile(groups.distances, 0.15) or np.inf
        if not groups.differ:
            arrived = 10 * typical_size(self.seen, share / 5)
        near = min(typical_size(self.seen, share), float(arrived))
        if not self.untied.all():
            near = max(near, typical_size(self.seen[self.untied], share) / 5)
        return max(near, highest - lowest)

    def _evening(self, sampled: Floats, groups: _Groups) -> Floats:
        """A factor for each group, so that those with little curvature can still fill a leaf."""
        sampled = sampled.clip(1e-6 * sampled.mean())
        if self.stalls:
            return (1 / groups.means(sampled)).astype(self.dtype)
        # A quantile starts in a tail, and whole groups of rows may be far from it.
        levels = np.exp(groups.means(np.log(sampled)))
        return np.asarray(np.fmax(1, np.quantile(levels, 0.9) / 10 / levels), self.dtype)

    def _limits(self, groups: _Groups) -> Any:
        """For each row or for all, the gap beyond which the slope is held. None if it is not."""
        reach, limits, self.held = self.shape.reach, None, 0.0
        if self.shape.cusp and reach == np.inf:  # A power of the residual has no scale of its own.
            reach = 2 * self.typical
        # While the residuals still shrink, a row that is out of reach may only be late.
        far = reach * (0.5 if self.is_closing and self.shape.reach < np.inf else 1.5)
        for rows in groups.beyond(far if groups.differ or reach == np.inf else -1):
            limits = np.full(len(rows), np.inf, self.dtype) if limits is None else limits
            limits[rows] = reach
            self.held += float(rows[self.sample].mean()) * (self.typical > reach)
        return limits

    def _secants(self, gap: Floats, near: float, groups: _Groups) -> Pair:
        shape, size = self.shape, np.abs(gap)
        probe = distance = np.maximum(size, near)
        if near > shape.reach:
            probe = np.maximum(size, shape.reach)
        if (limits := self._limits(groups)) is not None:
            gap, probe = np.clip(gap, -limits, limits), np.minimum(probe, limits)
        probe = probe if shape.symmetric else np.copysign(probe, gap)
        slope = self._slope(probe)
        own = np.abs(slope)
        curvature = own / distance
        if not shape.symmetric:
            # A leaf near its best score has rows on both sides, so each takes the mean of the two
            # slopes. Where all pull one way, the flatter side would then only creep to its targets.
            ratio = np.fmin((1 + np.abs(self._slope(-probe)) / own) / 2, _LOPSIDED)
            net, gross = (groups.means(each[self.sample]) for each in (slope, own))
            balance = 1 - np.nan_to_num(net / gross) ** 2
            curvature *= np.minimum(ratio, ratio ** balance.astype(self.dtype)[groups.of_row])
        if shape.cusp:
            return own * np.sign(gap), curvature
        if shape.lipschitz:
            return self._slope(gap), curvature
        gradient, hessian = self.code.derivatives(*self._arguments(gap))
        # Where the loss is steeper than a parabola, the secant would step too far.
        return gradient, np.where(size < near, curvature, np.fmax(curvature, hessian))

    def _slope(self, gap: Floats) -> Any:
        return self.code.gradient(*self._arguments(gap))

    def _arguments(self, gap: Floats) -> tuple[Any, Any]:
        if self.shape.kind == "residual":
            return -self.middle, gap
        return self.target, self.centre + gap

    def _centres(self) -> Floats:
        """The best score for each target, by bisection, within a wide range of the start."""
        targets, rows = np.unique(self.target, return_inverse=True)
        is_linked = self.criterion.has_link
        width = 20.0 if is_linked else 20 + 4 * float(np.abs(targets).max() + abs(self.start))
        centres = np.full(len(targets), self.start)
        for _ in range(60):
            width /= 2
            centres -= width * np.nan_to_num(np.sign(self.code.gradient(targets, centres)))
        # A loss that is flat far away strands the search, but is usually least at the target.
        is_stranded = self.code.value(targets, targets) < self.code.value(targets, centres)
        return np.where(is_stranded, targets, centres)[rows]


class _Groups:
    """The sampled rows in groups of like scores, to tell a part that is far off from outliers."""

    def __init__(self, scores: Floats, sample: NDArray[np.intp], gaps: Floats) -> None:
        count = min(max(len(sample) // _GROUP, 1), _GROUPS)
        order = np.argsort(scores[sample])
        order = order[np.linspace(0, len(order) - 1, len(order) // count * count).astype(int)]
        self.scores, self.sample = scores, sample
        self.members = scores[sample[order]].reshape(count, -1)
        self.distances = np.median(np.abs(gaps[order]).reshape(count, -1), axis=1)
        self.differ = bool(self.members[0, 0] < self.members[-1, -1] or np.ptp(scores))

    def beyond(self, distance: float) -> Iterator[NDArray[np.bool_]]:
        """The rows in each stretch of scores where most are further off than this."""
        changes = np.flatnonzero(np.diff(self.distances > distance, prepend=False, append=False))
        for first, stop in changes.reshape(-1, 2):
            lowest = self.members[first, 0] if first else -np.inf
            highest = self.members[stop - 1, -1] if stop < len(self.members) else np.inf
            yield (self.scores >= lowest) & (self.scores <= highest)

    @cached_property
    def of_row(self) -> NDArray[np.intp]:
        """Each row's group. Rows with equal scores share one."""
        tops = np.unique(self.members[:, -1])[:-1]
        # With so few groups, comparing with each is several times faster than a binary search.
        blocks = np.array_split(self.scores, 1 + len(self.scores) // 8192)
        counts = [np.add.reduce((b > tops[:, None]).view(np.uint8), 0, np.uint8) for b in blocks]
        return np.concatenate(counts, dtype=np.intp)

    def means(self, sampled: Floats) -> Floats:
        """The mean in each group, of values for the sampled rows."""
        group = self.of_row[self.sample]
        return np.asarray(np.bincount(group, sampled) / np.bincount(group))


def _untied(values: Floats) -> NDArray[np.bool_]:
    """All but a value that many rows share. Those are fitted exactly, so they show no scale."""
    distinct, counts = np.unique(values, return_counts=True)
    is_shared = len(values) / 3 < counts.max() < len(values)
    return np.asarray((values != distinct[counts.argmax()]) | (not is_shared))


def _sample(rows: int, weight: Floats | None) -> NDArray[np.intp]:
    """Row numbers, spread evenly, in proportion to the weights."""
    if weight is None and rows <= _SAMPLE:
        return np.arange(rows)
    count = min(rows, _SAMPLE)
    places = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    if weight is None:
        return (places * rows).astype(np.intp)
    totals = np.cumsum(weight, dtype=float)
    return np.asarray(np.searchsorted(totals, places * totals[-1]))
