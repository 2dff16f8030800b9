"""What the scikit-learn estimators share: a loss whose parameters can be searched, and classes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from symloss import reading
from symloss.errors import LossError
from symloss.integrations.classes import class_probabilities
from symloss.integrations.criterion import Criterion, Floats
from symloss.integrations.shapes import criterion


class LossEstimator(BaseEstimator):
    """`set_params(loss__delta=2)` sets a parameter of the loss, so a grid search can too."""

    loss: object

    def __getattr__(self, name: str) -> Any:
        if name == "predict_proba" and is_classifier(self):
            _has_probabilities(self)  # It says why there are none.
        return object.__getattribute__(self, name)

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith("loss__")]
        values = {name.removeprefix("loss__"): params.pop(name) for name in names}
        super().set_params(**params)
        if values:
            self.loss = reading.loss(self.loss, **values)
        return self

    def _criterion(self) -> Criterion:
        found = criterion(self.loss)
        if found.shape.kind in ("margin", "vector") and not is_classifier(self):
            raise LossError(
                f"{found.shape.label} is a loss for classification. Use it with a classifier, "
                "or give this regressor a loss of the residual r."
            )
        return found


def _has_probabilities(model: Any) -> bool:
    found = getattr(model, "criterion_", None) or model._criterion()
    if not found.has_probabilities:
        raise AttributeError(found.why_no_probabilities)
    return True


def _are_missing(labels: Any) -> Any:
    if labels.dtype != object:
        return labels != labels
    # None equals itself, and pandas's NA gives neither True nor False.
    return np.array([each is None or str(each == each) != "True" for each in labels])


class ScoreClassifier:
    """Classes and probabilities from `_scores`: one column for two classes, or else one each."""

    criterion_: Criterion

    def _scores(self, X: Any, **options: Any) -> Floats:
        raise NotImplementedError

    def _learn_classes(self, y: ArrayLike) -> NDArray[np.intp]:
        if (missing := _are_missing(np.asarray(y))).any():
            raise LossError(f"Every row needs a class, but row {missing.argmax()} has none.")
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise LossError(f"There is only one class, {self.classes_[0]}, so nothing to learn.")
        return indices

    def decision_function(self, X: Any, **options: Any) -> Floats:
        """The scores. With two classes there is one for each row, and positive means the second."""
        scores = self._scores(X, **options) - self.criterion_.threshold
        return scores.ravel() if len(self.classes_) == 2 else scores

    def predict(self, X: Any, **options: Any) -> Any:
        scores = self.decision_function(X, **options)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, **options: Any) -> Floats:
        """The probabilities under which the scores have the least expected loss."""
        scores = self._scores(X, **options)
        is_binary = len(self.classes_) == 2
        softmax = getattr(self, "softmax_", False)
        return class_probabilities(
            self.criterion_, scores.ravel() if is_binary else scores, softmax
        )
