"""The link from the scale of the target to that of the prediction, and its inverse."""

from __future__ import annotations

from typing import NamedTuple

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import has_closed_form
from symloss.algebra.factoring import factor
from symloss.pieces import Curve
from symloss.properties.landmarks import lowest_points
from symloss.prove.chart import is_zero
from symloss.prove.limits import limit
from symloss.prove.region import Span
from symloss.terms import Atom, Term
from symloss.theory.sweep import Branch, inverse, is_analytic, merged, steady_sign
from symloss.theory.targets import Targets


class Link(NamedTuple):
    """The best prediction for a target that is known, where there is one."""

    formula: Term
    targets: Span

    @property
    def is_identity(self) -> bool:
        return is_zero(self.formula - self.targets.x.term, self.targets)


def link(targets: Targets) -> Link | None:
    """None unless it is one formula in the target."""

    def best(curve: Curve) -> Term | None:
        runs = lowest_points(curve)
        ends = curve.domain.lo, curve.domain.hi
        is_one_point = len(runs) == 1 and runs[0].lo is runs[0].hi and runs[0].lo not in ends
        return factor(runs[0].lo).term if is_one_point and has_closed_form(runs[0].lo) else None

    if targets.of_residual:
        offset = best(targets.of_residual)
        return Link(targets.y.term + offset, targets.line) if offset else None
    found = [Branch(i.lo, i.hi, i.answer) for i in targets.ask(best) if i.answer]
    joined = merged([branch for branch in found if not branch.is_point], targets.line)
    if len(joined) != 1 or not is_analytic(joined[0].answer, targets.span(joined[0])):
        return None
    return Link(joined[0].answer, targets.span(joined[0]))


def inverse_link(found: Link, prediction: Atom) -> Term | None:
    """The target for which a prediction is best, in the symbol of the prediction."""
    span = found.targets
    if not (direction := steady_sign(derivative(found.formula, span.x), span)):
        return None
    rising = direction * found.formula
    lo, hi = limit(rising, span, -1), limit(rising, span, 1)
    undone = lo and hi and inverse(rising, span, Span(prediction, lo, hi, span.region))
    return undone and substitute(undone, {prediction: direction * prediction.term})
