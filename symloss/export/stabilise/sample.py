"""The true values of some terms at points of an interval, and how far an expression is off."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
from flint import arb, fmpq

from symloss.algebra.balls import Point, ball_sign, precision, taylor
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative
from symloss.algebra.terms import Atom, Term
from symloss.export.expr import Expr, named
from symloss.export.program import CONTRACT
from symloss.export.stabilise.dominance import Probe
from symloss.export.stabilise.points import narrowed
from symloss.export.stabilise.rounding import Array, Floats

DTYPES = (np.float64, np.float32)
Row = tuple[float, ...]  # x, then the other symbols' values.

_BITS = (128, 400, 1200, 2400, 4800)
_HOPELESS = 1e18
_EPS = 2.0**-52
_FLOOR = 2.0**-970 / CONTRACT


def rational(x: float) -> fmpq:
    return fmpq(*x.as_integer_ratio())


def _nearest(flags: Array) -> Array:
    """For each position, the nearest one that is flagged, if any is."""
    positions = np.arange(len(flags))
    flagged = positions[flags] if flags.any() else positions
    return np.asarray(flagged[np.searchsorted((flagged[:-1] + flagged[1:]) / 2, positions)])


class Sample:
    """Points in order of x. With other symbols, `others(x)` gives the values to try them at."""

    def __init__(
        self,
        terms: Sequence[Term],
        symbols: Sequence[Atom],
        lo: float,
        hi: float,
        others: Callable[[float], Iterable[Row]] = lambda _: [()],
    ) -> None:
        self.terms, self.symbols, self.lo, self.hi, self._others = terms, symbols, lo, hi, others
        self.x = symbols[0]
        self._successive = len(symbols) == 1 and all(
            second is derivative(first, self.x) for first, second in pairwise(terms)
        )
        self._known: dict[Row, list[tuple[float, float, float]]] = {}
        self._seen: set[float] = set()
        self.rows: list[Row] = []

    def add(self, points: Iterable[float]) -> bool:
        """Take in the points that are new and inside the interval, and say if there were any."""
        new = {x for x in points if self.lo < x < self.hi} - self._seen
        self._seen |= new
        for row in [(x, *others) for x in sorted(new) for others in self._others(x)]:
            self._known[row] = self._reference(row)
        if new and self._known:
            self._tabulate()
        return bool(new and self._known)

    def _tabulate(self) -> None:
        self.rows = sorted(self._known)
        columns = np.array(self.rows).T
        self.xs, self._starts = np.unique(columns[0], return_index=True)
        # Each term's value, the unit of its error in float64, and the sign of its slope.
        self.truth, self.unit, self.rising = np.array([self._known[r] for r in self.rows]).T
        for step in (1, -1):
            for truth, unit in zip(self.truth[:, ::step], self.unit[:, ::step], strict=True):
                # What has overflowed or levelled off stays so where no ball can settle it.
                for i in np.flatnonzero(np.isnan(truth[2:])):
                    if np.isinf(truth[i + 1]) or truth[i] == truth[i + 1]:
                        truth[i + 2], unit[i + 2] = truth[i + 1], unit[i + 1]
        # Where the truth is still unknown, an expression is as good as where it was last known.
        self._nearest_known = [_nearest(~np.isnan(truth)) for truth in self.truth]
        inputs = {named(s.name): column for s, column in zip(self.symbols, columns, strict=True)}
        self._floats = [Floats(inputs, dtype) for dtype in DTYPES]
        self._held = [
            np.all([floats.value(name) == column for name, column in inputs.items()], axis=0)
            for floats in self._floats
        ]
        with np.errstate(divide="ignore"):
            self._ordinary = np.sort(np.argsort(np.abs(np.log(np.abs(columns[0]))))[:12])
        ends = [narrowed(self.lo), narrowed(self.hi)]
        self._held[1] &= ~np.isin(columns[0], ends)  # In float32 these count as the ends.
        self._errors: dict[tuple[Expr, int, bool], Array] = {}

    def at_ordinary_rows(self, expr: Expr) -> Array:
        """An expression's values at a few rows where x is of moderate size."""
        return self._floats[0].value(expr)[self._ordinary]

    def point(self, row: Row) -> dict[Atom, fmpq]:
        return dict(zip(self.symbols, map(rational, row), strict=True))

    def _reference(self, row: Row) -> list[tuple[float, float, float]]:
        found = [(math.nan, math.inf, 0.0)] * len(self.terms)
        point, terms = self.point(row), self.terms
        loose = [row[0], *(0 if v == 1 else v for v in row[1:])]  # A label of 1 is exact.
        for bits in _BITS:
            if bits == _BITS[-2]:  # Perhaps no precision is enough, as for 1 - erf(x).
                with suppress(Undecided, ZeroDivisionError), allowance(100_000):
                    terms = list(map(Probe(point).dominated, terms))
            with precision(bits):
                for k, (value, slopes) in enumerate(self._balls(terms, point)):
                    moves = ((s * v).abs_lower() for s, v in zip(slopes, loose, strict=True))
                    unit = sum((m for m in moves if m.is_finite()), value.abs_lower()) * _EPS
                    if value.rad() * 16 < unit + _FLOOR:
                        found[k] = (float(value), float(unit), ball_sign(slopes[0]))
            if not any(math.isnan(value) for value, _, _ in found):
                break
        return found

    def _balls(self, terms: Sequence[Term], point: Point) -> list[tuple[arb, list[arb]]]:
        """Each term's value, and its slope in each symbol."""
        if self._successive:
            series = taylor(terms[0], self.x, arb(point[self.x]), len(terms) + 1)
            orders = [c * math.factorial(k) for k, c in enumerate(series)]
            return [(value, [slope]) for value, slope in pairwise(orders)]
        found = [[taylor(t, s, arb(v), 2, point) for s, v in point.items()] for t in terms]
        return [(lines[0][0], [slope for _, slope in lines]) for lines in found]

    def row_errors(self, expr: Expr, k: int, bounded: bool = True) -> Array:
        """The error as term k, in units, for each float type and row; with its spread, if asked."""
        if (expr, k, bounded) not in self._errors:
            pairs = zip(self._floats, self._held, strict=True)
            errors = [np.where(held, self._error(f, expr, k, bounded), 0) for f, held in pairs]
            self._errors[expr, k, bounded] = np.array(errors)
        return self._errors[expr, k, bounded]

    def errors(self, expr: Expr, k: int) -> Array:
        """For each float type and x: the worst error, or a measure of how many rows fail."""
        errors = np.minimum(self.row_errors(expr, k), _HOPELESS)
        if expr.number is not None:  # A constant that is wrong is never the lesser evil.
            errors = np.where(errors > CONTRACT, _HOPELESS**2, errors)
        if len(self.xs) == len(self.rows):
            return errors
        excess = np.log(np.maximum(errors / CONTRACT, 1))
        typical = np.exp(
            np.add.reduceat(excess, self._starts, axis=1) / np.diff([*self._starts, len(self.rows)])
        )
        return np.asarray(
            np.minimum(np.maximum.reduceat(errors, self._starts, axis=1), CONTRACT) * typical
        )

    def _error(self, floats: Floats, expr: Expr, k: int, bounded: bool) -> Array:
        got, truth = floats.value(expr), self.truth[k]
        eps, tiny, most = (float(v) for v in (floats.info.eps, floats.info.tiny, floats.info.max))
        with np.errstate(all="ignore"):
            error = np.abs(got - truth) + (floats.spread(expr) if bounded else 0)
            error = np.fmax(error / (self.unit[k] * (eps / _EPS) + tiny / eps / CONTRACT), 0)
            # An overflow may come a little early, but it has to come.
            early = np.where(np.sign(got) * truth < most / 1e4, np.inf, 0)
            error = np.where(
                np.isinf(got), early, np.where(np.abs(truth) / 2 > most, np.inf, error)
            )
        return np.where(np.isnan(got), np.inf, error[self._nearest_known[k]])

    def looseness(self, expr: Expr, k: int) -> float:
        """The share of rows at which an expression needs the |x g'| in the unit to pass."""
        errors, unit = self.row_errors(expr, k)[0], self.unit[k] + _FLOOR
        with np.errstate(all="ignore"):
            strict = errors * (unit / (_EPS * np.abs(self.truth[k]) + _FLOOR))
        return float(np.mean((errors <= CONTRACT) & (strict > CONTRACT)))

    def overflow_edges(self, expr: Expr) -> list[float]:
        """Where an expression starts to overflow. It may be wrong from there to the next point."""
        found = []
        for floats, held in zip(self._floats, self._held, strict=True):
            finite, rows = np.isfinite(floats.value(expr))[held], np.array(self.rows)[held]
            for i in (
                np.flatnonzero(finite[1:] != finite[:-1])[:4] if len(self.symbols) == 1 else ()
            ):
                good, bad = rows[i : i + 2, 0][:: 1 if finite[i] else -1]
                for _ in range(3 if np.sign(good) == np.sign(bad) else 0):
                    with np.errstate(over="ignore"):
                        grid = np.geomspace(good, bad, 48)
                    values = Floats({named(self.x.name): grid}, floats.dtype).value(expr)
                    first = max(1, int(np.argmin(np.isfinite(values))))
                    good, bad = grid[first - 1 : first + 1]
                found.append(float(floats.dtype(bad)))
        return found
