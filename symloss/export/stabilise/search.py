"""The search for an accurate form of one term.

It is greedy. It takes the branch with the most error, measures the rewrites that bear on its
failing points, and keeps the best: in place of the old form, or beside it under a condition.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from symloss.export.expr import Expr, call, ordered
from symloss.export.functions import cost
from symloss.export.functions.primitive import Region
from symloss.export.stabilise import rewrites
from symloss.export.stabilise.atoms import functions_in
from symloss.export.stabilise.branches import Branch
from symloss.export.stabilise.floats import SHORT_DOUBLE, SINGLE, Array
from symloss.export.stabilise.guarded import GuardedLowering
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.rewrites import Rewrite
from symloss.export.stabilise.sample import Sample
from symloss.export.stabilise.series import about_turning_point
from symloss.export.stabilise.steps import LIMIT, NAN_TRUST, Contest, Step
from symloss.terms import MINUS_OO, OO, ZERO, Term
from symloss.terms.budget import OutOfBudget, spend, unless_stuck

_WORTH_A_ROUND = 1.3 * LIMIT
_MAX_SIZE = 1500  # Of a term that is worth lowering.
_LARGE = 120  # The size of a term for which the quick rewrites come first.
_QUICK_ARRANGEMENTS = 3
_PROBES = 2
# When no rewrite is much good by itself: how many go on to a series of each order.
_SECOND_STEPS = {2: 8, 4: 2}
_FAIR_SHARE = 0.16  # Of a branch's penalty. A step that gains it ends the round.
_GOOD_ENOUGH = 0.6  # Of the most that the remaining rewrites could gain.
_EXPLORATION = 0.03  # The share that is credited to a step that cures nothing yet.


class Search:
    """`starts` are equal terms, of which the sample knows the first. `known` costs nothing."""

    def __init__(
        self, starts: Sequence[Term], sample: Sample, lower: Lowering, known: set[Expr]
    ) -> None:
        self.starts, self.sample, self.lower, self._known = starts, sample, lower, known
        self.root = Branch(starts[0], lower(starts[0]))
        self.is_finished = False  # Whether its last turn ended before its budget did.
        self._hopeless: set[tuple[Branch, int]] = set()  # Each with its number of failures.

    def errors(self, expr: Expr) -> Array:
        spend(300)
        return self.sample.errors(expr, self.starts[0])

    def misses(self, limit: float) -> int:
        return int(np.sum(self.errors(self.root.whole) > limit))

    def arranged(self, term: Term) -> Iterator[Term]:
        """The term and its distinct normal forms."""
        seen = set()
        for arrange in rewrites.arrangements(term, self.lower.signs):
            found = None
            with unless_stuck():
                if arranged := arrange():
                    found = normal(arranged, self.lower.signs)
            if found and found not in seen and found.size < _MAX_SIZE:
                seen.add(found)
                yield found

    def improve(self) -> None:
        """Cure cancellation first, and then overflow, which would hide the forms that do."""
        self.is_finished = False
        with suppress(OutOfBudget):  # What has been found so far stands.
            if not self.root.alternatives:
                self._begin()
            for narrow in (SHORT_DOUBLE, SINGLE):
                self.sample.narrow = narrow
                while contests := list(self._contests()):
                    self._run(max(contests, key=Contest.potential))
            self.is_finished = True
        self.sample.narrow = SINGLE

    def _begin(self) -> None:
        """Take the cheapest plain form that is accurate. The formula as typed is one of them."""
        forms = {self.lower(start): start for start in self.starts}
        self.root.alternatives = list(forms)
        for term in self.arranged(self.starts[0]):
            forms.setdefault(self.lower(term), term)
        self.root.alternatives = list(forms)
        if passing := [expr for expr in forms if self.errors(expr).max(initial=0) <= LIMIT]:
            self.root.expr = min(passing, key=lambda expr: cost([expr], self._known))
            self.root.term = forms[self.root.expr]

    def _leaves(self) -> Iterator[tuple[Branch, Array]]:
        return self.root.leaves(np.ones((2, self.sample.points.shape[1]), bool), self.sample.mask)

    def _contests(self) -> Iterator[Contest]:
        """One for each leaf that fails, and may yet be helped."""
        for leaf, reached in self._leaves():
            errors = np.where(reached, self.errors(leaf.expr), 0)
            is_hopeless = (leaf, int(np.sum(errors > LIMIT))) in self._hopeless
            if errors.max(initial=0) > _WORTH_A_ROUND and not (
                is_hopeless or leaf.term.is_infinite
            ):
                yield Contest(leaf, reached, errors, self.sample, self.lower, self._known)

    def _run(self, contest: Contest) -> None:
        try:
            _Round(self, contest).run()
        except OutOfBudget:
            if contest.has_gained(_FAIR_SHARE / 4 * contest.potential()):
                contest.take_best()
            raise
        if not contest.take_best():
            self._hopeless.add((contest.leaf, int(contest.failing.sum())))

    def economise(self, known: set[Expr]) -> None:
        """Use identities that let a leaf share more with what is `known`, if no digit is lost."""
        for leaf, reached in self._leaves():
            if leaf.term.size > _LARGE:
                continue
            with suppress(OutOfBudget):
                allowed = np.maximum(self.errors(leaf.expr), LIMIT / 2)
                others = known | set(ordered([self.root.without(leaf)]))
                for term in rewrites.complements(leaf.term):
                    for form in islice(self.arranged(normal(term, self.lower.signs)), 2):
                        expr = self.lower(form)
                        is_cheaper = cost([expr], others) < cost([leaf.expr], others) - 4
                        if is_cheaper and np.all((self.errors(expr) <= allowed)[reached]):
                            leaf.term, leaf.expr = form, expr


class _Round:
    """The rewrites that are tried for one branch."""

    def __init__(self, search: Search, contest: Contest) -> None:
        self._search, self._contest, self._leaf = search, contest, contest.leaf
        self._sample, self._lower = search.sample, search.lower
        self._tried: set[tuple[Term, tuple[Region, ...]]] = set()
        self._openings: list[tuple[float, Term, Rewrite]] = []  # Forms with new functions.
        self._rng = np.random.default_rng(int(contest.failing.sum()))

    def run(self) -> None:
        """Look ever further afield, until some step cures a fair share of the failures."""
        contest, starts = self._contest, self._search.starts
        fair = _FAIR_SHARE * contest.potential()
        if self._leaf.term.size > _LARGE or self._leaf.regions:
            self._try_quick_rewrites()
            if contest.has_gained(fair / 2):
                return
        for term in dict.fromkeys([self._leaf.term, *starts]):
            self._openings = []
            for _ in range(_PROBES):
                found = _until_stuck(rewrites.all_of(term, self._sample.inputs, self._probe()))
                self._try_all(term, found + [rewrites.unchanged(start) for start in starts])
                if contest.has_gained(fair):
                    return
            self._try_series_of_openings()
            if contest.has_gained(fair / 2):
                return
            self._try_limits()
        self._try_turning_point()

    def _probe(self, regions: Iterable[Region] = ()) -> rewrites.Test:
        """A test of whether a region holds one failing point, drawn from within some others."""
        kinds, columns = np.nonzero(self._contest.failing & self._contest.within(regions))
        k = self._rng.integers(len(columns))
        return lambda region: bool(self._contest.within([region])[kinds[k], columns[k]])

    def _try_quick_rewrites(self) -> None:
        """A fresh start, and the rewrites that cure a region outright or not at all."""
        self._try_limits()
        for start in self._search.starts:
            self._try(start, rewrites.unchanged(start), is_quick=True)
            for _ in range(_PROBES):
                at_probe = self._probe()
                found = _until_stuck(rewrites.differences(start, functions_in(start), at_probe))
                if start is self._search.starts[0]:
                    found += _until_stuck(
                        rewrites.special_cases(start, self._sample.inputs, at_probe)
                    )
                for rewrite in found:
                    if rewrite.needs and all(map(at_probe, rewrite.needs)):
                        self._try(start, rewrite._replace(is_final=True), is_quick=True)

    def _try_limits(self) -> None:
        """Where 0 has met infinity, the result may always be 0, or always overflow."""
        test = call("isnan", self._leaf.expr)
        is_nan = self._contest.reached & self._sample.mask(test)
        gain = NAN_TRUST * float(self._contest.penalty[is_nan].sum())
        for limit in (ZERO, OO, MINUS_OO):
            expr = self._lower(limit)
            if (is_nan & self._contest.failing).any() and np.all(
                self._search.errors(expr)[is_nan] <= LIMIT
            ):
                self._contest.enter(Step(gain, limit, expr, (), (test,)))

    def _try_turning_point(self) -> None:
        if len(self._sample.inputs) > 1:
            return
        ((x, *_),), start = self._sample.inputs, self._search.starts[0]
        failing = self._sample.points[0, self._contest.failing.any(axis=0)]
        for near in self._rng.choice(failing, _PROBES).tolist():
            with unless_stuck():
                if found := about_turning_point(start, x, near):
                    rewrite = rewrites.unchanged(found[0])._replace(
                        needs=(found[1],), is_final=True
                    )
                    self._offer(found[0], rewrite, is_plain=False)

    def _try_series_of_openings(self) -> None:
        self._openings.sort(key=lambda opening: -opening[0])
        for order, count in _SECOND_STEPS.items():
            for _, term, first in self._openings[:count]:
                at_probe = self._probe(first.needs + first.helps)
                seconds = rewrites.series_of(term, functions_in(term), at_probe, order)
                both = (s._replace(needs=first.needs + s.needs, helps=first.helps) for s in seconds)
                self._try_all(term, both)

    def _try_all(self, old: Term, found: Iterable[Rewrite]) -> None:
        ranked = [(self._contest.potential(each.needs + each.helps), each) for each in found]
        for potential, rewrite in sorted(ranked, key=lambda pair: -pair[0]):
            if not potential or self._contest.has_gained(_GOOD_ENOUGH * potential):
                return
            self._try(old, rewrite)

    def _try(self, old: Term, rewrite: Rewrite, is_quick: bool = False) -> None:
        """Offer a rewrite of a term in each arrangement."""
        signs = self._lower.signs
        needs = tuple(
            r for r in rewrite.needs if r not in self._leaf.regions and not signs.holds(r)
        )
        rewrite = rewrite._replace(needs=needs)
        with unless_stuck():
            plain = normal(rewrite.result(), signs)
            if (plain, needs + rewrite.helps) in self._tried or plain.size > _MAX_SIZE:
                return
            if not is_quick:
                self._tried.add((plain, needs + rewrite.helps))
            terms = islice(self._search.arranged(plain), _QUICK_ARRANGEMENTS if is_quick else None)
            cures = [(self._offer(term, rewrite, term is plain), term) for term in terms]
            if not rewrite.is_final:
                atoms = set(old.all_atoms())
                self._note_openings(
                    [c for c in cures if not atoms.issuperset(functions_in(c[1]))], rewrite
                )

    def _offer(self, term: Term, rewrite: Rewrite, is_plain: bool) -> float:
        """Offer a form, and its guarded versions if overflow is all that may hold it back."""
        contest, expr = self._contest, self._lower(term)
        errors = self._search.errors(expr)
        cured = contest.offer(term, expr, errors, rewrite)
        overflows = (errors > 1e4) & ((errors[0] < LIMIT) | np.isinf(errors))
        is_promising = cured > 0.3 * contest.potential(rewrite.needs + rewrite.helps)
        is_promising |= is_plain and self._sample.narrow is SINGLE
        styles = []
        if term is self._leaf.term:
            styles = [False, True]
        elif is_promising and (overflows & contest.within(rewrite.needs)).any():
            styles = [False]
        for in_logarithms in styles:
            expr = GuardedLowering(self._lower.signs, self._sample.values, in_logarithms)(term)
            contest.offer(term, expr, self._search.errors(expr), rewrite)
        return cured

    def _note_openings(self, cures: list[tuple[float, Term]], rewrite: Rewrite) -> None:
        """Forms with new functions may open the way to other rewrites."""
        contest, needs = self._contest, rewrite.needs
        promise = contest.potential(needs + rewrite.helps) / 10
        best_first = sorted(cures, key=lambda cure: cure[0])[::-1]  # Later forms win a tie.
        self._openings += [(cured + promise, term, rewrite) for cured, term in best_first[:2]]
        if cures and needs and np.mean(contest.failing[contest.within(needs)]) > 0.25:
            term = min((term for _, term in cures), key=lambda term: term.size)
            gain, tests = _EXPLORATION * contest.potential(needs), map(self._lower.condition, needs)
            contest.enter(Step(gain, term, self._lower(term), needs, tuple(tests)))


def _until_stuck(found: Iterator[Rewrite]) -> list[Rewrite]:
    listed: list[Rewrite] = []
    with unless_stuck():
        listed.extend(found)
    return listed
