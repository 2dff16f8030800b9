"""Entrywise losses of several variables and data, on every target."""

import ctypes

import numpy as np
import pytest
from export.reference import BACKENDS, library
from export.test_source import compiled

import symloss
from symloss.export import source

GAUSSIAN = symloss.loss("(y - mu)^2/(2*s^2) + log(s)", var="mu, s; y", domain="s > 0")
MU, S, Y = np.array([[0.5, -1, 2], [1, 0.5, 3], [0, 1, -4]])
R = MU - Y
VALUE, GRADIENT = R**2 / (2 * S**2) + np.log(S), np.array([R / S**2, 1 / S - R**2 / S**3])
HESSIAN = np.array([[S**-2, -2 * R / S**3], [-2 * R / S**3, 3 * R**2 / S**4 - S**-2]])
on_all = pytest.mark.parametrize("backend", BACKENDS)


def function(backend):
    library(backend)
    return symloss.lambdify(GAUSSIAN, backend)


def same(got, want):
    if isinstance(got, tuple | list):
        for part, wanted in zip(got, want, strict=True):
            same(part, wanted)
    else:
        np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-15, strict=True)


@on_all
def test_each_function_has_a_part_for_each_variable(backend):
    f = function(backend)
    same(f.evaluate(MU, y=Y, s=S), (VALUE, GRADIENT, HESSIAN))
    same(f.derivatives(MU, S, Y), (GRADIENT, (HESSIAN[0, 0], HESSIAN[1, 1])))
    same(f.hvp(MU, S, Y, (Y, MU)), HESSIAN[:, 0] * Y + HESSIAN[:, 1] * MU)


@on_all
def test_a_shared_variable_has_its_reduced_derivatives_summed(backend):
    f, weight = function(backend), np.array([1.0, 0, 3])
    each = np.array(symloss.lambdify(GAUSSIAN).gradient(MU, 2.0, Y)) * weight / 4
    same(f.gradient(MU, 2.0, Y, weight=weight, reduction="mean"), (each[0], each[1].sum()))


@on_all
def test_outside_the_domain_every_result_is_nan(backend):
    value, gradient, hessian = function(backend).evaluate(MU, -S, Y)
    assert all(np.isnan(np.asarray(x)).all() for x in (value, *gradient, *hessian[0], *hessian[1]))


@on_all
def test_a_column_never_meets_a_row(backend):
    with pytest.raises(
        ValueError, match=r"y has a batch of shape \(3,\), but s has one of \(3, 1\)"
    ):
        function(backend)(0.0, S[:, None], Y)


def test_autodiff_in_pytorch_reaches_the_data_too():
    torch, f = library("torch"), function("torch")
    inputs = [torch.tensor(x, requires_grad=True) for x in (MU, S[:1], Y)]
    assert torch.autograd.gradcheck(f, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, inputs)


def test_autodiff_in_jax():
    jax, f = library("jax"), function("jax")
    same(jax.vmap(jax.hessian(f, (0, 1)))(MU, S, Y), HESSIAN)
    same(jax.vmap(jax.grad(f, 2))(MU, S, Y), -GRADIENT[0])


def test_c_fills_arrays(tmp_path):
    code = compiled(source(GAUSSIAN, "c"), tmp_path)
    results = np.empty(3), np.empty((3, 2)), np.empty((3, 2, 2))
    code.loss_evaluate(ctypes.c_size_t(3), *(a.ctypes for a in (MU, S, Y, *results)))
    same(results, (VALUE, GRADIENT.T, HESSIAN.T))
    code.loss_gradient(*map(ctypes.c_double, (MU[1], S[1], Y[1])), (gradient := np.empty(2)).ctypes)
    same(gradient, GRADIENT[:, 1])


@on_all
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_label_cancels_the_pole_of_a_saturated_probability(backend, dtype):
    library(backend)
    f = symloss.lambdify("-y*log(f) - (1 - y)*log(1 - f)", backend)
    found = f.evaluate(np.array([0, 1, 1], dtype), np.array([0, 1, 0], dtype))
    np.testing.assert_array_equal(found, [[0, 0, np.inf], [1, -1, -np.inf], [1, 1, np.inf]])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The code for")
@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_what_float32_would_miss_is_computed_in_float64(backend):
    library(backend)
    barron = "(2 + a)/a*(1 - (1 + r^2/(s^2*(2 + a)))^(-a/2))"
    f = symloss.lambdify(symloss.loss(barron, var="r, s, a", domain="s > 0, a > 0"), backend)
    by_shape = np.asarray(f.gradient(*np.float32([[-0.884313], [12.245543], [21.131504]]))[2])
    assert by_shape.dtype == np.float32
    np.testing.assert_allclose(by_shape, -1.10205e-11, rtol=1e-4)
