"""Smoothing keeps what was good about a loss."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sampling import evaluator, piecewise_quadratics

import symloss
from symloss import LossError


@pytest.mark.parametrize("width", ["w", 0.1])
@pytest.mark.parametrize("name", ["pinball", "quantile", "hinge", "huber", "epsilon_insensitive"])
def test_it_is_proved_twice_differentiable_convex_and_as_lipschitz(name, width):
    before, after = symloss.analyze(name), symloss.analyze(symloss.smooth(name, width))
    assert (after.smoothness.value, after.convex.value) == (2, True)
    assert sympy.sympify(after.lipschitz.value) == sympy.sympify(before.lipschitz.value)


@pytest.mark.parametrize("order", range(5))
def test_a_jump_gets_just_the_order_that_is_asked_for(order):
    analysis = symloss.analyze(symloss.smooth("zero_one", "w", order))
    assert (analysis.smoothness.value, analysis.supremum.value) == (order, "1")


@pytest.mark.parametrize(
    "source",
    ["log(1 + abs(r))", "exp(abs(r))", "dwd(q=1)", "wing(a=2, eps=1)", "-log(max(p, 1/5))"],
)
def test_a_curved_loss_changes_little(source):
    loss, found = symloss.loss(source), symloss.smooth(source, 0.05)
    assert symloss.analyze(found).smoothness.value == 2
    x = np.linspace(0.01, 1, 200) if loss.variable.name == "p" else np.linspace(-3, 3, 200)
    np.testing.assert_allclose(evaluator(found)(x), evaluator(loss)(x), atol=0.06)


@pytest.mark.parametrize(("source", "power"), [("abs(r)^(3/2)", 0), ("sqrt(abs(r))", 1)])
def test_an_infinite_derivative_is_averaged_over_the_window(source, power):
    t = np.linspace(-1, 1, 20_001)
    x, weights = np.array([-2, -0.3, 0, 0.45, 1]), (1 - t**2) ** power
    averages = np.average(evaluator(symloss.loss(source))(x[:, None] + t / 2), 1, weights)
    np.testing.assert_allclose(evaluator(symloss.smooth(source, "1/2"))(x), averages, atol=1e-3)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(piecewise_quadratics(), st.sampled_from(["1/4", "3/2"]), st.integers(0, 3))
def test_random_losses_become_smooth_and_stay_convex(formula, width, order):
    before, after = symloss.analyze(formula), symloss.analyze(symloss.smooth(formula, width, order))
    assert after.smoothness.value == "oo" or after.smoothness.value >= order
    assert after.convex.value or not before.convex.value


def test_the_loss_stays_as_it_was_near_a_perfect_prediction():
    assert evaluator(symloss.smooth("huber", 0.2))(np.array(0.5)) == 0.125
    assert evaluator(symloss.smooth("squared_hinge", 0.2))(np.array(2.0)) == 0


def test_a_loss_that_is_smooth_enough_keeps_its_values():
    assert symloss.equivalent(symloss.smooth("tukey", 1), "tukey").reason == "L = M"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("huber", -1), "positive number"),
        (("huber", 1, 1.5), "whole number"),
        (("huber", 1, 99), "whole number"),
        (("sqrt(1 - p)", 0.1), "not smooth at an end"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(LossError, match=message):
        symloss.smooth(*arguments)
