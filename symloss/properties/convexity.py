"""Convex means: no jump, no drop in slope at a joint, and L'' never negative on a piece."""

from collections.abc import Callable
from functools import partial

from flint import fmpq

from symloss.algebra.balls import visible_sign
from symloss.algebra.calculus import in_kernels
from symloss.algebra.display import text
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.places import place
from symloss.properties.finding import Finding, at, break_at, over, spelled, towards
from symloss.properties.witness import above_chord, inside, point_with_sign, sought
from symloss.prove.inspection import sign_by_inspection
from symloss.prove.limits import side_sign
from symloss.prove.region import Span, first_found
from symloss.terms import Term, as_term
from symloss.terms.budget import Undecided, optional

_LONG = 60
_PROBE_SIZES = (fmpq(1), fmpq(2), fmpq(1, 2), fmpq(4), fmpq(1, 5), fmpq(10))
_PROBE_OFFSETS = [fmpq(0), *(side * size for size in _PROBE_SIZES for side in (1, -1))]


def convex(curve: Curve) -> Finding:
    """L(b) is never above the chord from a to c, for a < b < c in the domain."""

    def decide() -> Finding:
        searches = [partial(fault_at, curve, joint) for joint in curve.joints]
        searches += [partial(_concave_at_a_probe, curve, piece) for piece in curve.pieces]
        searches += [partial(_concave_on_a_stretch, curve, piece) for piece in curve.pieces]
        if curve.region.bounds:
            searches += [
                partial(_concave_at_an_end, p, side) for p in curve.pieces for side in (1, -1)
            ]
        return first_found(searches) or Finding(True, _why_convex(curve))

    return curve.region.remember((convex, curve, curve.region), decide)


def strictly_convex(curve: Curve) -> Finding:
    """L(b) is always below that chord."""

    def linear(piece: Piece) -> Finding | None:
        if piece.chart(2)[0].sign != 0:
            return None
        witness = sought(curve, lambda: inside(piece.span))
        return Finding(False, f"L is linear {place(piece.span)}", witness)

    def not_convex() -> Finding | None:
        found = convex(curve)
        return None if found.value else found._replace(reason=f"L is not convex: {found.reason}")

    searches: list[Callable[[], Finding | None]] = [not_convex]
    found = first_found(searches + [partial(linear, piece) for piece in curve.pieces[::-1]])
    return found or Finding(True, "L is convex, and L'' = 0 on no interval")


def fault_at(curve: Curve, joint: Joint) -> Finding | None:
    """Why L is not convex around a joint, if that is the joint's doing."""
    region, reason = curve.region, None
    if joint.left and joint.right:
        reason = break_at(curve, joint, 0)
        left, right = (None, None) if reason else joint.limits(1)
        if left and right and region.compare(left, right) > 0:
            reason = f"the slope drops from {text(left)} to {text(right)} {at(curve, joint.at)}"
    elif joint.value and (limit := joint.limits()[0]) and region.compare(joint.value, limit) < 0:
        # At an end of its domain a convex function may jump, but only upwards.
        reason = f"L drops to {text(joint.value)} {at(curve, joint.at)}"
    return _refuted(curve, reason, joint.at, curve.domain) if reason else None


def _concave_at_a_probe(curve: Curve, piece: Piece) -> Finding | None:
    """Charting a long L'' takes time, and one point or end where it is negative is proof enough."""
    if piece.term(2).size < _LONG:
        return None
    if curve.region.bounds:
        return first_found(partial(_concave_at_an_end, piece, side) for side in (1, -1))
    span, clearly = piece.span, piece.term(2) + fmpq(1, 10**6)
    for q in (span.point[curve.x] + step for step in _PROBE_OFFSETS):
        if (point := as_term(q)) in span and visible_sign(clearly, {curve.x: q}, 64) < 0:
            return _refuted(curve, f"L'' < 0 {at(curve, point)}", point, span)
    return None


def _concave_on_a_stretch(curve: Curve, piece: Piece) -> Finding | None:
    stretches = piece.chart(2)[::-1]  # An example on the right reads best.
    for stretch in sorted(stretches, key=lambda s: s.sign is None):
        if -1 in stretch.seen:
            span = piece.span.part(stretch.lo, stretch.hi)
            centre = sought(curve, lambda: _concave_point(piece, span))  # noqa: B023
            reason = f"{spelled(piece, 2)} < 0 {over(piece, stretch)}"
            return _refuted(curve, reason, centre[0], span) if centre else Finding(False, reason)
    for stretch in stretches:
        if stretch.sign is None:
            raise Undecided(f"the sign of L'' is not known: {stretch.obstacle}")
    return None


def _concave_point(piece: Piece, span: Span) -> tuple[Term, ...]:
    point = point_with_sign(piece.term(2), span, (-1,))
    return (point,) if point else ()


def _concave_at_an_end(piece: Piece, side: int) -> Finding | None:
    """With free parameters, one end can settle what the whole chart would need cases for."""
    with optional():
        if side_sign(piece.term(2), piece.span, side) < 0:
            return Finding(False, f"{spelled(piece, 2)} < 0 {towards(piece, side)}")
    return None


def _refuted(curve: Curve, reason: str, centre: Term, span: Span) -> Finding:
    return Finding(False, reason, sought(curve, lambda: above_chord(curve, centre, span)))


def _why_convex(curve: Curve) -> str:
    first, *others = curve.pieces
    flat = all(piece.chart(2)[0].sign == 0 for piece in curve.pieces)
    if others:
        pieces = "L is linear on each piece" if flat else "L'' >= 0 on each piece"
        return f"{pieces}, and the slope never drops at a joint"
    if flat:
        return "L is linear"
    bounds = curve.region.bounds | {curve.x: (first.span.lo, first.span.hi)}
    strict = sign_by_inspection(in_kernels(first.term(2)), bounds)
    return f"{spelled(first, 2)} {'>' if strict else '>='} 0 {place(first.span)}"
