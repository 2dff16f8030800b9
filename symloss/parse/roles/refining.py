"""Saying more of a loss: other variables, a domain, assumptions and values."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.tree import Node, symbol
from symloss.model import Domain, Loss, Parameter, Variable
from symloss.parse import domain_between, limits, parse_assumptions, parse_domain, parse_value
from symloss.parse.functions import CONSTANTS, relation
from symloss.parse.messages import quoted, suggestion, within
from symloss.parse.occurrences import bounds_on
from symloss.parse.roles.declarations import Roles, declared_roles, lists_several
from symloss.parse.roles.ranges import POSITIVE, with_presumptions, without_presumptions
from symloss.parse.tokens import ascii_name


def assumed_names(assume: Iterable[object]) -> list[str]:
    return _assumptions(assume)[1]


def given_names(values: Iterable[str]) -> set[str]:
    """The names that these keywords may stand for: Python spells lambda as lambda_."""
    return {ascii_name(key) for name in values for key in (name, name.removesuffix("_"))}


def refined(
    loss: Loss,
    var: str | None = None,
    domain: object = None,
    assume: Iterable[object] = (),
    values: Mapping[str, object] | None = None,
) -> Loss:
    """The loss with more said about it. What is said replaces what was only presumed."""
    notes, loss = loss.notes, without_presumptions(loss)
    if var is not None:
        roles = declared_roles(var)
        if loss.is_multivariate or lists_several(var):
            loss = _with_roles(loss, roles)
        else:
            loss = _with_variable_named(loss, *roles.variables)
    if domain is not None:
        with within("In the domain"):
            loss = (
                _with_domains(loss, domain) if loss.is_multivariate else _with_domain(loss, domain)
            )
    loss = _with_values(_with_assumptions(loss, assume), values or {})
    loss = with_presumptions(loss)
    return replace(loss, notes=notes) if set(notes) == set(loss.notes) else loss


def _with_variable_named(loss: Loss, name: str) -> Loss:
    if any(name == parameter.name for parameter in loss.parameters):
        raise LossError(f"{name} is a parameter of {loss.title}, not its variable.")
    return loss.renamed({loss.variable.name: name})


def _with_roles(loss: Loss, roles: Roles) -> Loss:
    """Former variables become data. What was known of each name, its shape and range, stays."""
    inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
    shapes = {each.name: each.shape for each in inputs}
    for name, shape in (roles.variables | roles.data).items():
        if name not in shapes or shape not in (None, shapes[name]):
            raise LossError(f"{loss.title} takes {loss.signature}. Choose among those, by name.")
    variables = {v.name: v for v in loss.variables}
    assumptions, parameters = list(loss.assumptions), {}
    for v in loss.variables:
        if v.name not in roles.variables:
            parameters[v.name] = Parameter(v.name, shape=v.shape, per_sample=True)
            assumptions += _bounds_of(v)
    for p in loss.parameters:
        if p.name not in roles.variables:
            parameters[p.name] = p
        elif p.label_of is not None or p.value:
            raise LossError(f"{p.name} is a label or has a value, so it cannot be a variable.")
        else:
            own = bounds_on(p.name, assumptions)
            span = POSITIVE if p.presumed_positive else domain_between(own, p.name)
            variables[p.name] = Variable(p.name, span, p.presumed is None, p.shape)
            assumptions = [assumption for assumption in assumptions if assumption not in own]
    data = [replace(parameters.pop(name), per_sample=True) for name in roles.data]
    loss = replace(
        loss,
        variables=tuple(variables[name] for name in roles.variables),
        parameters=(*data, *parameters.values()),
        assumptions=tuple(assumptions),
    )
    return loss if loss.is_multivariate else replace(loss, formula=loss.formula.unnamed())


def _bounds_of(variable: Variable) -> list[Node]:
    span, x = variable.domain, symbol(variable.name)
    above = relation("<=" if span.lower_closed else "<", span.lower, x)
    below = relation("<=" if span.upper_closed else "<", x, span.upper)
    return [bound for bound in (above, below) if bound.op != "true"]


def _with_domain(loss: Loss, domain: object) -> Loss:
    """Of one variable. Its ends may bring new parameters."""
    name = loss.variable.name
    is_real = isinstance(domain, str) and domain.split() == [name, "real"]
    span = Domain() if is_real else parse_domain(domain, name)
    known = {parameter.name for parameter in loss.parameters}
    mentioned = dict.fromkeys([*span.lower.symbols(), *span.upper.symbols()])
    new = (Parameter(other, presumed="real") for other in mentioned if other not in known)
    variable = Variable(name, span, domain_given=True)
    return replace(loss, variables=(variable,), parameters=(*loss.parameters, *new))


def _with_domains(loss: Loss, domain: object) -> Loss:
    """Of several variables: one interval for all, or conditions on some."""
    names = [variable.name for variable in loss.variables]
    stated: tuple[str, ...] = ()
    if not isinstance(domain, str) or domain.strip()[:1] in "([":
        spans, rest = dict.fromkeys(names, parse_domain(domain, names[0])), []
    else:
        conditions, stated = parse_assumptions(domain)
        rest = [c for c in conditions if not any(bounds_on(name, [c]) for name in names)]
        related = {name for condition in rest for name in condition.symbols()}
        spans = {
            name: domain_between(bounds_on(name, conditions), name)
            for name in names
            if bounds_on(name, conditions) or (name in stated and name not in related)
        }
    known = {*names, *(parameter.name for parameter in loss.parameters)}
    if set(stated) - known or any(s.lower.symbols() or s.upper.symbols() for s in spans.values()):
        raise LossError("Its ends must be numbers, and its names must be in the formula.")
    variables = (
        replace(v, domain=spans[v.name], domain_given=True) if v.name in spans else v
        for v in loss.variables
    )
    loss = replace(loss, variables=tuple(variables), assumptions=(*loss.assumptions, *rest))
    return _as_stated(loss, stated, rest)


def _with_assumptions(loss: Loss, assume: Iterable[object]) -> Loss:
    conditions, names = _assumptions(assume)
    for name in names:
        _check_parameter(loss, name, "An assumption speaks of")
    loss = replace(loss, assumptions=(*loss.assumptions, *conditions))
    return _as_stated(loss, names, conditions)


def _as_stated(loss: Loss, names: Collection[str], conditions: Iterable[Node]) -> Loss:
    """A name that is said to be real, and nothing more, is no longer open to a presumption."""
    real = set(names).difference(*(condition.symbols() for condition in conditions))
    parameters = (replace(p, presumed=None) if p.name in real else p for p in loss.parameters)
    return replace(loss, parameters=tuple(parameters))


def _with_values(loss: Loss, values: Mapping[str, object]) -> Loss:
    if not values:
        return loss
    parameters = {p.name: p for p in loss.parameters}
    for key, value in values.items():
        name = ascii_name(key)
        if name not in parameters and name.removesuffix("_") in parameters:
            name = name.removesuffix("_")
        _check_parameter(loss, name, "A value is given for")
        if parameters[name].is_data:
            raise LossError(f"{name} is data, which exported code takes. It cannot have a value.")
        with within(f"In the value of {name}"):
            parameters[name] = replace(parameters[name], value=parse_value(value))
    loss = replace(loss, parameters=tuple(parameters.values()))
    ends = [end for v in loss.variables for end in (v.domain.lower, v.domain.upper)]
    for node in (loss.formula, *loss.assumptions, *ends):  # As q = 1e10 takes r^q past the limits.
        limits.check_tree(node.substitute(loss.values))
    return loss


def _assumptions(sources: Iterable[object]) -> tuple[list[Node], list[str]]:
    conditions: list[Node] = []
    names: list[str] = []
    for source in sources:
        with within("In an assumption"):
            stated, mentioned = parse_assumptions(source)
        conditions += stated
        names += mentioned
    return conditions, names


def _check_parameter(loss: Loss, name: str, subject: str) -> None:
    parameters = [parameter.name for parameter in loss.parameters]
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
