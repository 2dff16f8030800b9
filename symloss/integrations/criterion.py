"""A loss as a learner sees it: a function of targets and scores, and what is proved of its shape.

Exported objectives carry a copy of this module, so it uses only NumPy and SciPy.
"""

from __future__ import annotations

from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import expit

from symloss.errors import LossError

Floats = NDArray[np.floating[Any]]


class TrainingWarning(UserWarning):
    """Training finished, but not as the loss asked."""


class Shape(NamedTuple):
    """The facts that training depends on. A score is what a model adds up, on the whole line."""

    label: str
    # What it is a function of: score - target, label * score, the two apart, or every score.
    kind: Literal["residual", "margin", "general", "vector"]
    convex: bool = False
    curved: bool = False  # Strictly convex, with a continuous second derivative.
    lipschitz: bool = False
    # Of any but a general loss:
    corners: tuple[float, ...] = ()  # Where the slope jumps. A vector loss with kinks lists 0.
    # Of a residual loss:
    valley: tuple[float, float] = (0.0, 0.0)  # It is least between these residuals.
    symmetric: bool = False
    quadratic: bool = False
    cusp: bool = False  # The slope is infinite in the valley.
    reach: float = inf  # How far from the valley a redescending loss starts to give up.
    # Of a margin loss:
    softmax: bool = False  # It is of a probability, and its slope is infinite at 0.
    # Of a general loss:
    likelihood: bool = False  # The slope is linear in the target, as in an exponential family.
    overshoots: bool = False  # Large targets pull it from a flat end towards unbounded curvature.
    predictions: tuple[float, float] = (-inf, inf)  # The range that scores are mapped onto.
    targets: tuple[float, float] = (-inf, inf)  # The least and the greatest allowed.
    negative: float = -1.0  # The target that stands for the negative class.


def weighted_quantile(values: Floats, level: float, weight: Floats | None = None) -> float:
    return float(np.quantile(values, level, weights=weight, method="inverted_cdf"))


def weighted_median(values: Floats, weight: Floats | None = None) -> float:
    """Midway between the two middle values, if there are two."""
    return (weighted_quantile(values, 0.5, weight) - weighted_quantile(-values, 0.5, weight)) / 2


def typical_size(values: Floats, level: float = 0.5) -> float:
    """A quantile of the magnitudes that are not 0, or 1 if there are none."""
    sizes = np.abs(values[values != 0])
    return weighted_quantile(sizes, level) if sizes.size else 1.0


def checked_weights(weight: ArrayLike | None, rows: int) -> Floats | None:
    if weight is None:
        return None
    weights = np.asarray(weight, float)
    weights = weights if weights.ndim else np.full(rows, weights)
    if weights.shape != (rows,):
        raise LossError(f"There are {rows} rows, but the weights have shape {weights.shape}.")
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = wrong.argmax()
        raise LossError(f"A weight is a finite number >= 0, but row {row} has {weights[row]:g}.")
    if not weights.any():
        raise LossError("Every sample weight is zero, so there is nothing to fit.")
    return weights


class Criterion:
    """`code` has the generated value, gradient, derivatives and evaluate of (target, score)."""

    def __init__(self, code: Any, shape: Shape) -> None:
        self.code, self.shape = code, shape

    def checked_targets(self, target: ArrayLike) -> Floats:
        targets, (least, greatest) = np.asarray(target, float), self.shape.targets
        if targets.ndim != 1 or not targets.size:
            raise LossError(f"Give one target for each row, not an array of shape {targets.shape}.")
        rules = {"a finite target": np.isfinite(targets)}
        if self.shape.kind == "margin":
            rules["the labels 0 and 1, or -1 and 1"] = (np.abs(targets) == 1) | (targets == 0)
        elif self.shape.kind == "general":
            rules[f"targets of at least {least:g}"] = targets >= least
            rules[f"targets of at most {greatest:g}"] = targets <= greatest
            rules["targets at which it is defined"] = ~np.isnan(self.code.value(targets, 0.0))
            ends = np.fmin(self.code.value(targets, -inf), self.code.value(targets, inf))
            rules["targets at which it is bounded below"] = ends != -inf
        for rule, holds in rules.items():
            if not holds.all():
                row = holds.argmin()
                found = "NaN" if np.isnan(targets[row]) else f"{targets[row]:g}"
                raise LossError(f"{self.shape.label} needs {rule}, but row {row} has {found}.")
        return targets

    def class_targets(self, is_positive: NDArray[np.bool_]) -> Floats:
        return self.checked_targets(np.where(is_positive, 1.0, self.shape.negative))

    def best_constant(self, target: Floats, weight: Floats | None = None) -> float:
        """The score at which the total loss stops falling, or 0 if it never does."""
        start, step = 0.0, 1.0
        if self.shape.kind == "residual":
            median = weighted_median(target, weight)
            start = median + sum(self.shape.valley) / 2
            if not self.shape.convex:  # The nearest minimum may suit only a handful of rows.
                return start
            step = typical_size(target - median)
        elif not self.has_link and not self.code.gradient(target, start).any():
            start = weighted_median(target, weight)  # A relative error may be flat at 0.

        def slope(score: float) -> float:
            with np.errstate(all="ignore"):  # An overflow is reported once training meets it.
                total = self.code.gradient(target, score, weight=weight).sum()
            return float(np.clip(np.nan_to_num(total), -1e300, 1e300))

        near, direction = start, np.sign(slope(start))
        for _ in range(60 if direction else 0):
            far = near - direction * step
            if slope(far) * direction < 0:
                root = brentq(slope, near, far, xtol=1e-9 * step, disp=False)
                closest = target[np.abs(target - root).argmin()]  # At a kink, hit it exactly.
                return float(closest if abs(closest - root) < 1e-8 * step else root)
            near, step = far, 2 * step
        return start

    def outlier_concern(self, first: Floats, gaps: Floats, last: Floats) -> str | None:
        """Whether a robust loss lets outliers steer, from the residuals as the fit went on."""
        shape, edge = self.shape, 5 * typical_size(first)
        if not (shape.kind == "residual" and shape.lipschitz and shape.symmetric):
            return None
        is_gross = np.abs(first) > edge
        # Far rows that got fitted were a pattern, unless the loss chased them as a square would.
        if self.code.gradient(0.0, edge) < 4 * self.code.gradient(0.0, edge / 5):
            is_gross &= np.abs(last) > 3 * typical_size(last)
        if is_gross.mean() < 0.01 or len(np.unique(first)) <= 2:
            return None
        # Their share of the slope's variance. Under the absolute loss it is their share of rows.
        pulls = self.code.gradient(0.0, gaps.astype(float)) ** 2
        if pulls[is_gross].sum() <= max(0.4, 2 * is_gross.mean()) * pulls.sum():
            return None
        return (
            f"The scale of {shape.label} is too large for these targets: the {is_gross.mean():.0%} "
            f"of them that are over {edge:.3g} from the middle steer the fit, though a typical "
            f"residual is {typical_size(gaps[~is_gross]):.3g}. If they are outliers, lower the "
            "loss's scale to about that."
        )

    def prediction(self, score: ArrayLike) -> Floats:
        """Scores on the scale of the targets."""
        scores, (lowest, highest) = np.asarray(score, float), self.shape.predictions
        if lowest > -inf:
            scores = lowest + (
                np.exp(scores) if highest == inf else (highest - lowest) * expit(scores)
            )
        elif highest < inf:
            scores = highest - np.exp(-scores)
        return scores

    @property
    def has_link(self) -> bool:
        return self.shape.predictions != (-inf, inf)

    @cached_property
    def threshold(self) -> float:
        """The score above which the positive class is the more likely."""
        return 0.0 if self.shape.kind in ("margin", "vector") else self.best_constant(self._classes)

    @property
    def has_probabilities(self) -> bool:
        if self.shape.kind == "vector":
            return not self.shape.corners
        return self._informative[0] < self.threshold < self._informative[1]

    def probability(self, score: ArrayLike) -> Floats:
        """The chance of the positive class at which a score has the least expected loss."""
        if not self.has_probabilities:
            raise LossError(self.why_no_probabilities)
        return np.clip(self._balance(np.clip(np.asarray(score, float), *self._informative)), 0, 1)

    @property
    def why_no_probabilities(self) -> str:
        return (
            f"The best score under {self.shape.label} tells which class is more likely, but not "
            "how likely. Use the scores, or calibrate them with CalibratedClassifierCV."
        )

    @property
    def _classes(self) -> Floats:
        return np.array([self.shape.negative, 1.0])

    def _balance(self, scores: Floats) -> Floats:
        """The p that solves p L'(positive) + (1 - p) L'(negative) = 0."""
        negative, positive = (self.code.gradient(target, scores) for target in self._classes)
        with np.errstate(all="ignore"):
            return np.asarray(negative / (negative - positive))

    @cached_property
    def _informative(self) -> tuple[float, float]:
        """The scores between which a higher score means a higher probability."""
        ends, distances = [], np.append(0, np.geomspace(1e-4, 1e4, 800))
        for side in (-1, 1):
            scores = self.threshold + side * distances
            chances = np.nan_to_num(side * (self._balance(scores) - 0.5), nan=-1).clip(-1, 1)
            rises = (np.diff(chances) > 1e-9 * chances[1:].clip(1e-3)) | (chances[1:] > 0.499)
            rises &= (chances[:-1] < 0.5) & (np.diff(chances) >= 0)
            rises[0] &= chances[1] < 0.49  # A leap to certainty says nothing.
            ends.append(float(scores[np.append(rises, False).argmin()]))
        return ends[0], ends[1]
