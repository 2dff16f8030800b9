"""The hyperbolic functions, the logarithm of cosh, and the inverse sine."""

import math

from flint import arb

from symloss.algebra.factoring import factor
from symloss.export.expr import Expr, call, magnitude, where
from symloss.export.functions.exponential import (
    exp,
    expm1,
    log,
    log1p,
    sigmoid,
    softplus,
    unit_step,
)
from symloss.export.functions.primitive import (
    POSITIVES,
    SYNONYMS,
    Identity,
    Primitive,
    Region,
    define,
    in_libraries,
    positive,
)
from symloss.terms import HALF, ONE, ZERO, Term

_FLAT = 20  # Beyond it, exp(-2 u) is lost beside 1.


def _rise(x: Expr) -> Expr:
    """The one exponential that the functions of x share."""
    return call("expm1", magnitude(x))


def _sinh(x: Expr) -> Expr:
    return call("sign", x) * (0.5 * _rise(x)) * (1 + 1 / (_rise(x) + 1))


def _cosh(x: Expr) -> Expr:
    return 0.5 * (_rise(x) + 1 + 1 / (_rise(x) + 1))


def _tanh(x: Expr) -> Expr:
    return where(call(">", magnitude(x), _FLAT), call("sign", x), _sinh(x) / _cosh(x))


def _log_cosh(x: Expr) -> Expr:
    near = call("log1p", 0.5 * _rise(x) * (_rise(x) * (1 / (_rise(x) + 1))))
    return where(call(">", magnitude(x), _FLAT), magnitude(x) - math.log(2), near)


def _arcsinh(x: Expr) -> Expr:
    size = magnitude(x)
    far = call(">", size, 1e9)
    rise = where(far, size - 1, size + x * x / (1 + call("sqrt", 1 + x * x)))
    return call("sign", x) * (call("log1p", rise) + where(far, math.log(2), 0))


def _as_arcsinh(whole: Term) -> Term | None:
    """log(u + sqrt(u^2 + c)), for a number c > 0."""
    for root in whole.summands():
        if root.coefficient > 0 and any(exponent % 1 == HALF for _, exponent in root.powers):
            gap = factor(root**2 - (whole - root) ** 2).term
            if (gap.rational or 0) > 0:
                return arcsinh((whole - root) / gap**HALF) + log(gap) / 2
    return None


sinh: Primitive = define(
    Primitive(
        name="sinh",
        spellings=in_libraries("sinh", lacking="native jax"),
        definition=_sinh,
        cost=16,
        enclosure=arb.sinh,
        derivative=lambda u: cosh(u),
        parity=-1,
        at_zero=ZERO,
        keeps_sign=True,
        identities=lambda u: [
            Identity("decay", -side * exp(side * u) * expm1(-2 * side * u) / 2, Region(side * u, 1))
            for side in (1, -1)
        ],
        radius=1,
        in_exponentials=lambda u: (exp(u) - exp(-u)) / 2,
        difference=lambda u, h: 2 * cosh(u + h / 2) * sinh(h / 2),
        small_step=unit_step,
    )
)
cosh: Primitive = define(
    Primitive(
        name="cosh",
        spellings=in_libraries("cosh", lacking="native jax"),
        definition=_cosh,
        cost=15,
        enclosure=arb.cosh,
        derivative=sinh,
        parity=1,
        at_zero=ONE,
        bounds=(1, POSITIVES[1]),
        identities=lambda u: [Identity("complement", 1 + 2 * sinh(u / 2) ** 2)],
        radius=1,
        logarithm=lambda u: log_cosh(u),
        in_exponentials=lambda u: (exp(u) + exp(-u)) / 2,
        difference=lambda u, h: 2 * sinh(u + h / 2) * sinh(h / 2),
        small_step=unit_step,
    )
)
tanh: Primitive = define(
    Primitive(
        name="tanh",
        spellings=in_libraries("tanh", lacking="native"),
        definition=_tanh,
        cost=16,
        enclosure=arb.tanh,
        derivative=lambda u: sech(u) ** 2,
        parity=-1,
        at_zero=ZERO,
        bounds=(-1, 1),
        keeps_sign=True,
        identities=lambda u: [
            Identity("complement", side * (1 - 2 * sigmoid(-2 * side * u)), positive(side * u))
            for side in (1, -1)
        ],
        radius=0.5,
        in_exponentials=lambda u: (exp(2 * u) - 1) / (exp(2 * u) + 1),
        difference=lambda u, h: sinh(h) / (cosh(u) * cosh(u + h)),
        small_step=unit_step,
    )
)
sech: Primitive = define(
    Primitive(
        name="sech",
        definition=lambda x: 1 / call("cosh", x),
        enclosure=arb.sech,
        derivative=lambda u: -sech(u) * tanh(u),
        parity=1,
        at_zero=ONE,
        bounds=(0, 1),
        radius=0.5,
        logarithm=lambda u: -log_cosh(u),
        in_exponentials=lambda u: 2 * exp(u) / (1 + exp(2 * u)),
    )
)
log_cosh: Primitive = define(
    Primitive(
        name="log_cosh",
        definition=_log_cosh,
        enclosure=lambda x: (2 * (x / 2).sinh() ** 2).log1p(),
        derivative=tanh,
        parity=1,
        at_zero=ZERO,
        bounds=POSITIVES,
        identities=lambda u: [
            Identity("complement", v - log(2 * ONE) + softplus(-2 * v), positive(v))
            for v in (u, -u)
        ],
        radius=0.5,
        difference=lambda u, h: log1p(2 * sinh(h / 2) ** 2 + tanh(u) * sinh(h)),
        small_step=unit_step,
    )
)
arcsinh: Primitive = define(
    Primitive(
        name="arcsinh",
        spellings=in_libraries("arcsinh", c="asinh", lacking="native"),
        definition=_arcsinh,
        cost=28,
        enclosure=arb.asinh,
        derivative=lambda u: (1 + u**2) ** -HALF,
        parity=-1,
        at_zero=ZERO,
        keeps_sign=True,
        identities=lambda u: [
            Identity(
                "large",
                side * (log(2 * side * u) + log1p(1 / (2 * u**2 * (1 + (1 + u**-2) ** HALF)))),
                Region(side * u, 1),
                holds_everywhere=False,
            )
            for side in (1, -1)
        ],
        radius=0.5,
        from_logarithm=_as_arcsinh,
        small_step=lambda u: (1 + u**2) ** HALF / 16,
    )
)
SYNONYMS.update(asinh=arcsinh)
