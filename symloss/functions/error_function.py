"""The error function and its complement, in which the normal distribution function is written."""

from flint import arb_series

from symloss.algebra.terms import HALF, ONE, OO, PI, ZERO, Term, distribute, exp, total
from symloss.functions.definition import (
    ODD,
    REALS,
    Asymptotic,
    Function,
    Monotone,
    Reflection,
    define,
    in_libraries,
)

_LIBRARIES = "math scipy.special torch torch.special jax.scipy.special jax.lax"


def _tail(u: Term, count: int) -> Asymptotic:
    """For u > 0 the series errs by less than its first omitted term."""
    terms = [exp(-distribute(u, u)) / (u * PI**HALF)]
    for k in range(count):
        terms.append(terms[-1] * (-2 * k - 1) / (2 * u**2))
    return Asymptotic(total(terms[:-1]), terms[-1])


erfc = define(
    Function(
        name="erfc",
        library_names=in_libraries("erfc", _LIBRARIES),
        domain=REALS,
        derivative=lambda u: -2 * exp(-(u**2)) / PI**HALF,
        enclosure=arb_series.erfc,
        known_point=(ZERO, ONE),
        bounds=(ZERO, 2 * ONE),
        monotone=Monotone(-1, 2 * ONE, ZERO),
        reflection=Reflection(2, -1),
        asymptotics={OO: _tail},
    )
)

erf = define(
    Function(
        name="erf",
        library_names=in_libraries("erf", _LIBRARIES),
        domain=REALS,
        derivative=lambda u: 2 * exp(-(u**2)) / PI**HALF,
        definition=lambda u: 1 - erfc(u),
        is_kernel=False,
        known_point=(ZERO, ZERO),
        reflection=ODD,
    )
)
