"""A loss's derivatives as expressions: searched, screened on many points, and measured."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from symloss.algebra.budget import allowance, optional, remaining
from symloss.algebra.terms import Term, symbol
from symloss.export.expr import Expr, ordered
from symloss.export.functions import cost
from symloss.export.program import (
    CONTRACT,
    ORDERS,
    Accuracy,
    Partial,
    Range,
    Result,
    Shortfall,
    common_ranges,
)
from symloss.export.stabilise import conventions, usual
from symloss.export.stabilise.atoms import derivative, without
from symloss.export.stabilise.exponentials import in_logarithms
from symloss.export.stabilise.floats import DOUBLE, Array
from symloss.export.stabilise.formulas import term_of, with_inner_variables
from symloss.export.stabilise.inputs import Inputs
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.normal_forms import normal, tidied
from symloss.export.stabilise.reference import is_negative_somewhere
from symloss.export.stabilise.sample import Sample, Screen, floats_at
from symloss.export.stabilise.search import LIMIT, Search
from symloss.model import Loss

_POINTS, _SCREENED, _SUSPECTS, _SCREENINGS = 320, 8192, 40, 4
# In the units of `spend`: for all the searches, and for one at a time.
_BUDGET, _TURN, _MINOR_TURN = 14_000_000, 3_000_000, 100_000


def _starts(typed: Term, inputs: Inputs) -> list[Term]:
    """Equal terms to differentiate. The first is the likeliest to be accurate."""
    term, found = with_inner_variables(typed, inputs.signs), []
    for weights_may_vanish, reflection in ((False, 0), (True, 0), (False, 1), (False, 2)):
        with optional(), allowance(_TURN):
            lifted = in_logarithms(term, inputs.signs, weights_may_vanish, reflection)
            found.append(tidied(lifted, inputs.signs))
    return list(dict.fromkeys([*found, typed]))


class Compiler:
    def __init__(self, loss: Loss, partials: Sequence[Partial]) -> None:
        variables = [variable.name for variable in loss.variables]
        others = [p.name for p in loss.parameters if p.value is None]
        self.inputs = Inputs(loss, [*variables, *others])
        self._rng, self._lower = np.random.default_rng(0), Lowering(self.inputs.signs)
        typed = term_of(loss.formula.substitute(loss.values))
        self._starts = _starts(typed, self.inputs)
        self._domain = self._domain_ranges(without("stop_gradient", self._starts[0]))
        self.terms = {partial: self._derivatives(partial) for partial in partials}
        self._major = [p for p in partials if set(p) <= set(variables)]
        distinct = {terms[0]: terms for terms in self.terms.values()}
        distinct = {
            t: terms for t, terms in distinct.items() if t.leading_sign >= 0 or -t not in distinct
        }
        self.sample = Sample(list(distinct), self.inputs, self._draw(_POINTS))
        self._known: set[Expr] = set()
        self.searches = {
            term: Search(starts, self.sample, self._lower, self._known)
            for term, starts in distinct.items()
        }
        self._search()

    def _derivatives(self, partial: Partial) -> list[Term]:
        found = (reduce(derivative, map(symbol, partial), start) for start in self._starts)
        plain = (normal(without("stop_gradient", term), self.inputs.signs) for term in found)
        return list(dict.fromkeys(plain))

    def _domain_ranges(self, value: Term) -> list[Range]:
        """The stated ones, and those of the formula that some input is seen to break."""
        points = self.inputs.draw(_POINTS, self._rng)
        unproved = (m for m in conventions.margins(value) if self.inputs.signs.sign(m) <= 0)
        broken = [self._lower(m) for m in dict.fromkeys(unproved) if is_negative_somewhere(m, self.inputs, points)]
        stated = map(self._lower, self.inputs.constraints)
        return conventions.domain_ranges(self.inputs, [*stated, *broken])

    def _inside(self, points: Array) -> Array:
        if (test := conventions.holds(self._domain)) is None:
            return points
        return points[:, floats_at(self.inputs, points, DOUBLE).value(test)]

    def _draw(self, count: int) -> Array:
        points = self._inside(self.inputs.draw(count, self._rng))
        if points.shape[1] < count / 2:
            points = self._inside(self.inputs.draw(16 * count, self._rng))[:, :count]
        return points

    def _search_of(self, partial: Partial) -> Search:
        term = self.terms[partial][0]
        return self.searches.get(term) or self.searches[-term]

    def _search(self) -> None:
        major = list(dict.fromkeys(map(self._search_of, self._major)))
        minor = [search for search in self.searches.values() if search not in major]
        turns = dict.fromkeys(major, _TURN) | dict.fromkeys(minor, _MINOR_TURN)
        left = _BUDGET
        self.screen = Screen(self.inputs, self._draw(_SCREENED))
        for screening in range(_SCREENINGS + 1):
            for k, (search, turn) in enumerate(turns.items()):
                share = min(turn, max(0, 2 * left // (len(turns) - k + 1)))
                with allowance(share):
                    if not screening:
                        with optional():
                            search.begin()
                    search.improve()
                    left -= share - int(remaining())
                self._known.update(ordered([search.root.whole]))
            if screening == _SCREENINGS or not (suspects := self._suspects(major)).size:
                return
            self.sample.add(suspects)
            self.screen = Screen(self.inputs, self._draw(_SCREENED))

    def _suspects(self, searches: Sequence[Search]) -> Array:
        columns: list[int] = []
        for search in searches:
            whole = search.root.whole
            if search.errors(whole).max(initial=0) > 1e3 * CONTRACT:
                continue  # It has failures enough.
            truth = self.screen.truth(whole)
            errors = np.where(np.isnan(truth.value), np.inf, self.screen.errors(whole, truth))
            columns += np.flatnonzero(errors > 1.5 * LIMIT)[:_SUSPECTS].tolist()
        return self.screen.points[:, sorted(set(columns))]

    def results(self) -> dict[Partial, Result]:
        box = [x.ordinary for x in self.inputs]
        points = self._inside(usual.clipped(self.screen.points[:, : _SCREENED // 2], box))
        ordinary, known, found = Screen(self.inputs, points), set[Expr](), {}
        for partial in self.terms:
            search = self._search_of(partial)
            result = self._result(search, ordinary, known)
            known.update(ordered([result.usual]))
            if len(partial) == 1:
                result = conventions.at_kinks(result, search.starts[0], self._lower)
            if self.terms[partial][0] not in self.searches:
                result = Result(-result.general, -result.usual, result.ranges)
            exprs, few = [result.general, result.usual], self.sample.points[:, :32]
            guards = [
                Result(
                    exprs[0],
                    exprs[0],
                    (*self._domain, *conventions.losing_nan(exprs, self.inputs, few)),
                )
            ]
            found[partial] = conventions.confined(result, common_ranges(guards))
        return found

    def _result(self, search: Search, ordinary: Screen, known: set[Expr]) -> Result:
        general = search.root.whole
        cheap = usual.pruned(search.root, ordinary, known) if ordinary.points.size else general
        if cost([cheap], known) > 0.85 * cost([general], known) - 2:
            return Result(general, general)
        failing = usual.failures(cheap, self.screen.truth(general), self.screen)
        missed = search.errors(cheap) > np.maximum(LIMIT, search.errors(general))
        failing = np.hstack([failing, self.sample.points[:, missed.any(axis=0)]])
        box = usual.widened_box(self.inputs, failing)
        return Result(general, cheap, tuple(usual.ranges_of(self.inputs, box)))

    def accuracy(self) -> Accuracy:
        worst, shortfalls = 0.0, []
        for partial in self._major:
            search = self._search_of(partial)
            errors = search.errors(search.root.whole)
            errors[self.sample.is_chaotic(search.starts[0]) & np.isfinite(errors)] = 0
            worst = max(worst, float(errors[errors <= CONTRACT].max(initial=0)))
            if (missed := errors > CONTRACT).any():
                shortfalls.append(Shortfall(_name(partial), self._described(missed), errors.max()))
        return Accuracy(self.sample.points.shape[1], worst, tuple(shortfalls))

    def _described(self, missed: Array) -> str:
        points = self.sample.points[:, missed.any(axis=0)]
        with np.errstate(divide="ignore"):
            oddness = np.abs(np.nan_to_num(np.log(np.abs(points)), neginf=0)).sum(axis=0)
        plainest = zip(self.inputs, points[:, oddness.argmin()], strict=True)
        example = ", ".join(f"{x.symbol.name} = {value:.6g}" for x, value in plainest)
        kind = "" if missed[0].any() else " in float32"
        return f"{points.shape[1]} of the points{kind}, such as {example}"


def _name(partial: Partial) -> str:
    return f"{ORDERS[len(partial)]} in {', '.join(partial)}" if partial else ORDERS[0]
