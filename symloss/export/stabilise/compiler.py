"""A loss's derivatives as expressions: searched, screened on many points, and measured."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from symloss.export.expr import Expr, named, ordered
from symloss.export.program import CONTRACT, ORDERS, Accuracy, Partial, Result, Shortfall
from symloss.export.stabilise import conventions
from symloss.export.stabilise.atoms import derivative, without
from symloss.export.stabilise.corners import Corners
from symloss.export.stabilise.ends import at_ends, limits_of
from symloss.export.stabilise.exponentials import in_logarithms
from symloss.export.stabilise.floats import Array
from symloss.export.stabilise.formulas import term_of, with_inner_variables, with_quotients
from symloss.export.stabilise.inputs import DECADES, DOUBLE_DECADES, SINGLE_DECADES, Inputs
from symloss.export.stabilise.joints import at_joints, joints_of
from symloss.export.stabilise.kinks import Kinks
from symloss.export.stabilise.logarithms import tidied
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal
from symloss.export.stabilise.reference import truths
from symloss.export.stabilise.sample import Sample, Screen
from symloss.export.stabilise.search import Search
from symloss.export.stabilise.signs import Signs
from symloss.export.stabilise.steps import LIMIT
from symloss.export.stabilise.tiers import Tiers
from symloss.model import Loss
from symloss.pieces.floats import to_float
from symloss.terms import Term, symbol
from symloss.terms.budget import allowance, optional, remaining

_POINTS, _END_POINTS, _SCREENED, _SUSPECTS, _SCREENINGS = 320, 3, 8192, 40, 5
# In the units of `spend`: for all the searches, for one turn of one, and for a turn of a derivative
# that is not in the variables alone.
_BUDGET, _TURN, _MINOR_TURN = 12_000_000, 4_000_000, 100_000
_MENDING_TURN = 400_000  # A result that is nearly right has this much, whatever is left.
_HALF_THE_DIGITS = 2.0**11  # Of float32, in the units of the contract.
_FAR_FETCHED = 6  # Powers of ten from 1.


def _starts(typed: Term, signs: Signs) -> list[Term]:
    """Equal terms to differentiate. The first is the likeliest to be accurate."""
    term, found = typed, []
    with optional(), allowance(_TURN):
        term = with_inner_variables(with_quotients(typed), signs)
    for weights_may_vanish, reflection in ((False, 0), (True, 0), (False, 1), (False, 2)):
        with optional(), allowance(_TURN):
            found.append(tidied(in_logarithms(term, signs, weights_may_vanish, reflection), signs))
    return list(dict.fromkeys([*found, term, typed]))


def _decades(points: Array) -> Array:
    """How many powers of ten each input is from 1."""
    return np.asarray(np.abs(np.log10(np.abs(np.where(points == 0, 1, points)))))


class Compiler:
    def __init__(self, loss: Loss, partials: Sequence[Partial]) -> None:
        typed = term_of(loss.formula.substitute(loss.values))
        self._loss, self._joints = loss, joints_of(loss)
        self.inputs = Inputs(loss, typed, [to_float(joint.at) for joint in self._joints])
        self._lower = Lowering(self.inputs.signs)
        self._starts = _starts(typed, self.inputs.signs)
        value = without("stop_gradient", self._starts[0])
        self._domain = conventions.Domain(value, self.inputs)
        self._rng = np.random.default_rng(0)
        variables = {variable.name for variable in loss.variables}
        self._reported = [partial for partial in partials if set(partial) <= variables]
        self._has_one_variable = len(variables) == 1

        self._terms = {partial: self._derivatives(partial) for partial in partials}
        self._variables = [symbol(variable.name) for variable in loss.variables]
        self._kinks = Kinks(self._derivatives(()), self._variables, self._lower, bool(self._joints))
        distinct: dict[Term, list[Term]] = {}
        for terms in self._terms.values():
            if -terms[0] not in distinct:
                distinct.setdefault(terms[0], terms)
        points = self._draw(_POINTS, DECADES)
        if not self._joints:
            ends = self.inputs.at_open_ends(self._draw(_END_POINTS, 1))
            (limits,) = truths([value], self.inputs, ends)
            points = np.hstack([ends[:, np.isfinite(limits.value)], points])
        self.sample = Sample(list(distinct), self.inputs, points)
        self._known: set[Expr] = set()  # What the results so far compute.
        self._searches = {
            term: Search(starts, self.sample, self._lower, self._known)
            for term, starts in distinct.items()
        }
        self._search(_BUDGET, DECADES)
        self._measured = self.sample.points.shape[1]
        if self._has_one_variable and len(self.inputs) <= 2:
            self._search_extremes()

    def _derivatives(self, partial: Partial) -> list[Term]:
        found = (reduce(derivative, map(symbol, partial), start) for start in self._starts)
        plain = (normal(without("stop_gradient", term), self.inputs.signs) for term in found)
        return list(dict.fromkeys(plain))

    def _draw(self, count: int, decades: float) -> Array:
        points = self._domain.inside(self.inputs.draw(count, self._rng, decades))
        if points.shape[1] < count / 2:
            points = self._domain.inside(self.inputs.draw(16 * count, self._rng, decades))
        for joint in self._joints:  # These are put right afterwards.
            points = points[:, ~np.isclose(points[0], to_float(joint.at), 5e-7, 0)]
        return points[:, :count]

    def _screen(self, decades: float) -> Screen:
        points = [self._draw(_SCREENED // 2, each) for each in (DECADES, decades)]
        return Screen(self.inputs, np.hstack(points))

    def _search_of(self, partial: Partial) -> Search:
        term = self._terms[partial][0]
        return self._searches.get(term) or self._searches[-term]

    def _search_extremes(self) -> None:
        """Go on over the whole range. For several inputs, what fails there is not reported."""
        is_alone = len(self.inputs) == 1
        reaches = (SINGLE_DECADES, DOUBLE_DECADES)
        self.sample.add(np.hstack([self._draw(_POINTS // 3, decades) for decades in reaches]))
        self._search(_BUDGET // (3 if is_alone else 10), SINGLE_DECADES)
        if is_alone:
            self._measured = self.sample.points.shape[1]

    def _search(self, budget: int, decades: float) -> None:
        """Give each search a turn, and add the points that a screen finds it to fail on."""
        major = list(dict.fromkeys(map(self._search_of, self._reported)))
        minor = [search for search in self._searches.values() if search not in major]
        turns = dict.fromkeys(major, _TURN) | dict.fromkeys(minor, _MINOR_TURN)
        left = budget
        for screening in range(_SCREENINGS):
            waiting = [search for search in major if search.misses(LIMIT)]
            for search, turn in turns.items():
                share = max(_MINOR_TURN, min(turn, 2 * left // (len(waiting) + 1)))
                if screening and search.misses(LIMIT) < _SUSPECTS:
                    share = max(share, _MENDING_TURN)
                waiting = [other for other in waiting if other is not search]
                with allowance(share):
                    search.improve()
                    left -= share - int(remaining())
                self._known.update(ordered([search.root.whole]))
            if not screening:
                self._economise(major)
            if (suspects := self._suspects(major, decades)).size:
                self.sample.add(suspects)
            elif left < _MINOR_TURN or all(search.is_finished for search in major):
                return
            turns = dict.fromkeys(major, _TURN)

    def _economise(self, searches: Sequence[Search]) -> None:
        """Let the value and the gradient share what they can, as they are used the most."""
        early = [self._search_of(partial) for partial in self._reported if len(partial) < 2]
        for search in searches:
            others = (other.root.whole for other in early if other is not search)
            with optional(), allowance(_MINOR_TURN):
                search.economise(set(ordered(others)))

    def _suspects(self, searches: Sequence[Search], decades: float) -> Array:
        screen, columns = self._screen(decades), set[int]()
        for search in searches:
            whole = search.root.whole
            if search.misses(CONTRACT) < _SUSPECTS // 4:
                truth = screen.truth(whole)
                errors = np.where(np.isnan(truth.value), np.inf, screen.errors(whole, truth))
                columns.update(np.flatnonzero(errors > 1.5 * LIMIT)[:_SUSPECTS].tolist())
        return screen.points[:, sorted(columns)]

    def results(self) -> dict[Partial, Result]:
        ordinary = self.inputs.clipped(self._draw(_SCREENED // 2, DECADES))
        tiers = Tiers(
            self.inputs,
            Screen(self.inputs, self._domain.inside(ordinary)),
            self._screen(SINGLE_DECADES if self._has_one_variable else DECADES),
        )
        self._found = {search: tiers.result(search) for search in self._searches.values()}
        self._corners = Corners(self.inputs, self._variables, self._domain, self._draw(8, 1))
        return {partial: self._finished(partial) for partial in self._terms}

    def _finished(self, partial: Partial) -> Result:
        search = self._search_of(partial)
        result = self._found[search]
        if self._terms[partial][0] not in self._searches:
            result = result.negated()
        if len(partial) == 1:
            result = self._kinks.mended(result, search.starts, symbol(partial[0]))
        x = named(next(iter(self.inputs)).symbol.name)
        result = at_joints(result, len(partial), x, self._joints)
        points = self._draw(32, DECADES)
        if partial not in self._reported:
            return self._domain.confined(result, points)
        result = at_ends(result, x, limits_of(self._loss, len(partial)), self._lower)
        return self._corners.mended(self._domain.confined(result, points), self._terms[partial])

    def accuracy(self) -> Accuracy:
        """That of the `results`, apart from the points where conventions or chaos decide."""
        worst, shortfalls, prefers_float64 = 0.0, [], False
        for partial in self._reported:
            search = self._search_of(partial)
            errors = search.errors(self._found[search].general)
            errors[self.sample.is_chaotic(search.starts[0]) & np.isfinite(errors)] = 0
            in_float32 = (errors[1] > CONTRACT) & np.isfinite(errors[1])
            errors[1, self.sample.is_unresolved(search.starts[0], in_float32)] = 0
            if partial:
                errors[:, self.inputs.are_tied(self.sample.points)] = 0
            errors[:, self._measured :] = 0
            errors[:, self.inputs.are_at_open_ends(self.sample.points)] = 0
            worst = max(worst, float(errors[errors <= CONTRACT].max(initial=0)))
            prefers_float64 |= self._outruns_float32(errors)
            if (missed := errors > CONTRACT).any():
                shortfalls.append(self._shortfall(partial, missed, float(errors.max())))
        sizes = (abs(to_float(joint.at)) for joint in self._joints)
        is_lost = any(0 < size < 1e-37 or 1e38 < size < math.inf for size in sizes)
        return Accuracy(self._measured, worst, tuple(shortfalls), is_lost, prefers_float64)

    def _outruns_float32(self, errors: Array) -> bool:
        """Whether float32 misses grossly, with at most one of several inputs far-fetched."""
        double, single = errors
        is_gross = (single > _HALF_THE_DIGITS) & np.isfinite(double)
        is_likely = (_decades(self.sample.points) > _FAR_FETCHED).sum(axis=0) < 2
        return len(self.inputs) > 1 and bool(np.any(is_gross & is_likely))

    def _shortfall(self, partial: Partial, missed: Array, error: float) -> Shortfall:
        """With several inputs, a miss is slight if it takes far-fetched sizes or an exact tie."""
        name = ORDERS[len(partial)]
        if partial and not self._has_one_variable:
            name += f" in {', '.join(partial)}"
        points = self.sample.points[:, missed.any(axis=0)]
        decades = _decades(points)
        plainest = zip(self.inputs, points[:, decades.sum(axis=0).argmin()], strict=True)
        example = ", ".join(f"{x.symbol.name} = {value:.6g}" for x, value in plainest)
        kind = "" if missed[0].any() else " in float32"
        place = f"{points.shape[1]} of the points{kind}, such as {example}"
        is_rare = (decades.max(axis=0) > _FAR_FETCHED) | self.inputs.are_tied(points)
        is_slight = len(self.inputs) > 1 and bool(is_rare.all())
        return Shortfall(name, place, error, is_slight)
