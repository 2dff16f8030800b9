"""Censored, relative, tied, zero-inflated and skewed targets, and links other than the usual."""

import numpy as np
import pytest
from scipy.special import erfcx, log_ndtr

import symloss
from symloss.training.preparation import prepared

pytestmark = pytest.mark.filterwarnings("error::symloss.TrainingWarning")

X = np.random.default_rng(0).normal(size=(4000, 3))
NOISE = np.random.default_rng(1).normal(size=4000)
TRAIN, TEST = slice(2000), slice(2000, None)


def held_out(model, y):
    return model.fit(X[TRAIN], y[TRAIN]).predict(X[TEST]).astype(float)


def test_a_censored_loss_does_as_well_as_its_exact_derivatives(library):
    targets = np.minimum(X[:, 0] + NOISE, 0.5)

    def exact(y, f):
        hazard = np.sqrt(2 / np.pi) / erfcx((y - f) / np.sqrt(2))
        return np.where(y >= 0.5, -hazard, f - y), np.where(y >= 0.5, hazard * (hazard - y + f), 1)

    def mean_loss(model):
        f, y = held_out(model, targets), targets[TEST]
        return np.where(y >= 0.5, -log_ndtr(f - y), (y - f) ** 2 / 2).mean()

    tobit = "-log(erfc((y - f)/sqrt(2))/2) if y >= 0.5 else (y - f)^2/2"
    ours = symloss.with_loss(library.regressor(), tobit)
    assert mean_loss(ours) < 1.1 * mean_loss(library.regressor(objective=exact))
    assert "identity link" in ours.explanation_


def test_a_relative_error_spans_many_magnitudes(library):
    y = np.exp(2 * X[:, 0].clip(-2, 2) + 0.3 * NOISE)
    f = held_out(symloss.with_loss(library.regressor(), "smape"), y)
    assert np.mean(2 * abs(f - y[TEST]) / (abs(f) + y[TEST])) < 0.3  # The median has 0.233.


@pytest.mark.parametrize(("level", "shift"), [(0.5, -3), (0.05, 0.5), (0.5, 1)])
def test_quantiles_of_counts(library, level, shift):
    y = np.random.default_rng(2).poisson(np.exp(X[:, 0] + shift)) / 3
    built_in = library.pick(
        {"objective": "reg:quantileerror", "quantile_alpha": level},
        {"objective": "quantile", "alpha": level},
    )
    ours = symloss.with_loss(library.regressor(), f"quantile(gamma={level})")
    gaps = (y[TEST] - held_out(model, y) for model in (ours, library.regressor(**built_in)))
    found, expected = (np.maximum(level * gap, (level - 1) * gap).mean() for gap in gaps)
    assert found < 1.1 * expected


def test_a_count_likelihood_on_many_zeros(library):
    y = (NOISE < -0.5) * np.random.default_rng(2).poisson(500 * np.exp(X[:, 0] / 2)) * 1.0
    ours = symloss.with_loss(library.regressor(), "(y + 2)*log(2 + exp(f)) - y*f")
    poisson = library.regressor(objective=library.pick("count:poisson", "poisson"))
    means = held_out(ours, y), held_out(poisson, y)
    found, expected = (np.mean((y[TEST] + 2) * np.log(2 + m) - y[TEST] * np.log(m)) for m in means)
    assert found < 1.25 * expected


def test_a_lopsided_loss_on_skewed_targets_beats_a_constant(library):
    y, loss = np.exp(X[:, 0] + NOISE), "max(r, 0) + 5*min(r, 0)^2"
    model, value = symloss.with_loss(library.regressor(), loss), symloss.lambdify(loss)
    assert value(held_out(model, y) - y[TEST]).mean() < value(model.start_ - y[TEST]).mean()


@pytest.mark.parametrize(
    "loss",
    [
        "(y + 2)*softplus(f) - y*f",
        "softplus(f) - y*log(softplus(f))",
        "(f - log(1 + y))^2",
        "y*exp(f) - f",
        "(f - 1/y)^2",
        "(f - y^2)^2",
        "(f - y/(1 + y))^2",
        "1 - exp(-(f - sqrt(y))^2)",
        "y/f - log(y/f) - 1",
        "np.mean((y_pred - y_true)**2)",
    ],
)
def test_predictions_are_on_the_scale_of_the_target(loss):
    pytest.importorskip("sklearn")
    groups = np.repeat([[0.0], [1.0]], 20, axis=0)
    line = symloss.LinearRegressor(loss, alpha=0).fit(groups, np.repeat([0.5, 3], 20))
    assert line.predict(groups[[0, -1]]) == pytest.approx([0.5, 3], rel=1e-5)


def test_an_insensitive_loss_predicts_the_middle_of_its_targets():
    targets = np.array([3.0, 50, 1e4])
    found = prepared("max(abs(f - log(1 + y)) - 0.1, 0)").prediction(np.log1p(targets))
    assert found == pytest.approx(targets, rel=0.01)


def test_tiny_scores_are_not_taken_for_a_constant_model():
    pytest.importorskip("sklearn")
    y = 1e7 / (5 + X[:, 0])
    assert symloss.LinearRegressor("(f - 1/y)^2").fit(X, y).score(X, y) > 0.99


def test_a_link_that_falls_and_then_rises_is_inverted_on_both_sides():
    scores = np.linspace(-3, 2, 1001)
    assert prepared("(f^2 - y)^2").prediction(scores) == pytest.approx(scores**2, abs=1e-9)


@pytest.mark.parametrize(
    ("loss", "greatest"), [("(f - min(y, 2))^2", 2), ("(f - tanh(y))^2", 3), ("(f - 1/y)^2", 3)]
)
def test_a_score_beyond_every_target_predicts_a_target_in_range(loss, greatest):
    pytest.importorskip("sklearn")
    groups = np.repeat([[0.0], [1.0]], 20, axis=0)
    line = symloss.LinearRegressor(loss, alpha=0).fit(groups, np.repeat([0.5, 3], 20))
    assert line.predict([[5.0]]) == pytest.approx([greatest])


@pytest.mark.parametrize(
    ("loss", "cause"), [("(f - sin(y))^2", "same best score"), ("(f - y^2)^2", "at least 0")]
)
def test_targets_that_share_a_best_score_are_refused(library, loss, cause):
    with pytest.raises(symloss.LossError, match=cause):
        symloss.with_loss(library.regressor(), loss).fit(X, NOISE)


def test_the_explanation_claims_nothing_that_is_unproved(library):
    formula = "-log(0.3 + 0.7*exp(-exp(f))) if y == 0 else exp(f) - y*f"
    counts = np.random.default_rng(2).poisson(5, 4000) * (NOISE > 0)
    model = symloss.with_loss(library.regressor(n_estimators=2), formula).fit(X, counts)
    assert "convex" not in model.explanation_ and "log link" in model.explanation_
    model.set_params(loss="quantile(gamma=0.9)").fit(X, counts)
    assert "estimates the 0.9 quantile" in model.explanation_


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("number", range(0, 22, 3))
def test_random_losses_on_random_targets(number):
    for name in ("xgboost", "lightgbm"):
        pytest.importorskip(name)
    import training_sweep

    assert (result := training_sweep.fit(0, number)).passes, result
