"""The rows that a model is fitted to: their targets, weights and other data."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symloss.errors import LossError

Floats = NDArray[np.floating[Any]]
_SUBSAMPLE = 4096  # The number of rows that statistics are taken from.


class Samples(NamedTuple):
    target: Floats
    weight: Floats | None = None
    data: tuple[Floats, ...] = ()  # In the order of `Facts.data`.

    def take(self, rows: Any) -> Samples:
        """Some rows, without their weights."""
        return Samples(self.target[rows], None, tuple(column[rows] for column in self.data))

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.target)) if self.weight is None else self.weight

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weight))

    def subsample(self) -> NDArray[np.intp]:
        """Row numbers, spread evenly, in proportion to the weights."""
        rows = len(self.target)
        count = min(rows, _SUBSAMPLE)
        places = (np.arange(count) + np.random.default_rng(0).random(count)) / count
        if self.weight is None:
            return (places * rows).astype(np.intp)
        totals = np.cumsum(self.weight, dtype=float)
        return np.asarray(np.searchsorted(totals, places * totals[-1]))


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


def checked_column(name: str, given: ArrayLike, rows: int) -> Floats:
    """A finite number for each row. One number stands for all of them."""
    try:
        column = np.asarray(given, float)
    except (TypeError, ValueError):
        raise LossError(f"The data {name} must be numbers.") from None
    if column.shape not in ((), (rows,), (rows, 1)):
        raise LossError(
            f"There are {rows} rows, but the data {name} has shape {column.shape}. For "
            "cross-validation, give the data as a data frame, which is split with the rows."
        )
    column = np.broadcast_to(column.ravel(), rows)
    if (wrong := ~np.isfinite(column)).any():
        row = wrong.argmax()
        raise LossError(f"The data {name} must be finite, but row {row} has {column[row]:g}.")
    return column


def weighted_quantile(values: Floats, level: float, weight: Floats | None = None) -> float:
    return float(np.quantile(values, level, weights=weight, method="inverted_cdf"))


def weighted_median(values: Floats, weight: Floats | None = None) -> float:
    """Midway between the two middle values, if there are two."""
    return (weighted_quantile(values, 0.5, weight) - weighted_quantile(-values, 0.5, weight)) / 2


def typical_size(values: Floats, level: float = 0.5) -> float:
    """A quantile of the magnitudes that are not 0, or 1 if there are none."""
    sizes = np.abs(values[values != 0])
    return weighted_quantile(sizes, level) if sizes.size else 1.0
