"""Finding accurate expressions for smooth terms on one interval.

Candidates are made only for the inputs that the earlier ones leave uncovered. Whatever is chosen
is then checked on points that it was not chosen on, and those it fails on join the search.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.terms import BOUND, ZERO, Atom, Term, as_term
from symloss.export import expr
from symloss.export.expr import Expr, constant, cost, ordered
from symloss.export.program import CONTRACT
from symloss.export.stabilise import candidates, points, reuse
from symloss.export.stabilise.cover import cover, uncovered
from symloss.export.stabilise.rounding import Array
from symloss.export.stabilise.sample import Row, Sample, rational
from symloss.pieces.floats import to_float
from symloss.prove.region import Region, Span
from symloss.prove.zeros import zeros

_ROOT_BUDGET = 30_000
_ROUNDS = 4
_FRESH_POINTS = 48
_MAX_LANDMARKS = 12
_EFFORT = 2000  # A larger term gets fewer probes.
_MAX_SHARED = 12
_MAX_RUNS = 6
_MAX_FITS = 10
_MAX_PROBES = 24  # For each term and kind of candidate.
_LOOSENESS_COST = 50
_APPROXIMATION_COST = 12  # An exact formula is worth a few more operations than a series.


class Stretch(NamedTuple):
    """An expression, and how far up it is used."""

    expr: Expr
    end: float
    is_common: bool


def _zero_between(rising: Term, x: Atom, a: float, b: float) -> Term:
    """Where a term rises through zero, in closed form if that is quick to find."""
    lo, hi = as_term(rational(a)), as_term(rational(b))
    with suppress(Undecided, IndexError), allowance(_ROOT_BUDGET):
        return zeros(rising, Span(x, lo, hi, Region()))[0]
    for _ in range(3):
        with suppress(Undecided), allowance(_ROOT_BUDGET):
            root = Atom("root", substitute(rising, {x: BOUND.term}), lo, hi).term
            if math.isfinite(to_float(root)):
                return root
        # Newton's method is slow at a multiple zero, which is a simple one of some derivative.
        with allowance(_ROOT_BUDGET):
            rising = derivative(derivative(rising, x), x)
    raise Undecided("a turning point cannot be located")


class Search:
    """The search on one sample. Each term is the sum of its `parts`, which may be rewritten apart.

    Most inputs are expected to lie in the `common` interval.
    """

    def __init__(
        self,
        sample: Sample,
        parts: Sequence[Sequence[Term]],
        ends: Iterable[Term],
        common: tuple[float, float],
    ) -> None:
        self.sample, self.x, self._common = sample, sample.x, common
        self._parts = parts
        self._origins = {to_float(end): end for end in ends if not end.is_infinite}
        self._variants: set[Expr] = set()
        self._rng = np.random.default_rng(0)
        self._tried: list[dict[str, set[object]]] = [{} for _ in sample.terms]
        self.chosen: list[list[Stretch]] = [[] for _ in sample.terms]
        self._prices: list[dict[Expr, float]] = [{} for _ in sample.terms]
        if len(sample.symbols) == 1:
            self._add_landmarks()
        for k, term in enumerate(sample.terms):
            self._offer(k, candidates.spellings(parts[k], self.x))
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
                # Plain numbers, and accuracy beyond the contract, are worth a little work too.
                sizes = [abs(node.number) for node in ordered([candidate]) if node.number]
                oddness = sum(not 1e-6 < size < 1e6 for size in sizes) / 2
                looseness = _LOOSENESS_COST * self.sample.looseness(candidate, k)
                self._prices[k][candidate] = cost([candidate]) / 4 + oddness + looseness + penalty

    def _add_landmarks(self) -> None:
        """Crowd points around turning points that hide a double zero or a narrow peak."""
        sample, turns = self.sample, []
        for k, rising in enumerate(sample.rising):
            known = np.flatnonzero((rising != 0) & (sample.xs != 0))
            for i, j in pairwise(known):
                if rising[i] != rising[j] and (sample.xs[i] > 0 or sample.xs[j] < 0):
                    turns.append((k, int(rising[j]), sample.xs[i].item(), sample.xs[j].item()))
        turns.sort(key=lambda turn: abs(math.log(abs(turn[2]))))
        found = []
        for k, sign, a, b in turns[:_MAX_LANDMARKS]:
            with suppress(Undecided):
                level = sample.xs[(sample.xs > a) & (sample.xs < b)].tolist()
                slope = sign * derivative(sample.terms[k], self.x)
                is_hit = len(level) == 1
                root = as_term(rational(level[0])) if is_hit else _zero_between(slope, self.x, a, b)
                found.append((k, to_float(root), a, b))
                self._origins.setdefault(found[-1][1], root)
        sample.add(x for _, x, _, _ in found)
        crowd = []
        for k, *xs in found:
            at, *beside = sample.unit[k][np.searchsorted(sample.xs, xs)].tolist()
            if not min(beside) / 8 <= at <= max(beside) * 8:
                crowd += points.around(xs[0], abs(xs[0]))
        sample.add(crowd)

    def _common_gaps(self) -> range:
        first, last = np.searchsorted(self.sample.xs, self._common).clip(0, len(self.sample.xs) - 1)
        return range(first, last)

    def _errors(self, k: int) -> Array:
        return np.array([self.sample.errors(candidate, k) for candidate in self._prices[k]])

    def _is_new(self, k: int, kind: str, key: object) -> bool:
        tried = self._tried[k].setdefault(kind, set())
        is_new = key not in tried and len(tried) < min(
            _MAX_PROBES, 4 + _EFFORT // (1 + self.sample.terms[k].size)
        )
        if is_new:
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
            for origin in (ZERO, *origins):
                found = candidates.series(
                    self.sample.terms[k], self.x, self.sample.point(row), origin
                )
                for each in found:
                    self._offer(k, [each], min(_APPROXIMATION_COST, cost([each])))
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

    def _price(self, candidate: Expr, k: int, computed: Container[Expr]) -> float:
        """Mostly the work that it adds to what is computed anyway."""
        return self._prices[k][candidate] + 0.75 * cost([candidate], computed)

    def share(self, k: int, computed: Sequence[Expr]) -> None:
        """Offer variants that reuse what is computed anyway, of the candidates worth having."""
        gaps, prices = self._common_gaps(), self._prices[k]
        serving = np.mean(self._errors(k)[:, :, gaps.start : gaps.stop + 1] <= CONTRACT, (1, 2))
        shares = {c: share for c, share in zip(prices, serving, strict=True) if share > 0.25}
        originals = sorted(
            shares.keys() - self._variants,
            key=lambda c: (prices[c] / shares[c] ** 4, list(prices).index(c)),
        )
        for candidate in originals[:_MAX_SHARED]:
            found = reuse.variants(candidate, computed, self.sample.at_ordinary_rows)
            self._variants.update(set(found) - prices.keys())
            self._offer(k, found)

    def choose(self, k: int, computed: Container[Expr]) -> None:
        """Cover the interval for one term, given what is computed anyway."""
        listed, common, xs = list(self._prices[k]), self._common_gaps(), self.sample.xs
        costs = [self._price(each, k, computed) for each in listed]
        runs = cover(self._errors(k), costs, common)
        starts = [0, *(last for _, last in runs)]
        self.chosen[k] = [
            Stretch(
                listed[c],
                points.shortest(xs[last].item()),
                first < common.stop and last > common.start,
            )
            for (c, last), first in zip(runs, starts, strict=False)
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


Slot = tuple[Search, int]  # One term on one interval.


def _common_work(slots: Iterable[Slot]) -> list[Expr]:
    return ordered(s.expr for search, k in slots for s in search.chosen[k] if s.is_common)


def _choose_jointly(slots: Sequence[Slot], open_: Sequence[Slot]) -> None:
    """Choose for each slot in turn given the others, from two starts, and keep the cheaper end."""
    outcomes = []
    for order in (open_, open_[::-1]):
        for search, k in order:
            search.chosen[k] = []
        for search, k in 2 * list(order):
            computed = _common_work(slot for slot in slots if slot != (search, k))
            search.share(k, computed)
            search.choose(k, set(computed))
        alone = sum(cost(_common_work([slot])) for slot in slots)
        outcomes.append((3 * cost(_common_work(slots)) + alone, [s.chosen[k] for s, k in open_]))
    for (search, k), stretches in zip(open_, min(outcomes, key=lambda o: o[0])[1], strict=True):
        search.chosen[k] = stretches


def settle(searches: Sequence[Search]) -> None:
    """Choose on every interval, so that intervals and terms share as much work as they can."""
    slots = [(search, k) for search in searches for k in range(len(search.chosen))]
    pending = list(searches)
    for _ in range(_ROUNDS):
        for search in pending:
            search.extend()
            search.patch()
        _choose_jointly(slots, [slot for slot in slots if slot[0] in pending])
        for search in pending:
            search.shorten_tails()
            for k in range(len(search.chosen)):
                search.choose(k, set(_common_work(slot for slot in slots if slot != (search, k))))
        pending = [search for search in pending if not search.holds_elsewhere()]
