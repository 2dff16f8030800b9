"""Running a loss's source with the real libraries, to hold symloss's reading against it."""

import importlib
import inspect
import math
import re
import warnings

import numpy as np
import pytest

import symloss

SIZES = {"N": 5, "K": 3, "H": 4, "1": 1}
PREFIXES = {
    "np": "numpy",
    "numpy": "numpy",
    "scipy": "scipy",
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "jax": "jax",
    "jnp": "jax.numpy",
    "optax": "optax",
}


def draw(spec, rng):
    """An array for a spec such as real[N,K]."""
    kind, axes = re.fullmatch(r"(\w+)\[(.*)\]", spec).groups()
    shape = tuple(SIZES[axis] for axis in axes.split(",") if axis)
    return {
        "real": lambda: rng.normal(size=shape) * 1.5,
        "positive": lambda: rng.uniform(0.2, 3, shape),
        "unit": lambda: rng.uniform(0.05, 0.95, shape),
        "flag": lambda: rng.integers(0, 2, shape).astype(float),
        "sign": lambda: rng.choice([-1.0, 1.0], shape),
        "count": lambda: rng.integers(0, 6, shape).astype(float),
        "label": lambda: rng.integers(0, SIZES["K"], shape),
    }[kind]()


def real_function(source):
    """The last function or class that the source defines, taking and returning NumPy arrays."""
    names = {"math": math}
    for prefix, module in PREFIXES.items():
        if re.search(rf"(?<![\w.]){prefix}\.", source):
            names[prefix] = pytest.importorskip(module)
    if "scipy" in names:
        importlib.import_module("scipy.special")
    with warnings.catch_warnings(action="ignore"):
        exec(source, names)
    function = names[re.findall(r"^(?:def|class) (\w+)", source, re.MULTILINE)[-1]]
    if inspect.isclass(function) or function.__name__.startswith("make_"):
        function = function()
    uses_torch = not {"np", "numpy", "scipy", "jax", "jnp", "optax"} & names.keys()

    def call(*arrays, **options):
        if uses_torch:
            arrays = map(pytest.importorskip("torch").tensor, arrays)
        if {"jax", "jnp", "optax"} & names.keys():
            with importlib.import_module("jax").enable_x64():
                return np.asarray(function(*map(importlib.import_module("jax.numpy").array, arrays)))
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(function(*arrays, **options))

    return call


def generated(source, **options):
    with warnings.catch_warnings(action="ignore"):
        return symloss.lambdify(symloss.loss(source, **options))


def assert_same(found, wanted):
    assert np.shape(found) == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9)
