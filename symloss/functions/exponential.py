"""The exponential and the logarithm. Terms and series have their laws built in."""

from flint import arb_series

from symloss import terms
from symloss.functions.definition import POSITIVES, REALS, Function, Monotone, define
from symloss.terms import MINUS_OO, ONE, OO, ZERO

exp = define(
    Function(
        name="exp",
        latex=r"\exp",
        domain=REALS,
        derivative=terms.exp,
        enclosure=arb_series.exp,
        known_point=(ZERO, ONE),
        closed_form=terms.exp,
        bounds=POSITIVES,
        monotone=Monotone(1, ZERO, OO),
        inverse=terms.log,
    )
)

log = define(
    Function(
        name="log",
        latex=r"\log",
        domain=POSITIVES,
        derivative=lambda u: 1 / u,
        enclosure=arb_series.log,
        known_point=(ONE, ZERO),
        closed_form=terms.log,
        monotone=Monotone(1, MINUS_OO, OO),
        inverse=terms.exp,
    )
)
