"""The two ordinary losses that a loss with `stop_gradient` in it stands for.

Its value is that of the formula without it. Its derivatives are those of the formula in which the
names under it are separate data, taken where those data equal the names that they copy.
"""

from __future__ import annotations

from dataclasses import replace

from symloss.formula.tree import Node, symbol
from symloss.model import Loss, Parameter, Variable
from symloss.parse.functions import relation


def has_stop_gradient(loss: Loss) -> bool:
    return any(node.op == "stop_gradient" for node in loss.formula.walk())


def stopped_names(formula: Node) -> set[str]:
    """The names that stand under a `stop_gradient` somewhere."""
    return {name for n in formula.walk() if n.op == "stop_gradient" for name in n.symbols()}


def stops_a_variable(loss: Loss) -> bool:
    """Whether the slope that the loss trains by may differ from the slope of its value."""
    return not stopped_names(loss.formula).isdisjoint(v.name for v in loss.variables)


def without_stop_gradient(loss: Loss) -> Loss:
    """The loss that has the same value everywhere."""
    return replace(loss, formula=_with_copies(loss.formula, {}))


def held_apart(loss: Loss) -> tuple[Loss, dict[str, str]]:
    """The loss with a copy, as data, of each stopped input; and the name that each one copies."""
    stopped = stopped_names(loss.formula)
    numbers = [p for p in loss.parameters if p.value is None and p.label_of is None]
    inputs: list[Variable | Parameter] = [*loss.variables, *numbers]
    held = {f"stop_gradient({x.name})": x for x in inputs if x.name in stopped}
    copies = {x.name: symbol(name) for name, x in held.items()}
    ranges = [end for v in loss.variables if v.name in copies for end in _range(v)]
    known = [rule for rule in (*loss.assumptions, *ranges) if copies.keys() & rule.symbols()]
    data = (Parameter(name, shape=x.shape, per_sample=True) for name, x in held.items())
    apart = replace(
        loss,
        formula=_with_copies(loss.formula, copies),
        parameters=(*loss.parameters, *data),
        assumptions=(*loss.assumptions, *(rule.substitute(copies) for rule in known)),
    )
    return apart, {name: x.name for name, x in held.items()}


def _range(variable: Variable) -> list[Node]:
    x, domain = symbol(variable.name), variable.domain
    lower = relation("<=" if domain.lower_closed else "<", domain.lower, x)
    upper = relation("<=" if domain.upper_closed else "<", x, domain.upper)
    return [end for end in (lower, upper) if end.op != "true"]


def _with_copies(node: Node, copies: dict[str, Node]) -> Node:
    args = tuple(_with_copies(arg, copies) for arg in node.args)
    if node.op == "stop_gradient":
        return args[0].unnamed().substitute(copies)
    return Node(node.op, args, node.value)
