"""Where a loss rises and falls."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from symloss.algebra.display import text
from symloss.pieces import Curve
from symloss.properties.convexity import convex
from symloss.properties.finding import Finding, at, over
from symloss.properties.witness import Points, around, inside, peak, sought
from symloss.prove.chart import Stretch, samples
from symloss.prove.region import first_conclusive
from symloss.prove.series import Oscillating
from symloss.terms import Term, as_term
from symloss.terms.budget import Undecided


class Trend(NamedTuple):
    """A stretch of one piece, or a jump into or out of a joint, whose ends are then the same."""

    stretch: Stretch
    piece: int | None

    def where(self, curve: Curve) -> str:
        if self.piece is None:
            return at(curve, self.stretch.lo)
        return over(curve.pieces[self.piece], self.stretch)


def rises_and_falls(curve: Curve) -> list[Trend]:
    """From left to right. The sign is the direction."""

    def jump(point: Term, start: Term | None, stop: Term | None) -> list[Trend]:
        if start is None or stop is None:
            return [Trend(Stretch(point, point, None, (), Oscillating()), None)]
        sign = curve.region.compare(stop, start)
        return [Trend(Stretch(point, point, sign, (sign,)), None)] if sign else []

    found = []
    for index, joint in enumerate(curve.joints):
        if joint.left and joint.value:
            found += jump(joint.at, joint.left.limit(1), joint.value)
        if joint.right and joint.value:
            found += jump(joint.at, joint.value, joint.right.limit(-1))
        if joint.right:
            found += [Trend(stretch, index) for stretch in joint.right.chart(1)]
    return found


def known(found: list[Trend]) -> list[Trend]:
    for trend in found:
        if trend.stretch.sign is None:
            raise Undecided(f"the sign of L' is not known: {trend.stretch.obstacle}")
    return found


def quasiconvex(curve: Curve) -> Finding:
    """L(b) is never above both L(a) and L(c), for a < b < c in the domain."""

    def from_convexity() -> Finding | None:
        return Finding(True, "L is convex") if convex(curve).value else None

    def from_trends() -> Finding:
        found = rises_and_falls(curve)
        for among in ([trend for trend in found if trend.stretch.sign], found):
            rise = None
            for trend, sign in ((m, sign) for m in among for sign in m.stretch.seen):
                if sign > 0:
                    rise = trend
                elif sign < 0 and rise:
                    reason = f"L rises {rise.where(curve)}, and then falls {trend.where(curve)}"
                    return Finding(False, reason, _peak_between(curve, rise, trend))
        return Finding(True, _valley(curve, known(found)))

    return first_conclusive([from_trends, from_convexity])


def _valley(curve: Curve, found: list[Trend]) -> str:
    falls = [trend for trend in found if trend.stretch.sign == -1]
    rises = any(trend.stretch.sign == 1 for trend in found)
    if falls and rises:
        turn = f"{curve.x.name} = {text(falls[-1].stretch.hi)}"
        return f"L never rises before {turn}, and never falls after it"
    return "L never rises" if falls else "L never falls" if rises else "L is constant"


def _peak_between(curve: Curve, rise: Trend, fall: Trend) -> Points:
    def points(trend: Trend) -> Iterator[list[Term]]:
        lo, hi, sign, *_ = trend.stretch
        span = curve.domain.part(lo, hi)
        if trend.piece is None:
            yield from islice(around(lo, curve.domain), 1, None, 2)
        elif sign is None:
            yield [as_term(q) for q in sorted(samples(span), key=lambda q: q.height_bits())[:16]]
        else:
            yield from [list(inside(span))] * 16

    rounds = (a + b for a, b in zip(points(rise), points(fall), strict=False))
    return sought(curve, lambda: peak(curve, rounds))
