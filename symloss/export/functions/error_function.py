"""The error function, and its complement as a logarithm and without its Gaussian decay."""

import math
from collections.abc import Iterator
from functools import partial

from flint import arb

from symloss.export.expr import Expr, call, magnitude, where
from symloss.export.functions.exponential import exp, log, log1p
from symloss.export.functions.fitting import approximation, decaying, derivative_of
from symloss.export.functions.primitive import (
    NEGATIVES,
    POSITIVES,
    Identity,
    Primitive,
    Region,
    define,
    positive,
)
from symloss.terms import HALF, ONE, PI, ZERO, Term

_SLOPE = 2 / PI**HALF  # Of erf at 0.


def _gaussian_step(u: Term) -> Term:
    return (1 + u**2) ** -HALF / 4


def _spellings(name: str) -> dict[str, str]:
    return {"torch": f"torch.{name}({{0}})", "jax": f"jax.lax.{name}({{0}})", "c": f"{name}({{0}})"}


def _gaussian(x: Expr) -> Expr:
    size = magnitude(x)
    return call("exp", -(size * size))


def _upper_tail(x: Expr) -> Expr:
    return _gaussian(x) * call("erfcx", magnitude(x))


_erf_over_x = approximation(lambda square: square.sqrt().erf() / square.sqrt(), 0, 0.25)


def _erf(x: Expr) -> Expr:
    far = call("sign", x) * (1 - _upper_tail(x))
    return where(call("<", magnitude(x), 0.5), x * _erf_over_x(x * x), far)


def _erfc_identities(u: Term) -> Iterator[Identity]:
    yield Identity("complement", 2 - erfc(-u), positive(-u))
    yield Identity("complement", 1 - erf(u), Region(u, -1, 1))
    yield Identity("tail", exp(-(u**2)) * erfcx(u), positive(u), holds_everywhere=False)
    yield Identity("tail", 2 - exp(-(u**2)) * erfcx(-u), positive(-u), holds_everywhere=False)


erf: Primitive = define(
    Primitive(
        name="erf",
        spellings=_spellings("erf"),
        definition=_erf,
        cost=56,
        enclosure=arb.erf,
        derivative=lambda u: _SLOPE * exp(-(u**2)),
        parity=-1,
        at_zero=ZERO,
        bounds=(-1, 1),
        keeps_sign=True,
        identities=lambda u: [
            Identity("complement", side * (1 - erfc(side * u)), positive(side * u))
            for side in (1, -1)
        ],
        radius=1,
        small_step=_gaussian_step,
    )
)
erfc: Primitive = define(
    Primitive(
        name="erfc",
        spellings=_spellings("erfc"),
        definition=lambda x: where(call("<", x, 0), 2 - _upper_tail(x), _upper_tail(x)),
        cost=46,
        enclosure=arb.erfc,
        derivative=lambda u: -_SLOPE * exp(-(u**2)),
        at_zero=ONE,
        bounds=(0, 2),
        identities=_erfc_identities,
        radius=1,
        logarithm=lambda u: log(2 * ONE) + log_tail(u),
        small_step=_gaussian_step,
    )
)
# exp(u^2) erfc(u), for u >= 0.
erfcx: Primitive = define(
    Primitive(
        name="erfcx",
        spellings={"torch": "torch.special.erfcx({0})"},
        definition=decaying(lambda x: x.erfc() * (x * x).exp(), 1, 0, 4),
        cost=32,
        derivative=lambda u: erfcx(u) * _log_erfcx(1, u),
        at_zero=ONE,
        bounds=(0, 1),
        identities=lambda u: [Identity("mills", _SLOPE / (2 * u - _log_erfcx(1, u)))],
        small_step=lambda u: (1 + u) / 16,
    )
)


def _log_erfcx(order: int, u: Term) -> Term:
    return _LOG_ERFCX[order - 1](u) if order else log(erfcx(u))


def _riccati(order: int, u: Term) -> Iterator[Identity]:
    """A derivative of log(erfcx(u)) with its leading power set apart, by its own equation."""
    first, second, third = (_log_erfcx(k, u) for k in (1, 2, 3))
    slope = (second + first**2 - 2) / (2 * u)
    if order < 3:
        term = slope if order == 1 else (third / 2 + first * second - slope) / u
        yield Identity("large", term, Region(u, 1))


def _define_log_erfcx(order: int) -> Primitive:
    """A derivative of log(erfcx(u)), for u >= 0."""
    enclosure = derivative_of(lambda x: x.erfc().log() + x * x, order)
    return define(
        Primitive(
            name=f"log_erfcx{order}",
            definition=decaying(enclosure, order, 0, 2.5),
            derivative=partial(_log_erfcx, order + 1),
            bounds=NEGATIVES if order % 2 else POSITIVES,
            identities=partial(_riccati, order),
            small_step=erfcx.small_step if order < 3 else None,
        )
    )


_LOG_ERFCX = [_define_log_erfcx(order) for order in (1, 2, 3)]


def _log_tail(x: Expr) -> Expr:
    size = magnitude(x)
    upper = call("log", 0.5 * call("erfcx", size)) - size * size
    return where(call(">", x, 0), upper, call("log1p", -0.5 * _upper_tail(x)))


def _log_tail1(x: Expr) -> Expr:
    is_upper = call(">", x, 0)
    bottom = where(is_upper, call("erfcx", magnitude(x)), 2 - _upper_tail(x))
    return -2 / math.sqrt(math.pi) * where(is_upper, 1, _gaussian(x)) / bottom


def _log_tail2(x: Expr) -> Expr:
    slope = call("log_tail1", x)
    return -slope * where(call(">", x, 0), call("log_erfcx1", magnitude(x)), slope + 2 * x)


def _log_tail_identities(order: int, u: Term) -> Iterator[Identity]:
    gaussian = (-(u**2) - log(2 * ONE), -2 * u, -2 * ONE)[order]
    yield Identity("tail", gaussian + _log_erfcx(order, u), positive(u), holds_everywhere=False)
    slope = -_SLOPE * exp(-(u**2)) / erfc(u)
    lower = (log1p(-erfc(-u) / 2), slope, -slope * (slope + 2 * u))[order]
    yield Identity("tail", lower, positive(-u))


def _enclose_log_tail(x: arb) -> arb:
    return (x.erfc() / 2).log() if x > 0 else (-(-x).erfc() / 2).log1p()


def _enclose_log_tail1(x: arb) -> arb:
    return -2 * (-x * x).exp() / (arb.pi().sqrt() * x.erfc())


def _enclose_log_tail2(x: arb) -> arb:
    slope = _enclose_log_tail1(x)
    return -slope * (slope + 2 * x)


# log(erfc(u)/2), which is the logarithm of the normal distribution function at -sqrt(2) u, and its
# first two derivatives.
log_tail: Primitive = define(
    Primitive(
        name="log_tail",
        definition=_log_tail,
        enclosure=_enclose_log_tail,
        derivative=lambda u: log_tail1(u),
        at_zero=-log(2 * ONE),
        bounds=NEGATIVES,
        identities=partial(_log_tail_identities, 0),
        radius=1,
        small_step=_gaussian_step,
    )
)
log_tail1: Primitive = define(
    Primitive(
        name="log_tail1",
        definition=_log_tail1,
        enclosure=_enclose_log_tail1,
        derivative=lambda u: log_tail2(u),
        at_zero=-_SLOPE,
        bounds=NEGATIVES,
        identities=partial(_log_tail_identities, 1),
        radius=1,
        small_step=_gaussian_step,
    )
)
log_tail2: Primitive = define(
    Primitive(
        name="log_tail2",
        definition=_log_tail2,
        enclosure=_enclose_log_tail2,
        derivative=lambda u: -2 * log_tail2(u) * (log_tail1(u) + u) - 2 * log_tail1(u),
        at_zero=-(_SLOPE**2),
        bounds=(-2, 0),
        identities=partial(_log_tail_identities, 2),
        radius=1,
        small_step=_gaussian_step,
    )
)
