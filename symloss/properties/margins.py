"""What a loss of the margin z means for a classifier."""

from dataclasses import replace
from functools import partial

from symloss.algebra.display import text
from symloss.algebra.terms import ONE, ZERO, Term
from symloss.pieces import Curve, Piece
from symloss.properties.bounds import highest, lowest_sign, unbounded
from symloss.properties.constancy import constant_value
from symloss.properties.convexity import convex
from symloss.properties.finding import Finding, break_at
from symloss.prove.region import settled
from symloss.prove.zeros import zeros


def calibrated(curve: Curve) -> Finding:
    """For each class probability but 1/2, scores of the wrong sign cannot approach the least risk.

    This is the definition of Bartlett, Jordan and McAuliffe (2006), in which a score of 0 is wrong.
    """
    rules = (_by_convexity, _by_best_score, _by_wrong_side, _by_limits)
    return settled(partial(rule, curve) for rule in rules)


def bounds_zero_one(curve: Curve) -> Finding:
    """L(z) >= 1 for z < 0, and L(z) >= 0 elsewhere."""
    wrong_side = curve.mirrored().beyond(ZERO)
    if lowest_sign(replace(wrong_side, values=(None, *wrong_side.values[1:])), ONE) < 0:
        return Finding(False, "L < 1 at some negative margins")
    if lowest_sign(curve) < 0:
        return Finding(False, "L < 0 at some margins")
    return Finding(True, "L >= 1 at negative margins, and L >= 0 at the others")


def noise_tolerant(curve: Curve) -> Finding:
    """L(z) + L(-z) is constant, so flipping labels at random does not move the minimiser."""
    both = f"L({curve.x.name}) + L(-{curve.x.name})"
    ends = curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)
    if ends[0] and ends[1] and ends[0].is_infinite != ends[1].is_infinite:
        return Finding(False, f"{both} is unbounded")
    level = constant_value(_combined(curve, -ONE))
    return Finding(bool(level), f"{both} = {text(level)}" if level else f"{both} is not constant")


def _combined(curve: Curve, weight: Term) -> Curve:
    """L(-z) - weight * L(z), for z >= 0."""
    return curve.mirrored().beyond(ZERO).minus(curve.beyond(ZERO), weight)


def _slopes_at_zero(curve: Curve) -> list[Term | None]:
    place = curve.locate(ZERO)
    assert place
    return [place.at(ZERO, 1)] * 2 if isinstance(place, Piece) else place.limits(1)


def _by_convexity(curve: Curve) -> Finding | None:
    left, right = _slopes_at_zero(curve)
    if not convex(curve).value or not left or not right:
        return None
    if curve.region.compare(left, right):
        return Finding(False, "L is convex, but has a kink at 0")
    falls = curve.region.sign(left) < 0
    return Finding(falls, f"L is convex, and L'(0) = {text(left)}{' < 0' * falls}")


def _by_best_score(curve: Curve) -> Finding | None:
    """Where the class is certain, the risk is L itself."""
    wrong_side = curve.mirrored().beyond(ZERO)
    lows = [] if unbounded(wrong_side, 0, (-1,)) else highest(wrong_side, 0, (-1,))
    if not lows or any(lowest_sign(curve, -low.value) >= 0 for low in lows):
        return Finding(False, "no positive margin does better than the best margin <= 0")
    return None


def _by_wrong_side(curve: Curve) -> Finding | None:
    """A score does better than its negative, and some positive score does better than 0."""
    region, gap, (left, right) = curve.region, _combined(curve, ONE), _slopes_at_zero(curve)
    if any(break_at(curve, j, 0) for j in curve.joints[1:-1]) or unbounded(curve, 0, (-1,)):
        return None
    if not left or not right or left.is_infinite:
        return None
    if region.compare(right, ZERO) >= 0 or region.compare(right, left) > 0:
        return None
    # An infinite score must lose to its negative too, or else to a score of 0.
    ends, middle = (curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)), curve.value(ZERO)
    beaten = all(end and middle and region.order(end, middle) == 1 for end in ends)
    values = [*gap.values[1:-1], *([] if beaten else [gap.pieces[-1].limit(1)])]
    if all(value and region.compare(value, ZERO) > 0 for value in values) and all(
        [s.sign for s in p.chart(0)] == [1] and not zeros(p.formula, p.span) for p in gap.pieces
    ):
        return Finding(True, "L(-z) > L(z) for z > 0, L falls at 0, and z -> -oo is never best")
    return None


def _by_limits(curve: Curve) -> Finding | None:
    """The risk is a mix of L(z) + L(-z) and L(z), and an infinite score is best for both."""
    worst, best = curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)
    if not worst or not best or worst.is_infinite or best.is_infinite:
        return None
    wrong_side = curve.mirrored().beyond(ZERO)
    if lowest_sign(_combined(curve, -ONE), worst + best) >= 0 and lowest_sign(wrong_side, best) > 0:
        return Finding(True, "L(z) + L(-z) is least in the limit, where L is below all L(z <= 0)")
    return None
