"""Scoring the forms that are offered for one branch, and keeping the best."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from symloss.export.expr import Expr, call, magnitude, ordered
from symloss.export.functions import cost
from symloss.export.functions.primitive import Region, positive, small
from symloss.export.stabilise.atoms import functions_in
from symloss.export.stabilise.branches import Branch
from symloss.export.stabilise.floats import Array
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.rewrites import Rewrite
from symloss.export.stabilise.sample import Sample
from symloss.terms import Term

LIMIT = 28  # The error that is sought, well within the contract since other points will be worse.
NAN_TRUST = 0.5  # In a step that waits for the old form to give NaN.

_ARGUMENT_TRUST = 0.8  # In a step that is confined by the sign or the size of any argument.
_NOISE = 4  # An error may fall by this factor through luck alone.
_HARM = 1.5  # How much more a new failure counts than a cured one.
_LEAST_GAIN = 0.1
_COST_SCALE = 200  # A step that adds this many operations must gain twice as much.
_MOST_DISCOUNT = 1.5  # A step that saves operations scores up to this many times its gain.
_BRANCH_COST = 10


def _penalty(errors: Array) -> Array:
    """A miss counts for much, and a wide one for more, so that a partial cure shows."""
    excess = np.log2(np.clip(errors / LIMIT, 0.25, 2.0**40))
    return np.asarray(np.where(errors > LIMIT, 1 + excess / 20, (excess + 2) / 20))


class Step(NamedTuple):
    """A new form for a branch. It is used where its `tests` hold, or everywhere without any."""

    gain: float  # The fall in the penalty.
    term: Term
    expr: Expr
    regions: tuple[Region, ...] = ()  # What the tests say.
    tests: tuple[Expr, ...] = ()


class _Confinement(NamedTuple):
    regions: tuple[Region, ...] = ()
    tests: tuple[Expr, ...] = ()
    trust: float = 1  # That it will hold beyond the sample.


class Contest:
    """`errors` are those of the leaf at the points that reach it. `known` costs nothing."""

    def __init__(
        self,
        leaf: Branch,
        reached: Array,
        errors: Array,
        sample: Sample,
        lower: Lowering,
        known: set[Expr],
    ) -> None:
        self.leaf, self.reached, self.failing = leaf, reached, errors > LIMIT
        self.penalty = sample.weights * _penalty(errors)
        self._errors, self._sample, self._lower, self._known = errors, sample, lower, known
        self._best: Step | None = None
        self._score = 0.0

    def within(self, regions: Iterable[Region]) -> Array:
        masks = (self._sample.mask(self._lower.condition(region)) for region in regions)
        return reduce(np.logical_and, masks, self.reached)

    def potential(self, regions: Iterable[Region] = ()) -> float:
        """The most that a step in some regions could gain."""
        return float(self.penalty[self.failing & self.within(regions)].sum())

    def has_gained(self, amount: float) -> bool:
        return self._best is not None and self._best.gain >= amount

    def offer(self, term: Term, expr: Expr, errors: Array, rewrite: Rewrite) -> float:
        """Enter a form under each condition that suits it. Returns how much it cures."""
        allowed, penalty = self.within(rewrite.needs), self._sample.weights * _penalty(errors)
        change = np.where(allowed, self.penalty - penalty, 0)
        cures = np.where(self.failing & (_NOISE * errors <= self._errors), change.clip(0), 0)
        cured = float(cures.sum())
        if cured < _LEAST_GAIN or _MOST_DISCOUNT * cured < self._score:
            return cured
        gains = cures + change.clip(None, 0) * np.where(errors > LIMIT, _HARM, _HARM / 10)
        confinements = [_Confinement()]
        if gains.sum() < 0.9 * cured:
            confinements += self._confinements(term, rewrite.helps)
        needed = tuple(map(self._lower.condition, rewrite.needs))
        for regions, tests, trust in confinements:
            inside = reduce(np.logical_and, map(self._sample.mask, tests), allowed)
            gain = float(gains[inside].sum())
            if gain > max(_LEAST_GAIN, cured / 2 if trust < 1 else 0):
                # What a final rewrite leaves uncured is hard to cure afterwards.
                thoroughness = gain / (gain + float(penalty[inside & (errors > LIMIT)].sum()))
                gain *= trust * thoroughness ** (3 if rewrite.is_final else 0.5)
                if gain > _LEAST_GAIN / 2:
                    self.enter(Step(gain, term, expr, rewrite.needs + regions, needed + tests))
        return cured

    def _confinements(self, term: Term, helps: tuple[Region, ...]) -> Iterator[_Confinement]:
        """Where a form that also does harm might be used."""
        if helps:
            yield _Confinement(helps, tuple(map(self._lower.condition, helps)))
        yield _Confinement((), (call("isnan", self.leaf.expr),), NAN_TRUST)
        atoms = [*functions_in(self.leaf.term), *functions_in(term)]
        atoms += [atom for atom in self.leaf.term.all_atoms() if atom.head == "held"]
        for u in dict.fromkeys(atom.arg.leading_sign * atom.arg for atom in atoms):
            for region in (positive(u), positive(-u), small(u)):
                yield _Confinement((region,), (self._lower.condition(region),), _ARGUMENT_TRUST)
            yield _Confinement((), (call(">", magnitude(self._lower(u)), 1),), _ARGUMENT_TRUST)

    def enter(self, step: Step) -> None:
        """Keep a step if it gains the most for the operations that it adds."""
        if _MOST_DISCOUNT * step.gain < self._score:
            return
        if step.tests:
            known = self._known | set(ordered([self.leaf.expr]))
            added = cost([step.expr, *step.tests], known) + _BRANCH_COST
        else:
            added = cost([step.expr], self._known) - cost([self.leaf.expr], self._known)
        score = step.gain / max(1 / _MOST_DISCOUNT, 1 + added / _COST_SCALE)
        if score > self._score:
            self._best, self._score = step, score

    def take_best(self) -> bool:
        """Change the leaf by the best step, if there is one."""
        leaf, step = self.leaf, self._best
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
