"""From a construction on one curve to a loss that covers every value of the parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from symloss import reading
from symloss.algebra.display import tidy, to_node
from symloss.errors import LossError
from symloss.formula import tree
from symloss.formula.printing import condition_text, to_text
from symloss.formula.tree import TRUE, Node, apply
from symloss.model import Domain, Loss, Parameter, Variable
from symloss.parse import parse_value
from symloss.parse.messages import quoted, within
from symloss.parse.stop_gradient import stops_a_variable
from symloss.parse.tokens import checked_name
from symloss.pieces import Curve, Piece, family
from symloss.pieces.conditions import describe, same_term
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.properties.derivatives import derivatives, piecewise
from symloss.properties.finding import ENDLESS
from symloss.prove.region import Region
from symloss.terms import Term, has_root
from symloss.terms.budget import Undecided, allowance, forget, optional
from symloss.terms.interval import Interval

_BUDGET = 4_000_000


class Construction(NamedTuple):
    """A continuous function, for the parameters of one region."""

    formula: Node
    domain: Interval


Cells = list[tuple[Region, Construction]]


def refuse_stop_gradient(loss: Loss) -> None:
    if stops_a_variable(loss):
        raise LossError(f"This needs the true slope of {loss.title}, which stop_gradient changes.")


def domain_of(curve: Curve) -> Interval:
    lower, upper = curve.joints[0], curve.joints[-1]
    return Interval(lower.at, upper.at, lower.value is not None, upper.value is not None)


def exact_tree(term: Term) -> Node:
    if has_root(term):
        raise Undecided("it would hold a number that has no closed form")
    return to_node(tidy(term))


def in_pieces(pieces: Sequence[Piece]) -> Node:
    """One formula from neighbouring pieces. At a joint it takes the piece on the right."""
    *earlier, last = pieces
    x = tree.symbol(last.span.x.name)
    branches = [(exact_tree(p.formula), apply("<", x, exact_tree(p.span.hi))) for p in earlier]
    return _first_of([*branches, (exact_tree(last.formula), TRUE)])


def with_size(loss: Loss, size: object, called: str) -> tuple[Loss, Node]:
    """A step or a width: a positive number, or the name of a parameter, which may be new."""
    with within(f"In the {called}"):
        try:
            value = parse_value(size)
        except LossError:
            name = getattr(size, "name", size)  # A SymPy symbol has one.
            if not isinstance(name, str) or not name.isidentifier():
                raise
            name = checked_name(name)
            if not isinstance(size, str):
                loss = replace(loss, sympy_symbols=((name, size), *loss.sympy_symbols))
            return _with_positive_parameter(loss, name)
        with suppress(Undefined), optional(), allowance(_BUDGET):
            if Evaluator(Region()).holds(apply(">", value, tree.number(0))):
                return loss, value
    raise LossError(f"The {called} is a positive number or a name, unlike {quoted(str(size))}.")


def _with_positive_parameter(loss: Loss, name: str) -> tuple[Loss, Node]:
    if name == loss.variable.name:
        raise LossError(f"{name} is the variable.")
    if all(parameter.name != name for parameter in loss.parameters):
        loss = replace(loss, parameters=(*loss.parameters, Parameter(name)))
    loss = reading.loss(loss, assume=f"{name} > 0")
    return loss, loss.values.get(name, tree.symbol(name))


def assembled(
    loss: Loss, construct: Callable[[Curve], Construction], title: str, variable: str | None = None
) -> Loss:
    """The new loss, which notes and errors call by its `title`."""

    def attempt(curve: Curve) -> Construction:
        if curve.period:
            raise Undecided(ENDLESS)
        return construct(curve)

    name = variable or loss.variable.name
    refuse_stop_gradient(loss)
    forget()
    whole = family(loss)
    outcomes = sorted(whole.explore(attempt), key=lambda outcome: len(outcome[0].fixed))
    problem = f"No closed form was found for {title}"
    try:
        with allowance(_BUDGET):
            cells = _general_cells(outcomes, whole.allowed, problem)
            conditions = [describe([region], whole.allowed) for region, _ in cells]
            formulas = [found.formula for _, found in cells]
            formula = _first_of(list(zip(formulas, conditions, strict=True)))
            domain, limits = _domain(cells, conditions), []
            if len(cells) < len(outcomes) or any(isinstance(c, LossError) for _, c in whole.cells):
                limits.append(describe((region for region, _ in cells), whole.allowed))
            if not all(map(_is_exact, [formula, domain.lower, domain.upper, *limits])):
                raise Undecided("its cases would part at a number that has no closed form")
    except Undecided as obstacle:
        raise LossError(f"{problem}: {obstacle}.") from None
    assumptions = [*(a.substitute(loss.values) for a in loss.assumptions), *limits]
    made = Loss(
        formula,
        (Variable(name, domain, domain_given=True),),
        # The formula rests on every assumption, so none may give way as a presumed one does.
        tuple(replace(p, presumed=None) for p in loss.parameters if p.value is None),
        tuple(dict.fromkeys(a for a in assumptions if a.symbols())),
        notes=(f"It is {title}.", *(f"It is taken only for {condition_text(c)}." for c in limits)),
        reduction=loss.reduction,
        sympy_symbols=loss.sympy_symbols,
    )
    return reading.loss(_rewritten(made))


def _general_cells(
    outcomes: list[tuple[Region, Construction | Undecided]], allowed: list[Region], problem: str
) -> Cells:
    """The regions that have a result. Only special values of the parameters may be left out."""
    cells = [(region, found) for region, found in outcomes if isinstance(found, Construction)]
    fewest = min(len(region.fixed) for region, _ in outcomes)
    for region, obstacle in outcomes:
        if isinstance(obstacle, Undecided) and len(region.fixed) == fewest:
            if not cells:
                raise obstacle
            failing = condition_text(describe([region], allowed))
            working = condition_text(describe((region for region, _ in cells), allowed))
            raise LossError(f"{problem} if {failing}: {obstacle}. There is one if {working}.")
    general = [(region, found) for region, found in cells if len(region.fixed) == fewest]
    for kept in (cells, general):
        if all(len(choices) <= 1 for choices in _closed_ends(kept)):
            return kept
    raise Undecided("its domain includes an end for only some values of the parameters")


def _closed_ends(cells: Cells) -> tuple[set[bool], set[bool]]:
    """Whether the finite lower ends are included, and whether the upper ones are."""
    domains = [found.domain for _, found in cells]
    return (
        {domain.lo_closed for domain in domains if not domain.lo.is_infinite},
        {domain.hi_closed for domain in domains if not domain.hi.is_infinite},
    )


def _domain(cells: Cells, conditions: list[Node]) -> Domain:
    def end(points: list[Term]) -> Node:
        pairs = zip(points, cells, strict=True)
        if all(same_term(points[0], at, region.fixed) for at, (region, _) in pairs):
            return exact_tree(points[0])
        return _first_of(list(zip(map(exact_tree, points), conditions, strict=True)))

    lower = end([found.domain.lo for _, found in cells])
    upper = end([found.domain.hi for _, found in cells])
    return Domain(lower, upper, *map(any, _closed_ends(cells)))


def _is_exact(formula: Node) -> bool:
    return all(node.op != "decimal" for node in formula.walk())


def _first_of(branches: Sequence[tuple[Node, Node]]) -> Node:
    """A piecewise formula, from values and conditions that leave no gap."""
    *earlier, (last, _) = branches
    if all(value == last for value, _ in earlier):
        return last
    return apply("piecewise", *(node for branch in earlier for node in branch), last, TRUE)


def _rewritten(loss: Loss) -> Loss:
    """With each piece written out and like cases merged, unless that is much longer or inexact."""
    whole = family(loss)
    curves = [curve for _, curve in whole.cells if isinstance(curve, Curve)]
    if len(curves) < len(whole.cells) or any(has_root(j.at) for c in curves for j in c.joints):
        return loss
    with optional(), allowance(_BUDGET):
        formula = piecewise(derivatives(whole), loss.variable.name, 0)
        if (
            formula
            and _is_exact(formula)
            and len(to_text(formula)) < 1.5 * len(to_text(loss.formula))
        ):
            return replace(loss, formula=formula)
    return loss
