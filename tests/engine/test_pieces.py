import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy
from formulas import random_formula
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import evaluate
from verdicts import bind

import symloss
from symloss.formula.printing import to_text


@pytest.mark.parametrize(
    ("loss", "gradient", "hessian"),
    [
        ("log_cosh", "tanh(r)", "sech(r)**2"),
        ("logistic", "-1/(1 + exp(z))", "exp(z)/(1 + exp(z))**2"),
        ("cauchy(c=1)", "r/(1 + r**2)", "(1 - r**2)/(1 + r**2)**2"),
        (
            "huber",
            "Piecewise((-delta, r < -delta), (r, r < delta), (delta, True))",
            "Piecewise((0, r < -delta), (1, r < delta), (0, True))",
        ),
    ],
)
def test_derivatives_are_written_as_a_person_would(loss, gradient, hessian):
    analysis = symloss.analyze(loss)
    assert (analysis.gradient, analysis.hessian) == (gradient, hessian)


@settings(max_examples=40)
@given(st.randoms(use_true_random=True).map(random_formula), st.integers(-30, 30))
def test_derivatives_match_numerical_ones(formula, tenths):
    analysis, at = symloss.analyze(formula, var="r"), sympy.Rational(7 * tenths + 1, 71)
    with mpmath.workdps(60):
        for order, text in enumerate((analysis.gradient, analysis.hessian), start=1):
            point = mpmath.mpf(at.p) / at.q
            expected = mpmath.diff(
                lambda r: evaluate(analysis.loss.formula, {"r": r}), point, order
            )
            assert float(bind(text, {"r": at}).evalf(40)) == pytest.approx(
                float(expected), abs=1e-25
            )


def test_a_kink_has_its_one_sided_slopes():
    ((kink,),) = (case.kinks for case in symloss.analyze("quantile").derivatives)
    assert [to_text(node) for node in (kink.at, kink.left, kink.right)] == [
        "0",
        "-gamma",
        "1 - gamma",
    ]


@pytest.mark.parametrize(
    ("formula", "domain"),
    [
        ("log(x)", "(0, oo)"),
        ("sqrt(1 - x^2)", "[-1, 1]"),
        ("asin(x/2)", "[-2, 2]"),
        ("log(a - x)", "(-oo, a)"),
        ("-log(1 - p)", "(0, 1)"),
    ],
)
def test_the_domain_shrinks_to_where_the_formula_is_real(formula, domain):
    loss = symloss.loss(formula)
    assert str(loss.variable.domain) == domain
    assert any(domain in note for note in loss.notes)


def test_a_removable_singularity_is_filled_in_and_noted():
    analysis = symloss.analyze("sin(r)/r")
    assert analysis.supremum.value == "1" and analysis.smoothness.value == "oo"
    assert any("r = 0" in note for note in analysis.loss.notes)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("1/(r - 2)", {}, "pole at r = 2"),
        ("log(abs(r))", {}, "pole at r = 0"),
        ("tan(r)", {}, "pole at r = "),
        ("r/abs(r)", {}, "no limit to take instead, at r = 0"),
        ("log(x)", {"domain": "[0, 1]"}, "pole at x = 0"),
        ("sqrt(x)", {"domain": "(-1, 1)"}, "undefined for -1 < x < 0: sqrt.x. is not real"),
        ("sqrt(r^2 - 1)", {}, "undefined for -1 < r < 1"),
        ("Piecewise((1, r < 0))", {"domain": "(-1, 1)"}, "no case that applies"),
        (" + ".join(f"a{k}*r^{k}" for k in range(30)), {}, "at most 24 can be free"),
        ("huber", {"delta": -1}, "delta = -1 is out of range"),
        ("a*r", {"assume": ["a > 1", "a < 0"]}, "contradict"),
        (" + ".join(f"abs(r - {k})" for k in range(300)), {}, "more than 256 pieces"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_formula_without_a_domain_is_refused_with_the_place(formula, options, message):
    with pytest.raises(symloss.LossError, match=message):
        symloss.loss(formula, **options)


def test_a_hundred_kinks_are_no_trouble():
    assert symloss.analyze(" + ".join(f"abs(r - {k})" for k in range(101))).minimisers.value == "50"


def test_looking_for_a_disguise_leaves_the_verdicts_alone():
    loss = symloss.loss(" + ".join(f"abs(r - {k})" for k in range(150)))
    assert symloss.lookalikes(loss) == []
    assert symloss.analyze(loss).convex.value is True


def test_what_is_too_hard_is_unknown_and_the_rest_still_comes():
    analysis = symloss.analyze("sin(r) + sin(sqrt(2)*r)")
    assert analysis.supremum.value is None and not analysis.supremum.complete
    assert analysis.convex.value is False and analysis.bounded.value is True


def test_an_analysis_survives_pickling():
    analysis = symloss.analyze("huber")
    assert pickle.loads(pickle.dumps(analysis)).to_dict() == analysis.to_dict()


def test_threads_get_the_same_answers():
    def answer(n):
        return symloss.analyze(f"log(1 + (r/{n})^2) + abs(r - {n})").to_dict()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, range(1, 25))) == [answer(n) for n in range(1, 25)]
