"""A `Loss` from a formula and the roles of its names."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.names import is_target
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, symbol
from symloss.model import DEFAULT_DOMAINS, Domain, Loss, Parameter, Variable
from symloss.parse import domain_between, parse_domain
from symloss.parse.calls import Parsed
from symloss.parse.messages import quoted
from symloss.parse.ranks import guess_ranks, levelled
from symloss.parse.roles.declarations import Roles
from symloss.parse.roles.guessing import has_arrays
from symloss.parse.roles.ranges import PROBABILITY_TARGETS
from symloss.parse.samples import INFERRED_SHAPE, WHOLE_BATCH
from symloss.parse.sizes import Inferred, infer_shapes, labels_in, rank_of

_FEWEST_CORNERS = 4  # As parameters, so many would have too many cases.


def assembled(parsed: Parsed, roles: Roles, valued: Collection[str]) -> Loss:
    """Nothing is presumed yet of its parameters: `refined` does that."""
    formula, notes = parsed.formula, [*parsed.notes, *roles.notes]
    inferred = Inferred({}, {}, set(), [])
    if has_arrays(formula) or any(roles.shapes.values()):
        inferred = _shapes(parsed, roles, {*valued, *parsed.numbers})
        notes += inferred.notes

    bounds = [s for s in parsed.signs if roles.variables.keys() & s.symbols() and s.op != "!="]
    variables = tuple(_variable(name, inferred, bounds, formula) for name in roles.variables)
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
            shape=inferred.shapes.get(name, ()),
            label_of=inferred.labels.get(name),
            per_sample=name in roles.data,
        )
        for name in dict.fromkeys(names)
        if name not in roles.variables and name not in inferred.lengths
    )
    loss = Loss(formula, variables, parameters, assumptions, notes=tuple(notes))
    loss = replace(loss, arguments=parsed.signature, sympy_symbols=parsed.sympy_symbols)
    if loss.is_multivariate:
        return _with_corners(loss)
    if loss.variable.name in constrained:
        problem = f"A called loss's parameter cannot depend on the variable {loss.variable.name}."
        raise LossError(problem)
    return replace(loss, formula=formula.unnamed())


def _shapes(parsed: Parsed, roles: Roles, numbers: Collection[str]) -> Inferred:
    formula = parsed.formula
    declared = _ranks_in_code(parsed, roles, numbers)
    inferred = infer_shapes(formula, roles.variables, declared | roles.shapes, roles.data, numbers)
    for array, allowed, _ in parsed.rank_needs:
        rank = rank_of(array, inferred) if set(array.symbols()) <= set(formula.symbols()) else 0
        if rank and rank not in allowed:
            raise LossError(
                f"{quoted(to_text(array, caret=True))} has {rank} axes, but what is done with it "
                f"can only be followed for {' or '.join(map(str, allowed))}."
            )
    if guessed := [n for n, shape in inferred.shapes.items() if shape and n not in roles.shapes]:
        listed = " and of ".join(guessed)
        inferred.notes.append(f"{INFERRED_SHAPE} {listed} is inferred. Give var to change it.")
    is_total = formula.op in ("sum", "mean") and len(formula.args) == 1
    if guessed and len(roles.variables) == 1 and is_total and not has_arrays(formula.args[0]):
        inferred.notes.append(
            f"{WHOLE_BATCH} The loss of one, {to_text(formula.args[0], caret=True)}, has further "
            "properties, and is the form to plot, compare and train with."
        )
    return inferred


def _ranks_in_code(parsed: Parsed, roles: Roles, numbers: Collection[str]) -> dict[str, int]:
    """Those that the code needs and, in a function, those that its arrays have in common."""
    names = set(parsed.formula.symbols()).difference(numbers)
    needs = [n for n in parsed.rank_needs if n.array.value in names and len(n.ranks) == 1]
    ranks = {str(need.array.value): need.ranks[0] for need in needs}
    if not parsed.signature or any(roles.shapes.values()):
        return ranks
    fixed = {str(need.array.value) for need in needs if not need.is_flattening}
    guessed = guess_ranks(parsed.formula, roles.variables, numbers, roles.data)
    return levelled(parsed.formula, guessed | ranks, {*fixed, *numbers, *labels_in(parsed.formula)})


def _variable(name: str, inferred: Inferred, signs: list[Node], formula: Node) -> Variable:
    shape = inferred.shapes.get(name, ())
    if bounds := [sign for sign in signs if name in sign.symbols()]:
        return Variable(name, parse_domain(domain_between(bounds, name), name), True, shape)
    if name in DEFAULT_DOMAINS and not _is_a_point(name, formula, inferred.shapes):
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
