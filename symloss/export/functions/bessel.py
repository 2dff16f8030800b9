"""The modified Bessel functions, through log(i0(u)) and its derivatives, which cannot overflow."""

import math
from collections.abc import Iterator
from functools import partial

from flint import arb, arb_series

from symloss.export.expr import Expr, call, magnitude, where
from symloss.export.functions.exponential import exp, log
from symloss.export.functions.fitting import Approximation, approximation, decaying, derivative_of
from symloss.export.functions.primitive import (
    POSITIVES,
    REALS,
    SYNONYMS,
    Identity,
    Primitive,
    Region,
    define,
    no_derivative,
)
from symloss.functions import indexed
from symloss.terms import ONE, PI, ZERO, Term

_ORDERS = range(5)
_AT_ZERO = (ZERO, ZERO, ONE / 2, ZERO, -3 * ONE / 8)
_FAR = 8  # Where Hankel's expansion takes over.
_PIVOT = 20


def _log_i0(x: arb_series) -> arb_series:
    enclosure = indexed("besseli")[0].enclosure
    assert enclosure is not None
    return enclosure(x).log()


def _define_remainder(order: int) -> Primitive:
    """A derivative of log(i0(u)) - u + log(2 pi u)/2, for u >= _FAR."""
    enclosure = derivative_of(lambda x: _log_i0(x) - x + (2 * arb.pi() * x).log() / 2, order)
    return define(
        Primitive(
            name=f"log_i0_remainder{order}", definition=decaying(enclosure, order + 1, _FAR, 2)
        )
    )


def _near(order: int) -> Approximation:
    """Up to _FAR, as a polynomial in 1/(x^2 + _PIVOT), times the power of x that it starts with."""
    power = 2 if order == 0 else order % 2

    def level(w: arb) -> arb:
        x = (1 / w - _PIVOT).sqrt()
        return derivative_of(_log_i0, order)(x) / (x**power * w)

    polynomial = approximation(level, 1 / (_FAR**2 + _PIVOT), 1 / _PIVOT)

    def approximate(x: Expr) -> Expr:
        w = 1 / (x * x + _PIVOT)
        return (w, x * w, x * x * w)[power] * polynomial(w)

    return approximate


def _definition(order: int, near: Approximation, x: Expr) -> Expr:
    size = magnitude(x)
    if order == 0:
        leading = size - 0.5 * (call("log", size) + math.log(2 * math.pi))
    else:
        leading = (-1) ** order * math.factorial(order - 1) / 2 / size
        for _ in range(order - 1):
            leading = leading / size
    far = call(_REMAINDERS[order].name, size) + (1 + leading if order == 1 else leading)
    return where(call(">", size, _FAR), call("sign", x) * far if order % 2 else far, near(x))


def _hankel(order: int, u: Term) -> Iterator[Identity]:
    for side in (1, -1):
        size = side * u
        if order == 0:
            leading = size - log(2 * PI * size) / 2
        else:
            leading = int(order == 1) + (-size) ** -order * math.factorial(order - 1) / 2
        term = side**order * (leading + _REMAINDERS[order](size))
        yield Identity("large", term, Region(size, _FAR), holds_everywhere=False)


def _slope(order: int, u: Term) -> Term:
    return _LOG_I0[order + 1](u) if order + 1 in _ORDERS else no_derivative(u)


def _define_derivative(order: int) -> Primitive:
    return define(
        Primitive(
            name=f"log_i0_derivative{order}" if order else "log_i0",
            definition=partial(_definition, order, _near(order)),
            enclosure=derivative_of(_log_i0, order),
            derivative=partial(_slope, order),
            parity=(-1) ** order,
            at_zero=_AT_ZERO[order],
            bounds=POSITIVES if order in (0, 2) else REALS,
            keeps_sign=order == 1,
            identities=partial(_hankel, order),
            radius=1 if order < 3 else 0,
        )
    )


def _bessel(order: int, u: Term) -> Term:
    """By the recurrence, from i1 = i0 log(i0)'."""
    ratios = [ONE, _LOG_I0[1](u)]
    for n in range(1, order):
        ratios.append(ratios[n - 1] - 2 * n * ratios[n] / u)
    return exp(_LOG_I0[0](u)) * ratios[order]


_REMAINDERS = [_define_remainder(order) for order in _ORDERS]
_LOG_I0 = [_define_derivative(order) for order in _ORDERS]
SYNONYMS.update({f.name: partial(_bessel, order) for order, f in indexed("besseli").items()})
