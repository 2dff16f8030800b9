import pickle

import numpy as np
import pytest

import symloss

optimize = pytest.importorskip("scipy.optimize")

RANDOM = np.random.default_rng(0)
X = np.column_stack([np.ones(100), RANDOM.normal(size=100)])
Y = X @ [1, 2] + RANDOM.normal(size=100) + 20 * (np.arange(100) % 10 == 0)


def solved(loss):
    return optimize.least_squares(lambda b: X @ b - Y, [0, 0], loss=loss, f_scale=0.7)


@pytest.mark.parametrize(
    ("loss", "name"),
    [
        ("pseudo_huber", "soft_l1"),
        ("cauchy", "cauchy"),
        ("huber", "huber"),
        ("atan(r^2)/2", "arctan"),
    ],
)
def test_scipy_s_own_losses(loss, name):
    found, expected = (
        solved(pickle.loads(pickle.dumps(symloss.least_squares_loss(loss)))),
        solved(name),
    )
    assert found.x == pytest.approx(expected.x, rel=1e-7)
    assert found.cost == pytest.approx(expected.cost)


def test_rho_keeps_its_digits_near_zero():
    rho = symloss.least_squares_loss("log_cosh")(np.array([0, 1e-20]))
    assert rho == pytest.approx(np.array([[0, 1e-20], [1, 1], [-1 / 3, -1 / 3]]), rel=1e-12, abs=0)
    assert np.isfinite(symloss.least_squares_loss("absolute")(np.zeros(1))).all()


@pytest.mark.parametrize(("loss", "message"), [("linex", "symmetric"), ("hinge", "residual r")])
def test_least_squares_refuses_what_it_cannot_express(loss, message):
    with pytest.raises(symloss.LossError, match=message):
        symloss.least_squares_loss(loss)


@pytest.mark.parametrize(
    ("loss", "name"),
    [("huber(delta=1.345)", "HuberT"), ("tukey", "TukeyBiweight"), ("hampel", "Hampel")],
)
def test_statsmodels_own_norms(loss, name):
    api = pytest.importorskip("statsmodels.api")
    norms = symloss.robust_norm(loss), getattr(api.robust.norms, name)()
    found, expected = (api.RLM(Y, X, M=norm).fit() for norm in norms)
    assert found.params == pytest.approx(expected.params, rel=1e-7)
    assert found.bse == pytest.approx(expected.bse, rel=1e-7)
    assert norms[0].weights(0) == pytest.approx(1)
    assert "LossNorm" in str(found.summary())


def test_an_asymmetric_norm_keeps_the_sign_of_r():
    api = pytest.importorskip("statsmodels.api")
    fit = api.RLM(Y, X, M=symloss.robust_norm("quantile(gamma=0.75)")).fit(maxiter=500)
    assert (fit.resid < 0).mean() == pytest.approx(0.75, abs=0.03)


def test_a_norm_with_a_kink_has_the_standard_errors_of_quantile_regression():
    api = pytest.importorskip("statsmodels.api")
    design = api.add_constant(RANDOM.normal(size=3000))
    y = design @ [1, 2] + RANDOM.normal(size=3000)
    found = api.RLM(y, design, M=symloss.robust_norm("absolute")).fit().bse
    assert found == pytest.approx(np.sqrt(np.pi / 2 / 3000), rel=0.15)
