"""A `Loss` from a formula and the roles of its names."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.names import is_target
from symloss.formula.tree import Node, symbol
from symloss.model import DEFAULT_DOMAINS, Domain, Loss, Parameter, Shape, Variable
from symloss.parse import domain_between, parse_domain
from symloss.parse.calls import Parsed
from symloss.parse.roles.declarations import Roles
from symloss.parse.roles.guessing import has_arrays
from symloss.parse.roles.ranges import PROBABILITY_TARGETS

_FEWEST_CORNERS = 4  # As parameters, so many would have too many cases.


def assembled(parsed: Parsed, roles: Roles, valued: Collection[str]) -> Loss:
    """Nothing is presumed yet of its parameters: `refined` does that."""
    formula, notes = parsed.formula, [*parsed.notes, *roles.notes]
    shapes: dict[str, Shape] = {}
    labels: dict[str, int | str | None] = {}
    lengths: set[str] = set()
    if has_arrays(formula) or any(roles.shapes.values()):
        from symloss.parse.roles.inference import inferred_shapes  # Numbers alone start without it.

        numbers = {*valued, *parsed.numbers}
        shapes, labels, lengths, guesses = inferred_shapes(parsed, roles, numbers)
        notes += guesses

    bounds = [s for s in parsed.signs if roles.variables.keys() & s.symbols() and s.op != "!="]
    variables = tuple(_variable(name, shapes, bounds, formula) for name in roles.variables)
    ranges = (sign for sign in parsed.signs if roles.variables.keys().isdisjoint(sign.symbols()))
    assumptions = (*parsed.assumptions, *ranges)
    constrained = [name for assumption in assumptions for name in assumption.symbols()]
    names = [
        *roles.data,
        *formula.symbols(),
        *constrained,
        *(n for b in bounds for n in b.symbols()),
    ]
    parameters = tuple(
        Parameter(
            name,
            value=parsed.values.get(name),
            presumed="probability" if name in parsed.probabilities else "real",
            shape=shapes.get(name, ()),
            label_of=labels.get(name),
            per_sample=name in roles.data,
        )
        for name in dict.fromkeys(names)
        if name not in roles.variables and name not in lengths
    )
    loss = Loss(formula, variables, parameters, assumptions, notes=tuple(notes))
    loss = replace(loss, arguments=parsed.signature, sympy_symbols=parsed.sympy_symbols)
    if loss.is_multivariate:
        return _with_corners(loss)
    if loss.variable.name in constrained:
        problem = f"A called loss's parameter cannot depend on the variable {loss.variable.name}."
        raise LossError(problem)
    return replace(loss, formula=formula.unnamed())


def _variable(name: str, shapes: Mapping[str, Shape], signs: list[Node], formula: Node) -> Variable:
    shape = shapes.get(name, ())
    if bounds := [sign for sign in signs if name in sign.symbols()]:
        return Variable(name, parse_domain(domain_between(bounds, name), name), True, shape)
    if name in DEFAULT_DOMAINS and not _is_a_point(name, formula, shapes):
        return Variable(name, DEFAULT_DOMAINS[name], shape=shape)
    return Variable(name, Domain(), shape=shape)


def _is_a_point(name: str, formula: Node, shapes: Mapping[str, object]) -> bool:
    """Whether an array is only compared with arrays that are no targets, as an embedding is."""
    nodes = list(formula.unnamed().walk())
    if not shapes.get(name) or any(n.op == "log" and symbol(name) in n.args for n in nodes):
        return False
    for node in nodes:
        sides = [arg.args[0] if arg.op == "neg" else arg for arg in node.args]
        if node.op in ("add", "dot", "matmul") and symbol(name) in sides:
            others = {str(side.value) for side in sides if side.op == "symbol"} - {name}
            if any(shapes.get(n) and not is_target(n) for n in others - {*PROBABILITY_TARGETS}):
                return True
    return any(node.op == "norm" and node.args[0] == symbol(name) for node in nodes)


def _with_corners(loss: Loss) -> Loss:
    """Several numbers without values that a max or a min sets against the variables are data."""
    moving = {symbol(variable.name) for variable in loss.variables if not variable.shape}
    choices = (node.args for node in loss.formula.unnamed().walk() if node.op in ("max", "min"))
    compared = {arg for args in choices if moving.intersection(args) for arg in args}
    unset = (p for p in loss.parameters if not (p.value or p.is_data))
    corners = [p.name for p in unset if symbol(p.name) in compared]
    if len(corners) < _FEWEST_CORNERS:
        return loss
    parameters = (replace(p, is_coordinate=p.name in corners) for p in loss.parameters)
    note = f"{', '.join(corners)} are taken as data, as a true box is."
    return replace(loss, parameters=tuple(parameters), notes=(*loss.notes, note))
