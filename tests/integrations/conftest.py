import numpy as np
import pytest


@pytest.fixture(params=["xgboost", "lightgbm"])
def library(request):
    pytest.importorskip("sklearn")
    return Library(pytest.importorskip(request.param))


class Library:
    """One way to ask either boosting library for a small, quiet model."""

    def __init__(self, module):
        self.module, self.name = module, module.__name__
        self.is_xgboost = self.name == "xgboost"
        self.quiet = {"n_jobs": 1, "max_bin": 64} | ({} if self.is_xgboost else {"verbose": -1})
        self.raw = {self.pick("output_margin", "raw_score"): True}

    def pick(self, for_xgboost, for_lightgbm):
        return for_xgboost if self.is_xgboost else for_lightgbm

    def regressor(self, **settings):
        kind = self.pick("XGBRegressor", "LGBMRegressor")
        return getattr(self.module, kind)(**self.quiet | settings)

    def classifier(self, **settings):
        kind = self.pick("XGBClassifier", "LGBMClassifier")
        return getattr(self.module, kind)(**self.quiet | settings)

    def data(self, X, y, weight=None):
        return getattr(self.module, self.pick("DMatrix", "Dataset"))(X, y, weight=weight)

    def scores(self, booster, X):
        return booster.predict(self.module.DMatrix(X) if self.is_xgboost else X)


@pytest.fixture(scope="session")
def wavy():
    """Features, and targets whose noise has a standard deviation of 0.5."""
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 4))
    return X, 2 * np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + random.normal(size=1600) / 2
