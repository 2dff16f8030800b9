"""Losses of arrays at the points where the formula as typed, or its autodiff, fails."""

import math

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose

import symloss
from symloss.export import AccuracyWarning
from symloss.export.program import Accuracy

LOG2 = math.log(2)
ANGLE, PAIRS = "x[D]; a[D]", "f[N]; y[N], m[N]"
# A formula, its var, the inputs, and the value and the first variable's gradient there.
QUICK = [
    ("-log(sum(w*exp(-(y - mu)^2)))", "mu[K]; w[K], y[]", [[0, 99], [1, 0], 99], 9801, [-198, 0]),
    ("-log(1 - softmax(f)[y])", None, [[200, 0, 0], 0], 200 - LOG2, [1, -0.5, -0.5]),
    ("logsumexp(f) - f[y]", None, [[40, 0], 0], math.exp(-40), math.exp(-40) * np.array([-1, 1])),
    ("logsumexp(f) - f[y]", None, [[1, -inf, -inf], 0], 0, [0, 0, 0]),
    ("-sum(softmax(f)*log_softmax(f))", None, [[0, -inf, 0]], LOG2, [0, 0, 0]),
    ("-sum(q*log_softmax(f))", "f", [[0, -inf, 0], [1, 0, 0]], LOG2, [-0.5, 0, 0.5]),
    ("-log(1 - max(softmax(f)))", None, [[0, 200, 0]], 200 - LOG2, [-0.5, 1, -0.5]),
    ("-log(sum(q*softmax(f)))", "f", [[200, 0, 0], [0, 1, 1]], 200 - LOG2, [1, -0.5, -0.5]),
    ("acos(sum(sqrt(p*q)))", "p", [[0.1, 0.7, 0.2], [0.1, 0.7, 0.2]], 0, [0, 0, 0]),
    ("acos(cosine_similarity(x, a))", ANGLE, [[1, 1, 1], [1, 1, 1]], 0, [0, 0, 0]),
    ("sqrt(sum(w*(f - y)^2)/sum(w))", None, [[1, 2], [1, 2], [1, 2]], 0, [0, 0]),
    ("sum(u^4)/sum(u^2)", "u", [[0, 0]], 0, [0, 0]),
    ("sum(where(m > 0, (f - y)^2, 0))", PAIRS, [[1, 1], [nan, 0], [0, 1]], 1, [0, 2]),
    ("sum(1/norm(X[i] - X[j]) for i < j)", "X[N, D]", [[[0], [2]]], 0.5, [[0.25], [-0.25]]),
]
MORE = [
    ("-log(1 - softmax(f)[0] - softmax(f)[1])", "f[K]", [[99, 99, 0]], 99 + LOG2, [0.5, 0.5, -1]),
    ("-log(1 - sum(softmax(f)[:2]))", "f[3]", [[99, 99, 0]], 99 + LOG2, [0.5, 0.5, -1]),
    (
        "sum(p*log(2*p/(p + q))) where p = softmax(f), q = softmax(g)",
        *("f[K]; g[K]", [[0, -inf, -inf], [0, 0, -inf]], math.log(4 / 3), [0, 0, 0]),
    ),
    ("-log(1 - sum(q*softmax(f)))", "f", [[200, 0, 0], [1, 0, 0]], 200 - LOG2, [1, -0.5, -0.5]),
    ("-log(1 - prod(1 - sigmoid(f)))", "f[5]", [[-200] * 5], 200 - math.log(5), [-0.2] * 5),
    ("-log(1 - exp(-sum(softplus(f))))", "f[K]", [[-200, -200]], 200 - LOG2, [-0.5, -0.5]),
    ("1 - prod(1 - sigmoid(f))", "f[2]", [[-50, -50]], 2 * math.exp(-50), [math.exp(-50)] * 2),
    ("-log(1 - prod(1 - p))", "p[2]", [[1e-9, 1e-9]], -math.log(2e-9), [-5e8, -5e8]),
    ("-log(1 - max(sigmoid(f)))", "f[K]", [[0, 200]], 200, [0, 1]),
    ("-log(max(1 - sigmoid(f)))", "f[K]", [[300, 200]], 200, [0, 1]),
    ("-log(1 - mean(sigmoid(f)))", "f[K]", [[200, 200]], 200, [0.5, 0.5]),
    ("acos(sum(sqrt(softmax(f)*softmax(g))))", "f; g", [[1, 2, 3], [1, 2, 3]], 0, [0, 0, 0]),
    ("acos(dot(x, a))", ANGLE, [[0.6, 0.8], [0.6, 0.8]], 0, [0, 0]),
    ("logsumexp(f) - sum(q*f)", "f", [[0, -inf, 0], [1, 0, 0]], LOG2, [-0.5, 0, 0.5]),
    (
        "sum(softmax(g)*(log_softmax(g) - log_softmax(f)))",
        *("f[K]; g[K]", [[0, -inf, 0], [0, -inf, -inf]], LOG2, [-0.5, 0, 0.5]),
    ),
    (
        "-sum(q*log(softmax(f)) + (1 - q)*log(1 - softmax(f)))",
        *("f", [[200, 0], [0, 1]], 400, [2, -2]),
    ),
    ("-log(sigmoid(f)[y]/sum(sigmoid(f)))", None, [[-200, -200], 1], LOG2, [0.5, -0.5]),
    (
        "-log(sum(w*(1 + (y - mu)^2/200)^(-100)))",
        *("mu[K]; w[K], y[]", [[0], [1], 200], 100 * math.log(201), [-200 / 201]),
    ),
    ("-log(sum(exp(-abs(y - mu))/2))", "mu[K]; y[]", [[0], 500], 500 + LOG2, [-1]),
    ("-log(mean(exp(-r)*r^y/gamma(y + 1)))", "r[K]; y[]", [[1000, 1000], 0], 1000, [0.5, 0.5]),
    ("-log(exp(-sum(x^2)) + exp(-sum((x - 1)^2))/9)", "x[D]", [[-40]], 1600, [-80]),
    ("acos(dot(x, a)/sqrt(sum(x^2)*sum(a^2)))", ANGLE, [[1, 7], [-1, -7]], math.pi, [0, 0]),
    ("acos(abs(cosine_similarity(x, a)))", ANGLE, [[1, 1, 1], [-1, -1, -1]], 0, [0, 0, 0]),
    ("acos(clip(cosine_similarity(x, a), -1, 1))", ANGLE, [[1, 1, 1], [1, 1, 1]], 0, [0, 0, 0]),
    (
        "sum(-log_softmax(f[i])[0] for i if m[i] > 0)",
        *("f[N, K]; m[N]", [[[0, 0], [-inf, -inf]], [1, 0]], LOG2, [[-0.5, 0.5], [0, 0]]),
    ),
    (
        "sum(sqrt(sum(log(x[j]) for j != i)) for i if m[i] > 0)",
        *("x[N]; m[N]", [[0.1, math.e], [1, 0]], 1, [0, 0.5 / math.e]),
    ),
    ("1 - cosine_similarity(x, a)", ANGLE, [[1, 1e-6], [1, 0]], 5e-13, [-1e-12, 1e-6]),
    ("sqrt(x @ A @ x)", "x[D]; A[D, D]", [[0, 0], [[1, 0], [0, 1]]], 0, [0, 0]),
    ("sum((tanh(norm(u))*u/norm(u) - a)^2)", "u", [[0, 0], [1, 2]], 5, [-2, -4]),
    ("mean(x^2) - mean(x)^2", None, [[9999, 10001]], 1, [-1, 1]),
    ("dot(x, x) - 2*dot(x, a) + dot(a, a)", ANGLE, [[9999, 5], [10000, 5]], 1, [-2, 0]),
    (
        "-sum(softmax(g)*log_softmax(g)) where g = where(m > 0, f, -oo)",
        *("f[K]; m[K]", [[0, 0, 5], [1, 1, 0]], LOG2, [0, 0, 0]),
    ),
    ("sum(sin(x)/x)", "x[N]", [[0, 0]], 2, [0, 0]),
    ("sum((p - q)^2/(p + q))", "p[N]; q[N]", [[0, 1], [0, 1]], 0, [0, 0]),
    ("sum((y - mu)^2*exp(-2*s)/2 + s)", "mu[N], s[N]; y[N]", [[1], [-45], [1]], -45, [0]),
    ("sum(x^1.5 if x > 0 else asin(x) if x > -1 else 1/x)", "x[N]", [[-2, 4]], 7.5, [-0.25, 3]),
    ("sum(min(exp(x), 5))", "x[N]", [[1000, 0]], 6, [0, 1]),
    ("max(log(abs(x)))", "x[N]", [[0, 1]], 0, [0, 1]),
]
CASES = [*QUICK, *(pytest.param(*case, marks=pytest.mark.slow) for case in MORE)]


def prepared(source, var, inputs):
    loss = symloss.loss(source, var=var)
    labels = [p.name for p in loss.parameters if p.label_of]
    names = [*(v.name for v in loss.variables), *loss.data]
    pairs = zip(names, inputs, strict=True)
    return loss, [np.array(x, int if name in labels else np.float32) for name, x in pairs]


@pytest.mark.filterwarnings("error::symloss.export.AccuracyWarning")
@pytest.mark.parametrize(("source", "var", "inputs", "value", "slope"), CASES)
def test_the_value_and_the_gradient_are_right(source, var, inputs, value, slope):
    loss, arrays = prepared(source, var, inputs)
    found, gradient = symloss.lambdify(loss).value_and_gradient(*arrays)
    assert_allclose(found, value, rtol=2e-5)
    assert_allclose(gradient[0] if loss.variables[1:] else gradient, slope, rtol=2e-5)


@pytest.mark.parametrize(("source", "var", "inputs", "value", "slope"), CASES)
def test_so_is_pytorch_s_autograd(source, var, inputs, value, slope):
    torch = pytest.importorskip("torch")
    loss, arrays = prepared(source, var, inputs)
    x, *data = map(torch.tensor, arrays)
    found = symloss.lambdify(loss, "torch")(x.requires_grad_(), *data)
    found.backward()
    assert_allclose(found.item(), value, rtol=2e-5)
    assert_allclose(x.grad, slope, rtol=2e-5, atol=1e-6 * np.abs(slope).max())


@pytest.mark.slow
@pytest.mark.parametrize(("source", "var", "inputs", "value", "slope"), QUICK)
def test_so_is_jax_s_autodiff(source, var, inputs, value, slope):
    jax = pytest.importorskip("jax")
    loss, arrays = prepared(source, var, inputs)
    found, gradient = jax.value_and_grad(symloss.lambdify(loss, "jax"))(*arrays)
    assert_allclose(found, value, rtol=2e-5)
    assert_allclose(gradient, slope, rtol=2e-5)


def test_a_class_that_is_ruled_out_costs_nothing_only_without_a_soft_label():
    f, scores = symloss.lambdify("softmax_cross_entropy"), [0, -inf, 0]
    assert_allclose(f([scores, scores], [[0.5, 0, 0.5], [0.5, 0.1, 0.4]]), [LOG2, inf])


def test_accuracy_is_measured():
    accuracy = symloss.lambdify("softmax_cross_entropy").accuracy
    assert accuracy.points >= 30 and 0 < accuracy.worst <= 64 and not accuracy.shortfalls


def test_nothing_measured_is_not_perfect():
    assert math.isnan((Accuracy() + Accuracy()).worst)


def test_a_loss_that_overflows_is_warned_of():
    with pytest.warns(AccuracyWarning, match="the value is off entirely"):
        symloss.lambdify("-log(1 - sum(softmax(f)^2))")


@pytest.mark.filterwarnings("error::symloss.export.AccuracyWarning")
def test_a_slight_miss_is_recorded_without_a_warning():
    shortfalls = symloss.lambdify(
        "sum(softmax(x)*(log_softmax(x) - log_softmax(f)))"
    ).accuracy.shortfalls
    assert shortfalls and all(shortfall.is_slight for shortfall in shortfalls)
