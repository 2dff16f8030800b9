"""The least and the greatest value of a function of one number, from the one-variable prover."""

from __future__ import annotations

from symloss.algebra.balls import accurate, exact, simplest_between
from symloss.multivariate.building import replaced
from symloss.multivariate.indexed import KINKED
from symloss.multivariate.lines import T
from symloss.multivariate.proof_context import ProofContext, once_per_context, undefined_as_unknown
from symloss.multivariate.rules.intervals import End, end
from symloss.pieces import Curve
from symloss.pieces.from_terms import curve_of
from symloss.properties.bounds import greatest, highest
from symloss.prove.periods import period
from symloss.prove.region import Region, Span
from symloss.terms import MINUS_OO, OO, Term, as_term
from symloss.terms.budget import Undecided, allowance, optional, remembered
from symloss.terms.interval import Interval

_TREND_BUDGET = 20_000


@once_per_context
def image(context: ProofContext, function: Term, span: Interval, side: int) -> End:
    """The exact supremum or infimum of a function of `T` on a range, and whether it is taken."""

    def on_curve(curve: Curve) -> End:
        value, closed = extreme(curve, side)
        if (
            (undecided_max := (side * value).atom)
            and undecided_max.head == "max"
            and undecided_max.symbols
        ):
            return side * curve.region.sorted(undecided_max.args)[-1], closed
        return value, closed

    if trend := steady_trend(function):
        edge, closed = end(span, side * trend)
        if not edge.is_infinite:
            return replaced(function, {T: edge}.get), closed
    found = context.ask(function, one_period(context, function, span), on_curve)
    if len({value for value, _ in found}) > 1:
        raise Undecided("a bound changes its form with the sizes")
    return found[0][0], any(closed for _, closed in found)


@remembered
def steady_trend(function: Term) -> int:
    """1 or -1 if a function with no parameters rises or falls on the whole line. Otherwise 0.

    That is found once, where the prover would compare the ends of each range anew.
    """
    heads = {atom.head for atom in function.all_atoms()}
    if function.symbols == {T} and heads <= {"symbol", "group", "exp", "log"}:
        with optional(), allowance(_TREND_BUDGET), undefined_as_unknown():
            curve = curve_of(function, T, Interval(), Region())
            is_whole = (curve.domain.lo, curve.domain.hi) == (MINUS_OO, OO) and not curve.pieces[1:]
            if is_whole and len(stretches := list(curve.pieces[0].chart(1))) == 1:
                return stretches[0].sign or 0
    return 0


def extreme(curve: Curve, side: int) -> End:
    if any(side in piece.escapes(way) for piece in curve.pieces for way in (-1, 1)):
        return side * OO, False
    peaks = highest(curve, 0, (side,))
    return side * greatest(peaks), any(peak.attained for peak in peaks)


def one_period(context: ProofContext, function: Term, span: Interval) -> Interval:
    """The span, cut down to one period of a periodic function, whose zeros may be too many."""
    heads = {atom.head for atom in function.all_atoms()}
    if span.lo.is_infinite or not heads.isdisjoint(KINKED) or heads.isdisjoint(("sin", "cos")):
        return span
    length = period(function, Span(T, span.lo, span.hi, context.region))
    if length is None or context.compare(span.lo + length, span.hi) >= 0:
        return span
    return span._replace(hi=span.lo + length, hi_closed=True)


def outwards(bound: End, side: int) -> End:
    """An end of a range, rounded outwards if it has no closed form."""
    if all(atom.head not in ("root", "max") for atom in bound[0].all_atoms()):
        return bound
    if bound[0].symbols:
        raise Undecided("a bound has no closed form")
    value = exact(accurate(bound[0]))
    beyond = sorted(value + side * abs(value) / k for k in (1000, 10_000))
    return as_term(simplest_between(*beyond)), False
