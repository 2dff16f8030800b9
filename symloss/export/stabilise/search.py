"""The search for an accurate form of one term.

It is greedy. It takes the branch with the most error, measures the rewrites that bear on its
failing points, and keeps the best: in place of the old form, or beside it under a condition.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from symloss.algebra.budget import OutOfBudget, spend, unless_stuck
from symloss.algebra.terms import MINUS_OO, OO, ZERO, Term
from symloss.export.expr import Expr, call, magnitude, ordered
from symloss.export.functions import cost
from symloss.export.functions.primitive import Region, positive, small
from symloss.export.stabilise.atoms import functions_in
from symloss.export.stabilise.branches import Branch
from symloss.export.stabilise.floats import SHORT_DOUBLE, SINGLE, Array
from symloss.export.stabilise.lowering import GuardedLowering, Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.rewrites import (
    Rewrite,
    arrangements,
    differences,
    rewrites,
    series_of,
    special_cases,
)
from symloss.export.stabilise.sample import Sample

LIMIT = 28  # The error that is sought, well within the contract since other points will be worse.
_MAX_SIZE = 1500  # Of a term that is worth lowering.
_DISTRUST = 0.5  # Of a step that waits for the old form to give NaN.
_EXPLORATION = 0.03  # The gain that is credited to a step that cures nothing yet.
_QUICK = 3  # The arrangements that a quick trial takes.
_LARGE = 120  # The size of a term for which quick trials come first.
_PROBES = 2
# When no rewrite is much good by itself: how many go on to a series of each order.
_SECOND_STEPS = {2: 8, 4: 2}
_NOISE = 4  # An error may fall by this factor through luck alone.
_LEAST_GAIN = 0.1
_FAIR_SHARE = 0.16
_GOOD_ENOUGH = 0.6  # Of the most that the remaining rewrites could gain.
_COST_SCALE = 200  # A step that adds this many operations must gain twice as much.
_BRANCH_COST = 10


def penalty(errors: Array) -> Array:
    """A miss counts for much, and a wide one for more, so that a partial cure shows."""
    excess = np.log2(np.clip(errors / LIMIT, 0.25, 2.0**40))
    return np.asarray(np.where(errors > LIMIT, 1 + excess / 20, (excess + 2) / 20))


class Step(NamedTuple):
    score: float
    gain: float
    term: Term
    expr: Expr
    regions: tuple[Region, ...] = ()
    tests: tuple[Expr, ...] = ()  # Where it is used. With none, it replaces the old form.


class Search:
    """`starts` are equal terms. The first is the one that the sample knows."""

    def __init__(
        self, starts: Sequence[Term], sample: Sample, lower: Lowering, known: set[Expr]
    ) -> None:
        self.starts, self.sample, self.lower, self.known = starts, sample, lower, known
        self.signs = sample.inputs.signs
        self.root = Branch(starts[0], lower(starts[0]))
        self.is_finished = False  # Whether its last turn ended before its budget did.
        self._hopeless: set[tuple[Branch, int]] = set()  # Each with its number of failures.

    def errors(self, expr: Expr) -> Array:
        spend(300)
        return self.sample.errors(expr, self.starts[0])

    def _begin(self) -> None:
        """Take the best of the plain forms. The formula as typed is one of them."""
        forms = {self.lower(start): start for start in self.starts}
        with suppress(OutOfBudget):
            for term in self.arranged(self.starts[0]):
                forms.setdefault(self.lower(term), term)
        self.root.alternatives = list(forms)
        passing = [expr for expr in forms if self.errors(expr).max(initial=0) <= LIMIT]
        if passing:
            self.root.expr = min(passing, key=lambda expr: cost([expr], self.known))
            self.root.term = forms[self.root.expr]

    def arranged(self, term: Term) -> Iterator[Term]:
        seen = set()
        for arrange in arrangements(term, self.signs):
            found = None
            with unless_stuck():
                found = (found := arrange()) and normal(found, self.signs)
            if found and found not in seen and found.size < _MAX_SIZE:
                seen.add(found)
                yield found

    def improve(self) -> None:
        """Cure cancellation first, and then overflow, which would hide the forms that do."""
        self.is_finished = False
        with suppress(OutOfBudget):
            if not self.root.alternatives:
                self._begin()
            for self.sample.narrow in (SHORT_DOUBLE, SINGLE):
                self._improve()
            self.is_finished = True
        self.sample.narrow = SINGLE

    def _improve(self) -> None:
        """Go on until no point fails, or nothing helps."""
        everywhere = np.ones((2, self.sample.points.shape[1]), bool)
        while True:
            failing = []
            for leaf, reached in self.root.leaves(everywhere, self.sample.mask):
                errors = np.where(reached, self.errors(leaf.expr), 0)
                is_hopeless = (
                    leaf.term.is_infinite or (leaf, int(np.sum(errors > LIMIT))) in self._hopeless
                )
                if errors.max(initial=0) > 1.3 * LIMIT and not is_hopeless:
                    failing.append(_Round(self, leaf, reached, errors))
            if not failing:
                return
            worst = max(failing, key=lambda each: each.potential(()))
            try:
                worst.run()
            finally:
                is_improved = worst.apply()
            if not is_improved:
                self._hopeless.add((worst.leaf, int(worst.failing.sum())))


class _Round:
    """The choice of one step for one branch."""

    def __init__(self, search: Search, leaf: Branch, reached: Array, errors: Array) -> None:
        self.search, self.leaf, self.reached = search, leaf, reached
        self.sample, self.lower = search.sample, search.lower
        self.errors, self.failing = errors, errors > LIMIT
        self.penalty = self.sample.weights * penalty(errors)
        self.best: Step | None = None
        self._tried: set[tuple[Term, tuple[Region, ...]]] = set()
        self._partial_cures: list[tuple[float, Term, Rewrite]] = []
        self._rng = np.random.default_rng(int(self.failing.sum()))

    def _within(self, regions: Iterable[Region]) -> Array:
        masks = (self.sample.mask(self.lower.condition(region)) for region in regions)
        return reduce(np.logical_and, masks, self.reached)

    def potential(self, regions: Iterable[Region]) -> float:
        """The most that a step in some regions could gain."""
        return float(self.penalty[self.failing & self._within(regions)].sum())

    def _probe(self, among: Array) -> Callable[[Region], bool]:
        kinds, columns = np.nonzero(among)
        k = self._rng.integers(len(columns))
        return lambda region: bool(self._within([region])[kinds[k], columns[k]])

    def _is_cured(self, share: float, potential: float) -> bool:
        return self.best is not None and self.best.gain >= share * potential

    def run(self) -> None:
        """Look ever further afield, until some step cures a fair share of the failures."""
        starts, total = self.search.starts, self.potential(())
        if self.leaf.term.size > _LARGE or self.leaf.regions:
            self._try_corners()
            if self._is_cured(_FAIR_SHARE / 2, total):
                return
        for term in dict.fromkeys([self.leaf.term, *starts]):
            self._partial_cures = []
            for _ in range(_PROBES):
                found = _until_stuck(rewrites(term, self.sample.inputs, self._probe(self.failing)))
                self._try_all(term, found + [Rewrite(partial(_same, start)) for start in starts])
                if self._is_cured(_FAIR_SHARE, total):
                    return
            self._partial_cures.sort(key=lambda cure: -cure[0])
            for order, count in _SECOND_STEPS.items():
                for _, found_term, first in self._partial_cures[:count]:
                    self._continue(found_term, first, order)
            if self._is_cured(_FAIR_SHARE / 2, total):
                return
            self._try_limits()

    def _try_corners(self) -> None:
        """The rewrites that are quick, and that cure a region outright or not at all."""
        self._try_limits()
        for start in self.search.starts:
            for _ in range(_PROBES):
                at_probe = self._probe(self.failing)
                found = _until_stuck(differences(start, functions_in(start), at_probe))
                if start is self.search.starts[0]:
                    found += _until_stuck(special_cases(start, self.sample.inputs, at_probe))
                for rewrite in found:
                    if all(map(at_probe, rewrite.needs)) and rewrite.needs:
                        with unless_stuck():
                            self._try(start, rewrite._replace(is_final=True), math.inf, _QUICK)

    def _try_limits(self) -> None:
        """Where 0 has met infinity, the result may always be 0, or always overflow."""
        test = call("isnan", self.leaf.expr)
        is_nan = self.reached & self.sample.mask(test)
        for limit in (ZERO, OO, MINUS_OO):
            if is_nan.any() and np.all(self.search.errors(self.lower(limit))[is_nan] <= LIMIT):
                gain = float(self.penalty[is_nan].sum())
                self._keep(Step(0, gain * _DISTRUST, limit, self.lower(limit), (), (test,)))

    def _continue(self, term: Term, first: Rewrite, order: int) -> None:
        """Try series on top of a rewrite."""
        at_probe = self._probe(self.failing & self._within(first.needs + first.helps))
        seconds = series_of(term, functions_in(term), at_probe, order)
        self._try_all(
            term, (s._replace(needs=first.needs + s.needs, helps=first.helps) for s in seconds)
        )

    def _try_all(self, old: Term, found: Iterable[Rewrite]) -> None:
        ranked = [(self.potential(each.needs + each.helps), each) for each in found]
        for potential, rewrite in sorted(ranked, key=lambda pair: -pair[0]):
            if not potential or self._is_cured(_GOOD_ENOUGH, potential):
                return
            with unless_stuck():
                self._try(old, rewrite, potential)

    def _try(self, old: Term, rewrite: Rewrite, potential: float, most: int | None = None) -> None:
        signs = self.search.signs
        start = normal(rewrite.result(), signs)
        needs = tuple(r for r in rewrite.needs if r not in self.leaf.regions and not signs.holds(r))
        if (start, needs + rewrite.helps) in self._tried or start.size > _MAX_SIZE:
            return
        if most is None:
            self._tried.add((start, needs + rewrite.helps))
        rewrite, cures = rewrite._replace(needs=needs), []
        for term in islice(self.search.arranged(start), most):
            errors = self.search.errors(expr := self.lower(term))
            cured = self._offer(term, expr, errors, rewrite)
            overflows = (errors > 1e4) & ((errors[0] < LIMIT) | np.isinf(errors))
            is_promising = (
                self.sample.narrow is SINGLE and term is start
            ) or cured > 0.3 * potential
            if term is self.leaf.term or (is_promising and (overflows & self._within(needs)).any()):
                for in_logarithms in (False, True) if term is self.leaf.term else (False,):
                    expr = GuardedLowering(signs, self.sample.values, in_logarithms)(term)
                    self._offer(term, expr, self.search.errors(expr), rewrite)
            if not rewrite.is_final and not {*functions_in(term)} <= {*old.all_atoms()}:
                cures.append((cured + potential / 10 + len(cures) / 1000, term, rewrite))
        if cures and needs and np.mean(self.failing[self._within(needs)]) > 0.25:
            # With little to lose there, it is worth a step that only opens the way to others.
            term = min((term for _, term, _ in cures), key=lambda term: term.size)
            tests = tuple(map(self.lower.condition, needs))
            gain = _EXPLORATION * self.potential(needs)
            self._keep(Step(0, gain, term, self.lower(term), needs, tests))
        self._partial_cures += sorted(cures, key=lambda cure: -cure[0])[:2]

    def _offer(self, term: Term, expr: Expr, errors: Array, rewrite: Rewrite) -> float:
        """Keep a form if, under some condition, it makes the best step so far."""
        needs, allowed = rewrite.needs, self._within(rewrite.needs)
        after = self.sample.weights * penalty(errors)
        gains = np.where(allowed, self.penalty - after, 0)
        gains[(gains > 0) & (_NOISE * errors > self.errors)] = 0
        cured = float(gains[self.failing & (gains > 0)].sum())
        if cured < _LEAST_GAIN or (self.best and cured < self.best.score / 1.5):
            return cured
        gains = np.where(gains > 0, np.where(self.failing, gains, 0), 1.5 * gains)
        gains[(errors <= LIMIT) & (gains < 0)] *= 0.1
        left = np.where(allowed & (errors > LIMIT), after, 0)
        tests = tuple(map(self.lower.condition, needs))

        def keep(regions: tuple[Region, ...], more: tuple[Expr, ...], trust: float) -> None:
            inside = reduce(np.logical_and, map(self.sample.mask, more), allowed)
            gain = float(gains[inside].sum())
            if gain > max(_LEAST_GAIN, cured / 2 if trust < 1 else 0):
                # What a final rewrite leaves uncured is hard to cure afterwards.
                thoroughness = gain / (gain + float(left[inside].sum()))
                gain *= trust * thoroughness ** (3 if rewrite.is_final else 0.5)
                if gain > _LEAST_GAIN / 2:
                    self._keep(Step(0, gain, term, expr, needs + regions, tests + more))

        keep((), (), 1)
        if gains.sum() < 0.9 * cured:
            for option in self._further_tests(term, rewrite.helps):
                keep(*option)
        return cured

    def _further_tests(
        self, term: Term, helps: tuple[Region, ...]
    ) -> Iterator[tuple[tuple[Region, ...], tuple[Expr, ...], float]]:
        """Where else a form might be confined, and how far each is trusted to generalise."""
        if helps:
            yield helps, tuple(map(self.lower.condition, helps)), 1
        yield (), (call("isnan", self.leaf.expr),), _DISTRUST
        atoms = [*functions_in(self.leaf.term), *functions_in(term)]
        atoms += [a for a in self.leaf.term.all_atoms() if a.head == "held"]
        for u in dict.fromkeys(a.arg.leading_sign * a.arg for a in atoms):
            for region in (positive(u), positive(-u), small(u)):
                yield (region,), (self.lower.condition(region),), 0.8
            yield (), (call(">", magnitude(self.lower(u)), 1),), 0.8

    def _keep(self, step: Step) -> None:
        if self.best and 1.5 * step.gain < self.best.score:
            return
        known = self.search.known
        if step.tests:
            added = (
                cost([step.expr, *step.tests], known | set(ordered([self.leaf.expr])))
                + _BRANCH_COST
            )
        else:
            added = cost([step.expr], known) - cost([self.leaf.expr], known)
        score = step.gain / max(2 / 3, 1 + added / _COST_SCALE)
        if not self.best or score > self.best.score:
            self.best = step._replace(score=score)

    def apply(self) -> bool:
        """Take the best step, if there is one."""
        leaf, step = self.leaf, self.best
        if step is None:
            return False
        if step.tests:
            leaf.condition = reduce(partial(call, "and"), step.tests)
            inside = Branch(step.term, step.expr, leaf.regions | set(step.regions))
            leaf.children = inside, Branch(leaf.term, leaf.expr, leaf.regions)
        else:
            leaf.alternatives.append(leaf.expr)
            leaf.term, leaf.expr = step.term, step.expr
        return True


def _same(term: Term) -> Term:
    return term


def _until_stuck(found: Iterator[Rewrite]) -> list[Rewrite]:
    listed: list[Rewrite] = []
    with unless_stuck():
        listed.extend(found)
    return listed
