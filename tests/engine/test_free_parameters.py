import random

import pytest
import sympy
from formulas import random_formula
from hypothesis import given, settings
from hypothesis import strategies as st
from verdicts import bind, rows, same, value_at

import symloss

FAMILIES = rows("families.txt", 4)
VALUES = ["1", "2", "1/2", "3", "0", "-1", "3/2", "1/4", "4", "1/3", "-2", "5/2"]


def drawn(analysis, generator):
    """Values that satisfy the assumptions. About half the time one lies on a threshold."""
    loss = analysis.loss
    whens = [case.when for name in analysis.core for case in analysis[name].cases]
    # A threshold that is rounded to a decimal cannot be hit.
    conditions = [bind(w) for w in whens if all(node.op != "decimal" for node in w.tree.walk())]
    relations = sorted({r for c in conditions for r in c.atoms(sympy.Rel)}, key=str)
    assumptions = analysis.to_dict(["convex"])["assumptions"]
    for _ in range(200):
        values = {name: generator.choice(VALUES) for name in loss.free_parameters}
        if relations and generator.random() < 0.5:
            sides = generator.choice(relations).args
            name, bound = sides if sides[0].is_Symbol else sides[::-1]
            threshold = bind(bound, values)
            if threshold.is_real:
                values[str(name)] = str(threshold)
        if all(bind(assumption, values) == sympy.true for assumption in assumptions):
            return values
    raise AssertionError(f"No values drawn satisfy {assumptions}")


def check(analysis, generator, draws):
    """The share of verdicts that the cases settle. Each must match the one with values."""
    settled = []
    for _ in range(draws):
        values = drawn(analysis, generator)
        concrete = symloss.analyze(analysis.loss, **values)
        for name in analysis.core:
            found, expected = value_at(analysis[name], values), concrete[name].value
            assert None in (found, expected) or same(found, expected, values), (name, values)
            settled.append(found is not None)
    return sum(settled) / len(settled)


@pytest.mark.slow
@pytest.mark.parametrize("row", FAMILIES, ids=lambda row: row[0])
def test_cases_match_the_verdicts_at_values(row):
    name, formula, assumptions, domain = row
    analysis = symloss.analyze(formula, assume=assumptions or (), domain=domain or None)
    assert check(analysis, random.Random(name), draws=4) >= 0.8


@pytest.mark.slow
@settings(max_examples=8)
@given(st.randoms(use_true_random=True))
def test_cases_of_random_families_match_the_verdicts_at_values(generator):
    formula = random_formula(generator, ["1", "2", "1/2", "a"], ["2", "1/2", "q"])
    check(symloss.analyze(formula, var="r"), generator, draws=3)


@pytest.mark.parametrize(
    ("formula", "name", "expected"),
    [
        ("abs(r)^q", "convex", {"q >= 1": True, "q < 1": False}),
        ("abs(r)^q", "lipschitz", {"Eq(q, 1)": "1", "Ne(q, 1)": "oo"}),
        ("r^2/2 + w*r^2/(1 + r^2)", "convex", {"w <= 2": True, "w > 2": False}),
        ("r^2 + w*log(1 + r^2)", "convex", {"w <= 8": True, "w > 8": False}),
        ("quantile", "symmetric", {"Eq(gamma, 1/2)": True, "Ne(gamma, 1/2)": False}),
        ("ramp", "noise_tolerant", {"Eq(s, -1)": True, "Ne(s, -1)": False}),
    ],
)
def test_conditions_are_merged_into_their_simplest_form(formula, name, expected):
    verdict = symloss.analyze(formula)[name]
    assert verdict.value is None and verdict.complete
    assert {case.when: case.value for case in verdict.cases} == expected


@pytest.mark.parametrize(
    ("formula", "name", "expected"),
    [
        ("huber", "convex", True),
        ("huber", "smoothness", 1),
        ("huber", "lipschitz", "delta"),
        ("focal", "convex", True),
        ("tukey_biweight", "lipschitz", "16*sqrt(5)*c/125"),
        ("quantile", "lipschitz", "Max(gamma, 1 - gamma)"),
    ],
)
def test_what_holds_for_every_value_has_no_cases(formula, name, expected):
    verdict = symloss.analyze(formula)[name]
    assert (verdict.value, verdict.cases) == (expected, ())


def test_an_unknown_range_of_a_catalogue_loss_has_the_verdict_at_its_defaults_beside_it():
    verdict = symloss.analyze("focal_logit").lipschitz
    assert not verdict.complete
    assert (
        verdict.at_defaults == symloss.analyze(symloss.loss("focal_logit").at_defaults()).lipschitz
    )


def test_a_conditional_verdict_is_neither_true_nor_false():
    with pytest.raises(TypeError, match="conditional"):
        bool(symloss.analyze("abs(r)^q").convex)


def test_values_at_which_the_formula_is_undefined_are_left_out_with_a_note():
    loss = symloss.loss("(1 - p^q)/q", assume="q real")
    assert any("undefined for q == 0" in note for note in loss.notes)
    assert value_at(symloss.analyze(loss).bounded, {"q": -1}) is False


@pytest.mark.parametrize("formula", ["log(1 + a*r)", "-sqrt(1 - a*r^2)", "r - log(1 + a*r)"])
def test_a_domain_that_moves_with_a_parameter_drops_none_of_its_values(formula):
    family, flat = symloss.analyze(formula, assume="a >= 0"), symloss.analyze(formula, a=0)
    for name in family.core:
        assert same(value_at(family[name], {"a": 0}), flat[name].value, {"a": 0}), name


@pytest.mark.parametrize(
    "formula",
    [
        "1 - exp(-abs(r/2)^q)",
        "log(1 + abs(r)^q)",
        "sign(r)*abs(r)^q",
        "r*abs(r)^q",
        "max(r, 0)^q + 2*max(-r, 0)^q",
    ],
)
def test_smoothness_is_known_for_every_exponent(formula):
    verdict = symloss.analyze(formula).smoothness
    for q in ("1/2", "1", "2", "3", "7/2", "4", "9", "10", "21/2"):
        assert same(
            value_at(verdict, {"q": q}), symloss.analyze(formula, q=q).smoothness.value, {"q": q}
        )
