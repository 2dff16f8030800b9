import pytest

import symloss

TUKEY = "tukey_biweight(c=1)"


@pytest.mark.parametrize(
    ("loss", "name", "expected"),
    [
        ("log_cosh", "form_upper", "Abs(r) - log(2)"),
        ("log_cosh", "form_at_minimum", "r**2/2"),
        ("huber", "form_lower", "delta*Abs(r) - delta**2/2"),
        ("logistic", "form_lower", "-z"),
        ("logistic", "form_upper", "exp(-z)"),
        ("logistic", "form_at_minimum", "none"),
        ("geman_mcclure(c=1)", "form_upper", "1 - 1/r**2"),
        ("abs(r)^q", "form_at_minimum", "Abs(r)**q"),
        ("max(3*r, -r)", "form_at_minimum", "Piecewise((-r, r < 0), (3*r, True))"),
        ("0 if r == 0 else 1", "form_at_minimum", "none"),
        ("logarithmic", "form_upper", "1 - p"),
        ("huber", "slope_lower", "-delta"),
        ("cauchy", "redescending", True),
        ("huber", "redescending", False),
        ("zero_one", "redescending", False),
        ("cauchy", "convex_on", "(-c, c)"),
        ("ramp", "convex_on", "(-oo, s), (s, oo)"),
        (TUKEY, "rising_on", "(0, 1)"),
        ("r^3", "rising_on", "(-oo, oo)"),
        ("hinge", "rising_on", "none"),
        ("ramp", "kinks", "s, 1"),
        ("huber", "kinks", "none"),
        ("zero_one", "kinks", "none"),
        ("zero_one", "jumps", "0"),
        ("epsilon_insensitive", "minimisers", "[-eps, eps]"),
        ("zero_one", "minimisers", "[0, oo)"),
        ("(r^2 - 1)^2", "minimisers", "-1, 1"),
        ("exponential", "minimisers", "none"),
        ("r^2 + log(cosh(r))", "strong_convexity", "2"),
        ("huber", "strong_convexity", "0"),
        ("logistic", "gradient_lipschitz", "1/4"),
        ("hinge(s=1)", "gradient_lipschitz", "oo"),
        ("hinge(s=1)", "calibrated", True),
        ("perceptron", "calibrated", False),
        ("sigmoid_loss", "calibrated", True),
        ("1 - exp(-(1 - z)^2)", "calibrated", True),
        ("-log(exp(-r^2/2) + eps)", "bounded_influence", True),
        ("savage", "calibrated", True),
        ("ramp", "calibrated", True),
        ("1 - exp(-z^2)", "calibrated", False),
        ("hinge(s=1)", "bounds_zero_one", True),
        ("logistic", "bounds_zero_one", False),
        ("log(1 + exp(-z))/log(2)", "bounds_zero_one", True),
        ("unhinged", "noise_tolerant", True),
        ("sigmoid_loss", "noise_tolerant", True),
        ("logistic", "noise_tolerant", False),
    ],
)
def test_value(loss, name, expected):
    assert symloss.analyze(loss)[name].value == expected


@pytest.mark.parametrize(
    ("loss", "scale"),
    [("huber", 1.3450), ("tukey_biweight", 4.6851), ("cauchy", 2.3849), ("welsch", 2.9846)],
)
def test_the_classical_tuning_constants(loss, scale):
    verdict = symloss.analyze(loss).efficient_scale
    assert float(verdict.value) == pytest.approx(scale, abs=1e-4)
    assert "numerically" in verdict.reason


@pytest.mark.parametrize(("loss", "efficiency"), [("square", 1), ("absolute", 0.636620)])
def test_gaussian_efficiency(loss, efficiency):
    assert float(symloss.analyze(loss).gaussian_efficiency.value) == pytest.approx(efficiency)


def test_any_efficiency_can_be_asked_for():
    scale = symloss.analyze("huber").scale_for_efficiency(0.9).value
    reached = symloss.analyze("huber", delta=scale).gaussian_efficiency.value
    assert float(reached) == pytest.approx(0.9, abs=1e-5)


def test_a_property_of_margins_does_not_apply_to_residuals():
    verdict = symloss.analyze("huber").calibrated
    assert verdict.value is None and not verdict.applicable


def test_a_jump_between_pieces_is_pointed_out_with_its_size():
    (warning,) = symloss.analyze("r^2 if r < 1 else 2*r - 1/2").warnings
    assert "jumps by 1/2 at r = 1" in warning
    assert symloss.analyze("huber").warnings == ()


@pytest.mark.parametrize("formula", ["max(abs(r) - 50, 0)", "1 - cos(30*r)", "abs(r)^0.75"])
def test_an_efficiency_that_quadrature_cannot_give_is_unknown(formula):
    assert symloss.analyze(formula).gaussian_efficiency.value is None
