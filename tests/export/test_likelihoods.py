"""The accuracy contract for likelihoods and other losses of several inputs."""

import numpy as np
import pytest
from export.reference import BACKENDS, assert_jointly_accurate, evaluate
from numpy import nan

import symloss
from symloss.export.forms import build
from symloss.export.functions import cost

pytestmark = pytest.mark.filterwarnings("error")
slow = pytest.mark.slow

RANGES = {"real": "{} real", "positive": "{} > 0", "negative": "{} < 0", "unit": "0 < {} < 1"}
RANGES |= {"count": "{} >= 0", "flag": "0 <= {} <= 1"}
Z = "((y - mu)/s)"
# Each needs a different remedy. The kinds of the variables come before those of the data.
LOSSES = {
    "overflow in a product": ("(y - mu)^2*exp(-s)/2 + s/2", "mu real, s real; y real"),
    "one difference": ("exp(b - a) - (b - a) - 1", "a negative; b negative"),
    "logarithm near 1": ("y*log(y/u) - y + u", "u positive; y positive"),
    "kinks that cancel": ("2*abs(u - y)/(abs(u) + abs(y))", "u real; y real"),
    "censoring": (
        f"-c*log(erfc({Z}/sqrt(2))/2) + (1 - c)*({Z}^2/2 + log(s))",
        "mu real, s positive; y real, c flag",
    ),
    "difference of sigmoids": (
        "-log(sigmoid(a + w - u) - sigmoid(a - u))",
        "u real; a real, w positive",
    ),
    "odds": ("-log(sigmoid(a - b - log(1 - exp(a)) + log(1 - exp(b))))", "a negative, b negative"),
    "nested exponentials": ("-log(sigmoid(g) + (1 - sigmoid(g))*exp(-exp(u)))", "u real, g real"),
    "stirling": (
        "lgamma(k) - k*log(k/m) - (k - 1)*log(y) + k*y/m",
        "m positive, k positive; y positive",
    ),
    "hankel": ("log(2*pi*i0(k)) - k*cos(y - mu)", "mu real, k positive; y real"),
    "inverse sine as a logarithm": ("(g + log(x + sqrt(x^2 + 1)))^2", "x real, g real"),
}
SLOW_LOSSES = {
    "tail of a softplus": (
        "(y - mu)^2/(2*softplus(s)^2) + log(softplus(s))",
        "mu real, s real; y real",
    ),
    "underflow under a logarithm": (
        "-log(1 - exp(-(t/a)^b))",
        "a positive, b positive; t positive",
    ),
    "close polygammas": (
        "lgamma(a) + lgamma(b) - lgamma(a + b) - (a - 1)*log(y) - (b - 1)*log(1 - y)",
        "a positive, b positive; y unit",
    ),
    "counts": (
        "lgamma(k) + lgamma(y + 1) - lgamma(y + k) - k*log(k/(k + m)) - y*log(m/(k + m))",
        "m positive, k positive; y count",
    ),
}


def declared(formula, inputs):
    """The loss, and the kind of each input."""
    groups = [dict(each.split() for each in group.split(",")) for group in inputs.split(";")]
    variables, data = groups[0], groups[1] if len(groups) > 1 else {}
    loss = symloss.loss(
        formula,
        var="; ".join(", ".join(group) for group in groups),
        domain=", ".join(RANGES[k].format(x) for x, k in variables.items() if k != "real") or None,
        assume=[RANGES[kind].format(name) for name, kind in data.items()],
    )
    return loss, variables | data


def draw(kind, rng, count=24):
    size = 10 ** np.where(
        rng.random(count) < 0.5, rng.normal(size=count), rng.uniform(-8, 8, count)
    )
    return {
        "real": size * rng.choice([-1, 1], count),
        "positive": size,
        "negative": -size,
        "unit": np.clip(size / (1 + size), 0, 1 - 2.0**-23),
        "count": np.floor(size),
        "flag": rng.integers(0, 2, count),
    }[kind]


def check(formula, inputs, backend):
    (loss, kinds), rng = declared(formula, inputs), np.random.default_rng(0)
    for dtype in (np.float64, np.float32):
        values = {name: draw(kind, rng).astype(dtype) for name, kind in kinds.items()}
        first, *_, last = values
        if kinds[first] == kinds[last]:
            values[first][:4] = values[last][:4] * (1 + 10 ** rng.uniform(-6, -1, 4))
        assert_jointly_accurate(loss, values, evaluate(loss, backend, *values.values()))


@pytest.mark.parametrize("kind", [*LOSSES, *(pytest.param(k, marks=slow) for k in SLOW_LOSSES)])
def test_every_result_is_accurate(kind):
    check(*(LOSSES | SLOW_LOSSES)[kind], "numpy")


@slow
@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize("kind", ["censoring", "stirling"])
def test_every_back_end_is_accurate(kind, backend):
    check(*LOSSES[kind], backend)


def test_ordinary_data_pays_for_no_guard():
    program = build(declared(*LOSSES["overflow in a product"])[0])
    usual = [result.usual for partial, result in program.results.items() if len(partial) < 2]
    assert cost(usual) < 25  # One exponential, and a little arithmetic.


def test_a_kink_has_the_least_subgradient():
    loss = symloss.loss("max(q*(y - mu), (q - 1)*(y - mu))/s + log(s)", var="mu, s; y, q")
    assert symloss.lambdify(loss).gradient(1.0, 2.0, 1.0, 0.3) == (0, 0.5)


def test_kinks_that_cancel_leave_the_true_slope():
    loss = symloss.loss("max(u, 0) - y*u + log(1 + exp(-abs(u)))", var="u; y")
    assert symloss.lambdify(loss).evaluate(0.0, 0.25) == pytest.approx((np.log(2), 0.25, 0.25))


@pytest.mark.parametrize("inputs", [(1, -1, 0), (nan, 1, 0), (1, 1, nan)])
def test_nan_and_inputs_outside_the_domain_reach_every_result(inputs):
    f = symloss.lambdify(declared("abs(y - mu)/s + log(s)", "mu real, s positive; y real")[0])
    value, gradient, hessian = f.evaluate(*map(float, inputs))
    assert np.isnan([value, *gradient, *np.ravel(hessian)]).all()


def test_a_stopped_factor_has_no_slope():
    f = symloss.lambdify(
        symloss.loss("stop_gradient(b)*(a - b)^2 + a*stop_gradient(a)", var="a, b")
    )
    value, gradient, hessian = f.evaluate(3.0, 2.0)
    assert (value, *gradient) == (11, 7, -4)
    assert np.array(hessian).tolist() == [[4, -4], [-4, 4]]
