"""The sets on which a loss is convex, rises, falls, kinks, jumps and is least."""

from collections.abc import Callable, Iterable

from symloss.pieces import Curve, Joint
from symloss.properties.bounds import highest, peaks, unbounded
from symloss.properties.convexity import fault_at
from symloss.properties.finding import Finding, Template, break_at, compound, named
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval

EMPTY = "none"


def as_set(intervals: Iterable[Interval]) -> Template:
    parts = (
        each.lo if each.is_point else compound("interval", each.lo, each.hi, value=each.brackets)
        for each in intervals
    )
    return compound("union", *parts)


def _signed_intervals(
    curve: Curve, order: int, signs: tuple[int, ...], passes: Callable[[Joint], bool]
) -> list[Interval]:
    """The longest open intervals where a derivative has one of the signs, joined across joints."""
    intervals: list[Interval] = []
    for joint, piece in zip(curve.joints, curve.pieces, strict=False):
        for lo, hi, sign, _, obstacle in piece.chart(order):
            if sign is None:
                raise Undecided(f"the sign of {named(order)} is not known: {obstacle}")
            if sign in signs:
                joined = intervals and intervals[-1].hi is lo and passes(joint)
                intervals.append(Interval(intervals.pop().lo if joined else lo, hi))
    return intervals


def convex_on(curve: Curve) -> Finding:
    """The longest open intervals on which L is convex."""
    intervals = _signed_intervals(curve, 2, (0, 1), lambda joint: not fault_at(curve, joint))
    reason = "L'' >= 0 there, and the slope does not drop"
    return Finding(as_set(intervals), reason if intervals else "L'' <= 0 on each piece")


def monotone_on(curve: Curve, direction: int) -> Finding:
    intervals = _signed_intervals(
        curve, 1, (direction,), lambda joint: not break_at(curve, joint, 0)
    )
    slope = "L' > 0" if direction > 0 else "L' < 0"
    reason = f"{slope} there, but for isolated points" if intervals else f"{slope} nowhere"
    return Finding(as_set(intervals), reason)


def breaks(curve: Curve, order: int) -> Finding:
    """The joints at which a derivative is the first not to be continuous."""
    joints = [j for j in curve.joints if j.value and (order == 0 or (j.left and j.right))]
    intact = [j for j in joints if not any(break_at(curve, j, k) for k in range(order))]
    found = {j.at: reason for j in intact if (reason := break_at(curve, j, order))}
    otherwise = "the slope is continuous wherever L is" if order else "L is continuous"
    return Finding(as_set(Interval.point(p) for p in found), "; ".join(found.values()) or otherwise)


def minimisers(curve: Curve) -> Finding:
    """The points at which L takes its infimum."""
    intervals = lowest_points(curve)
    reason = "L takes its infimum there" if intervals else "L never reaches its infimum"
    return Finding(as_set(intervals), reason)


def lowest_points(curve: Curve) -> list[Interval]:
    region = curve.region
    if unbounded(curve, 0, (-1,)):
        return []
    _signed_intervals(curve, 1, (), lambda _: False)  # Raises unless every turning point is known.
    least = region.sorted(peak.value for peak in highest(curve, 0, (-1,)))[-1]
    found = [p for p in peaks(curve, 0, -1) if p.attained and region.compare(p.value, least) == 0]
    points = {peak.lo for peak in found if peak.lo is peak.hi}
    flats = {peak.lo: peak.hi for peak in found if peak.lo is not peak.hi}
    intervals: list[Interval] = []
    for lo in region.sorted([*points, *flats]):
        hi = flats.get(lo, lo)
        interval = Interval(lo, hi, lo in points, hi in points)
        if intervals and intervals[-1].hi is lo and lo in points:
            before = intervals.pop()
            interval = Interval(before.lo, hi, before.lo_closed, interval.hi_closed)
        intervals.append(interval)
    return intervals
