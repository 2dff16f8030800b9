"""Everything that is proved of a loss of several variables."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.terms import symbol
from symloss.analysis import Analysis
from symloss.errors import LossError
from symloss.formula.tree import Node, number
from symloss.model import Loss
from symloss.multivariate.derivatives import derivative_node
from symloss.multivariate.indexed import replaced
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Range, problem
from symloss.multivariate.properties import Property, properties
from symloss.multivariate.properties.search import Inapplicable
from symloss.multivariate.rules.identities import expanded
from symloss.multivariate.setting import Setting
from symloss.multivariate.slices import in_cosines
from symloss.pieces.family import parameter_regions
from symloss.properties.cases import settled, writable
from symloss.properties.finding import Finding
from symloss.prove.region import Region, explore
from symloss.reading import loss as read_loss
from symloss.verdict import Verdict

_BUDGET = 1_500_000  # For one property.


class JointAnalysis(Analysis):
    """The twelve core properties are those of all the variables together."""

    derivatives = ()

    def __init__(self, loss: Loss) -> None:
        super().__init__(loss)
        self._properties = properties(problem(loss))
        self.titles = {name: each.title for name, each in self._properties.items()}
        self._settings: dict[tuple[Loss, Region], Setting] = {}
        self._nodes: dict[int, Node | None] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()

    def derivative(self, order: int) -> Node | None:
        """The gradient (1) or the Hessian (2), with a part for each variable or pair of them."""

        if order not in self._nodes:
            self._nodes[order] = None
            with suppress(Undecided), allowance(_BUDGET):
                self._nodes[order] = derivative_node(problem(self.loss), order)
        return self._nodes[order]

    def differs_by_constant(self, other: object, orthonormal: str | None = None) -> Verdict:
        """Whether another loss, in the same names, is this one plus what no variable changes.

        `orthonormal` names a matrix whose columns are taken to be so. The verdict is never false.
        """
        mine, theirs = problem(self.loss), problem(read_loss(other))
        if mine.shapes != theirs.shapes or len(mine.shapes.get(orthonormal or "", "..")) != 2:
            raise LossError(
                f"Both losses must take {self.loss.signature}, and only a matrix can be orthonormal."
            )
        with suppress(Undecided), allowance(_BUDGET):
            gap = expanded(theirs.term - mine.term, orthonormal)
            if not {atom.name for atom in gap.symbols} & set(mine.variables):
                return Verdict(True, f"it is this loss plus {text(gap)}, at every size")
        return Verdict(None, "the variables do not cancel in the difference", complete=False)

    def scale_for_efficiency(self, efficiency: float) -> Verdict:
        return Verdict(None, "it is a property of losses of the residual r", applicable=False)

    def _inputs(self) -> dict[str, str]:
        domains = (f"{v.name} in {v.domain}" for v in self.loss.variables)
        return {"variable": self.loss.signature, "domain": ", ".join(domains)}

    def _decide(self, name: str) -> Verdict:
        chosen = self._properties[name]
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
            if (loss, region) not in self._settings:
                self._settings[loss, region] = Setting(problem(loss), region)
            setting = self._settings[loss, region]
            found = chosen.decide(setting)
            return writable(found._replace(reason=found.reason + remark), setting.region)

        allowed = _regions(loss)
        try:
            with allowance(_BUDGET):
                cells = [cell for region in allowed for cell in explore(region, job)]
        except Undecided as obstacle:
            return Verdict(None, str(obstacle), complete=False)
        return settled(cells, allowed)


_regions = lru_cache(16)(parameter_regions)


@lru_cache(16)
def _centred(loss: Loss) -> tuple[Loss, str]:
    """With 0 for each target that only shifts a variable, as y does in a function of y - mu."""
    whole, parameters, remark = problem(loss), list(loss.parameters), ""
    bound = {name for assumption in loss.assumptions for name in assumption.symbols()}
    for k, p in enumerate(parameters):
        for name in whole.variables if p.name in set(loss.free_parameters) - bound else ():
            x, y = symbol(name), symbol(p.name)
            if not whole.shapes[name] and whole.ranges[name] == Range() and name not in bound:
                with suppress(Undecided, ZeroDivisionError), allowance(_BUDGET):
                    if y not in replaced(whole.term, {x: x.term + y.term}.get).symbols:
                        parameters[k] = replace(p, value=number(0))
                        remark += f" (with {p.name} = 0, since {p.name} only shifts {name})"
                        break
    return replace(loss, parameters=tuple(parameters)), remark
