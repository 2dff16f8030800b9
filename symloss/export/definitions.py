"""The rarer functions in terms of the common ones, for the targets that lack them."""

import math
from collections.abc import Callable
from functools import cache

from flint import arb

from symloss.export.expr import Expr, call, horner, where
from symloss.export.fitting import fit

_PIVOT = 4  # (x - 4)/(x + 4) maps x > 0 to (-1, 1), where (x + 4) erfcx(x) is nearly level.


@cache
def _coefficients(function: Callable[[arb], arb]) -> list[float]:
    found = fit(function)
    assert found is not None
    return found


def _level_erfcx(t: arb) -> arb:
    x = _PIVOT * (1 + t) / (1 - t)
    return (x + _PIVOT) * x.erfc() * (x * x).exp()


def _level_erf(t: arb) -> arb:
    x = ((t + 1) / 8).sqrt()
    return x.erf() / x


def _erfcx(x: Expr) -> Expr:
    inverse = 1 / (x + _PIVOT)
    return inverse * horner(1 - 2 * _PIVOT * inverse, _coefficients(_level_erfcx))


def _upper_tail(x: Expr) -> Expr:
    return call("exp", -(x * x)) * call("erfcx", call("abs", x))


def _erfc(x: Expr) -> Expr:
    return where(call("<", x, 0), 2 - _upper_tail(x), _upper_tail(x))


def _erf(x: Expr) -> Expr:
    near = x * horner(8 * (x * x) - 1, _coefficients(_level_erf))
    return where(call("<", call("abs", x), 0.5), near, call("sign", x) * (1 - _upper_tail(x)))


# The three hyperbolic functions share one exponential.
def _rise(x: Expr) -> Expr:
    return call("expm1", call("abs", x))


def _sinh(x: Expr) -> Expr:
    return call("sign", x) * (0.5 * _rise(x)) * (1 + 1 / (_rise(x) + 1))


def _cosh(x: Expr) -> Expr:
    return 0.5 * (_rise(x) + 1 + 1 / (_rise(x) + 1))


def _tanh(x: Expr) -> Expr:
    flat = call(">", call("abs", x), 20)
    return where(flat, call("sign", x), call("sinh", x) / call("cosh", x))


def _arcsinh(x: Expr) -> Expr:
    size = call("abs", x)
    far = call(">", size, 1e9)
    rise = where(far, size - 1, size + x * x / (1 + call("sqrt", 1 + x * x)))
    return call("sign", x) * (call("log1p", rise) + where(far, math.log(2), 0))


DEFINITIONS: dict[str, Callable[[Expr], Expr]] = {
    "erf": _erf,
    "erfc": _erfc,
    "erfcx": _erfcx,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "arcsinh": _arcsinh,
    "arcsin": lambda x: call("arctan", x / call("sqrt", (1 - x) * (1 + x))),
    "arccos": lambda x: 2 * call("arctan", call("sqrt", (1 - x) / (1 + x))),
}
