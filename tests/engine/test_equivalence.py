import pytest
from formulas import random_formula
from hypothesis import given, settings
from hypothesis import strategies as st

import symloss


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("smooth_l1", "huber(delta=1)", "L = M"),
        ("quantile(gamma=0.5)", "absolute", "L = 1/2*M"),
        ("log(1 + exp(2*r)) - r", "log_cosh", "L = M + log(2)"),
        ("max(-z, 0) + log(1 + exp(-abs(z)))", "logistic", "L = M"),
        ("zero_one", "3 if z < 0 else 1", "L = 1/2*M - 1/2"),
    ],
)
def test_proved_with_the_factor_and_the_constant(first, second, relation):
    verdict = symloss.equivalent(first, second)
    assert verdict.value is True and verdict.reason == relation


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("huber(delta=2)", "smooth_l1"),
        ("-r^2", "square"),
        ("r^2 + 1e-60*abs(r)", "square"),
        ("1 if r == 0 else r^2", "square"),
        ("1", "square"),
        ("r^4", "square"),
        ("cos(r)", "sin(r)"),
    ],
)
def test_refuted_with_points(first, second):
    verdict = symloss.equivalent(first, second)
    assert verdict.value is False and len(verdict.witness) in (2, 3)


def test_free_parameters_give_cases():
    cases = symloss.equivalent("smooth_l1", "huber").cases
    assert {case.when: case.value for case in cases} == {
        "Eq(delta, 1)": True,
        "Ne(delta, 1)": False,
    }


@settings(max_examples=25)
@given(st.randoms(use_true_random=True).map(random_formula))
def test_a_loss_is_equivalent_to_its_multiples_and_not_to_a_tilted_one(formula):
    assert symloss.equivalent(f"2*({formula}) - 1", formula).value is not False
    assert symloss.equivalent(f"({formula}) + r^5/1e9", formula).value is not True


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sqrt(r^2 + 4) - 2", "pseudo_huber(delta=2)"),
        ("k^2*log(1 + r^2/k^2)", "cauchy(c=k)"),
        ("max(3*r, -r)", "quantile(gamma=1/4)"),
        ("-(1 - p)^2*log(p)", "focal(tau=1, gamma=2)"),
        ("(y - f)^2", "square"),
    ],
)
def test_a_catalogue_loss_is_seen_through_its_disguise(formula, expected):
    assert symloss.lookalikes(formula)[0][0].label == expected


def test_a_new_loss_has_no_lookalike():
    assert symloss.lookalikes("r^2 + abs(r)") == []


@pytest.mark.parametrize(
    ("first", "value"),
    [
        ("abs(f - y)/abs(y)", False),
        ("abs(f - y)*(2 if y > 0 else 1)", False),
        ("mask*abs(f - y)", False),
        ("c*abs(f - y) + y^2", True),
    ],
)
def test_the_factor_may_not_depend_on_the_data(first, value):
    assert symloss.equivalent(first, "abs(f - y)").value is value


def test_beside_a_prediction_and_a_target_the_residual_is_their_difference():
    assert symloss.equivalent("(y - f)^2 + y^2", "square").value is True
    assert symloss.equivalent("absolute", "2*abs(f - y)").value is True
    assert symloss.equivalent("abs(f + y)", "absolute").value is False
