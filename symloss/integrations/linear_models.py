"""Linear models under any loss, as scikit-learn estimators."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from symloss.integrations.estimators import LossEstimator, ScoreClassifier, ScoreRegressor
from symloss.training.linear import fit_linear
from symloss.training.samples import Floats


class _Linear(LossEstimator):
    def __init__(
        self, loss: object, alpha: float | None, fit_intercept: bool, max_iter: int
    ) -> None:
        self.loss, self.alpha = loss, alpha
        self.fit_intercept, self.max_iter = fit_intercept, max_iter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: Any, **options: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False, **options)
        scores = np.asarray(X @ self.coef_.T + self.intercept_)
        return scores.ravel() if scores.shape[1:] == (1,) else scores


class LinearRegressor(_Linear, ScoreRegressor):
    """Minimises the sum of the losses plus `alpha` times the squared norm of the coefficients.

    Under the square loss this is `Ridge(alpha)`. A loss with several outputs has a row of `coef_`
    for each.

    Args:
        loss: A `Loss`, or whatever `symloss.loss` reads.
        alpha: By default half of a typical row's curvature. That is 1 under the square loss, and
            follows the scale of the targets under others.
        fit_intercept: Whether the model has an intercept, which is not penalised.
        max_iter: The most iterations of each descent.

    >>> LinearRegressor("absolute", alpha=0).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(3)
    array([2.])
    """

    def __init__(
        self,
        loss: object = "square",
        *,
        alpha: float | None = None,
        fit_intercept: bool = True,
        max_iter: int = 500,
    ) -> None:
        super().__init__(loss, alpha, fit_intercept, max_iter)

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, data: Any = None
    ) -> Self:
        """`data` has the loss's other data: a dict or a data frame, with a column for each name."""
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True)
        self.criterion_ = self._criterion().fitted_to(y)
        self.coef_, self.intercept_, self.objective_, self.n_iter_ = fit_linear(
            X, y, sample_weight=sample_weight, data=data, **self.get_params(deep=False)
        )
        return self


class LinearClassifier(_Linear, ScoreClassifier):
    """Minimises the sum of the losses plus `alpha` times the squared norm of the coefficients.

    Under the logistic loss this is `LogisticRegression(C=1/(2 alpha))`. With more than two
    classes, each is fitted against the rest.

    Args:
        loss: A `Loss`, or whatever `symloss.loss` reads.
        alpha: The weight of the penalty.
        fit_intercept: Whether the model has an intercept, which is not penalised.
        max_iter: The most iterations of each descent.

    >>> LinearClassifier("hinge").fit([[0], [9]], ["low", "high"]).predict([[1]]).tolist()
    ['low']
    """

    _may_use_softmax = False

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
        self.criterion_, settings = self._criterion(), self.get_params(deep=False)
        positives = range(len(self.classes_)) if len(self.classes_) > 2 else [1]
        targets = (self.criterion_.class_targets(indices == k) for k in positives)
        fits = [fit_linear(X, each, sample_weight=sample_weight, **settings) for each in targets]
        self.coef_, self.intercept_, self.objective_, self.n_iter_ = map(
            np.array, zip(*fits, strict=True)
        )
        return self
