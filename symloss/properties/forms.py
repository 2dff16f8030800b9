"""What a loss looks like at the ends of its domain and at its minimum."""

from symloss.algebra.calculus import substitute
from symloss.algebra.factoring import coefficients_in, factor
from symloss.formula.tree import TRUE
from symloss.pieces import Curve, Joint, Piece
from symloss.properties.bounds import greatest, highest, located
from symloss.properties.convexity import convex
from symloss.properties.finding import Finding, at, break_at, compound, shown, towards
from symloss.properties.landmarks import EMPTY, lowest_points
from symloss.properties.symmetry import symmetric
from symloss.prove.limits import expansion, limit
from symloss.prove.scales import S, growth
from symloss.terms import ZERO, Atom, Term, exp, total
from symloss.terms.budget import optional

_MOST_TERMS = 6


def end_form(curve: Curve, side: int) -> Finding:
    piece = curve.pieces[-1 if side > 0 else 0]
    end, x = piece.span.end(side), curve.x.term
    form, error = _leading(piece, side)
    s = side * x if end.is_infinite else 1 / (side * (end - x))
    with optional():
        if end.is_infinite and symmetric(curve).value and not _is_even(form):
            s = Atom("abs", x).term
    return Finding(substitute(form, {S: s}), f"{error} {towards(piece, side)}")


def _is_even(form: Term) -> bool:
    powers = coefficients_in(form, S)
    return powers is not None and all(power % 2 == 0 for power in powers)


def form_at_minimum(curve: Curve) -> Finding:
    """The least value and the next term, if there is one minimiser."""
    lowest = lowest_points(curve)
    if len(lowest) != 1 or not lowest[0].is_point:
        return Finding(EMPTY, "L has several minimisers" if lowest else "L has no minimiser")
    point, x = lowest[0].lo, curve.x.term
    place = curve.locate(point)
    if isinstance(place, Piece):
        left, right = (Piece(span, place.formula) for span in place.span.cut([point]))
        place = Joint(point, None, left, right)
    assert place
    if break_at(curve, place, 0):
        return Finding(EMPTY, "L jumps at its minimiser")
    forms = {side: _leading(piece, side)[0] for piece, side in place.sides()}
    sided = [substitute(form, {S: 1 / (side * (point - x))}) for side, form in forms.items()]
    reason = f"these are the leading terms {at(curve, point)}"
    if len(sided) == 1 or factor(sided[0] - sided[1]).coefficient == 0:
        return Finding(sided[-1], reason)
    if forms[1] is forms[-1]:
        return Finding(substitute(forms[1], {S: 1 / Atom("abs", x - point).term}), reason)
    on_left = compound("<", x, point)
    return Finding(compound("piecewise", sided[0], on_left, sided[1], TRUE), reason)


def _leading(piece: Piece, side: int) -> tuple[Term, str]:
    """The terms that do not vanish, with one more if they are constant; and what is left out."""
    region = piece.span.region
    terms: list[tuple[Term, Term]] = []
    scales: list[Term] = []
    for count in range(1, _MOST_TERMS + 1):
        grows = bool(scales) and growth(scales[0], ZERO, region) > 0
        if grows and _rest_vanishes(piece, side, _sum(terms)):
            return _sum(terms), "L differs from this by terms that vanish"
        terms = expansion(piece.formula, piece.span, side, count)
        scales = [scale for scale, _ in terms]
        if len(terms) < count:
            return _sum(terms), "L equals this"
        if not grows and growth(scales[-1], ZERO, region) < 0:
            break
    return _sum(terms), "L differs from this by smaller terms"


def _rest_vanishes(piece: Piece, side: int, form: Term) -> bool:
    x, end = piece.span.x.term, piece.span.end(side)
    s = side * x if end.is_infinite else 1 / (side * (end - x))
    rest = limit(piece.formula - substitute(form, {S: s}), piece.span, side)
    return rest is not None and piece.span.region.compare(rest, ZERO) == 0


def _sum(terms: list[tuple[Term, Term]]) -> Term:
    return total(coefficient * exp(scale) for scale, coefficient in terms)


def redescending(curve: Curve) -> Finding:
    """L' is not zero throughout, and tends to 0 at each infinite end of the domain."""
    ends = [
        (p, s)
        for p, s in ((curve.pieces[0], -1), (curve.pieces[-1], 1))
        if p.span.end(s).is_infinite
    ]
    if not ends:
        return Finding(False, "the domain has no infinite end")
    for piece, side in ends:
        slope = piece.limit(side, 1)
        if slope is None or curve.region.compare(slope, ZERO):
            behaviour = f"-> {shown(slope)}" if slope else "has no limit"
            return Finding(False, f"L' {behaviour} {towards(piece, side)}")
    if all(piece.chart(1)[0].sign == 0 for piece in curve.pieces):
        return Finding(False, "L' = 0 on every piece")
    return Finding(True, "L' -> 0 at each infinite end, so gross errors lose their influence")


def strong_convexity(curve: Curve) -> Finding:
    """The greatest m >= 0 for which L - m x^2/2 is convex, or 0 if L is not convex."""
    if not convex(curve).value:
        return Finding(ZERO, "L is not convex")
    best = highest(curve, 2, (-1,))
    return Finding(-greatest(best), located(curve, best, "L''", -1))
