"""The greatest a >= 0 for which exp(-a L) is concave, which sets the regret of online learning."""

from symloss.algebra.calculus import in_kernels
from symloss.algebra.factoring import factor
from symloss.pieces import Curve, Piece
from symloss.properties.bounds import Peak, highest
from symloss.properties.constancy import constant_value
from symloss.properties.convexity import convex
from symloss.properties.finding import ENDLESS, Finding, towards
from symloss.properties.slopes import known, rises_and_falls
from symloss.prove.region import Split
from symloss.prove.solve import solve
from symloss.terms import OO, ZERO
from symloss.terms.budget import Undecided

_RATIO = "L''/L'^2"


def exp_concavity(curve: Curve) -> Finding:
    """For a convex loss it is the infimum of L''/L'^2."""
    if curve.domain.lo.is_infinite and curve.domain.hi.is_infinite:
        if constant_value(curve):
            return Finding(OO, "L is constant")
        return Finding(ZERO, "on the whole line, only a constant is both positive and concave")
    if curve.period:
        raise Undecided(ENDLESS)
    if not convex(curve).value:
        return Finding(ZERO, "L is not convex")
    ratios = []
    for stretch, index in known(rises_and_falls(curve)):
        if index is not None and stretch.sign:
            piece = curve.pieces[index]
            ratio = factor(piece.term(2) / piece.term(1) ** 2).term
            ratios.append(Piece(piece.span.part(stretch.lo, stretch.hi), ratio))
    if not ratios:
        return Finding(OO, "L is constant inside its domain")
    for piece, side in ((piece, side) for piece in ratios for side in (-1, 1)):
        if piece.limit(side) is ZERO:
            return Finding(ZERO, f"{_RATIO} -> 0 {towards(piece, side)}")
    lows = {-low.value: low for piece in ratios for low in _lowest(piece)}
    least = curve.region.sorted(lows)[0]
    where = lows[least].where(curve)
    return Finding(least, f"L is convex, and this is the infimum of {_RATIO}, {where}")


def _lowest(ratio: Piece) -> list[Peak]:
    try:
        return highest(Curve((ratio,), (None, None)), 0, (-1,))
    except Split:
        # Cases would be found at length, and then have no value that can be written.
        if solve(in_kernels(ratio.term(1)), ratio.span) is None:
            raise Undecided(f"the infimum of {_RATIO} has no closed form") from None
        raise
