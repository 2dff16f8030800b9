"""The scale of the predictions, and what is estimated on the scale of the target, in words."""

from __future__ import annotations

from typing import NamedTuple

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import has_closed_form, text
from symloss.algebra.factoring import factor, linear_in
from symloss.algebra.terms import HALF, Atom, Term, as_term
from symloss.pieces import Curve
from symloss.properties.landmarks import lowest_points
from symloss.prove.chart import is_zero
from symloss.prove.limits import limit
from symloss.prove.region import Span, Split
from symloss.theory.statistics import Estimate
from symloss.theory.sweep import Branch, inverse, is_analytic, merged, steady_sign
from symloss.theory.targets import Targets

NO_CLOSED_FORM = "a statistic with no closed form"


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
        return offset and Link(targets.y.term + offset, targets.line)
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


def in_words(found: Estimate, targets: Targets) -> str | None:
    """A phrase to follow "estimates", or None if the formula says it best."""
    if found.kind == "none":
        return "nothing, since ever more extreme predictions do no worse"
    if found.kind == "implicit":
        return NO_CLOSED_FORM
    try:
        scale = link(targets)
    except Split:
        raise
    except Undecided:
        return None
    if scale is None or found.is_clipped or (targets.of_residual and not scale.is_identity):
        return None
    y, weighted = targets.y, found.weight is None or targets.y in found.weight.symbols
    if found.kind == "mean" and (
        weighted or not found.transform or not linear_in(found.transform, y)
    ):
        bias = _bias(found, targets) if scale.is_identity else None
        return bias and f"{'more' if bias > 0 else 'less'} than the mean"
    words = _statistic(found, targets)
    if weighted:
        words += f", weighted by {text(found.weight) if found.weight else 'the target'}"
    return words if scale.is_identity else f"{words}, through the link {text(scale.formula)}"


def _statistic(found: Estimate, targets: Targets) -> str:
    if found.level is None:
        return "the mean"
    side = targets.region.order(found.level, as_term(HALF))
    if side == 0:
        return "the median" if found.kind == "quantile" else "the mean"
    level = text(found.level)
    words = f"the {found.kind} at {level}" if " " in level else f"the {level} {found.kind}"
    if found.kind == "expectile" and side:
        return f"{words}, which is {'more' if side > 0 else 'less'} than the mean"
    return words


def _bias(found: Estimate, targets: Targets) -> int | None:
    """The side of the mean on which t^-1(Mean(w t)/Mean(w)) lies, for a rising t.

    A falling weight lowers it, by Chebyshev's inequality, and so does a concave t, by Jensen's.
    """
    weight, transform, y = found.weight, found.transform, targets.y
    cells = targets.cells()
    span = targets.line.part(cells[0].lo, cells[-1].hi)
    if (
        not weight
        or not transform
        or any(a.head == "abs" for a in (weight * transform).all_atoms())
    ):
        return None
    if not is_analytic(weight, span) or not is_analytic(transform, span):
        return None
    if steady_sign(derivative(transform, y), span) != 1:
        return None
    pulls = derivative(weight, y), derivative(derivative(transform, y), y)
    signs = {steady_sign(pull, span) for pull in pulls} - {0}
    return signs.pop() if len(signs) == 1 else None
