"""Whether a curve is zero, or constant, throughout."""

from functools import partial

from symloss.algebra.factoring import factor
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.places import place
from symloss.properties.finding import Finding, at
from symloss.properties.witness import point_with_sign, sought
from symloss.prove.chart import is_zero
from symloss.prove.limits import side_sign
from symloss.prove.region import first_found
from symloss.terms import Term
from symloss.terms.budget import Undecided


def nonzero(curve: Curve) -> Finding | None:
    """Where a curve is not zero. None if it is zero throughout."""

    def on_piece(piece: Piece) -> Finding | None:
        f, span = piece.formula, piece.span
        if is_zero(f, span):
            return None
        if point := sought(curve, lambda: tuple(filter(None, [point_with_sign(f, span, (-1, 1))]))):
            return Finding(True, at(curve, point[0]), point)
        if first_found(partial(side_sign, f, span, side) for side in (-1, 1)):
            where = place(span).replace("for", "at points with").replace("everywhere", "in general")
            return Finding(True, where)
        return None

    def at_joint(joint: Joint) -> Finding | None:
        if joint.value and curve.region.sign(joint.value):
            return Finding(True, at(curve, joint.at), sought(curve, lambda: (joint.at,)))
        return None

    on_pieces = [partial(on_piece, piece) for piece in curve.pieces]
    return first_found([*on_pieces, *(partial(at_joint, joint) for joint in curve.joints)])


def constant_value(curve: Curve) -> Term | None:
    """The one value of a curve, or None if it has several."""
    slopes = Curve(
        tuple(Piece(p.span, p.term(1)) for p in curve.pieces), (None,) * len(curve.values)
    )
    if nonzero(slopes):
        return None
    levels = [*filter(None, curve.values), *(piece.limit(-1) for piece in curve.pieces)]
    if None in levels:
        raise Undecided("a constant could not be evaluated")
    distinct = curve.region.sorted(filter(None, levels))
    return factor(distinct[0]).term if len(distinct) == 1 else None
