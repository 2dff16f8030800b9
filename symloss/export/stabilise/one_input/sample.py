"""The true values of some terms at points of an interval, and how far an expression is off."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from flint import fmpq

from symloss.algebra.terms import Atom, Term
from symloss.export.expr import Expr, named
from symloss.export.program import CONTRACT
from symloss.export.stabilise.one_input.points import narrowed
from symloss.export.stabilise.one_input.rounding import Array, Floats
from symloss.export.stabilise.one_input.truth import EPS, FLOOR, Truth, truths

DTYPES = (np.float64, np.float32)
Row = tuple[float, ...]  # x, then the other symbols' values.

_HOPELESS = 1e18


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
        self._known: dict[Row, list[Truth]] = {}
        self._seen: set[float] = set()
        self.rows: list[Row] = []

    def add(self, points: Iterable[float]) -> bool:
        """Take in the points that are new and inside the interval, and say if there were any."""
        new = {x for x in points if self.lo < x < self.hi} - self._seen
        self._seen |= new
        return self.add_rows((x, *others) for x in sorted(new) for others in self._others(x))

    def add_rows(self, rows: Iterable[Row]) -> bool:
        new = [row for row in dict.fromkeys(rows) if row not in self._known]
        for row in new:
            self._known[row] = truths(self.terms, self.point(row))
        if new:
            self._tabulate()
        return bool(new)

    def _tabulate(self) -> None:
        self.rows = sorted(self._known)
        columns = np.array(self.rows).T
        self.xs, self._starts = np.unique(columns[0], return_index=True)
        self.truth, self.unit, self.rising = np.array([self._known[r] for r in self.rows]).T
        for step in (1, -1) if len(self.symbols) == 1 else ():
            for truth, unit in zip(self.truth[:, ::step], self.unit[:, ::step], strict=True):
                # What has overflowed or levelled off stays so where no ball can settle it.
                for i in np.flatnonzero(np.isnan(truth[2:])):
                    if np.isinf(truth[i + 1]) or truth[i] == truth[i + 1]:
                        truth[i + 2], unit[i + 2] = truth[i + 1], unit[i + 1]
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
        # Where the truth is still unknown, an expression is as good as where it was last known.
        self._nearest_known = {
            dtype: [_nearest(held & ~np.isnan(truth)) for truth in self.truth]
            for dtype, held in zip(DTYPES, self._held, strict=True)
        }
        self._errors: dict[tuple[Expr, int, bool], Array] = {}

    def at_ordinary_rows(self, expr: Expr) -> Array:
        """An expression's values at a few rows where x is of moderate size."""
        return self._floats[0].value(expr)[self._ordinary]

    def point(self, row: Row) -> dict[Atom, fmpq]:
        return dict(zip(self.symbols, map(rational, row), strict=True))

    def row_errors(self, expr: Expr, k: int, with_spread: bool = True) -> Array:
        """The error as term k, in units, for each float type and row; with its spread, if asked."""
        if (expr, k, with_spread) not in self._errors:
            pairs = zip(self._floats, self._held, strict=True)
            errors = [np.where(held, self._error(f, expr, k, with_spread), 0) for f, held in pairs]
            self._errors[expr, k, with_spread] = np.array(errors)
        return self._errors[expr, k, with_spread]

    def errors(self, expr: Expr, k: int) -> Array:
        """For each float type and x: the worst error, or a measure of how many rows fail."""
        errors = np.minimum(self.row_errors(expr, k), _HOPELESS)
        if expr.number is not None:  # A constant that is wrong is never the lesser evil.
            errors = np.where(errors > CONTRACT, _HOPELESS**2, errors)
        if len(self.xs) == len(self.rows):
            return errors
        excess = np.add.reduceat(np.log(np.maximum(errors / CONTRACT, 1)), self._starts, axis=1)
        worst = np.maximum.reduceat(errors, self._starts, axis=1)
        counts = np.diff([*self._starts, len(self.rows)])
        return np.asarray(np.minimum(worst, CONTRACT) * np.exp(excess / counts))

    def _error(self, floats: Floats, expr: Expr, k: int, with_spread: bool) -> Array:
        got, truth = floats.value(expr), self.truth[k]
        eps, tiny, most = (float(v) for v in (floats.info.eps, floats.info.tiny, floats.info.max))
        with np.errstate(all="ignore"):
            error = np.abs(got - truth) + (floats.spread(expr) if with_spread else 0)
            error = np.fmax(error / (self.unit[k] * (eps / EPS) + tiny / eps / CONTRACT), 0)
            # An overflow may come a little early, but it has to come.
            early = np.where(np.sign(got) * truth < most / 1e4, np.inf, 0)
            error = np.where(np.abs(truth) / 2 > most, np.inf, error)
            error = np.where(np.isinf(got), early, error)
        return np.where(np.isnan(got), np.inf, error[self._nearest_known[floats.dtype][k]])

    def looseness(self, expr: Expr, k: int) -> float:
        """The share of rows at which an expression needs the |x g'| in the unit to pass."""
        errors, unit = self.row_errors(expr, k)[0], self.unit[k] + FLOOR
        with np.errstate(all="ignore"):
            strict = errors * (unit / (EPS * np.abs(self.truth[k]) + FLOOR))
        return float(np.mean((errors <= CONTRACT) & (strict > CONTRACT)))

    def overflow_edges(self, expr: Expr) -> list[float]:
        """Where an expression starts to overflow. It may be wrong from there to the next point."""
        found = []
        for floats, held in zip(self._floats, self._held, strict=True):
            finite, rows = np.isfinite(floats.value(expr))[held], np.array(self.rows)[held]
            changes = np.flatnonzero(finite[1:] != finite[:-1])
            for i in changes[:4] if len(self.symbols) == 1 else ():
                good, bad = rows[i : i + 2, 0][:: 1 if finite[i] else -1]
                for _ in range(3 if np.sign(good) == np.sign(bad) else 0):
                    with np.errstate(over="ignore"):
                        grid = np.geomspace(good, bad, 48)
                    values = Floats({named(self.x.name): grid}, floats.dtype).value(expr)
                    first = max(1, int(np.argmin(np.isfinite(values))))
                    good, bad = grid[first - 1 : first + 1]
                found.append(float(floats.dtype(bad)))
        return found
