"""Gamma, its logarithm and the polygammas, for positive arguments.

Order k >= 0 is polygamma(k, u), which is derivative k + 1 of log-gamma. So order -1 is log-gamma.
"""

from fractions import Fraction
from functools import partial
from math import factorial, perm

from flint import arb, arb_series, ctx, fmpq

from symloss.functions.definition import (
    POSITIVES,
    REALS,
    Asymptotic,
    Function,
    Monotone,
    between_ends,
    call,
    composed,
    define,
    in_libraries,
)
from symloss.terms import (
    HALF,
    MINUS_OO,
    ONE,
    OO,
    PI,
    ZERO,
    Term,
    as_term,
    distribute,
    log,
    total,
)
from symloss.terms.budget import Undecided, spend

_HIGHEST_ORDER = 24
_LARGEST_EXPANDED = 32  # Beyond it, loggamma(100) reads better than the logarithm of 99 factorial.
_NAMES = {-1: "lgamma", 0: "digamma", 1: "trigamma"}
_LIBRARY_NAMES = {
    -1: (
        *in_libraries("lgamma", "math torch jax.lax"),
        *in_libraries("gammaln", "scipy.special torch.special jax.scipy.special"),
        "scipy.special.loggamma",
    ),
    0: (
        *in_libraries("digamma", "scipy.special torch torch.special jax.scipy.special jax.lax"),
        *in_libraries("psi", "scipy.special torch.special"),
    ),
}


def _name(order: int) -> str:
    return _NAMES.get(order, f"polygamma{order}")


def _polygamma(order: int, u: Term) -> Term:
    if order > _HIGHEST_ORDER:
        raise Undecided("a polygamma of too high an order is needed")
    return call(_name(order), u)


def _increment(order: int, u: Term) -> Term:
    """From gamma(u + 1) = u*gamma(u)."""
    return log(u) if order < 0 else (-1) ** order * factorial(order) * u ** (-order - 1)


def _closed_form(order: int, u: Term) -> Term | None:
    """At small whole numbers and halves. Those of even order are left in their value at 1."""
    value = u.rational
    if value is None or value.q > 2 or not 0 < value <= _LARGEST_EXPANDED:
        return None
    if value > 1:
        if order < 0 and value.q == 1:
            return log(as_term(factorial(int(value) - 1)))
        return _polygamma(order, u - 1) + _increment(order, u - 1)
    if order < 0:
        return ZERO if u is ONE else log(PI) / 2
    if u is not ONE:
        at_one = _polygamma(order, ONE)
        return (2 ** (order + 1) - 1) * at_one if order else at_one - 2 * log(2 * ONE)
    if order % 2:
        return (2 * PI) ** (order + 1) * abs(fmpq.bernoulli(order + 1)) / (2 * order + 2)
    return None


def _stirling(order: int, u: Term, count: int) -> Asymptotic:
    """Stirling's series, differentiated. For u > 0 it errs by less than its first omitted term."""
    if order < 0:
        leading = distribute(u - HALF, log(u)) - u + log(2 * PI) / 2
    elif order == 0:
        leading = log(u) - 1 / (2 * u)
    else:
        leading = _increment(order - 1, u) - _increment(order, u) / 2
    sign = 1 if order % 2 else -1
    terms = [
        u ** (-k - order) * Fraction(sign * factorial(k + order - 1), factorial(k)) * bernoulli
        for k in range(2, count + 5, 2)
        if (bernoulli := fmpq.bernoulli(k))
    ]
    return Asymptotic(leading + total(terms[:-1]), terms[-1])


def _at_pole(order: int, u: Term, _: int) -> Asymptotic:
    return Asymptotic(_polygamma(order, u + 1) - _increment(order, u))


def _log_gamma_coefficients(ball: arb, count: int) -> list[arb]:
    """The Taylor coefficients of log-gamma, at every point of a ball of positive numbers."""

    def at(point: arb) -> list[arb]:
        spend((3 + 3 * count) * (1 + ctx.prec // 192) ** 2)
        series = arb_series([point, 1], prec=count).lgamma()
        return [series[k] for k in range(count)]

    # Every derivative is monotone, though log-gamma itself is not.
    return [ball.lgamma(), *between_ends(at, ball)[1:]] if count > 1 else [ball.lgamma()]


def _enclosure(order: int, u: arb_series) -> arb_series:
    if not u[0] > 0:
        return arb_series([arb.nan()], prec=u.prec)
    skipped = order + 1
    coefficients = _log_gamma_coefficients(u[0], skipped + u.prec)
    return composed((c * perm(k, skipped) for k, c in enumerate(coefficients) if k >= skipped), u)


def _define_order(order: int) -> None:
    if order < 0:
        monotone, bounds = None, (-ONE / 8, OO)
    elif order == 0:
        monotone, bounds = Monotone(1, MINUS_OO, OO), REALS
    elif order % 2:
        monotone, bounds = Monotone(-1, OO, ZERO), POSITIVES
    else:
        monotone, bounds = Monotone(1, MINUS_OO, ZERO), (MINUS_OO, ZERO)
    define(
        Function(
            name=_name(order),
            family="lgamma",
            aliases=("loggamma", "gammaln", "log_gamma") if order < 0 else (),
            library_names=_LIBRARY_NAMES.get(order, ()),
            sympy="loggamma" if order < 0 else "polygamma",
            order=None if order < 0 else order,
            has_own_name=order in _NAMES,
            latex=r"\log\Gamma" if order < 0 else rf"\psi^{{({order})}}",
            domain=POSITIVES,
            derivative=partial(_polygamma, order + 1),
            enclosure=partial(_enclosure, order),
            closed_form=partial(_closed_form, order),
            bounds=bounds,
            monotone=monotone,
            increment=partial(_increment, order),
            asymptotics={ZERO: partial(_at_pole, order), OO: partial(_stirling, order)},
        )
    )


for _order in range(-1, _HIGHEST_ORDER + 1):
    _define_order(_order)

gamma = define(
    Function(
        name="gamma",
        family="lgamma",
        library_names=in_libraries("gamma", "math scipy.special jax.scipy.special"),
        latex=r"\Gamma",
        domain=POSITIVES,
        exponential_of="lgamma",
    )
)
