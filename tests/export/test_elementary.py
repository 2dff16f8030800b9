"""The compiled targets' own elementary functions, against NumPy's."""

import numpy as np
import pytest
from export.reference import library

pytest.importorskip("numba")

from symloss.export.runtime import elementary, native_kernels
from symloss.export.runtime.kernels import _Kernel

SPECIAL = [0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]


def inputs(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = 2.0 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 0.01, 20_000)
    moderate = [rng.uniform(-scale, scale, 20_000) for scale in (1, 10, 0.72 * info.maxexp)]
    return np.concatenate([SPECIAL, sizes, -sizes, *moderate]).astype(dtype)


def on_lanes(function, *arrays):
    return native_kernels._run(_Kernel(((),), function), arrays)[0]


def assert_within_two_ulps(got, want):
    """`want` is in the widest type there is. Results that underflow may be flushed to zero."""
    rounded, tiny = want.astype(got.dtype), np.finfo(got.dtype).tiny
    slack = 2.5 + (want.dtype.itemsize == got.dtype.itemsize)  # Rounding `want` takes a half.
    close = np.abs(got - want) <= np.maximum(slack * np.spacing(np.abs(rounded)), 3 * tiny)
    assert np.all(close | (got == rounded) | (np.isnan(got) & np.isnan(want)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "sin", "cos", "arctan"])
@pytest.mark.slow
def test_functions_are_good_to_two_ulps(name, dtype):
    x = inputs(dtype)
    got = on_lanes(getattr(elementary, name), x)
    with np.errstate(all="ignore"):
        assert_within_two_ulps(got, getattr(np, name)(x.astype(np.longdouble)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [0.0, 0.1, 0.9, -0.45, -1.9])
@pytest.mark.slow
def test_powers_are_good_to_two_ulps(exponent, dtype):
    x, exponent = np.abs(inputs(dtype)), float(dtype(exponent))
    got = on_lanes(elementary.power, x, np.array(exponent, dtype))
    with np.errstate(all="ignore"):
        assert_within_two_ulps(got, x.astype(np.longdouble) ** exponent)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["log", "log1p"])
@pytest.mark.slow
def test_logarithms_on_jax_are_good_to_two_ulps(name, dtype):
    jax, x = library("jax"), inputs(dtype)
    from symloss.export.runtime import jax_kernels

    x = x[~(np.abs(x) < np.finfo(dtype).tiny) | (x == 0)]  # XLA reads subnormal numbers as zero.
    got = np.asarray(jax.jit(getattr(jax_kernels, f"_{name}"))(x))
    with np.errstate(all="ignore"):
        assert_within_two_ulps(got, getattr(np, name)(x.astype(np.longdouble)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_expm1_on_jax_is_as_good_as_its_exponential(dtype):
    jax, x, info = library("jax"), inputs(dtype), np.finfo(dtype)
    from symloss.export.runtime import jax_kernels

    with np.errstate(all="ignore"):
        want = np.expm1(x)
    np.testing.assert_allclose(jax.jit(jax_kernels._expm1)(x), want, 8 * info.eps, info.tiny)


@pytest.mark.parametrize("name", ["_horner", "_by_powers"])
@pytest.mark.parametrize("coefficients", [(0.5, -2.0, 3.0, 1.0), (1e-12, 0.0, -4.0, 0.0, 2.0, 9.0)])
def test_polynomials_in_pytorch(name, coefficients):
    torch, x = library("torch"), np.linspace(-1, 1, 21)
    from symloss.export.runtime import torch_kernels

    found = getattr(torch_kernels, name)(torch.tensor(x), coefficients)
    np.testing.assert_allclose(found, np.polyval(coefficients, x), rtol=0, atol=1e-14)
