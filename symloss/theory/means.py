"""Losses that estimate a mean or an expectile.

Let the slope be b(f) (g(f) w(y) - v(y)), with b, w >= 0 and g rising. The expected slope then turns
positive where g(f) = Mean(v)/Mean(w): at the mean of t = v/w, weighted by w. If the slope is scaled
where it is negative, an expectile takes the mean's place.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.algebra.factoring import factor, linear_in
from symloss.pieces import Curve
from symloss.properties.finding import Part, Template, compound
from symloss.prove.limits import limit
from symloss.prove.region import Span, first_found
from symloss.terms import ONE, ZERO, Term, collect, symbol, total
from symloss.theory.estimate import Clips, Estimate, clipped
from symloss.theory.separation import coordinates, target_pairs
from symloss.theory.slope_form import SlopeForm
from symloss.theory.sweep import inverse, is_analytic, odd_extension, steady_sign
from symloss.theory.targets import OfTarget, Targets, is_continuous, scaled

_VALUE = symbol("_value")  # Of g.
_EXPECTILE = symbol("_expectile")


class _Separated(NamedTuple):
    g: Term
    w: OfTarget
    v: OfTarget


def as_mean_or_expectile(form: SlopeForm) -> Estimate | None:
    """For a slope that has no joint, or is scaled at its joint by a positive ratio."""
    if form.joint and not form.targets.always(_turns_only_at_joint):
        return None
    pairs = target_pairs(form.typical, form.domain.x, form.targets.y)
    return first_found(partial(_estimate, form, pair) for pair in pairs)


def _turns_only_at_joint(curve: Curve) -> bool:
    """Two slopes in a ratio other than 1 meet only at 0, so a smooth joint is the minimiser."""
    piece, *others = curve.pieces
    if others:
        return len(others) == 1 and is_continuous(curve, order=1)
    return steady_sign(piece.term(1), piece.span) is not None


def _estimate(form: SlopeForm, pair: tuple[Term, Term]) -> Estimate | None:
    if (separated := _separated(form, pair)) is None:
        return None
    (g, w, v), targets, f = separated, form.targets, form.domain.x
    lo, hi = limit(g, form.domain, -1), limit(g, form.domain, 1)
    if not lo or not hi:
        return None
    values = Span(_VALUE, lo, hi, targets.region)
    if (outline := _inverse(form, separated, values)) is None:
        return None
    clips = _clips(form, separated, values)
    weight, moment = targets.formula(w), targets.formula(v)
    transform = factor(moment / weight).term if weight and moment else None
    reason = f"the slope in {f.name} is {text(form.typical)}"
    if form.joint is None:
        value = _composed(outline, *_ratio_of_means(targets, v, w), clips)
        reason += f", whose mean changes sign only at this {f.name}"
        return Estimate("mean", value, reason, None, weight, transform, bool(clips), g is f.term)

    # Only the plain expectile of the target has a name.
    if not weight or targets.y in weight.symbols:
        return None
    if not transform or not linear_in(transform, targets.y):
        return None
    level, line = form.joint.level, substitute(transform, {targets.y: _EXPECTILE.term})
    value = _composed(outline, line, {_EXPECTILE.name: compound("Expectile", level)}, clips)
    reason += f" where it is positive, and {text(form.typical * form.joint.ratio)} elsewhere"
    return Estimate("expectile", value, reason, level, is_clipped=bool(clips))


def _separated(form: SlopeForm, pair: tuple[Term, Term]) -> _Separated | None:
    """g, w and v, if the typical slope is a combination of the pair: (w, v), up to signs."""
    targets, domain, region = form.targets, form.domain, form.targets.region
    of_prediction = coordinates(form.typical, pair, targets.y, region)
    if not of_prediction or ZERO in of_prediction:
        return None
    w, v = [], []
    for branch in form.above:
        is_typical = branch.answer is form.typical
        own = pair if is_typical else coordinates(branch.answer, of_prediction, domain.x, region)
        if own is None:
            return None
        w.append(replace(branch, answer=own[0]))
        v.append(replace(branch, answer=own[1]))
    b_times_g, b = of_prediction[0], -of_prediction[1]
    if not (w_sign := targets.sign(w)) or not is_analytic(b, domain):
        return None
    if not (b_sign := steady_sign(b, domain)):
        return None
    g = factor(w_sign * b_sign * b_times_g / b).term
    if not is_analytic(g, domain) or steady_sign(derivative(g, domain.x), domain) != 1:
        return None
    return _Separated(g, scaled(w, w_sign * ONE), scaled(v, b_sign * ONE))


def _inverse(form: SlopeForm, separated: _Separated, values: Span) -> Term | None:
    """The inverse of g. An odd root is found for each sign of the values in turn."""
    if found := inverse(separated.g, form.domain, values):
        return found
    if ZERO not in values:
        return None
    halves = {-1: values.part(values.lo, ZERO), 1: values.part(ZERO, values.hi)}
    if sign := form.targets.sign(separated.v):
        return inverse(separated.g, form.domain, halves[sign])
    below, above = (inverse(separated.g, form.domain, half) for half in halves.values())
    return odd_extension(below, above, halves[-1]) if below and above else None


def _clips(form: SlopeForm, separated: _Separated, values: Span) -> Clips:
    """Where t(y) may lie beyond the values of g, the prediction stops at the domain's end."""
    clips = {}
    for side, end in ((-1, values.lo), (1, values.hi)):
        if form.closed[side] and not end.is_infinite:
            pairs = zip(separated.w, separated.v, strict=True)
            gaps = [replace(v, answer=v.answer - end * w.answer) for w, v in pairs]
            if form.targets.sign(gaps) != -side:
                clips[side] = end
    return clips


def _ratio_of_means(
    targets: Targets, above: OfTarget, below: OfTarget
) -> tuple[Term, dict[str, Part]]:
    """Mean(above)/Mean(below), in symbols for the means of the simplest parts, and those means."""
    parts: list[Part] = []

    def named(part: Part) -> Term:
        if part not in parts:
            parts.append(part)
        return symbol(f"_mean{parts.index(part)}").term

    def mean(function: OfTarget) -> Term:
        if (formula := targets.formula(function)) is None:
            return named(targets.written(function))
        summands = collect(formula, targets.y).items()
        return total(scale if part is ONE else scale * named(part) for part, scale in summands)

    ratio = factor(mean(above) / mean(below)).term
    return ratio, {f"_mean{k}": compound("Mean", part) for k, part in enumerate(parts)}


def _composed(outline: Term, statistic: Term, parts: dict[str, Part], clips: Clips) -> Part:
    """The inverse of g at a statistic, which is a term in symbols that stand for the parts."""
    if clips:
        return Template(outline, {_VALUE.name: clipped(Template(statistic, parts), clips)})
    return Template(substitute(outline, {_VALUE: statistic}), parts)
