"""Several outputs and data for each row, through every interface."""

import numpy as np
import pytest
from integrations.test_small_cases import exported

import symloss
from symloss import LossError

pytest.importorskip("sklearn")
from sklearn.model_selection import cross_val_score  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::symloss.TrainingWarning")

RANDOM = np.random.default_rng(0)
GROUP = np.arange(2000) % 2
X, ENDS = GROUP[:, None] * 1.0, np.array([[0.0], [1.0]])
Y = 10 + 5 * GROUP + (1 + 2 * GROUP) * RANDOM.normal(size=2000)
MOMENTS = np.array([[Y[k == GROUP].mean(), Y[k == GROUP].std()] for k in (0, 1)])
YEARS = RANDOM.uniform(0.5, 4, 2000)
CLAIMS = RANDOM.poisson(YEARS * (2 + 3 * GROUP))
RATES = [CLAIMS[k == GROUP].sum() / YEARS[k == GROUP].sum() for k in (0, 1)]
EXPOSED = symloss.loss("years*m - y*log(years*m)", var="m; y, years")


def boosted(library, loss, **settings):
    return symloss.with_loss(library.regressor(learning_rate=0.3, **settings), loss)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_a_gaussian_finds_each_group_s_mean_and_deviation(library, scale):
    model = boosted(library, "gaussian", n_estimators=60).fit(X, Y * scale)
    assert model.predict(ENDS) / scale == pytest.approx(MOMENTS, rel=0.01)
    assert "mu (identity link), sigma (log link)" in model.explanation_
    assert model.start_ == pytest.approx([Y.mean() * scale, np.log(Y.std() * scale)], rel=0.01)


def test_linear_models_take_several_outputs_and_data():
    assert symloss.LinearRegressor("gaussian", alpha=0).fit(X, Y).predict(ENDS) == pytest.approx(
        MOMENTS, rel=1e-5
    )
    line = symloss.LinearRegressor(EXPOSED).fit(X, CLAIMS, data={"years": YEARS})
    assert line.predict(ENDS) == pytest.approx(RATES, rel=0.01)


@pytest.mark.parametrize("route", [symloss.objective, exported])
def test_native_training_takes_several_outputs_and_data(library, route, tmp_path):
    def predictions(loss, y, **options):
        trainer = route(loss, *([library, tmp_path] if route is exported else [library.name]))
        params = library.quiet | {"learning_rate": 0.3}
        booster = trainer.train(params, library.data(X, y), 60, **options)
        return trainer.prediction(library.scores(booster, ENDS))

    assert predictions("gaussian", Y) == pytest.approx(MOMENTS, rel=0.01)
    assert predictions(EXPOSED, CLAIMS, data={"years": YEARS}) == pytest.approx(RATES, rel=0.01)


def test_rare_claims_reach_their_rates_at_the_default_settings(library):
    claims = np.random.default_rng(1).poisson(YEARS * (0.02 + 0.2 * GROUP))
    rates = [claims[k == GROUP].sum() / YEARS[k == GROUP].sum() for k in (0, 1)]
    model = symloss.with_loss(library.regressor(), EXPOSED).fit(X, claims, data={"years": YEARS})
    assert model.predict(ENDS) == pytest.approx(rates, rel=0.1)


def test_each_validation_set_is_scored_with_its_own_data(library):
    datas = [{"years": YEARS}, {"years": 2 * YEARS}]
    sets = [(X.copy(), CLAIMS), (X.copy(), CLAIMS)]
    model = boosted(library, EXPOSED, n_estimators=3)
    model.fit(X, CLAIMS, data=datas[0], eval_set=sets, eval_data=datas)
    found = [metrics["loss"][-1] for metrics in model.evals_result_.values()]
    assert found == pytest.approx([-model.score(X, CLAIMS, data=d) for d in datas], rel=1e-4)


def test_cross_validation_splits_a_data_frame(library):
    data = pytest.importorskip("pandas").DataFrame({"years": YEARS})

    def rate_error(model, features, _):
        return np.abs(model.predict(ENDS) / RATES - 1).max()

    model = boosted(library, EXPOSED, n_estimators=30)
    errors = cross_val_score(model, X, CLAIMS, cv=2, params={"data": data}, scoring=rate_error)
    assert errors.max() < 0.05


def test_ordered_outputs_stay_in_order(library):
    interval = "u - l + 10*(max(l - y, 0) + max(y - u, 0))"
    model = boosted(library, symloss.loss(interval, var="l, u; y", domain="l < u")).fit(X, Y)
    expected = [np.quantile(Y[k == GROUP], [0.1, 0.9]) for k in (0, 1)]
    assert model.predict(ENDS) == pytest.approx(np.array(expected), abs=0.2)


def test_a_residual_loss_takes_a_parameter_for_each_row(library):
    loss = symloss.loss("quantile", var="r; gamma")
    model = boosted(library, loss).fit(X, Y, data={"gamma": 0.1 + 0.8 * GROUP})
    expected = np.quantile(Y[GROUP == 0], 0.1), np.quantile(Y[GROUP == 1], 0.9)
    assert model.predict(ENDS) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs years for each row"),
        ({"data": {"years": YEARS[:5]}}, r"2000 rows, but the data years has shape \(5,\)"),
        ({"data": {"years": YEARS * np.nan}}, "years must be finite, but row 0"),
        ({"data": {"years": -YEARS}}, "row 0 has .*years = -"),
        ({"data": {"years": YEARS}, "eval_set": [(X, CLAIMS)]}, "as eval_data"),
    ],
)
def test_bad_data_is_named(library, options, message):
    with pytest.raises(LossError, match=message):
        boosted(library, EXPOSED).fit(X, CLAIMS, **options)


def test_what_cannot_be_done_is_refused(library):
    with pytest.raises(LossError, match="takes no data"):
        boosted(library, "huber").fit(X, Y, data={"years": YEARS})
    with pytest.raises(LossError, match="needs a regressor"):
        symloss.with_loss(library.classifier(), "gaussian")
    with pytest.raises(LossError, match="cannot be kept to a . b < 1"):
        boosted(library, symloss.loss("(a - y)^2 + b^2", var="a, b; y", domain="a + b < 1"))
