"""Losses that estimate a quantile.

Let the slope be b(f) w(y) above a kink at f = k(y), with b, w >= 0, and a negative multiple of that
below. The expected slope then turns positive where k's w-weighted distribution passes one level.
"""

from symloss.algebra.calculus import substitute
from symloss.algebra.display import text
from symloss.algebra.factoring import factor
from symloss.properties.finding import Template, compound
from symloss.terms import ONE, symbol
from symloss.theory.estimate import Clips, Estimate, clipped
from symloss.theory.separation import factors_with
from symloss.theory.slope_form import MovingJoint, SlopeForm
from symloss.theory.sweep import is_analytic, steady_sign
from symloss.theory.targets import OfTarget, scaled

_QUANTILE = symbol("_quantile")


def as_quantile(form: SlopeForm, kink: MovingJoint) -> Estimate | None:
    """For a slope that changes sign at its joint."""
    if (weights := _weights(form)) is None:
        return None
    f, y, weight = form.domain.x, form.targets.y, form.targets.formula(weights)
    arguments = [kink.level] if weight is ONE else [kink.level, form.targets.written(weights)]
    clips = _clips(form, kink)
    parts = {_QUANTILE.name: clipped(compound("Quantile", *arguments), clips)}
    value = Template(substitute(kink.at, {y: _QUANTILE.term}), parts)
    reason = (
        f"the slope in {f.name} is {text(form.typical)} above {f.name} = {text(kink.at)}, "
        f"and {text(form.typical * kink.ratio)} below"
    )
    is_direct = kink.at is y.term
    return Estimate(
        "quantile", value, reason, kink.level, weight, is_clipped=bool(clips), is_direct=is_direct
    )


def _weights(form: SlopeForm) -> OfTarget | None:
    """w(y), if the slope above the kink is b(f) w(y) with neither ever negative."""
    targets, f = form.targets, form.domain.x
    of_prediction = factors_with(form.typical, f)
    if targets.y in of_prediction.symbols or not is_analytic(of_prediction, form.domain):
        return None
    b = factor(form.typical / factors_with(form.typical, targets.y)).term
    if not (sign := steady_sign(b, form.domain)):
        return None
    weights = scaled(form.above, sign / b)
    is_separated = all(f not in branch.answer.symbols for branch in weights)
    return weights if is_separated and targets.sign(weights) == 1 else None


def _clips(form: SlopeForm, kink: MovingJoint) -> Clips:
    """A quantile beyond the targets that have a kink puts the prediction at the domain's end."""
    outermost = {-1: form.above[0].lo, 1: form.above[-1].hi}
    return {
        side: kink.targets.end(side)
        for side, end in outermost.items()
        if end is not kink.targets.end(side) and form.closed[side * kink.direction]
    }
