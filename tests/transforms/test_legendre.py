"""Conjugates and envelopes, against brute force and against the theorems that they obey."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sampling import evaluator, inner_points, piecewise_quadratics

import symloss
from symloss import LossError

CONVEX = [
    *("huber", "abs(r)", "r^2/2", "r^4", "abs(r)^(3/2)", "r^2 + abs(r)", "quantile", "expectile"),
    *("hinge", "squared_hinge", "smoothed_hinge", "modified_huber", "logistic", "exponential"),
    *("log_cosh", "pseudo_huber", "fair", "linex", "epsilon_insensitive", "poisson", "cosh(r)"),
    *("-log(p)", "brier", "p*log(p)", "dwd", "exp(abs(r))", "-sqrt(1 - r^2)"),
]
NOT_CONVEX = ["min((r - 1)^2, (r + 2)^2 + 1)", "r^2 if r < 1 else r^2 + 2", "sqrt(p)"]
CORNERED = ["zero_one", "ramp", "min(abs(r), c)", "min(r^2, c)", "0 if r == 0 else 1"]


def grid(loss):
    x = inner_points(loss, reach=20, count=40_001)
    return x, evaluator(loss)(x)


def check_conjugate(loss):
    (x, values), found = grid(loss), symloss.conjugate(loss)
    v = inner_points(found, reach=2.5, count=9)
    best = (v[:, None] * x - values).max(axis=1)
    np.testing.assert_allclose(evaluator(found)(v), best, atol=1e-2)


def check_envelope(loss, step):
    (x, values), v = grid(loss), np.linspace(-4.1, 3.9, 17)
    least = (values + (x - v[:, None]) ** 2 / (2 * step)).min(axis=1)
    found = symloss.loss(symloss.envelope(loss, "t"), t=step)
    np.testing.assert_allclose(evaluator(found)(v), least, atol=4e-2)  # The grid misses a jump.


@pytest.mark.parametrize("source", [*CONVEX, *NOT_CONVEX])
def test_a_conjugate_is_the_supremum(source):
    check_conjugate(symloss.loss(source))


@pytest.mark.parametrize("step", [0.4, 3])
@pytest.mark.parametrize("source", [*CONVEX[:3], *CONVEX[4:10], "-log(p)", "fair", *CORNERED])
def test_an_envelope_is_the_infimum(source, step):
    check_envelope(symloss.loss(source), step)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=6)
@given(piecewise_quadratics(), st.sampled_from([0.25, 1, 2]))
def test_random_losses_with_kinks_jumps_and_bends(formula, step):
    check_conjugate(symloss.loss(formula))
    check_envelope(symloss.loss(formula), step)


@pytest.mark.parametrize("source", CONVEX)
def test_the_conjugate_of_the_conjugate_is_the_convex_loss(source):
    """Where the loss has a finite limit at an open end, the second conjugate includes that end."""
    loss = symloss.loss(source, domain="[0, 1]" if source in ("brier", "p*log(p)") else None)
    again = symloss.conjugate(symloss.conjugate(loss))
    assert symloss.equivalent(again, loss)
    x = inner_points(loss, reach=2, count=7)
    np.testing.assert_allclose(evaluator(again)(x), evaluator(loss)(x), atol=1e-9)


def test_the_envelope_of_the_absolute_loss_is_hubers():
    assert symloss.equivalent(symloss.envelope("abs(r)", "delta"), "huber")
    assert symloss.equivalent(symloss.envelope("abs(r)", 2), "huber(delta=2)").reason == "L = 1/2*M"


def test_the_callers_own_sympy_symbols_are_kept():
    r, c, t = sympy.symbols("r c t")
    assert symloss.envelope(c * sympy.Abs(r), t).expression.free_symbols == {r, c, t}


def test_a_power_with_a_free_exponent_has_the_dual_exponent():
    found = symloss.conjugate("abs(r)^q/q", assume="q > 1")
    assert found.free_parameters == ("q",)
    assert symloss.equivalent(symloss.loss(found, q=3), "abs(r)^(3/2)").reason == "L = 2/3*M"


@pytest.mark.parametrize(
    ("source", "domain"),
    [
        ("huber", "[-delta, delta]"),
        ("fair", "(-c, c)"),
        ("exponential", "(-oo, 0]"),
        ("quantile", "[-gamma, 1 - gamma]"),
    ],
)
def test_a_conjugate_includes_an_end_only_if_it_is_finite_there(source, domain):
    assert str(symloss.conjugate(source).variable.domain) == domain


def test_a_special_value_without_a_result_is_left_out_and_said_to_be():
    found = symloss.conjugate("a*abs(r)", assume="a >= 0")
    assert "It is taken only for a > 0." in found.notes
    with pytest.raises(LossError, match="out of range"):
        symloss.loss(found, a=0)


def test_what_was_presumed_of_a_parameter_can_no_longer_be_overruled():
    with pytest.raises(LossError, match="out of range"):
        symloss.loss(symloss.envelope("a*abs(r)"), a=-1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: symloss.conjugate("cauchy"), "finite on no interval"),
        (lambda: symloss.conjugate("log(p)"), "finite nowhere"),
        (lambda: symloss.conjugate("abs(r)^q"), "if q < 1: .* There is one if q >= 1"),
        (lambda: symloss.conjugate("exp(r) + r^2"), "could not be solved"),
        (lambda: symloss.conjugate("softmax_cross_entropy"), "several variables"),
        (lambda: symloss.envelope("-r^2", 1), "falls so fast"),
        (lambda: symloss.envelope("abs(sin(r))", 1), "endlessly many pieces"),
        (lambda: symloss.envelope("r*stop_gradient(r)"), "true slope"),
        (lambda: symloss.envelope("huber", 0), "positive number"),
        (lambda: symloss.envelope("huber", "r"), "is the variable"),
        (lambda: symloss.envelope("huber", None), "In the step"),
    ],
)
def test_what_has_no_closed_form_is_refused_with_the_cause(call, message):
    with pytest.raises(LossError, match=message):
        call()


@pytest.mark.slow
def test_the_results_can_be_exported_and_trained_with():
    pytest.importorskip("sklearn")
    x = np.linspace(-1, 1, 41)
    y = 2 * x + 1 + 50 * (np.arange(41) == 7)
    for loss in (symloss.envelope("abs(r)", 0.1), symloss.conjugate("-sqrt(1 - r^2)")):
        assert symloss.lambdify(loss).gradient(1e3) == pytest.approx(1, abs=1e-5)
        assert symloss.LinearRegressor(loss, alpha=0).fit(x[:, None], y).coef_ == pytest.approx(
            [2], abs=0.1
        )
