"""The modified Bessel functions of the first kind, of whole order.

Losses use i0 and i1. The higher orders are their derivatives' own: i1' is also i0 - i1/u, but that
form has no value at 0.
"""

from fractions import Fraction
from functools import partial
from math import comb, factorial, prod
from operator import add

from flint import arb, arb_series, ctx

from symloss.functions.definition import (
    EVEN,
    ODD,
    POSITIVES,
    REALS,
    Asymptotic,
    Function,
    Monotone,
    Scaled,
    call,
    composed,
    define,
    in_libraries,
    whole_bits,
)
from symloss.terms import HALF, MINUS_OO, ONE, OO, PI, ZERO, Term, exp, total
from symloss.terms.budget import Undecided, spend

_HIGHEST_ORDER = 24
_FARTHEST = 2**64
_EXTRA_TERMS = 4  # The bound on the remainder is generous, and these make it small early.
_LIBRARY_NAMES = {
    0: in_libraries("i0", "numpy scipy.special torch torch.special jax.numpy jax.scipy.special"),
    1: in_libraries("i1", "scipy.special torch.special jax.scipy.special"),
}


def _name(order: int) -> str:
    return f"i{order}" if order < 2 else f"besseli{order}"


def _derivative(order: int, u: Term) -> Term:
    if order == _HIGHEST_ORDER:
        raise Undecided("a Bessel function of too high an order is needed")
    return (call(_name(abs(order - 1)), u) + call(_name(order + 1), u)) / 2


def _hankel(order: int, u: Term, count: int) -> Asymptotic:
    """Hankel's expansion, with a remainder that holds for all u > 0.

    By Poisson's integral the function is exp(u)/sqrt(2 pi u) times the mean of
    (1 - t/2)^(order - 1/2), cut off at t = 2, where t has a gamma distribution of shape
    order + 1/2 and rate u. The terms are the moments of that power's binomial series, and what n
    of them leave out is less than 2^(order + 2) u times moment n + 1.
    """
    count += _EXTRA_TERMS
    terms = [ONE]
    for k in range(1, count):
        terms.append(terms[-1] * Fraction((2 * k - 1) ** 2 - 4 * order**2, 8 * k) / u)
    remainder = 2 ** (order + 2) * prod(order + HALF + k for k in range(count + 1)) * u**-count
    leading = exp(u) * (2 * PI * u) ** -HALF
    return Asymptotic(leading * total(terms), leading * remainder)


def _value(order: int, ball: arb) -> arb:
    spend(8 * (1 + ctx.prec // 128))
    if ball.rel_accuracy_bits() > 30:
        return ball.bessel_i(order)
    # Arb overestimates on a wide ball, and the function is monotone on each side of 0.
    ends = ball.lower().bessel_i(order).union(ball.upper().bessel_i(order))
    return ends.union(arb(0).bessel_i(order)) if ball.contains(0) else ends


def _enclosure(order: int, u: arb_series) -> arb_series:
    if not u[0].is_finite():
        return arb_series([arb.nan()], prec=u.prec)
    values = {n: _value(n, u[0]) for n in range(max(0, order - u.prec + 1), order + u.prec)}

    def coefficient(k: int) -> arb:
        parts = (comb(k, j) * values[abs(order - k + 2 * j)] for j in range(k + 1))
        return sum(parts, arb(0)) / arb(2**k * factorial(k))

    return composed(map(coefficient, range(u.prec)), u)


def _scaled_enclosure(order: int, u: arb_series) -> arb_series:
    """Of exp(-u) times the function, which is the mean of exp(-u*(1 - cos(t)))*cos(order*t).

    So no derivative is larger than that of order 0, whose size falls as u rises.
    """
    ball, count = u[0], u.prec
    if not 0 < ball < _FARTHEST:
        return _enclosure(order, u) * (-u).exp()
    at_centre = _scaled_coefficients(order, ball.mid(), count)
    if ball.is_exact():
        return composed(at_centre, u)
    largest = _scaled_coefficients(0, ball.lower(), count + 1)
    moved = (arb(0, ball.rad()) * (k + 1) * largest[k + 1] for k in range(count))
    return composed(map(add, at_centre, moved), u)


def _scaled_coefficients(order: int, point: arb, count: int) -> list[arb]:
    """A derivative is half a second difference over the orders, which cancels by about u."""
    spend(40 + count**2)
    with ctx.workprec(ctx.prec + count * whole_bits(point)):
        top = order + count
        values = {n: point.bessel_i(n, scaled=True) for n in (top, top - 1)}
        for n in range(top - 1, 0, -1):  # The recurrence is stable downwards.
            values[n - 1] = values[n + 1] + 2 * n / point * values[n]
        row = [values[abs(order + j)] for j in range(1 - count, count)]
        coefficients = []
        for k in range(count):
            coefficients.append(row[len(row) // 2] / factorial(k))
            row = [(a + c) / 2 - b for a, b, c in zip(row, row[1:], row[2:], strict=False)]
    return coefficients


for _order in range(_HIGHEST_ORDER + 1):
    define(
        Function(
            name=_name(_order),
            family="i0",
            library_names=_LIBRARY_NAMES.get(_order, ()),
            sympy="besseli",
            order=_order,
            has_own_name=_order < 2,
            latex=f"I_{{{_order}}}",
            domain=REALS,
            derivative=partial(_derivative, _order),
            enclosure=partial(_enclosure, _order),
            scaled=Scaled(lambda u: u, partial(_scaled_enclosure, _order)),
            known_point=(ZERO, ZERO if _order else ONE),
            bounds=REALS if _order else POSITIVES,
            monotone=Monotone(1, MINUS_OO, OO) if _order % 2 else None,
            reflection=ODD if _order % 2 else EVEN,
            asymptotics={OO: partial(_hankel, _order)},
        )
    )
