"""Functions of (target, prediction), weights, reductions and arguments."""

import numpy as np
import pytest
from export.reference import BACKENDS, assert_accurate, evaluate, library, points

import symloss
from symloss import LossError

pytestmark = pytest.mark.filterwarnings("error")
on_all = pytest.mark.parametrize("backend", BACKENDS)

RNG = np.random.default_rng(0)
SCORES, TARGETS, WEIGHTS = 3 * RNG.normal(size=40), RNG.normal(size=40), RNG.uniform(size=40)
LABELS = 1.0 * (TARGETS > 0)


@on_all
@pytest.mark.parametrize("loss", ["quantile(gamma=0.2)", "max(0.8*(f - y), 0.2*(y - f))"])
def test_the_residual_is_prediction_minus_target(loss, backend):
    got = evaluate(loss, backend, TARGETS, SCORES, form="prediction")
    np.testing.assert_allclose(
        got, symloss.lambdify("quantile(gamma=0.2)").evaluate(SCORES - TARGETS)
    )


@on_all
@pytest.mark.parametrize("labels", [LABELS, 2 * LABELS - 1, LABELS > 0, LABELS.astype(int)])
@pytest.mark.parametrize(("loss", "form"), [("logistic", "prediction"), ("logarithmic", "logit")])
@pytest.mark.slow
def test_margins_and_logits_give_cross_entropy(loss, form, labels, backend):
    p = 1 / (1 + np.exp(-SCORES))
    want = np.logaddexp(0, SCORES) - LABELS * SCORES, p - LABELS, p * (1 - p)
    np.testing.assert_allclose(evaluate(loss, backend, labels, SCORES, form=form), want, rtol=1e-9)


@on_all
@pytest.mark.parametrize(("loss", "form"), [("logistic", "prediction"), ("logarithmic", "logit")])
def test_a_soft_label_mixes_the_classes(loss, form, backend):
    p = 1 / (1 + np.exp(-SCORES))
    want = np.logaddexp(0, SCORES) - WEIGHTS * SCORES, p - WEIGHTS, p * (1 - p)
    np.testing.assert_allclose(evaluate(loss, backend, WEIGHTS, SCORES, form=form), want, rtol=1e-9)


@on_all
def test_a_class_with_no_share_adds_nothing(backend):
    labels, p = np.array([0, 1, -1, 0.25]), np.array([0, 1, 0, 0.5])
    value = evaluate("logarithmic", backend, labels, p, form="prediction")[0]
    np.testing.assert_allclose(value, [0, 0, 0, np.log(2)])


@on_all
def test_a_small_probability_of_the_wrong_class_is_not_lost(backend):
    got = evaluate("logarithmic", backend, np.array([0, 1]), np.full(2, 1e-30), form="prediction")
    np.testing.assert_allclose(got, [[1e-30, 30 * np.log(10)], [1, -1e30], [1, 1e60]], rtol=1e-14)


@pytest.mark.parametrize("y", [0.0, 1.0, 3.0])
@pytest.mark.parametrize("loss", ["poisson", "tweedie", "softplus(f) - y*f"])
def test_an_explicit_target_is_accurate(loss, y):
    for dtype in (np.float64, np.float32):
        x = points(loss, dtype)
        assert_accurate(loss, x, evaluate(loss, "numpy", np.full_like(x, y), x), y=y)


@on_all
@pytest.mark.parametrize("weight", [None, WEIGHTS, 2.0])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_derivatives_are_those_of_the_reduced_loss(reduction, weight, backend):
    options = {"form": "prediction", "weight": weight, "reduction": reduction}
    got = evaluate("r^2/2", backend, TARGETS, SCORES, **options)
    shares, r = np.ones(40) * (1 if weight is None else weight), SCORES - TARGETS
    shares /= shares.sum() if reduction == "mean" else 1
    value = shares * r**2 / 2
    want = value if reduction == "none" else value.sum(), shares * r, shares
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, strict=True)


@on_all
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("weight", [None, "max", "tiny"])
@pytest.mark.slow
def test_a_mean_overflows_only_if_it_is_too_large(weight, dtype, backend):
    info, count = np.finfo(dtype), 80_000
    scores = np.tile([info.max / 2, info.max / 4], count // 2).astype(dtype)
    weights = weight and np.full(count, getattr(info, weight), dtype)
    options = {"form": "prediction", "weight": weights, "reduction": "mean"}
    mean, gradient, _ = evaluate("abs(r)", backend, np.zeros_like(scores), scores, **options)
    assert (mean.dtype, gradient.dtype) == (np.promote_types(dtype, np.float32), dtype)
    np.testing.assert_allclose(mean, 0.375 * float(info.max), rtol=1e-3)
    np.testing.assert_allclose(gradient, 1 / count, rtol=1e-2)


@on_all
@pytest.mark.parametrize(("count", "weight"), [(0, None), (0, 1.0), (3, 0.0)])
def test_a_mean_with_no_weight_is_nan(count, weight, backend):
    options = {"form": "prediction", "weight": weight, "reduction": "mean"}
    assert np.isnan(evaluate("abs(r)", backend, np.zeros(count), np.ones(count), **options)[0])


@on_all
def test_a_target_broadcasts(backend):
    scores = SCORES.reshape(10, 4).astype(np.float32)
    got = evaluate("r^2/2", backend, np.arange(4), scores, form="prediction")
    assert all((a.shape, a.dtype) == (scores.shape, np.float32) for a in got)
    np.testing.assert_allclose(got[1], scores - np.arange(4), rtol=1e-6)


@on_all
@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (TARGETS[:, None], {}, r"prediction has a batch of shape \(40,\), but target"),
        (TARGETS, {"weight": np.ones(3)}, r"weight has shape \(3,\)"),
        (TARGETS, {"reduction": "average"}, "reduction must be"),
    ],
)
def test_bad_calls_name_their_cause(target, options, message, backend):
    with pytest.raises(ValueError, match=message):
        evaluate("r^2/2", backend, target, SCORES, form="prediction", **options)


@on_all
def test_a_bad_label_is_never_taken_for_a_class(backend):
    inputs = np.array([1.0, 2.0]), np.zeros(2)
    if backend in ("numpy", "native"):
        with pytest.raises(ValueError, match="but one is 2"):
            evaluate("logistic", backend, *inputs, form="prediction")
    else:
        value = evaluate("logistic", backend, *inputs, form="prediction")[0]
        np.testing.assert_allclose(value, [np.log(2), np.nan])


@pytest.mark.parametrize(
    ("loss", "name", "values"),
    [
        ("huber", "delta", [0.125, 40.0]),
        ("cauchy", "c", [2.0**-10, 3.0, 4096.0]),
        ("pseudo_huber", "delta", [0.25, 7.0]),
        ("fair", "c", [0.5, 100.0]),
        ("focal", "gamma", [0.0, 0.5, 1.0, 2.0]),
        ("softplus(a*z)/a", "a", [0.125, 50.0]),
    ],
)
def test_arguments_are_accurate(loss, name, values):
    for value in values:
        for dtype in (np.float64, np.float32):
            x = points(loss, dtype, count=12)
            results = evaluate(loss, "numpy", x, arguments=[name], **{name: value})
            assert_accurate(loss, x, results, **{name: value})


@on_all
def test_an_argument_has_a_default_a_range_and_a_shape(backend):
    def value(**options):
        return evaluate("huber(delta=2)", backend, np.full(3, 3.0), arguments="delta", **options)[0]

    np.testing.assert_array_equal(value(), [4, 4, 4])
    np.testing.assert_array_equal(value(delta=np.array([1, -1, np.nan])), [2.5, np.nan, np.nan])


@on_all
def test_the_limit_at_an_end_follows_the_argument(backend):
    gamma = np.array([0, 0.5, 1, 2])
    got = evaluate("focal", backend, np.ones(4), arguments=["gamma"], gamma=gamma)
    np.testing.assert_array_equal(got, [[0, 0, 0, 0], [-1, 0, 0, 0], [1, np.inf, 2, 0]])


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        ("abs(r)^q", {}, "q has no value"),
        ("huber", {"arguments": ["c"]}, "c is not a parameter of huber. Its parameters are delta"),
        ("huber", {"backend": "cupy"}, "no back end 'cupy'"),
        ("huber", {"form": "pair"}, "no form 'pair'"),
        ("huber", {"form": "logit"}, "Only a loss of a probability"),
        ("x^2", {"form": "prediction"}, "does not say how a target enters"),
    ],
)
def test_bad_requests_name_their_cause(loss, options, message):
    with pytest.raises(LossError, match=message):
        symloss.lambdify(loss, **options)


@pytest.mark.parametrize(
    ("loss", "name", "values"),
    [
        ("log(1 + exp(m - z))", "m", [0.25, 100.0, 1e5]),
        ("log(cosh((z - m)/0.125))", "m", [0.25, 5e4]),
        ("log(1 + exp(64*(m - z)))", "m", [0.375, 1000.0]),
        ("log(1 + exp(r - k)) + log(1 + exp(-r - k))", "k", [0.5, 100.0]),
    ],
)
def test_seams_move_with_an_argument(loss, name, values):
    for value in values:
        for dtype in (np.float64, np.float32):
            near = value + np.array([-99.5, -10.6, -0.5, 0.2, 3, 95])
            x = np.concatenate([near, -near]).astype(dtype)
            results = evaluate(loss, "numpy", x, arguments=[name], **{name: value})
            assert_accurate(loss, x, results, **{name: value})


@pytest.mark.parametrize("y", [-1.0, 0.0, 1.0, 1000.0, -1e6])
@pytest.mark.parametrize("loss", ["log(1 + exp(-y*f))", "log(cosh(f - y)) + f^2/100"])
def test_seams_move_with_the_target(loss, y):
    for dtype in (np.float64, np.float32):
        x = np.array([-2000, -95, -0.5, 1e-3, 0.75, 40, 800, y + 0.5], dtype)
        assert_accurate(loss, x, evaluate(loss, "numpy", np.full_like(x, y), x), y=y)


def test_seams_move_with_a_location_and_a_scale():
    loss, values = "log(cosh((x - m)/s))", {"m": 5e4, "s": 2.0**-12}
    x = 5e4 + np.array([-800, -1e-4, 0.5, 95])
    assert_accurate(loss, x, evaluate(loss, "numpy", x, arguments=["m", "s"], **values), **values)


def test_a_zero_target_removes_its_pole():
    function = symloss.lambdify("-y*log(f) - (1 - y)*log(1 - f)")
    assert function.hessian(0.0, 1e-320) == 1


@pytest.mark.slow
def test_a_target_that_scales_the_prediction_has_a_slope_at_zero():
    jax = library("jax")
    function = symloss.lambdify("log(1 + exp(-y*f))", "jax")
    assert jax.grad(function.value, (0, 1))(0.0, 3.0) == (-1.5, 0)
    np.testing.assert_allclose(
        jax.hessian(function.value, (0, 1))(0.0, 3.0), [[2.25, -0.5], [-0.5, 0]]
    )


@on_all
def test_a_closed_end_of_the_target_takes_the_limit(backend):
    loss = symloss.loss("y*log(y/f) - y + f", assume="y >= 0")
    got = evaluate(loss, backend, np.array([0.0, 2, -1]), np.full(3, 2.0))
    want = [[2, 0, np.nan], [1, 0, np.nan], [0, 0.5, np.nan]]
    np.testing.assert_allclose(got, want, atol=1e-15)


def test_both_ends_of_a_soft_label_take_the_limit():
    loss = symloss.loss("y*log(y/f) + (1 - y)*log((1 - y)/(1 - f))", assume="0 <= y <= 1")
    np.testing.assert_allclose(symloss.lambdify(loss)([0, 1], 0.25), -np.log([0.75, 0.25]))


def test_the_logit_form_keeps_the_domain():
    function = symloss.lambdify(symloss.loss("-log(p)", domain="[0.1, 0.9]"), form="logit")
    got = function([1, 0, 1, 0], [5, 5, 2, 2])
    np.testing.assert_allclose(got, [np.nan, np.nan, *np.logaddexp(0, [-2, 2])])


@pytest.mark.parametrize("loss", ["y*log(y/f) - y + f", "y/f - log(y/f) - 1"])
@pytest.mark.parametrize("y", [7.0, 1000.0, 3e7])
def test_a_deviance_does_not_cancel_at_the_target(loss, y):
    for dtype in (np.float64, np.float32):
        x = (y * np.array([1e-9, 0.99, 1 - 1e-4, 1 + 1.4e-8, 1 + 1e-6, 1.5, 1e9])).astype(dtype)
        x = x[x != y]
        assert_accurate(loss, x, evaluate(loss, "numpy", np.full_like(x, y), x), y=y)
