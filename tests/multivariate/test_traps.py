"""Formulas on which a plausible shortcut gives a wrong answer, and spellings that people paste."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symloss

REAL = "(-oo, oo)"
SQUARE = "0 <= a <= 1, 0 <= b <= 1"
DIOU = """1 - I/U + d/c where
I = max(0, min(x2, g2) - max(x1, g1))*max(0, min(y2, h2) - max(y1, h1)),
U = (x2 - x1)*(y2 - y1) + (g2 - g1)*(h2 - h1) - I,
d = ((x1 + x2 - g1 - g2)^2 + (y1 + y2 - h1 - h2)^2)/4,
c = (max(x2, g2) - min(x1, g1))^2 + (max(y2, h2) - min(y1, h1))^2"""


@pytest.mark.parametrize(
    ("source", "options", "facts"),
    [
        ("1 - max(a, 0)^2 + abs(b)", {"var": "a, b"}, {"lipschitz": "oo", "infimum": "-oo"}),
        ("-sum(max(r, 0)^2)", {}, {"lipschitz": "oo", "strictly_convex": False}),
        ("sum(exp(x)*(d - 1))", {"assume": ["d >= 0", "d <= 2"]}, {"infimum": "-oo"}),
        ("-sum(softmax(t)*log_softmax(f))", {}, {"bounded": False, "convex": True}),
        ("(a + 2*b - a*b)*c*b", {"var": "a, b", "domain": "[1, 3]"}, {"bounded": True}),
        ("max(0, norm(a - p) - norm(a - n) + 1)", {"var": "a, p, n"}, {"supremum": "oo"}),
        ("sum(x^2)", {"domain": "norm(x) >= 1"}, {"convex": False, "quasiconvex": False}),
        ("sum(x^2)", {"domain": "norm(x) <= 1"}, {"convex": True}),
        ("-sum(x^2)", {"domain": "sum(x^2) == 1"}, {"convex": False, "concave": False}),
        ("a^2 + b^2", {"var": "a, b", "domain": "a*b > 0"}, {"convex": False, "convex_in_a": True}),
        ("-log(1 - norm(x)^2)", {}, {"convex": True}),
        ("max(abs(a), abs(b))^2", {"var": "a, b"}, {"convex": True}),
        ("max(a, b)^2", {"var": "a, b"}, {"convex": False}),
        ("sqrt(mean((X @ w - y)^2))", {}, {"bounded_influence": True}),
        ("1 - (2*sum(p*y) + 1)/(sum(p) + sum(y) + 1)", {}, {"bounded_influence": True}),
        ("sum(sqrt(p))", {}, {"bounded_influence": False}),
        ("x[0]*x[y]", {}, {"convex": False}),
        ("mean(abs((y - f)/y))", {}, {"bounded_influence": True}),
        ("np.mean(r**2)", {}, {"strictly_convex": True, "symmetric": True, "lipschitz": "oo"}),
        ("np.mean(np.abs(y_true - y_pred))", {}, {"symmetric": True, "lipschitz": "1/sqrt(N)"}),
        ("mean(max(y - f, 2*(f - y)))", {}, {"symmetric": False}),
        ("mean(max(0, 1 - y*f))", {}, {"symmetric": False}),
        ("(y - mu)^2/sigma^2 + s^2", {"var": "mu, s"}, {"symmetric": True}),
        ("-(1 - eps)*log_softmax(f)[y] - eps*mean(log_softmax(f))", {}, {"convex": True}),
        ("sum(abs(r))/N", {}, {"lipschitz": "1/sqrt(N)"}),
    ],
)
def test_facts(source, options, facts):
    found = symloss.analyze(source, **options)
    assert {name: found[name].value for name in facts} == facts


@pytest.mark.parametrize(
    ("source", "options", "name"),
    [
        # A pole for one value of the data.
        ("sum(tanh(x) if d > 0 else 1/x)", {"domain": REAL, "assume": "d >= 0"}, "bounded"),
        ("sum(q*log(q/p))", {"assume": "q >= 0"}, "strictly_convex"),
        # A pole on the edge of a bounded domain.
        ("1/(b - a)", {"var": "a, b", "domain": f"{SQUARE}, a < b"}, "bounded_influence"),
        ("sum(x^(-q))", {"domain": "[0, 1]"}, "bounded_influence"),
        # The formula cuts a small ball out of its own domain.
        ("sqrt(norm(x - 7)^2 - 1/1000)", {}, "quasiconvex"),
        # The move leaves the domain, on which alone the loss is constant.
        ("-sum(x^2)", {"domain": "sum(x^2) == 1"}, "scale_invariant"),
        ("min(min(norm(x - mu[k])^2 for k), 1)", {"var": "mu"}, "convex_given_assignments"),
    ],
)
def test_what_is_false_is_not_proved(source, options, name):
    assert symloss.analyze(source, **options)[name].value is not True


def test_the_witness_of_a_domain_that_is_not_convex_leaves_it():
    witness = symloss.analyze("sum(x^2)", domain="norm(x) >= 1").convex.witness
    first, middle, last = (np.array(eval(point.removeprefix("x = "))) for point in witness)
    assert_allclose(2 * middle, first + last)
    assert middle @ middle < 1 <= min(first @ first, last @ last)


def test_a_formula_with_no_value_is_reported():
    assert "no finite value" in symloss.analyze("max(sqrt(x - logsumexp(x)))").warnings[0]
    with pytest.raises(symloss.LossError):
        symloss.analyze("sum(x) + max(sqrt(-log(2)), 1)")


def test_label_smoothing_with_the_number_of_classes_in_it():
    source = "(1 - eps)*(logsumexp(f) - f[y]) - eps/K*sum(log_softmax(f))"
    assert symloss.loss(source).free_parameters == ("eps",)
    assert symloss.analyze(source).gradient == "onehot(y)*(eps - 1) + softmax(f) - eps/K"
    assert symloss.lambdify(symloss.loss(source, eps=0.1))([0.0] * 5, 0) == pytest.approx(np.log(5))


def test_a_pasted_mean_points_to_the_loss_of_one_sample():
    assert "one, abs(y_true - y_pred), has" in symloss.loss("np.mean(abs(y_true-y_pred))").notes[-1]
    assert symloss.analyze("abs(y_true - y_pred)").lipschitz.value == "1"


def test_a_box_may_be_written_corner_by_corner():
    sides = {"domain": "x1 < x2, y1 < y2", "assume": ["g1 < g2", "h1 < h2"]}
    loss = symloss.loss(DIOU, var="x1, y1, x2, y2; g1, h1, g2, h2", **sides)
    found = symloss.analyze(pickle.loads(pickle.dumps(loss)))
    assert [found[name].value for name in ("convex", "smoothness", "infimum")] == [False, 0, "0"]
    assert found.scale_invariant.value and found.shift_invariant.value
    assert symloss.lambdify(loss)(0.0, 0, 1, 1, 0, 0, 2, 2) == pytest.approx(3 / 4 + 1 / 16)


@pytest.mark.parametrize(
    ("source", "gradient", "diagonal"),
    [
        ("sum(abs(r)^2)", 0, 2),
        ("log(cosh(norm(r)))", 0, 1),
        ("min(norm(r), 1)^2", 0, 2),
        ("norm(max(min(r - 1, 1), 0))", 0, 0),
        ("sum(max(r, 0) + min(r, 0))", 1, 0),
        ("sum(min(abs(r), 1)^2/2 + abs(r) - min(abs(r), 1))", 0, 1),
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "torch", "jax"])
def test_derivatives_where_a_kink_is_only_in_the_spelling(source, gradient, diagonal, backend):
    library = pytest.importorskip({"jax": "jax.numpy"}.get(backend, backend))
    f, zero = symloss.lambdify(source, backend), library.zeros(2)
    assert_allclose(f.gradient(zero), [gradient] * 2)
    assert_allclose(f.hessian(zero), diagonal * np.eye(2))
    assert_allclose(f.hvp(zero, library.ones(2)), [diagonal] * 2)


@pytest.mark.parametrize("head", ["max", "min"])
def test_the_slopes_at_any_tie_add_up_to_one(head):
    f = symloss.lambdify(symloss.loss(f"{head}(a, b, c)", var="a, b, c"))
    points = np.indices((2, 2, 2)).reshape(3, -1).astype(float)
    slopes = np.array(f.gradient(*points))
    assert_allclose(slopes.sum(0), 1)
    assert not slopes[points != f(*points)].any()


def test_a_logarithm_with_no_weight_may_have_no_value():
    f = symloss.lambdify("-mean(y*log(p) + (1 - y)*log(1 - p))")
    value, gradient = f.value_and_gradient([0.0, 1.0], [0.0, 1.0])
    assert value == 0 and gradient.tolist() == [0.5, -0.5]
    divergence = symloss.lambdify(symloss.loss("sum(q*log(q/p))", assume="q >= 0"))
    assert divergence([0.5, 0.5], [0.0, 1.0]) == pytest.approx(np.log(2))
