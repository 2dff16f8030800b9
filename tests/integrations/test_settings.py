"""The libraries' own settings keep their meanings, or are refused."""

import numpy as np
import pytest

import symloss
from symloss import LossError, with_loss

sklearn = pytest.importorskip("sklearn")
from sklearn.metrics import log_loss, mean_absolute_error  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402

X = np.random.default_rng(0).normal(size=(600, 3))
COUNTS = np.random.default_rng(1).poisson(14 * np.exp(X[:, 0] / 3))
LABELS = COUNTS > 18


@pytest.fixture
def xgboost():
    return pytest.importorskip("xgboost")


@pytest.fixture
def lightgbm():
    return pytest.importorskip("lightgbm")


@pytest.mark.filterwarnings("ignore::symloss.TrainingWarning")
def test_base_score_is_a_prediction(xgboost):
    still = {"n_estimators": 1, "learning_rate": 0, "n_jobs": 1}
    for loss, start in (("poisson", 9), ("(f - log(1 + y))^2", 9), ("gaussian", [9, 2])):
        model = with_loss(xgboost.XGBRegressor(base_score=start, **still), loss).fit(X, COUNTS)
        assert model.predict(X)[0] == pytest.approx(start, rel=1e-5)
    model = with_loss(xgboost.XGBClassifier(base_score=0.2, **still), "focal").fit(X, LABELS)
    assert model.predict_proba(X)[0, 1] == pytest.approx(0.2, rel=1e-4)
    with pytest.raises(LossError, match="cannot predict -1"):
        with_loss(xgboost.XGBRegressor(base_score=-1), "poisson").fit(X, COUNTS)


def test_training_continues_only_from_scores_on_the_same_scale(library):
    name, poisson = library.pick(("xgb_model", "count:poisson"), ("init_model", "poisson"))
    whole = library.regressor(n_estimators=10, objective=poisson).fit(X, COUNTS).predict(X)
    model = with_loss(library.regressor(n_estimators=5), "poisson")
    ours = sklearn.clone(model).fit(X, COUNTS).estimator_
    for first in (library.regressor(n_estimators=5, objective=poisson).fit(X, COUNTS), ours):
        assert model.fit(X, COUNTS, **{name: first}).predict(X) == pytest.approx(whole, rel=1e-3)
    with pytest.raises(LossError, match="another scale"):
        model.fit(X, COUNTS, **{name: library.regressor(n_estimators=1).fit(X, COUNTS)})


def test_a_callable_metric_sees_predictions(library):
    def fitted(kind, loss, y, metric):
        if library.is_xgboost:
            model = with_loss(kind(n_estimators=3, eval_metric=metric), loss)
            model.fit(X, y, eval_set=[(X, y)], verbose=False)
        else:
            model = with_loss(kind(n_estimators=3), loss)
            model.fit(
                X, y, eval_set=[(X, y)], eval_metric=lambda a, b: ("own", metric(a, b), False)
            )
        (metrics,) = model.evals_result_.values()
        (history,) = metrics.values()
        return model, history[-1]

    model, found = fitted(library.regressor, "poisson", COUNTS, mean_absolute_error)
    assert found == pytest.approx(mean_absolute_error(COUNTS, model.predict(X)), rel=1e-4)
    model, found = fitted(library.classifier, "focal", LABELS, log_loss)
    assert found == pytest.approx(log_loss(LABELS, model.predict_proba(X)), rel=1e-4)


@pytest.mark.parametrize("setting", [{"linear_trees": True}, {"reg_sqrt": "true"}, {"boost": "rf"}])
def test_lightgbm_s_other_modes_are_refused_under_any_name(lightgbm, setting):
    with pytest.raises(LossError, match="cannot be used"):
        with_loss(lightgbm.LGBMRegressor(**setting), "square").fit(X, COUNTS)


def test_lightgbm_s_aliases(lightgbm):
    def regressor(**settings):
        model = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, **settings)
        return with_loss(model, "huber").fit(X, COUNTS).predict(X)

    assert regressor(loss="l2") == pytest.approx(regressor())
    assert regressor(lambda_l2=99) == pytest.approx(regressor(reg_lambda=99))
    for settings in ({"unbalance": True}, {"is_unbalance": "false"}):
        plain = lightgbm.LGBMClassifier(max_depth=2, n_jobs=1, verbose=-1, **settings)
        models = with_loss(plain, "logistic"), plain
        ours, theirs = (m.fit(X, LABELS).predict_proba(X)[:, 1].mean() for m in models)
        assert ours == pytest.approx(theirs, rel=0.05)


def test_validation_sets_are_routed(library):
    with sklearn.config_context(enable_metadata_routing=True):
        model = with_loss(library.regressor(n_estimators=3), "huber").set_fit_request(eval_set=True)
        make_pipeline(model).fit(X, COUNTS, eval_set=[(X, COUNTS)])
    (metrics,) = model.evals_result_.values()
    assert len(metrics["loss"]) == 3


@pytest.mark.parametrize("loss", ["absolute", "huber", "log_cosh", "quantile(gamma=0.7)"])
def test_the_default_penalty_of_a_linear_model_follows_the_targets(loss):
    prices = 3e5 + 1e5 * X[:, 0] + 1e4 * X[:, 1] ** 2
    assert symloss.LinearRegressor(loss).fit(X, prices).score(X, prices) > 0.95


def test_the_default_penalty_under_the_square_loss_is_ridge_s():
    expected = symloss.LinearRegressor(alpha=1).fit(X, COUNTS).coef_
    assert symloss.LinearRegressor().fit(X, COUNTS).coef_ == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("loss", ["absolute", "log_cosh"])
@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"boost_from_average": False}, {}),
        ({}, {"init_score": np.zeros(100)}),
        ({"boosting_type": "dart"}, {}),
    ],
)
def test_lightgbm_reaches_targets_that_are_far_from_zero(loss, settings, options):
    lightgbm = pytest.importorskip("lightgbm")
    groups, targets = np.repeat([[0.0], [1.0]], 50, axis=0), np.repeat([20.0, 22.0], 50)
    model = symloss.with_loss(lightgbm.LGBMRegressor(n_jobs=1, verbose=-1, **settings), loss)
    assert model.fit(groups, targets, **options).predict(groups) == pytest.approx(targets, abs=0.3)
