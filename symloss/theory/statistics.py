"""Means, quantiles and expectiles, read off the structure of a loss's slope.

Write S(f, y) for the slope in the prediction f. In three cases the expected slope Mean(S) turns
from negative to positive at one point, which has a closed form (Gneiting 2011 surveys them):

- S = b(f) w(y) (g(f) - t(y)), with b, w >= 0 and g rising. Then g(f) is the w-weighted mean of t.
- S is that above its zero, and a positive multiple of it below. This gives an expectile.
- S = b(f) w(y) above a kink at f = k(y), and a negative multiple below. This gives a quantile.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.algebra.factoring import factor, linear_in
from symloss.algebra.terms import ONE, ZERO, Term, collect, symbol, total
from symloss.pieces import Curve
from symloss.properties.finding import Part, Template, compound
from symloss.prove.limits import limit
from symloss.prove.region import Span, first_found
from symloss.theory.separation import (
    coordinates,
    factors_with,
    is_finite,
    slope,
    target_pairs,
    without,
)
from symloss.theory.sweep import Branch, inverse, is_analytic, merged, steady_sign
from symloss.theory.targets import Cell, OfTarget, Targets, is_continuous

Kind = Literal["mean", "quantile", "expectile", "implicit", "none"]
_STATISTIC = symbol("_statistic")


@dataclass(frozen=True)
class Estimate:
    kind: Kind
    value: Part | str  # The prediction with the least expected loss.
    reason: str
    level: Term | None = None  # Of the target's quantile or expectile.
    weight: Term | None = ONE  # w(y), up to a constant. None if it takes several formulas.
    transform: Term | None = None  # t(y) of a mean, likewise.
    is_clipped: bool = False  # Whether a closed end of the domain may stand in for the statistic.
    is_direct: bool = False  # Whether the prediction is the mean or quantile itself.


class _Kink(NamedTuple):
    at: Term  # k(y)
    targets: Span  # Those for which it is inside the domain.
    direction: int  # 1 if it rises with the target, and -1 if it falls.


class _Slope(NamedTuple):
    """S above the kink, on each interval of the targets. Below it, S is `ratio` times that."""

    targets: Targets
    domain: Span
    closed: dict[int, bool]  # Of the domain's lower (-1) and upper (1) ends.
    above: OfTarget
    ratio: Term = ONE
    kink: _Kink | None = None

    @property
    def typical(self) -> Term:
        """On the last open interval where it is not zero."""
        return max(self.above[::-1], key=lambda s: (not s.is_point, s.answer is not ZERO)).answer


def in_closed_form(targets: Targets, cells: list[Cell]) -> Estimate | None:
    """For a continuous loss, whose cells all have one domain."""
    if (found := _slope(targets, cells)) is None:
        return None
    if found.kink and targets.region.sign(found.ratio) < 0:
        return _quantile(found, found.kink)
    if found.kink and not targets.always(_bends_where_level):
        return None
    pairs = target_pairs(found.typical, found.domain.x, targets.y)
    return first_found(partial(_mean_or_expectile, found, pair) for pair in pairs)


def _slope(targets: Targets, cells: list[Cell]) -> _Slope | None:
    if all(cell.is_point for cell in cells) or any(len(c.answer.pieces) > 2 for c in cells):
        return None
    y, region = targets.y, targets.region
    domain = replace(cells[0].answer.domain, region=region)
    ends = ((-1, 0), (1, -1))
    closed = {side: all(cell.answer.values[end] for cell in cells) for side, end in ends}
    slopes = [[slope(piece, y) for piece in cell.answer.pieces] for cell in cells]
    above = [Branch(cell.lo, cell.hi, s[-1]) for cell, s in zip(cells, slopes, strict=True)]
    kinked = [index for index, both in enumerate(slopes) if len(both) == 2]
    if not kinked:
        return _Slope(targets, domain, closed, above)

    first, last = kinked[0], kinked[-1]
    if last - first + 1 != len(kinked) or any(ZERO in slopes[index] for index in kinked):
        return None
    ratio, *others = {without(slopes[i][0] / slopes[i][1], domain.x, y) for i in kinked}
    if others or ratio is None or not is_finite(ratio, region) or not region.sign(ratio):
        return None
    if ratio is ONE:
        return _Slope(targets, domain, closed, above)
    if (kink := _kink(targets, cells[first : last + 1])) is None:
        return None
    # For these targets the kink has left by the domain's upper end, so the one piece is below it.
    for index in range(last + 1, len(cells)) if kink.direction > 0 else range(first):
        above[index] = replace(above[index], answer=factor(above[index].answer / ratio).term)
    return _Slope(targets, domain, closed, above, ratio, kink)


def _kink(targets: Targets, cells: list[Cell]) -> _Kink | None:
    joints = [Branch(cell.lo, cell.hi, cell.answer.joints[1].at) for cell in cells]
    joint, *others = merged(joints, targets.line)
    if others or joint.is_point or not is_analytic(joint.answer, span := targets.span(joint)):
        return None
    direction = steady_sign(derivative(joint.answer, targets.y), span)
    return _Kink(joint.answer, span, direction) if direction else None


def _bends_where_level(curve: Curve) -> bool:
    """Whether the slope is continuous, and changes sign only at a joint."""
    piece, *others = curve.pieces
    if others:
        return len(others) == 1 and is_continuous(curve, order=1)
    return steady_sign(piece.term(1), piece.span) is not None


def _quantile(found: _Slope, kink: _Kink) -> Estimate | None:
    targets, f, y = found.targets, found.domain.x, found.targets.y
    scale = factors_with(found.typical, f)
    if y in scale.symbols or not is_analytic(scale, found.domain):
        return None
    unit = factor(found.typical / scale / factors_with(found.typical, y)).term
    if not targets.region.sign(unit):
        return None
    weights = [
        Branch(part.lo, part.hi, factor(part.answer / scale / unit).term) for part in found.above
    ]
    if any(f in part.answer.symbols for part in weights) or not (sign := targets.sign(weights)):
        return None
    if steady_sign(sign * unit * scale, found.domain) != 1:
        return None
    weights = [replace(part, answer=sign * part.answer) for part in weights]
    level, weight = _level(-found.ratio, kink.direction), targets.formula(weights)
    arguments = [level] if weight is ONE else [level, targets.written(weights)]

    # A quantile beyond the targets that have a kink puts the prediction at the domain's end.
    outermost = {-1: found.above[0].lo, 1: found.above[-1].hi}
    clips = {
        side: kink.targets.end(side)
        for side, end in outermost.items()
        if end is not kink.targets.end(side) and found.closed[side * kink.direction]
    }
    statistic = _clipped(compound("Quantile", *arguments), clips)
    value = Template(substitute(kink.at, {y: _STATISTIC.term}), {_STATISTIC.name: statistic})
    reason = (
        f"the slope in {f.name} is {text(found.typical)} above {f.name} = {text(kink.at)}, "
        f"and {text(found.typical * found.ratio)} below"
    )
    return Estimate("quantile", value, reason, level, weight, None, bool(clips), kink.at is y.term)


def _level(ratio: Term, direction: int) -> Term:
    """The level at which two sides balance, if an error below costs `ratio` times one above."""
    return factor((ratio if direction > 0 else ONE) / (1 + ratio)).term


def _mean_or_expectile(found: _Slope, pair: tuple[Term, Term]) -> Estimate | None:
    """Try S = a(f) w(y) - b(f) v(y), where w and v are the pair up to their signs."""
    targets, domain, region = found.targets, found.domain, found.targets.region
    f, y = domain.x, targets.y
    if not (of_prediction := coordinates(found.typical, pair, y, region)) or ZERO in of_prediction:
        return None
    weights, moments = [], []
    for part in found.above:
        own = pair if part.answer is found.typical else None
        if not (own := own or coordinates(part.answer, of_prediction, f, region)):
            return None
        weights.append(Branch(part.lo, part.hi, own[0]))
        moments.append(Branch(part.lo, part.hi, own[1]))
    if not (weight_sign := targets.sign(weights)) or not is_analytic(of_prediction[1], domain):
        return None
    if not (moment_sign := steady_sign(-of_prediction[1], domain)):
        return None
    weights = [replace(part, answer=weight_sign * part.answer) for part in weights]
    moments = [replace(part, answer=moment_sign * part.answer) for part in moments]
    g = factor(-weight_sign * moment_sign * of_prediction[0] / of_prediction[1]).term
    if not is_analytic(g, domain) or steady_sign(derivative(g, f), domain) != 1:
        return None
    lo, hi = limit(g, domain, -1), limit(g, domain, 1)
    if not lo or not hi:
        return None
    values = Span(_STATISTIC, lo, hi, region)
    if not (outline := inverse(g, domain, values) or _inverse_by_sign(found, g, values, moments)):
        return None

    def is_passed(side: int) -> bool:
        """Whether t(y) may lie beyond the values of g, which puts the prediction at an end."""
        if not found.closed[side] or values.end(side).is_infinite:
            return False
        pairs = zip(weights, moments, strict=True)
        gaps = [replace(v, answer=v.answer - values.end(side) * w.answer) for w, v in pairs]
        return targets.sign(gaps) != -side

    clips = {side: values.end(side) for side in (-1, 1) if is_passed(side)}
    weight, moment = targets.formula(weights), targets.formula(moments)
    transform = factor(moment / weight).term if weight and moment else None
    reason = f"the slope in {f.name} is {text(found.typical)}"
    if found.kink is None:
        ratio, means = _ratio_of_means(targets, moments, weights)
        reason += f", whose mean changes sign only at this {f.name}"
        value = _put(outline, ratio, means, clips)
        return Estimate("mean", value, reason, None, weight, transform, bool(clips), g is f.term)

    if not weight or y in weight.symbols or not transform or not linear_in(transform, y):
        return None
    level = _level(found.ratio, found.kink.direction)
    line = substitute(transform, {y: symbol("_expectile").term})
    value = _put(outline, line, {"_expectile": compound("Expectile", level)}, clips)
    reason += f" where it is positive, and {text(found.typical * found.ratio)} elsewhere"
    return Estimate("expectile", value, reason, level, is_clipped=bool(clips))


def _inverse_by_sign(found: _Slope, g: Term, values: Span, moments: OfTarget) -> Term | None:
    """An inverse such as the cube root has one formula only for values of one sign."""
    sign = found.targets.sign(moments)
    if not sign or ZERO not in values:
        return None
    half = values.part(ZERO, values.hi) if sign > 0 else values.part(values.lo, ZERO)
    return inverse(g, found.domain, half)


def _ratio_of_means(
    targets: Targets, above: OfTarget, below: OfTarget
) -> tuple[Term, dict[str, Part]]:
    """Mean(above)/Mean(below), in symbols for the means of the simplest parts, and those means."""
    names: dict[Term | int, str] = {}
    means: dict[str, Part] = {}

    def named(key: Term | int, part: Part) -> Term:
        name = names.setdefault(key, f"_mean{len(names)}")
        means[name] = compound("Mean", part)
        return symbol(name).term

    def mean(function: OfTarget) -> Term:
        if (formula := targets.formula(function)) is None:
            return named(len(names), targets.written(function))
        parts = collect(formula, targets.y).items()
        return total(scale if part is ONE else scale * named(part, part) for part, scale in parts)

    return factor(mean(above) / mean(below)).term, means


def _put(outline: Term, statistic: Term, parts: dict[str, Part], clips: dict[int, Term]) -> Part:
    """The outline at a statistic, which is a term in symbols that stand for the parts."""
    if clips:
        return Template(outline, {_STATISTIC.name: _clipped(Template(statistic, parts), clips)})
    return Template(substitute(outline, {_STATISTIC: statistic}), parts)


def _clipped(statistic: Part, clips: dict[int, Term]) -> Part:
    for side, bound in clips.items():
        statistic = compound("min" if side > 0 else "max", bound, statistic)
    return statistic
