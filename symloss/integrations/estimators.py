"""What the scikit-learn estimators share: a loss whose parameters can be searched, and classes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from symloss import reading
from symloss.errors import LossError
from symloss.integrations import first_release
from symloss.training.criterion import Criterion
from symloss.training.preparation import prepared
from symloss.training.probabilities import (
    class_probabilities,
    has_probabilities,
    why_no_probabilities,
)
from symloss.training.samples import Floats


class LossEstimator(BaseEstimator):
    """`set_params(loss__delta=2)` sets a parameter of the loss, so a grid search can too."""

    loss: object
    criterion_: Criterion

    def __getattr__(self, name: str) -> Any:
        if name == "predict_proba" and is_classifier(self):
            _has_probabilities(self)  # It says why there are none.
        return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "criterion_" in state:
            state["criterion_"] = self.criterion_.state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("criterion_"), first_release.Criterion):
            state = first_release.upgraded(state)
        self.__dict__.update(state)
        if "criterion_" in state:
            self.criterion_ = Criterion.from_state(state["criterion_"])

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith("loss__")]
        values = {name.removeprefix("loss__"): params.pop(name) for name in names}
        super().set_params(**params)
        if values:
            self.loss = reading.loss(self.loss, **values)
        return self

    def _scores(self, X: Any, **options: Any) -> Floats:
        """One for each row, or a column for each output or for each of over two classes."""
        raise NotImplementedError

    def _criterion(self) -> Criterion:
        found = prepared(self.loss)
        if found.classifies and not is_classifier(self):
            raise LossError(
                f"{found.facts.label} is a loss for classification. Use it with a classifier, "
                "or give this regressor a loss of the residual r."
            )
        if found.facts.outputs and is_classifier(self):
            raise LossError(
                f"{found.facts.label} has several outputs, or data beside the target, so it needs "
                "a regressor, which predicts its variables."
            )
        return found


class ScoreRegressor(RegressorMixin, LossEstimator):
    def predict(self, X: Any, **options: Any) -> Any:
        """Targets. With several outputs or further data, a column for each variable instead."""
        scores = self._scores(X, **options)
        return self.criterion_.prediction(scores)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, data: Any = None
    ) -> float:
        """R squared. With several outputs or further data, it is minus the mean loss instead."""
        scores = self._scores(X)
        if not self.criterion_.facts.outputs:
            return float(
                r2_score(y, self.criterion_.prediction(scores), sample_weight=sample_weight)
            )
        samples = self.criterion_.samples(np.ravel(y), sample_weight, data)
        return -samples.mean(self.criterion_.value(samples, *np.atleast_2d(scores.T)))


def _has_probabilities(model: Any) -> bool:
    found = getattr(model, "criterion_", None) or model._criterion()
    if not has_probabilities(found):
        raise AttributeError(why_no_probabilities(found))
    return True


def _are_missing(labels: Any) -> Any:
    if labels.dtype != object:
        return labels != labels
    # None equals itself, and pandas's NA gives neither True nor False.
    return np.array([each is None or str(each == each) != "True" for each in labels])


class ScoreClassifier(ClassifierMixin, LossEstimator):
    _may_use_softmax = True  # Otherwise each class was fitted against the rest.

    def decision_function(self, X: Any, **options: Any) -> Floats:
        """The scores. With two classes there is one for each row, and positive means the second."""
        return self._scores(X, **options) - self.criterion_.threshold

    def predict(self, X: Any, **options: Any) -> Any:
        scores = self.decision_function(X, **options)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, **options: Any) -> Floats:
        """The probabilities under which the scores have the least expected loss."""
        scores = self._scores(X, **options)
        return class_probabilities(self.criterion_, scores, self._may_use_softmax)

    def _learn_classes(self, y: ArrayLike) -> NDArray[np.intp]:
        if (missing := _are_missing(np.asarray(y))).any():
            raise LossError(f"Every row needs a class, but row {missing.argmax()} has none.")
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise LossError(f"There is only one class, {self.classes_[0]}, so nothing to learn.")
        return indices
