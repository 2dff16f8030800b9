"""Targets and arguments of every magnitude, where ordinary floats overflow on the way."""

import ctypes
import math

import numpy as np
import pytest
from export.reference import BACKENDS, assert_accurate, evaluate, library
from export.test_source import compiled

import symloss
from symloss.export import source
from symloss.export.expr import call, horner, named
from symloss.export.functions import spelled_out, spellings
from symloss.export.stabilise.floats import DOUBLE, Floats
from symloss.export.stabilise.wide import widened

pytestmark = pytest.mark.filterwarnings("error")
X = named("x")


def extreme_sizes(dtype):
    return [float(dtype(10.0 ** (share * np.finfo(dtype).maxexp))) for share in (-0.25, 0.1, 0.25)]


def check(loss, name, backend, dtype, value, x):
    with np.errstate(over="ignore"):
        x = np.array(x).astype(dtype)
    x = x[np.isfinite(x) & (np.abs(x) > np.finfo(dtype).tiny)]
    if name == "y":
        results = evaluate(loss, backend, np.full_like(x, value), x)
    else:
        results = evaluate(loss, backend, x, arguments=[name], **{name: value})
    assert_accurate(loss, x, results, **{name: value})


@pytest.mark.parametrize(
    ("loss", "name", "backend"),
    [
        *(("cauchy", "c", backend) for backend in BACKENDS),
        *(("log(f/y)^2", "y", backend) for backend in BACKENDS),
        ("r^2/(r^2 + c^2)", "c", "numpy"),
        ("sqrt(r^2 + c^2)", "c", "numpy"),
        ("welsch", "c", "numpy"),
        ("(abs(r)/c)^1.3", "c", "numpy"),
        ("softplus(a*z)/a", "a", "numpy"),
        ("y*log(y/f) - y + f", "y", "numpy"),
    ],
)
def test_a_scale_may_have_any_size(loss, name, backend):
    for dtype in (np.float64, np.float32):
        sizes = extreme_sizes(dtype)
        for value in sizes:
            check(loss, name, backend, dtype, value, [*(0.3 * s for s in sizes), 2.5, 7 * value])


@pytest.mark.parametrize("m", [-5000.0, -0.5, 5000.0, 2.0**70])
def test_exponentials_of_an_argument_do_not_overflow(m):
    loss = symloss.loss("log(exp(z) + exp(m))", assume="m real")
    for dtype in (np.float64, np.float32):
        check(loss, "m", "numpy", dtype, m, [-7000, -3, 1e-4, 800, m - 20, m + 1, 2 * m])


@pytest.mark.parametrize(
    ("loss", "name", "value", "x"),
    [
        ("abs(r)^q", "q", 6.0, 1.3e7),
        ("abs(r)^q", "q", 3.625, 7e-14),
        ("abs(r)^q", "q", 5.625, 4e-9),
        ("log(1 + a*exp(-z))", "a", 2.0**-115, -27.5),
    ],
)
def test_a_lone_input_between_the_measured_points(loss, name, value, x):
    check(loss, name, "numpy", np.float32, value, [x])


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        ("f/y - log(f/y) - 1", 0.875),
        ("(log(1 + f) - log(1 + y))^2", 1e199),
        (symloss.loss("y*log(y/f) + (1 - y)*log((1 - y)/(1 - f))", assume="0 <= y <= 1"), 0.8125),
    ],
)
def test_logarithms_do_not_cancel_near_the_target(loss, y):
    check(loss, "y", "numpy", np.float64, y, [y * (1 + gap) for gap in (-1e-3, 1e-3, 1e-7, 0.1)])


@pytest.mark.parametrize("assume", [(), "y >= 0"])
def test_ordinary_data_takes_no_wide_arithmetic(assume, monkeypatch):
    f = symloss.lambdify(symloss.loss("y*log(y/f) - y + f", assume=assume))
    monkeypatch.delitem(f.value.__globals__, "_ldexp")
    y = np.array([0 if assume else 1, 3, 5e4])
    np.testing.assert_allclose(f.gradient(y, 2.0), 1 - y / 2)
    np.testing.assert_allclose(f.evaluate(y, 2.0)[2], y / 4)


def test_one_extreme_element_leaves_the_others_right_under_jax_transforms():
    jax = library("jax")
    f = symloss.lambdify("cauchy", "jax", arguments=["c"])
    slope = jax.jit(jax.vmap(jax.grad(lambda r, c: f(r, c=c))))
    np.testing.assert_allclose(slope(np.array([1e-200, 1]), np.array([1e200, 1])), [1e-200, 0.5])


def test_c_takes_an_argument_of_any_size(tmp_path):
    code = compiled(source("cauchy", "c", arguments=["c"]), tmp_path)
    value = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)(("cauchy_value", code))
    assert value(3, 1e200) == pytest.approx(4.5, rel=1e-14)


@pytest.mark.parametrize(
    "expr",
    [
        *(spelled_out(call(name, X), "native") for name in spellings("c")),
        call("power", X, 2.3),
        call("power", call("exp", X), X),
        call("log", call("exp", X) + 1e-30 * X),
        call("clip", X, -0.2, 3),
        horner(X, [1, -2, 0.5, 3]),
    ],
    ids=repr,
)
def test_wide_arithmetic_agrees_where_floats_suffice(expr):
    x = [-math.inf, -50, -0.7, -1e-30, 0, 1e-20, 0.3, 1, 6, 45, 1e20, math.nan]
    floats = Floats({X: x}, DOUBLE)
    plain = floats.value(expr)
    known = np.isfinite(plain) & (plain != 0) & ((floats.value(X) > 0) | (expr.op != "power"))
    np.testing.assert_allclose(floats.value(widened(expr))[known], plain[known], rtol=1e-12)


@pytest.mark.parametrize(
    ("expr", "x", "want"),
    [
        (call("sqrt", X * X + X * X), 1e300, 2**0.5 * 1e300),
        (call("log", call("cosh", X)), -5000, 5000 - math.log(2)),
        (call("sinh", X) / call("expm1", X), 5000, 0.5),
        (call("erf", X * X) / X, 1e-200, 2e-200 / math.pi**0.5),
        (call("arcsinh", X * X), 1e200, math.log(2) + 400 * math.log(10)),
        (call("erfcx", X * X) * X, 1e200, 1e-200 / math.pi**0.5),
        (call("log", call("erfc", X)), 1e9, -1e18),
    ],
)
def test_wide_arithmetic_overflows_only_at_the_end(expr, x, want):
    np.testing.assert_allclose(
        Floats({X: [x]}, DOUBLE).value(widened(spelled_out(expr, "native"))), want, rtol=1e-14
    )
