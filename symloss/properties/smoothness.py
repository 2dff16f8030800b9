"""How many continuous derivatives a loss has. Pieces are analytic, so only the joints matter."""

from functools import partial
from typing import NamedTuple

from symloss.algebra.balls import accurate, exact
from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import in_kernels
from symloss.algebra.display import text
from symloss.algebra.terms import OO, ZERO, Atom, Exponent, Term, as_term, collect, log, total
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.places import place
from symloss.properties.finding import Finding, Phrase, at, break_at, named
from symloss.prove.chart import is_zero
from symloss.prove.limits import escapes, expansion, limit
from symloss.prove.region import Region, first_found
from symloss.prove.scales import LOG_S, S, as_powers, fastest, growth

_MOST_TERMS = 8
_MOST_CASES = 6


class _Break(NamedTuple):
    """The sides first differ by about |x - a|^power, so ceiling(power) - 1 derivatives exist."""

    power: Term
    joint: Joint
    unless_even: bool = False  # Nothing differs but c*|x - a|^power.


def smoothness(curve: Curve) -> Finding:
    """The largest k with L in C^k inside the domain."""
    joints, region = curve.joints[1:-1], curve.region
    if not joints:
        return Finding(OO, f"L is analytic {place(curve.domain)}")
    oscillates = any(_oscillates(piece, side) for joint in joints for piece, side in joint.sides())
    for order in range(_MOST_CASES + 1 if oscillates else 3):
        searches = (partial(_break, curve, joint, order) for joint in reversed(joints))
        if finding := first_found(searches):
            return finding
    if oscillates:
        raise Undecided("L oscillates ever faster at a joint")
    breaks = list(filter(None, (_first_difference(joint, region) for joint in reversed(joints))))
    if not breaks:
        return Finding(OO, "all derivatives agree on the two sides of each joint")
    worst = breaks[0]
    for other in breaks[1:]:
        worst = other if region.compare(other.power, worst.power) < 0 else worst
    where, power = at(curve, worst.joint.at), worst.power
    if (count := _derivatives_below(power, region)) is not None:
        return Finding(count, f"{named(count + 1)} is the first derivative to break, {where}")
    reason = f"L has a term of order {text(power)} {where} that is not a polynomial's"
    if not worst.unless_even:
        return Finding(Phrase("ceiling({}) - 1", (power,)), reason)
    if len(breaks) > 1:
        raise Undecided("the answer changes at every even exponent")
    template = "Piecewise((oo, Eq(Mod({}, 2), 0)), (ceiling({}) - 1, True))"
    return Finding(Phrase(template, (power, power)), f"{reason}, unless that is even")


def _break(curve: Curve, joint: Joint, order: int) -> Finding | None:
    reason = break_at(curve, joint, order)
    plain = not joint.at.symbols and not curve.region.bounds and not curve.region.fixed
    return Finding(order - 1, reason, (joint.at,) * plain) if reason else None


def _oscillates(piece: Piece, side: int) -> bool:
    waves = (a for a in piece.formula.all_atoms() if a.head in ("sin", "cos"))
    return any(escapes(wave.arg, piece.span, side) for wave in waves)


def _derivatives_below(power: Term, region: Region, insist: bool = False) -> int | None:
    """ceiling(power) - 1. None if that takes too many values in the region."""
    if power.symbols and not insist and region.order(power, as_term(_MOST_CASES)) != -1:
        return None
    start = 0 if power.symbols else int(exact(accurate(power)).floor()) - 1
    for whole in range(start, start + _MOST_CASES + 1):
        if region.compare(power, as_term(whole)) <= 0:
            return whole - 1
    raise Undecided("the answer changes at every whole exponent")


def _first_difference(joint: Joint, region: Region) -> _Break | None:
    """None if the sides agree to all orders.

    Without waves, a term that is o(t^k) has a derivative that is o(t^(k - 1)), so comparing
    expansions is comparing derivatives.
    """
    left, right = joint.left, joint.right
    assert left and right
    # Differentiation rids log(f) - log(g) of the logarithms that hide its smoothness.
    for order in range(3):
        f, g = in_kernels(left.term(order)), in_kernels(right.term(order))
        if _continues(f, left) and is_zero(g - f, right.span):
            return None
    shared = total(u for u in in_kernels(left.formula).summands() if _continues(u, left))
    rests = [
        (in_kernels(piece.formula) - shared, piece.span, side) for piece, side in joint.sides()
    ]
    rests = [(ZERO if side < 0 and is_zero(f, span) else f, span, side) for f, span, side in rests]
    for count in range(1, _MOST_TERMS + 1):
        terms = [expansion(*rest, count)[count - 1 :] for rest in rests]
        scales = [scale for side in terms for scale, _ in side]
        top = fastest(scales, region) if scales else []
        if not top or (size := _power_and_logarithms(top[0], region)) is None:
            return None
        power, logarithms = size
        if logarithms < 0:
            whole = _derivatives_below(power, region, insist=True) or 0
            return _Break(
                power + 1 if region.compare(power, as_term(whole + 1)) == 0 else power, joint
            )
        if logarithms or len(top) == 1:
            return _Break(power, joint)
        before, after = (side[0][1] for side in terms)
        if power.symbols and region.order(before, after) == 0:
            alone = all(len(expansion(*rest, count + 1)) == count for rest in rests)
            if alone and _derivatives_below(power, region) is None:
                return _Break(power, joint, unless_even=True)
        whole = (_derivatives_below(power, region, insist=True) or 0) + 1
        if region.compare(power, as_term(whole)) or region.compare(
            -before if whole % 2 else before, after
        ):
            return _Break(power, joint)
    raise Undecided("two sides of a joint agree to a high order, but are not proved the same")


def _power_and_logarithms(scale: Term, region: Region) -> tuple[Term, int] | None:
    """The power of t = 1/s, and whether slower factors grow (1) or vanish (-1). None if flat."""
    power = -collect(scale, S).get(LOG_S, ZERO)
    rest = total(part * c for part, c in collect(scale, S).items() if part is not LOG_S)
    rates = [rate for rate, c in as_powers(rest).items() if region.sign(c)]
    if log(LOG_S) not in fastest([log(LOG_S), *rates], region):
        return None
    return power, growth(rest, ZERO, region)


def _continues(term: Term, piece: Piece) -> bool:
    """Whether a term is analytic around the piece's upper end, but for a pole there."""
    span = piece.span

    def settles(u: Term, clear_of_zero: bool) -> bool:
        value = limit(u, span, 1) if _continues(u, piece) else None
        finite = value is not None and not value.is_infinite
        return finite and not (clear_of_zero and span.region.sign(value or ZERO) == 0)

    def continues(atom: Atom, exponent: Exponent) -> bool:
        if exponent.denominator != 1 and atom.head != "exp":
            return settles(atom.term, clear_of_zero=True)
        if atom is span.x or atom.head == "group":
            return atom is span.x or _continues(atom.arg, piece)
        guard = 1 - atom.arg**2 if atom.head == "asin" else atom.arg
        return _continues(atom.arg, piece) and settles(guard, atom.head in ("log", "asin"))

    return all(continues(a, e) for m, _ in term.terms for a, e in m if span.x in a.symbols)
