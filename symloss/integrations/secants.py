"""Reweighted least squares for a booster: the curvature is the slope over the distance to go.

A row by itself then asks for exactly the step that fits it, whatever the loss and the scale of the
targets. Where a whole cohort is off to one side, distances are measured from its own quantile, so
its leaf goes there as if it had been refitted. Exported objectives carry a copy of this module.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symloss.integrations.cohorts import Cohorts
from symloss.integrations.criterion import Floats, typical_size
from symloss.integrations.steps import Pair, Rule

_SAMPLE = 4096  # The rows that a round's statistics are taken from.
_ROWS = 65536  # The rows that are worked on at once, so that they stay in the cache.

Rows = slice | NDArray[np.intp]


class _Plan(NamedTuple):
    """What the sample says about one round."""

    cohorts: Cohorts
    offsets: Floats  # For each cohort, the gap that its rows have in common.
    limits: Floats  # For each cohort, the distance beyond which the slope is held.
    near: float  # Rows within this count as equally near, since a kink's secant is unbounded.
    flatter: Floats  # For each row, the size of the slope at that distance on its flatter side.
    steeper: Floats
    bulk: float  # Rows beyond this may be outliers.


class SecantRule(Rule):
    def prepare(self) -> None:
        shape = self.shape
        self.start = self.criterion.best_constant(self.target, self.weight)
        self.middle = sum(shape.valley) / 2
        self.centre = self.target + self.middle if shape.kind == "residual" else self._centres()
        self.says, weight = np.broadcast_to(np.float32(1), len(self.target)), self.weight
        if shape.kind == "general":
            self.says = self._says()
            weight = self.says * (1 if weight is None else weight)
        self.sample = _sample(len(self.target), weight)
        self.first = (self.start - self.centre)[self.sample]
        self.untied = _untied(self.first)
        self.scale = self.typical = typical_size(self.first)
        self.previous: Any = None  # The scores of the last round.
        self.seen = self.first  # The latest gaps of the sampled rows.
        self.settled: Any = None  # The gaps when they stopped closing, before noise was fitted.
        self.held = 0.0  # The share of the rows that were out of reach in the last round.
        self.dtype: Any = np.float32 if shape.lipschitz and 1e-9 < self.scale < 1e9 else np.float64
        level = self._level()  # As many rows as a logistic loss needs at this probability.
        self.leaf = max(min(1 / (level * (1 - level)), 10, len(self.target) / 100), 1)
        self.explanation = (
            "The curvature is the slope divided by the distance from the best score, as in "
            "reweighted least squares. Rows that are off to one side together move together."
        )
        if shape.reach < np.inf:
            self.explanation += (
                f" The loss redescends, so its slope is held beyond {shape.reach:.3g} wherever "
                "most rows are still further off than that."
            )

    def __call__(self, scores: Floats) -> Pair:
        if is_first := self.previous is None:
            self.previous = np.full_like(scores, self.start)
            self.centre = self.centre.astype(scores.dtype, copy=False)
        self.seen, moves = self._gaps(scores, self.sample), self._moves(scores, self.sample)
        before, self.typical = self.typical, typical_size(self.seen)
        if self.settled is None and not is_first and self.typical >= 0.99 * before:
            self.settled = self.seen
        # Far rows have too little curvature to fill a leaf, so it is even until a tree splits.
        is_even, level = bool(np.ptp(moves) <= 1e-6 * self.typical), self._level()
        plan = self._plan(moves, level, is_even)
        secants = self._secants(plan, scores, self.sample)[1] / self.says[self.sample]
        usual = float(secants.max() if is_even and not is_first else secants.mean()) or 1.0
        gradient, curvature = np.empty((2, len(scores)), np.float32)
        for first in range(0, len(scores), _ROWS):
            rows = slice(first, first + _ROWS)
            slopes, secants, sizes, offsets = self._secants(plan, scores, rows)
            # Without a floor under the rest, the few nearest rows would decide each leaf.
            floor = usual * self.says[rows]
            secants = floor if is_even else np.maximum(secants, floor * (sizes < plan.bulk))
            gradient[rows] = (slopes + secants * offsets) / usual
            curvature[rows] = np.clip(secants / usual, 1e-12, np.inf)
            self.previous[rows] = scores[rows]
        return gradient, curvature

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
            slopes, bends = self.code.derivatives(*self._arguments(gaps, self.sample))
            if (np.abs(gaps * bends) > 15 * np.abs(slopes)).any() and slopes.all():
                return (
                    f"{label} is so steep at residuals of {np.abs(gaps).max():.3g} that each "
                    "round gains little. Rescale the targets or the loss, or train for longer."
                )
        gaps = self.seen if self.settled is None else self.settled
        return self.criterion.outlier_concern(self.first, gaps, self.seen)

    @np.errstate(all="ignore")  # A loss may be flat on both sides.
    def _level(self) -> float:
        """The quantile of the gaps at which the slopes on the two sides would balance."""
        below, above = (self._pulls(self.typical, self.sample) / self.says[self.sample]).mean(1)
        return float(np.clip(np.nan_to_num(above / (below + above), nan=0.5), 1e-3, 1 - 1e-3))

    def _plan(self, moves: Floats, level: float, is_even: bool) -> _Plan:
        shape, variance = self.shape, level * (1 - level)
        # A power of the residual has no scale of its own.
        reach = 2 * self.typical if shape.cusp and shape.reach == np.inf else shape.reach
        cohorts = Cohorts(moves, least=int(2.5 / variance))
        offsets = self._offsets(cohorts, level)
        sizes = np.abs(self.seen - offsets[cohorts.of_row])
        is_far = (cohorts.quantiles(sizes, 0.5) > reach) & cohorts.is_telling
        sizes = np.where(sizes, sizes, np.abs(self.seen))  # Rows tied at an offset have yet to fit.
        self.held = float(is_far[cohorts.of_row].mean()) * (self.typical > shape.reach)
        near = max(self._near(sizes, variance, is_even), shape.valley[1] - shape.valley[0])
        limits = np.where(is_far | is_even, reach, np.inf).astype(self.dtype)
        pulls = np.sort(self._pulls(near, slice(None)), axis=0)
        flatter, steeper = np.broadcast_to(pulls, (2, len(self.target)))
        bulk = 3 * max(near, typical_size(sizes))
        return _Plan(cohorts, offsets, limits, near, flatter, steeper, bulk)

    def _near(self, sizes: Floats, variance: float, is_even: bool) -> float:
        """It takes in half of the rows, and fewer at an extreme quantile: a tenth at 0.9."""
        share = max(4 * variance**1.5, 0.02)
        near = typical_size(sizes, share)
        low = typical_size(sizes[self.untied], share / 5)  # Above it, most may be outliers.
        if not is_even:
            return max(near, low)
        # Rows that have arrived must not be shaken by steps that suit the others.
        return min(near, 5 * low) if self.untied.all() else low / 5

    def _offsets(self, cohorts: Cohorts, level: float) -> Floats:
        """The least that each cohort's quantile can be from 0, if the loss falls all the way."""
        offsets = np.clip(0, *cohorts.intervals(self.seen, level)) * cohorts.is_telling
        gaps = self.seen - np.outer([0, 0.5, 1], offsets[cohorts.of_row])
        losses = self.code.value(*self._arguments(gaps, self.sample)) / self.says[self.sample]
        *before, there = map(cohorts.sums, losses)
        return np.where(there <= np.minimum(*before), offsets, 0).astype(self.dtype)

    def _secants(self, plan: _Plan, scores: Floats, rows: Rows) -> tuple[Any, Any, Any, Any]:
        """The rows' slopes, secants and distances from their cohorts' offsets, and the offsets."""
        shape, moves = self.shape, self._moves(scores, rows)
        offsets = plan.cohorts.spread(plan.offsets, moves)
        gaps = self._gaps(scores, rows) - offsets
        sizes = np.abs(gaps)
        if plan.limits.min() < np.inf:
            limits = plan.cohorts.spread(plan.limits, moves)
            gaps = gaps.clip(-limits, limits)
        if shape.lipschitz or shape.cusp:
            slopes, bends = self._slope(gaps, rows), None
        else:
            slopes, bends = self.code.derivatives(*self._arguments(gaps, rows))
        if shape.cusp:
            slopes = slopes.clip(-plan.steeper[rows], plan.steeper[rows])
        is_near = sizes < plan.near
        pulls = np.maximum(np.abs(slopes), plan.flatter[rows] * is_near)
        secants = pulls / sizes.clip(plan.near, np.inf)
        if bends is not None:  # Where the loss is steeper than a parabola, a secant steps too far.
            secants = np.fmax(secants, bends * ~is_near)
        return slopes, secants, sizes, offsets

    def _pulls(self, distance: float, rows: Rows) -> Any:
        """The size of the slope this far below the best score, and this far above it."""
        sides = np.array([[-1], [1]]) * min(distance, self.shape.reach)
        return np.abs(self._slope(sides, rows)).astype(self.dtype)

    def _gaps(self, scores: Floats, rows: Rows) -> Any:
        return (scores[rows] - self.centre[rows]).astype(self.dtype, copy=False)

    def _moves(self, scores: Floats, rows: Rows) -> Any:
        return (scores[rows] - self.previous[rows]).astype(self.dtype, copy=False)

    def _slope(self, gaps: Any, rows: Rows) -> Any:
        return self.code.gradient(*self._arguments(gaps, rows))

    def _arguments(self, gaps: Any, rows: Rows) -> tuple[Any, Any]:
        if self.shape.kind == "residual":
            return -self.middle, gaps
        return self.target[rows], self.centre[rows] + gaps

    def _says(self) -> Any:
        """How hard each row pulls, against the mean. Under a relative error, small targets lead."""
        step = typical_size(self.start - self.centre)
        with np.errstate(all="ignore"):
            pulls = sum(abs(self.code.gradient(self.target, self.start + s)) for s in (-step, step))
            says = pulls / np.average(pulls, weights=self.weight)
        return says.clip(1e-12) if np.isfinite(says).all() else np.ones_like(says)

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
