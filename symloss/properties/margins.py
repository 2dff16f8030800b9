"""What a loss of the margin z means for a classifier."""

from dataclasses import replace

from symloss.algebra.display import text
from symloss.pieces import Curve
from symloss.properties.bounds import lowest_sign
from symloss.properties.constancy import constant_value
from symloss.properties.finding import Finding
from symloss.terms import ONE, ZERO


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
    level = constant_value(curve.mirrored().beyond(ZERO).minus(curve.beyond(ZERO), -ONE))
    return Finding(bool(level), f"{both} = {text(level)}" if level else f"{both} is not constant")
