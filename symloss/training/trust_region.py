"""The curvature rule for any loss of targets: a trust region, with a radius for each row.

A row's curvature is |slope|/radius, so a leaf moves by at most its rows' radius. The radius is
learned as in any trust-region method: try the step, and see how much of the slope is left. That
needs the leaves, which an objective is never shown. But the rows of a leaf are those that the last
tree moved alike.

Each output of a joint loss has its own trees, radii and slopes. Arrays have a row for each output.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from symloss.training.criterion import Criterion
from symloss.training.curvature import Pair, Rule
from symloss.training.line_search import downhill_distance
from symloss.training.samples import Floats, Samples
from symloss.training.slopes import guiding_slopes, positions_of, runaway_pull
from symloss.training.start import best_constants

_LEAF_ROWS = 8  # The fewest in a leaf if as many pull each way. Such a leaf is believed by half.
_REVERSAL = 0.3  # The share of its slope that a believed leaf's step should reverse.
_EVENNESS = 0.75  # How far regions are evened out: not at all at 0, and to equal curvature at 1.
_RUNAWAY = 1 / 50  # The longest step of rows whose pull never fades, over the starting distance.
_SHORTEST_TRIAL = 1 / 8  # As a share of the radius.
_TIED = 1 / 100  # The first radius if ties hold the start, over the starting distance.

_LOG_LIMIT = 30  # Of the logarithms that are kept, so that float32 holds their exponentials.
_LEAF_BITS = 14  # Moves that agree in so many leading bits of a float32 are taken for one leaf.
_BLOCK_ROWS = 65536  # The rows that are worked on at once, so that they stay in the cache.


class _LeafTables(NamedTuple):
    """How the rows of each leaf change their logarithms: kept*old + added. `_leaves` indexes it."""

    kept: Floats
    added_radius: Floats
    added_slope: Floats
    flattest: Floats  # For each output, the most that a region may lack in log curvature.


class TrustRegionRule(Rule):
    """Each row keeps the logarithms of its radius, and of the usual size of a slope near it."""

    def __init__(self, criterion: Criterion, samples: Samples) -> None:
        self.criterion, self.facts, self.samples = criterion, criterion.facts, samples
        self.subsample, rows = samples.subsample(), len(samples.target)
        self.few = samples.take(self.subsample)
        self.dtype: DTypeLike = np.float64
        starts = best_constants(criterion, samples)
        self.start = starts if len(starts) > 1 else starts.item()
        slopes, distances = self._survey(starts[:, None] + np.zeros_like(self.few.target))
        self.scale = distances.min()
        if self.facts.kind == "residual" and self.facts.lipschitz and 1e-9 < self.scale < 1e9:
            self.dtype = np.float32  # It is faster, and cannot overflow.
        self.brake = np.zeros_like(slopes)  # One over the longest step that each row allows.
        if len(starts) == 1 and criterion.has_link:
            pull = runaway_pull(criterion, self.few, self.start, self.scale)
            self.brake[0] = pull**2 / (_RUNAWAY * self.scale)
        # A mean and its scale can together fit a few rows without limit, so they need many more.
        least = _LEAF_ROWS if len(starts) == 1 else rows**0.5
        self.leaf_rows = float(np.clip(least * _rarity(slopes).min(), 1, max(rows / 10, 1)))
        self.previous: Any = None  # The scores of the last round.
        self.explanation = (
            "The curvature is the size of the slope over a trust radius, as in reweighted least "
            "squares. Each row learns its radius from the leaves that it falls in."
        )
        if self.facts.reach < np.inf:
            self.explanation += (
                f" The loss redescends, so its slope is held beyond {self.facts.reach:.3g} "
                "wherever most rows are still further off than that."
            )

    def __call__(self, scores: Floats) -> Pair:
        outputs = np.atleast_2d(scores.T)
        if is_first := self.previous is None:
            self._begin(outputs)
        sampled = outputs[:, self.subsample]
        moves = sampled - self.previous[:, self.subsample]
        tables = self._try_steps(sampled, moves, may_grow=not is_first)
        # The subsample goes first, to find the factor that makes the mean curvature 1.
        unit = self._step(outputs, tables, self.subsample)[1].mean(1, keepdims=True)
        gradient, curvature = np.empty((2, *outputs.shape), np.float32)
        for first in range(0, len(scores), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            slope, bend, log_radius, log_slope = self._step(outputs, tables, rows)
            np.divide(slope, unit, gradient[:, rows])
            np.divide(bend, unit, curvature[:, rows])
            self.log_radius[:, rows], self.log_slope[:, rows] = log_radius, log_slope
            self.previous[:, rows] = outputs[:, rows]
        if not (is_first or moves.any()):
            # LightGBM drops a tree with no split, so rows that all pull alike must be told apart.
            gradient *= 1 + self._halves(outputs) / 2
        return gradient.T.reshape(scores.shape), curvature.T.reshape(scores.shape)

    def _halves(self, outputs: Floats) -> Floats:
        """-1 or 1 by score or, for rows that share a score other than the start, by target."""
        is_astray = np.abs(outputs[:, 0] - self.start) > _TIED * self.radius_unit[:, 0]
        by_target = is_astray & (np.ptp(outputs, axis=1) == 0)
        keys = np.where(by_target[:, None], self.samples.target, outputs)
        return np.asarray(np.sign(keys - keys[:, self.subsample].mean(1, keepdims=True)))

    def _survey(self, scores: Floats) -> tuple[Floats, Floats]:
        """The subsample's slopes, and for each output how far its rows are from their best scores.

        A row that is at a kink, as nearly as float32 can tell, counts as having no slope.
        """
        positions = positions_of(self.facts, self.few, scores, self.dtype)
        slopes, distances = self._slopes(positions), np.empty(len(scores))
        for output, rounding in enumerate(1e-6 * np.abs(scores)):
            after = partial(self._slope_after, positions, output)
            slopes[output] *= np.sign(after(-rounding)) == np.sign(after(rounding))
            distances[output] = downhill_distance(after, first=slopes[output])
        return slopes, distances

    def _begin(self, outputs: Floats) -> None:
        """From the first scores, which are not the start if the caller gave an offset."""
        scores = outputs[:, self.subsample]
        slopes, radii = self._survey(scores)
        positions = positions_of(self.facts, self.few, scores, self.dtype)
        for output, slope in enumerate(slopes):
            # Rows that are tied at a kink have no slope, but may outweigh the rest once they move.
            downhill, short = -np.sign(np.where(slope, slope, slope.sum())), _TIED * radii[output]
            if downhill @ self._slope_after(positions, output, downhill * short) > 0:
                radii[output] = short
        sizes = np.abs(slopes).mean(1)
        radii = np.minimum(radii, 1 / self.brake.mean(1))
        self.radius_unit = radii.astype(self.dtype)[:, None]
        self.slope_unit = np.where(sizes > 0, sizes, 1).astype(self.dtype)[:, None]
        self.log_radius, self.log_slope = np.zeros((2, *outputs.shape), self.dtype)
        self.previous = outputs.copy()

    def _try_steps(self, scores: Floats, moves: Floats, may_grow: bool) -> _LeafTables:
        """Take each leaf's next step on its rows in the subsample, and judge its radius by that."""
        leaves, leaf_of = np.unique(_leaves(moves).ravel(), return_inverse=True)
        counts, output_of = np.bincount(leaf_of), leaves >> _LEAF_BITS

        def means(values: Any) -> Any:
            return np.bincount(leaf_of, np.ravel(values)) / counts

        log_radius, log_slope = (a[:, self.subsample] for a in (self.log_radius, self.log_slope))
        radius = self.radius_unit * np.exp(log_radius)
        positions = positions_of(self.facts, self.few, scores, self.dtype)
        slopes = self._slopes(positions, radius)
        net, size = means(slopes), means(np.abs(slopes))
        agreement = np.nan_to_num(net / size)  # From -1 to 1. The step is this share of the radius.
        # A very short trial could fall between kinks, and would let the radius grow without end.
        trial = np.copysign(np.maximum(np.abs(agreement), _SHORTEST_TRIAL), agreement)
        steps = -radius * trial[leaf_of].reshape(radius.shape)
        after = means([self._slope_after(positions, *each, radius) for each in enumerate(steps)])
        left = 1 - (net - after) / (trial * size)  # The share of its slope that a step leaves.
        # A small leaf's slope is largely noise, so its step should leave much of it.
        rows = counts * len(self.samples.target) / len(self.subsample)
        needed = _LEAF_ROWS * _rarity(slopes)[output_of]
        excess = np.nan_to_num(left - needed / (needed + rows) + _REVERSAL, nan=-1)
        growth = np.where((size > 0) & may_grow, 2 * excess.clip(-1, 1), 0)
        longest = -np.log(means(self.brake * self.radius_unit) * np.abs(agreement))
        usual = np.log(size / self.slope_unit[output_of, 0])
        # Each row goes half way to its leaf's radius and slope. One in an unseen leaf stays.
        # No region is left with under 1/e of a typical region's curvature.
        flattest = (1 - _EVENNESS) * (log_radius - log_slope).mean(1, keepdims=True) + 1
        zeros = np.zeros(len(scores) << _LEAF_BITS, self.dtype)
        tables = _LeafTables(zeros + 1, zeros, zeros.copy(), flattest)
        tables.kept[leaves] = 1 / 2
        tables.added_radius[leaves] = np.minimum(means(log_radius) + growth, longest) / 2
        tables.added_slope[leaves] = np.where(size > 0, usual, means(log_slope)) / 2
        return tables

    def _step(self, outputs: Floats, tables: _LeafTables, rows: Any) -> tuple[Floats, ...]:
        """The rows' gradient and curvature, up to a factor, and their new logarithms."""
        scores, samples = outputs[:, rows], self.samples.take(rows)
        leaves = _leaves(scores - self.previous[:, rows])
        kept = tables.kept.take(leaves)
        log_radius = kept * self.log_radius[:, rows] + tables.added_radius.take(leaves)
        log_slope = kept * self.log_slope[:, rows] + tables.added_slope.take(leaves)
        radius = self.radius_unit * np.exp(log_radius.clip(-_LOG_LIMIT, _LOG_LIMIT, log_radius))
        positions = positions_of(self.facts, samples, scores, self.dtype)
        is_far = radius > self.facts.reach
        slope = guiding_slopes(self.criterion, samples, positions, radius, is_far) / self.slope_unit
        # With the usual slope beside its own, a row that has none still counts towards a leaf.
        curvature = (np.abs(slope) + np.exp(log_slope)) / (2 * radius)
        if self.facts.kind == "general":  # Under a relative error, a row has a scale of its own.
            bend = np.abs(self.criterion.code.hessian(samples.target, positions))
            curvature = np.maximum(curvature, np.nan_to_num(bend, posinf=0) / self.slope_unit)
        # The libraries measure a leaf by its curvature, and would pass over a region with little.
        flatness = (log_radius - log_slope).clip(-_LOG_LIMIT, _LOG_LIMIT)
        weight = np.exp(flatness - np.minimum((1 - _EVENNESS) * flatness, tables.flattest))
        return slope * weight, curvature * weight, log_radius, log_slope

    def _slopes(self, positions: Floats, radius: Any = 0.0) -> Floats:
        """Of the subsample. A radius is learned as if every row were far, so that none is lost."""
        return guiding_slopes(self.criterion, self.few, positions, radius, is_far=True)

    def _slope_after(self, positions: Floats, output: int, move: Any, radius: Any = 0.0) -> Floats:
        """The subsample's slopes in one output, after a move in that output."""
        moved = positions.astype(float)
        moved[output] += move
        return np.asarray(self._slopes(moved, radius)[output])


def _leaves(moves: Floats) -> NDArray[np.intp]:
    """A number for each move, which rows of one leaf share, and those of two outputs never do."""
    bits = moves.astype(np.float32, copy=False).view(np.uint32) >> (32 - _LEAF_BITS)
    return np.asarray(bits + (np.arange(len(moves))[:, None] << _LEAF_BITS))


def _rarity(slopes: Floats) -> Floats:
    """1/(4 p (1 - p)), where a share p of the rows pull one way.

    At an extreme quantile few rows pull upwards, and a leaf needs this many times more to see them.
    """
    imbalance = np.sign(slopes).mean(1)
    return np.asarray(1 / np.maximum(1 - imbalance**2, 1 / slopes.shape[1]))
