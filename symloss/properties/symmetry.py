"""Symmetry, and the two-sided and one-sided shapes of Nie et al. (2018)."""

from functools import partial

from symloss.algebra.display import text
from symloss.algebra.terms import MINUS_OO, ONE, OO, ZERO
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.places import place
from symloss.properties.bounds import lowest_sign
from symloss.properties.finding import Finding, at, shown, towards
from symloss.properties.slopes import known, moves
from symloss.properties.witness import point_with_sign, sought
from symloss.prove.chart import is_zero
from symloss.prove.limits import side_sign
from symloss.prove.region import first_found


def symmetric(curve: Curve) -> Finding:
    """The domain is symmetric about 0, and L(-x) = L(x)."""
    name = curve.x.name

    def decide() -> Finding:
        if not mirrors(curve):
            return Finding(False, "the domain is not symmetric about 0")
        first, last = curve.pieces[0], curve.pieces[-1]
        start = curve.pieces[-1].span.lo if len(curve.pieces) > 1 else ZERO
        outer = Piece(last.span.part(start, last.span.hi), last.formula - first.at(-curve.x.term))

        def anywhere() -> Finding | None:
            odd_part = curve.beyond(ZERO).minus(curve.mirrored().beyond(ZERO), ONE)
            where = nonzero(odd_part)
            return where and Finding(
                False, f"L(-{name}) != L({name}) {where.reason}", where.witness
            )

        def far_out() -> Finding | None:
            ends = first.limit(-1), last.limit(1)
            if ends[0] and ends[1] and curve.region.compare(*ends):
                return Finding(
                    False,
                    f"L tends to {text(ends[0])} at one end, and {text(ends[1])} at the other",
                )
            if side_sign(outer.formula, outer.span, 1):
                return Finding(False, f"L(-{name}) != L({name}) {towards(last, 1)}")
            return None

        return first_found([anywhere, far_out]) or Finding(
            True, f"L(-{name}) = L({name}) identically"
        )

    return curve.region.remember((symmetric, curve, curve.region), decide)


def mirrors(curve: Curve) -> bool:
    same_ends = (curve.values[0] is None) == (curve.values[-1] is None)
    return same_ends and curve.region.compare(-curve.domain.lo, curve.domain.hi) == 0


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


def sidedness(curve: Curve) -> Finding:
    """The first that holds of bilateral, unilateral and asymmetric, or else neither."""
    region, name = curve.region, curve.x.name
    lower, upper = limits = curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)
    if symmetric(curve).value:
        outwards = moves(curve.beyond(ZERO))
        if fall := next((move for move in outwards if -1 in move.stretch.seen), None):
            return Finding("neither", f"L is symmetric, but falls {fall.where(curve)}")
        if all(move.stretch.sign == 0 for move in known(outwards)):
            return Finding("neither", "L is constant")
        return Finding("bilateral", f"L is symmetric, and never falls as |{name}| grows")
    ends = f"its limits are {shown(lower)} and {shown(upper)}"
    if lower is None or upper is None:
        return Finding("neither", "L is not symmetric, and has no limit at one end")
    if OO not in limits or lower is not upper:
        signs = sorted(region.compare(limit, ZERO) for limit in (lower, upper))
        if signs == [0, 1] and lowest_sign(curve) >= 0:
            return Finding("unilateral", f"L >= 0, and {ends}")
    finite = (limit for limit in (lower, upper) if limit is not OO)
    if all(limit is not MINUS_OO and lowest_sign(curve, limit) < 0 for limit in finite):
        return Finding("asymmetric", f"L is not symmetric, and {ends}, both above its infimum")
    return Finding("neither", f"L is not symmetric, and {ends}, one of which is its infimum")
