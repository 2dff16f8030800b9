"""A loss as a function of the prediction, for all the values of the target at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from symloss.algebra.calculus import substitute
from symloss.algebra.factoring import factor
from symloss.errors import LossError
from symloss.formula.names import is_target, is_weight
from symloss.model import Domain, Loss
from symloss.pieces import Curve, Piece, family
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.pieces.family import parameter_regions
from symloss.properties.finding import ENDLESS, Part, break_at
from symloss.prove.chart import is_zero
from symloss.prove.region import Region, Span, explore
from symloss.terms import MINUS_OO, OO, Atom, Term, symbol
from symloss.terms.budget import Undecided, allowance
from symloss.theory.sweep import Branch, merged, piecewise, steady_sign, sweep, unused_symbol

T = TypeVar("T")
Cell = Branch[Curve]
OfTarget = Sequence[Branch[Term]]  # A function of the target, interval by interval.
_BUDGET = 4_000_000


@dataclass(frozen=True)
class Targets:
    """The loss over one region of its parameters, of which the target is not one."""

    prediction: Atom
    line: Span  # All real targets.
    # The loss in the prediction, over a region that has the target. None if that is ruled out.
    curve_over: Callable[[Region], Curve | None]
    of_residual: Curve | None = None

    @property
    def y(self) -> Atom:
        return self.line.x

    @property
    def region(self) -> Region:
        return self.line.region

    def ask(self, question: Callable[[Curve], T]) -> list[Branch[T]]:
        """The answer on each interval of the targets that are allowed."""

        def job(region: Region) -> list[T]:
            curve = self.curve_over(region)
            if curve and curve.period:
                raise Undecided(ENDLESS)
            return [question(curve)] if curve else []

        found = sweep(self.line, job)
        return [Branch(each.lo, each.hi, answer) for each in found for answer in each.answer]

    def cells(self) -> list[Cell]:
        """The loss in the prediction, on each interval of the targets where it has one form."""
        return self.ask(lambda curve: curve)

    def always(self, holds: Callable[[Curve], bool]) -> bool:
        """Whether something that no shift of the prediction changes holds for every target."""
        if self.of_residual:
            return holds(self.of_residual)
        return all(interval.answer for interval in self.ask(holds))

    def span(self, interval: Branch[T]) -> Span:
        return self.line.part(interval.lo, interval.hi)

    def sign(self, function: OfTarget) -> int | None:
        """1 if a function of the target is never negative, and -1 if it is never positive."""
        signs = {
            self.region.sign(part.answer)
            if part.is_point
            else steady_sign(part.answer, self.span(part))
            for part in function
        } - {0}
        return signs.pop() if len(signs) == 1 else None

    def formula(self, function: OfTarget) -> Term | None:
        """One term for a function of the target, if there is one. It may hold abs(y)."""
        first, *others = merged(function, self.line)
        if not others:
            return first.answer
        if len(others) == 1 and first.hi is others[0].lo is -first.hi and not first.is_point:
            right = others[0].answer
            if is_zero(first.answer - substitute(right, {self.y: -self.y.term}), self.span(first)):
                return substitute(right, {self.y: Atom("abs", self.y.term).term})
        return None

    def written(self, function: OfTarget) -> Part:
        return self.formula(function) or piecewise(merged(function, self.line), self.y.term)


def scaled(function: OfTarget, scale: Term) -> OfTarget:
    return [replace(branch, answer=factor(scale * branch.answer).term) for branch in function]


def is_continuous(curve: Curve, order: int = 0) -> bool:
    """Whether L is continuous on its domain, or a derivative is so inside it."""
    joints = curve.joints if order == 0 else curve.joints[1:-1]
    return not any(break_at(curve, joint, order) for joint in joints if joint.value)


def target_name(loss: Loss) -> str | None:
    """The name of the target, if the loss is one of a prediction and a target."""
    if loss.is_multivariate or loss.variable.name in ("r", "z"):
        return None
    unweighted = [name for name in loss.data if not is_weight(name)]
    names = ["y", *filter(is_target, loss.data), *(unweighted if len(unweighted) == 1 else [])]
    return next((name for name in names if name in loss.free_parameters), None)


def is_of_residual(loss: Loss) -> bool:
    if loss.is_multivariate:
        return False
    return loss.variable.name == "r" and loss.variable.domain == Domain()


def explore_targets(
    loss: Loss, question: Callable[[Targets], T]
) -> tuple[list[tuple[Region, T | Undecided]], list[Region]]:
    """The answer on each part of the other parameters' range, and regions that cover that range."""
    whole = family(loss)
    if (name := target_name(loss)) is None:
        return whole.explore(lambda curve: question(_of_residual(curve))), whole.allowed
    values = loss.values
    rules = [rule.substitute(values) for rule in loss.assumptions if name in rule.symbols()]

    def curve_over(region: Region) -> Curve | None:
        try:
            allowed = all(map(Evaluator(region).holds, rules))
        except Undefined:
            return None
        curve = whole.curve(region) if allowed else None
        return None if isinstance(curve, LossError) else curve

    def job(region: Region) -> list[T]:
        targets = Targets(
            symbol(loss.variable.name), Span(symbol(name), MINUS_OO, OO, region), curve_over
        )
        with allowance(_BUDGET):
            return [question(targets)] if targets.cells() else []

    others = tuple(p for p in loss.parameters if p.name != name)
    given = parameter_regions(replace(loss, parameters=others))
    found: list[tuple[Region, T | Undecided]] = []
    with allowance(_BUDGET):
        for part, answers in (cell for region in given for cell in explore(region, job)):
            if isinstance(answers, Undecided):
                found.append((part, answers))
            else:
                found += [(part, answer) for answer in answers]
    return found, given


def _of_residual(curve: Curve) -> Targets:
    """L(f - y), for all real y."""
    if curve.period:
        raise Undecided(ENDLESS)
    f, y = unused_symbol("f", curve.region), unused_symbol("y", curve.region)

    def curve_over(region: Region) -> Curve:
        target = region.fixed.get(y, y.term)

        def moved(piece: Piece) -> Piece:
            lo, hi = (e if e.is_infinite else e + target for e in (piece.span.lo, piece.span.hi))
            return Piece(Span(f, lo, hi, region), piece.at(f.term - target), piece.ends)

        return Curve(tuple(map(moved, curve.pieces)), curve.values)

    return Targets(f, Span(y, MINUS_OO, OO, curve.region), curve_over, curve)
