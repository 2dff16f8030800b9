"""How many continuous derivatives a loss has. Pieces are analytic, so only the joints matter."""

from fractions import Fraction
from functools import partial
from typing import NamedTuple

from symloss.algebra.balls import accurate, exact
from symloss.algebra.calculus import in_kernels, substitute
from symloss.algebra.display import text
from symloss.algebra.factoring import factor
from symloss.formula.tree import TRUE, number
from symloss.functions import FUNCTIONS, call
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.places import place
from symloss.properties.finding import Finding, at, break_at, compound, named
from symloss.prove.chart import is_zero
from symloss.prove.limits import escapes, expansion, is_regular, limit
from symloss.prove.region import Region, first_found
from symloss.prove.scales import LOG_S, S, as_powers, fastest, growth
from symloss.terms import (
    OO,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_term,
    collect,
    distribute,
    exp,
    log,
    symbol,
    total,
)
from symloss.terms.budget import Undecided

_MOST_TERMS = 8
_MOST_CASES = 6
_POWER = symbol("_power")
_ENDLESS = "the answer changes at every whole exponent"


class _Break(NamedTuple):
    """The sides first differ by about |x - a|^power, so ceiling(power) - 1 derivatives exist."""

    power: Term
    joint: Joint
    smooth_parity: int | None = None  # The joint is smooth if the power is even (0) or odd (1).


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
    count_below = compound("add", compound("ceiling", power), number(-1))
    if worst.smooth_parity is None:
        return Finding(count_below, reason)
    if len(breaks) > 1:
        raise Undecided(_ENDLESS)
    is_polynomial = compound("==", compound("mod", power, number(2)), number(worst.smooth_parity))
    by_parity = compound("piecewise", OO, is_polynomial, count_below, TRUE)
    parity = ("even", "odd")[worst.smooth_parity]
    return Finding(by_parity, f"{reason}, unless that is {parity}")


def _break(curve: Curve, joint: Joint, order: int) -> Finding | None:
    reason = break_at(curve, joint, order)
    plain = not joint.at.symbols and not curve.region.bounds and not curve.region.fixed
    return Finding(order - 1, reason, (joint.at,) if plain else ()) if reason else None


def _oscillates(piece: Piece, side: int) -> bool:
    sinusoids = (a for a in piece.formula.all_atoms() if a.head in ("sin", "cos"))
    return any(escapes(sinusoid.arg, piece.span, side) for sinusoid in sinusoids)


def _derivatives_below(power: Term, region: Region, insist: bool = False) -> int | None:
    """ceiling(power) - 1. None if that takes too many values in the region."""
    if power.symbols and not insist and region.order(power, as_term(_MOST_CASES)) != -1:
        return None
    start = 0 if power.symbols else int(exact(accurate(power)).floor()) - 1
    for whole in range(start, start + _MOST_CASES + 1):
        if region.compare(power, as_term(whole)) <= 0:
            return whole - 1
    raise Undecided(_ENDLESS)


def _first_difference(joint: Joint, region: Region) -> _Break | None:
    """None if the sides agree to all orders.

    Without oscillation, a term that is o(t^k) has a derivative that is o(t^(k - 1)), so comparing
    expansions is comparing derivatives.
    """
    left, right = joint.left, joint.right
    assert left and right
    # Differentiation rids log(f) - log(g) of the logarithms that hide its smoothness.
    for order in range(3):
        f, g = in_kernels(left.term(order)), in_kernels(right.term(order))
        if _extends_analytically(f, left) and is_zero(g - f, right.span):
            return None
    shared = total(u for u in in_kernels(left.formula).summands() if _extends_analytically(u, left))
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
        if _derivatives_below(power, region) is None:
            if region.compare(before, after) and region.compare(before, -after):
                return _Break(power, joint)
            parity = 1 if region.compare(before, after) else 0
            if _is_smooth_at_parity(joint, power, parity):
                return _Break(power, joint, parity)
        whole = (_derivatives_below(power, region, insist=True) or 0) + 1
        if region.compare(power, as_term(whole)) or region.compare(
            -before if whole % 2 else before, after
        ):
            return _Break(power, joint)
    raise Undecided("two sides of a joint agree to a high order, but are not proved the same")


def _is_smooth_at_parity(joint: Joint, power: Term, parity: int) -> bool:
    """Whether the joint is smooth whenever the power is a whole number of one parity.

    It is if one analytic function of x and u^q gives the right side, and with (-u)^q the left.
    """
    assert joint.left and joint.right
    f, g, span = in_kernels(joint.left.formula), in_kernels(joint.right.formula), joint.right.span
    x, region, t = span.x, span.region, _POWER.term
    for base in (atom.arg for atom in g.all_atoms() if atom.head == "log"):
        if not is_regular(base, x, joint.at, region) or region.sign(
            substitute(base, {x: joint.at})
        ):
            continue
        for shift in range(4):
            # With u^q = t the left side's (-u)^q is t or -t, as q is even or odd.
            q = power - shift
            right, left = (
                _in_powers(h, exp(distribute(q, log(u)))) for h, u in ((g, base), (f, -base))
            )
            if right and left and region.order(q, ZERO) == 1:
                left = substitute(left, {_POWER: -t if (parity - shift) % 2 else t})
                if not factor(left - right).coefficient:
                    # Each part must be analytic at x = a, t = 0. sin keeps t from cancelling.
                    flat = call("sin", call("sin", x.term - joint.at))
                    return is_regular(substitute(right, {_POWER: flat}), x, joint.at, region)
    return False


def _in_powers(term: Term, unit: Term) -> Term | None:
    """The term in `_POWER`, which stands for a power of one atom, if it needs only whole powers."""
    (m, _), *others = unit.terms
    if others or len(m) != 1:
        return None
    ((atom, exponent),) = m
    found = substitute(term, {atom: _POWER.term ** Fraction(1, exponent)})
    inner = [found, *(a.arg for a in found.all_atoms() if a.args)]
    powers = [dict(row).get(_POWER, 0) for part in inner for row, _ in part.terms]
    return found if all(k >= 0 and k.denominator == 1 for k in powers) else None


def _power_and_logarithms(scale: Term, region: Region) -> tuple[Term, int] | None:
    """The power of t = 1/s, and whether slower factors grow (1) or vanish (-1). None if flat."""
    power = -collect(scale, S).get(LOG_S, ZERO)
    rest = total(part * c for part, c in collect(scale, S).items() if part is not LOG_S)
    rates = [rate for rate, c in as_powers(rest).items() if region.sign(c)]
    if log(LOG_S) not in fastest([log(LOG_S), *rates], region):
        return None
    return power, growth(rest, ZERO, region)


def _extends_analytically(term: Term, piece: Piece) -> bool:
    """Whether a term is analytic around the piece's upper end, but for a pole there."""
    span = piece.span

    def converges(u: Term, clear_of_zero: bool) -> bool:
        value = limit(u, span, 1) if _extends_analytically(u, piece) else None
        finite = value is not None and not value.is_infinite
        return finite and not (clear_of_zero and span.region.sign(value or ZERO) == 0)

    def factor_extends(atom: Atom, exponent: Exponent) -> bool:
        if exponent.denominator != 1 and atom.head != "exp":
            return converges(atom.term, clear_of_zero=True)
        if atom is span.x or atom.head == "group":
            return atom is span.x or _extends_analytically(atom.arg, piece)
        if (function := FUNCTIONS.get(atom.head)) is None:
            return False
        inside = converges(function.clearance(atom.arg), clear_of_zero=True)
        return inside and converges(atom.arg, clear_of_zero=False)

    return all(factor_extends(a, e) for m, _ in term.terms for a, e in m if span.x in a.symbols)
