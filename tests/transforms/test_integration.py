"""A loss from its gradient."""

import numpy as np
import pytest
from sampling import evaluator
from scipy.integrate import quad

import symloss
from symloss import LossError
from symloss.transforms import guessing, integration


@pytest.mark.parametrize(
    ("gradient", "loss"),
    [
        ("tanh(r)", "log_cosh"),
        ("max(-delta, min(delta, r))", "huber"),
        ("r/(1 + (r/c)^2)", "cauchy"),
        ("r*(1 - (r/c)^2)^2 if abs(r) < c else 0", "tukey"),
        ("r/(1 + abs(r)/c)", "fair"),
        ("-1/(1 + exp(z))", "logistic"),
        ("-1/p", "-log(p)"),
        ("sign(r)*abs(r)^q", "abs(r)^(q + 1)"),
    ],
)
def test_a_known_slope_gives_the_known_loss(gradient, loss):
    assert symloss.equivalent(symloss.from_gradient(gradient), loss)


@pytest.mark.parametrize(
    "gradient",
    [
        *("atan(r)", "erf(r)", "asinh(r)", "r/(1 + r^4)", "r*exp(-r^2/c^2)", "exp(f) - y"),
        *("sin(r) if abs(r) < pi else 0", "sign(r - 1)*log(1 + abs(r))", "r*(1 + r^2)^(-a)"),
        "digamma(1 + abs(r))",
    ],
)
def test_it_is_the_integral_from_zero(gradient):
    slope, found = evaluator(symloss.loss(gradient)), evaluator(symloss.from_gradient(gradient))
    for x in (-4.0, -0.3, 0.7, 5.0):
        expected, _ = quad(lambda t: slope(np.array(t)), 0, x, points=[1, np.pi, -np.pi])
        assert found(np.array(x)) == pytest.approx(expected, abs=1e-7)


def test_a_special_exponent_gets_a_case_of_its_own():
    found = symloss.from_gradient("r/(1 + r^2)^a")
    assert symloss.equivalent(symloss.loss(found, a=1), "log(1 + r^2)")


def test_without_a_value_at_zero_it_vanishes_at_one():
    assert evaluator(symloss.from_gradient("1 - 1/p"))(np.array(1.0)) == 0


def test_a_wrong_guess_is_not_believed(monkeypatch):
    wrong = symloss.loss("r*atan(r)").formula
    monkeypatch.setattr(integration, "guesses", lambda *_: [wrong])
    with pytest.raises(LossError, match="no antiderivative of atan"):
        symloss.from_gradient("atan(r)")


def test_sympy_is_stopped_when_its_budget_is_spent(monkeypatch):
    monkeypatch.setattr(guessing, "_MOST_CALLS", 100)
    with pytest.raises(LossError, match="no antiderivative"):
        symloss.from_gradient("r^3*atan(r)")
