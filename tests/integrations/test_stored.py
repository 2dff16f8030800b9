"""Pickles and the libraries' model files. Those in stored/ were written by release 0.1.0."""

import lzma
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

import symloss

pytest.importorskip("sklearn")

X = np.random.default_rng(0).normal(size=(200, 2))
Y = np.exp(X[:, 0] / 2)


def numbers(stored):
    if hasattr(stored, "prediction"):
        return stored.prediction(X[:9, 0])
    return getattr(stored, "predict_proba", stored.predict)(X[:9])


def modules_named(stored):
    words = (word for _, word, _ in pickletools.genops(pickle.dumps(stored)))
    return {word for word in words if isinstance(word, str) and word.startswith("symloss.")}


@pytest.mark.filterwarnings("ignore")  # The libraries warn of pickles from their other versions.
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "sklearn"])
def test_pickles_of_the_first_release_predict_the_same(name):
    pytest.importorskip(name)
    path = Path(__file__).parent / "stored" / f"{name}.pickle.xz"
    for stored, expected in pickle.loads(lzma.decompress(path.read_bytes())).values():
        if expected is None:
            assert stored.fit(X, Y).score(X, Y) > 0.8
            continue
        for each in (stored, pickle.loads(pickle.dumps(stored))):
            assert numbers(each) == pytest.approx(np.array(expected), rel=1e-6)
        assert not any("first_release" in module for module in modules_named(stored))


def test_a_fitted_model_pickles_as_plain_versioned_state(library):
    model = symloss.with_loss(library.regressor(n_estimators=2), "gaussian").fit(X, Y)
    assert modules_named(model.estimator_) == set()
    assert not any(module.startswith("symloss.training") for module in modules_named(model))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    state = model.__getstate__()
    state["criterion_"]["version"] += 1
    with pytest.raises(symloss.LossError, match="later symloss"):
        model.__setstate__(state)


def saved_predictions(library, model, path):
    model.save_model(path)
    return library.scores(library.module.Booster(model_file=str(path)), X)


@pytest.mark.parametrize("loss", ["huber", "poisson", "softplus(f) - y*f"])
def test_a_saved_regressor_predicts_the_same(library, tmp_path, loss):
    model = symloss.with_loss(library.regressor(n_estimators=5), loss).fit(X, Y / Y.max())
    found = saved_predictions(library, model, tmp_path / "model.json")
    assert found == pytest.approx(model.predict(X), rel=1e-5)


@pytest.mark.parametrize("cuts", [[1], [0.8, 1.3]])
def test_a_saved_classifier_predicts_the_same_or_is_refused(library, tmp_path, cuts):
    labels, path = np.digitize(Y, cuts), tmp_path / "model.json"
    model = symloss.with_loss(library.classifier(n_estimators=5), "cross_entropy").fit(X, labels)
    expected = model.predict_proba(X)
    found = saved_predictions(library, model, path)
    assert found == pytest.approx(expected if found.ndim > 1 else expected[:, 1], rel=1e-5)
    with pytest.raises(symloss.LossError, match="only the scores"):
        model.set_params(loss="focal").fit(X, labels).save_model(path)


def test_a_checkpoint_predicts_as_the_model_does(library):
    saved = []
    if library.is_xgboost:

        class Checkpoint(library.module.callback.TrainingCallback):
            def after_iteration(self, model, epoch, evals_log):
                saved.append(library.module.Booster(model_file=model.save_raw()))

        model = symloss.with_loss(
            library.regressor(n_estimators=3, callbacks=[Checkpoint()]), "poisson"
        )
        model.fit(X, Y)
    else:

        def checkpoint(state):
            saved.append(library.module.Booster(model_str=state.model.model_to_string()))

        model = symloss.with_loss(library.regressor(n_estimators=3), "huber")
        model.fit(X, Y, callbacks=[checkpoint])
    assert library.scores(saved[-1], X) == pytest.approx(model.predict(X), rel=1e-5)
