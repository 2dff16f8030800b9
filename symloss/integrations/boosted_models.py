"""XGBoost's and LightGBM's scikit-learn estimators, under any loss."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from symloss.errors import LossError
from symloss.integrations.estimators import LossEstimator, ScoreClassifier, ScoreRegressor
from symloss.integrations.libraries import library_of, objective
from symloss.integrations.objective import library_link
from symloss.training.samples import Floats, checked_weights

_REPORTS = ("best_iteration", "best_score", "evals_result", "get_booster")
# The options of `predict` that ask the library for something other than predictions.
_RAW = ("output_margin", "raw_score", "pred_leaf", "pred_contrib")
# The options of the libraries' `fit`, which scikit-learn routes only if they are declared.
_ROUTED = (
    *("eval_X", "eval_y", "eval_metric", "eval_names", "eval_sample_weight", "eval_init_score"),
    *("init_score", "init_model", "callbacks", "categorical_feature", "feature_name"),
    *("base_margin", "base_margin_eval_set", "sample_weight_eval_set", "xgb_model", "verbose"),
)


def with_loss(estimator: Any, loss: object) -> BoostedRegressor | BoostedClassifier:
    """An XGBoost or LightGBM regressor or classifier that trains under a loss.

    Args:
        estimator: One of the libraries' scikit-learn estimators. It is not changed.
        loss: A `Loss`, or whatever `symloss.loss` reads.

    >>> from lightgbm import LGBMRegressor
    >>> model = with_loss(LGBMRegressor(verbose=-1), "absolute")
    >>> model.fit([[0], [1]] * 50, [10, 20] * 50).predict([[0], [1]]).round(1)
    array([10., 20.])
    """
    library_of(estimator)
    model = (BoostedClassifier if is_classifier(estimator) else BoostedRegressor)(estimator, loss)
    model._criterion()
    return model


class _Boosted(MetaEstimatorMixin, LossEstimator):
    """Once fitted, `estimator_` is the library's model, and `explanation_` says what was chosen."""

    __metadata_request__fit = dict.fromkeys(_ROUTED)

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

    def predict(self, X: Any, **options: Any) -> Any:
        """Targets, variables or classes, unless an option asks for the scores or the leaves."""
        check_is_fitted(self)
        if any(options.get(name) for name in _RAW):
            return self.estimator_.predict(X, **options)
        return super().predict(X, **options)

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write the library's own model file, which predicts the same without symloss."""
        check_is_fitted(self)
        if not self._is_portable:
            raise LossError(
                f"The library's model would give only the scores of {self.criterion_.facts.label}, "
                "and not its predictions. Pickle this model, or save `estimator_` and convert its "
                "scores with the module that `symloss export` writes."
            )
        getattr(self.estimator_, "booster_", self.estimator_).save_model(path)

    def _fit(self, X: Any, labels: Any, weight: Any, classes: int, **options: Any) -> Self:
        self._criterion()  # It refuses a loss that does not suit the task.
        weight = checked_weights(weight, len(labels))
        check_consistent_length(X, labels)
        trainer, model = objective(self.loss, library_of(self.estimator)), clone(self.estimator)
        self.estimator_, run = trainer.fit_estimator(model, X, labels, weight, classes, options)
        self.criterion_, self.start_, self.explanation_ = run.criterion, run.start, run.explanation
        self._is_portable = library_link(run) is not None
        return self

    def _scores(self, X: Any, **options: Any) -> Floats:
        check_is_fitted(self)
        raw = "output_margin" if library_of(self.estimator_) == "xgboost" else "raw_score"
        return np.asarray(self.estimator_.predict(X, **options | {raw: True}), float)


class BoostedRegressor(_Boosted, ScoreRegressor):
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        data: Any = None,
        eval_set: Any = None,
        eval_data: Sequence[Any] | None = None,
        **options: Any,
    ) -> Self:
        """Fit a copy of the estimator.

        Args:
            X: The features.
            y: The targets.
            sample_weight: A weight for each row.
            data: The loss's other data: a dict or a data frame, with a column for each name.
            eval_set: Pairs of features and targets to validate on.
            eval_data: The other data of each of those.
            options: For the library's `fit`.
        """
        sets = [(each, np.ravel(given)) for each, given in _validation_sets(eval_set, options)]
        y = column_or_1d(y, dtype=float, warn=True)
        options |= {"data": data, "eval_set": sets or None, "eval_data": eval_data}
        return self._fit(X, y, sample_weight, 0, **options)


class BoostedClassifier(_Boosted, ScoreClassifier):
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        eval_set: Any = None,
        **options: Any,
    ) -> Self:
        """Fit a copy of the estimator. `options` go to the library's `fit`."""
        y = column_or_1d(y, warn=True)
        labels = self._learn_classes(y)
        if (class_weight := getattr(self.estimator, "class_weight", None)) is not None:
            weight = checked_weights(sample_weight, len(labels))
            factors = compute_sample_weight(class_weight, y)
            sample_weight = factors if weight is None else factors * weight
        sets = [
            (each, self._numbered(given)) for each, given in _validation_sets(eval_set, options)
        ]
        options = {"data": None, "eval_set": sets or None, "eval_data": None} | options
        return self._fit(X, labels, sample_weight, len(self.classes_), **options)

    def _numbered(self, y: ArrayLike) -> Any:
        labels = column_or_1d(y)
        if not (is_known := np.isin(labels, self.classes_)).all():
            raise LossError(f"The class {labels[is_known.argmin()]} is not in the training data.")
        return np.searchsorted(self.classes_, labels)


def _validation_sets(sets: Any, options: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Pairs of features and labels, given in any of the ways that the libraries allow."""
    features, labels = options.pop("eval_X", None), options.pop("eval_y", None)
    if isinstance(features, tuple):
        return list(zip(features, labels, strict=True))
    if features is not None:
        return [(features, labels)]
    return (
        [sets] if isinstance(sets, tuple) and not isinstance(sets[0], tuple) else list(sets or [])
    )
