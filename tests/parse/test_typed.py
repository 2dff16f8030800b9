from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from parse.agreement import agreeing_points, evaluate

import symloss
from symloss import LossError
from symloss.formula.printing import to_text
from symloss.parse import parse_formula

SAME = [
    ("r**2/2", "(r^2)/2"),
    ("-r^2", "-(r^2)"),
    ("2^-r^2", "2^(-(r^2))"),
    ("2^3^r", "2^(3^r)"),
    ("r/2/3", "r/6"),
    ("1 - r - 2", "-1 - r"),
    ("2r + 3|r|", "2*r + 3*abs(r)"),
    ("||r| - 1|", "abs(abs(r) - 1)"),
    ("(1 - p)^2 log(p)", "(1 - p)^2*log(p)"),
    ("2(r + 1)(r - 1)", "2*(r^2 - 1)"),
    ("1e-3r + 1_000 + .5", "r/1000 + 2001/2"),
    ("½r² − δ·√(1 + r⁴)", "r^2/2 - delta*sqrt(1 + r^4)"),
    ("e⁻ᶻ × π", "exp(-z)*pi"),
    ("𝑟² + c₁", "r^2 + c_1"),
    ("\ufeff r\u00a0^ 2\r\n", "r^2"),
    ("(1 - z)_+^2", "max(0, 1 - z)^2"),
    ("(1 - z)^2_+ + (1 - z)²₊", "2*max(0, 1 - z)^2"),
    ("(1 - z)^+ + 1", "max(0, 1 - z) + 1"),
    ("(1 - z)⁺ - z^+2", "max(0, 1 - z) - z^2"),
    ("-(r - 1).abs().clamp(max=2).pow(2)", "-min(abs(r - 1), 2)^2"),
    ("(r > 0).float()*r.mul(2).sub(1) + (r < 1).astype(np.float32)",
     "(2r - 1)*(r > 0) + indicator(r < 1)"),
    ("return self.c*np.clip(r, a_min=0, a_max=1)  # Capped.", "c*min(max(r, 0), 1)"),
    ("d = r - 1  # Shifted.\nloss = d**2 \\\n  + d", "(r - 1)^2 + r - 1"),
    ("F.leaky_relu(r, 0.1) + F.elu(r) + np.cbrt(r^3)", "3r if r > 0 else 1.1r + exp(r) - 1"),
    ("max{0, 1 − z}", "max(0, 1 - z)"),
    ("L(r) = r^2", "r^2"),
    ("lambda r: r**2", "r^2"),
    ("L(y, f(x)) = (y - f(x))^2", "(y - f(x))^2"),
    ("np.where(np.abs(r) <= 1, 0.5*r**2, np.abs(r) - 0.5)", "r^2/2 if -1 <= r <= 1 else |r| - .5"),
    ("torch.clamp(1 - z, min=0)", "max(0, 1 - z)"),
    ("torch.add(r, np.negative(neg))", "r - neg"),
    ("torch.clamp(r, max=1)", "min(r, 1)"),
    ("torch.max(torch.zeros_like(z), 1 - z)", "max(0, 1 - z)"),
    ("F.softplus(-z) + math.pi", "log(1 + exp(-z)) + pi"),
    ("torch.nn.functional.relu(r)", "max(0, r)"),
    ("log1p(r) + expm1(r) + ln(r)", "log(1 + r) + exp(r) - 1 + log(r)"),
    ("sigmoid(z)", "(1 + tanh(z/2))/2"),
    ("clip(r, -1, 1)", "min(max(r, -1), 1)"),
    ("log(r, 2) + arctan(r)", "log(r)/log(2) + atan(r)"),
    ("r*(tau - (r < 0))", "r*(tau - 1) if r < 0 else r*tau"),
    ("Piecewise((1, (r > 0) & (r < 1)), (2, (r < -1) | Eq(r, 0)), (E, True))",
     "1 if 0 < r < 1 else 2 if r < -1 else e"),
    ("Max(Abs(r), Min(r, 1), 2)", "max(abs(r), 2)"),
    ("1 if not r ≥ 0 else 0", "indicator(r < 0)"),
    ("gamma*r + beta + lambda", "γ*r + β + λ"),
]  # fmt: skip

# The text, the cause, and what the caret points at.
REFUSED = [
    ("r^2 + (r - 1", "never closed", "(r - 1"),
    ("r^2)", "closes no bracket", ")"),
    ("r + * 2", "Expected a number", "* 2"),
    ("sqr(r)", "Did you mean sqrt", "sqr"),
    ("a(1 - r)", "To multiply", "a("),
    ("1/2r", "Add brackets", "r"),
    ("e^2r", "exponent ends", "r"),
    ("r 2", "operator is missing", "2"),
    ("r^1/2", "needs brackets", "1/2"),
    ("r^2 + 1 (3)", "equation's number", "(3)"),
    ("log r", "needs brackets", "log"),
    ("sin^2(r)", "after the argument", "sin"),
    ("log(r + 0,5)", "decimal comma", ",5"),
    ("r % 2", "remainder", "%"),
    ("r // 2", "floor division", "//"),
    ("1 if r = 0 else 2", "write ==", "= 0"),
    ("1 if r else 2", "condition", "r else"),
    ("r > 0", "A number is needed", "r > 0"),
    ("max()", "Wrong arguments", "max"),
    ("(2*r).astype(int)", "no meaning", ".astype"),
    ("r.max(0)", "maximum", ".max"),
    ("2. r^2", "number of an item", "r^2"),
    ("r^T r", "transpose", "r"),
    ("(1 - z)^(3/2)_+", "base or the exponent", "_+"),
    ("r^- + r", "negative part", "- +"),
    ("return r\nreturn r^2", "Only definitions", " return r^2"),
    ("quantile(0.9)", "gamma=0.9", "0.9"),
    ("2j*r", "number or a product", "j*r"),
    ("pseudo-huber(r)", "pseudo_huber", "-huber"),
    ("huber + r", "is a loss", "huber"),
    ("1 + huber(r, delta=-1)", "needs delta > 0", "huber"),
    ("huber_loss(y_pred, y_true)", "takes one variable", "huber_loss"),
    ("__import__('os')", "no meaning", "__import__"),
    ("r + \tau", "backslash", " au"),
]


@pytest.mark.parametrize(("text", "plain"), SAME)
def test_spellings_of_one_formula_agree(text, plain):
    assert agreeing_points(parse_formula(text).formula.unnamed(), parse_formula(plain).formula)


PYTHON = st.recursive(
    st.sampled_from(["r", "2.0", "0.5", "3.0"]),
    lambda parts: (
        st.builds("{} {} {}".format, parts, st.sampled_from(["+", "-", "*", "/", "**"]), parts)
        | st.builds(str.format, st.sampled_from(["-{}", "+{}", "({})", "abs({})"]), parts)
        | st.builds("{} if not ({}) < 1 or 0 < r <= ({}) and r > 1 else {}".format, *[parts] * 4)
    ),
    max_leaves=8,
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(text=PYTHON, r=st.sampled_from([-1.5, 0.25, 2.0]))
def test_operators_bind_as_in_python(text, r):
    try:
        wanted = float(eval(text, {"r": r}))
        found = evaluate(parse_formula(text).formula, {"r": r})
    except LossError as error:
        assert "the limit" in str(error)
    except (ArithmeticError, TypeError, ValueError):
        reject()  # Not a real number at this point.
    else:
        assert found == pytest.approx(wanted)


@pytest.mark.parametrize(("text", "cause", "place"), REFUSED)
def test_an_error_names_the_cause_and_points_at_the_place(text, cause, place):
    with pytest.raises(LossError, match=cause) as error:
        symloss.loss(text)
    *_, line, caret = str(error.value).splitlines()
    assert line[caret.index("^") :].startswith(place)


@pytest.mark.parametrize(
    ("text", "options", "variable", "domain"),
    [
        ("z^2 + r^2", {}, "r", "(-oo, oo)"),
        ("(1 - p)^2", {}, "p", "(0, 1]"),
        ("abs(x)^p", {}, "x", "(-oo, oo)"),
        ("abs(u)^p", {"p": 2}, "u", "(-oo, oo)"),
        ("u^2", {"domain": "[0, inf)"}, "u", "[0, oo)"),
        ("a*u^2", {"var": "u", "domain": "-1 < u <= pi"}, "u", "(-1, pi]"),
        ("L(u) = a*u^2", {}, "u", "(-oo, oo)"),
        ("(y_true - y_pred)^2", {}, "f", "(-oo, oo)"),
        ("(1 - p_t)^2", {}, "p", "(0, 1]"),
        ("huber", {"var": "u"}, "u", "(-oo, oo)"),
    ],
)
def test_the_variable_and_its_domain(text, options, variable, domain):
    found = symloss.loss(text, **options).variable
    assert (found.name, str(found.domain)) == (variable, domain)


@pytest.mark.parametrize(
    "value", [0.1, "0.1", "1/10", Fraction(1, 10), np.float64(0.1), np.float32(0.1)]
)
def test_values_are_exact(value):
    assert symloss.loss("a*r^2", a=value).values["a"].value == Fraction(1, 10)


def test_a_parameter_is_presumed_positive_until_something_is_said_of_it():
    presumed = symloss.loss("a*r^2 + b*r", assume="b real")
    assert [to_text(a) for a in presumed.assumptions] == ["a > 0"]
    assert "a has no value or assumption" in presumed.notes[0]
    told = symloss.loss(presumed, a=-1)
    assert (told.assumptions, told.notes, told.free_parameters) == ((), (), ("b",))


def test_the_target_may_be_any_real_number():
    assert symloss.loss("(f - y)^2").assumptions == ()


def test_a_keyword_or_a_loss_can_name_a_parameter():
    loss = symloss.loss("lambda*r^2 + quantile*r", lambda_=2, quantile=0.5)
    assert list(loss.values) == ["lambda", "quantile"]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (" ", {}, "empty"),
        (3.5, {}, "not float"),
        ("a*u", {}, "Which of a, u"),
        ("abs(err)^p", {}, "Which of err, p"),
        ("r2 + r", {}, "power or a name"),
        ("r + oo", {}, "Infinity"),
        ("a*r", {"var": "x"}, "not in the formula"),
        ("a*r", {"var": "a b"}, "cannot be the name"),
        ("alpha*r", {"alpah": 1}, "Did you mean alpha"),
        ("a*r", {"r": 1}, "the variable"),
        ("a*r", {"a": float("nan")}, "finite"),
        ("a*r", {"a": True}, "not a number"),
        ("a*r", {"a": "b"}, "must be a number"),
        ("a*r", {"assume": ["a"]}, "condition"),
        ("a*r", {"assume": ["r > 0"]}, "as the domain"),
        ("r^2", {"domain": "(1, 0)"}, "empty"),
        ("r^2", {"domain": (0, 1)}, "which ends"),
        ("r^2", {"domain": "(0, r)"}, "cannot depend"),
        ("huber(1, r)", {}, "cannot depend"),
    ],
)
def test_bad_options_are_refused(source, options, cause):
    with pytest.raises(LossError, match=cause):
        symloss.loss(source, **options)


def test_a_librarys_class_names_a_loss():
    named = replace(symloss.loss("huber", delta=2), is_torch_class=True)
    assert symloss.loss("torch.nn.HuberLoss(delta=2.0)") == named


def test_an_assumption_may_have_one_equals_sign():
    assert symloss.loss("a*r", assume="a = 2") == symloss.loss("a*r", assume="a == 2")


def test_a_chain_of_methods_counts_as_nesting():
    with pytest.raises(LossError, match="nested too deeply"):
        symloss.loss("r" + ".abs()" * 3000)


def test_the_focal_loss_as_scripts_write_it():
    found = symloss.loss("-self.alpha * (1 - pt) ** self.gamma * pt.log()")
    assert found.formula == symloss.loss("-alpha*(1 - p)^gamma*log(p)").formula


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("log(gamma(x)) + gammaln(x) + loggamma(x)", "lgamma(x) + lgamma(x) + lgamma(x)"),
        ("gamma*i0*x", "γ*i0*x"),
        ("scipy.special.betaln(x, 2)", "lgamma(x) + lgamma(2) - lgamma(x + 2)"),
        (r"\log\Gamma(x) + \ln \Gamma\left(x\right)/\Gamma(x)", "lgamma(x) + lgamma(x)/gamma(x)"),
        (r"\gamma (1 - p) + \Gamma \cdot p", "gamma*(1 - p) + Gamma*p"),
        (r"\log \Phi(x) + I_0(x) + I_{1}(x)", "log_ndtr(x) + i0(x) + besseli(1, x)"),
        (r"\psi^{(0)}(x) + \psi^{(2)}(x)", "digamma(x) + polygamma(2, x)"),
    ],
)
def test_the_spellings_of_special_functions(text, plain):
    assert parse_formula(text).formula == parse_formula(plain).formula


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("gamma (1 - p)", {}, "product or a call"),
        ("gamma(1 - p)", {"gamma": 2}, "To multiply"),
        ("gamma(1 - p)^gamma", {}, "both called and a name"),
        ("softrank(r)", {}, "Write out its formula"),
        ("lgama(r)", {}, "Did you mean lgamma"),
    ],
)
def test_a_call_of_what_may_be_no_function(text, options, cause):
    with pytest.raises(LossError, match=cause):
        symloss.loss(text, **options)
