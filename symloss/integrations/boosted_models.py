"""XGBoost's and LightGBM's scikit-learn estimators, under any loss."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from symloss.errors import LossError
from symloss.integrations.boosting import Training, metric_names
from symloss.integrations.criterion import Floats, checked_weights
from symloss.integrations.estimators import LossEstimator, ScoreClassifier
from symloss.integrations.libraries import library_of, objective
from symloss.integrations.metrics import on_predictions

_REPORTS = ("best_iteration", "best_score", "evals_result", "get_booster")
# The options of `predict` that ask the library for something other than predictions.
_RAW = ("output_margin", "raw_score", "pred_leaf", "pred_contrib")


def with_loss(estimator: Any, loss: object) -> BoostedRegressor | BoostedClassifier:
    """An XGBoost or LightGBM regressor or classifier that trains under a loss.

    `loss` is a `Loss`, or whatever `symloss.loss` reads. The estimator itself is not changed.
    """
    library_of(estimator)
    model = (BoostedClassifier if is_classifier(estimator) else BoostedRegressor)(estimator, loss)
    model._criterion()
    return model


class _Boosted(MetaEstimatorMixin, LossEstimator):
    """Once fitted, `estimator_` is the library's model, and `explanation_` says what was chosen."""

    def __init__(self, estimator: Any, loss: object) -> None:
        self.estimator, self.loss = estimator, loss

    def __getattr__(self, name: str) -> Any:
        """What the library's model reports of its fit, such as `feature_importances_`."""
        is_report = name.endswith("_") or name in _REPORTS
        if is_report and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        return super().__getattr__(name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.input_tags, tags.no_validation = inner.input_tags, inner.no_validation
        return tags

    def set_params(self, **params: Any) -> Self:
        """The booster's parameters may be named with or without `estimator__`."""
        own = ("estimator", "loss")
        names = {n: n if n.split("__")[0] in own else f"estimator__{n}" for n in params}
        return super().set_params(**{names[name]: value for name, value in params.items()})

    def _fit(self, X: Any, labels: Any, weight: Any, columns: int, options: dict[str, Any]) -> Self:
        library, model = library_of(self.estimator), clone(self.estimator)
        self.criterion_, weight = self._criterion(), checked_weights(weight, len(labels))
        check_consistent_length(X, labels)
        fit = _fit_xgboost if library == "xgboost" else _fit_lightgbm
        run = fit(model, objective(self.loss, library), X, labels, weight, columns, options)
        self.estimator_, self.start_, self.explanation_ = model, run.start, run.explanation
        self.softmax_ = run.softmax
        return self

    def predict(self, X: Any, **options: Any) -> Any:
        """Targets or classes, unless an option asks for the library's scores or leaves."""
        check_is_fitted(self)
        if any(options.get(name) for name in _RAW):
            return self.estimator_.predict(X, **options)
        if isinstance(self, ScoreClassifier):
            return ScoreClassifier.predict(self, X, **options)
        return self.criterion_.prediction(self._scores(X, **options))

    def _scores(self, X: Any, **options: Any) -> Floats:
        check_is_fitted(self)
        raw = "output_margin" if library_of(self.estimator_) == "xgboost" else "raw_score"
        return np.asarray(self.estimator_.predict(X, **options | {raw: True}), float)


class BoostedRegressor(RegressorMixin, _Boosted):
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
    ) -> Self:
        """`options` go to the library's `fit`, as `eval_set` does."""
        if sets := _evaluation_sets(options):  # LightGBM would read a NaN there as 0.
            check = self._criterion().checked_targets
            options["eval_set"] = [(features, check(np.ravel(given))) for features, given in sets]
        return self._fit(X, column_or_1d(y, dtype=float, warn=True), sample_weight, 0, options)


class BoostedClassifier(ClassifierMixin, _Boosted, ScoreClassifier):
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
    ) -> Self:
        """`options` go to the library's `fit`, as `eval_set` does."""
        y = column_or_1d(y, warn=True)
        labels = self._learn_classes(y)
        if (class_weight := getattr(self.estimator, "class_weight", None)) is not None:
            weight = checked_weights(sample_weight, len(labels))
            sample_weight = compute_sample_weight(class_weight, y) * (
                1 if weight is None else weight
            )
        if sets := _evaluation_sets(options):
            options["eval_set"] = [(features, self._numbered(given)) for features, given in sets]
        return self._fit(
            X, labels, sample_weight, count if (count := len(self.classes_)) > 2 else 1, options
        )

    def _numbered(self, y: ArrayLike) -> Any:
        labels = column_or_1d(y)
        if not (is_known := np.isin(labels, self.classes_)).all():
            raise LossError(f"The class {labels[is_known.argmin()]} is not in the training data.")
        return np.searchsorted(self.classes_, labels)


def _evaluation_sets(options: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Take them out of the options, in any of the ways that the libraries allow."""
    if (features := options.pop("eval_X", None)) is not None:
        labels = options.pop("eval_y")
        return (
            list(zip(features, labels, strict=True))
            if isinstance(features, tuple)
            else [(features, labels)]
        )
    sets = options.pop("eval_set", None) or []
    return [sets] if isinstance(sets, tuple) and not isinstance(sets[0], tuple) else list(sets)


def _fit_xgboost(
    model: Any, loss: Any, X: Any, labels: Any, weight: Any, columns: int, options: dict[str, Any]
) -> Training:
    from symloss.integrations import for_xgboost as library

    params = model.get_params()
    run: Training = loss.begin(
        labels, weight if columns > 1 else library.class_weighted(params, labels, weight), columns
    )
    changes = library.xgboost_settings(run, params) | {"objective": run}
    if params["eval_metric"] is None:
        changes |= {"eval_metric": library.XGBoostMetric(run), "disable_default_eval_metric": True}
    elif (
        params["eval_metric"] and options.get("eval_set") and not columns and run.criterion.has_link
    ):
        changes["eval_metric"], *others = on_predictions(run, params["eval_metric"], lambda m: m)
        if others:
            raise LossError(f"Under {run.criterion.shape.label}, XGBoost can follow one metric.")
    if params["base_score"] is None and options.get("xgb_model") is None:
        # A binary classifier takes its start as a probability.
        start = expit(np.clip(run.start, -13, 13)) if columns == 1 else run.start
        changes["base_score"] = np.asarray(start).tolist()
    model.set_params(**changes).fit(X, labels, sample_weight=weight, **options)
    run.finish(lambda: library.has_xgboost_splits(model.get_booster()))
    return run


def _fit_lightgbm(
    model: Any, loss: Any, X: Any, labels: Any, weight: Any, columns: int, options: dict[str, Any]
) -> Training:
    from symloss.integrations import for_lightgbm as library

    params, sets = model.get_params(), _evaluation_sets(options)
    run: Training = loss.begin(labels, library.lightgbm_weights(params, labels, weight), columns)
    changes = library.lightgbm_settings(run, params) | {"class_weight": None}
    # A custom objective fails if every feature is filtered out, as on a few dozen rows.
    changes["feature_pre_filter"] = params.get("feature_pre_filter", False)
    model.set_params(objective=library.built_in(run, params) or run, **changes)
    named, asked = library.named_metrics(params), metric_names(options.get("eval_metric"))
    are_raw = bool(sets) and (columns or run.criterion.has_link)
    if are_raw or not named:
        model.set_params(**dict.fromkeys(params.keys() & library.METRICS) | {"metric": "None"})
    if not named and not asked:
        options["eval_metric"] = lambda y, scores, w: ("loss", run.mean_loss(y, scores, w), False)
    elif are_raw:
        options["eval_metric"] = on_predictions(run, named + asked, lambda m: m.for_lightgbm)
    if starts := options.get("init_score") is None and options.get("init_model") is None:
        options["init_score"] = library.starting_scores(run, params, len(labels))
        options["eval_init_score"] = [library.starting_scores(run, params, len(y)) for _, y in sets]
    if sets:
        options["eval_X"], options["eval_y"] = zip(*sets, strict=True)
    with library.usable_features():
        model.fit(X, labels, sample_weight=weight, **options)
    if starts:
        library.add_start(model.booster_, run)
    run.finish(lambda: model.booster_.feature_importance().any())
    return run
