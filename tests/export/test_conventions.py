"""Joints, ends, infinities and NaN, on every back end."""

import numpy as np
import pytest
from export.reference import BACKENDS, evaluate
from numpy import inf, log, nan

import symloss

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("backend", BACKENDS)]

NOTHING = (nan, nan, nan)
CASES = {
    "abs(r)": {0: (0, 0, 0), -inf: (inf, -1, 0), nan: NOTHING},
    "hinge": {1: (0, 0, 0), inf: (0, 0, 0), nan: NOTHING},
    "zero_one": {0: (0, 0, 0), -1e-30: (1, 0, 0), nan: NOTHING},
    "huber(delta=0.1)": {0.1: (0.005, 0.1, 1), -inf: (inf, -0.1, 0), nan: NOTHING},
    "max(2*r, 3*r)": {0: (0, 2, 0)},
    "5 if x == 1 else x^2": {1: (5, 2, 2), 2: (4, 4, 2)},
    "abs(r)^1.5": {0: (0, 0, inf), inf: (inf, inf, 0)},
    "abs(r)^0.3": {0: (0, 0, -inf)},
    "sqrt(r^2)^2/2": {0: (0, 0, 1)},
    "1 - sin(r)/r": {0: (0, 0, 1 / 3)},
    "max(-z, 0) + log(1 + exp(-abs(z)))": {0: (log(2), -0.5, 0.25), -inf: (inf, -1, 0)},
    "r^2 if r <= 1 else 3 - 2/r": {0: (0, 0, 2), inf: (3, 0, 0)},
    "focal(gamma=0.5)": {1: (0, 0, inf), 0: (inf, -inf, inf), 1.5: NOTHING, -0.5: NOTHING},
    "r^2/(1 + r^2)": {inf: (1, 0, 0), nan: NOTHING},
}


@pytest.mark.parametrize("loss", CASES)
def test_awkward_points(loss, backend):
    for dtype in (np.float64, np.float32):
        # An ordinary point stands beside them, and must not be disturbed.
        x = np.array([0.75, *CASES[loss]], dtype)
        together = np.transpose(evaluate(loss, backend, x))
        np.testing.assert_allclose(together[1:], list(CASES[loss].values()), rtol=1e-6)
        alone = np.transpose(evaluate(loss, backend, np.full_like(x, 0.75)))
        np.testing.assert_allclose(together[0], alone[0], rtol=1e-6)


def test_an_infinite_variable_gives_the_limit_beside_other_inputs(backend):
    array = pytest.importorskip("torch").tensor if backend == "torch" else np.float32
    pytest.importorskip({"native": "numba"}.get(backend, backend))
    welsch = symloss.lambdify("welsch", backend, arguments=["c"])
    np.testing.assert_allclose(welsch.evaluate(array([inf]), c=2.0), [[2], [0], [0]])
    poisson = symloss.lambdify("poisson", backend)
    np.testing.assert_allclose(poisson(array([0.0, 2.0]), array([-inf, -inf])), [0, inf])
