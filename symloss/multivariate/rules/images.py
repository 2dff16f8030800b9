"""The least and the greatest value of a function of one number, from the one-variable engine."""

from __future__ import annotations

from symloss.algebra.balls import accurate, exact, simplest_between
from symloss.algebra.budget import Undecided
from symloss.algebra.terms import OO, Term, as_term
from symloss.multivariate.indexed import KINKED
from symloss.multivariate.lines import T
from symloss.multivariate.problem import Range
from symloss.multivariate.rules.intervals import End
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.properties.bounds import greatest, highest
from symloss.prove.periods import period
from symloss.prove.region import Span


@remembered
def image(setting: Setting, function: Term, span: Range, side: int) -> End:
    """The exact supremum or infimum of a function of `T` on a range, and whether it is taken."""

    def settled(curve: Curve) -> End:
        value, closed = extreme(curve, side)
        if (rivals := (side * value).atom) and rivals.head == "max" and rivals.symbols:
            return side * curve.region.sorted(rivals.args)[-1], closed
        return value, closed

    found = setting.ask(function, one_period(setting, function, span), settled)
    if len({value for value, _ in found}) > 1:
        raise Undecided("a bound changes its form with the sizes")
    return found[0][0], any(closed for _, closed in found)


def extreme(curve: Curve, side: int) -> End:
    if any(side in piece.escapes(way) for piece in curve.pieces for way in (-1, 1)):
        return side * OO, False
    peaks = highest(curve, 0, (side,))
    return side * greatest(peaks), any(peak.attained for peak in peaks)


def one_period(setting: Setting, function: Term, span: Range) -> Range:
    """A wave does all that it does in its first period, and later turns may be too many to list."""
    heads = {atom.head for atom in function.all_atoms()}
    if span.lo.is_infinite or not heads.isdisjoint(KINKED) or heads.isdisjoint(("sin", "cos")):
        return span
    length = period(function, Span(T, span.lo, span.hi, setting.region))
    if length is None or setting.compare(span.lo + length, span.hi) >= 0:
        return span
    return span._replace(hi=span.lo + length, hi_closed=True)


def outwards(bound: End, side: int) -> End:
    """A number with no closed form is rounded away from the range."""
    if all(atom.head not in ("root", "max") for atom in bound[0].all_atoms()):
        return bound
    if bound[0].symbols:
        raise Undecided("a bound has no closed form")
    value = exact(accurate(bound[0]))
    beyond = sorted(value + side * abs(value) / k for k in (1000, 10_000))
    return as_term(simplest_between(*beyond)), False
