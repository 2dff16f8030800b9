"""A loss over all the values that its parameters may take."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.lazy import lazy
from symloss.model import Domain, Loss, Variable
from symloss.pieces.curve import Curve
from symloss.pieces.cutting import cut_into_pieces
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.prove.region import Region, explore
from symloss.terms import MINUS_OO, OO, symbol
from symloss.terms.budget import OutOfBudget, Undecided, allowance, is_spent

T = TypeVar("T")
MOST_FREE = 24
_BUDGET = 4_000_000  # For one question.
_REGION_BUDGET = 3_000_000  # So that one hard region leaves some for the others.


class Family:
    """`allowed` covers the assumptions. `cells` is the same, cut finer so that each has a curve."""

    def __init__(self, formula: Node, variable: Variable, allowed: list[Region]) -> None:
        self.formula, self.variable, self.allowed = formula, variable, allowed
        # A long formula can have many pieces, and is read once for each.
        self._cutting = min(_BUDGET + 20_000 * sum(1 for _ in formula.walk()), 5 * _BUDGET)

    def curve(self, region: Region) -> Curve | LossError:
        def attempt() -> Curve | LossError:
            try:
                with allowance(self._cutting):
                    return cut_into_pieces(self.formula, self.variable, region)
            except LossError as error:
                return error

        found = region.remember(self, attempt)
        return found.within(region) if isinstance(found, Curve) else found

    @lazy
    def cells(self) -> list[tuple[Region, Curve | LossError | Undecided]]:
        with allowance(self._cutting):
            cells = [cell for region in self.allowed for cell in explore(region, self.curve)]
        if is_spent():  # A caller's smaller budget must not leave unknown cells behind for others.
            raise OutOfBudget
        return cells

    def explore(self, question: Callable[[Curve], T]) -> list[tuple[Region, T | Undecided]]:
        """The answer in each part of the regions where the loss is defined."""

        def job(region: Region) -> T:
            curve = self.curve(region)
            if isinstance(curve, LossError):
                raise Undecided(str(curve))
            with allowance(_REGION_BUDGET):
                return question(curve)

        found: list[tuple[Region, T | Undecided]] = []
        with allowance(_BUDGET):
            for region, curve in self.cells:
                if not isinstance(curve, LossError):
                    found += (
                        [(region, curve)] if isinstance(curve, Undecided) else explore(region, job)
                    )
        return found


def family(loss: Loss) -> Family:
    if (count := len(loss.free_parameters)) > MOST_FREE:
        raise LossError(f"{count} parameters have no value, but at most {MOST_FREE} can be free.")
    values, variable = loss.values, loss.variable
    lower, upper = (
        end.substitute(values) for end in (variable.domain.lower, variable.domain.upper)
    )
    domain = Domain(lower, upper, variable.domain.lower_closed, variable.domain.upper_closed)
    variable = Variable(variable.name, domain, variable.domain_given)
    return _family(loss.formula.substitute(values), variable, *_open_rules(loss))


def parameter_regions(loss: Loss) -> list[Region]:
    """Regions that cover the values that the free parameters may take."""
    return _satisfying(*_open_rules(loss))


def _open_rules(loss: Loss) -> tuple[tuple[str, ...], tuple[Node, ...]]:
    """The free parameters and the assumptions on them, once those on the values are checked."""
    values, free = loss.values, loss.free_parameters
    rules = [a for a in loss.assumptions if set(a.symbols()) <= {*values, *free}]
    for assumption in rules:
        names = assumption.symbols()
        if set(names) <= set(values) and not allowed_regions((), (assumption.substitute(values),)):
            given = " and ".join(f"{n} = {to_text(values[n], caret=True)}" for n in names)
            rule = to_text(assumption, caret=True)
            raise LossError(
                f"{given} is out of range: {rule} must hold." if given else f"{rule} is false."
            )
    return free, tuple(a.substitute(values) for a in rules if set(a.symbols()) - set(values))


@lru_cache(8)
def _family(
    formula: Node, variable: Variable, names: tuple[str, ...], rules: tuple[Node, ...]
) -> Family:
    return Family(formula, variable, _satisfying(names, rules))


def _satisfying(names: tuple[str, ...], rules: tuple[Node, ...]) -> list[Region]:
    if allowed := allowed_regions(names, rules):
        return allowed
    listed = ", ".join(to_text(rule, caret=True) for rule in rules)
    raise LossError(f"The assumptions contradict each other: no values satisfy {listed}.")


def allowed_regions(names: tuple[str, ...], rules: tuple[Node, ...]) -> list[Region]:
    """Regions that cover all the values at which the rules hold."""

    def satisfied(region: Region) -> bool:
        try:
            return all(map(Evaluator(region).holds, rules))
        except Undefined:
            return False

    with allowance(_BUDGET):
        everything = Region({symbol(name): (MINUS_OO, OO) for name in names})
        return [region for region, holds in explore(everything, satisfied) if holds is not False]
