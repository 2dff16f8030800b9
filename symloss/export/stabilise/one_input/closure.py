"""Limits at a closed end of a parameter's range, such as y log(y) at y = 0."""

from contextlib import suppress
from itertools import product

from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.terms import Term
from symloss.errors import LossError
from symloss.model import Loss
from symloss.pieces import Curve, Piece, family
from symloss.pieces.conditions import Box, merge
from symloss.prove.limits import limit
from symloss.prove.region import Region, Span

_BUDGET = 300_000


def limit_boxes(loss: Loss) -> list[Box[Curve]]:
    """The limiting curve at each allowed end of a range where the formula has no value."""
    cells = family(loss).cells
    boxes: list[Box[Curve]] = []
    curves = [found for _, found in cells if isinstance(found, Curve) and not found.period]
    for edge in (region for region, found in cells if isinstance(found, LossError)):
        neighbours = [
            (curve, Span(p, *ends, edge), side)
            for curve, side in product(curves, (-1, 1))
            for p, ends in curve.region.bounds.items()
            if edge.fixed == curve.region.fixed | {p: ends[side > 0]}
            and curve.region.bounds == edge.bounds | {p: ends}
        ]
        if len(neighbours) == 1:
            with suppress(Undecided, ZeroDivisionError), allowance(_BUDGET):
                boxes += merge([(edge, _limiting(*neighbours[0]))], lambda *_: False)
    return boxes


def _limiting(curve: Curve, along: Span, side: int) -> Curve:
    """The curve as a parameter nears one end of a span, whose region is that end."""
    edge = along.region

    def finite_limit(term: Term, region: Region) -> Term:
        found = limit(term, Span(along.x, along.lo, along.hi, region), side)
        if found is None or found.is_infinite:
            raise Undecided("there is no finite limit")
        return found

    if any(along.x in joint.at.symbols for joint in curve.joints):
        raise Undecided("a joint moves with the parameter")
    pieces = []
    for piece in curve.pieces:
        x, lo, hi = curve.x, piece.span.lo, piece.span.hi
        inside = Region(edge.bounds | {x: (lo, hi)})
        pieces.append(Piece(Span(x, lo, hi, edge), finite_limit(piece.formula, inside)))
    values = (value and finite_limit(value, Region(edge.bounds)) for value in curve.values)
    return Curve(tuple(pieces), tuple(values))
