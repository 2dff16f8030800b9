"""A loss as one indexed term, with what is known of each name in it."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from symloss.algebra.budget import LOCK, Undecided
from symloss.algebra.terms import (
    HALF,
    MINUS_OO,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    as_term,
    product,
    symbol,
    total,
)
from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.functions import QUOTIENTS, call
from symloss.model import Domain, Loss, Shape
from symloss.multivariate.building import build, over
from symloss.multivariate.indexed import entry, is_mask
from symloss.parse import domain_between
from symloss.parse.sizes import bounds_on, spelled
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.prove.region import Region


class Range(NamedTuple):
    lo: Term = MINUS_OO
    hi: Term = OO
    lo_closed: bool = False
    hi_closed: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    loss: Loss
    term: Term
    shapes: dict[str, Shape]  # Of the variables, and then of the arrays of data.
    ranges: dict[str, Range]  # Of each of their entries.
    labels: dict[str, int | str]  # The length of the axis that each indexes.
    sizes: dict[str, int]  # The named lengths, each with the least that its subscripts need.
    constraints: tuple[Term, ...]  # Conditions on the arrays, beyond their ranges.

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.loss.variables)

    @property
    def data(self) -> tuple[str, ...]:
        """The arrays that are not variables."""
        return tuple(self.shapes)[len(self.variables) :]


@lru_cache(16)
def problem(loss: Loss) -> Problem:
    formula, constraints, sizes = spelled(loss)
    arrays = [p for p in loss.parameters if p.is_data and p.label_of is None]
    domains = {v.name: v.domain for v in loss.variables}
    domains |= {p.name: _tightest(p.name, loss) for p in arrays}
    with LOCK:
        try:
            term, *conditions = (lower(node) for node in (formula, *constraints))
        except (ZeroDivisionError, Undecided, Undefined):
            raise LossError(f"{loss.title} divides by zero, or is not real anywhere.") from None
        return Problem(
            loss,
            term,
            {v.name: v.shape for v in loss.variables} | {p.name: p.shape for p in arrays},
            {name: _range(domain) for name, domain in domains.items()},
            {p.name: p.label_of for p in loss.parameters if p.label_of is not None},
            sizes,
            tuple(conditions),
        )


def _tightest(name: str, loss: Loss) -> Domain:
    try:
        return domain_between(bounds_on(name, loss.assumptions), name)
    except LossError:
        raise LossError(f"{name} is given two lower bounds or two upper ones.") from None


def _range(domain: Domain) -> Range:
    lo, hi = map(Evaluator(Region()).term, (domain.lower, domain.upper))
    if Region().compare(lo, hi) >= 0:
        raise LossError(f"The range {domain} is empty.")
    return Range(lo, hi, domain.lower_closed, domain.upper_closed)


def lower(node: Node) -> Term:
    """A formula that `parse.shapes` has spelled out, as a term."""
    if isinstance(node.value, Fraction):
        return as_term(node.value)
    if node.op in ("symbol", "bound"):
        return _symbol(node).term
    if not node.args:
        return {"true": ONE, "false": ZERO}.get(node.op) or Evaluator(Region()).term(node)
    u, *others = args = [lower(arg) for arg in node.args]
    match node.op:
        case "add":
            return total(args)
        case "mul":
            return product(args)
        case "neg":
            return -u
        case "div":
            return u / _grouped(others[0])
        case "pow" | "sqrt":
            return build("pow", u, others[0] if others else as_term(HALF))
        case "entry":
            return entry(str(node.args[0].value), *others)
        case "over":
            return _reduced(node, *others)
        case "piecewise" if args[-1] is ONE:
            return build("piecewise", *args[:-1])
        case "piecewise":
            raise LossError(f"{to_text(node, caret=True)[:60]} needs a case for everywhere else.")
        case name if name in QUOTIENTS:
            top, bottom = QUOTIENTS[name]
            return (call(top, u) if top else ONE) / call(bottom, u)
    return build(node.op, *args, name=str(node.value or ""))


def _symbol(node: Node) -> Atom:
    """An index is named after its size."""
    return symbol(f"{node.args[0].value}#{node.value}" if node.args else str(node.value))


def _grouped(term: Term) -> Term:
    return build("group", term) if len(term.terms) > 1 else term


def _reduced(node: Node, mask: Term, body: Term) -> Term:
    head = {"max": "amax", "min": "amin"}.get(str(node.value), str(node.value))
    if head != "sum" and not all(is_mask(atom) and atom.head == "!=" for atom in mask.atoms()):
        raise LossError(
            f"The condition in {node.value} can only leave indices out, as j != y does."
        )
    if not all(map(is_mask, mask.atoms())):
        mask, body = ONE, build("piecewise", body, mask, ZERO)
    return over(head, _symbol(node.args[0]), mask, body)
