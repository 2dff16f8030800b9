"""The estimators among scikit-learn's tools, the native interfaces, and bad input."""

import pickle

import numpy as np
import pytest

import symloss
from symloss import LossError

pytest.importorskip("sklearn")
from sklearn.base import clone  # noqa: E402
from sklearn.metrics import log_loss  # noqa: E402
from sklearn.model_selection import GridSearchCV, cross_val_score  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402


def test_clone_pipeline_and_pickle(library, wavy):
    X, y = wavy
    estimator = library.regressor(n_estimators=20)
    before = estimator.get_params()
    model = make_pipeline(StandardScaler(), symloss.with_loss(estimator, symloss.loss("huber")))
    expected = model.fit(X, y).predict(X)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
    assert np.array_equal(clone(model).fit(X, y).predict(X), expected)
    assert repr(estimator.get_params()) == repr(before)


def test_a_fitted_model_keeps_no_data_and_reports_its_choices(library, wavy):
    X, y = np.tile(wavy[0], (20, 1)), np.tile(wavy[1], 20)
    model = symloss.with_loss(library.regressor(n_estimators=2), "huber").fit(X, y)
    assert len(pickle.dumps(model)) < y.nbytes / 3
    assert "reweighted least squares" in model.explanation_
    assert model.feature_importances_.argmax() == 0
    assert model.estimator_.predict(X) == pytest.approx(model.predict(X))


@pytest.mark.filterwarnings("ignore::symloss.TrainingWarning")
def test_a_grid_search_covers_the_parameters_of_the_loss(library, wavy):
    X, y = wavy[0], wavy[1] + 50 * (np.arange(1600) % 10 == 0)
    grid = {"loss__delta": np.array([100, 0.5]), "estimator__max_depth": [3], "n_estimators": [30]}
    model = symloss.with_loss(library.regressor(), "huber")
    search = GridSearchCV(model, grid, cv=2, scoring="neg_median_absolute_error").fit(X, y)
    assert search.best_estimator_.loss.label == "huber(delta=0.5)"
    assert search.best_estimator_.estimator_.n_estimators == 30


def test_named_classes_data_frames_and_scorers(library, wavy):
    pandas = pytest.importorskip("pandas")
    X = pandas.DataFrame(wavy[0], columns=list("abcd"))
    y = pandas.Series(np.where(wavy[1] > 0, "up", "down"), index=np.arange(1600)[::-1])
    model = symloss.with_loss(library.classifier(n_estimators=20), "hinge")
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.9
    assert set(model.fit(X, y, eval_set=[(X, y)]).predict(X)) == {"up", "down"}
    with pytest.raises(AttributeError, match="but not how likely"):
        model.predict_proba(X)


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_early_stopping_follows_the_loss(library, wavy, scale):
    X, y = wavy[0], (wavy[1] + 100) * scale
    estimator = library.regressor(n_estimators=500, learning_rate=0.3, early_stopping_rounds=5)
    model = symloss.with_loss(estimator, "expectile(tau=0.8)")
    model.fit(X[:800], y[:800], eval_set=[(X[800:], y[800:])])
    (metrics,) = model.evals_result_.values()
    ((name, history),) = metrics.items()
    mean = model.criterion_.code.value(y[800:], model.predict(X[800:])).mean()
    assert 10 < len(history) < 200
    assert min(history) == pytest.approx(mean * float(name.partition("x")[2] or 1), rel=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_native_training_equals_the_estimator(library, wavy, classes):
    X, y = wavy[0], np.digitize(wavy[1], [0, 1][: classes - 1])
    params = library.quiet | ({"num_class": 3} if classes > 2 else {})
    objective, data = symloss.objective("focal", library.name), library.data(X, y)
    watched = library.pick({"evals": [(data, "all")]}, {"valid_sets": [data]})
    model = symloss.with_loss(library.classifier(n_estimators=10), "focal").fit(X, y)
    for _ in range(2):  # The first run must leave the data as it was.
        scores = library.scores(objective.train(params, data, 10, **watched), X)
        assert objective.probabilities(scores) == pytest.approx(model.predict_proba(X), abs=1e-3)


@pytest.mark.filterwarnings("error::symloss.TrainingWarning")
def test_the_bare_objective_trains_from_the_library_s_own_start(library, wavy):
    X, y = wavy[0], wavy[1] + 1000
    objective, data = symloss.objective("cauchy", library.name), library.data(X, y)
    params = library.quiet | {"learning_rate": 0.3}
    if library.is_xgboost:
        booster = library.module.train(params, data, 60, obj=objective)
    else:
        booster = library.module.train(params | {"objective": objective}, data, 60)
    estimator = library.regressor(learning_rate=0.3, objective=objective.from_arrays).fit(X, y)
    for scores in (library.scores(booster, X), estimator.predict(X)):
        assert objective.metric(scores, data)[1] < 0.15


def test_the_bare_objective_resists_outliers_and_reports_a_constant_model(library, wavy):
    X, y = wavy[0], wavy[1] + 50 * (np.arange(1600) % 10 == 0)
    objective = symloss.objective("huber(delta=0.5)", library.name)

    def trained(features):
        params, data = library.quiet | {"max_bin": 255}, library.data(features, y[:800])
        if library.is_xgboost:
            return library.module.train(params, data, 100, obj=objective)
        return library.module.train(params | {"objective": objective}, data, 100)

    assert np.abs(library.scores(trained(X[:800]), X[800:]) - wavy[1][800:]).mean() < 1.1
    if library.is_xgboost:  # LightGBM refuses constant features by itself.
        with pytest.warns(symloss.TrainingWarning, match="constant"):
            trained(np.ones((800, 1)))


def test_offsets_replace_the_start(library, wavy):
    X, exposure = wavy[0], np.random.default_rng(0).uniform(1, 50, 1600)
    y, name = exposure * np.where(X[:, 0] > 0, 3, 1), library.pick("base_margin", "init_score")
    model = symloss.with_loss(library.regressor(), "poisson").fit(X, y, **{name: np.log(exposure)})
    rates = model.predict(X, **library.pick({name: np.zeros(1600)}, {}))
    assert np.median(np.abs(rates - y / exposure)) < 0.05


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("zero_one", "slope is 0"),
        ("1 if abs(r) > 1 else 0", "slope is 0"),
        ("hinge", "for classification"),
        ("exp(r)", "no least value"),
        ("max(r, 0)", "too low"),
        ("triplet", "takes only a vector of class scores"),
        ("x^2", "does not say how a target enters"),
        ("abs(r)^q", "q has no value"),
        ("-sqrt(1 - r^2)", "only for some values of r"),
    ],
)
def test_a_loss_that_cannot_train_says_why(library, loss, message):
    with pytest.raises(LossError, match=message):
        symloss.with_loss(library.regressor(), loss)


@pytest.mark.parametrize(
    ("loss", "target", "weight", "message"),
    [
        ("huber", np.nan, 1, "row 7 has NaN"),
        ("huber", np.inf, 1, "row 7 has inf"),
        ("huber", 1, -1, "row 7 has -1"),
        ("poisson", -2, 1, "at least 0, but row 7 has -2"),
        ("exp(f) - y*f", -2, 1, "bounded below, but row 7 has -2"),
        ("abs(f - y)/abs(y)", 0, 1, "defined, but row 7 has 0"),
        ("logistic", 2, 1, "labels 0 and 1, or -1 and 1, but row 7 has 2"),
    ],
)
def test_bad_rows_are_named(library, wavy, loss, target, weight, message):
    y, weights = np.ones(1600), np.ones(1600)
    y[7], weights[7] = target, weight
    with pytest.raises(LossError, match=message):
        symloss.objective(loss, library.name).begin(y, weights)
    if loss != "logistic":
        with pytest.raises(LossError, match=message):
            symloss.with_loss(library.regressor(), loss).fit(wavy[0], y, sample_weight=weights)


def test_a_missing_validation_target_is_named(library, wavy):
    with pytest.raises(LossError, match="row 0 has NaN"):
        symloss.with_loss(library.regressor(), "huber").fit(
            *wavy, eval_set=[(wavy[0], wavy[1] * np.nan)]
        )


def test_other_estimators_are_refused():
    with pytest.raises(LossError, match="not StandardScaler"):
        symloss.with_loss(StandardScaler(), "huber")


@pytest.mark.parametrize(
    ("loss", "settings", "message"),
    [
        ("epsilon_insensitive(eps=100)", {}, "constant, because .* has no slope at any row"),
        ("huber", {"min_child_weight": 1e9}, "constant, because no tree found a split"),
        ("welsch(c=0.001)", {}, "too small for these targets"),
        ("huber(delta=1000)", {}, "too large for these targets"),
        ("cosh(r)", {}, "so steep"),
        ("square", {"learning_rate": 2.5}, "raised the mean"),
    ],
)
def test_a_failure_to_learn_is_never_silent(library, wavy, loss, settings, message):
    X, y = wavy[0], wavy[1] + 40 * (np.arange(1600) % 10 == 0)
    with pytest.warns(symloss.TrainingWarning, match=message):
        symloss.with_loss(library.regressor(n_estimators=10, **settings), loss).fit(X, y)
    with pytest.warns(symloss.TrainingWarning, match=message):
        symloss.objective(loss, library.name).train(
            library.quiet | settings, library.data(X, y), 10
        )


@pytest.mark.parametrize("loss", ["huber(delta=5)", "fair(c=5)", "cauchy(c=15)"])
def test_outliers_that_steer_a_robust_loss_are_reported(library, wavy, loss):
    X, y = wavy[0], wavy[1] + 20 * (np.arange(1600) % 10 == 0)
    for model in (symloss.with_loss(library.regressor(), loss), symloss.LinearRegressor(loss)):
        with pytest.warns(symloss.TrainingWarning, match="steer the fit"):
            model.fit(X, y)


def test_outliers_that_the_trees_memorise_are_reported(library, wavy):
    X, y = wavy[0][:200], (wavy[1][:200] + 20 * (np.arange(200) % 10 == 0)) / 1000
    with pytest.warns(symloss.TrainingWarning, match="steer the fit"):
        symloss.with_loss(library.regressor(), "huber").fit(X, y)


@pytest.mark.filterwarnings("error::symloss.TrainingWarning")
def test_a_far_group_that_gets_fitted_is_not_taken_for_outliers(library, wavy):
    is_far = wavy[0][:, 3] > 1.2
    X, y = np.column_stack([wavy[0], is_far]), wavy[1] + 50 * is_far
    assert symloss.with_loss(library.regressor(), "huber(delta=2)").fit(X, y).score(X, y) > 0.99


def test_targets_that_float32_cannot_tell_apart_are_reported(wavy):
    estimator = pytest.importorskip("xgboost").XGBRegressor(n_estimators=5, n_jobs=1)
    with pytest.warns(symloss.TrainingWarning, match="Subtract their mean"):
        symloss.with_loss(estimator, "huber").fit(wavy[0], wavy[1] + 1e8)


def test_a_missing_class_is_named(library, wavy):
    y = np.where(wavy[1] > 0, "up", "down").astype(object)
    y[7] = None
    with pytest.raises(LossError, match="row 7 has none"):
        symloss.with_loss(library.classifier(), "focal").fit(wavy[0], y)


def test_named_metrics_see_predictions(library, wavy):
    X, counts, labels = wavy[0], np.exp(wavy[1] / 2).round(), (wavy[1] > 0).astype(int)

    def fitted(kind, loss, y, metric):
        estimator = kind(n_estimators=10, **{library.pick("eval_metric", "metric"): metric})
        model = symloss.with_loss(estimator, loss).fit(X, y, eval_set=[(X, y)])
        (metrics,) = model.evals_result_.values()
        return model, metrics[metric][-1]

    model, found = fitted(library.regressor, "poisson", counts, "mae")
    assert found == pytest.approx(np.abs(model.predict(X) - counts).mean(), rel=1e-4)
    name = library.pick("logloss", "binary_logloss")
    model, found = fitted(library.classifier, "logistic", labels, name)
    chances = model.predict_proba(X)[np.arange(1600), labels]
    assert found == pytest.approx(-np.log(chances).mean(), rel=1e-4)
    assert fitted(library.classifier, "hinge", labels, "auc")[1] > 0.9
    with pytest.raises(LossError, match="would see raw scores"):
        fitted(library.regressor, "(f - log(1 + y))^2", counts, library.pick("mphe", "huber"))


def test_named_metrics_see_predictions_in_native_training(library, wavy):
    X, y, history = wavy[0], wavy[1] > 0, {}
    data, name = library.data(X, y), library.pick("logloss", "binary_logloss")
    if library.is_xgboost:
        options = {"evals": [(data, "all")], "evals_result": history, "verbose_eval": False}
    else:
        options = {"valid_sets": [data], "callbacks": [library.module.record_evaluation(history)]}
    objective = symloss.objective("focal", library.name)
    params = library.quiet | {library.pick("eval_metric", "metrics"): ["auc", name]}
    scores = library.scores(objective.train(params, data, 3, **options), X)
    (metrics,) = history.values()
    assert list(metrics) == ["auc", name]
    assert metrics[name][-1] == pytest.approx(log_loss(y, objective.probabilities(scores)), 1e-4)


def test_raw_scores_do_not_pass_through_the_link(library, wavy):
    X, y = wavy[0], np.exp(wavy[1] / 2)
    model = symloss.with_loss(library.regressor(n_estimators=5), "poisson").fit(X, y)
    scores = model.predict(X, **{library.pick("output_margin", "raw_score"): True})
    assert np.exp(scores) == pytest.approx(model.predict(X), rel=1e-5)


def test_lightgbm_with_nothing_to_split_on_names_the_cause(wavy):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = wavy[0][:30], wavy[1][:30]
    with pytest.warns(symloss.TrainingWarning, match="The model is constant"):
        symloss.with_loss(lightgbm.LGBMRegressor(verbose=-1), "huber").fit(X, y)
    with pytest.raises(symloss.LossError, match="no feature to split on"):
        symloss.objective("huber", "lightgbm").train({"verbose": -1}, lightgbm.Dataset(X, y))
