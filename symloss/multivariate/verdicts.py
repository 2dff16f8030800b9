"""A property over all the values that a loss's parameters may take."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache

from symloss.errors import LossError
from symloss.formula.tree import Node, number
from symloss.model import Loss
from symloss.multivariate.building import replaced
from symloss.multivariate.derivatives import derivative_node
from symloss.multivariate.notation import text
from symloss.multivariate.problem import problem
from symloss.multivariate.proof_context import ProofContext
from symloss.multivariate.properties import Property, is_by_composition, properties
from symloss.multivariate.properties.search import Inapplicable
from symloss.multivariate.properties.smoothness import without_value
from symloss.multivariate.rules.identities import expanded
from symloss.multivariate.rules.regularity import check_powers
from symloss.multivariate.slices import in_cosines
from symloss.pieces.family import parameter_regions
from symloss.properties.cases import settled, writable
from symloss.properties.finding import Finding
from symloss.prove.region import Region, explore
from symloss.terms import symbol
from symloss.terms.budget import Undecided, allowance, optional
from symloss.terms.interval import Interval
from symloss.verdict import Verdict

_BUDGET = 1_500_000  # For one property.


class Verdicts:
    """What is found for one property is kept for the others."""

    def __init__(self, loss: Loss) -> None:
        self.loss, self.properties = loss, properties(problem(loss))
        self.derivative = cache(self._derivative)
        self._regions = cache(parameter_regions)
        self._context = cache(lambda loss, region: ProofContext(problem(loss), region))

    def decide(self, name: str) -> Verdict:
        whole = problem(self.loss)
        if not whole.obstacle:
            return self._decide(name)
        is_provable = whole.suits_composition and is_by_composition(name)
        if is_provable and (found := self._decide(name)).value is not None:
            return found
        return Verdict(None, whole.obstacle, complete=False)

    def _decide(self, name: str) -> Verdict:
        chosen = self.properties[name]
        loss = (chosen.in_cosines and in_cosines(self.loss)) or self.loss
        loss, remark = _centred(loss) if chosen.survives_shifts else (loss, "")
        try:
            found = self._over_parameters(loss, chosen, remark)
        except Inapplicable as cause:
            return Verdict(None, str(cause), applicable=False)
        with suppress(LossError, Inapplicable):  # What the user assumed may rule the defaults out.
            if not found.complete and (defaults := loss.at_defaults()) != loss:
                return replace(found, at_defaults=self._over_parameters(defaults, chosen, remark))
        return found

    def _over_parameters(self, loss: Loss, chosen: Property, remark: str) -> Verdict:
        def job(region: Region) -> Finding:
            check_powers(context := self._context(loss, region))
            found = chosen.decide(context)
            return writable(found._replace(reason=found.reason + remark), context.region)

        allowed = self._regions(loss)
        try:
            with allowance(_BUDGET):
                cells = [cell for region in allowed for cell in explore(region, job)]
        except Undecided as obstacle:
            return Verdict(None, str(obstacle), complete=False)
        if len({str(found) for _, found in cells if isinstance(found, Undecided)}) > 1:
            cells = [(region, _partly(found)) for region, found in cells]
        with allowance(_BUDGET):
            return settled(cells, allowed)

    def _derivative(self, order: int) -> Node | None:
        return derivative_node(self.loss, order)

    def warnings(self) -> tuple[str, ...]:
        """A point of the domain at which the formula has no value, if one is soon found."""
        if problem(self.loss).obstacle:
            return ()
        with optional(), allowance(_BUDGET):
            context = self._context(self.loss, self._regions(self.loss)[0])
            if place := without_value(context):
                return (f"The formula has no finite value at some points, such as {place}.",)
        return ()

    def differs_by_constant(self, other: Loss, orthonormal: str | None) -> Verdict:
        mine, theirs = problem(self.loss), problem(other)
        if mine.shapes != theirs.shapes:
            raise LossError(f"Both losses must take {self.loss.signature}.")
        if orthonormal is not None and len(mine.shapes.get(orthonormal, ())) != 2:
            raise LossError(f"{orthonormal} is not a matrix of {self.loss.title}.")
        if obstacle := mine.obstacle or theirs.obstacle:
            return Verdict(None, obstacle, complete=False)
        with optional(), allowance(_BUDGET):
            gap = expanded(theirs.term - mine.term, orthonormal)
            if gap.symbols.isdisjoint(map(symbol, mine.variables)):
                return Verdict(True, f"it is this loss plus {text(gap)}, at every size")
        return Verdict(None, "the variables do not cancel in the difference", complete=False)


def _partly(found: Finding | Undecided) -> Finding | Undecided:
    """Qualify an obstacle, since a bound that it states need not hold beyond its own region."""
    is_stuck = isinstance(found, Undecided)
    return Undecided(f"for some values of the parameters, {found}") if is_stuck else found


@lru_cache(16)
def _centred(loss: Loss) -> tuple[Loss, str]:
    """With 0 for each target that only shifts a variable, as y does in a function of y - mu."""
    whole, shifts = problem(loss), {}
    bound = {name for assumption in loss.assumptions for name in assumption.symbols()}
    real = [x for x in whole.variables if not whole.shapes[x] and whole.ranges[x] == Interval()]
    for target in (name for name in loss.free_parameters if name not in bound):
        for x in (symbol(name) for name in real if name not in bound):
            with optional(), allowance(_BUDGET):
                moved = replaced(whole.term, {x: x.term + symbol(target).term}.get)
                if symbol(target) not in moved.symbols:
                    shifts[target] = f" (with {target} = 0, since it only shifts {x.name})"
    fixed = (replace(p, value=number(0)) if p.name in shifts else p for p in loss.parameters)
    return replace(loss, parameters=tuple(fixed)), "".join(shifts.values())
