"""What each name is taken for, and the ranges that are presumed."""

import pickle

import pytest
import sympy
from pytest import approx

import symloss
from symloss import LossError, analyze, lambdify, loss
from symloss.formula.printing import to_text
from symloss.model import Parameter
from symloss.parse.samples import per_sample


def facts(found):
    return [to_text(assumption, caret=True) for assumption in found.assumptions]


@pytest.mark.parametrize(
    ("text", "var", "data", "assumed"),
    [
        ("(y - mu)^2*s*event", "mu, s; event, y", ("event", "y"), []),
        ("c*(u - y)^2", "u; y", ("y",), ["c > 0"]),
        ("c*(u - y)^2", "u", ("y",), ["c > 0"]),
        ("mask*(f - y)^2", None, ("mask", "y"), ["mask >= 0"]),
        ("sum(w*(f - y)^2)", None, ("w", "y"), ["w >= 0"]),
        ("sum(x*w)", "x", ("w",), []),
        ("-y*log(p) - (1 - y)*log(1 - p)", None, ("y",), ["0 <= y", "y <= 1"]),
        ("-t*log(p) - (1 - t)*log(1 - p)", None, (), ["0 <= t", "t <= 1"]),
        ("F.binary_cross_entropy_with_logits(x, t)", None, ("y",), ["0 <= y", "y <= 1"]),
        ("np.mean(np.maximum(q*(y - f), (q - 1)*(y - f)))", None, ("y",), ["q > 0"]),
    ],
)
def test_data_and_their_ranges(text, var, data, assumed):
    found = loss(text, var=var)
    assert (found.data, facts(found)) == (data, assumed)
    assert loss(found) == found


def test_a_mask_is_data():
    assert analyze("def f(pred, target, mask): return ((pred - target)**2*mask).sum()").convex


def test_a_label_beside_a_probability_may_be_zero():
    f = lambdify("-(y*log(p) + (1 - y)*log(1 - p))", arguments=["y"])
    assert f([0.3, 0.3], y=[0, 1]) == approx([0.356674944, 1.203972804])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("logsumexp(c*x)/c", {"assume": ["c real"]}),
        ("u^2/v", {"var": "u, v", "domain": "v real"}),
        ("u^2/v", {"var": "u, v", "domain": "u + v < 0"}),
        ("sum(w*(f - y)^2)", {"assume": ["w real"]}),
        ("sum(x^2/w)", {"var": "x", "assume": ["sum(w) < 0"]}),
    ],
)
def test_a_stated_range_is_not_narrowed(text, options):
    found = loss(text, **options)
    assert not any("taken as positive" in note for note in loss(found).notes)
    assert analyze(found).convex.value is not True


def test_a_shape_that_divides_may_be_negative():
    assert str(loss("((y^l - 1)/l - mu)^2", var="mu, l; y").variables[1].domain) == "(-oo, oo)"


def test_a_domain_may_use_the_name_that_the_formula_has():
    assert str(loss("(y_pred - y_true)^2", domain="y_pred > 0").variable.domain) == "(0, oo)"


def test_what_is_stated_later_replaces_a_presumption():
    assert facts(loss(loss("mask*(f - y)^2"), assume="mask < 0")) == ["mask < 0"]
    presumed = loss("u^2/v", var="u, v")
    assert str(loss(presumed, domain="u > v").variables[1].domain) == "(-oo, oo)"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("log(-c)*r^2", {}),
        ("r^2", {"domain": "(c, 0)"}),
        ("u^2/v + log(-v)", {"var": "u, v"}),
        ("log(-c*r)", {"domain": "(0, oo)"}),
        ("log(c*r)", {"domain": "r < 0"}),
        ("log(u*v)", {"var": "u, v", "domain": "u < 0"}),
        ("sum(log(c*x))", {"assume": "c < 0"}),
        ("log(p - 1)", {}),
    ],
)
def test_a_presumption_does_not_empty_the_domain(text, options):
    found = loss(text, **options)
    assert not any("taken as positive" in note for note in found.notes)
    assert str(found.variables[0].domain) != "(0, 1]"


@pytest.mark.parametrize(
    "text",
    ["np.maximum(tau*e, (tau - 1)*e)", "e^2/(c^2 + e^2)", "abs(e)^p", "e^2", r"\frac{e^2}{2}"],
)
def test_a_constant_does_not_take_the_place_of_the_residual(text):
    with pytest.raises(LossError, match="Call the residual r"):
        loss(text)


@pytest.mark.parametrize("text", ["log(e + r^2)", "e^u - u", "e^(-z)", "log(e*p)"])
def test_e_is_the_constant_where_that_is_plain(text):
    assert not loss(text).parameters


@pytest.mark.parametrize(
    ("text", "var", "domain"),
    [
        ("max(norm(u - p) - norm(u - v) + m, 0)", "u, p, v", "(-oo, oo)"),
        ("-sum(a*n*log(p))", "p", "(0, 1]"),
        ("sum((p - y)^2)", "p", "(0, 1]"),
    ],
)
def test_p_is_a_probability_unless_it_is_used_as_a_point(text, var, domain):
    assert {v.name: str(v.domain) for v in loss(text, var=var).variables}["p"] == domain


@pytest.mark.parametrize(
    ("text", "var", "one", "reduction"),
    [
        ("mean(abs(y_true - y_pred))", None, "L(f) = abs(y - f)", "mean"),
        ("1/(2*len(y))*sum((f - y)^2)", None, "L(f) = 1/2*(f - y)^2", "mean"),
        ("3*sum(x^2) - sum(x)", None, "L(x) = 3*x^2 - x", "sum"),
        (
            "mean(logsumexp(X, axis=1) - X[:, 0])",
            "X[N, K]",
            "L(X[K]) = logsumexp(X) - X[0]",
            "mean",
        ),
    ],
)
def test_the_loss_of_one_sample(text, var, one, reduction):
    found = per_sample(loss(text, var=var))
    assert (str(found), found.reduction) == (one, reduction)


@pytest.mark.parametrize(
    "text", ["r^2", "sum(x)^2", "sum(x^2) + 1", "sum(x^2) + mean(x)", "sum((y - X @ w)^2)",
             "sum(softmax(x)*y)", "mean((x - mean(x))^2)"]
)  # fmt: skip
def test_samples_that_are_coupled_stay_together(text):
    found = loss(text)
    assert per_sample(found) is found


def test_the_callers_sympy_symbols_are_kept():
    y_pred, y, c = sympy.symbols("y_pred y c")
    found = loss(c * (y_pred - y) ** 2, domain=sympy.Interval.Lopen(0, 1))
    assert found.expression == c * (y_pred - y) ** 2
    assert str(found.variable.domain) == "(0, 1]"


def test_a_parameter_of_the_first_release_still_loads():
    old = object.__new__(Parameter)
    vars(old).update(name="c", presumed_positive=True)
    assert pickle.loads(pickle.dumps(old)) == Parameter("c", presumed="positive")


def test_a_name_that_ends_in_an_underscore_is_not_a_positive_part():
    assert lambdify(loss("r^2/(lambda_+r^2)", lambda_=2))([1.0, 3.0]) == approx([1 / 3, 9 / 11])
    assert symloss.loss("r_+^2").formula == symloss.loss("max(0, r)^2").formula


@pytest.mark.parametrize("stated", ["-oo < a < oo", "oo > a", "a in (-oo, oo)"])
def test_a_range_that_excludes_nothing_still_replaces_the_presumed_one(stated):
    assert not symloss.loss("a*r^2", assume=stated).assumptions


def test_an_exponent_that_has_slipped_down_beside_e_is_refused():
    with pytest.raises(LossError, match="Is this a power"):
        symloss.loss("log(1 + e-z)")
