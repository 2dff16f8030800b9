"""Reading what training needs from the proofs about a loss."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from math import inf

import numpy as np
from scipy.special import logit

from symloss import reading
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative
from symloss.algebra.display import to_node
from symloss.algebra.factoring import factor
from symloss.algebra.terms import Term, symbol
from symloss.analysis import Analysis, analyze
from symloss.errors import LossError
from symloss.export import LossFunction, lambdify
from symloss.export.function import AccuracyWarning
from symloss.export.stabilise import curves
from symloss.integrations.criterion import Criterion, Floats, Shape
from symloss.integrations.scores import LINE, in_one_variable, on_scores
from symloss.model import Loss, Variable
from symloss.pieces import Curve, curve
from symloss.pieces.floats import to_float
from symloss.properties.finding import break_at
from symloss.properties.landmarks import lowest_points
from symloss.verdict import Verdict

_BUDGET = 5_000_000
# The links that a formula may hold: the range of the predictions, and the score for a target.
_LINKS: dict[tuple[float, float], Callable[[Floats], Floats]] = {(0, inf): np.log, (0, 1): logit}


def criterion(source: object) -> Criterion:
    """A `Loss`, or whatever `symloss.loss` reads, ready to train with."""
    return _criterion(reading.loss(source).at_defaults())


def centred_criterion(source: object, user: str) -> Criterion:
    """For a `user` that knows only of residuals, and takes 0 to be the best."""
    found = criterion(source)
    lowest, highest = found.shape.valley
    if found.shape.kind != "residual" or not lowest <= 0 <= highest:
        raise LossError(
            f"{user} needs a loss of the residual r that is least at 0, unlike {found.shape.label}."
        )
    return found


def compiled(loss: Loss, form: str | None = None) -> LossFunction:
    with warnings.catch_warnings():  # A fit does not depend on the last digits of a slope.
        warnings.simplefilter("ignore", AccuracyWarning)
        return lambdify(loss, form=form)


def corners(source: object, target: Floats) -> list[Floats]:
    """For each place where the slope may jump, the score that puts each row there, or NaN."""
    shape = criterion(source).shape
    if shape.kind != "general":
        return [target + at if shape.kind == "residual" else target * at for at in shape.corners]
    scored, _ = on_scores(reading.loss(source).at_defaults())
    with allowance(_BUDGET):
        joints = {to_node(j.at): None for box in curves(scored) for j in box.answer.joints[1:-1]}
    return [compiled(Loss(joint, (Variable("y"),)))(target) for joint in joints]


@lru_cache(64)
def _criterion(loss: Loss) -> Criterion:
    if loss.is_multivariate:
        if (same := in_one_variable(loss)) is loss:
            return Criterion(compiled(loss), _vector(loss))
        found = _criterion(same)
        return Criterion(found.code, found.shape._replace(label=loss.label))
    scored, predictions = on_scores(loss)
    code, analysis = compiled(scored, "prediction"), analyze(scored)
    if analysis.rising_on.value == analysis.falling_on.value == "none":
        raise LossError(
            f"{loss.label} cannot train a model, because its slope is 0 wherever it has one. "
            "Use a loss with a slope that stands in for it."
        )
    with allowance(_BUDGET):
        try:
            shape = _SHAPES[scored.variable.name](loss.label, analysis, code)
        except Undecided as obstacle:
            raise LossError(f"The shape of {loss.label} is not known: {obstacle}.") from None
    if loss.variable.name == "p":
        shape = shape._replace(softmax=analyze(loss).slope_lower.value == "-oo")
    return Criterion(
        code, shape if predictions == LINE else shape._replace(predictions=predictions)
    )


def _answers(verdict: Verdict) -> set[str]:
    """What a verdict says, in any case."""
    values = [verdict.value, *(case.value for case in verdict.cases)]
    return {str(value) for value in values if value is not None}


def _common(label: str, analysis: Analysis) -> Shape:
    is_rough = analysis.smoothness.value in (None, -1, 0, 1)
    return Shape(
        label,
        "general",
        convex=analysis.convex.value is True,
        curved=analysis.strictly_convex.value is True and not is_rough,
        lipschitz=analysis.lipschitz.value not in (None, "oo"),
    )


def _corners(whole: Curve) -> tuple[float, ...]:
    joints = whole.joints[1:-1]
    return tuple(to_float(j.at) for j in joints if break_at(whole, j, 0) or break_at(whole, j, 1))


def _vanishes(term: Term) -> bool:
    return not factor(term).coefficient


def _margin(label: str, analysis: Analysis, code: LossFunction) -> Shape:
    if analysis.falling_on.value == "none":
        raise LossError(f"{label} never falls as the margin z grows, so it rewards wrong answers.")
    return _common(label, analysis)._replace(kind="margin", corners=_corners(curve(analysis.loss)))


def _residual(label: str, analysis: Analysis, code: LossFunction) -> Shape:
    whole = curve(analysis.loss)
    valley = _valley(label, whole)
    slopes = [s for j in whole.joints[1:-1] if to_float(j.at) in valley for s in j.limits(1)]
    fading = [
        s for s, end in ((-1, "lower"), (1, "upper")) if analysis[f"slope_{end}"].value == "0"
    ]
    return _common(label, analysis)._replace(
        kind="residual",
        corners=_corners(whole),
        valley=valley,
        symmetric=analysis.symmetric.value is True,
        quadratic=len(whole.pieces) == 1 and _vanishes(whole.pieces[0].term(3)),
        cusp=any(slope and slope.is_infinite for slope in slopes),
        reach=min((_reach(code, valley, side) for side in fading), default=inf),
    )


def _valley(label: str, whole: Curve) -> tuple[float, float]:
    """The minimisers nearest to a residual of 0."""
    runs = [(to_float(run.lo), to_float(run.hi)) for run in lowest_points(whole)]
    if not runs:
        raise LossError(f"{label} has no least value, so the predictions would run off for ever.")
    lowest, highest = min(runs, key=lambda run: max(run[0], -run[1]))
    if inf in (-lowest, highest):
        side = "low" if lowest == -inf else "high"
        raise LossError(
            f"{label} does not penalise predictions that are too {side}, so a constant minimises "
            "it. If it is meant for classification, write it in the margin z."
        )
    return lowest, highest


def _reach(code: LossFunction, valley: tuple[float, float], side: int) -> float:
    """Where the slope starts to fall clearly faster, as a power, than it does beside the valley."""
    edge = valley[side > 0]
    distances = np.geomspace(max(1e-15, 1e-9 * abs(edge)), 1e15, 2000)
    with np.errstate(all="ignore"):
        slopes = np.abs(code.gradient(0.0, edge + side * distances))
        powers = np.diff(np.log(slopes)) / np.diff(np.log(distances))
    fades = powers < min(0, powers[0]) - 0.75
    return float(distances[fades.argmax()] + (valley[1] - valley[0]) / 2) if fades.any() else inf


def _general(label: str, analysis: Analysis, code: LossFunction) -> Shape:
    loss, y = analysis.loss, symbol("y")
    if analysis.convex.value is None:  # A likelihood is often typed without its range.
        with suppress(LossError):
            analysis = analyze(loss, assume="y > 0")
    is_likelihood = all(
        len(pieces) == 1 and _vanishes(derivative(derivative(pieces[0].term(1), y), y))
        for pieces in (box.answer.pieces for box in curves(loss))
    )
    shape, ends = _common(label, analysis), (analysis.slope_lower, analysis.slope_upper)
    is_steep = is_likelihood and shape.curved and "oo" in _answers(analysis.gradient_lipschitz)
    return shape._replace(
        likelihood=is_likelihood,
        overshoots=is_steep and any("y" in slope for end in ends for slope in _answers(end)),
        predictions=_link(code),
        targets=_targets(loss),
        negative=_negative_label(code),
    )


def _negative_label(code: LossFunction) -> float:
    """-1 if the formula treats it as the mirror image of 1, and else 0."""
    scores = np.linspace(-3, 3, 8)
    return -1.0 if np.allclose(code.gradient(-1.0, scores), -code.gradient(1.0, -scores)) else 0.0


def _vector(loss: Loss) -> Shape:
    analysis = analyze(loss)
    convex, smoothness = analysis.convex.value is True, analysis.smoothness.value
    kinks = (0.0,) if smoothness in (None, -1, 0) else ()
    return Shape(loss.label, "vector", convex, convex and smoothness == "oo", corners=kinks)


def _link(code: LossFunction) -> tuple[float, float]:
    """The range of the link that makes the best score for a target predict that target."""
    targets = np.array([0.2, 0.5, 0.7])
    for predictions, link in _LINKS.items():
        below, above = (code.gradient(targets, link(targets) + step) for step in (-1e-6, 1e-6))
        if (below < 0).all() and (above > 0).all():
            return predictions
    return LINE


def _targets(loss: Loss) -> tuple[float, float]:
    """The ends of the range that is assumed for y."""
    lows, highs = zip(*(box.sides[symbol("y")] for box in curves(loss)), strict=True)
    return min(to_float(end.at) for end in lows), max(to_float(end.at) for end in highs)


_SHAPES = {"r": _residual, "z": _margin, "f": _general}
