"""From a loss to a `Criterion`: generating its code, and reading its proofs."""

from __future__ import annotations

import warnings
from functools import lru_cache
from math import inf

import numpy as np

from symloss.algebra.calculus import derivative
from symloss.algebra.display import to_node
from symloss.algebra.factoring import factor
from symloss.analysis import Analysis, analyze
from symloss.errors import LossError
from symloss.export import LossFunction, lambdify
from symloss.export.function import AccuracyWarning
from symloss.export.stabilise import curves
from symloss.formula.expression import tree_of
from symloss.formula.printing import to_text
from symloss.model import Loss, Variable
from symloss.pieces import Curve, curve
from symloss.pieces.floats import to_float
from symloss.properties.finding import break_at
from symloss.properties.landmarks import lowest_points
from symloss.terms import Term, symbol
from symloss.terms.budget import Undecided, allowance
from symloss.training.criterion import Criterion, Facts
from symloss.training.links import LOG_LINK, LOGIT_LINK, Link, search_grid
from symloss.training.samples import Floats
from symloss.training.scores import BUDGET, Scored, in_one_variable, of_one_sample, on_scores
from symloss.verdict import Verdict

_TRIAL_TARGETS = np.array([-7.3, -0.6, 0.2, 0.45, 0.7, 3, 41])


def prepared(source: object) -> Criterion:
    """A `Loss`, or whatever `symloss.loss` reads, ready to train with."""
    return _criterion(of_one_sample(source))


def prepared_for_residuals(source: object, user: str) -> Criterion:
    """For a `user` that knows only of residuals, and takes 0 to be the best."""
    found = prepared(source)
    lowest, highest = found.facts.valley
    if found.facts.kind != "residual" or not lowest <= 0 <= highest:
        raise LossError(
            f"{user} needs a loss of the residual r that is least at 0, unlike {found.facts.label}."
        )
    return found


def compiled(loss: Loss, form: str | None = None) -> LossFunction:
    """Without a warning for lost digits, on which no fit depends. Its `accuracy` still has them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)
        return lambdify(loss, form=form)


def corner_scores(source: object, target: Floats) -> list[Floats]:
    """For each place where the slope may jump, the score that puts each row there, or NaN."""
    facts = prepared(source).facts
    if facts.kind != "general":
        return [target + at if facts.kind == "residual" else target * at for at in facts.corners]
    with allowance(BUDGET):
        boxes = curves(on_scores(of_one_sample(source)).loss)
        joints = {to_node(j.at): None for box in boxes for j in box.answer.joints[1:-1]}
    return [compiled(Loss(joint, (Variable("y"),)))(target) for joint in joints]


@lru_cache(64)
def _criterion(loss: Loss) -> Criterion:
    scored = on_scores(loss)
    code = compiled(scored.loss, scored.form)
    if scored.outputs:
        return Criterion(code, _joint(loss.label, scored))
    analysis = analyze(scored.loss)
    if scored.loss.is_multivariate:
        return Criterion(code, _vector(loss.label, analysis))
    if analysis.rising_on.value == analysis.falling_on.value == "none":
        raise LossError(
            f"{loss.label} cannot train a model, because its slope is 0 wherever it has one. "
            "Use a loss with a slope that stands in for it."
        )
    with allowance(BUDGET):
        try:
            if scored.loss.variable.name == "z":
                return Criterion(code, _margin(loss, analysis))
            if scored.loss.variable.name == "r":
                facts = _residual(loss.label, analysis, code)
            else:
                facts = _general(loss.label, analysis, code, *scored.links)
        except Undecided as obstacle:
            raise LossError(f"The shape of {loss.label} is not known: {obstacle}.") from None
    return Criterion(code, facts._replace(estimates=_estimates(loss)))


def _estimates(loss: Loss) -> str:
    found = analyze(loss).estimates_in_words
    return str(found.value) if found.value is not None and not found.cases else ""


def _common(label: str, analysis: Analysis) -> Facts:
    is_rough = analysis.smoothness.value in (None, -1, 0, 1)
    return Facts(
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


def _margin(loss: Loss, analysis: Analysis) -> Facts:
    if analysis.falling_on.value == "none":
        raise LossError(
            f"{loss.label} never falls as the margin z grows, so it rewards wrong answers."
        )
    written = loss if loss.is_entrywise else in_one_variable(loss)
    return _common(loss.label, analysis)._replace(
        kind="margin",
        corners=_corners(curve(analysis.loss)),
        softmax=written.variable.name == "p" and analyze(written).slope_lower.value == "-oo",
    )


def _residual(label: str, analysis: Analysis, code: LossFunction) -> Facts:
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


def _general(label: str, analysis: Analysis, code: LossFunction, onto: Link) -> Facts:
    """`onto` maps a score onto the domain of f."""
    boxes, y = curves(analysis.loss), symbol("y")
    sides = [box.sides[y] for box in boxes]
    targets = min(to_float(side.lo) for side in sides), max(to_float(side.hi) for side in sides)
    link = _target_link(code, targets, onto)
    facts = _common(label, analysis)._replace(
        links=(link or onto,), solved=link is None, targets=targets, negative=_negative_label(code)
    )
    pieces = [piece for box in boxes for piece in box.answer.pieces]
    if link != LOG_LINK or len(pieces) > 1:
        return facts
    if not _vanishes(derivative(derivative(pieces[0].term(1), y), y)):
        return facts
    positive = analyze(analysis.loss, assume="y > 0")  # It is often typed without its range.
    if positive.strictly_convex.value is True and "oo" in _answers(positive.gradient_lipschitz):
        ends = map(tree_of, _answers(positive.slope_lower) + _answers(positive.slope_upper))
        overshoots = any("y" in end.symbols() for end in ends if end)
        return facts._replace(log_linear=True, overshoots=overshoots)
    return facts


def _answers(verdict: Verdict) -> list[object]:
    """What a verdict says, in any case."""
    return [verdict.value, *(case.value for case in verdict.cases)]


def _negative_label(code: LossFunction) -> float:
    """-1 if the formula treats it as the mirror image of 1, and else 0."""
    scores = np.linspace(-3, 3, 8)
    return -1.0 if np.allclose(code.gradient(-1.0, scores), -code.gradient(1.0, -scores)) else 0.0


@np.errstate(all="ignore")
def _target_link(code: LossFunction, limits: tuple[float, float], onto: Link) -> Link | None:
    """A usual link that gives the target for which a score is best, or None if it takes solving.

    A target that has no best score, as a censored one has none, says nothing of the link.
    """
    targets = np.concatenate([_TRIAL_TARGETS, Link(*limits).value(_TRIAL_TARGETS[1:-1])])
    targets = targets[(limits[0] < targets) & (targets < limits[1])]
    losses = code.value(*np.broadcast_arrays(targets[:, None], search_grid()))
    losses = np.where(np.isnan(losses), inf, losses)
    least = losses.min(1)
    has_best = np.minimum(losses[:, 0], losses[:, -1]) > least + 1e-9 * np.abs(least)
    for link in (onto, LOG_LINK, LOGIT_LINK):
        scores = link.score(targets)
        here, *beside = (code.value(targets, scores + step) for step in (0, -1e-4, 1e-4))
        is_best = here <= np.minimum.reduce([least, *beside]) + 1e-12 * np.abs(here)
        is_best &= np.isfinite(scores)
        if is_best.any() and is_best[has_best & np.isfinite(scores)].all():
            return link
    return None if has_best.any() else onto


def _joint(label: str, scored: Scored) -> Facts:
    assumptions = " and ".join(to_text(a, caret=True) for a in scored.loss.assumptions)
    _, *data = scored.loss.data
    return Facts(
        label,
        "joint",
        links=scored.links,
        outputs=scored.outputs,
        data=tuple(data),
        assumptions=assumptions,
    )


def _vector(label: str, analysis: Analysis) -> Facts:
    convex, smoothness = analysis.convex.value is True, analysis.smoothness.value
    kinks = (0.0,) if smoothness in (None, -1, 0) else ()
    return Facts(label, "vector", convex, convex and smoothness == "oo", corners=kinks)
