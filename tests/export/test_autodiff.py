"""PyTorch's and JAX's own differentiation must give the derived gradient and Hessian."""

import numpy as np
import pytest
from export.reference import library

import symloss

# Autodiff of the formula is wrong at 0, cancels at 40 and overflows at -800.
LOSS, X = "max(-z, 0) + log(1 + exp(-abs(z)))", np.array([0, 40, -40, -800, 1.5])
VALUE, GRADIENT, HESSIAN = symloss.lambdify(LOSS).evaluate(X)


def same(got, want):
    np.testing.assert_allclose(got.detach() if hasattr(got, "detach") else got, want, rtol=1e-13)


@pytest.fixture
def torch():
    return library("torch")


@pytest.fixture
def jax():
    return library("jax")


def test_backward_and_double_backward(torch):
    f, x = symloss.lambdify(LOSS, "torch"), torch.tensor(X, requires_grad=True)
    (3 * f(x)).sum().backward()
    same(x.grad, 3 * GRADIENT)
    (gradient,) = torch.autograd.grad(f(x).sum(), x, create_graph=True)
    (hessian,) = torch.autograd.grad(gradient.sum(), x, create_graph=True)
    same(hessian, HESSIAN)
    with pytest.raises(NotImplementedError, match="third derivative"):
        hessian.sum().backward()


@pytest.mark.slow
def test_a_long_tensor_is_taken_in_blocks(torch):
    f, x = symloss.lambdify(LOSS, "torch"), torch.tensor(X).repeat(60_001, 1).T.requires_grad_()
    (value := f(x)).sum().backward()
    same(value[:, -1], VALUE)
    same(x.grad[:, 30_000], GRADIENT)


def test_functional_transforms(torch):
    f, x, func = symloss.lambdify(LOSS, "torch"), torch.tensor(X), torch.func
    same(func.vmap(f)(x), VALUE)
    same(func.vmap(func.grad(f))(x), GRADIENT)
    same(func.vmap(func.grad(func.grad(f)))(x), HESSIAN)
    same(func.hessian(lambda x: f(x).sum())(x), np.diag(HESSIAN))


def test_transforms_may_close_over_a_trained_tensor(torch):
    f = symloss.lambdify(LOSS, "torch", form="prediction")
    x, weights = torch.tensor(X, requires_grad=True), torch.tensor([1.0, 3.0]).double()
    means = torch.func.vmap(lambda w: f(1.0, x, weight=w, reduction="mean"))(weights)
    same(means, [VALUE.mean()] * 2)
    same(torch.autograd.grad(means[1], x)[0], GRADIENT / 5)


def test_forward_mode_records_no_graph_where_none_is_wanted(torch):
    f, x = symloss.lambdify(LOSS, "torch"), torch.tensor(X, requires_grad=True)
    with torch.no_grad():
        _, tangent = torch.func.jvp(f, (x,), (torch.ones_like(x),))
    same(tangent, GRADIENT)
    assert not tangent.requires_grad


def test_vmap_lines_up_inputs_of_different_ranks(torch):
    f = symloss.lambdify("huber", "torch", arguments=["delta"])
    x, deltas = torch.tensor(X), torch.tensor([0.5, 2.0], dtype=torch.float64)
    same(torch.func.vmap(lambda d: f(x, delta=d))(deltas), f(x, delta=deltas[:, None]))


@pytest.mark.slow
def test_torch_compile_takes_one_graph(torch):
    f = symloss.lambdify(LOSS, "torch", form="prediction")
    step = torch.compile(lambda y, x: f(y, x, reduction="sum"), fullgraph=True, backend="aot_eager")
    x = torch.tensor(X, requires_grad=True)
    (total := step(torch.ones(5), x)).backward()
    same(total, VALUE.sum())
    same(x.grad, GRADIENT)


@pytest.mark.slow
def test_torch_compile_without_gradients(torch):
    f = symloss.lambdify(LOSS, "torch", form="prediction")
    compiled = torch.compile(f.evaluate, fullgraph=True, backend="eager")
    same(torch.stack(compiled(torch.ones(5), torch.tensor(X))), [VALUE, GRADIENT, HESSIAN])


@pytest.mark.slow
def test_torch_compile_of_a_functional_gradient(torch):
    gradient = torch.func.vmap(torch.func.grad(symloss.lambdify(LOSS, "torch")))
    same(torch.compile(gradient, fullgraph=True, backend="aot_eager")(torch.tensor(X)), GRADIENT)


def test_results_stay_on_the_device_and_in_the_type(torch):
    f = symloss.lambdify("huber", "torch", form="prediction", arguments=["delta"])
    x = torch.empty(3, 2, device="meta", dtype=torch.bfloat16)
    for result in f.evaluate(1.0, x, delta=2):
        assert (result.device, result.dtype, result.shape) == (x.device, x.dtype, x.shape)


@pytest.mark.parametrize(("loss", "name"), [("cauchy", "c"), ("huber", "delta")])
@pytest.mark.slow
def test_torch_differentiates_in_every_input(loss, name, torch):
    f = symloss.lambdify(loss, "torch", form="prediction", arguments=[name])
    values = ([0.5, 2.0, 1.0], [[0.3, -1.2, 4.0], [1.0, 0.1, 0.6]], 1.4)
    inputs = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in values]

    def call(target, prediction, parameter):
        return f(target, prediction, **{name: parameter})

    assert torch.autograd.gradcheck(call, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, inputs)


def test_jax_transforms(jax):
    f = symloss.lambdify(LOSS, "jax")
    same(jax.jit(f)(X), VALUE)
    same(jax.jit(jax.vmap(jax.grad(f)))(X), GRADIENT)
    same(jax.vmap(jax.grad(jax.grad(f)))(X), HESSIAN)
    same(jax.hessian(lambda x: f(x).sum())(X), np.diag(HESSIAN))
    with pytest.raises(NotImplementedError, match="third derivative"):
        jax.grad(f.hessian)(1.0)


@pytest.mark.slow
def test_jax_differentiates_in_every_input(jax):
    f = symloss.lambdify("cauchy", "jax", form="prediction", arguments=["c"])

    def ours(v):
        return f(v[0], v[1:3], c=v[3], reduction="sum")

    def typed(v):
        return (v[3] ** 2 / 2 * jax.numpy.log1p(((v[1:3] - v[0]) / v[3]) ** 2)).sum()

    at = np.array([0.5, 2.0, -1.0, 1.4])
    same(jax.grad(ours)(at), jax.grad(typed)(at))
    np.testing.assert_allclose(jax.hessian(ours)(at), jax.jit(jax.hessian(typed))(at), atol=1e-14)


def test_forward_mode_nests(torch):
    f, x, func = symloss.lambdify(LOSS, "torch"), torch.tensor(X), torch.func
    same(func.jacfwd(func.jacfwd(lambda x: f(x).sum()))(x), np.diag(HESSIAN))
    same(func.jacfwd(func.jacfwd(lambda x: func.vmap(f)(x).sum()))(x), np.diag(HESSIAN))
    with pytest.raises(NotImplementedError, match="third derivative"):
        func.jacfwd(func.jacfwd(func.jacfwd(f)))(x[0])


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
def test_a_tangent_of_zero_still_has_a_derivative(outer, torch):
    f, func = symloss.lambdify(LOSS, "torch"), torch.func
    second = getattr(func, outer)(func.jacfwd(lambda x: f(x * x)))
    same(second(torch.tensor(X[0])), 2 * GRADIENT[0])


def test_a_list_takes_the_type_of_the_tensors(torch):
    f = symloss.lambdify("huber", "torch", form="prediction", arguments=["delta"])
    x = torch.tensor([3.0], dtype=torch.float64)
    same(f([0.1], x, delta=[0.1]), 0.285)
    same(f([0.1], x, delta=[0.1], weight=[0.1], reduction="mean"), 0.285)
    assert f([0.1], x.half()).dtype == torch.float16


def test_a_weight_of_zero_still_has_a_derivative(torch, jax):
    f = symloss.lambdify(LOSS, "torch", form="prediction")
    total = torch.func.grad(lambda w: f(1.0, torch.tensor(X), weight=w, reduction="sum"))
    same(total(torch.zeros(5, dtype=torch.float64)), VALUE)
    g = symloss.lambdify(LOSS, "jax", form="prediction")
    same(jax.grad(lambda w: g(1.0, X, weight=w, reduction="sum"))(np.zeros(5)), VALUE)


def test_jax_needs_no_float64_for_a_scale_beyond_float32(jax):
    f = symloss.lambdify("log(1+(r/1e30)^2)", "jax")
    with jax.enable_x64(False):
        np.testing.assert_allclose(f(np.float32([1e30, 1e36])), np.log([2, 1e12]), rtol=1e-6)


def test_jax_asks_for_float64_where_float32_cannot_serve(jax):
    f, x = symloss.lambdify("1 if r < 1e-50 else 2", "jax"), np.float32(0)
    assert f(x) == 1
    with jax.enable_x64(False), pytest.raises(TypeError, match="jax_enable_x64"):
        f(x)
