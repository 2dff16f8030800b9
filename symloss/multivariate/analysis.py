"""Everything that is proved of a loss of several variables."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.terms import Atom, Term, as_term
from symloss.analysis import Analysis
from symloss.errors import LossError
from symloss.formula.tree import Node, apply
from symloss.model import Loss, Variable
from symloss.multivariate.calculus import gradient
from symloss.multivariate.indexed import index
from symloss.multivariate.notation import array_node, text
from symloss.multivariate.problem import problem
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

_BUDGET = 2_000_000  # For one property.
_LARGEST_FORMULA = 6_000  # In atoms. A longer derivative is of use only as code.


class JointAnalysis(Analysis):
    """The twelve core properties are those of all the variables together."""

    derivatives = ()

    def __init__(self, loss: Loss) -> None:
        super().__init__(loss)
        self._properties = properties(problem(loss))
        self.titles = {name: each.title for name, each in self._properties.items()}
        self._settings: dict[tuple[Loss, Region], Setting] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()

    def derivative(self, order: int) -> Node | None:
        """The gradient (1) or the Hessian (2), with a part for each variable or pair of them."""

        def blocks(term: Term, axes: tuple[Atom, ...], left: int) -> Node:
            if not left:
                return array_node(term, axes) if term.size < _LARGEST_FORMULA else _too_long()
            parts = [block(term, axes, left, v, ()) for v in self.loss.variables]
            return apply("tuple", *parts) if len(parts) > 1 else parts[0]

        def block(term: Term, axes: tuple[Atom, ...], left: int, v: Variable, at: tuple[Term, ...]) -> Node:
            if len(at) == len(v.shape):
                return blocks(gradient(term, v.name, at), axes, left - 1)
            if isinstance(size := v.shape[len(at)], int):
                return apply("list", *(block(term, axes, left, v, (*at, as_term(k))) for k in range(size)))
            i = index(size, axes)
            return block(term, (*axes, i), left, v, (*at, i.term))

        if order not in self._nodes:
            self._nodes[order] = None
            with suppress(Undecided), allowance(_BUDGET):
                self._nodes[order] = blocks(problem(self.loss).term, (), order)
        return self._nodes[order]

    def differs_by_constant(self, other: object, orthonormal: str | None = None) -> Verdict:
        """Whether another loss, in the same names, is this one plus what no variable changes.

        `orthonormal` names a matrix whose columns are taken to be so. The verdict is never false.
        """
        mine, theirs = problem(self.loss), problem(read_loss(other))
        if mine.shapes != theirs.shapes or len(mine.shapes.get(orthonormal or "", "..")) != 2:
            raise LossError(f"Both losses must take {self.loss.signature}, and only a matrix can be orthonormal.")
        with suppress(Undecided), allowance(_BUDGET):
            gap = expanded(theirs.term - mine.term, orthonormal)
            if not {symbol.name for symbol in gap.symbols} & set(mine.variables):
                return Verdict(True, f"it is this loss plus {text(gap)}, at every size")
        return Verdict(None, "the variables do not cancel in the difference", complete=False)

    def scale_for_efficiency(self, efficiency: float) -> Verdict:
        return Verdict(None, "it is a property of losses of the residual r", applicable=False)

    @cached_property
    def _nodes(self) -> dict[int, Node | None]:
        return {}

    def _inputs(self) -> dict[str, str]:
        domains = (f"{v.name} in {v.domain}" for v in self.loss.variables)
        return {"variable": self.loss.signature, "domain": ", ".join(domains)}

    def _decide(self, name: str) -> Verdict:
        chosen = self._properties[name]
        loss = (chosen.in_cosines and in_cosines(self.loss)) or self.loss
        try:
            found = self._over_parameters(loss, chosen)
        except Inapplicable as cause:
            return Verdict(None, str(cause), applicable=False)
        with suppress(LossError, Inapplicable):  # What the user assumed may rule the defaults out.
            if not found.complete and (defaults := loss.at_defaults()) != loss:
                return replace(found, at_defaults=self._over_parameters(defaults, chosen))
        return found

    def _over_parameters(self, loss: Loss, chosen: Property) -> Verdict:
        def job(region: Region) -> Finding:
            if (loss, region) not in self._settings:
                self._settings[loss, region] = Setting(problem(loss), region)
            setting = self._settings[loss, region]
            return writable(chosen.decide(setting), setting.region)

        with allowance(_BUDGET):
            allowed = _regions(loss)
            cells = [cell for region in allowed for cell in explore(region, job)]
        return settled(cells, allowed)


_regions = lru_cache(16)(parameter_regions)


def _too_long() -> Node:
    raise Undecided("the formula is too long to be of use")
