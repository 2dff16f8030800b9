"""The accuracy contract, over the whole range of both float types."""

import numpy as np
import pytest
from export.reference import BACKENDS, assert_accurate, evaluate, points
from hypothesis import given, settings
from hypothesis import strategies as st

import symloss
from symloss import catalog
from symloss.export.function import AccuracyWarning

pytestmark = pytest.mark.filterwarnings("error")

CATALOGUE = [
    entry.name
    for entry in catalog.builtin().entries
    if not entry.is_multivariate and "y" not in symloss.loss(entry.name).free_parameters
]
# Each needs a different remedy.
HARD = {
    "conjugate": "(sqrt(1 + z^2) - z)/2",
    "series at zero": "cosh(r) - 1 - r^2/2",
    "removable point": "log(sinh(r)/r)",
    "double zero off the origin": "log(x)^2 + x + 1/x - 2",
    "double zero at an irrational point": "exp(r) - 2*r - 2 + 2*log(2)",
    "series at an end": "acos(sqrt(p))^2",
    "logarithmic end": "-log(p) - (1 - p) - (1 - p)^2/2",
    "scaled erfc": "-log((1 + erf(z/sqrt(2)))/2)",
    "erf near zero": "r*erf(r) + (exp(-r^2) - 1)/sqrt(pi)",
    "nested exponentials": "exp(x) - 2*x + log(1 - exp(-exp(x)))",
    "mixture": "-log(0.9*exp(-r^2/2) + 0.01*exp(-r^2/200))",
    "arctangent's tail": "-log(1/2 + atan(z)/pi)",
    "inverse hyperbolic": "r*asinh(r) - sqrt(1 + r^2) + 1",
    "inverse sine": "asin(sqrt(1 - p)) - sqrt(p*(1 - p))",
    "rounded exponent": "abs(r)^0.45",
    "huge exponent": "1 - (1 + r^2/1000)^(-500)",
    "tiny exponent": "((1 + r^2/2)^1e-6 - 1)*1e6",
    "underflow inside a product": "r^8*exp(-abs(r))",
    "overflow inside a product": "1e-30*r^2",
    "whole turns": "r^2 + 10 - 10*cos(2*pi*r)",
    "endless joints": "abs(sin(r))",
    "fourfold zero": "(exp(r - 3) - r + 2)^2",
    "unrelated summands": "erf(r*atan(r)/9) + tanh(r - 0.1)/4",
    "far centre": "log(cosh(r - 100))",
    "narrow peak": "softplus(1000*(3 - z))/1000",
    "joint with no closed form": "max(r^2, log(2 + abs(r)))",
    "high power of a scaled input": "(abs(r)/0.001)^40",
    "beyond float32": "1e60*log(1 + (r/1e30)^2)",
}
# Between them these use every operation.
EVERY_OPERATION = [
    "huber",
    "log_cosh",
    "focal_logit(gamma=0.1)",
    *(HARD[kind] for kind in ("scaled erfc", "erf near zero", "arctangent's tail", "whole turns")),
    *(HARD[kind] for kind in ("inverse hyperbolic", "inverse sine", "series at an end")),
    *(HARD[kind] for kind in ("rounded exponent", "beyond float32")),
]


def check(loss, backend, seed=0):
    for dtype in (np.float64, np.float32):
        x = points(loss, dtype, seed)
        assert_accurate(loss, x, evaluate(loss, backend, x))


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUE)
def test_the_catalogue_is_accurate(name):
    check(name, "numpy")


@pytest.mark.parametrize("kind", HARD)
def test_hard_losses_are_accurate(kind):
    check(HARD[kind], "numpy")


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize("loss", EVERY_OPERATION)
def test_every_back_end_is_accurate(loss, backend):
    check(loss, backend, seed=1)


SHAPES = st.sampled_from(
    ["log(1 + ({})^2)", "softplus({})", "sqrt(1 + ({})^2) - 1", "exp(-({})^2)", "max(0, {})^2"]
)
NUMBERS = st.sampled_from(["1e-6", "1/3", "1", "2.5", "1000"])


@pytest.mark.slow
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(SHAPES, SHAPES, NUMBERS, NUMBERS, st.integers(0, 1000))
def test_sums_of_scaled_losses_are_accurate(first, second, weight, scale, seed):
    check(f"{first.format('r')} + {weight}*({second.format(f'-{scale}*r')})", "numpy", seed)


def test_a_tail_too_far_for_ball_arithmetic_keeps_its_form():
    r = np.array([-1e30, -1e100])
    value = symloss.lambdify("r^2/2 - log(erfc(-3*r/sqrt(2)))")(r)
    np.testing.assert_allclose(value, 5 * r**2, rtol=1e-14)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_exponential_may_be_flushed_to_zero(backend):
    x = np.array([-88, -95, -103, -710, -740], np.float32)
    for each in (x, x.astype(float)):
        np.testing.assert_allclose(evaluate(HARD["nested exponentials"], backend, each)[1], -1)


def test_a_tail_is_expanded_about_its_own_centre():
    loss = "-log(erfc((r - 5)/sqrt(2))/2)"
    for dtype in (np.float64, np.float32):
        x = np.array([-0.7, 0.01, 0.05, 0.12, 38.5, 71.78594, 500, 1e5], dtype)
        assert_accurate(loss, x, symloss.lambdify(loss).evaluate(x))


def test_an_overflow_that_no_rewrite_avoids_is_carried_in_the_exponent():
    loss, x = "1e60*log(1 + (r/1e30)^2)", np.float32([1e-3, 1e15, 1e31, 3e38])
    function = symloss.lambdify(loss)
    assert not function.accuracy.needs_float64
    assert_accurate(loss, x, function.evaluate(x))


def test_a_joint_too_small_for_float32_keeps_its_place():
    assert symloss.lambdify("1 if r < 1e-50 else 2")(np.float32(0)) == 1


def test_the_measured_error_is_recorded():
    function = symloss.lambdify("log_cosh")
    assert 0 < function.accuracy.worst < 16 and not function.accuracy.shortfalls
    assert f"{function.accuracy.points} points" in " ".join(function.source.split())


def test_a_miss_is_reported_with_its_inputs():
    with pytest.warns(AccuracyWarning, match=r"the hessian is off .* of the points, such as r = "):
        function = symloss.lambdify("cos(r^2)")
    assert "The exceptions" in " ".join(function.source.split())
    x = np.linspace(0.1, 3, 20)
    assert_accurate("cos(r^2)", x, function.evaluate(x))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("formula", "at", "value"),
    [
        ("1 - cos(4*pi*r)", 1.2, 1.809016994),
        ("1 - cos(pi*r/2)", 487.5, 0.292893219),
        ("sin(10*pi*r)^2", 35.95, 1),
    ],
)
def test_a_period_that_divides_round_numbers(formula, at, value):
    assert symloss.lambdify(formula)(at) == pytest.approx(value)
