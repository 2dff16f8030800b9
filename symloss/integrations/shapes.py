"""Reading what training needs from the proofs about a loss."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf, nextafter

import numpy as np
from scipy.special import logit

from symloss import reading
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.display import to_node
from symloss.algebra.terms import OO, Term, symbol
from symloss.analysis import analyze
from symloss.errors import LossError
from symloss.export import LossFunction, lambdify
from symloss.export.stabilise import curves
from symloss.export.stabilise.lowering import to_float
from symloss.formula import tree
from symloss.formula.tree import Node, apply, number
from symloss.integrations.criterion import Criterion, Floats, Shape
from symloss.model import Domain, Loss, Variable
from symloss.pieces import Curve, curve
from symloss.properties.finding import break_at
from symloss.properties.landmarks import lowest_points

_LINE = (-inf, inf)
# The links that a formula may hold: the range of the predictions, and the score for a target.
_LINKS: dict[tuple[float, float], Callable[[Floats], Floats]] = {(0, inf): np.log, (0, 1): logit}


def criterion(source: object) -> Criterion:
    """A `Loss`, or whatever `symloss.loss` reads, ready to train with."""
    return _criterion(reading.loss(source).at_defaults())


@lru_cache(64)
def _criterion(loss: Loss) -> Criterion:
    scored, predictions = on_scores(loss)
    code = lambdify(scored, form="prediction")
    with allowance(5_000_000):
        try:
            shape = _shape(loss.label, scored, code)
        except Undecided as obstacle:
            raise LossError(f"The shape of {loss.label} is not known: {obstacle}.") from None
    return Criterion(
        code, shape if predictions == _LINE else replace(shape, predictions=predictions)
    )


def on_scores(loss: Loss) -> tuple[Loss, tuple[float, float]]:
    """The loss as a function of an unbounded score, and the range of its own prediction."""
    name = loss.variables[0].name
    if len(loss.variables) > 1 or name not in "rzpf":
        raise LossError(
            f"{loss.title} does not say how a target enters. Write it in the residual r, the "
            "margin z, the probability p, or the prediction f and the target y."
        )
    if missing := [p for p in loss.free_parameters if (name, p) != ("f", "y")]:
        raise LossError(f"{missing[0]} has no value. Give it one to train with {loss.title}.")
    domain, *others = {(box.answer.domain.lo, box.answer.domain.hi) for box in curves(loss)}
    if name == "p":
        return _substituted(loss, "z", _onto(number(0), number(1), "z")), _LINE
    if not others and all(end.is_infinite for end in domain):
        return loss, _LINE
    if name != "f" or others or any(end.symbols for end in domain):
        raise LossError(
            f"{loss.label} is defined only for some values of {name}, and a model cannot be kept "
            "to those. Extend it to the whole line."
        )
    lowest, highest = (None if end.is_infinite else to_node(end) for end in domain)
    return _substituted(loss, "f", _onto(lowest, highest, "f")), (
        _float(domain[0]),
        _float(domain[1]),
    )


def corners(source: object, target: Floats) -> list[Floats]:
    """For each place where the slope jumps, the score that puts each row there, or NaN."""
    shape = criterion(source).shape
    if shape.kind != "general":
        return [target + at if shape.kind == "residual" else target * at for at in shape.corners]
    scored, _ = on_scores(reading.loss(source).at_defaults())
    with allowance(5_000_000):
        joints = {j.at: None for box in curves(scored) for j in box.answer.joints[1:-1]}
        places = [Loss(to_node(at), (Variable("y"),)) for at in joints]
    return [lambdify(place)(target) for place in places]


def _onto(lowest: Node | None, highest: Node | None, name: str) -> Node:
    """A rising function that maps the line onto an interval, as `Criterion.prediction` does."""
    score = tree.symbol(name)
    decay = apply("exp", apply("neg", score))
    if lowest is None:
        return apply("add", highest or number(0), apply("neg", decay))
    if highest is None:
        return apply("add", lowest, apply("exp", score))
    width = apply("add", highest, apply("neg", lowest))
    return apply("add", lowest, apply("div", width, apply("add", number(1), decay)))


def _substituted(loss: Loss, name: str, inner: Node) -> Loss:
    formula = loss.formula.substitute({loss.variable.name: inner})
    return replace(loss, formula=formula, variables=(Variable(name, Domain()),))


def _float(term: Term) -> float:
    return (inf if term is OO else -inf) if term.is_infinite else to_float(term)


def _shape(label: str, loss: Loss, code: LossFunction) -> Shape:
    analysis, name = analyze(loss), loss.variable.name
    if analysis.rising_on.value == analysis.falling_on.value == "none":
        raise LossError(
            f"{label} cannot train a model, because its slope is 0 wherever it has one. "
            "Use a loss with a slope that stands in for it."
        )
    convex = analysis.convex.value is True
    if name == "f":
        # A label of 0 removes the score from a formula in y*f, whose labels are -1 and 1.
        negative = 0.0 if np.nan_to_num(code.gradient(0.0, np.linspace(-3, 3, 8))).any() else -1.0
        facts = {"predictions": _link(code), "targets": _targets(loss), "negative": negative}
        return Shape(label, "general", convex, **facts)  # type: ignore[arg-type]
    whole = curve(loss)
    broken = [j for j in whole.joints[1:-1] if break_at(whole, j, 0) or break_at(whole, j, 1)]
    shape = Shape(label, "margin", convex, tuple(_float(joint.at) for joint in broken))
    if name == "r":
        return replace(shape, kind="residual", valley=_valley(label, whole))
    if analysis.falling_on.value == "none":
        raise LossError(f"{label} never falls as the margin z grows, so it rewards wrong answers.")
    return shape


def _valley(label: str, whole: Curve) -> tuple[float, float]:
    """The minimisers nearest to a residual of 0."""
    runs: Sequence[tuple[float, float]] = [
        (_float(r.lo), _float(r.hi)) for r in lowest_points(whole)
    ]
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


def _link(code: LossFunction) -> tuple[float, float]:
    """The range of the link that makes the best score for a target predict that target."""
    targets = np.array([0.2, 0.5, 0.7])
    for predictions, link in _LINKS.items():
        below, above = (code.gradient(targets, link(targets) + step) for step in (-1e-6, 1e-6))
        if (below < 0).all() and (above > 0).all():
            return predictions
    return _LINE


def _targets(loss: Loss) -> tuple[float, float]:
    """The least and the greatest float at which y is allowed."""
    sides = [box.sides[symbol("y")] for box in curves(loss)]
    ends = [
        [
            _float(e.at) if e.closed else nextafter(_float(e.at), towards)
            for e, towards in zip(side, (inf, -inf), strict=True)
        ]
        for side in sides
    ]
    return min(end[0] for end in ends), max(end[1] for end in ends)
