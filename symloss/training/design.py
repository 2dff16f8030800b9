"""A linear model's features in standard units, where one step size suits every direction."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from symloss.training.samples import Floats


class Design:
    """`matrix @ point` gives the scores. The last entry of a point is for the intercept."""

    def __init__(self, X: Any, weight: Floats, has_intercept: bool) -> None:
        self.has_intercept, share = has_intercept, weight / weight.sum()
        self.centre = np.zeros(X.shape[1])
        if has_intercept and not sparse.issparse(X):
            self.centre = X[0] + share @ (X - X[0])  # Exact for a constant column.
            X = X - self.centre
        spread = np.sqrt((X * X).T @ share)
        self.units = np.append(np.where(spread > 0, spread, 1), 1)
        columns = [X, np.full((len(weight), 1), float(has_intercept))]
        if sparse.issparse(X):
            self.matrix = sparse.hstack(columns, "csr") @ sparse.diags_array(1 / self.units)
        else:
            self.matrix = np.hstack(columns) / self.units

    def penalty(self, alpha: float) -> Floats:
        """The factor of each entry's square. An unused intercept is kept at 0."""
        return np.asarray(np.append(alpha / self.units[:-1] ** 2, not self.has_intercept))

    def point(self, coef: Floats, intercept: float) -> Floats:
        return np.asarray(np.append(coef, intercept + coef @ self.centre) * self.units)

    def coefficients(self, point: Floats) -> tuple[Floats, Any]:
        """With the intercept. Several points may be stacked as rows."""
        coef = point[..., :-1] / self.units[:-1]
        return coef, point[..., -1] * self.has_intercept - coef @ self.centre
