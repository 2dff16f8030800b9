"""Shapes, layouts and types of inputs; out=; threads; pickling."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from export.reference import BACKENDS, evaluate, library

import symloss

GRID = np.random.default_rng(0).normal(size=(6, 8)) * 3
INPUTS = {
    "scalar": 0.5,
    "integer": 3,
    "numpy scalar": np.float32(0.5),
    "no dimensions": np.array(0.5),
    "list": [[1, -2.5], [0, 4]],
    "integers": np.arange(-3, 4),
    "truth values": np.array([True, False]),
    "empty": np.empty((0, 3), np.float32),
    "strided": GRID[::2, ::-3],
    "strided vector": GRID[:, 0],
    "read-only vector": np.frombuffer(GRID.tobytes()),
    "transposed": GRID.T,
    "broadcast": np.broadcast_to(GRID[0], (3, 8)),
    "swapped bytes": GRID.astype(">f8"),
    "half": GRID.astype(np.float16),
    "several blocks": np.linspace(-40, 40, 50_001),
    "several strided blocks": np.linspace(-40, 40, 50_000).reshape(-1, 4)[:, :3],
}
on_arrays = pytest.mark.parametrize("backend", ["numpy", "native"])


def huber(x):
    inside = np.abs(x) <= 1
    return np.where(inside, x * x / 2, np.abs(x) - 0.5), np.clip(x, -1, 1), 1.0 * inside


def function(loss, backend):
    library(backend)
    return symloss.lambdify(loss, backend)


@on_arrays
@pytest.mark.parametrize("kind", INPUTS)
def test_any_real_input_keeps_its_shape_and_type(kind, backend):
    f, x = function("huber", backend), np.asarray(INPUTS[kind])
    dtype = x.dtype.type if x.dtype.kind == "f" else np.float64
    single = [f(INPUTS[kind]), f.gradient(INPUTS[kind]), f.hessian(INPUTS[kind])]
    for results in (single, f.evaluate(INPUTS[kind])):
        for got, want in zip(results, huber(x.astype(float)), strict=True):
            assert (got.shape, got.dtype) == (x.shape, dtype)
            np.testing.assert_allclose(got, want, rtol=np.finfo(dtype).eps)


@pytest.mark.parametrize("backend", BACKENDS)
def test_half_precision_is_computed_in_single(backend):
    x = np.array([1e-2, 20, 300], np.float16)
    value = evaluate("log_cosh", backend, x)[0]
    assert value.dtype == np.float16
    np.testing.assert_allclose(value, np.log(np.cosh(x.astype(float))), rtol=2e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_complex_input_is_refused(backend):
    with pytest.raises(TypeError, match="real numbers"):
        evaluate("huber", backend, np.array([1j]))


@on_arrays
@pytest.mark.parametrize("loss", ["r^2/2", "exp(r)"])
def test_results_share_no_memory(loss, backend):
    arrays = [GRID, *function(loss, backend).evaluate(GRID)]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


@on_arrays
def test_memory_is_little_more_than_the_results(backend):
    f, x = function("log_cosh", backend), np.linspace(-5, 5, 2_000_000)
    f.evaluate(x)
    tracemalloc.start()
    f.evaluate(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.1 * x.nbytes


def test_the_gradient_alone_does_not_compute_the_value():
    source = symloss.lambdify("logistic").source
    assert "log" not in source[source.index("def _gradient") : source.index("def _hessian")]


def test_out_is_filled_and_returned():
    f, x = function("huber", "native"), np.linspace(-3, 3, 40_001)
    out = tuple(np.empty_like(x) for _ in range(3))
    assert all(a is b for a, b in zip(f.evaluate(x, out=out), out, strict=True))
    np.testing.assert_array_equal(out, huber(x))
    strided = np.empty(2 * x.size, np.float32)[::2]
    np.testing.assert_allclose(f.gradient(x, out=strided), huber(x)[1], rtol=1e-6)


@pytest.mark.parametrize("shift", [0, 1])
def test_out_may_overlap_the_input(shift):
    space = np.linspace(-3, 3, 1001)
    want = huber(space[:1000])[0]
    function("huber", "native")(space[:1000], out=space[shift : 1000 + shift])
    np.testing.assert_array_equal(space[shift : 1000 + shift], want)


@pytest.mark.parametrize("out", [np.empty(3), np.empty(4, int), [0.0] * 4, (np.empty(4),) * 2])
def test_a_wrong_out_is_refused(out):
    with pytest.raises(ValueError, match=r"writable float array of shape \(4,\)"):
        function("huber", "native")(np.ones(4), out=out)


def test_native_loops_write_nothing_past_the_end():
    f = function("huber", "native")
    for size in range(70):
        space = np.full(size + 64, 7.0)
        f(np.zeros(size), out=space[:size])
        assert not space[:size].any() and (space[size:] == 7).all()


def test_threads_may_call_at_once():
    f, inputs = function("huber", "native"), [np.linspace(-k, k, 100_003) for k in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, results in zip(inputs, pool.map(f.evaluate, inputs), strict=True):
            np.testing.assert_array_equal(results, huber(x))


@pytest.mark.parametrize("position", range(3))
def test_out_may_be_the_weight(position):
    library("native")
    f, x = symloss.lambdify("huber", "native", form="prediction"), np.array([0.5, 3])
    out = tuple(np.full(2, 2.0) for _ in range(3))
    f.evaluate(0.0, x, weight=out[position], out=out)
    np.testing.assert_array_equal(out, 2 * np.array(huber(x)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_weight_of_zero_masks_any_loss(backend):
    library(backend)
    f = symloss.lambdify("r^2/2", backend, form="prediction")
    results = f.evaluate(0.0, [1, np.inf, np.nan], weight=[1, 0, 0], reduction="mean")
    for got, want in zip(results, [0.5, [1, 0, 0], [1, 0, 0]], strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)
    assert f(0.0, np.inf, weight=0) == 0


@pytest.mark.filterwarnings("error")
def test_reductions_raise_no_warning():
    f, large = symloss.lambdify("huber", form="prediction"), np.full(4, 3e38, np.float32)
    assert np.isnan(f.evaluate([0, 0], [1, 2], weight=[0, 0], reduction="mean")[0])
    assert np.isnan(f.evaluate([], [], weight=[], reduction="mean")[0])
    assert f(0.0, large, reduction="mean") == large[0]
    assert f(0.0, large, reduction="sum") == np.inf


@pytest.mark.slow
def test_a_loss_of_many_pieces():
    x = np.linspace(-1, 251, 37) + 0.01
    f = symloss.lambdify("+".join(f"abs(r-{i})" for i in range(250)))
    offsets = x[:, None] - np.arange(250)
    np.testing.assert_allclose(f(x), np.abs(offsets).sum(1), rtol=1e-14)
    np.testing.assert_array_equal(f.evaluate(x)[1], np.sign(offsets).sum(1))
