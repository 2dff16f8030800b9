"""The error function and its complement, in which the normal distribution function is written."""

from flint import arb, arb_series, ctx

from symloss.functions.definition import (
    ODD,
    REALS,
    Asymptotic,
    Function,
    Monotone,
    Reflection,
    Scaled,
    between_ends,
    composed,
    define,
    in_libraries,
    whole_bits,
)
from symloss.terms import HALF, ONE, OO, PI, ZERO, Term, distribute, exp, total
from symloss.terms.budget import spend

_FARTHEST = 2**64
_LIBRARIES = "math scipy.special torch torch.special jax.scipy.special jax.lax"


def _tail(u: Term, count: int) -> Asymptotic:
    """For u > 0 the series errs by less than its first omitted term."""
    terms = [exp(-distribute(u, u)) / (u * PI**HALF)]
    for k in range(count):
        terms.append(terms[-1] * (-2 * k - 1) / (2 * u**2))
    return Asymptotic(total(terms[:-1]), terms[-1])


def _scaled_enclosure(u: arb_series) -> arb_series:
    """Of g = exp(u^2)*erfc(u), which is completely monotone, and has g' = 2*u*g - 2/sqrt(pi)."""

    def at(point: arb) -> list[arb]:
        spend(20 + 2 * u.prec)
        with ctx.workprec(ctx.prec + 2 * u.prec * whole_bits(point)):
            coefficients = [(point * point).exp() * point.erfc()]
            before = -1 / arb.pi().sqrt()
            for k in range(1, u.prec):
                last = coefficients[-1]
                coefficients.append(2 * (point * last + before) / k)
                before = last
        return coefficients

    if not abs(u[0]) < _FARTHEST:
        return (u * u).exp() * u.erfc()
    return composed(between_ends(at, u[0]), u)


erfc = define(
    Function(
        name="erfc",
        family="erf",
        library_names=in_libraries("erfc", _LIBRARIES),
        domain=REALS,
        derivative=lambda u: -2 * exp(-(u**2)) / PI**HALF,
        enclosure=arb_series.erfc,
        scaled=Scaled(lambda u: -(u**2), _scaled_enclosure),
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
