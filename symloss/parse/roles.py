"""Decide what each name in a formula is: the variable, the target or a parameter."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.names import PREDICTIONS, TARGETS, USUAL_VARIABLES
from symloss.formula.printing import to_text
from symloss.formula.tree import ARRAY_OPERATIONS, Node, apply, number, symbol
from symloss.model import DEFAULT_DOMAINS, Domain, Loss, Parameter, Variable
from symloss.parse import domain_between, limits, parse_assumptions, parse_domain, parse_value
from symloss.parse.calls import Parsed
from symloss.parse.functions import CONSTANTS
from symloss.parse.messages import quoted, suggestion, within
from symloss.parse.tokens import ascii_name, checked_name

_NAME_THE_VARIABLE = f"Name the variable with var, or call it one of {', '.join(USUAL_VARIABLES)}."
_SEVERAL = "Several are named with commas between them."


def new_loss(
    parsed: Parsed, var: str | None, declared: Collection[str], valued: Collection[str] = ()
) -> Loss:
    """The loss that a formula stands for. `declared` names are `valued` or have an assumption."""
    if _lists_several(var) or any(node.op in ARRAY_OPERATIONS for node in parsed.formula.walk()):
        return _of_several(parsed, var, valued)
    parsed = replace(parsed, formula=parsed.formula.unnamed())
    if var is None:
        parsed = _with_usual_names(_without_indices(parsed, declared), declared)
    name, notes = _choose_variable(parsed, var, declared)
    if any(name in assumption.symbols() for assumption in parsed.assumptions):
        raise LossError(f"A called loss's parameter cannot depend on the variable {name}.")
    variable = Variable(name, DEFAULT_DOMAINS.get(name, Domain()))
    if bounds := [sign for sign in parsed.signs if name in sign.symbols() and sign.op != "!="]:
        span = parse_domain(domain_between(bounds, name), name)
        variable = Variable(name, span, domain_given=True)
    assumptions = (*parsed.assumptions, *(s for s in parsed.signs if name not in s.symbols()))
    stated = (parsed.formula, *assumptions, *bounds)
    mentioned = dict.fromkeys(n for a in stated for n in a.symbols())
    constrained = {n for assumption in assumptions for n in assumption.symbols()}
    if name == "f" and "y" in mentioned and "y" not in constrained:
        constrained.add("y")
        if "y" not in declared:
            notes.append("y is the target, and may be any real number.")
    parameters = tuple(
        Parameter(n, presumed_positive=n not in constrained, per_sample=(name, n) == ("f", "y"))
        for n in mentioned
        if n != name
    )
    return Loss(parsed.formula, (variable,), parameters, assumptions, notes=(*parsed.notes, *notes))


def _of_several(parsed: Parsed, var: str | None, valued: Collection[str]) -> Loss:
    from symloss.parse import several

    loss = several.new_loss(parsed, var, valued)
    if not parsed.signs:
        return loss
    moving = {variable.name for variable in loss.variables}
    bounds = [s for s in parsed.signs if moving.intersection(s.symbols()) and s.op != "!="]
    ranges = (*parsed.assumptions, *(s for s in parsed.signs if moving.isdisjoint(s.symbols())))
    loss = several.new_loss(replace(parsed, assumptions=ranges), var, valued)
    return several.refined(loss, None, ", ".join(to_text(b, caret=True) for b in bounds) or None)


def assumed_names(assume: Iterable[object]) -> list[str]:
    return _assumptions(assume)[1]


def given_names(values: Iterable[str]) -> set[str]:
    """The names that these keywords may stand for: Python spells lambda as lambda_."""
    return {ascii_name(key) for name in values for key in (name, name.removesuffix("_"))}


def could_be_variable(name: str) -> bool:
    """Whether a bare word is a formula's usual variable, and so not a mistyped loss."""
    return name in (*USUAL_VARIABLES, *PREDICTIONS, *CONSTANTS)


def refined(
    loss: Loss,
    var: str | None = None,
    domain: object = None,
    assume: Iterable[object] = (),
    values: Mapping[str, object] | None = None,
) -> Loss:
    """The loss with more said about it. What is said replaces what was only presumed."""
    presumed = [p.name for p in loss.parameters if p.presumed_positive]
    positive, remarks = set(map(_positive, presumed)), set(map(_positive_note, presumed))
    assumptions = [a for a in loss.assumptions if a not in positive]
    notes = [note for note in loss.notes if note not in remarks]
    parameters = {p.name: p for p in loss.parameters}

    if loss.is_multivariate or _lists_several(var):
        from symloss.parse import several

        loss = several.refined(replace(loss, assumptions=tuple(assumptions)), var, domain)
        parameters, assumptions = {p.name: p for p in loss.parameters}, list(loss.assumptions)
        var = domain = None
        loss = loss if loss.is_multivariate else replace(loss, formula=loss.formula.unnamed())
    if var is not None and (name := checked_name(str(var))) != loss.variable.name:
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
    for key, value in (values or {}).items():
        name = ascii_name(key)
        if name not in parameters and name.removesuffix("_") in parameters:
            name = name.removesuffix("_")
        _check_parameter(loss, parameters, name, "A value is given for")
        if parameters[name].is_data:
            raise LossError(f"{name} is data, which exported code takes. It cannot have a value.")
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
        _check_limits(loss)
    return loss


def _lists_several(var: object) -> bool:
    return any(mark in str(var) for mark in ",;[")


def _check_limits(loss: Loss) -> None:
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


def _without_indices(parsed: Parsed, declared: Collection[str]) -> Parsed:
    """Read p_t and pt as p, and y_i - y_hat_i as y - y_hat, where a paper numbers its samples."""
    names = parsed.formula.symbols()
    stems = {name: re.sub("_[ijnt]$|(?<=^p)t$", "", name) for name in names}
    counts = Counter(stems.values())
    renamed = {
        name: stem
        for name, stem in stems.items()
        if stem in (*USUAL_VARIABLES, "y", "y_hat") and counts[stem] == 1 and name not in declared
    }
    return _renamed(parsed, renamed, {})


def _with_usual_names(parsed: Parsed, declared: Collection[str]) -> Parsed:
    """Read (y_true - y_pred)^2 as (y - f)^2."""
    names = parsed.formula.symbols()
    predictions = [name for name in names if name in (*PREDICTIONS, "f")]
    targets = [name for name in names if name in TARGETS]
    if len(predictions) != 1 or len(targets) > 1 or {"r", "z"} & set(names):
        return parsed
    renamed = {predictions[0]: "f", **dict.fromkeys(targets, "y")}
    if any(old != new and old in declared for old, new in renamed.items()):
        return parsed
    return _renamed(parsed, renamed, {"f": "the prediction f", "y": "the target y"})


def _renamed(parsed: Parsed, names: Mapping[str, str], meanings: Mapping[str, str]) -> Parsed:
    names = {old: new for old, new in names.items() if old != new}
    if not names:
        return parsed
    nodes = {old: symbol(new) for old, new in names.items()}
    notes = (f"{old} is read as {meanings.get(new, new)}." for old, new in names.items())
    return Parsed(
        parsed.formula.substitute(nodes),
        tuple(names.get(name, name) for name in parsed.arguments),
        tuple(assumption.substitute(nodes) for assumption in parsed.assumptions),
        (*parsed.notes, *notes),
        tuple(sign.substitute(nodes) for sign in parsed.signs),
    )


def _choose_variable(
    parsed: Parsed, var: str | None, declared: Collection[str]
) -> tuple[str, list[str]]:
    """The variable's name, and a note if it was not an obvious choice."""
    names = parsed.formula.symbols()
    undeclared = [name for name in names if name not in declared]
    if var is not None or len(parsed.arguments) == 1:
        name = checked_name(parsed.arguments[0] if var is None else str(var))
        if name not in names and undeclared:
            listed = ", ".join(names)
            raise LossError(f"The variable {name} is not in the formula, which has {listed}.")
        _check_lost_powers(name, undeclared)
        return name, []

    pool = [name for name in parsed.arguments if name in names] or names
    usual = [name for name in (*USUAL_VARIABLES[:3], *PREDICTIONS, "x", "p") if name in pool]
    # With a value or a range, p is more likely an exponent than a probability, if another name is.
    usual = [name for name in usual if name not in declared] or [
        name for name in usual if name != "p" or not undeclared
    ]
    if usual:
        _check_lost_powers(usual[0], undeclared)
        others = [name for name in undeclared if name in pool and name != "p"]
        if usual[0] == "p" and others and _is_an_exponent("p", parsed.formula):
            return "p", [f"p is taken as the variable. If it is {others[0]}, name that with var."]
        return usual[0], []
    candidates = [name for name in pool if name in undeclared]
    if len(candidates) > 1:
        listed = ", ".join(candidates[:10])
        raise LossError(f"Which of {listed} is the variable? {_NAME_THE_VARIABLE} {_SEVERAL}")
    if not candidates and names:
        raise LossError(f"Every name in the formula is a parameter. {_NAME_THE_VARIABLE}")
    if not candidates:
        return "r", ["The formula has no variable, so it is taken as a constant function of r."]
    for letter in USUAL_VARIABLES:
        _check_lost_powers(letter, undeclared)
    return candidates[0], [f"{candidates[0]} is taken as the variable."]


def _is_an_exponent(name: str, formula: Node) -> bool:
    return any(node.op == "pow" and name in node.args[1].symbols() for node in formula.walk())


def _check_lost_powers(variable: str, undeclared: list[str]) -> None:
    """Refuse r2, which is what r² becomes when it is copied from a PDF."""
    for name in undeclared:
        if re.fullmatch(f"{variable}[2-9]", name) and f"{variable}1" not in undeclared:
            raise LossError(
                f"Is {name} a power or a name? Write {variable}^{name[-1]} for the power, "
                f"or {variable}_{name[-1]} for the name."
            )
