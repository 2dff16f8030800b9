"""The exponential and the logarithm, and the functions that keep sums of them accurate."""

from collections.abc import Iterator

from flint import arb

from symloss.export.expr import Expr, call, magnitude, where
from symloss.export.functions.fitting import approximation
from symloss.export.functions.primitive import (
    NEGATIVES,
    POSITIVES,
    Identity,
    Primitive,
    Region,
    define,
    in_libraries,
    positive,
    small,
)
from symloss.terms import HALF, ONE, ZERO, Term


def unit_step(_: Term) -> Term:
    return ONE


exp: Primitive = define(
    Primitive(
        name="exp",
        spellings=in_libraries("exp") | {"jax": "_exp({0})"},
        cost=12,
        enclosure=arb.exp,
        derivative=lambda u: exp(u),
        at_zero=ONE,
        bounds=POSITIVES,
        identities=lambda u: [Identity("complement", 1 + expm1(u), small(u))],
        radius=1,
        logarithm=lambda u: u,
        difference=lambda u, h: exp(u) * expm1(h),
        small_step=unit_step,
    )
)
expm1: Primitive = define(
    Primitive(
        name="expm1",
        spellings=in_libraries("expm1") | {"jax": "_expm1({0})"},
        cost=13,
        enclosure=arb.expm1,
        derivative=exp,
        at_zero=ZERO,
        bounds=(-1, POSITIVES[1]),
        keeps_sign=True,
        identities=lambda u: [
            Identity("complement", exp(u) - 1, Region(u, highest=-1)),
            Identity("large", exp(u) - 1, Region(u, 1)),
            Identity("decay", -exp(u) * expm1(-u), positive(u)),
        ],
        radius=1,
        in_exponentials=lambda u: exp(u) - 1,
        difference=exp.difference,
        small_step=unit_step,
    )
)
log: Primitive = define(
    Primitive(
        name="log",
        spellings=in_libraries("log") | {"jax": "_log({0})"},
        cost=16,
        enclosure=arb.log,
        derivative=lambda u: 1 / u,
        domain=POSITIVES,
        at_one_plus="log1p",
        identities=lambda u: [Identity("near one", log1p(u - 1), small(u - 1, 0.5))],
        difference=lambda u, h: log1p(h / u),
        small_step=lambda u: u / 2,
    )
)
log1p: Primitive = define(
    Primitive(
        name="log1p",
        spellings=in_libraries("log1p") | {"jax": "_log1p({0})"},
        cost=16,
        enclosure=arb.log1p,
        derivative=lambda u: 1 / (1 + u),
        at_zero=ZERO,
        domain=(-1, POSITIVES[1]),
        keeps_sign=True,
        identities=lambda u: [
            Identity("large", log(u) + log1p(1 / u), Region(u, 1), holds_everywhere=False),
            Identity("near zero", log(1 + u), Region(u, highest=-0.5)),
        ],
        radius=0.5,
        difference=lambda u, h: log1p(h / (1 + u)),
        small_step=lambda u: (1 + u) / 2,
    )
)


def _decay(x: Expr) -> Expr:
    """The one exponential that the sigmoid and the softplus of x and of -x share."""
    return call("exp", -magnitude(x))


def _sigmoid_identities(u: Term) -> Iterator[Identity]:
    yield Identity("complement", 1 - sigmoid(-u), positive(u))
    yield Identity("decay", exp(u) * sigmoid(-u), positive(-u))
    yield Identity("tail", exp(u) / (1 + exp(u)), positive(-u))
    yield Identity("tail", 1 / (1 + exp(-u)), positive(u))


def _softplus_identities(u: Term) -> Iterator[Identity]:
    yield Identity("complement", u + softplus(-u), positive(u))
    yield Identity("tail", log1p(exp(u)), positive(-u))
    yield Identity("tail", u + log1p(exp(-u)), positive(u))


sigmoid: Primitive = define(
    Primitive(
        name="sigmoid",
        spellings={"torch": "torch.sigmoid({0})"},
        definition=lambda x: where(call(">", x, 0), 1, _decay(x)) * (1 / (1 + _decay(x))),
        cost=12,
        enclosure=lambda x: 1 / (1 + (-x).exp()),
        derivative=lambda u: sigmoid(u) * sigmoid(-u),
        at_zero=ONE / 2,
        bounds=(0, 1),
        identities=_sigmoid_identities,
        radius=1,
        logarithm=lambda u: -softplus(-u),
        in_exponentials=lambda u: exp(u) / (1 + exp(u)),
        difference=lambda u, h: expm1(h) * sigmoid(u) * sigmoid(-u - h),
        small_step=unit_step,
    )
)
softplus: Primitive = define(
    Primitive(
        name="softplus",
        definition=lambda x: call("maximum", x, 0) + call("log1p", _decay(x)),
        cost=24,
        enclosure=lambda x: x + (-x).exp().log1p() if x > 0 else x.exp().log1p(),
        derivative=sigmoid,
        at_zero=log(2 * ONE),
        bounds=POSITIVES,
        identities=_softplus_identities,
        radius=1,
        difference=lambda u, h: log1p(sigmoid(u) * expm1(h)),
        small_step=unit_step,
    )
)


def _over_expm1_identities(u: Term) -> Iterator[Identity]:
    yield Identity("complement", -1 - over_expm1(-u), positive(-u))
    yield Identity("decay", -exp(-u) * over_expm1(-u), positive(u))
    yield Identity("pole", 1 / u - HALF + u * bernoulli_rest(u), small(u), holds_everywhere=False)


# 1/expm1(u). Unlike the quotient's, its derivatives are products that cannot overflow.
over_expm1: Primitive = define(
    Primitive(
        name="over_expm1",
        definition=lambda x: 1 / call("expm1", x),
        enclosure=lambda x: 1 / x.expm1(),
        derivative=lambda u: over_expm1(u) * over_expm1(-u),
        keeps_sign=True,
        identities=_over_expm1_identities,
        in_exponentials=lambda u: 1 / (exp(u) - 1),
        difference=lambda u, h: expm1(h) * over_expm1(-u) * over_expm1(u + h),
        small_step=unit_step,
    )
)
# log(1 - exp(-u)), for u > 0.
log1mexp: Primitive = define(
    Primitive(
        name="log1mexp",
        definition=lambda x: -call("log1p", call("over_expm1", x)),
        enclosure=lambda x: -(1 / x.expm1()).log1p(),
        derivative=over_expm1,
        domain=POSITIVES,
        bounds=NEGATIVES,
        identities=lambda u: [
            Identity("pole", log(u) + log_exprel(-u), small(u), holds_everywhere=False),
            Identity("decay", log1p(-exp(-u)), Region(u, 1)),
        ],
        difference=lambda u, h: log1p(-expm1(-h) * over_expm1(u)),
        small_step=lambda u: u / (2 + u),
    )
)


def _bernoulli_rest(square: arb) -> arb:
    x = square.sqrt()
    return (1 / x.expm1() - 1 / x + 0.5) / x


_bernoulli_series = approximation(_bernoulli_rest, 0, 1)

# (1/expm1(u) - 1/u + 1/2)/u, for |u| <= 1.
bernoulli_rest: Primitive = define(
    Primitive(name="bernoulli_rest", definition=lambda x: _bernoulli_series(x * x), parity=1)
)


def _log_exprel(x: arb) -> arb:
    return (x.expm1() / x).log()


_log_exprel_over_x = approximation(lambda x: _log_exprel(x) / x, -1, 1)

# log(expm1(u)/u), for |u| <= 1.
log_exprel: Primitive = define(
    Primitive(name="log_exprel", definition=lambda x: x * _log_exprel_over_x(x), at_zero=ZERO)
)
