"""Log-gamma and the polygammas, by Stirling's formula and its exact remainder.

As in `symloss.functions.gamma`, order k >= 0 is polygamma(k, u), and order -1 is log-gamma.
"""

from collections.abc import Iterator
from functools import partial
from math import factorial

from flint import arb, arb_series

from symloss.export.expr import Expr, call
from symloss.export.functions.exponential import log, log1p
from symloss.export.functions.fitting import decaying, derivative_of
from symloss.export.functions.primitive import (
    NEGATIVES,
    POSITIVES,
    REALS,
    Identity,
    Primitive,
    Region,
    define,
    no_derivative,
    small,
)
from symloss.terms import HALF, ONE, PI, ZERO, Term

_ORDERS = range(-1, 7)
_NAMES = {-1: "lgamma", 0: "digamma", 1: "trigamma"}
_PIVOT = 0.5


def _name(order: int) -> str:
    return _NAMES.get(order, f"polygamma{order}")


def _sixteenth(u: Term) -> Term:
    return u / 16


def _binet(x: arb_series) -> arb_series:
    """What Stirling's formula leaves of log-gamma."""
    return x.lgamma() - (x - 0.5) * x.log() + x - (2 * arb.pi()).log() / 2


def _define_remainder(order: int) -> Primitive:
    """What Stirling's formula leaves of a polygamma, for u >= 1."""
    has_next = order + 1 in _ORDERS
    return define(
        Primitive(
            name=f"{_name(order)}_remainder",
            definition=decaying(derivative_of(_binet, order + 1), order + 2, 1, _PIVOT),
            derivative=lambda u: (_REMAINDERS[order + 1] if has_next else no_derivative)(u),
            bounds=POSITIVES if order % 2 else NEGATIVES,
            small_step=_sixteenth if has_next else None,
        )
    )


def _increment(order: int, u: Term) -> Term:
    """The rise from u to u + 1."""
    return log(u) if order < 0 else (-1) ** order * factorial(order) * u ** (-order - 1)


def _stirling(order: int, u: Term) -> Term:
    if order < 0:
        leading = (u - HALF) * log(u) - u + log(2 * PI) / 2
    else:
        leading = _increment(order - 1, u) - _increment(order, u) / 2
    return leading + _REMAINDERS[order](u)


def _identities(order: int, u: Term) -> Iterator[Identity]:
    yield Identity("stirling", _stirling(order, u), Region(u, 1), holds_everywhere=False)
    yield Identity("stirling", _stirling(order, u + 1) - _increment(order, u))
    yield Identity("pole", _POLYGAMMAS[order](u + 1) - _increment(order, u), small(u))
    if order < 0:
        yield Identity("near one", log_factorial(u - 1), small(u - 1, 0.5), False)
        yield Identity("near two", log_factorial(u - 2) + log1p(u - 2), small(u - 2, 0.5), False)


def _polygamma(order: int, x: Expr) -> Expr:
    """Stirling's formula at x + 1, and one step back."""
    if order < 0:
        return call("log_factorial", x) - call("log", x)
    shifted, inverse, pole = x + 1, 1 / (x + 1), 1 / x
    remainder = call(_REMAINDERS[order].name, shifted)
    if order == 0:
        return call("log1p", x) - (0.5 * inverse - remainder) - pole
    power, steep = inverse, pole * pole
    for _ in range(order - 1):
        power, steep = power * inverse, steep * pole
    size = factorial(order - 1) * (power * (1 + order / 2 * inverse) + order * steep)
    return remainder + size if order % 2 else remainder - size


def _enclosure(order: int, x: arb) -> arb:
    if not x > 0:
        return arb.nan()
    if order < 1:
        return x.digamma() if order == 0 else x.lgamma()
    return derivative_of(arb_series.lgamma, order + 1)(x)


def _slope(order: int, u: Term) -> Term:
    return _POLYGAMMAS[order + 1](u) if order + 1 in _ORDERS else no_derivative(u)


def _define_polygamma(order: int) -> Primitive:
    spellings = {-1: {"torch": "torch.lgamma({0})"}, 0: {"torch": "torch.digamma({0})"}}
    return define(
        Primitive(
            name=_name(order),
            spellings=spellings.get(order, {}),
            definition=partial(_polygamma, order),
            enclosure=partial(_enclosure, order),
            derivative=partial(_slope, order),
            domain=POSITIVES,
            bounds=REALS if order < 1 else _REMAINDERS[order].bounds,
            identities=partial(_identities, order),
            at_one_plus="log_factorial" if order < 0 else None,
            small_step=_sixteenth if order + 1 in _ORDERS else None,
        )
    )


_REMAINDERS = {order: _define_remainder(order) for order in _ORDERS}
_POLYGAMMAS = {order: _define_polygamma(order) for order in _ORDERS}

_factorial_rest = decaying(
    lambda x: ((x + 1).lgamma() - (x + 0.5) * x.log1p() + x) / x, 1, -0.5, 1 + _PIVOT
)

# lgamma(1 + u), for u >= -1/2. It keeps its digits near 0.
log_factorial: Primitive = define(
    Primitive(
        name="log_factorial",
        definition=lambda x: (x + 0.5) * call("log1p", x) - x * (1 - _factorial_rest(x)),
        enclosure=lambda x: (x + 1).lgamma(),
        derivative=lambda u: _POLYGAMMAS[0](u + ONE),
        at_zero=ZERO,
        radius=0.25,
    )
)
