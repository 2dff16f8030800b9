"""The hyperbolic functions, which the prover sees as exponentials, and the inverse sine."""

from symloss.functions.definition import (
    EVEN,
    ODD,
    POSITIVES,
    REALS,
    Asymptotic,
    Function,
    Monotone,
    define,
)
from symloss.terms import HALF, MINUS_OO, ONE, OO, ZERO, exp, log

sinh: Function = define(
    Function(
        name="sinh",
        family="exp",
        latex=r"\sinh",
        domain=REALS,
        derivative=lambda u: cosh(u),
        definition=lambda u: (exp(u) - exp(-u)) / 2,
        is_kernel=False,
        known_point=(ZERO, ZERO),
        reflection=ODD,
    )
)

cosh: Function = define(
    Function(
        name="cosh",
        family="exp",
        latex=r"\cosh",
        domain=REALS,
        derivative=sinh,
        definition=lambda u: (exp(u) + exp(-u)) / 2,
        is_kernel=False,
        known_point=(ZERO, ONE),
        bounds=POSITIVES,
        reflection=EVEN,
    )
)

tanh = define(
    Function(name="tanh", family="exp", latex=r"\tanh", domain=REALS, quotient=("sinh", "cosh"))
)

sech = define(Function(name="sech", family="exp", domain=REALS, quotient=(None, "cosh")))

asinh = define(
    Function(
        name="asinh",
        family="log",
        aliases=("arcsinh",),
        domain=REALS,
        derivative=lambda u: (1 + u**2) ** -HALF,
        definition=lambda u: log(u + (1 + u**2) ** HALF),
        known_point=(ZERO, ZERO),
        monotone=Monotone(1, MINUS_OO, OO),
        inverse=lambda v: (exp(v) - exp(-v)) / 2,
        reflection=ODD,
        asymptotics={OO: lambda u, _: Asymptotic(log(u) + log(1 + (1 + u**-2) ** HALF))},
    )
)
