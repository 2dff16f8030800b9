"""Generated code keeps the rules of the library that it runs in."""

import os
import subprocess
import sys

import numpy as np
import pytest
from export.reference import library

import symloss

X = np.array([0.3, -1.2, 40.0, 2.0, -0.5, 7.0])
Y = np.linspace(-1, 1, 6)
VALUE, GRADIENT, HESSIAN = symloss.lambdify("log_cosh").evaluate(X - Y)


def same(got, want):
    np.testing.assert_allclose(got.detach() if hasattr(got, "detach") else got, want, rtol=1e-12)


def run(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def log_cosh(backend):
    library(backend)
    return symloss.lambdify("log_cosh", backend, form="prediction")


@pytest.fixture
def torch():
    return library("torch")


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_masked_entry_stays_masked_and_has_no_weight(backend):
    f, x = log_cosh(backend), np.ma.masked_greater(X, 10)
    for got, want in zip(f.evaluate(Y, x), (VALUE, GRADIENT, HESSIAN), strict=True):
        np.testing.assert_array_equal(got.mask, x.mask)
        same(got.compressed(), want[~x.mask])
    same(f(Y, x, reduction="mean"), VALUE[~x.mask].mean())
    same(f(Y, X, weight=x * 0 + 2, reduction="sum"), 2 * VALUE[~x.mask].sum())
    assert f(Y, np.stack([X, X]), weight=x).count() == 10


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"reduction": "mean"}, {"reduction": "sum", "weight": 2}])
def test_a_compiled_loss_takes_any_batch(options, torch):
    torch.compiler.reset()
    f = log_cosh("torch")
    step = torch.compile(lambda *a: f(*a, **options), fullgraph=True, backend="aot_eager")
    for rows in (6, 5, 3):
        y, x = torch.tensor(Y[:rows]), torch.tensor(X[:rows], requires_grad=True)
        step(y, x).sum().backward()
        same(x.grad, f.gradient(y, x.detach(), **options))


@pytest.mark.slow
@pytest.mark.parametrize("strict", [False, True])
def test_torch_export_takes_any_batch(strict, torch):
    criterion, rows = symloss.module("logistic"), {0: torch.export.Dim("rows")}
    x, y = torch.tensor(X - 2, requires_grad=True), torch.ones(6, dtype=torch.float64)
    examples = x[:4].detach().clone(), y[:4].clone()
    program = torch.export.export(criterion, examples, dynamic_shapes=(rows, rows), strict=strict)
    (value := program.module()(x, y)).backward()  # Autodiff of the stable form is wrong at 0.
    same(value, np.logaddexp(0, 2 - X).mean())
    same(x.grad, -1 / (1 + np.exp(X - 2)) / 6)


def test_a_tracer_of_real_tensors_sees_every_operation(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    f, y = log_cosh("torch"), torch.tensor(Y)

    def step(x):
        return torch.autograd.grad(f(y, x, reduction="mean"), x)[0]

    traced = make_fx(step)(torch.zeros(6, dtype=torch.float64, requires_grad=True))
    same(traced(torch.tensor(X)), GRADIENT / 6)


def test_forward_mode_beside_a_trained_tensor(torch):
    f, x = log_cosh("torch"), torch.tensor(X, requires_grad=True)
    dual = torch.autograd.forward_ad
    with dual.dual_level():
        found = f(torch.tensor(Y), dual.make_dual(x, torch.ones_like(x)))
        same(dual.unpack_dual(found).tangent, GRADIENT)


def test_a_batch_of_backward_passes(torch):
    f, y = log_cosh("torch"), torch.tensor(Y)
    jacobian = torch.autograd.functional.jacobian(
        lambda x: f(y, x), torch.tensor(X), vectorize=True
    )
    same(jacobian, np.diag(GRADIENT))


def test_the_ranges_of_tensors_are_tested_in_one_read(torch):
    from symloss.export.runtime.torch_kernels import _all_within

    for entries, are_inside in ([0.5, -1], True), ([0.5, 2], False), ([0.5, np.nan], False):
        assert (
            _all_within([(torch.ones(()), 0, np.inf), (torch.tensor(entries), -1, 1)]) == are_inside
        )


def test_checkpointing(torch):
    from torch.utils.checkpoint import checkpoint

    x = torch.tensor(X, requires_grad=True)
    checkpoint(log_cosh("torch"), torch.tensor(Y), x, use_reentrant=False).sum().backward()
    same(x.grad, GRADIENT)


@pytest.mark.parametrize("is_standalone", [False, True])
def test_training_takes_any_layout_and_masks_what_has_no_weight(is_standalone, torch):
    f = log_cosh("torch")
    if is_standalone:  # Without the compiled loops.
        exec(f.source, scope := {})
        f = scope["value"]
    x = torch.tensor(np.stack([X, X, np.full(6, np.nan)], 1), requires_grad=True)
    y = torch.tensor(Y, requires_grad=True)
    f(y, x.T, weight=torch.tensor([[1.0], [2], [0]]), reduction="sum").backward()
    same(x.grad, np.outer(GRADIENT, [1, 2, 0]))
    same(y.grad, -3 * GRADIENT)
    for shape in [(), (0,), (2, 0)]:
        x = torch.ones(shape, requires_grad=True)
        f(0.0, x).sum().backward()
        assert x.grad.shape == shape


def test_xla_does_not_regroup_quotients():
    jax = library("jax")
    f = symloss.lambdify(symloss.loss("u/v", var="u, v", domain="v > 0"), "jax")
    assert jax.jit(f.gradient)(*np.float32([1e30, 1e25]))[1] == pytest.approx(
        -1e-20, abs=0, rel=1e-6
    )


def test_jax_masks_the_gradient_of_what_has_no_weight():
    jax, f = library("jax"), log_cosh("jax")
    x, weight = np.append(X, np.nan), np.append(np.ones(6), 0)
    found = jax.grad(lambda x: f(np.append(Y, 0), x, weight=weight, reduction="sum"))(x)
    same(found, np.append(GRADIENT, 0))


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_a_sum_of_sixteen_bits_is_float32(backend):
    f, xp = log_cosh(backend), library(backend)
    xp = xp.numpy if backend == "jax" else xp
    total = f(0.0, xp.full((1000,), 1000, dtype=xp.float16), reduction="sum")
    assert total.dtype == xp.float32 and float(total) == pytest.approx(1000 * (1000 - np.log(2)))


@pytest.mark.slow
def test_jax_with_explicit_sharding_and_strict_promotion():
    library("jax")
    code = """
import jax, numpy as np, symloss
from jax.sharding import AxisType, PartitionSpec
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.set_mesh(jax.make_mesh((2,), ("rows",), axis_types=(AxisType.Explicit,)))
plain = np.linspace(0.1, 3, 8, dtype=np.float32)
x = jax.device_put(plain, PartitionSpec("rows"))
for loss in ("log_cosh", "r^2", "hinge", "poisson", "cauchy", "sin(r)^2/(1 + r^4)", "erfc(r)"):
    f, g = (symloss.lambdify(loss, each, form="prediction") for each in ("jax", "numpy"))
    for got, want in zip(f.evaluate(1.0, x), g.evaluate(1.0, plain)):
        assert got.sharding == x.sharding and np.allclose(got, want, 1e-5)
    slope = jax.jit(jax.grad(lambda x, w: f(1.0, x, weight=w, reduction="mean")))(x, x)
    assert np.allclose(slope, g.gradient(1.0, plain, weight=plain, reduction="mean"), 1e-5)
"""
    run(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")


@pytest.mark.slow
def test_two_native_losses_in_two_threads():
    library("native")
    code = """
import concurrent.futures, numpy, symloss
x, fs = numpy.ones(1 << 18), [symloss.lambdify(name, "native") for name in ("huber", "log_cosh")]
list(concurrent.futures.ThreadPoolExecutor(2).map(lambda f: [f(x) for _ in range(200)], fs))
"""
    run(code, NUMBA_THREADING_LAYER="workqueue", NUMBA_NUM_THREADS="2")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_new_native_loss_after_a_fork():
    library("native")
    code = """
import os, numpy, symloss
x = numpy.ones(1 << 18)
symloss.lambdify("huber", "native")(x)
if child := os.fork():
    raise SystemExit(os.waitpid(child, 0)[1] != 0)
os._exit(int(symloss.lambdify("r^4", "native")(x).sum() != x.size))
"""
    run(code, NUMBA_NUM_THREADS="2")
