"""Tracing NumPy code, and auditing boosting objectives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, gammaln, logsumexp

import symloss
from symloss.tracing.exact import Reference
from symloss.tracing.guessing import described

PAIR, SCORES = "real[N] real[N]", "real[N,K] label[N]"


def traced(function, description, **options):
    return symloss.trace(function, *described(description, "numpy", "float64"), **options)


def converting(y_pred, y_true):
    y_pred, y_true = np.asarray(y_pred, dtype=float), np.array(y_true)
    return float(np.mean(np.abs(y_true - y_pred)))


def by_identity(x, y):
    shifted = x - x.max(axis=1, keepdims=True)
    p = np.exp(shifted) / np.exp(shifted).sum(axis=1, keepdims=True)
    return -np.sum(np.eye(x.shape[1])[y] * np.log(p)) / x.shape[0]


def by_mask(r):
    result = np.zeros(r.shape)
    result[r > 0] = r[r > 0] ** 2
    result += 1
    return result


@pytest.mark.parametrize(
    ("function", "inputs", "formula"),
    [
        (converting, PAIR, "L(f) = abs(y - f)"),
        (by_identity, SCORES, "L(x[K]; y) = logsumexp(x) - x[y]"),
        (
            lambda x, y: np.mean(logsumexp(x, axis=1) - x[np.arange(len(y)), y]),
            SCORES,
            "L(x[K]; y) = logsumexp(x) - x[y]",
        ),
        (by_mask, "real[N]", "L(r) = (r^2 if r > 0 else 0) + 1"),
        (lambda x: gammaln(x).sum(), "positive[N]", "L(x) = lgamma(x), for x in (0, oo)"),
        (lambda x: np.linalg.norm(x, axis=1), "real[N,K]", "L(x[K]) = norm(x)"),
        (
            lambda w, X, y: np.mean((X @ w - y) ** 2),
            "real[K] real[N,K] real[N]",
            "L(w[K]; X[N, K], y[N]) = mean((X @ w - y)^2)",
        ),
    ],
)
def test_formulas(function, inputs, formula):
    assert str(traced(function, inputs)) == formula


def test_a_refusal_names_the_routine_and_the_line():
    with pytest.raises(symloss.LossError, match=r"NumPy's median(.|\n)*np.median"):
        traced(lambda r: np.median(np.abs(r)), "real[N]")


def test_a_function_that_treats_ranks_differently_keeps_its_own():
    code = symloss.lambdify(traced(lambda r: np.abs(r).sum() / len(r), "real[N]"))
    with pytest.raises(ValueError, match="r"):
        code(np.ones((2, 3)))


STEPS = [
    lambda u, x: u * x,
    lambda u, x: u - x.mean(axis=0),
    lambda u, x: np.tanh(u),
    lambda u, x: np.where(x > 0, u, 0.3),
    lambda u, x: u * (x < 1),
    lambda u, x: u / u.shape[1],
    lambda u, x: np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u))),
    lambda u, x: u - np.log(np.exp(u).sum(axis=1, keepdims=True)),
    lambda u, x: np.exp(u) / np.exp(u).sum(axis=0),
    lambda u, x: u - u.max(axis=1, keepdims=True),
    lambda u, x: u.T.ravel().reshape(u.shape[::-1]).T,
    lambda u, x: np.tanh(u @ x.T) @ x,
    lambda u, x: np.cumsum(u, axis=1),
]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=3), st.sampled_from([np.sum, np.mean]))
@pytest.mark.slow
def test_any_composition_is_traced_with_its_value(steps, reduction):
    def loss(x):
        u = x
        for step in steps:
            u = step(u, x)
        return reduction(u * np.cos(x))

    x = np.random.default_rng(0).normal(size=(2, 5))
    assert Reference(traced(loss, "real[N,K]"))({0: x}).value == pytest.approx(loss(x))


def logistic(y_true, y_pred):
    p = expit(y_pred)
    return p - y_true, p * (1 - p)


def native(preds, dtrain):
    return logistic(dtrain.get_label(), preds)


LABELS, MARGINS = np.array([0.0, 1, 1, 0]), np.array([0.3, -1.2, 2.0, 0.8])


@pytest.mark.slow
def test_a_right_objective_has_no_fault():
    assert symloss.audit(logistic, LABELS, MARGINS, against="log(1 + exp(-z))").faults == ()
    assert symloss.audit(native, MARGINS, LABELS, against="-log(p)").faults == ()


@pytest.mark.parametrize(
    ("objective", "order", "hint"),
    [
        (lambda y, f: (y - expit(f), expit(f) * expit(-f)), 1, "wrong sign"),
        (lambda y, f: (expit(f) - y, 2 * expit(f) * expit(-f)), 2, "2 times"),
        (lambda y, f: (expit(f) - y, expit(f)), 2, ""),
        (lambda y, f: (logistic(y, f)[0] / len(y), logistic(y, f)[1]), 1, "times"),
        (lambda y, f: logistic(f, y), 1, "other order"),
    ],
)
def test_a_wrong_objective_is_diagnosed(objective, order, hint):
    found = symloss.audit(objective, LABELS, MARGINS, wrt=1, against="log(1 + exp(-z))")
    fault = found.faults[0]
    assert (fault.kind, fault.order) == ("difference", order)
    assert hint in (fault.hint or "")
    assert objective(*fault.inputs)[order - 1] == pytest.approx(fault.got)


def test_an_objective_needs_its_loss():
    with pytest.raises(symloss.LossError, match="against"):
        symloss.audit(logistic, LABELS, MARGINS)
