"""No verdict on a random loss is contradicted by minimising its expected value numerically."""

import random
from collections import Counter

import numpy as np
import pytest
import sympy
from sampled_statistics import evaluate
from scipy.spatial import ConvexHull
from verdicts import bind, value_at

import symloss

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

VALUES = {"a": ["1/3", "1/2", "1", "2", "3"], "t": ["1/5", "1/2", "3/4"]}
LINKS = ["@", "@", "2*@ - 1", "-@", "exp(@)", "exp(-a*@)", "@^3", "@*abs(@)", "atan(@)", "@^2"]
POSITIVE_LINKS = ["@", "log(@)", "sqrt(@)", "1/@", "@^a", "log(1 + @)", "@/(a + @)", "(@ - 1)^2"]
WEIGHTS = ["1", "1", "1", "1/(1 + y^2)", "exp(-y)", "abs(y)", "y", "max(y, 1)", "(1 + f^2)"]
OF_ERRORS = [
    *["@^2", "abs(@)", "max(t*@, (t - 1)*@)", "(t if @ > 0 else 1 - t)*@^2", "exp(a*@) - a*@"] * 2,
    *["abs(@)^a", "abs(@) + a*@", "cosh(@)", "log(1 + @^2)", "-@^2", "max(@, 0)^2", "@^2 + a*@"],
    *["@^2 + abs(@)", "(t*@^2 if @ > 1 else @^2)", "(@^2 if @ < 1 else 2*@^2 - 1)", "min(@^2, a)"],
]
OF_MARGINS = [
    *["exp(-@)", "max(0, 1 - @)", "max(0, 1 - @)^2", "log(1 + exp(-@))", "1/(1 + exp(@))"],
    *["(1 - @)^2", "abs(1 - @)", "min(a, max(0, 1 - @))", "sqrt(1 + @^2) - @", "max(0, -@)", "-@"],
    *["1/(1 + exp(@))^2", "max(0, 1 - @)^a", "max(1 - @, t*(@ - 1))", "(1 if @ < 0 else 0)"],
    *["(1 if @ <= 0 else 0)", "(a if @ < 1 else 0)", "min(1, max(0, 1 - @))", "min(1, max(0, @))"],
]
OF_PROBABILITIES = [
    *["-log(p)", "(1 - p)^2", "1 - p", "(1 - p)^a", "-p^a", "1/p", "sqrt((1 - p)/p)", "p^2"],
    *["-(1 - p)^a*log(p)", "abs(p - t)", "max(0, t - p)", "exp(-a*p)", "-log(t + p)", "log(p)"],
]


class Drawn:
    """A loss whose parameters are left free or not, and the values that it is checked at."""

    def __init__(self, chance, formula, assume=(), **options):
        names = [
            name for name in VALUES if name in symloss.loss(formula, **options).free_parameters
        ]
        self.values = {name: chance.choice(VALUES[name]) for name in names}
        assume = [*assume, "0 < t < 1"] if "t" in names else assume
        given = self.values if chance.random() < 0.5 else {}
        self.analysis = symloss.analyze(formula, assume=assume, **options, **given)
        self.expression = bind(self.analysis.loss.expression, self.values)

    def function(self, *names):
        symbols = [sympy.Symbol(name, real=True) for name in names]
        compiled = sympy.lambdify(symbols, self.expression, "numpy")
        return lambda *arrays: compiled(*arrays) + 0 * sum(arrays)

    def __getitem__(self, name):
        return value_at(getattr(self.analysis, name), self.values)

    def formula(self, name):
        """None if the verdict is unknown, or a word."""
        found = self[name]
        return bind(found, self.values) if hasattr(found, "tree") else None


def regression_loss(chance):
    """With the predictions to search, and the least target."""
    shape = chance.choice(OF_ERRORS)
    if chance.random() < 0.25:
        formula = shape.replace("@", chance.choice(["(r)", "(-r)", "(r - 1)", "(2*r)"]))
        return Drawn(chance, formula), np.linspace(-12, 12, 4801), -2
    domain = chance.choice(["(-oo, oo)", "(0, oo)", "[1/2, 2]"])
    lowest = chance.choice([-2, 0])
    link = chance.choice(LINKS if domain == "(-oo, oo)" else POSITIVE_LINKS)
    alike = chance.random() < 0.5 and (lowest == 0 or domain == "(-oo, oo)")
    transform = link if alike else chance.choice(LINKS if lowest else POSITIVE_LINKS)
    error = f"(({link.replace('@', 'f')}) - ({transform.replace('@', 'y')}))"
    formula = f"{chance.choice(WEIGHTS)}*({shape.replace('@', error)})"
    grids = {"(0, oo)": np.geomspace(1e-5, 1e4, 6001), "[1/2, 2]": np.linspace(0.5, 2, 1501)}
    drawn = Drawn(chance, formula, [] if lowest else ["y > 0"], domain=domain)
    return drawn, grids.get(domain, np.linspace(-12, 12, 4801)), lowest


def check_regression(chance, tally):
    drawn, grid, lowest = regression_loss(chance)
    is_of_residual = drawn.analysis.loss.variable.name == "r"
    function = drawn.function("r") if is_of_residual else drawn.function("f", "y")

    def loss(f, y):
        return function(f - y) if is_of_residual else function(f, y)

    formula, words = drawn.formula("estimates"), drawn["estimates_in_words"] or ""
    for _ in range(3):
        targets = np.sort([chance.uniform(lowest + 0.05, 3) for _ in range(chance.randint(2, 6))])
        chances = np.array([chance.uniform(0.1, 1) for _ in targets])
        chances /= chances.sum()
        risks = loss(grid[:, None], targets) @ chances
        slack = 1e-9 * (1 + abs(risks.min()))
        inside = min(risks[0], risks[-1]) > risks.min() + slack
        if drawn["estimates"] == "none":
            limits = loss(np.array([[grid[0]], [grid[-1]]]) * [[1], [50]], targets) @ chances
            assert not inside or np.nanmin(limits) <= risks.min() + slack
            tally["none"] += 1
        elif formula is not None and (inside or grid[0] == 0.5):
            best = float(evaluate(formula, targets, chances))
            assert loss(np.array(best), targets) @ chances <= risks.min() + slack
            if "than the mean" in words and "link" not in words:
                assert (best > targets @ chances) == ("more" in words)
            if words == "the mean":
                assert best == pytest.approx(targets @ chances)
            tally["estimates"] += 1


def classification_loss(chance):
    """With the scores to search, and their opposites."""
    if chance.random() < 0.5:
        parts = chance.sample(OF_PROBABILITIES, chance.choice([1, 1, 2]))
        lower = 1 / (1 + np.exp(np.linspace(30, 0, 6001)))
        scores = np.unique([*lower, *(1 - lower), *np.linspace(0, 1, 1201)[1:-1]])
        return Drawn(chance, " + ".join(parts), domain="(0, 1)"), scores, 1 - scores
    shapes = chance.sample(OF_MARGINS, chance.choice([1, 1, 2]))
    margins = ["(z)", "(z)", "(z)", "(2*z)", "(z - 1)", "(z + 1/2)", "(-z)"]
    formula = " + ".join(f"({shape.replace('@', chance.choice(margins))})" for shape in shapes)
    scores = np.array([-300, -60, -1e-9, 1e-9, 60, 300, *np.arange(-7200, 7201) / 600])
    return Drawn(chance, formula), scores, -scores


def check_classification(chance, tally):
    drawn, scores, opposites = classification_loss(chance)
    name = drawn.analysis.loss.variable.name
    loss, centre = drawn.function(name), 0.5 if name == "p" else 0
    right, wrong = loss(scores), loss(opposites)
    etas = 0.5 + np.arange(49) / 98 * 1.0208
    risks = np.outer(etas, right) + np.outer(1 - etas, wrong)
    least, least_wrong = risks.min(axis=1), risks[:, scores <= centre].min(axis=1)
    row = chance.randrange(1, 40)
    eta, slack = chance.choice([etas[row], 1 - etas[row]]), 5e-3 * (1 + abs(least[row]))

    def at(verdict, point):
        formula = drawn.formula(verdict)
        tally[verdict] += formula is not None
        if formula is not None:
            return float(formula.subs(dict.fromkeys(formula.free_symbols, point)))
        return None

    def risk(score):
        return eta * loss(np.array(score)) + (1 - eta) * loss(np.array(2 * centre - score))

    if (bayes := at("bayes_risk", eta)) == -np.inf:
        assert least[row] < -1
        return
    assert bayes is None or bayes == pytest.approx(least[row], abs=slack)
    if (link := at("link", eta)) is not None:
        assert risk(np.clip(link, scores.min(), scores.max())) <= least[row] + 1e-6
    if (psi := at("psi", 2 * etas[row] - 1)) is not None:
        assert psi == pytest.approx(lower_hull(etas, least_wrong - least)[row], abs=4 * slack)
    if drawn["calibrated"] is True:
        assert (least_wrong > least)[5:].all()
    if drawn["calibrated"] is False and least.min() > -1e2:
        near_half = np.array([0.5001, 0.501, 0.505])[:, None]
        close = near_half * right + (1 - near_half) * wrong
        gaps = [*(least_wrong - least)[1:], *(close[:, scores <= centre].min(1) - close.min(1))]
        assert min(gaps) < 1e-6
    if drawn["proper"] is not None:
        honest = np.abs(scores[risks.argmin(axis=1)] - etas) < 2e-3
        assert honest.all() == drawn["proper"]
        tally["proper"] += 1
    if name == "p" and (most := at("exp_concavity", 0)) not in (None, np.inf):
        ps = np.unique([*scores[(scores > 1e-6) & (scores < 1 - 1e-6)][::7], 0.5])
        ps = ps[np.diff(ps, prepend=0) > 1e-3 * np.minimum(ps, 1 - ps)]

        def bend(a):
            slopes = np.diff(np.exp(-a * (loss(ps) - loss(ps).min()))) / np.diff(ps)
            return (np.diff(slopes) / (1e-3 + np.abs(slopes[1:]))).max()

        assert bend(most) < 1e-4
        assert most == 0 or bend(1.2 * most) > 0


def lower_hull(xs, ys):
    points = np.column_stack([[*xs, xs[0], xs[-1]], [*ys, *[max(ys) + 1] * 2]])
    corners = sorted(k for k in ConvexHull(points).vertices if k < len(xs))
    return np.interp(xs, xs[corners], ys[corners])


def run(check, seeds):
    tally = Counter()
    for seed in seeds:
        try:
            check(random.Random(seed), tally)
        except AssertionError as error:
            error.add_note(f"The seed is {seed}.")
            raise
    return tally


def runs(quick, long):
    return [range(quick), pytest.param(range(quick, long), marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", runs(15, 200))
def test_estimates_minimise_the_expected_loss(seeds):
    assert run(check_regression, seeds)["estimates"] > len(seeds) / 2


@pytest.mark.parametrize("seeds", runs(10, 80))
def test_classification_verdicts_agree_with_the_conditional_risk(seeds):
    tally = run(check_classification, seeds)
    assert min(tally[name] for name in ("link", "bayes_risk", "psi", "proper")) > len(seeds) / 4
