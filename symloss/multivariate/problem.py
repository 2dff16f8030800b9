"""A loss as one indexed term, with what is known of each name in it."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.lazy import lazy
from symloss.model import Domain, Loss, Shape
from symloss.multivariate.building import build, opposite, over, replaced
from symloss.multivariate.indexed import (
    REDUCTIONS,
    bound,
    entry,
    is_index,
    is_mask,
    leaves,
    length_of,
    only_leaves_out,
    size_of,
)
from symloss.parse import domain_between
from symloss.parse.indexing import POSITIONAL, where_needed
from symloss.parse.occurrences import bounds_on
from symloss.parse.sizes import scalarised
from symloss.parse.stop_gradient import stops_a_variable
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.prove.region import Region
from symloss.terms import (
    HALF,
    MINUS_OO,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    as_term,
    exp,
    log,
    product,
    symbol,
    total,
)
from symloss.terms.budget import LOCK, Undecided
from symloss.terms.interval import Interval


@dataclass(frozen=True, eq=False)
class Problem:
    loss: Loss
    term: Term
    shapes: dict[str, Shape]  # Of the variables, and then of the arrays of data.
    ranges: dict[str, Interval]  # Of each of their entries.
    labels: dict[str, int | str]  # The length of the axis that each indexes.
    sizes: dict[str, int]  # The named lengths, each with the least that its subscripts need.
    constraints: tuple[Term, ...]  # Conditions on the arrays, beyond their ranges.
    needed: dict[str, Term]  # Where each label picks a class. Elsewhere it may be out of range.

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.loss.variables)

    @property
    def data(self) -> tuple[str, ...]:
        """The arrays that are not variables."""
        return tuple(self.shapes)[len(self.variables) :]

    @property
    def label_shapes(self) -> dict[str, Shape]:
        return {p.name: p.shape for p in self.loss.parameters if p.name in self.labels}

    @lazy
    def suits_composition(self) -> bool:
        """Whether convexity and smoothness follow from its parts, in spite of an `obstacle`.

        The rules take a max, a logsumexp or a constrained sum to be over a whole axis.
        """
        atoms = self.term.all_atoms()
        choices = (atom for atom in atoms if atom.head in REDUCTIONS and atom.head != "sum")
        are_whole = all(length_of(size_of(bound(atom))).atom for atom in choices)
        is_ordinary = OO.atom not in atoms and not stops_a_variable(self.loss)
        return are_whole and is_ordinary and not self.constraints

    @lazy
    def obstacle(self) -> str | None:
        """Why the rules of proof and the samples do not apply to it, if they do not."""
        if stops_a_variable(self.loss):
            return "stop_gradient makes the slope differ from that of the value"
        if any(self.label_shapes.values()):
            return "there are no rules for an array of labels; write the loss of one sample"
        atoms = [atom for term in (self.term, *self.constraints) for atom in term.all_atoms()]
        if OO.atom in atoms:
            return "there are no rules for entries that are masked with an infinity"
        subscripts = [s for a in atoms if a.head == "entry" or is_mask(a) for s in a.args]
        if not all(s.rational is not None or (s.atom and not s.atom.args) for s in subscripts):
            return "there are no rules for a subscript that is computed, as in a slice"
        numbers = [self.term, *(a.args[-1] for a in atoms if a.head in REDUCTIONS)]
        if any(is_index(x) or x.name in self.labels for term in numbers for x in leaves(term)):
            return "there are no rules for an index or a label that is used as a number"
        return None


@lru_cache(16)
def problem(loss: Loss) -> Problem:
    formula, constraints, sizes = scalarised(loss)
    arrays = [p for p in loss.parameters if p.is_data and p.label_of is None]
    domains = {v.name: v.domain for v in loss.variables}
    domains |= {p.name: _tightest(p.name, loss) for p in arrays}
    labels = {p.name: p.label_of for p in loss.parameters if p.label_of is not None}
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
            labels,
            sizes,
            tuple(conditions),
            {name: lower(where_needed(formula, name)) for name in labels},
        )


def _tightest(name: str, loss: Loss) -> Domain:
    try:
        return domain_between(bounds_on(name, loss.assumptions), name)
    except LossError:
        raise LossError(f"{name} is given two lower bounds or two upper ones.") from None


def _range(domain: Domain) -> Interval:
    lo, hi = map(Evaluator(Region()).term, (domain.lower, domain.upper))
    if Region().compare(lo, hi) >= 0:
        raise LossError(f"The range {domain} is empty.")
    return Interval(lo, hi, domain.lower_closed, domain.upper_closed)


def lower(node: Node) -> Term:
    """A formula that `parse.shapes` has written entry by entry, as a term."""
    if isinstance(node.value, Fraction):
        return as_term(node.value)
    if node.op in ("symbol", "bound"):
        return _symbol(node).term
    if not node.args:
        return {"true": ONE, "false": ZERO}.get(node.op) or Evaluator(Region()).term(node)
    u, *others = args = [lower(arg) for arg in node.args]
    match node.op:
        case "stop_gradient":
            return u
        case "add" if node.value == POSITIONAL:
            return build("shift", *args)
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
            pairs = zip(args[:-2:2], args[1::2], strict=False)
            branches = [part for value, when in pairs for part in (_given(when, value), when)]
            return build("piecewise", *branches, args[-2])
        case "piecewise":
            raise LossError(f"{to_text(node, caret=True)[:60]} needs a case for everywhere else.")
    return build(node.op, *args, name=str(node.value or ""))


def _symbol(node: Node) -> Atom:
    """An index is named after its size."""
    return symbol(f"{to_text(node.args[0])}#{node.value}" if node.args else str(node.value))


def _given(when: Term, value: Term) -> Term:
    """The value where a mask holds. Libraries test a label twice, to pick and to ignore."""
    if not (when.atom and is_mask(when.atom)):
        return value
    known = {when.atom: ONE, opposite(when.atom).atom: ZERO}
    return replaced(value, lambda a: a.term if a.head in REDUCTIONS else known.get(a))


def _grouped(term: Term) -> Term:
    return build("group", term) if len(term.terms) > 1 else term


def _reduced(node: Node, mask: Term, body: Term) -> Term:
    head = {"max": "amax", "min": "amin"}.get(str(node.value), str(node.value))
    i = _symbol(node.args[0])
    if only_leaves_out(mask, i) or (head == "sum" and all(map(is_mask, mask.atoms()))):
        return over(head, i, mask, body)
    if head == "logsumexp":
        return log(over("sum", i, ONE, build("piecewise", exp(body), mask, ZERO)))
    neutral = {"sum": ZERO, "amax": MINUS_OO, "amin": OO}[head]
    return over(head, i, ONE, build("piecewise", body, mask, neutral))
