"""From a construction on one curve to a loss that covers every value of the parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from symloss import reading
from symloss.algebra.budget import Undecided, allowance, forget, optional
from symloss.algebra.display import tidy, to_node
from symloss.algebra.terms import Term, has_root
from symloss.errors import LossError
from symloss.formula import tree
from symloss.formula.printing import to_text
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

_BUDGET = 4_000_000


class Edge(NamedTuple):
    """An end of a domain."""

    at: Term
    closed: bool


class Construction(NamedTuple):
    """A continuous function, for the parameters of one region."""

    formula: Node
    edges: tuple[Edge, Edge]


Cells = list[tuple[Region, Construction]]


def refuse_stop_gradient(loss: Loss) -> None:
    if stops_a_variable(loss):
        raise LossError(f"This needs the true slope of {loss.title}, which stop_gradient changes.")


def edges_of(curve: Curve) -> tuple[Edge, Edge]:
    lower, upper = curve.joints[0], curve.joints[-1]
    return Edge(lower.at, lower.value is not None), Edge(upper.at, upper.value is not None)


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
            return _with_positive_parameter(loss, checked_name(name))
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
    """The new loss, or a `LossError` that begins with its `title` and says why there is none."""

    def attempt(curve: Curve) -> Construction:
        if curve.period:
            raise Undecided(ENDLESS)
        return construct(curve)

    name = variable or loss.variable.name
    refuse_stop_gradient(loss)
    forget()
    whole = family(loss)
    outcomes = whole.explore(attempt)
    outcomes.sort(key=lambda outcome: len(outcome[0].fixed))
    with allowance(_BUDGET):
        cells = _general_cells(outcomes, whole.allowed, title)
        values = loss.values
        assumptions = [a.substitute(values) for a in loss.assumptions]
        notes = [f"It is {title}."]
        if len(cells) < len(outcomes) or any(isinstance(c, LossError) for _, c in whole.cells):
            assumptions.append(describe((region for region, _ in cells), whole.allowed))
            notes.append(f"It is taken only for {to_text(assumptions[-1], caret=True)}.")
        conditions = [describe([region], whole.allowed) for region, _ in cells]
        formulas = [found.formula for _, found in cells]
        domain = _domain(cells, conditions)
    made = replace(
        loss,
        formula=_first_of(list(zip(formulas, conditions, strict=True))),
        variables=(Variable(name, domain, domain_given=True),),
        # The formula rests on every assumption, so none may give way as a presumed one does.
        parameters=tuple(replace(p, presumed=None) for p in loss.parameters if p.value is None),
        assumptions=tuple(dict.fromkeys(a for a in assumptions if a.symbols())),
        notes=tuple(notes),
        name=None,
        family=None,
        citation=None,
        arguments=(),
    )
    return reading.loss(_rewritten(made))


def _general_cells(
    outcomes: list[tuple[Region, Construction | Undecided]], allowed: list[Region], title: str
) -> Cells:
    """The regions that have a result. Only special values of the parameters may be left out."""
    cells = [(region, found) for region, found in outcomes if isinstance(found, Construction)]
    fewest = len(outcomes[0][0].fixed)
    for region, obstacle in outcomes:
        if isinstance(obstacle, Undecided) and len(region.fixed) == fewest:
            problem = f"There is no closed form for {title}"
            if not cells:
                raise LossError(f"{problem}: {obstacle}.")
            failing, working = (
                to_text(describe(regions, allowed), caret=True)
                for regions in ([region], [r for r, _ in cells])
            )
            raise LossError(f"{problem} if {failing}: {obstacle}. There is one if {working}.")
    for kept in (cells, [cell for cell in cells if len(cell[0].fixed) == fewest]):
        if all(len(_closedness(kept, side)) <= 1 for side in (0, 1)):
            return kept
    problem = f"The domain of {title} includes its ends for only some values of the parameters."
    raise LossError(f"{problem} Give them values.")


def _closedness(cells: Cells, side: int) -> set[bool]:
    edges = (found.edges[side] for _, found in cells)
    return {edge.closed for edge in edges if not edge.at.is_infinite}


def _domain(cells: Cells, conditions: list[Node]) -> Domain:
    def end(side: int) -> Node:
        ends = [(region, found.edges[side].at) for region, found in cells]
        _, general = ends[0]
        if all(same_term(general, at, region.fixed) for region, at in ends):
            return exact_tree(general)
        return _first_of([(exact_tree(at), c) for (_, at), c in zip(ends, conditions, strict=True)])

    return Domain(end(0), end(1), any(_closedness(cells, 0)), any(_closedness(cells, 1)))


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
        is_exact = formula and all(node.op != "decimal" for node in formula.walk())
        if formula and is_exact and len(to_text(formula)) < 1.5 * len(to_text(loss.formula)):
            return replace(loss, formula=formula)
    return loss
