"""The sets on which a loss is convex, rises, falls, kinks, jumps and is least."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from symloss.algebra.budget import Undecided
from symloss.algebra.terms import Term
from symloss.pieces import Curve, Joint
from symloss.properties.bounds import highest, peaks, unbounded
from symloss.properties.convexity import fault_at
from symloss.properties.finding import Finding, Template, break_at, compound, named

EMPTY = "none"


class Run(NamedTuple):
    """An interval, which is a point if its ends are the same."""

    lo: Term
    hi: Term
    closed: tuple[bool, bool] = (False, False)


def as_set(runs: Iterable[Run]) -> Template:
    def interval(run: Run) -> Template:
        brackets = ("[" if run.closed[0] else "(") + ("]" if run.closed[1] else ")")
        return compound("interval", run.lo, run.hi, value=brackets)

    return compound("union", *(run.lo if run.lo is run.hi else interval(run) for run in runs))


def stretches(
    curve: Curve, order: int, signs: tuple[int, ...], passes: Callable[[Joint], bool]
) -> list[Run]:
    """The longest open intervals where a derivative has one of the signs, joined across joints."""
    runs: list[Run] = []
    for joint, piece in zip(curve.joints, curve.pieces, strict=False):
        for lo, hi, sign, _, obstacle in piece.chart(order):
            if sign is None:
                raise Undecided(f"the sign of {named(order)} is not known: {obstacle}")
            if sign in signs:
                joined = runs and runs[-1].hi is lo and passes(joint)
                runs.append(Run(runs.pop().lo if joined else lo, hi))
    return runs


def convex_on(curve: Curve) -> Finding:
    """The longest open intervals on which L is convex."""
    runs = stretches(curve, 2, (0, 1), lambda joint: not fault_at(curve, joint))
    reason = "L'' >= 0 there, and the slope does not drop"
    return Finding(as_set(runs), reason if runs else "L'' <= 0 on each piece")


def monotone_on(curve: Curve, direction: int) -> Finding:
    runs = stretches(curve, 1, (direction,), lambda joint: not break_at(curve, joint, 0))
    slope = f"L' {'<>'[direction > 0]} 0"
    reason = f"{slope} there, but for isolated points" if runs else f"{slope} nowhere"
    return Finding(as_set(runs), reason)


def breaks(curve: Curve, order: int) -> Finding:
    """The joints at which a derivative is the first not to be continuous."""
    joints = [j for j in curve.joints if j.value and (order == 0 or (j.left and j.right))]
    intact = [j for j in joints if not any(break_at(curve, j, k) for k in range(order))]
    found = {j.at: reason for j in intact if (reason := break_at(curve, j, order))}
    otherwise = "the slope is continuous wherever L is" if order else "L is continuous"
    return Finding(as_set(Run(p, p) for p in found), "; ".join(found.values()) or otherwise)


def minimisers(curve: Curve) -> Finding:
    """The points at which L takes its infimum."""
    runs = lowest_points(curve)
    return Finding(
        as_set(runs), f"L {'takes' if runs else 'never reaches'} its infimum{' there' * bool(runs)}"
    )


def lowest_points(curve: Curve) -> list[Run]:
    region = curve.region
    if unbounded(curve, 0, (-1,)):
        return []
    stretches(curve, 1, (), lambda _: False)  # Raises unless every turning point is known.
    least = region.sorted(peak.value for peak in highest(curve, 0, (-1,)))[-1]
    found = [p for p in peaks(curve, 0, -1) if p.attained and region.compare(p.value, least) == 0]
    points = {peak.lo for peak in found if peak.lo is peak.hi}
    flats = {peak.lo: peak.hi for peak in found if peak.lo is not peak.hi}
    runs: list[Run] = []
    for lo in region.sorted([*points, *flats]):
        hi = flats.get(lo, lo)
        run = Run(lo, hi, (lo in points, hi in points))
        if runs and runs[-1].hi is lo and lo in points:
            before = runs.pop()
            run = Run(before.lo, hi, (before.closed[0], run.closed[1]))
        runs.append(run)
    return runs
