import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symloss

pytest.importorskip("sklearn")
from scipy import sparse  # noqa: E402
from sklearn import linear_model  # noqa: E402
from sklearn.svm import SVC  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402

from symloss.integrations.linear import fit_linear  # noqa: E402

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4)) * [1, 10, 0.1, 1] + [0, 5, 0, 2]
Y = X @ [1, 0.1, 5, 0] + RANDOM.normal(size=200)
WEIGHT = RANDOM.uniform(0.5, 2, 200)
COUNTS = RANDOM.poisson(np.exp(Y / 3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("kind", "loss"),
    [("LinearRegressor", "square"), ("LinearRegressor", "huber"), ("LinearClassifier", "logistic")],
)
@pytest.mark.slow
def test_scikit_learn_s_checks(kind, loss):
    results = check_estimator(getattr(symloss, kind)(loss))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("loss", "alpha", "y", "reference"),
    [
        ("square", 3, Y, linear_model.Ridge(3)),
        ("quantile(gamma=0.8)", 0, Y, linear_model.QuantileRegressor(quantile=0.8, alpha=0)),
        ("poisson", 0, COUNTS, linear_model.PoissonRegressor(alpha=0, tol=1e-10, max_iter=999)),
        ("logistic", 2, Y > 1, linear_model.LogisticRegression(C=0.25, tol=1e-10, max_iter=999)),
        ("hinge", 2, Y > 1, SVC(C=0.25, kernel="linear", tol=1e-8)),
    ],
)
def test_known_models(loss, alpha, y, reference, container):
    kind = symloss.LinearClassifier if y.dtype == bool else symloss.LinearRegressor
    model = kind(loss, alpha=alpha).fit(container(X), y, WEIGHT)
    reference.fit(X, y, sample_weight=WEIGHT)
    assert model.coef_ == pytest.approx(reference.coef_, abs=1e-3)
    for method in ("predict", "predict_proba"):
        assert hasattr(model, method) == hasattr(reference, method)
        if hasattr(model, method):
            assert getattr(model, method)(X) == pytest.approx(
                getattr(reference, method)(X), abs=1e-3
            )


def test_many_features():
    wide = np.random.default_rng(1).normal(size=(200, 400))
    expected = linear_model.Ridge(fit_intercept=False).fit(wide, Y).coef_
    assert fit_linear(wide, Y, "square", fit_intercept=False).coef == pytest.approx(
        expected, abs=1e-6
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    loss=st.sampled_from(["absolute", "huber", "log_cosh", "epsilon_insensitive", "abs(r)^1.5"]),
    scale=st.sampled_from([1e-1, 1, 1e3]),
    alpha=st.sampled_from([0, 1e-3]),
    seed=st.integers(0, 99),
)
def test_no_nearby_model_does_better_under_a_convex_loss(loss, scale, alpha, seed):
    y, value = Y * scale, symloss.lambdify(loss)
    fit = fit_linear(X, y, loss, alpha=alpha)
    steps = np.random.default_rng(seed).normal(size=(50, 5)) * scale * 1e-3
    coefs, intercepts = fit.coef + steps[:, :4], fit.intercept + steps[:, 4:]
    others = value(coefs @ X.T + intercepts - y).sum(1) + alpha * (coefs**2).sum(1)
    assert fit.objective <= others.min()


@pytest.mark.parametrize("loss", ["tukey", "welsch(c=3)", "capped_lp(a=3)"])
def test_a_redescending_loss_ignores_outliers(loss):
    outliers = np.arange(200) % 4 == 0
    clean = fit_linear(X[~outliers], Y[~outliers], loss, alpha=0)
    found = fit_linear(X, Y + 100 * outliers, loss, alpha=0)
    assert X @ found.coef + found.intercept == pytest.approx(
        X @ clean.coef + clean.intercept, abs=0.3
    )


@pytest.mark.parametrize(
    ("loss", "message"),
    [("welsch(c=0.01)", "too small"), ("epsilon_insensitive(eps=99)", "constant")],
)
def test_a_failure_to_learn_is_never_silent(loss, message):
    with pytest.warns(symloss.TrainingWarning, match=message):
        fit_linear(X, Y, loss)
