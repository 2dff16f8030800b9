"""Least constants and extremes of losses from practice, each worked out on paper."""

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize_scalar
from scipy.special import expit

import symloss

SOFT = {"assume": ["q >= 0", "sum(q) == 1"]}
DISTIL = "4*sum(softmax(t/2)*(log_softmax(t/2) - log_softmax(f/2)))"


def same(found, expected):
    """As functions of the sizes and the parameters."""
    values = {"K": 7, "N": 5, "q": sympy.Rational(1, 3)}
    one, other = (
        sympy.sympify(text, dict.fromkeys(values) | values) for text in (str(found), expected)
    )
    return float(one) == pytest.approx(float(other))


@pytest.mark.parametrize(
    ("source", "options", "constant"),
    [
        # Functions of the label's probability.
        ("-log(p) + 2*(1 - p) where p = softmax(f)[y]", {}, "9*sqrt(2)/8"),
        ("(1 - softmax(f)[y]^q)/q", {"assume": "0 < q <= 1"}, "sqrt(2)*q**q/(1 + q)**(1 + q)"),
        # Gradients that are a difference of two distributions.
        ("-sum(q*log_softmax(f))", SOFT, "sqrt(2)"),
        (DISTIL, {}, "2*sqrt(2)"),
        ("-0.9*log_softmax(f)[y] - 0.1*mean(log_softmax(f))", {}, "sqrt(1.81 - 0.01/K)"),
        ("log(exp(a) + exp(b) + exp(2*c)) - a", {"var": "a, b, c"}, "sqrt(5)"),
        ("logsumexp(f) - mean(f)", {}, "sqrt(1 - 1/N)"),
        # Summands that share a variable, or an entry.
        ("max(0, norm(a - p) - norm(a - n) + 1)", {"var": "a, p, n"}, "sqrt(6)"),
        ("sum(max(0, 1 - f[y] + f[j]) for j != y)", {}, "sqrt(K*(K - 1))"),
        ("sum(abs(p - q))/2", {"var": "p, q"}, "sqrt(N/2)"),
        ("norm(f - y, 3)", {}, "1"),
        ("norm(f - y, 3/2)", {}, "N**(1/6)"),
        ("sum(abs(r))/max(len(r), 1)", {}, "1/sqrt(N)"),
        ("abs(mean(f - y))", {}, "1/sqrt(N)"),
    ],
)
def test_least_lipschitz_constants(source, options, constant):
    assert same(symloss.analyze(source, **options).lipschitz.value, constant)


def test_a_constant_with_no_closed_form():
    def slope(z):
        p = expit(z)
        return -((1 - p) ** 2) * (1 - p - 2 * p * np.log(p))

    found = symloss.analyze("-(1 - p)^2*log(p) where p = softmax(f)[y]").lipschitz.value
    assert float(found) == pytest.approx(-np.sqrt(2) * minimize_scalar(slope, bounds=(-5, 5)).fun)


@pytest.mark.parametrize(
    ("source", "options", "bounded_influence"),
    [
        ("sum(log(1 + exp(-y*(X @ w))))", {}, True),
        ("norm(L @ (x - mu))", {"var": "x"}, True),
        ("log(1 + sum(exp(M @ a - dot(a, p))))", {"var": "a, p"}, False),
    ],
)
def test_a_slope_that_grows_across_a_line(source, options, bounded_influence):
    found = symloss.analyze(source, **options)
    assert (found.lipschitz.value, found.bounded_influence.value) == ("oo", bounded_influence)


def test_small_boxes_are_steep():
    assert symloss.analyze("giou").lipschitz.value == "oo"


@pytest.mark.parametrize(
    ("source", "options", "name", "value"),
    [
        ("-sum(p*log(p))", {}, "supremum", "N/E"),
        ("-sum(softmax(f)*log_softmax(f))", {}, "supremum", "log(N)"),
        (DISTIL, {}, "infimum", "0"),
        ("sum(q*(log(q) - log_softmax(f)))", SOFT, "infimum", "0"),
        ("sum((softmax(f) - onehot(y))^2)", {}, "supremum", "2"),
        ("mean(log(1 + exp(f)) - f*y)", {"assume": "0 <= y <= 1"}, "infimum", "0"),
        ("mean(r^2) - mean(r)^2/2", {}, "infimum", "0"),
        ("sum(exp(f) - y*f)", {"assume": "y >= 0"}, "infimum", "-oo"),
    ],
)
def test_extremes(source, options, name, value):
    assert same(symloss.analyze(source, **options)[name].value, value)


@pytest.mark.parametrize(
    ("source", "options", "name", "value"),
    [
        ("mean(r^2) - mean(r)^2", {}, "convex", True),
        ("mean(r^2) - 1.01*mean(r)^2", {}, "convex", False),
        ("sum((p - q)*log(p/q))", {"var": "p, q"}, "symmetric_in_p_q", True),
        ("-sum(softmax(f)*log_softmax(f))", {}, "symmetric", False),  # It is with two classes.
        ("-sum(q*log_softmax(f))", SOFT, "scale_invariant", False),
        ("norm(L @ (x - mu))", {"var": "x"}, "shift_invariant", True),
        ("-log_softmax(f/tau)[y]", {}, "scale_invariant", False),
        ("-(1 - p)^gamma*log(p) where p = softmax(f)[y]", {}, "bounded_influence", True),
        ("triplet", {}, "symmetric_in_p_n", False),
    ],
)
def test_facts(source, options, name, value):
    assert symloss.analyze(source, **options)[name].value is value


def test_poly_loss_is_convex_up_to_a_threshold():
    cases = symloss.analyze("-log(p) + eps*(1 - p) where p = softmax(f)[y]").convex.cases
    assert [(case.when, case.value) for case in cases] == [("eps <= 1", True), ("eps > 1", False)]


def test_a_kink_in_the_size_leaves_the_verdict_open():
    found = symloss.analyze("sum(r^2)*(max(len(r), 3) - 4)")
    assert found.convex.value is not True and found.concave.value is not True


def test_a_bound_for_one_case_of_the_parameters_says_so():
    assert symloss.analyze("a_softmax").lipschitz.reason.startswith("for some values of the")


def test_a_line_is_not_named_after_an_array():
    assert "t = [-t1, 0]" in symloss.analyze(DISTIL).lipschitz.reason
