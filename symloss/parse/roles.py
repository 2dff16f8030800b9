"""Decide what each name in a formula is: the variable, the target or a parameter."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number, symbol
from symloss.model import Domain, Loss, Parameter, Variable
from symloss.parse import Parsed, limits, parse_assumptions, parse_domain, parse_value
from symloss.parse.functions import CONSTANTS
from symloss.parse.messages import quoted, suggestion
from symloss.parse.tokens import ascii_name

_USUAL_VARIABLES = ("r", "z", "f", "x", "p")
_DEFAULT_DOMAINS = {"p": Domain(number(0), number(1), upper_closed=True)}
_PREDICTIONS = ("y_hat", "yhat", "y_pred", "ypred", "y_predicted", "pred", "preds", "prediction")
_TARGETS = ("y", "y_true", "ytrue", "target", "targets", "label", "labels")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where any error inside arose."""
    try:
        yield
    except LossError as error:
        raise LossError(f"{place}: {error}") from None


def new_loss(
    parsed: Parsed,
    var: str | None,
    domain: object,
    assume: Iterable[object],
    values: Mapping[str, object],
) -> Loss:
    """The loss that a formula stands for, with what the user said about it."""
    assume = list(assume)
    assumed = _assumptions(assume)[1]
    given = {ascii_name(key) for name in values for key in (name, name.removesuffix("_"))}
    if var is None and not given & {*_PREDICTIONS, *_TARGETS[1:]}:
        parsed = _with_usual_names(parsed, set(assumed))
    name, notes = _choose_variable(parsed, var, given, assumed)
    variable = Variable(name, _DEFAULT_DOMAINS.get(name, Domain()))
    mentioned = dict.fromkeys(n for a in (parsed.formula, *parsed.assumptions) for n in a.symbols())
    constrained = {n for assumption in parsed.assumptions for n in assumption.symbols()}
    if name in constrained:
        raise LossError(f"A called loss's parameter cannot depend on the variable {name}.")
    if name == "f" and "y" in mentioned:
        constrained.add("y")
        if "y" not in given and "y" not in assumed:
            notes.append("y is the target, and may be any real number.")
    parameters = [
        Parameter(n, presumed_positive=n not in constrained) for n in mentioned if n != name
    ]
    notes = [*parsed.notes, *notes]
    loss = Loss(
        parsed.formula, (variable,), tuple(parameters), parsed.assumptions, notes=tuple(notes)
    )
    return refined(loss, None, domain, assume, values)


def refined(
    loss: Loss,
    var: str | None,
    domain: object,
    assume: Iterable[object],
    values: Mapping[str, object],
) -> Loss:
    """The loss with more said about it. What is said replaces what was only presumed."""
    presumed = [p.name for p in loss.parameters if p.presumed_positive]
    positive, remarks = set(map(_positive, presumed)), set(map(_positive_note, presumed))
    assumptions = [a for a in loss.assumptions if a not in positive]
    notes = [note for note in loss.notes if note not in remarks]
    parameters = {p.name: p for p in loss.parameters}

    if var is not None and (name := _variable_name(var)) != loss.variable.name:
        if name in parameters:
            raise LossError(f"{name} is a parameter of {loss.title}, not its variable.")
        formula = loss.formula.substitute({loss.variable.name: symbol(name)})
        loss = replace(loss, formula=formula, variables=(replace(loss.variable, name=name),))
    if domain is not None:
        with within("In the domain"):
            span = parse_domain(domain, loss.variable.name)
        loss = replace(loss, variables=(Variable(loss.variable.name, span, domain_given=True),))
        for name in (*span.lower.symbols(), *span.upper.symbols()):
            parameters.setdefault(name, Parameter(name, presumed_positive=True))

    stated, assumed = _assumptions(assume)
    for name in assumed:
        _check_parameter(loss, parameters, name, "An assumption speaks of")
        parameters[name] = replace(parameters[name], presumed_positive=False)
    for key, value in values.items():
        name = ascii_name(key)
        if name not in parameters and name.removesuffix("_") in parameters:
            name = name.removesuffix("_")
        _check_parameter(loss, parameters, name, "A value is given for")
        with within(f"In the value of {name}"):
            exact = parse_value(value)
        parameters[name] = replace(parameters[name], value=exact, presumed_positive=False)

    presumed = [p.name for p in parameters.values() if p.presumed_positive]
    loss = replace(
        loss,
        parameters=tuple(parameters.values()),
        assumptions=tuple(dict.fromkeys([*assumptions, *stated, *map(_positive, presumed)])),
        notes=(*notes, *map(_positive_note, presumed)),
    )
    if values:
        check_limits(loss)
    return loss


def check_limits(loss: Loss) -> None:
    """Values can take a formula past the limits, as q = 1e10 does to r^q."""
    ends = [end for v in loss.variables for end in (v.domain.lower, v.domain.upper)]
    values = loss.values
    for node in (loss.formula, *loss.assumptions, *ends):
        limits.check_tree(node.substitute(values))


def _positive(name: str) -> Node:
    return apply(">", symbol(name), number(0))


def _positive_note(name: str) -> str:
    return f"{name} has no value or assumption, so it is taken as positive."


def _assumptions(sources: Iterable[object]) -> tuple[list[Node], list[str]]:
    conditions: list[Node] = []
    names: list[str] = []
    for source in sources:
        with within("In an assumption"):
            stated, mentioned = parse_assumptions(source)
        conditions += stated
        names += mentioned
    return conditions, names


def _check_parameter(loss: Loss, parameters: Collection[str], name: str, subject: str) -> None:
    if name in parameters:
        return
    if any(name == variable.name for variable in loss.variables):
        advice = "Give its range as the domain, or name another variable with var."
        raise LossError(f"{subject} {name}, which is the variable. {advice}")
    if name in CONSTANTS:
        raise LossError(f"{subject} {name}, which is a constant. Give the parameter another name.")
    known = f" Its parameters: {', '.join(parameters)}." if parameters else " It has none."
    hint = suggestion(name, parameters) or known
    raise LossError(f"{subject} {quoted(name)}, not a parameter of {quoted(loss.title)}.{hint}")


def _variable_name(var: object) -> str:
    name = ascii_name(str(var).strip())
    if name in CONSTANTS or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise LossError(f"{quoted(name)} cannot be the name of a variable.")
    return name


def _with_usual_names(parsed: Parsed, keep: set[str]) -> Parsed:
    """Read (y_true - y_pred)^2 as (y - f)^2."""
    names = parsed.formula.symbols()
    predictions = [name for name in names if name in (*_PREDICTIONS, "f")]
    targets = [name for name in names if name in _TARGETS]
    if len(predictions) != 1 or len(targets) > 1 or {"r", "z"} & set(names):
        return parsed
    renamed = {predictions[0]: "f", **dict.fromkeys(targets, "y")}
    renamed = {old: new for old, new in renamed.items() if old != new}
    if keep & set(renamed):
        return parsed
    nodes = {old: symbol(new) for old, new in renamed.items()}
    meaning = {"f": "the prediction f", "y": "the target y"}
    return Parsed(
        parsed.formula.substitute(nodes),
        tuple(renamed.get(name, name) for name in parsed.arguments),
        tuple(assumption.substitute(nodes) for assumption in parsed.assumptions),
        (*parsed.notes, *(f"{old} is read as {meaning[new]}." for old, new in renamed.items())),
    )


def _choose_variable(
    parsed: Parsed, var: str | None, given: set[str], assumed: list[str]
) -> tuple[str, list[str]]:
    """The variable's name, and a note if it was not an obvious choice."""
    names = parsed.formula.symbols()
    undeclared = [name for name in names if name not in given and name not in assumed]
    if var is not None or len(parsed.arguments) == 1:
        name = _variable_name(parsed.arguments[0] if var is None else var)
        if name not in names and undeclared:
            listed = ", ".join(names)
            raise LossError(f"The variable {name} is not in the formula, which has {listed}.")
        _check_lost_powers(name, undeclared)
        return name, []

    pool = [name for name in parsed.arguments if name in names] or names
    usual = [name for name in (*_USUAL_VARIABLES[:3], *_PREDICTIONS, "x", "p") if name in pool]
    # With a value, p is more likely an exponent than a probability that was given one by mistake.
    usual = [name for name in usual if name not in given] or [n for n in usual if n != "p"]
    if usual:
        _check_lost_powers(usual[0], undeclared)
        return usual[0], []
    candidates = [name for name in pool if name in undeclared] or [
        name for name in pool if name not in given
    ]
    if len(candidates) > 1:
        raise LossError(
            f"Which of {', '.join(candidates[:10])} is the variable? "
            f"Name it with var, or call it one of {', '.join(_USUAL_VARIABLES)}."
        )
    if not candidates:
        return "r", ["The formula has no variable, so it is taken as a constant function of r."]
    for letter in _USUAL_VARIABLES:
        _check_lost_powers(letter, undeclared)
    return candidates[0], [f"{candidates[0]} is taken as the variable."]


def _check_lost_powers(variable: str, undeclared: list[str]) -> None:
    """Refuse r2, which is what r² becomes when it is copied from a PDF."""
    for name in undeclared:
        if re.fullmatch(f"{variable}[2-9]", name) and f"{variable}1" not in undeclared:
            raise LossError(
                f"Is {name} a power or a name? Write {variable}^{name[-1]} for the power, "
                f"or {variable}_{name[-1]} for the name."
            )
