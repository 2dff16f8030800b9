"""A function near 0 as the first terms of its Taylor series and an exact remainder."""

from fractions import Fraction
from functools import cache, partial
from math import factorial

from flint import arb

from symloss.algebra.balls import precision
from symloss.export.expr import Expr
from symloss.export.functions import PRIMITIVES
from symloss.export.functions.fitting import approximation, fit
from symloss.export.functions.primitive import Primitive, Region, define, small
from symloss.export.stabilise.atoms import applied, derivative, replaced
from symloss.export.stabilise.balls import Balls
from symloss.terms import ZERO, Atom, Term, as_term, symbol, total
from symloss.terms.budget import spend

_X = symbol("_x")
_BITS, _NEWTON_STEPS = 320, 6


@cache
def _derivative(name: str, order: int) -> Term:
    return derivative(_derivative(name, order - 1), _X) if order else PRIMITIVES[name](_X.term)


@cache
def _coefficient(name: str, order: int) -> Term:
    if PRIMITIVES[name].parity == (-1) ** (order + 1):
        return ZERO
    return replaced(_derivative(name, order), {_X: ZERO}) / factorial(order)


@cache
def _remainder(name: str, order: int, radius: float) -> Primitive:
    """What the series leaves from one order on, divided by that power."""
    function = PRIMITIVES[name]

    def enclosure(x: arb) -> arb:
        assert function.enclosure is not None
        rest = function.enclosure(x)
        for k in range(order):
            rest -= Balls({}).value(_coefficient(name, k)) * x**k
        return rest / x**order

    in_square = approximation(lambda square: enclosure(square.sqrt()), 0, radius**2)

    def even(x: Expr) -> Expr:
        return in_square(x * x)

    plain = approximation(enclosure, -radius, radius)
    return define(
        Primitive(
            name=f"{name}_from{order}",
            definition=even if function.parity else plain,
            parity=abs(function.parity),
        )
    )


def radius(name: str, order: int) -> float:
    """The less that is to cancel, the nearer to 0 a series is needed, and the shorter it is."""
    return PRIMITIVES[name].radius / (2 if order <= 2 else 1)


def expanded(name: str, u: Term, order: int, closed: Term | None = None) -> Term:
    """A primitive at u, within the radius, with the powers below an order written out.

    The remainder's power is that of `closed`: a form of u that is not to be expanded in its turn.
    """
    reach = radius(name, order)
    if PRIMITIVES[name].parity == (-1) ** (order + 1):
        order += 1
    head = total(_coefficient(name, k) * u**k for k in range(order))
    return head + (closed or u) ** order * _remainder(name, order, reach)(u)


def about_turning_point(term: Term, x: Atom, near: float) -> tuple[Term, Region] | None:
    """A term in x alone as a polynomial about its nearest turning point, and where that holds.

    It is the last resort at a double zero that no identity reveals.
    """
    slope = derivative(term, x)
    bend = derivative(slope, x)

    def at(each: Term, point: arb) -> arb:
        spend(4 * each.size)
        return arb(Balls({x: point}).value(each))

    with precision(_BITS):
        centre = arb(near)
        for _ in range(_NEWTON_STEPS):
            centre = arb(float(centre - at(slope, centre) / at(bend, centre)))
        if not abs(centre - near) < abs(near) / 4:
            return None
        level, rise = at(term, centre), at(slope, centre)

    def rest(reach: float, t: arb) -> arb:
        step = reach * t
        return (at(term, centre + step) - level - rise * step) / step**2

    for reach in (abs(float(centre)) / 4, abs(float(centre)) / 16):
        if found := fit(partial(rest, reach)):
            step = applied("held", x.term - _exact(centre))
            curve = Atom("polynomial", step / _exact(reach), *map(_exact, found)).term
            return _exact(level) + _exact(rise) * step + step**2 * curve, small(step, reach)
    return None


def _exact(number: float | arb) -> Term:
    return as_term(Fraction(float(number)))
