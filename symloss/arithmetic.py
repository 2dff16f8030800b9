"""Sums of losses, and their multiples."""

from __future__ import annotations

from dataclasses import replace

from symloss import reading
from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.tree import Node, apply, symbol
from symloss.model import Argument, Domain, Loss, Parameter, Variable
from symloss.parse import limits, parse_value
from symloss.parse.functions import minus, relation
from symloss.parse.roles.ranges import without_presumptions


def scaled(loss: Loss, factor: object) -> Loss:
    return _derived(loss, apply("mul", parse_value(factor), loss.formula))


def shifted(loss: Loss, constant: object) -> Loss:
    if loss.reduction == "sum":
        raise LossError("A number cannot be added to a sum over samples. Add it to the result.")
    return _derived(loss, apply("add", loss.formula, parse_value(constant)))


def added(one: Loss, other: Loss) -> Loss:
    """A name means the same in both. A parameter that has two values is written out in each."""
    if one.reduction != other.reduction:
        reductions = f"{one.reduction} and {other.reduction}"
        raise LossError(f"Losses with different reductions, {reductions}, cannot be added.")
    one, other = map(without_presumptions, (_in_prediction(one, other), _in_prediction(other, one)))
    mine, theirs = ({v.name: v for v in loss.variables} for loss in (one, other))
    if not (one.is_multivariate or other.is_multivariate) and mine.keys() != theirs.keys():
        names = f"{one.variable.name} and of {other.variable.name}"
        raise LossError(f"Losses of {names} cannot be added. Give both one variable with var.")
    clashing = {n for n, value in one.values.items() if other.values.get(n, value) != value}
    clashing |= (one.values.keys() & other.free_parameters) | (
        other.values.keys() & one.free_parameters
    )
    one, other = _written_out(one, clashing), _written_out(other, clashing)

    variables = mine | theirs | {n: _common(mine[n], theirs[n]) for n in mine if n in theirs}
    parameters = {p.name: p for p in one.parameters}
    for p in other.parameters:
        parameters[p.name] = _shared(parameters[p.name], p) if p.name in parameters else p
    for name in variables.keys() & parameters.keys():
        raise LossError(f"{name} is a variable of one loss but not of the other.")
    both = Loss(
        one.formula,
        tuple(variables.values()),
        tuple(parameters.values()),
        tuple(dict.fromkeys([*one.assumptions, *other.assumptions])),
        arguments=_common_arguments(one, other) if one.arguments or other.arguments else (),
        reduction=one.reduction,
        is_torch_class=one.is_torch_class or other.is_torch_class,
        sympy_symbols=(*other.sympy_symbols, *one.sympy_symbols),
    )
    terms = (t for f in (one.formula, other.formula) for t in (f.args if f.op == "add" else [f]))
    return _derived(both, apply("add", *terms))


def _common_arguments(one: Loss, other: Loss) -> tuple[Argument, ...]:
    """Those of the first that came from a function, if the other takes its inputs in that order."""
    orders = [
        [(a.stands_for, a.axes) for a in loss.arguments if a.stands_for and a.default is None]
        for loss in (one, other)
        if loss.arguments
    ]
    if orders[0] != orders[-1]:
        raise LossError("Losses whose functions take different inputs cannot be added.")
    return one.arguments or other.arguments


def _derived(loss: Loss, formula: Node) -> Loss:
    limits.check_tree(formula)
    return reading.loss(replace(loss, formula=formula, name=None, family=None, citation=None))


def _in_prediction(loss: Loss, other: Loss) -> Loss:
    """A loss of the residual r in f and y, if the other is in those."""
    if (loss.signature, other.signature, other.data) != ("r", "f", ("y",)):
        return loss
    if loss.variable.domain != Domain() or {"f", "y"} & {p.name for p in loss.parameters}:
        return loss
    return replace(
        loss.substitute({"r": minus(symbol("f"), symbol("y"))}),
        variables=(Variable("f"),),
        parameters=(Parameter("y", presumed="real", per_sample=True), *loss.parameters),
        arguments=(),
    )


def _written_out(loss: Loss, names: set[str]) -> Loss:
    values = {name: value for name, value in loss.values.items() if name in names}
    loss = loss.substitute(values)
    return replace(
        loss,
        parameters=tuple(p for p in loss.parameters if p.name not in values),
        assumptions=tuple(a for a in loss.assumptions if truth(a) is not True),
        arguments=tuple(
            replace(a, stands_for=None) if a.stands_for in values else a for a in loss.arguments
        ),
    )


def _shared(p: Parameter, q: Parameter) -> Parameter:
    if (p.shape, p.label_of) != (q.shape, q.label_of):
        raise LossError(f"{p.name} has another shape in each loss.")
    return replace(
        p,
        default=p.default if p.default == q.default else None,
        presumed=p.presumed and q.presumed,
        per_sample=p.per_sample or q.per_sample,
    )


def _common(u: Variable, v: Variable) -> Variable:
    """The variable on the intersection of its two domains."""
    if u.shape != v.shape:
        raise LossError(f"{u.name} has another shape in each loss.")
    a, b = u.domain, v.domain
    lower = _inner(">", (a.lower, a.lower_closed), (b.lower, b.lower_closed))
    upper = _inner("<", (a.upper, a.upper_closed), (b.upper, b.upper_closed))
    if truth(relation("<", lower[0], upper[0])) is False:
        raise LossError(f"The domains {a} and {b} do not overlap.")
    span = Domain(lower[0], upper[0], lower[1], upper[1])
    return replace(u, domain=span, domain_given=u.domain_given or v.domain_given)


def _inner(side: str, one: tuple[Node, bool], other: tuple[Node, bool]) -> tuple[Node, bool]:
    """Of two ends, each with whether it is closed, the one that leaves out more."""
    if one[0] == other[0]:
        return one[0], one[1] and other[1]
    is_inner = truth(relation(side, one[0], other[0]))
    if is_inner is None:
        raise LossError("The losses' domains cannot be compared. Give both the same domain.")
    return one if is_inner else other
