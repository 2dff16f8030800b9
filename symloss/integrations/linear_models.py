"""Linear models under any loss, as scikit-learn estimators."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from symloss.integrations.criterion import Floats
from symloss.integrations.estimators import LossEstimator, ScoreClassifier
from symloss.integrations.linear import LinearFit, fit_linear


class _Linear(LossEstimator):
    def __init__(self, loss: object, alpha: float, fit_intercept: bool, max_iter: int) -> None:
        self.loss, self.alpha = loss, alpha
        self.fit_intercept, self.max_iter = fit_intercept, max_iter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, target: ArrayLike, sample_weight: ArrayLike | None) -> LinearFit:
        return fit_linear(X, target, sample_weight=sample_weight, **self.get_params(deep=False))

    def _scores(self, X: Any, **options: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False, **options)
        return np.asarray(X @ self.coef_.T + self.intercept_)


class LinearRegressor(RegressorMixin, _Linear):
    """Minimises the sum of the losses plus `alpha` times the squared norm of the coefficients.

    Under the square loss this is `Ridge(alpha)`.
    """

    def __init__(
        self,
        loss: object = "square",
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 500,
    ) -> None:
        super().__init__(loss, alpha, fit_intercept, max_iter)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True)
        self.criterion_ = self._criterion()
        self.coef_, self.intercept_, self.objective_, self.n_iter_ = self._fit(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        scores = self._scores(X)
        return self.criterion_.prediction(scores)


class LinearClassifier(ClassifierMixin, _Linear, ScoreClassifier):
    """Minimises the sum of the losses plus `alpha` times the squared norm of the coefficients.

    Under the logistic loss this is `LogisticRegression(C=1/(2 alpha))`. With more than two
    classes, each is fitted against the rest.
    """

    def __init__(
        self,
        loss: object = "logistic",
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 500,
    ) -> None:
        super().__init__(loss, alpha, fit_intercept, max_iter)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr")
        indices = self._learn_classes(y)
        self.criterion_ = self._criterion()
        positives = range(len(self.classes_)) if len(self.classes_) > 2 else [1]
        targets = (self.criterion_.class_targets(indices == k) for k in positives)
        fits = [self._fit(X, target, sample_weight) for target in targets]
        self.coef_, self.intercept_, self.objective_, self.n_iter_ = map(
            np.array, zip(*fits, strict=True)
        )
        return self
