"""The points that expressions are measured on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symloss.algebra.terms import Term
from symloss.export.expr import Expr, named
from symloss.export.stabilise.floats import TYPES, Array, Floats
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.reference import EPS, Truth, truths

_STEP = 2.0**-30


def floats_at(inputs: Inputs, points: Array, dtype: type[np.floating]) -> Floats:
    rows = zip(inputs, points, strict=True)
    return Floats({named(x.symbol.name): row for x, row in rows}, dtype)


class Sample:
    """Points at which some terms are known from ball arithmetic.

    Errors and masks have a row for each of `TYPES`, and a column for each point.
    """

    def __init__(self, terms: Sequence[Term], inputs: Inputs, points: Array) -> None:
        self.inputs, self._terms, self.points = inputs, terms, points[:, :0]
        self.truths = {term: Truth(np.empty(0), np.empty(0)) for term in terms}
        self.add(points)

    def add(self, points: Array) -> None:
        for term, new in zip(self._terms, truths(self._terms, self.inputs, points), strict=True):
            pairs = zip(self.truths[term], new, strict=True)
            self.truths[term] = Truth(*map(np.concatenate, pairs))
        self.points = np.hstack([self.points, points])
        self.floats = [floats_at(self.inputs, self.points, dtype) for dtype in TYPES]

    def values(self, expr: Expr) -> Array:
        return self.floats[0].value(expr)

    def mask(self, condition: Expr) -> Array:
        return np.array([floats.value(condition) for floats in self.floats])

    def errors(self, expr: Expr, term: Term) -> Array:
        return np.array([self.truths[term].errors(floats.value(expr)) for floats in self.floats])


class Screen:
    """Many more points, at which float32 is held against float64, which costs far less than balls.

    Cancellation takes the same number of digits from both, so this finds the points worth having.
    """

    def __init__(self, inputs: Inputs, points: Array) -> None:
        self.points = points
        self.double, self.single = (floats_at(inputs, points, dtype) for dtype in TYPES)
        self._moved = []
        for k, x in enumerate(inputs):
            moved = points.copy()
            moved[k] *= np.where(np.isin(points[k], x.closed_ends), 1, 1 + _STEP)
            self._moved.append(floats_at(inputs, moved, np.float64))

    def truth(self, expr: Expr) -> Truth:
        value = self.double.value(expr)
        with np.errstate(all="ignore"):
            slopes = sum(np.abs(moved.value(expr) - value) for moved in self._moved) / _STEP
            return Truth(value, EPS * (np.abs(value) + np.nan_to_num(slopes, nan=0, posinf=0)))

    def errors(self, expr: Expr, truth: Truth) -> Array:
        return truth.errors(self.single.value(expr))
