"""Laws of boosting over many losses, with the built-in objectives as the yardstick."""

import numpy as np
import pytest

import symloss

pytestmark = pytest.mark.filterwarnings("error::symloss.TrainingWarning")


def held_out(model, X, y, method="predict", **options):
    """Fit on the first 800 rows, and predict the rest."""
    return getattr(model.fit(X[:800], y[:800], **options), method)(X[800:])


@pytest.mark.parametrize(
    ("loss", "built_in"),
    [
        ("square", ("reg:squarederror", "l2")),
        ("(f - y)^2", ("reg:squarederror", "l2")),
        ("poisson", ("count:poisson", "poisson")),
        ("tweedie", ("reg:tweedie", "tweedie")),
        ("log(f) + y/f", ("reg:gamma", "gamma")),
    ],
)
def test_regressors_reproduce_the_built_in_objectives(library, wavy, loss, built_in):
    X, y = wavy[0], np.exp(wavy[1] / 2)
    weight = np.random.default_rng(0).uniform(0.5, 2, 800)
    ours = symloss.with_loss(library.regressor(n_estimators=5, max_depth=3), loss)
    theirs = library.regressor(n_estimators=5, max_depth=3, objective=library.pick(*built_in))
    found, expected = (held_out(m, X, y, sample_weight=weight) for m in (ours, theirs))
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("loss", "cuts", "settings"),
    [
        ("logistic", [1], {}),
        ("logistic", [1], {"scale_pos_weight": 3}),
        ("7*log(1 + exp(-y*f))", [1], {}),
        ("softplus(f) - y*f", [1], {}),
        ("cross_entropy", [1], {}),
        ("cross_entropy", [-2, 0, 1], {}),
        ("softmax_cross_entropy", [1], {}),
        ("softmax_cross_entropy", [-2, 0, 1], {}),
        ("3*(logsumexp(f) - f[y])", [1], {}),
        ("3*(logsumexp(f) - f[y])", [-2, 0, 1], {}),
    ],
)
def test_classifiers_reproduce_the_built_in_objectives(library, wavy, loss, cuts, settings):
    X, y = wavy[0], np.digitize(wavy[1], cuts)
    theirs = library.classifier(n_estimators=60 if settings else 5, max_depth=3, **settings)
    models = symloss.with_loss(theirs, loss), theirs
    found, expected = (held_out(m, X, y, "predict_proba") for m in models)
    assert np.abs(found - expected).mean() < (0.03 if settings else 1e-4)


@pytest.mark.parametrize(
    ("level", "step"), [(0.1, 0), (0.5, 0), (0.9, 0), (0.1, 200), (0.75, 50), (0.9, 200)]
)
def test_quantiles_are_as_good_as_the_built_in_ones(library, wavy, level, step):
    X = np.column_stack([wavy[0], wavy[0][:, 3] > 0.5])
    y = wavy[1] + step * X[:, -1]
    built_in = library.pick(
        {"objective": "reg:quantileerror", "quantile_alpha": level},
        {"objective": "quantile", "alpha": level},
    )
    ours = symloss.with_loss(library.regressor(), f"quantile(gamma={level})")
    gaps = (y[800:] - held_out(m, X, y) for m in (ours, library.regressor(**built_in)))
    found, expected = (np.maximum(level * gap, (level - 1) * gap).mean() for gap in gaps)
    assert found < 1.1 * expected


@pytest.mark.parametrize("loss", ["absolute", "huber(delta=0.5)", "welsch(c=1.5)"])
def test_outliers_on_a_step_far_larger_than_the_noise(library, wavy, loss):
    X = np.column_stack([wavy[0], wavy[0][:, 3] > 0.5])
    y = wavy[1] + 100 * X[:, -1]
    corrupted = y + np.resize([900] + [0] * 9 + [-700] + [0] * 9, len(y))
    ours = symloss.with_loss(library.regressor(), loss)
    theirs = library.regressor(objective=library.pick("reg:absoluteerror", "l1"))
    found, expected = (np.abs(held_out(m, X, corrupted) - y[800:]).mean() for m in (ours, theirs))
    assert found < 1.15 * expected


@pytest.mark.parametrize(("level", "share"), [(0.99, 0.1), (0.98, 0.03)])
def test_an_extreme_quantile_leaves_a_start_in_a_rare_far_group(library, wavy, level, share):
    is_far = np.arange(1600) < share * 1600
    X, y = np.column_stack([is_far, wavy[0][:, 0]]), 1000 * is_far + wavy[0][:, 1]
    found = symloss.with_loss(library.regressor(), f"quantile(gamma={level})").fit(X, y).predict(X)
    assert np.median(found[~is_far]) == pytest.approx(2, abs=0.7)


@pytest.mark.parametrize("loss", ["absolute", "abs(r)^0.8"])
def test_outliers_do_not_set_the_scale_when_most_targets_are_tied(library, wavy, loss):
    X = np.column_stack([wavy[0], wavy[0][:, 3] > 1.5])
    y = X[:, -1] * (15 + wavy[1] / 2)
    corrupted = y + (np.arange(1600) % 10 == 0) * np.linspace(500, 100, 1600)
    found = held_out(symloss.with_loss(library.regressor(), loss), X, corrupted)
    assert np.abs(found - y[800:]).mean() < 0.25 * y.mean()


def test_the_absolute_loss_classifies_though_it_starts_on_one_class(library, wavy):
    X, y = wavy[0], wavy[1] > 0.5
    found = held_out(symloss.with_loss(library.classifier(), "absolute"), X, y)
    assert (found == y[800:]).mean() > 0.85


def test_a_relative_error_is_as_good_as_weighting_the_rows(library, wavy):
    X, y = wavy[0], 100 * np.exp(wavy[1])
    theirs = library.regressor(objective=library.pick("reg:absoluteerror", "l1"))
    found = held_out(symloss.with_loss(library.regressor(), "abs(f - y)/y"), X, y)
    expected = held_out(theirs, X, y, sample_weight=1 / y[:800] / (1 / y).mean())
    assert np.abs(found / y[800:] - 1).mean() < 1.1 * np.abs(expected / y[800:] - 1).mean()


@pytest.mark.parametrize(("loss", "best"), [("quantile(gamma=0.9)", 2.303), ("huber", 0.841)])
@pytest.mark.slow
def test_many_rows_reach_the_minimum_under_skewed_noise(library, loss, best):
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (100_000, 1)).astype(float)
    y = 50 * X[:, 0] + random.exponential(size=len(X))
    model = symloss.with_loss(library.regressor(learning_rate=0.3, n_estimators=40), loss)
    levels = np.arange(4.0)[:, None]
    assert model.fit(X, y).predict(levels) - 50 * levels[:, 0] == pytest.approx(best, abs=0.04)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize(
    "loss",
    [
        "absolute",
        "huber(delta={s}/2)",
        "log(cosh(2*r/{s}))",
        "epsilon_insensitive(eps={s}/5)",
        "cauchy(c={s})",
        "tukey(c=2*{s})",
        "min(abs(r), 2*{s})",
        "abs(r)^0.7",
    ],
)
@pytest.mark.slow
def test_robust_losses_resist_outliers_at_any_scale(library, wavy, loss, scale):
    X, y = wavy[0], wavy[1] * scale
    corrupted = y + 30 * scale * (np.arange(len(y)) % 10 == 0)
    ours = symloss.with_loss(library.regressor(max_bin=255), loss.format(s=scale))
    theirs = library.regressor(objective=library.pick("reg:absoluteerror", "l1"), max_bin=255)
    found, expected = (np.abs(held_out(m, X, corrupted) - y[800:]).mean() for m in (ours, theirs))
    assert found < 1.15 * expected


@pytest.mark.parametrize(
    "loss",
    [
        "expectile(tau=0.9)",
        "linex",
        "wing",
        "barron(alpha=-2)",
        "r^4",
        "cosh(r)",
        "(r - 1)^2",
        "max(0, abs(r) - 0.2)^2",
        "abs(f - y)/y",
        "abs(f - y)/(abs(f) + abs(y))",
        "abs(log(f) - log(y))",
        "(y + 2)*log(2 + exp(f)) - y*f",
    ],
)
@pytest.mark.slow
def test_any_regression_loss_falls_on_held_out_rows(library, wavy, loss):
    X, y = wavy[0], wavy[1] + 8
    model = symloss.with_loss(library.regressor(n_estimators=50), loss)
    model.fit(X[:800], y[:800])
    value, scores = model.criterion_.code.value, model.predict(X[800:], **library.raw)
    best = value(y[800:, None], np.tile(np.linspace(0, 16, 321), (800, 1))).min(1).mean()
    assert value(y[800:], scores).mean() - best < 0.5 * (value(y[800:], model.start_).mean() - best)


@pytest.mark.parametrize("cuts", [[1.5], [-1, 1]])
@pytest.mark.parametrize(
    "loss",
    ["hinge", "ramp", "modified_huber", "sigmoid_loss", "tangent", "dwd", "gce", "focal", "square"]
    + ["sum(max(0, 1 + f[j] - f[y]) for j != y)", "(1 - softmax(f)[y])^2"],
)
@pytest.mark.slow
def test_any_classification_loss_nears_the_built_in_accuracy(library, wavy, loss, cuts):
    X, y = wavy[0], np.digitize(wavy[1], cuts)
    theirs = library.classifier(n_estimators=40)
    found, expected = (
        (held_out(m, X, y) == y[800:]).mean() for m in (symloss.with_loss(theirs, loss), theirs)
    )
    assert found > expected - 0.04


@pytest.mark.parametrize(
    "loss",
    ["cross_entropy", "focal", "gce", "logistic", "brier", "logsumexp(f) - 0.9*f[y] - 0.1*mean(f)"],
)
@pytest.mark.slow
def test_probabilities_of_several_classes_are_their_frequencies(library, loss):
    shares = np.array([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]])
    y = np.repeat([0, 1, 2, 0, 1, 2], (500 * shares.ravel()).astype(int))
    model = symloss.with_loss(library.classifier(learning_rate=0.3, n_estimators=200), loss)
    model.fit(np.repeat([[0.0], [1.0]], 500, axis=0), y)
    assert model.predict_proba(np.array([[0.0], [1.0]])) == pytest.approx(shares, abs=0.01)
