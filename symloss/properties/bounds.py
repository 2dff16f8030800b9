"""Limits and extremes. An extreme lies at a joint, at an end, or at a turning point."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from symloss.algebra.display import text
from symloss.pieces import Curve, Piece
from symloss.pieces.places import place
from symloss.properties.constancy import constant_value
from symloss.properties.finding import Finding, at, break_at, named, towards
from symloss.prove.chart import Stretch, chart
from symloss.prove.periods import period
from symloss.prove.region import first_found
from symloss.terms import OO, ZERO, Atom, Term
from symloss.terms.budget import Undecided, optional


class Peak(NamedTuple):
    """A value that may be the greatest, and the points (lo to hi) where it is taken or neared."""

    value: Term
    lo: Term
    hi: Term
    attained: bool

    def where(self, curve: Curve) -> str:
        if self.lo is not self.hi:
            return place(curve.domain.part(self.lo, self.hi))
        return at(curve, self.lo) if self.attained else f"as {curve.x.name} -> {text(self.lo)}"


def end_limit(curve: Curve, side: int, order: int = 0) -> Finding:
    piece = curve.pieces[-1 if side > 0 else 0]
    if curve.period:
        if constant := constant_value(curve):
            return Finding(constant, "L is constant")
        return Finding("none", f"L repeats with period {text(curve.period)}")
    if (value := piece.limit(side, order)) is None:
        return Finding("none", f"{named(order)} keeps oscillating {towards(piece, side)}")
    return Finding(value, f"{named(order)} -> {text(value)} {towards(piece, side)}")


def bounded(curve: Curve) -> Finding:
    """The supremum is finite."""
    if reason := unbounded(curve, 0, (1,)):
        return Finding(False, reason)
    with optional():
        limits = curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)
        if all(limit and not limit.is_infinite for limit in limits) and not curve.period:
            return Finding(True, "L has a finite limit at both ends, and no pole between them")
    return Finding(True, "L is bounded above near each end and each joint")


def extreme(curve: Curve, direction: int) -> Finding:
    if reason := unbounded(curve, 0, (direction,)):
        return Finding(direction * OO, reason)
    best = highest(curve, 0, (direction,))
    return Finding(direction * greatest(best), located(curve, best, "L", direction))


def bounded_influence(curve: Curve) -> Finding:
    """The Lipschitz constant is finite, which can be known where its value is not."""
    reason = _why_not_lipschitz(curve, 1)
    return Finding(not reason, reason or "L is continuous, and L' is bounded")


def _why_not_lipschitz(curve: Curve, order: int) -> str | None:
    breaks = [
        partial(break_at, curve, joint, k)
        for k in range(order)
        for joint in curve.joints
        if joint.value and (k == 0 or (joint.left and joint.right))
    ]
    return first_found([*breaks, partial(unbounded, curve, order, (1, -1))])


def lipschitz(curve: Curve, order: int = 1) -> Finding:
    """The least K with |L(a) - L(b)| <= K |a - b|, or the same for a derivative."""
    if reason := _why_not_lipschitz(curve, order):
        return Finding(OO, reason)
    best = highest(curve, order, (1, -1))
    return Finding(greatest(best), located(curve, best, f"|{named(order)}|", 1))


def located(curve: Curve, best: list[Peak], subject: str, direction: int) -> str:
    where = " or ".join(peak.where(curve) for peak in best)
    if best[0].attained:
        return f"{subject} is {'greatest' if direction > 0 else 'least'} {where}"
    return f"{subject} approaches its {'supremum' if direction > 0 else 'infimum'} {where}"


def unbounded(curve: Curve, order: int, directions: tuple[int, ...]) -> str | None:
    """Where a derivative grows without bound in one of the directions, if it does."""

    def check(piece: Piece, side: int) -> str | None:
        if not (found := piece.escapes(side, order)) & set(directions):
            return None
        if len(found) == 2:
            return f"{named(order)} swings without bound {towards(piece, side)}"
        return f"{named(order)} -> {text(max(found) * OO)} {towards(piece, side)}"

    return first_found(partial(check, p, side) for p in reversed(curve.pieces) for side in (1, -1))


def greatest(peaks: list[Peak]) -> Term:
    values = sorted((peak.value for peak in peaks), key=lambda value: (value.size, value.key))
    return values[0] if len(values) == 1 else Atom("max", *values).term


def highest(curve: Curve, order: int, directions: tuple[int, ...]) -> list[Peak]:
    """The peaks of a bounded derivative, times each direction, that no other is known to match."""
    best: list[Peak] = []
    found = [peak for direction in directions[::-1] for peak in peaks(curve, order, direction)]
    found.reverse()  # Of equal peaks, one on the right reads best.
    for peak in sorted(found, key=lambda p: (p.lo is p.hi, not p.attained)):
        orders = [curve.region.order(peak.value, other.value) for other in best]
        if 0 not in orders and -1 not in orders:
            best = [other for other, o in zip(best, orders, strict=True) if o is None] + [peak]
    for piece in curve.pieces:
        for stretch in piece.chart(order + 1):
            if stretch.sign is None:
                _check_below(piece, order, directions, stretch, best)
    return best


def peaks(curve: Curve, order: int, direction: int) -> Iterator[Peak]:
    """The local maxima of direction times a derivative, on the stretches that are known."""
    if order == 0:
        yield from (Peak(direction * j.value, j.at, j.at, True) for j in curve.joints if j.value)
    for piece in curve.pieces:
        for lo, hi, sign, *_ in piece.chart(order + 1):
            for side, point in ((-1, lo), (1, hi)):
                if sign is None or sign * direction == side or (sign == 0 and side > 0):
                    inner = point is not piece.span.end(side)
                    value = piece.at(point, order) if inner else piece.limit(side, order)
                    if value and not value.is_infinite:
                        start = lo if sign == 0 else point
                        yield Peak(direction * value, start, point, inner or sign == 0)


def _check_below(
    piece: Piece, order: int, directions: tuple[int, ...], stretch: Stretch, best: list[Peak]
) -> None:
    """Where the turning points are unknown, show that nothing rises above the best peak."""
    f, span = piece.term(order), piece.span.part(stretch.lo, stretch.hi)
    window = [s for s in piece.chart(order + 1) if s.sign is not None]
    length = period(f, span) if window else None
    if length and span.region.order(window[-1].hi - window[0].lo, length) == 1:
        return
    for direction in directions:
        gaps = (chart(peak.value - direction * f, span) for peak in best)
        if not any(all(part.sign in (0, 1) for part in gap) for gap in gaps):
            raise Undecided(f"the sign of {named(order + 1)} is not known: {stretch.obstacle}")


def lowest_sign(curve: Curve, level: Term = ZERO) -> int:
    """The sign of the infimum minus a finite level."""
    if unbounded(curve, 0, (-1,)):
        return -1
    return min(curve.region.compare(-peak.value, level) for peak in highest(curve, 0, (-1,)))
