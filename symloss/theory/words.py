"""What a regression loss estimates, as a phrase."""

from __future__ import annotations

from symloss.algebra.calculus import derivative
from symloss.algebra.display import text
from symloss.algebra.factoring import linear_in
from symloss.terms import HALF, as_term
from symloss.terms.budget import unless_stuck
from symloss.theory.estimate import Estimate
from symloss.theory.links import Link, link
from symloss.theory.sweep import is_analytic, steady_sign
from symloss.theory.targets import Targets

NO_CLOSED_FORM = "a statistic with no closed form"


def in_words(found: Estimate, targets: Targets) -> str | None:
    """A phrase to follow "estimates", or None if the formula says it best."""
    if found.kind == "none":
        return "nothing, since ever more extreme predictions do no worse"
    if found.kind == "implicit":
        return NO_CLOSED_FORM
    with unless_stuck():
        if not found.is_clipped and (scale := link(targets)):
            return _on_scale(found, targets, scale)
    return None


def _on_scale(found: Estimate, targets: Targets, scale: Link) -> str | None:
    y, is_identity = targets.y, scale.is_identity
    if targets.of_residual and not is_identity:
        return None
    if found.weight is None:
        return None
    is_weighted = y in found.weight.symbols
    is_affine = found.transform and linear_in(found.transform, y)
    if found.kind == "mean" and (is_weighted or not is_affine):
        bias = _bias(found, targets) if is_identity else None
        return _beside_mean(bias) if bias else None
    words = _statistic(found, targets)
    if is_weighted:
        words += f", weighted by {text(found.weight)}"
    return words if is_identity else f"{words}, through the link {text(scale.formula)}"


def _beside_mean(side: int) -> str:
    return f"{'more' if side > 0 else 'less'} than the mean"


def _statistic(found: Estimate, targets: Targets) -> str:
    if found.level is None:
        return "the mean"
    side = targets.region.order(found.level, as_term(HALF))
    if side == 0:
        return "the median" if found.kind == "quantile" else "the mean"
    level = text(found.level)
    words = f"the {found.kind} at {level}" if " " in level else f"the {level} {found.kind}"
    if found.kind == "expectile" and side:
        return f"{words}, which is {_beside_mean(side)}"
    return words


def _bias(found: Estimate, targets: Targets) -> int | None:
    """The side of the mean on which t^-1(Mean(w t)/Mean(w)) lies, for a rising t.

    A falling weight lowers it, by Chebyshev's inequality, and so does a concave t, by Jensen's.
    """
    weight, transform, y = found.weight, found.transform, targets.y
    cells = targets.cells()
    span = targets.line.part(cells[0].lo, cells[-1].hi)
    if not weight or not transform:
        return None
    if any(atom.head == "abs" for atom in (*weight.all_atoms(), *transform.all_atoms())):
        return None
    if not is_analytic(weight, span) or not is_analytic(transform, span):
        return None
    if steady_sign(derivative(transform, y), span) != 1:
        return None
    pulls = derivative(weight, y), derivative(derivative(transform, y), y)
    signs = {steady_sign(pull, span) for pull in pulls} - {0}
    return signs.pop() if len(signs) == 1 else None
