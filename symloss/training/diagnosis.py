"""Telling the user when a loss's scale does not suit the targets."""

from __future__ import annotations

import numpy as np

from symloss.training.criterion import Criterion
from symloss.training.samples import Floats, typical_size


class TrainingWarning(UserWarning):
    """Training finished, but not as the loss asked."""


class ResidualHistory:
    """Some rows' residuals under a loss of the residual: at the start, once settled, and last."""

    def __init__(self, criterion: Criterion, first: Floats) -> None:
        self.criterion, self.first, self.last = criterion, first, first
        self.settled: Floats | None = None  # When they stopped falling, before noise was fitted.
        self.typical = np.inf

    def record(self, residuals: Floats) -> None:
        self.last = residuals
        if self.settled is None:
            before, self.typical = self.typical, typical_size(residuals)
            if self.typical >= 0.99 * before:
                self.settled = residuals

    def concern(self) -> str | None:
        return self._too_small() or self._too_steep() or self._too_large()

    def _too_small(self) -> str | None:
        facts, typical = self.criterion.facts, np.median(np.abs(self.last))
        if typical <= 1.5 * facts.reach:
            return None
        return (
            f"The scale of {facts.label} is too small for these targets: it gives up on residuals "
            f"beyond {facts.reach:.3g}, and a typical one is {typical:.3g}. The model is not the "
            "one that this loss would choose from many more rows. Raise the loss's scale."
        )

    @np.errstate(all="ignore")
    def _too_steep(self) -> str | None:
        """Newton's step at the larger residuals is a sliver of the way."""
        residuals = np.quantile(self.last, [0.1, 0.9]).astype(float)
        slopes, bends = self.criterion.code.derivatives(0.0, residuals)
        is_steep = (residuals * bends / slopes > 15).any() and slopes.all()
        if self.criterion.facts.lipschitz or not is_steep:
            return None
        return (
            f"{self.criterion.facts.label} is so steep at residuals of {max(abs(residuals)):.3g} "
            "that a few rows decide the fit. Rescale the targets or the loss."
        )

    def _too_large(self) -> str | None:
        """A robust loss lets outliers steer."""
        facts, slope = self.criterion.facts, self.criterion.code.gradient
        if not (facts.lipschitz and facts.symmetric):
            return None
        edge = 5 * typical_size(self.first)
        is_gross = np.abs(self.first) > edge
        # Far rows that got fitted were a pattern, unless the loss chased them as a square would.
        if slope(0.0, edge) < 4 * slope(0.0, edge / 5):
            is_gross &= np.abs(self.last) > 3 * typical_size(self.last)
        if is_gross.mean() < 0.01 or len(np.unique(self.first)) <= 2:
            return None
        # Their share of the slope's variance. Under the absolute loss it is their share of rows.
        residuals = self.last if self.settled is None else self.settled
        squares = slope(0.0, residuals.astype(float)) ** 2
        if squares[is_gross].sum() <= max(0.4, 2 * is_gross.mean()) * squares.sum():
            return None
        return (
            f"The scale of {facts.label} is too large for these targets: the {is_gross.mean():.0%} "
            f"of them that are over {edge:.3g} from the middle steer the fit, though a typical "
            f"residual is {typical_size(residuals[~is_gross]):.3g}. If they are outliers, lower "
            "the loss's scale to about that."
        )
