"""Every function's exported code, and what its `Primitive` claims, against Arb."""

import ctypes

import numpy as np
import pytest
from export.reference import BACKENDS, assert_accurate, evaluate, points
from export.test_source import compiled
from flint import arb

import symloss
from symloss.algebra.balls import precision
from symloss.export import source
from symloss.export.expr import named
from symloss.export.functions import PRIMITIVES
from symloss.export.stabilise import series
from symloss.export.stabilise.floats import DOUBLE, Floats
from symloss.export.stabilise.lowering import Lowering
from symloss.export.stabilise.signs import Signs
from symloss.functions import FUNCTIONS
from symloss.terms import symbol

pytestmark = pytest.mark.filterwarnings("error")

FORMULAS = [f"{name}(x)" for name, function in FUNCTIONS.items() if function.has_own_name]
FORMULAS.remove("tan(x)")  # It has poles.
FORMULAS += [
    "polygamma(2, x)",
    "log(i0(x))",
    "log_normal_cdf(x)",
    "log1mexp(1 + x^2)",
    "tan(tanh(x))",
]
X = symbol("x")
POINTS = np.array([-12, -2.5, -0.8, -0.3, -0.01, 0.02, 0.2, 0.45, 0.9, 1.3, 1.9, 4, 9, 20])
WITH_ENCLOSURES = [name for name, primitive in PRIMITIVES.items() if primitive.enclosure]


def moderate(formula, dtype):
    x = points(formula, dtype, count=12)
    return x[np.abs(x) < 1e6]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(
    "backend", ["numpy", *(pytest.param(name, marks=pytest.mark.slow) for name in BACKENDS[1:])]
)
def test_each_function_is_accurate_in_python(formula, backend):
    for dtype in (np.float64, np.float32):
        x = moderate(formula, dtype)
        assert_accurate(formula, x, evaluate(formula, backend, x))


@pytest.mark.slow
@pytest.mark.parametrize("formula", FORMULAS)
def test_each_function_is_accurate_in_c(formula, tmp_path):
    code, x = compiled(source(symloss.loss(formula), "c"), tmp_path), moderate(formula, np.float64)
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    orders = (signature((f"loss_{order}", code)) for order in ("value", "gradient", "hessian"))
    assert_accurate(formula, x, [np.array([order(at) for at in x]) for order in orders])


def computed(expr_or_term, x):
    lower = Lowering(Signs({}, frozenset()))
    is_region = isinstance(expr_or_term, tuple)
    expr = lower.condition(expr_or_term) if is_region else lower(expr_or_term)
    return Floats({named("x"): x}, DOUBLE).value(expr)


def true_values(name, x):
    with precision(400):
        return np.array([float(PRIMITIVES[name].enclosure(arb(at))) for at in x.tolist()])


def inside(name):
    lo, hi = (-0.5, np.inf) if name == "log_factorial" else PRIMITIVES[name].domain
    return POINTS[(lo < POINTS) & (hi > POINTS)]


@pytest.mark.parametrize("name", WITH_ENCLOSURES)
def test_identities_hold_in_their_regions(name):
    primitive, x = PRIMITIVES[name], inside(name)
    np.testing.assert_allclose(computed(primitive(X.term), x), true_values(name, x), 1e-12)
    for identity in primitive.identities(X.term):
        there = x[computed(identity.region, x)] if identity.region else x
        np.testing.assert_allclose(computed(identity.term, there), true_values(name, there), 1e-9)
    if primitive.logarithm:
        logarithm = computed(primitive.logarithm(X.term), x)
        np.testing.assert_allclose(np.exp(logarithm), true_values(name, x), 1e-12)
    if primitive.in_exponentials:
        found = computed(primitive.in_exponentials(X.term), x)
        np.testing.assert_allclose(found, true_values(name, x), 1e-12)


@pytest.mark.parametrize("name", [name for name in WITH_ENCLOSURES if PRIMITIVES[name].small_step])
def test_differences_match_the_function(name):
    primitive, x, step = PRIMITIVES[name], inside(name), 2.0**-20
    rise = true_values(name, x + step) - true_values(name, x - step)
    tolerance = {"rtol": 1e-6, "atol": 1e-15 * np.abs(true_values(name, x)).max()}
    np.testing.assert_allclose(
        2 * step * computed(primitive.derivative(X.term), x), rise, **tolerance
    )
    if primitive.difference:
        h = X.term**0 / 2**20
        np.testing.assert_allclose(
            computed(primitive.difference(X.term - h, 2 * h), x), rise, **tolerance
        )


@pytest.mark.parametrize("name", [name for name in WITH_ENCLOSURES if PRIMITIVES[name].radius])
def test_series_are_exact_within_their_radius(name):
    for order in (2, 4):
        x = series.radius(name, order) * np.array([-0.99, -0.3, 0.1, 0.99])
        found = computed(series.expanded(name, X.term, order), x)
        np.testing.assert_allclose(found, true_values(name, x), 1e-14)
