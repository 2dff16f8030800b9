"""Holding a function to a stated loss: which input is which, and what a difference suggests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symloss import reading
from symloss.auditing.judging import VALUE, Judge, Quantity
from symloss.errors import LossError
from symloss.formula.tree import Node, symbol
from symloss.model import Argument, Domain, Loss, Parameter, Variable
from symloss.parse.functions import ONE, ZERO, choice, minus, negative, relation
from symloss.parse.logit import in_logit, takes_probability
from symloss.tracing.exact import Reference
from symloss.tracing.libraries.library import Function, run
from symloss.tracing.subject import Inputs, Subject

_F, _Y = symbol("f"), symbol("y")
_UNIT_INTERVAL = Domain(ZERO, ONE, True, True)
_DATASETS = ("dtrain", "dmatrix", "train_data", "train_set", "dataset")


class Dataset:
    """What an objective of XGBoost's or LightGBM's native interface is handed."""

    def __init__(self, labels: Any) -> None:
        self.label = labels

    def get_label(self) -> Any:
        return self.label

    def get_weight(self) -> Any:
        return np.ones_like(self.label)

    def __repr__(self) -> str:
        return f"xgboost.DMatrix(np.zeros(({len(self.label)}, 1)), label={self.label.tolist()})"


def is_dataset(name: str) -> bool:
    return name in _DATASETS


def with_datasets(function: Function, positions: Sequence[int]) -> Function:
    """The function, taking the labels themselves where it took a data set."""
    return lambda *inputs: run(
        function, [Dataset(x) if k in positions else x for k, x in enumerate(inputs)]
    )


def stacked(objective: Function) -> Function:
    """With its gradient and its Hessian as one array."""
    return lambda *inputs: np.stack(np.broadcast_arrays(*objective(*inputs)))


def readings(against: object, subject: Subject) -> Iterator[Loss]:
    """The stated loss as a function of the subject's arguments, in each form that they fit."""
    loss = reading.loss(against).at_defaults()
    data = [k for k in subject.examples if k not in subject.wrt]
    own = list(dict.fromkeys([*loss.data, *loss.free_parameters]))
    if len(loss.variables) == len(subject.wrt) and len(own) == len(data):
        forms = [loss, in_logit(loss)] if takes_probability(loss) else [loss]
    elif len(subject.wrt) == len(data) == 1 and not own and not loss.is_multivariate:
        example = subject.examples[subject.wrt[0]]
        forms, own = list(_with_target(loss, example.min() >= 0 and example.max() <= 1)), ["y"]
    else:
        raise LossError(
            f"{loss.title} takes {', '.join([*(v.name for v in loss.variables), *own])}, but "
            f"{subject.name} has {len(subject.wrt)} variables and {len(data)} arrays of data. "
            "Give its parameters values, or choose the variables with wrt."
        )
    for form in forms:
        names = [*(variable.name for variable in form.variables), *own]
        roles = dict(zip([*subject.wrt, *data], names, strict=True))
        arguments = tuple(Argument(name, roles.get(k)) for k, name in enumerate(subject.names))
        yield replace(form, arguments=arguments, reduction="none")


def _with_target(loss: Loss, may_be_probability: bool) -> Iterator[Loss]:
    """A loss of a residual, a margin or a probability, as one of a prediction f and a target y."""

    def at(source: Loss, argument: Node) -> Node:
        return source.formula.substitute({**source.values, source.variable.name: argument})

    def by_class(source: Loss, for_negatives: Node) -> Node:
        return choice(relation(">", _Y, ZERO), at(source, _F), at(source, for_negatives))

    def paired(formula: Node, meaning: str, domain: Domain | None = None) -> Loss:
        variable, target = Variable("f", domain or Domain()), Parameter("y", per_sample=True)
        return Loss(formula, (variable,), (target,), name=f"{loss.label}, of {meaning}")

    if takes_probability(loss):
        yield paired(by_class(in_logit(loss), negative(_F)), "a logit")
        if may_be_probability:
            yield paired(by_class(loss, minus(ONE, _F)), "a probability", _UNIT_INTERVAL)
    elif loss.variable.name == "z":
        yield paired(by_class(loss, negative(_F)), "the margin")
    else:
        yield paired(at(loss, minus(_F, _Y)), "prediction - target")


def with_its_reduction(loss: Loss, subject: Subject, inputs: Inputs) -> Loss:
    """With the sum or the mean, whichever is nearer to what the function gives on some samples."""
    try:
        each = Reference(loss)(inputs).value
    except (ValueError, LookupError):
        raise LossError(f"The examples do not have the shapes of {loss.signature}.") from None
    got = subject(inputs).value
    if got.size > 1:
        return loss
    is_sum = abs(got - each.sum()) < abs(got - each.mean())
    return replace(loss, reduction="sum" if is_sum else "mean")


def agreement(judge: Judge, points: Sequence[Inputs]) -> int:
    """How many results are right at some ordinary inputs, less how many are wrong."""
    has_value = [point for point in points if np.isfinite(judge.exact(point)[VALUE]).all()]
    return sum(len(judge.computed(point)) - 2 * len(judge.errors(point)) for point in has_value)


def diagnosis(judge: Judge, quantity: Quantity, points: Sequence[Inputs]) -> str | None:
    """A simple relation between the function and the loss, if one holds at all the points."""

    def pairs(change: Callable[[Inputs], Inputs]) -> tuple[Any, Any]:
        found = [
            (judge.computed(change(p)).get(quantity), judge.exact(p)[quantity]) for p in points
        ]
        rows = [(np.sum(got), np.sum(exact)) for got, exact in found if got is not None]
        got, exact = np.array([row for row in rows if np.isfinite(row).all()]).reshape(-1, 2).T
        return got, exact

    def holds(got: Any, exact: Any) -> bool:
        return len(got) > 3 and np.allclose(got, exact, rtol=judge.floats.tolerance, atol=1e-6)

    got, exact = pairs(lambda point: point)
    hints = []
    is_pair = len(points[0]) == 2 and len({np.shape(x) for x in points[0].values()}) == 1
    if is_pair and holds(*pairs(_swapped)):
        hints.append("It is right with its two arguments in the other order.")
    factor = got @ exact / (exact @ exact) if exact.any() else 0.0
    if factor and holds(got, factor * exact) and not holds(got, exact):
        is_negated = holds(got, -exact)
        hints.append(
            "It has the wrong sign."
            if is_negated
            else f"It is {factor:.4g} times what it should be."
        )
    elif len(got) and holds(got - exact, got[0] - exact[0]) and not holds(got, exact):
        hints.append(f"It is off by the constant {got[0] - exact[0]:.4g}.")
    return " ".join(hints) or None


def _swapped(inputs: Inputs) -> Inputs:
    (first, x), (second, y) = inputs.items()
    return {first: y, second: x}
