"""Two groups whose best predictions are known, by an estimator and an exported module."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import symloss

X = np.repeat([0.0, 1.0], 100)[:, None]
ENDS = X[[0, -1]]


def exported(loss, library, folder):
    from symloss.integrations.libraries import source

    (path := folder / "exported.py").write_text(source(loss, library.name))
    spec = importlib.util.spec_from_file_location("exported", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture(params=["estimator", pytest.param("exported", marks=pytest.mark.slow)])
def predict(request, library, tmp_path):
    def run(loss, y, weight=None, rounds=100, is_classifier=False, X=X):
        if request.param == "estimator":
            kind = library.classifier if is_classifier else library.regressor
            model = symloss.with_loss(kind(learning_rate=0.3, n_estimators=rounds), loss)
            model.fit(X, y, sample_weight=weight)
            return model.predict_proba(ENDS)[:, 1] if is_classifier else model.predict(ENDS)
        trainer = exported(loss, library, tmp_path)
        data = library.data(X, y, weight)
        booster = trainer.train({"learning_rate": 0.3, **library.quiet}, data, rounds)
        scores = library.scores(booster, ENDS)
        return trainer.probabilities(scores)[:, 1] if is_classifier else trainer.prediction(scores)

    return run


@pytest.mark.parametrize("loss", ["square", "absolute", "huber", "log(1+r^2)", "sqrt(1+r^2) - 1"])
def test_two_levels(predict, loss):
    assert predict(loss, np.repeat([10, 20], 100)) == pytest.approx([10, 20], abs=0.05)


def test_levels_far_beyond_the_scale_of_the_loss(predict):
    found = predict("sqrt(1 + r^2) - 1", np.repeat([1000, 2000], 100))
    assert found == pytest.approx([1000, 2000], abs=1)


@pytest.mark.parametrize("loss", ["absolute", "huber", "welsch", "quantile(gamma=0.9)"])
@pytest.mark.parametrize("sizes", [(150, 50), (70, 130)])
def test_a_smaller_group_far_away_is_not_left_behind(predict, loss, sizes):
    found = predict(loss, np.repeat([1000, 2000], sizes), X=np.repeat(ENDS, sizes, axis=0))
    assert found == pytest.approx([1000, 2000], abs=1)


def test_weights(predict):
    y = np.append(np.tile([10, 20], 50), np.tile([20, 30], 50))
    assert predict("square", y, np.tile([1, 9], 100)) == pytest.approx([19, 29], abs=0.01)
    assert predict("absolute", y, np.tile([1, 9], 100)) == pytest.approx([20, 30], abs=0.3)


def test_the_first_round_starts_from_the_best_constant(predict):
    found = predict("square", np.repeat([10, 20], 100), rounds=1)
    assert found == pytest.approx([13.5, 16.5], abs=0.02)


@pytest.mark.parametrize(
    "loss",
    [
        "logistic",
        "exponential",
        "focal",
        "squared_hinge",
        "softmax_cross_entropy",
        "2*logsumexp(f) - 2*f[y]",
    ],
)
def test_probabilities(predict, loss):
    y = np.repeat([1, 0, 1, 0], [10, 90, 80, 20])
    assert predict(loss, y, is_classifier=True) == pytest.approx([0.1, 0.8], abs=0.005)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "f - y*log(f)", "(exp(f) - y)^2"])
def test_predictions_are_on_the_scale_of_the_targets(predict, loss):
    y = np.append(np.tile([0, 4], 50), np.tile([5, 9], 50))
    assert predict(loss, y) == pytest.approx([2, 7], abs=0.1)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
@pytest.mark.parametrize("loss", ["square", "absolute", "r^4"])
def test_extreme_scales(predict, loss, scale):
    assert predict(loss, np.repeat([1, 2], 100) * scale) / scale == pytest.approx([1, 2], abs=0.01)


@pytest.mark.slow
def test_the_command_exports_a_module_that_runs_without_symloss(library, tmp_path):
    command = ["export", "cauchy", "--to", library.name, "-o", "cauchy.py"]
    subprocess.run([sys.executable, "-m", "symloss", *command], cwd=tmp_path, check=True)
    script = (
        "import sys; sys.modules['symloss'] = None\n"
        f"import cauchy, pickle, numpy as np, {library.name} as library\n"
        "X = np.repeat([0.0, 1.0], 100)[:, None]\n"
        f"data = library.{library.pick('DMatrix', 'Dataset')}(X, 10 + 10 * X[:, 0])\n"
        "objective = pickle.loads(pickle.dumps(cauchy.objective))\n"
        f"booster = objective.train({library.quiet}, data, 100)\n"
        f"assert abs(booster.{library.pick('inplace_', '')}predict(X)[-1] - 20) < 0.1\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
