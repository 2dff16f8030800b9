"""The gradient and the Hessian piece by piece, as a person would write them."""

from collections.abc import Mapping
from dataclasses import dataclass

from symloss.algebra.display import has_closed_form, simplest, tidy, to_node
from symloss.formula.tree import TRUE, Node, apply, symbol
from symloss.pieces import Curve, Family
from symloss.pieces.conditions import describe, merge, same_term
from symloss.properties.finding import break_at
from symloss.terms import Atom, Term
from symloss.terms.budget import Undecided


@dataclass(frozen=True)
class Row:
    """One piece: its open interval, and its value, gradient and Hessian."""

    lo: Node
    hi: Node
    orders: tuple[Node, Node, Node]


@dataclass(frozen=True)
class Kink:
    """One-sided slopes that differ or are infinite. None is a slope that does not exist."""

    at: Node
    left: Node | None
    right: Node | None


@dataclass(frozen=True)
class Derivatives:
    """The pieces, for the parameters that satisfy `when`."""

    when: Node
    rows: tuple[Row, ...]
    kinks: tuple[Kink, ...]


def derivatives(family: Family) -> tuple[Derivatives, ...]:
    """The most general first. Empty if the pieces cannot be found or written."""
    curves = [(r, c) for r, c in family.cells if isinstance(c, Curve) and not c.period]
    writable = [(r, c) for r, c in curves if all(has_closed_form(j.at) for j in c.joints)]
    boxes = merge(sorted(writable, key=lambda cell: len(cell[0].fixed)), _agree)
    return tuple(
        Derivatives(describe(box.regions, family.allowed), _rows(box.answer), _kinks(box.answer))
        for box in boxes
    )


def piecewise(found: tuple[Derivatives, ...], variable: str, order: int) -> Node | None:
    """One formula for a derivative. At a joint it gives the piece on the right."""

    def chosen(branches: list[tuple[Node, Node]]) -> Node:
        kept = [
            b
            for b, after in zip(branches, [*branches[1:], None], strict=True)
            if not after or after[0] != b[0]
        ]
        flat = [node for branch in kept for node in branch]
        return flat[0] if flat[1] == TRUE else apply("piecewise", *flat)

    def along(rows: tuple[Row, ...]) -> Node:
        below = [apply("<", symbol(variable), row.hi) for row in rows[:-1]] + [TRUE]
        return chosen([(row.orders[order], when) for row, when in zip(rows, below, strict=True)])

    if not found:
        return None
    branches = [(along(case.rows), case.when) for case in found]
    if len(branches) == 1 and found[0].when == TRUE:
        return branches[0][0]
    return apply("piecewise", *(node for branch in branches for node in branch))


def _node(term: Term) -> Node:
    return to_node(tidy(term))


def _rows(curve: Curve) -> tuple[Row, ...]:
    return tuple(
        Row(
            _node(p.span.lo),
            _node(p.span.hi),
            (_node(p.term(0)), _node(p.term(1)), _node(p.term(2))),
        )
        for p in curve.pieces
    )


def _kinks(curve: Curve) -> tuple[Kink, ...]:
    kinks = []
    for joint in curve.joints[1:-1]:
        try:
            slopes = [
                to_node(simplest(s, curve.region.sign)) if s else None for s in joint.limits(1)
            ]
        except Undecided:
            continue  # The slopes depend on the parameters; `kinks` has the cases.
        try:
            kinked = bool(break_at(curve, joint, 1))
        except Undecided:
            kinked = True
        if kinked:
            kinks.append(Kink(_node(joint.at), *slopes))
    return tuple(kinks)


def _agree(general: Curve, special: Curve, values: Mapping[Atom, Term]) -> bool:
    """Whether the general pieces, of which some may shrink to nothing, give the special ones."""
    theirs = list(special.pieces)
    start = special.domain.lo
    for piece in general.pieces:
        if same_term(piece.span.hi, start, values):
            continue
        if not theirs or not same_term(piece.formula, theirs[0].formula, values):
            return False
        if same_term(piece.span.hi, theirs[0].span.hi, values):
            start = theirs.pop(0).span.hi
    return not theirs
