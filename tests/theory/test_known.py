"""Losses whose answers are known, each analysed with its parameters free."""

import json
from pathlib import Path

import pytest
import sympy
from sampled_statistics import evaluate
from verdicts import bind, value_at

import symloss
from symloss.formula.printing import to_text
from symloss.theory import estimand

HERE = Path(__file__).parent
TARGETS = [n / 8 for n in (1, 3, 4, 7, 11, 13, 19, 23, 37, 41, 59)]
WORDS = {"True": True, "False": False, "implicit": "implicit", "none": "none"}


def settings(text):
    return dict(pair.split("=") for pair in text.split())


def table(name):
    for line in (HERE / name).read_text().splitlines()[1:]:
        formula, domain, assume, values, expected = (cell.strip() for cell in line.split("|"))
        wanted = settings(expected) if "=" in expected else {"estimates": expected}
        options = {"domain": domain or None, "assume": assume.split(", ") if assume else []}
        yield formula, options, settings(values), wanted


def cases():
    for case in map(json.loads, (HERE / "known.jsonl").read_text().splitlines()):
        options = {key: case[key] for key in ("var", "domain", "assume")}
        yield case["formula"], options, case["params"], case["expect"]
    yield from table("regression.txt")
    yield from table("classification.txt")


def numbers(value, values):
    formula = evaluate(bind(value, values), TARGETS, [1 / len(TARGETS)] * len(TARGETS))
    points = (sympy.Rational(n, 100) for n in (13, 37, 61, 92))
    return [float(formula.subs(dict.fromkeys(formula.free_symbols, point))) for point in points]


@pytest.mark.parametrize(("formula", "options", "values", "expected"), list(cases()), ids=str)
def test_known_answers(formula, options, values, expected):
    analysis = symloss.analyze(formula, **options)
    for name, wanted in expected.items():
        found, wanted = value_at(analysis[name], values), WORDS.get(wanted, wanted)
        if {found, wanted} & {None, *WORDS.values()}:
            assert found == wanted, analysis[name]
        else:
            assert numbers(found, values) == pytest.approx(numbers(wanted, values), 1e-9), name


@pytest.mark.parametrize(
    ("source", "assume", "words"),
    [
        ("square", None, "the mean"),
        ("absolute", None, "the median"),
        ("quantile(gamma=0.9)", None, "the 0.9 quantile"),
        ("expectile(tau=0.1)", None, "the 0.1 expectile, which is less than the mean"),
        ("linex", None, "less than the mean"),
        ("exp(-r) + r", None, "more than the mean"),
        ("(log(1 + f) - log(1 + y))^2", None, "less than the mean"),
        ("((f - y)/y)^2", "y > 0", "less than the mean"),
        ("((f - y)/y)^2", None, "Mean(1/y)/Mean(1/y**2)"),
        ("abs(f - y)/y", "y > 0", "the median, weighted by 1/y"),
        ("abs(f - y)/max(y, 1)", None, "Quantile(1/2, Piecewise((1, y <= 1), (1/y, True)))"),
        ("mean(abs(f - y))", None, "the median"),
        ("poisson", None, "the mean, through the link log(y)"),
        ("(r - 1)^2", None, "1 + Mean(y)"),
        ("huber", None, "a statistic with no closed form"),
    ],
)
def test_words(source, assume, words):
    assert symloss.analyze(source, assume=assume).estimates_in_words.value == words


def test_an_implicit_estimate_gives_its_equation():
    assert symloss.analyze("log_cosh").estimates.reason == "it solves Mean(tanh(f - y)) = 0"


def test_other_data_are_held_fixed():
    found = symloss.analyze("weight*(mu - x)^2", var="mu; weight, x", assume="weight > 0").estimates
    assert found.value == "Mean(x)"
    assert found.reason.endswith("with weight held fixed")


def test_focal_loss_is_proper_only_without_its_focus():
    cases = symloss.analyze("focal", tau=1).proper.cases
    assert [(case.when, case.value) for case in cases] == [
        ("Eq(gamma, 0)", True),
        ("gamma > 0", False),
    ]


@pytest.mark.parametrize("formula", ["-(1 - p)^2*log(p)", "1 - p", "log(p)", "-log(max(p, 1/10))"])
def test_the_witness_is_a_report_that_does_as_well_as_the_truth(formula):
    analysis = symloss.analyze(formula)
    (eta, p), loss = map(bind, analysis.proper.witness), analysis.loss.expression

    def risk(report):
        (x,) = loss.free_symbols
        return eta * loss.subs(x, report) + (1 - eta) * loss.subs(x, 1 - report)

    assert p != eta
    assert sympy.N(risk(p) - risk(eta), 30) <= 0


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("hinge", "estimates proper"),
        ("huber", "proper link bayes_risk psi calibrated"),
        ("mean((f - y)^2) + sum(f^2)", "estimates proper link"),
        ("x^2", "estimates proper link"),
        ("-y*log(p) - (1 - y)*log(1 - p)", "proper link calibrated"),
    ],
)
def test_what_does_not_apply_says_so(source, names):
    assert not any(symloss.analyze(source)[name].applicable for name in names.split())


def test_a_parameter_keeps_its_name():
    assert symloss.analyze("exp(-eta*z)").bayes_risk.value == "2*sqrt(eta_1)*sqrt(1 - eta_1)"
    assert symloss.analyze("(r - y)^2").estimates.value == "Mean(y_1) + y"


@pytest.mark.parametrize(
    ("formula", "kind", "inverse"),
    [
        ("exp(f) - y*f", "mean", "exp(f)"),
        ("(y + 2)*softplus(f) - y*f", "mean", "2*exp(f)"),
        ("abs(f + log(y))", "quantile", "exp(-f)"),
        ("log(cosh(f - log(y)))", "implicit", "exp(f)"),
    ],
)
def test_the_inverse_link_gives_the_scale_of_the_target(formula, kind, inverse):
    found = estimand(symloss.loss(formula, assume="y > 0"))
    assert (found.kind, to_text(found.inverse_link)) == (kind, inverse)
