"""Finding accurate expressions for smooth terms on one interval.

Candidates are made only for the inputs that the earlier ones leave uncovered. Whatever is chosen
is then checked on points that it was not chosen on, and those it fails on join the search.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from symloss.algebra.terms import ZERO, Term
from symloss.export import expr
from symloss.export.expr import Expr, constant, ordered
from symloss.export.functions import cost
from symloss.export.program import CONTRACT
from symloss.export.stabilise.one_input import candidates, points, reuse
from symloss.export.stabilise.one_input.cover import cover, uncovered
from symloss.export.stabilise.one_input.rounding import Array
from symloss.export.stabilise.one_input.sample import Row, Sample
from symloss.pieces.floats import to_float

_FRESH_POINTS = 48
_MAX_RUNS = 6  # Uncovered runs that are worked on at a time.
_MAX_PROBES = 24  # For each term and kind of candidate.
_EFFORT = 2000  # Probes times size, so that a larger term gets fewer.
_MAX_FITS = 10
_MAX_SHARED = 12  # Candidates that get variants.
# In operations: what an exact formula, and accuracy beyond the contract, are worth.
_APPROXIMATION_COST, _LOOSENESS_COST = 12, 50


class Stretch(NamedTuple):
    """An expression, and how far up it is used."""

    expr: Expr
    end: float
    is_common: bool


class Search:
    """The search on one sample. Each term is the sum of its `parts`, which may be rewritten apart.

    Series may be taken about the `origins`. Most inputs are expected in the `common` interval.
    """

    def __init__(
        self,
        sample: Sample,
        parts: Sequence[Sequence[Term]],
        origins: Iterable[Term],
        common: tuple[float, float],
    ) -> None:
        self.sample, self.x, self._common = sample, sample.x, common
        self._parts = parts
        self._origins = {to_float(point): point for point in origins}
        self._variants: set[Expr] = set()
        self.approximations: set[Expr] = set()
        self._rng = np.random.default_rng(0)
        self._tried: list[dict[str, set[object]]] = [{} for _ in sample.terms]
        self.chosen: list[list[Stretch]] = [[] for _ in sample.terms]
        self._prices: list[dict[Expr, float]] = [{} for _ in sample.terms]
        for k, term in enumerate(sample.terms):
            self._offer(k, candidates.spellings(parts[k], self.x))
            # For where the term has underflowed or overflowed.
            self._offer(k, [expr.ZERO, constant(math.inf), constant(-math.inf)], 1)
            if self.x in term.symbols and any(atom.args for atom in term.atoms()):
                for i in {self._common_gaps().start, self._common_gaps().stop}:
                    self._try_rewrites(k, i)

    def _offer(self, k: int, found: Iterable[Expr], penalty: float = 0) -> None:
        for candidate in found:
            if self.sample.lo >= 0:
                variable = expr.named(self.x.name)
                candidate = candidate.substitute({expr.call("abs", variable): variable})
            if candidate not in self._prices[k]:
                # A quarter of its work counts even if shared, and odd numbers read badly.
                sizes = [abs(node.number) for node in ordered([candidate]) if node.number]
                oddness = sum(not 1e-6 < size < 1e6 for size in sizes) / 2
                looseness = _LOOSENESS_COST * self.sample.looseness(candidate, k)
                self._prices[k][candidate] = cost([candidate]) / 4 + oddness + looseness + penalty
                self.approximations.update([candidate] if penalty else [])

    def prefer(self, k: int, candidate: Expr) -> None:
        """Offer a candidate that is to be used wherever it serves."""
        self._prices[k][candidate] = -0.75 * cost([candidate])

    def candidates(self, k: int) -> list[Expr]:
        """All that were tried, the cheapest first."""
        return sorted(self._prices[k], key=self._prices[k].__getitem__)

    def _common_gaps(self) -> range:
        first, last = np.searchsorted(self.sample.xs, self._common).clip(0, len(self.sample.xs) - 1)
        return range(first, last)

    def _errors(self, k: int) -> Array:
        return np.array([self.sample.errors(candidate, k) for candidate in self._prices[k]])

    def _is_new(self, k: int, kind: str, key: object) -> bool:
        tried = self._tried[k].setdefault(kind, set())
        most = min(_MAX_PROBES, 4 + _EFFORT // (1 + self.sample.terms[k].size))
        if is_new := key not in tried and len(tried) < most:
            tried.add(key)
        return is_new

    def _hardest_row(self, k: int, i: int) -> Row:
        sample = self.sample
        rows = [j for j, row in enumerate(sample.rows) if row[0] == sample.xs[i]]
        if len(rows) > 1:
            least = np.min([sample.row_errors(c, k).max(axis=0) for c in self._prices[k]], 0)
            rows.sort(key=lambda j: -least[j])
        return sample.rows[rows[0]]

    def _try_rewrites(self, k: int, i: int) -> bool:
        row = self._hardest_row(k, i)
        if is_new := row[0] != 0 and self._is_new(k, "rewrites", row):
            self._offer(k, candidates.rewrites(self._parts[k], self.x, self.sample.point(row)))
        return is_new

    def _try_series(self, k: int, i: int) -> bool:
        row = self._hardest_row(k, i)
        near = [x for x in self._origins if 0 < abs(x - row[0]) < abs(row[0]) / 2]
        origins = [self._origins[min(near, key=lambda x: abs(x - row[0]))]] if near else []
        if is_new := row[0] != 0 and self._is_new(k, "series", row):
            term, point = self.sample.terms[k], self.sample.point(row)
            for origin in (ZERO, *origins):
                for found in candidates.series(term, self.x, point, origin):
                    self._offer(k, [found], min(_APPROXIMATION_COST, cost([found])))
        return is_new

    def _fits(self, k: int, first: int, last: int, most: int) -> list[Expr] | None:
        """At most so many polynomials that together serve a run."""
        sample, stop = self.sample, last
        while stop > first and most:
            span = sample.xs[[first, stop]].tolist()
            for found in candidates.fitted(sample.terms[k], self.x, *span):
                if not uncovered(sample.errors(found, k)[None, :, first : stop + 1]):
                    rest = self._fits(k, stop, last, most - 1)
                    return None if rest is None else [found, *rest]
            stop = first + (stop - first) * 2 // 3
        return [] if first == last else None

    def _gaps(self, k: int) -> list[tuple[int, int]]:
        """The uncovered runs, the most common inputs first."""
        centre = self._common_gaps().start + len(self._common_gaps()) / 2
        runs = sorted(uncovered(self._errors(k)), key=lambda run: abs(sum(run) / 2 - centre))
        return runs[:_MAX_RUNS]

    def shorten_tails(self) -> None:
        """Beyond the common inputs a series is often one term, and cheaper than any exact form."""
        for k, stretches in enumerate(self.chosen):
            for inner, outer in pairwise(stretches):
                if not (inner.is_common and outer.is_common):
                    self._try_series(k, int(np.abs(self.sample.xs / 2 - inner.end / 2).argmin()))

    def extend(self) -> None:
        """Make candidates for whatever is uncovered, for as long as there is something to try."""
        for k in range(len(self.sample.terms)):
            for attempt in (self._try_rewrites, self._try_series):
                while sum(attempt(k, i) for i in self._probes(k)):
                    pass

    def _probes(self, k: int) -> list[int]:
        """The ends of each uncovered run, a little way in from them, and its middle."""
        found = []
        for first, last in self._gaps(k):
            step = min(6, (last - first) // 2)
            found += [first, last, first + step, last - step, (first + last) // 2]
        return found

    def patch(self) -> None:
        """Divide the gaps at the edges of what is uncovered. If that is not enough, fit."""
        for _ in range(2):
            xs, runs = self.sample.xs.tolist(), map(self._gaps, range(len(self.sample.terms)))
            edges = {i for each in runs for a, b in each for i in (a, b - 1)}
            if self.sample.add(x for i in edges for x in points.between(xs[i], xs[i + 1])):
                self.extend()
        for k in range(len(self.sample.terms)) if len(self.sample.symbols) == 1 else ():
            for first, last in self._gaps(k):
                # Where only float32 fails, computing in float64 beats a heap of polynomials.
                is_needed = uncovered(self._errors(k)[:, :1, first : last + 1])
                found = self._fits(k, first, last, _MAX_FITS if is_needed else 1)
                self._offer(k, found or [], _APPROXIMATION_COST)

    def share(self, k: int, computed: Sequence[Expr]) -> None:
        """Offer variants that reuse what is computed anyway, of the candidates worth having."""
        gaps, prices = self._common_gaps(), self._prices[k]
        serving = np.mean(self._errors(k)[:, :, gaps.start : gaps.stop + 1] <= CONTRACT, (1, 2))
        shares = {c: share for c, share in zip(prices, serving, strict=True) if share > 0.25}
        originals = [candidate for candidate in shares if candidate not in self._variants]
        originals.sort(key=lambda candidate: prices[candidate] / shares[candidate] ** 4)
        for candidate in originals[:_MAX_SHARED]:
            found = reuse.variants(candidate, computed, self.sample.at_ordinary_rows)
            self._variants.update(set(found) - prices.keys())
            self.approximations.update(found if candidate in self.approximations else [])
            self._offer(k, found)

    def choose(self, k: int, computed: Container[Expr]) -> None:
        """Cover the interval for one term, given what is computed anyway."""
        listed, common, xs = list(self._prices[k]), self._common_gaps(), self.sample.xs
        costs = [
            max(0, price + 0.75 * cost([each], computed)) for each, price in self._prices[k].items()
        ]
        self.chosen[k] = [
            Stretch(listed[candidate], points.shortest(xs[last].item()), is_common)
            for candidate, last, is_common in cover(self._errors(k), costs, common)
        ]
        self.chosen[k][-1] = self.chosen[k][-1]._replace(end=self.sample.hi)

    def holds_elsewhere(self) -> bool:
        """Check the choice on new points, and say whether nothing more could be done for it."""
        sample, before = self.sample, set(self.sample.xs.tolist())
        edges = [x for each in self.chosen for s in each for x in sample.overflow_edges(s.expr)]
        sample.add(edges + points.scattered(sample.xs, _FRESH_POINTS, self._rng))
        new = np.array([x not in before for x in sample.xs.tolist()])
        for k, stretches in enumerate(self.chosen):
            used = np.searchsorted([stretch.end for stretch in stretches], sample.xs[new])
            errors = np.array([sample.errors(s.expr, k).max(axis=0)[new] for s in stretches])
            if np.any(errors[used, np.arange(len(used))] > CONTRACT):
                return False
        return True
