"""Exported numbers where the formula as typed gives NaN, overflows, or meets a tie."""

import math
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symloss

JS = "sum(p*log(p/m) + q*log(q/m))/2 where m = (p + q)/2"
FOCAL = "-(1 - p)^0.5*log(p) where p = softmax(f)[y]"
BACKENDS = ["numpy", *(pytest.param(name, marks=pytest.mark.slow) for name in ("torch", "jax"))]


@cache
def function(source, var, backend="numpy"):
    pytest.importorskip(backend)
    return symloss.lambdify(symloss.loss(source, var=var), backend)


def autograd(source, var, x, *data):
    torch = pytest.importorskip("torch")
    x = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    function(source, var, "torch")(x, *data).backward()
    return x.grad.numpy()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("source", "var", "inputs", "value"),
    [
        ("-sum(p*log(p))", "p", [[0, 0.5, 0.5]], math.log(2)),
        ("sum(p*log(p/q))", "p", [[0, 1.0], [0.5, 0.5]], math.log(2)),
        ("sum(p*log(p/q))", "p, q", [[0, 1.0], [0, 0.5]], math.log(2)),
        ("sum(p*(log(p) - log(q)))", "q", [[0, 0.5], [0, 1.0]], math.log(2)),
        ("sum(p*log(p/q))", "p", [[0.5, 0.5], [0, 1.0]], math.inf),
        (JS, "p, q", [[0, 1.0, 0], [1.0, 0, 0]], math.log(2)),
        ("sum((1 - p)*(log(1 - p) - log(1 - q)))", "p", [[1.0, 0], [0.5, 0.5]], math.log(2)),
        ("a*log(a/b) - a + b", "a, b", [0.0, 3.0], 3),
    ],
)
def test_zero_times_its_logarithm_is_zero(source, var, inputs, value, backend):
    assert float(function(source, var, backend)(*inputs)) == pytest.approx(value)


def test_the_slope_of_an_entropy_at_zero_is_its_limit():
    _, slope, bend = function("-sum(p*log(p))", "p").evaluate([0, 1.0])
    assert slope.tolist() == [np.inf, -1] and bend.tolist() == [[-np.inf, 0], [0, -1]]
    assert function("sum(p^2*log(p)/q)", "p").gradient([0, 1.0], [1, 2.0]).tolist() == [0, 0.5]


def test_autodiff_passes_a_logarithm_with_no_weight():
    assert autograd("sum(q*log(q/p))", "p", [0, 0.5], [0, 1.0]).tolist() == [0, -2]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("size", [1e-30, 1e30])
@pytest.mark.parametrize(
    ("source", "degree"),
    [
        ("norm(r)", 1),
        ("norm(r - 2*r[0], 3)", 1),
        ("sqrt(mean(r^2))", 1),
        ("sqrt(r[0]^2 + 2*r[2]^2)", 1),
        ("normalize(r)[0]", 0),
        ("sum(r)/norm(r)", 0),
        ("norm(r - mean(r))/norm(r)", 0),
    ],
)
def test_a_norm_keeps_its_scaling_law_in_float32(source, degree, size, backend):
    r = np.float32([3, -4, 12])
    found = function(source, "r", backend).evaluate(size * r)
    for order, expected in enumerate(function(source, "r").evaluate(r)[: degree + 2]):
        assert_allclose(found[order], size ** (degree - order) * expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("source", "value", "slope"),
    [
        ("norm(r)", 5e200, 1),
        ("sqrt(1 + norm(r)^2)", 5e200, 1),
        ("huber(norm(r))", 5e200, 1),
        ("log(norm(r))", math.log(5e200), 2e-201),
        ("log(1 + sum(r^2))", 2 * math.log(5e200), 4e-201),
    ],
)
def test_functions_of_a_huge_norm(source, value, slope):
    r, slopes = [3e200, 4e200], [0.6 * slope, 0.8 * slope]
    assert function(source, "r")(r) == pytest.approx(value)
    assert_allclose(function(source, "r").gradient(r), slopes)
    assert_allclose(autograd(source, "r", r), slopes)


@pytest.mark.parametrize("size", [0, 5e-324, 1.7e308, np.inf])
def test_a_norm_at_the_ends_of_the_floats(size):
    assert function("norm(r)", "r")([0, -size]) == size


def test_a_cosine_of_vectors_of_very_different_lengths():
    f = function("cosine_similarity(a, b)", "a, b")
    assert f([3e200, 4e200], [4e-200, 3e-200]) == pytest.approx(24 / 25)
    assert f([3e200, 4e200], [4e200, 3e200]) == pytest.approx(24 / 25)


@pytest.mark.parametrize("lead", [50, 1e4])
@pytest.mark.parametrize(
    ("source", "target"), [(FOCAL, 0), ("-sum(q*sqrt(1 - softmax(f))*log_softmax(f))", [1.0, 0])]
)
def test_a_focal_loss_whose_probability_rounds_to_one(source, target, lead):
    """With two classes it is exp(-1.5*lead), to rounding."""
    value, slope, bend = function(source, "f").evaluate([lead, 0.0], target)
    expected, along = math.exp(-1.5 * lead), np.array([-1.5, 1.5])
    assert_allclose(value, expected)
    assert_allclose(slope, expected * along)
    assert_allclose(bend, expected * np.outer(along, along))
    assert_allclose(autograd(source, "f", [lead, 0.0], target), expected * along)


def test_a_focal_loss_whose_exponent_is_an_argument():
    f = symloss.lambdify(FOCAL.replace("0.5", "gamma"), arguments=["gamma"])
    scores = np.array([[50, 0, 0], [1e4, 0, 0], [0.3, 1, -2], [-1e4, 0, 0]])
    pairs = zip(
        f.evaluate(scores, 0, gamma=0.5), function(FOCAL, "f").evaluate(scores, 0), strict=True
    )
    for found, expected in pairs:
        assert_allclose(found, expected, atol=1e-12)


def test_a_focal_loss_of_one_class():
    assert [float(np.sum(x)) for x in function(FOCAL, "f").evaluate([3.0], 0)] == [0, 0, 0]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("source", "smooth"),
    [
        ("max(r[0], r[1])*min(r[0], r[1])", "r[0]*r[1]"),
        ("(max(r) - min(r))^2 + max(r) + min(r)", "(r[0] - r[1])^2 + sum(r)"),
        ("sum(max(r, 0)) - sum(max(-r, 0))", "sum(r)"),
        ("sum(max(r, -r)^2)", "sum(r^2)"),
        ("sum(max(r, 0)) + sum(log(1 + exp(-abs(r))))", "sum(log(1 + exp(r)))"),
        ("sum(cosh(abs(r)*exp(r[0])))", "sum(cosh(r*exp(r[0])))"),
        ("max(r[0], r[1], 0) + min(max(r[0], r[1]), 0) + min(r[0], r[1])", "sum(r)"),
    ],
)
def test_ties_that_hide_a_smooth_function(source, smooth, backend):
    f, g = function(source, "r[K]", backend), function(smooth, "r[K]")
    r = np.float32([[0, 0], [1, 1], [0, -1], [2, 1]])
    for found, expected in zip(
        (*f.evaluate(r), f.hvp(r, r + 1)), (*g.evaluate(r), g.hvp(r, r + 1)), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
    assert_allclose(autograd(source, "r[K]", [0, 0]), g.gradient([0, 0]))


def test_a_norm_at_zero_inside_a_choice():
    f = function("max(sin(max(r)) - 1, log(1 + exp(norm(r))))", "r")
    value, slope = f.value_and_gradient([0, 0])
    assert value == pytest.approx(math.log(2)) and slope.tolist() == [0, 0]


def test_a_delicate_function_in_a_condition():
    f = function("sum(where(log(cosh(r)) > 1, w, 0))", "w")
    assert f([2.0, 3.0], [0.1, 1000]) == 3


def test_a_choice_passes_nan_on():
    f = function("sum(max(r, 0)) - sum(max(-r, 0))", "r")
    assert np.isnan(f([np.nan, 1]))
