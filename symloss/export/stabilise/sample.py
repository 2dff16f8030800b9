"""The points that expressions are measured on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symloss.export.expr import Expr, named
from symloss.export.stabilise.floats import DOUBLE, SHORT_DOUBLE, SINGLE, Array, Floats, Format
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.reference import EPS, Truth, truths
from symloss.terms import Term

_STEP = 2.0**-30
_SHARES_OF_A_ROUNDING = (1, 0.62, 0.27)  # Any one step may be a whole period.
_FRACTION_WEIGHT = 0.3  # Of a point at which a label or a count is not whole.


def floats_at(inputs: Inputs, points: Array, format: Format) -> Floats:
    rows = zip(inputs, points, strict=True)
    return Floats({named(x.symbol.name): row for x, row in rows}, format)


class Sample:
    """Points at which some terms are known from ball arithmetic.

    Errors and masks have a column for each point, and two rows: for float64, and for the `narrow`
    format.
    """

    def __init__(self, terms: Sequence[Term], inputs: Inputs, points: Array) -> None:
        self.inputs, self._terms, self.points = inputs, terms, points[:, :0]
        self.truths = {term: Truth(np.empty(0), np.empty(0)) for term in terms}
        self.narrow = SINGLE
        self.add(points)

    def add(self, points: Array) -> None:
        for term, new in zip(self._terms, truths(self._terms, self.inputs, points), strict=True):
            pairs = zip(self.truths[term], new, strict=True)
            self.truths[term] = Truth(*map(np.concatenate, pairs))
        self.points = np.hstack([self.points, points])
        self.weights = np.where(self.inputs.are_whole(self.points), 1, _FRACTION_WEIGHT)
        sizes = np.abs(self.points)
        self._beyond_single = np.any((sizes > 3e38) | ((sizes > 0) & (sizes < 2e-38)), axis=0)
        formats = (DOUBLE, SHORT_DOUBLE, SINGLE)
        self._floats = {format: floats_at(self.inputs, self.points, format) for format in formats}

    @property
    def floats(self) -> list[Floats]:
        return [self._floats[DOUBLE], self._floats[self.narrow]]

    def values(self, expr: Expr) -> Array:
        return self.floats[0].value(expr)

    def mask(self, condition: Expr) -> Array:
        return np.array([floats.value(condition) for floats in self.floats])

    def is_chaotic(self, term: Term) -> Array:
        """Where rounding an input changes a term so much that its slope does not tell how much."""
        value, unit = self.truths[term]
        return np.array([unit * (f.format.eps / EPS) > np.abs(value) / 16 for f in self.floats])

    def is_unresolved(self, term: Term, among: Array) -> Array:
        """Of some points, those where one rounding in float32 takes a term far, whatever its slope.

        At a crest of a fast oscillation the slope is 0, and so `is_chaotic` sees nothing.
        """
        found = np.zeros_like(among)
        if not among.any():
            return found
        value, points = self.truths[term].value[among], self.points[:, among]
        for share in _SHARES_OF_A_ROUNDING:
            (moved,) = truths([term], self.inputs, points * (1 + share * float(SINGLE.eps)))
            found[among] |= np.abs(moved.value - value) > np.abs(value) / 16
        return found

    def errors(self, expr: Expr, term: Term) -> Array:
        errors = np.array([self.truths[term].errors(floats, expr) for floats in self.floats])
        if self.narrow is SINGLE:
            errors[1, self._beyond_single] = 0
        return errors


class Screen:
    """Many more points, at which float32 is held against float64, which costs far less than balls.

    Cancellation takes the same number of digits from both, so this finds the points worth having.
    """

    def __init__(self, inputs: Inputs, points: Array) -> None:
        self.points = points
        self.single, self._inputs = floats_at(inputs, points, SINGLE), inputs
        self._truths: dict[Expr, Truth] = {}

    def truth(self, expr: Expr) -> Truth:
        """What an expression is in float64."""
        if expr not in self._truths:
            value = floats_at(self._inputs, self.points, DOUBLE).value(expr)
            unit = np.abs(value)
            for k, x in enumerate(self._inputs):
                moved = self.points.copy()
                moved[k] *= np.where(np.isin(moved[k], x.exact_values), 1, 1 + _STEP)
                change = np.abs(floats_at(self._inputs, moved, DOUBLE).value(expr) - value)
                unit += np.nan_to_num(change / _STEP, nan=0, posinf=0)
            self._truths[expr] = Truth(value, EPS * unit)
        return self._truths[expr]

    def errors(self, expr: Expr, truth: Truth) -> Array:
        return truth.errors(self.single, expr)
