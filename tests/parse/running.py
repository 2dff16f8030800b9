"""Running a loss's source with the real libraries, to hold symloss's reading against it."""

import functools
import importlib
import inspect
import math
import re
import warnings

import numpy as np
import pytest
import sympy
from scipy import special

import symloss
from symloss.formula.expression import Expression
from symloss.formula.tree import RELATIONS, apply, operands, symbol
from symloss.functions import FUNCTIONS as SPECIAL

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
    "tensorflow": "tensorflow",
    "keras": "keras",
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
    uses_torch = names.keys() <= {"torch", "nn", "F", "math"}
    with warnings.catch_warnings(action="ignore"):
        exec(source, names)
    function = names[re.findall(r"^(?:def|class) (\w+)", source, re.MULTILINE)[-1]]
    if inspect.isclass(function) or function.__name__.startswith("make_"):
        function = function()

    def call(*arrays, **options):
        if uses_torch:
            arrays = map(pytest.importorskip("torch").tensor, arrays)
        if "tensorflow" in names:
            arrays = map(names["tensorflow"].constant, arrays)
        if {"jax", "jnp", "optax"} & names.keys():
            with importlib.import_module("jax").enable_x64():
                return np.asarray(
                    function(*map(importlib.import_module("jax.numpy").array, arrays))
                )
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(function(*arrays, **options))

    return call


def generated(source, **options):
    with warnings.catch_warnings(action="ignore"):
        return symloss.lambdify(symloss.loss(source, **options))


def assert_same(found, wanted):
    assert np.shape(found) == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9)


def evaluate(node, inputs):
    """A tree of the array language, by NumPy. It is far quicker than generating code."""
    args, named = operands(node)
    if node.op == "symbol":
        return inputs[node.value]
    if node.op == "number":
        return int(node.value) if node.value.denominator == 1 else float(node.value)
    values = [evaluate(arg, inputs) for arg in args]
    options = {name: evaluate(value, inputs) for name, value in named.items()}
    if node.op in SPECIAL:
        return _by_mpmath(node.op)(*values)
    with np.errstate(all="ignore"):
        return OPERATIONS[node.op](*values, **options)


@functools.cache
def _by_mpmath(op):
    expression = sympy.sympify(Expression(apply(op, symbol("x"))))
    function = sympy.lambdify([*expression.free_symbols], expression, "mpmath")
    return np.vectorize(lambda x: float(y.real) if not (y := function(float(x))).imag else np.nan)


def _piecewise(*parts):
    return functools.reduce(
        lambda rest, case: np.where(case[1], case[0], rest),
        reversed(list(zip(parts[::2], parts[1::2], strict=True))),
        np.nan,
    )


def _folded(function):
    return lambda *values: functools.reduce(function, values)


OPERATIONS = {
    **{
        op: getattr(np, op)
        for op in ["abs", "sign", "sqrt", "sum", "mean", "prod", "amax", "amin", "size"]
    },
    **{op: getattr(np, op) for op in ["dot", "matmul", "outer", "diag", "transpose", "arange"]},
    **{op: getattr(special, op) for op in ("logsumexp", "softmax", "log_softmax")},
    **dict(
        zip(
            RELATIONS,
            [np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal],
            strict=True,
        )
    ),
    "add": _folded(np.add),
    "mul": _folded(np.multiply),
    "max": _folded(np.maximum),
    "min": _folded(np.minimum),
    "and": _folded(np.logical_and),
    "or": _folded(np.logical_or),
    "not": np.logical_not,
    "neg": np.negative,
    "div": np.divide,
    "pow": np.float_power,
    "norm": np.linalg.norm,
    "len": len,
    "piecewise": _piecewise,
    "onehot": lambda labels: np.eye(SIZES["K"])[np.asarray(labels, int)],
    "index": lambda x, *subscripts: x[subscripts],
    "slice": slice,
    "stop_gradient": lambda x: x,
    "true": lambda: True,
    "false": lambda: False,
    "none": lambda: None,
    "ellipsis": lambda: ...,
    "pi": lambda: math.pi,
    "e": lambda: math.e,
}
