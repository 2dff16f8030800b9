"""The gamma family, the z-loss, Dice and Tversky, and the properness of class scores."""

import numpy as np
import pytest
from scipy import special
from scipy.optimize import minimize
from verdicts import bind, value_at

import symloss

POSITIVE = {"assume": "y > 0"}
LIKELIHOODS = [
    (
        "lgamma(k) - lgamma(y + k) + lgamma(y + 1) + k*log(1 + m/k) + y*log(1 + k/m)",
        {"var": "m, k; y", "domain": "m > 0, k > 0", **POSITIVE},
        {"convex": False, "smoothness": "oo", "bounded": False, "lipschitz": "oo"},
    ),
    (
        "lgamma(n/2) - lgamma((n + 1)/2) + log(s*sqrt(n)) + (n + 1)/2*log(1 + ((y - m)/s)^2/n)",
        {"var": "m, s, n; y", "domain": "s > 0, n > 0"},
        {"convex": False, "quasiconvex": False, "smoothness": "oo", "infimum": "-oo"},
    ),
    (
        "lbeta(a, b) - (a - 1)*log(y) - (b - 1)*log(1 - y)",
        {"var": "a, b; y", "domain": "a > 0, b > 0", "assume": "0 < y < 1"},
        {"convex": True, "concave": False, "bounded_influence": False},
    ),
    (
        "sum(lgamma(a) - (a - 1)*log(y)) - lgamma(sum(a))",
        {"var": "a[K]; y[K]", "domain": "a > 0", "assume": "0 < y < 1"},
        {"convex": True, "smoothness": "oo", "supremum": "oo"},
    ),
    (
        "lgamma(a) - a*log(b) - (a - 1)*log(y) + b*y",
        {"var": "a, b; y", "domain": "a > 0, b > 0", **POSITIVE},
        {"strictly_convex": True},
    ),
    (
        "log(2*pi*i0(k)) - k*cos(y - m)",
        {"var": "m, k; y", "domain": "k > 0"},
        {"convex": False, "smoothness": "oo", "infimum": "-oo"},
    ),
    # The domain is bounded, but log-gamma has a pole at its edge.
    ("sum(lgamma(a))", {"domain": "(0, 1]"}, {"bounded_influence": False, "bounded": False}),
    # Here t*g'' rises, so the sum's curvature wins.
    ("sum(x^3) - sum(x)^3", {"domain": "x > 0"}, {"convex": False}),
]


@pytest.mark.parametrize(("formula", "options", "facts"), LIKELIHOODS)
def test_likelihoods(formula, options, facts):
    analysis = symloss.analyze(formula, **options)
    assert {name: analysis[name].value for name in facts} == facts


@pytest.mark.parametrize("name", ["convex", "quasiconvex"])
def test_no_weight_makes_the_z_loss_convex(name):
    formula = "logsumexp(f) - f[y] + w*logsumexp(f)^2"
    assert symloss.analyze(formula)[name].value is False
    points = [
        eval(f"dict({point})") for point in symloss.analyze(formula, w="1/1000")[name].witness
    ]
    normalisers = np.array([special.logsumexp(point["f"]) for point in points])
    a, b, c = normalisers - [point["f"][point["y"]] for point in points] + normalisers**2 / 1000
    first, middle, last = (np.array(point["f"]) for point in points)
    share = np.linalg.norm(middle - first) / np.linalg.norm(last - first)
    assert b > (a + share * (c - a) if name == "convex" else max(a, c))


def tversky(a, b, eps):
    formula = f"1 - (TP + {eps})/(TP + {a}*sum(p*(1 - y)) + {b}*sum((1 - p)*y) + {eps})"
    return symloss.analyze(f"{formula} where TP = sum(p*y)")


def test_the_slope_of_smoothed_dice():
    dice = symloss.analyze("1 - (2*sum(p*y) + eps)/(sum(p) + sum(y) + eps)")
    assert dice.lipschitz.value == "sqrt(N)/eps"


def test_plain_dice_has_bounded_influence_but_steepens_with_the_size():
    dice = symloss.analyze("1 - 2*sum(p*y)/(sum(p) + sum(y))")
    assert (dice.bounded_influence.value, dice.lipschitz.value) == (True, "oo")
    assert dice.lipschitz.reason.startswith("it is at most 2*sqrt(N), but")


@pytest.mark.parametrize(
    ("a", "b", "eps"), [(0.3, 0.7, 0), (0.3, 0.7, 1), (2, 0.1, 0.01), (1, 1, 3)]
)
def test_no_gradient_of_tversky_passes_the_bound(a, b, eps):
    analysis, chance = tversky(a, b, eps), np.random.default_rng(0)
    assert analysis.lipschitz.value is not None
    bound = analysis.bounded_influence.reason.removeprefix("no slope is above ").split(", in p")[0]
    for size in (2, 5):
        p, y = chance.random((2, 20_000, size)) ** chance.choice([0.1, 1, 10], (2, 20_000, size))
        top = (p * y).sum(1, keepdims=True) + eps
        bottom = top + (a * p * (1 - y) + b * (1 - p) * y).sum(1, keepdims=True)
        gradient = (y * bottom - top * (y + a * (1 - y) - b * y)) / bottom**2
        most = float(bind(bound.replace("^", "**"), {"N": size}))
        assert np.linalg.norm(gradient, axis=1).max() <= most * (1 + 1e-9)


def log_softmax(f):
    return f - special.logsumexp(f)


SMOOTHED = "-sum(((1 - eps)*onehot(y) + eps/len(f))*log_softmax(f))"
CLASS_SCORES = [
    ("logsumexp(f) - f[y]", {}, True, lambda f, y: -log_softmax(f)[y]),
    ("log(1 + sum(exp(f[j] - f[y]) for j != y))", {}, True, lambda f, y: -log_softmax(f)[y]),
    (
        "logsumexp(f) - f[y] + w*logsumexp(f)^2",
        {"w": "1/2"},
        True,
        lambda f, y: special.logsumexp(f) ** 2 / 2 - log_softmax(f)[y],
    ),
    (
        "mean((softmax(f) - onehot(y))^2)",
        {},
        True,
        lambda f, y: np.mean((special.softmax(f) - np.eye(3)[y]) ** 2),
    ),
    (
        SMOOTHED,
        {"eps": "1/5"},
        False,
        lambda f, y: -0.8 * log_softmax(f)[y] - 0.2 * log_softmax(f).mean(),
    ),
    # The softmax's normaliser cancels in these.
    (
        "-softmax(f)[y]/norm(softmax(f))",
        {},
        True,
        lambda f, y: -special.softmax(f)[y] / np.linalg.norm(special.softmax(f)),
    ),
    (
        "-softmax(f)[y]^(a - 1)/sum(softmax(f)^a)^(1 - 1/a)",
        {"a": "3"},
        True,
        lambda f, y: -(special.softmax(f)[y] ** 2) / np.sum(special.softmax(f) ** 3) ** (2 / 3),
    ),
    # It is proper for two classes, and not for three.
    ("(1 - softmax(f)[y])^2", {}, False, lambda f, y: (1 - special.softmax(f)[y]) ** 2),
    (
        "-(1 - softmax(f)[y])^g*log_softmax(f)[y]",
        {"g": "2"},
        False,
        lambda f, y: -((1 - special.softmax(f)[y]) ** 2) * log_softmax(f)[y],
    ),
]


@pytest.mark.parametrize(("formula", "values", "expected", "loss"), CLASS_SCORES)
def test_properness_of_class_scores(formula, values, expected, loss):
    assert value_at(symloss.analyze(formula).proper, values) is expected
    truth = np.array([0.2, 0.3, 0.5])
    best = minimize(lambda f: truth @ [loss(f, y) for y in range(3)], np.zeros(3), tol=1e-10).x
    assert np.allclose(special.softmax(best), truth, atol=1e-3) == expected


def test_properness_has_cases_and_reads_probabilities_and_temperatures():
    cases = symloss.analyze(SMOOTHED, assume="0 <= eps < 1").proper.cases
    assert [(case.when, case.value) for case in cases] == [("Eq(eps, 0)", True), ("eps > 0", False)]
    assert symloss.analyze("sum((p - onehot(y))^2)").proper.value is True
    assert symloss.analyze("label_smoothing").proper.value is False
    assert symloss.analyze("sum(sqrt(p))/sqrt(p[y])").proper.value is True
    assert symloss.analyze("p[y]/sqrt(sum(p^2))").proper.value is False
    assert symloss.analyze("-log_softmax((f - max(f))/T)[y]").proper.cases == ()
    assert symloss.analyze("logsumexp(-f) + f[y]").proper.value is True
    assert symloss.analyze("-p[y]^a/sum(p^(a + 1))^(a/(a + 1))").proper.value is True
    assert "softmax(f/T)" in symloss.analyze("-log_softmax(f/T)[y]").proper.reason
    assert symloss.analyze("-log(q[y])", domain="q > 0, sum(q) == 1").proper.value is True
    assert symloss.analyze("digamma(sum(a)) - digamma(a[y])").proper.value is None
    assert symloss.analyze("sum(softplus(f)) - f[y]").proper.value is None
    assert symloss.analyze("logsumexp(f) - f[y] + f[0] - f[1]").proper.value is None


@pytest.mark.parametrize(
    ("formula", "var"),
    [
        ("sum((x - stop_gradient(x))^2 + x^3)", "x[N]"),
        ("logsumexp(f) - stop_gradient(f)[y]", "f[K]"),
        ("logsumexp(where(m > 0, f, -oo)) - f[y]", "f[K]"),
    ],
)
def test_what_the_rules_do_not_cover_gets_no_verdict_on_its_slope(formula, var):
    analysis = symloss.analyze(formula, var=var)
    names = {"convex", "lipschitz", "smoothness", "proper"} & set(analysis.titles)
    assert {analysis[name].value for name in names} == {None}


@pytest.mark.parametrize(
    ("formula", "var", "convex"),
    [
        ("mean(logsumexp(F, axis=1) - F[arange(N), y])", "F[N, K]", True),
        ("sum(abs(x[1:] - x[:-1]))", "x[N]", True),
        ("sum(x[1:]*x[:-1])", "x[N]", None),
        # The last entry is not among the operands, so the difference takes both signs.
        ("(logsumexp(x[:-1]) - x[-1])^2", "x[N]", None),
    ],
)
def test_composition_proves_convexity_through_slices_and_arrays_of_labels(formula, var, convex):
    assert symloss.analyze(formula, var=var).convex.value is convex


@pytest.mark.parametrize(
    ("formula", "var", "domain", "expected"),
    [
        ("lbeta(a, b) + a + b", "a, b", "a > 0, b > 0", True),
        ("sum(lgamma(a)) - lgamma(sum(a)) - sum(a*s)", "a[K]; s[K]", "a > 0", True),
        # Here t*g''(t) is constant, and the loss is linear along rays.
        ("a*log(a) + b*log(b) - (a + b)*log(a + b)", "a, b", "a > 0, b > 0", False),
        ("lbeta(a, b) + c", "a, b, c", "a > 0, b > 0", False),
    ],
)
def test_strict_convexity_of_a_sum_less_its_total(formula, var, domain, expected):
    assert symloss.analyze(formula, var=var, domain=domain).strictly_convex.value is expected


def test_a_free_power_gives_cases_of_the_lipschitz_constant():
    found = symloss.analyze("sum(abs(x)^q)", var="x[N]").lipschitz
    assert [value_at(found, {"q": q}) for q in ("1/2", "1", "3")] == ["oo", "sqrt(N)", "oo"]
