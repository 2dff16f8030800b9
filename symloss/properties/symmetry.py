"""Symmetry, and the two-sided and one-sided shapes of Nie et al. (2018)."""

from collections.abc import Callable
from functools import partial

from symloss.algebra.display import text
from symloss.pieces import Curve
from symloss.properties.bounds import lowest_sign
from symloss.properties.constancy import nonzero
from symloss.properties.finding import Finding, shown, towards
from symloss.properties.slopes import known, rises_and_falls
from symloss.prove.limits import side_sign
from symloss.prove.region import first_conclusive
from symloss.terms import MINUS_OO, ONE, OO, ZERO


def symmetric(curve: Curve) -> Finding:
    """The domain is symmetric about 0, and L(-x) = L(x)."""
    name = curve.x.name

    def decide() -> Finding:
        if not has_symmetric_domain(curve):
            return Finding(False, "the domain is not symmetric about 0")
        odd_part = curve.beyond(ZERO).minus(curve.mirrored().beyond(ZERO), ONE)
        if where := nonzero(odd_part):
            return Finding(False, f"L(-{name}) != L({name}) {where.reason}", where.witness)
        return Finding(True, f"L(-{name}) = L({name}) identically")

    searches: list[Callable[[], Finding | None]] = [decide, partial(_ends_differ, curve)]
    return curve.region.remember(
        (symmetric, curve, curve.region), lambda: first_conclusive(searches)
    )


def _ends_differ(curve: Curve) -> Finding | None:
    """The end pieces face each other however the joints lie, so this needs fewer cases."""
    first, last, name = curve.pieces[0], curve.pieces[-1], curve.x.name
    if curve.period or not has_symmetric_domain(curve):
        return None
    lower, upper = first.limit(-1), last.limit(1)
    if lower and upper and curve.region.compare(lower, upper):
        return Finding(
            False, f"L tends to {text(lower)} at one end, and {text(upper)} at the other"
        )
    if side_sign(last.formula - first.at(-curve.x.term), last.span, 1):
        return Finding(False, f"L(-{name}) != L({name}) {towards(last, 1)}")
    return None


def has_symmetric_domain(curve: Curve) -> bool:
    same_ends = (curve.values[0] is None) == (curve.values[-1] is None)
    return same_ends and curve.region.compare(-curve.domain.lo, curve.domain.hi) == 0


def sidedness(curve: Curve) -> Finding:
    """The first that holds of bilateral, unilateral and asymmetric, or else neither."""
    region, name = curve.region, curve.x.name
    lower, upper = limits = curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)
    if symmetric(curve).value:
        outwards = rises_and_falls(curve.beyond(ZERO))
        if fall := next((trend for trend in outwards if -1 in trend.stretch.seen), None):
            return Finding("neither", f"L is symmetric, but falls {fall.where(curve)}")
        if all(trend.stretch.sign == 0 for trend in known(outwards)):
            return Finding("neither", "L is constant")
        return Finding("bilateral", f"L is symmetric, and never falls as |{name}| grows")
    if curve.period:
        return Finding("neither", "L is periodic, and not symmetric")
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
