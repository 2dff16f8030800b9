"""Laws that hold for every formula. benchmarks/soundness.py makes a long run of the first."""

import re

import pytest
from formulas import random_formula, random_formulas
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import contradictions
from verdicts import same

import symloss

formulas = st.randoms(use_true_random=True).map(random_formula)
SHAPE = ("convex", "strictly_convex", "quasiconvex", "smoothness", "bounded")


def values(formula):
    analysis = symloss.analyze(formula, var="r")
    return {name: analysis[name].value for name in analysis.core}


def at(formula, argument):
    return re.sub(r"\br\b", f"({argument})", formula)


def assert_agree(found, expected):
    known = [name for name, value in expected.items() if None not in (value, found[name])]
    assert [name for name in known if not same(found[name], expected[name])] == []


def mapped(value, template):
    return value if value in (None, "none") else template.format(value)


@pytest.mark.parametrize("count", [3, pytest.param(25, marks=pytest.mark.slow)])
@pytest.mark.parametrize("variable", ["r", "z"])
def test_no_verdict_is_contradicted_by_evaluation(variable, count):
    for formula in random_formulas(count, seed=f"{variable}{count}"):
        analysis = symloss.analyze(at(formula, variable), var=variable)
        assert contradictions(analysis, every_property=True) == [], formula


@pytest.mark.parametrize("formula", ["exp(r) + r^2", "log(1 + exp(-z)) + z^2", "r^2 + tanh(r)"])
def test_every_property_of_a_loss_whose_minimiser_has_no_closed_form(formula):
    analysis = symloss.analyze(formula)
    assert analysis.form_at_minimum.value
    assert contradictions(analysis, every_property=True) == []


@pytest.mark.slow
@settings(max_examples=10)
@given(formulas)
def test_spelling_changes_nothing(formula):
    respelled = formula.replace("abs(", "Abs(").replace("^", "**")
    respelled = f"({at(respelled, 'max(r, 0) + min(r, 0)')})*exp(r)/exp(r) + sqrt(r^2) - abs(r)"
    assert_agree(values(respelled), values(formula))


@pytest.mark.slow
@settings(max_examples=10)
@given(formulas)
def test_a_factor_and_a_constant_move_only_the_values(formula):
    before = values(formula)
    expected = {name: before[name] for name in (*SHAPE, "symmetric")}
    expected["lipschitz"] = mapped(before["lipschitz"], "3*({})")
    for name in ("supremum", "infimum", "limit_lower", "limit_upper"):
        expected[name] = mapped(before[name], "3*({}) + 1000")
    assert_agree(values(f"3*({formula}) + 1000"), expected)


@pytest.mark.slow
@settings(max_examples=10)
@given(formulas)
def test_stretching_and_shifting_the_variable_changes_only_the_slope(formula):
    before = values(formula)
    expected = before | {"lipschitz": mapped(before["lipschitz"], "2*({})")}
    del expected["symmetric"], expected["sidedness"]
    assert_agree(values(at(formula, "2*r - 3")), expected)


@pytest.mark.slow
@settings(max_examples=10)
@given(formulas)
def test_mirroring_swaps_the_ends(formula):
    before = values(formula)
    swapped = {"limit_lower": before["limit_upper"], "limit_upper": before["limit_lower"]}
    assert_agree(values(at(formula, "-r")), before | swapped)
