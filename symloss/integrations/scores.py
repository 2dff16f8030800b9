"""Rewriting a loss as a function of a score, which may be any real number."""

from __future__ import annotations

from dataclasses import replace
from math import inf

from symloss import reading
from symloss.algebra import terms
from symloss.algebra.budget import allowance
from symloss.algebra.calculus import derivative
from symloss.algebra.display import to_node
from symloss.algebra.factoring import factor
from symloss.analysis import JointAnalysis
from symloss.errors import LossError
from symloss.export.forms import depends_on_difference
from symloss.export.stabilise import curves
from symloss.formula.tree import Node, apply, number, symbol
from symloss.model import Domain, Loss, Variable
from symloss.pieces.floats import to_float

LINE = (-inf, inf)


def in_one_variable(loss: Loss) -> Loss:
    """A loss of class scores as -log(p), if it is proved to be that. Otherwise the loss itself.

    The softmax then needs K numbers for each row, where a general loss needs K^2.
    """
    (scores, *others), data = loss.variables, [p for p in loss.parameters if p.is_data]
    if others or len(scores.shape) != 1 or [p.label_of for p in data] != [scores.shape[0]]:
        raise LossError(
            f"{loss.title} is a loss of {loss.signature}. To train a classifier, a loss of several "
            "variables takes only a vector of class scores and the true class, as in f[K]; y."
        )
    if scores.domain != Domain():
        raise LossError(
            f"{loss.title} is defined only on {scores.domain}, and scores are unbounded."
        )
    f, y = scores.name, data[0].name
    softmax = reading.loss(f"logsumexp({f}) - {f}[{y}]", var=f"{f}[{scores.shape[0]}]")
    is_softmax = JointAnalysis(loss).differs_by_constant(softmax).value is True
    return reading.loss("-log(p)") if is_softmax else loss


def on_scores(loss: Loss) -> tuple[Loss, tuple[float, float]]:
    """The loss in r, z or f on the whole line, and the range that a score is mapped onto."""
    name = loss.variables[0].name
    has_target = name == "f" and "y" in loss.free_parameters
    if loss.is_multivariate or not (has_target or name in ("r", "z", "p")):
        raise LossError(
            f"{loss.title} does not say how a target enters. Write it in the residual r, the "
            "margin z, the probability p, or the prediction f and the target y."
        )
    if missing := [p for p in loss.free_parameters if (name, p) != ("f", "y")]:
        raise LossError(f"{missing[0]} has no value. Give it one to train with {loss.title}.")
    loss = _with_values(loss)
    if name == "p":
        return _rewritten(loss, "z", p=_onto(number(0), number(1), symbol("z"))), LINE
    with allowance(5_000_000):
        ends, *others = {(box.answer.domain.lo, box.answer.domain.hi) for box in curves(loss)}
        if not others and all(end.is_infinite for end in ends):
            plain = replace(loss, parameters=(), assumptions=())
            if has_target and depends_on_difference(loss):
                return _rewritten(plain, "r", f=symbol("r"), y=number(0)), LINE
            if has_target and _depends_on_product(loss):
                return _rewritten(plain, "z", f=symbol("z"), y=number(1)), LINE
            return loss, LINE
        if not has_target or others or any(end.symbols for end in ends):
            raise LossError(
                f"{loss.title} is defined only for some values of {name}, and a model cannot be "
                "kept to those. Extend it to the whole line."
            )
        lowest, highest = (None if end.is_infinite else to_node(end) for end in ends)
        predictions = to_float(ends[0]), to_float(ends[1])
    return _rewritten(loss, "f", f=_onto(lowest, highest, symbol("f"))), predictions


def _depends_on_product(loss: Loss) -> bool:
    """Whether a loss of f and y is a function of y*f, which is the margin for labels -1 and 1."""
    f, y = terms.symbol("f"), terms.symbol("y")
    found = [box.answer for box in curves(loss)]
    formulas = [piece.formula for each in found for piece in each.pieces]
    drifts = [f.term * derivative(e, f) - y.term * derivative(e, y) for e in formulas]
    drifts += [derivative(y.term * joint.at, y) for each in found for joint in each.joints[1:-1]]
    return not any(factor(drift).coefficient for drift in drifts)


def _with_values(loss: Loss) -> Loss:
    """The same loss with no parameter but the target, so that a new variable clashes with none."""
    values, domain = loss.values, loss.variable.domain
    lower, upper = (end.substitute(values) for end in (domain.lower, domain.upper))
    open_ended = (a for a in loss.assumptions if not set(a.symbols()) <= set(values))
    return replace(
        loss,
        formula=loss.formula.substitute(values),
        variables=(replace(loss.variable, domain=replace(domain, lower=lower, upper=upper)),),
        parameters=tuple(p for p in loss.parameters if p.value is None),
        assumptions=tuple(a.substitute(values) for a in open_ended),
    )


def _rewritten(loss: Loss, variable: str, **replacements: Node) -> Loss:
    formula = loss.formula.substitute(replacements)
    return replace(loss, formula=formula, variables=(Variable(variable),))


def _onto(lowest: Node | None, highest: Node | None, score: Node) -> Node:
    """A rising function that maps the line onto an interval, as `Criterion.prediction` does."""
    decay = apply("exp", apply("neg", score))
    if lowest is None:
        return apply("add", highest or number(0), apply("neg", decay))
    if highest is None:
        return apply("add", lowest, apply("exp", score))
    width = apply("add", highest, apply("neg", lowest))
    return apply("add", lowest, apply("div", width, apply("add", number(1), decay)))
