"""Ball arithmetic on the formula as typed. It shares only the parser with the generated code."""

import math
import operator
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
import pytest
from flint import arb, arb_series, fmpq

import symloss
from symloss.algebra.balls import precision
from symloss.formula.tree import RELATIONS
from symloss.functions import FUNCTIONS

BACKENDS = ("numpy", "native", "torch", "jax")
_DEFINED = {
    "add": lambda *args: reduce(operator.add, args),
    "mul": lambda *args: reduce(operator.mul, args),
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": lambda u: u * _sign(u),
    "max": lambda a, b: a if _sign(a - b) > 0 else b,
    "min": lambda a, b: a if _sign(a - b) < 0 else b,
    "sinh": lambda u: (u.exp() - (-u).exp()) / 2,
    "cosh": lambda u: (u.exp() + (-u).exp()) / 2,
    "tanh": lambda u: _sign(u) * (1 - 2 / ((2 * _sign(u) * u).exp() + 1)),
    "asinh": lambda u: _sign(u) * (_sign(u) * u + (u * u + 1).sqrt()).log(),
    "sech": lambda u: 2 / (u.exp() + (-u).exp()),
    "named": lambda u: u,
    "true": lambda: True,
    "and": lambda *args: all(args),
    "or": lambda *args: any(args),
    "pi": lambda: _constant(arb.pi()),
    "e": lambda: _constant(arb(1).exp()),
}


def _constant(value):
    return arb_series([value], prec=4)


def _sign(u):
    if not (u[0] > 0 or u[0] < 0):
        raise ValueError("no sign shows")
    return 1 if u[0] > 0 else -1


def _function(name):
    if name in _DEFINED:
        return _DEFINED[name]
    return operator.methodcaller(name) if hasattr(arb_series, name) else FUNCTIONS[name].enclosure


def _series(node, values):
    if node.op == "number":
        return _constant(fmpq(node.value.numerator, node.value.denominator))
    if node.op == "symbol":
        return values[node.value]
    if node.op == "piecewise":
        cases = zip(node.args[::2], node.args[1::2], strict=True)
        return _series(next(value for value, when in cases if _series(when, values)), values)
    args = [_series(arg, values) for arg in node.args]
    if node.op in RELATIONS:
        return _sign(args[0] - args[1]) in RELATIONS[node.op]
    if node.op != "pow":
        return _function(node.op)(*args)
    base, exponent = args
    if exponent.length() <= 1 and (whole := exponent[0].unique_fmpz()) is not None:
        power = reduce(operator.mul, [base] * abs(int(whole)), _constant(1))
        return power if whole >= 0 else 1 / power
    return (base.log() * exponent).exp() if base.length() else base


def _allowed(formula, variable, point, dtype):
    """Each order's value and the error that the contract allows, or None if it is not settled."""
    eps, tiny = float(np.finfo(dtype).eps), float(np.finfo(dtype).tiny)
    for bits in (160, 1500, 5000):
        with precision(bits):
            values = {name: _constant(value) for name, value in point.items()}
            values[variable] = arb_series([point[variable], 1], prec=4)
            try:
                series = _series(formula, values)
            except (ValueError, ZeroDivisionError):
                continue
            d = [series[k] * math.factorial(k) for k in range(4)]
            units = [d[k].abs_lower() + (d[k + 1] * point[variable]).abs_lower() for k in range(3)]
            pairs = [(d[k], 64 * eps * unit + tiny / eps) for k, unit in enumerate(units)]
            if all(value.rad() * 1000 < slack for value, slack in pairs):
                return pairs
    return None


def assert_accurate(loss, x, results, **others):
    """Hold the value, gradient and Hessian at the points x against the contract."""
    loss = symloss.loss(loss).at_defaults()
    formula = loss.formula.substitute({k: v for k, v in loss.values.items() if k not in others})
    huge, settled = float(np.finfo(x.dtype).max) / 1e6, 0
    assert all(result.dtype == x.dtype and result.shape == x.shape for result in results)
    for at, *found in zip(x.tolist(), *(result.tolist() for result in results), strict=True):
        truth = _allowed(formula, loss.variable.name, {**others, loss.variable.name: at}, x.dtype)
        settled += truth is not None
        for order, (got, (exact, slack)) in enumerate(zip(found, truth or [], strict=False)):
            overflows = math.isinf(got) and exact * math.copysign(1, got) > huge
            is_right = overflows or (math.isfinite(got) and abs(got - exact) <= slack)
            assert is_right, f"order {order} at {at!r}: got {got!r}, want {exact}"
    assert settled > len(x) / 2


def _partials(formula, variables, point):
    """The value, the gradient and the Hessian's upper triangle, from series along lines."""

    def along(*names):
        values = {x: arb_series([at, names.count(x)], prec=3) for x, at in point.items()}
        return _series(formula, values)

    lines = {x: along(x) for x in variables}
    hessian = [
        2 * lines[x][2] if x == y else along(x, y)[2] - lines[x][2] - lines[y][2]
        for x, y in combinations_with_replacement(variables, 2)
    ]
    return [lines[variables[0]][0], *(lines[x][1] for x in variables), *hessian]


def _jointly_allowed(formula, variables, point, dtype):
    """The same as `_allowed`, where every input may be a few roundings away."""
    eps, tiny, step = float(np.finfo(dtype).eps), float(np.finfo(dtype).tiny), arb(2.0**-70)
    with precision(600):
        try:
            here = _partials(formula, variables, point)
            moved = [
                _partials(formula, variables, point | {x: point[x] * (1 + step)}) for x in point
            ]
        except (ValueError, ZeroDivisionError):
            return None
        units = [sum((abs(m[k] - g) / step for m in moved), abs(g)) for k, g in enumerate(here)]
        slacks = [64 * eps * unit + tiny / eps for unit in units]
        if all(1000 * slack.rad() < slack.mid() for slack in slacks):
            return [(g, slack.mid()) for g, slack in zip(here, slacks, strict=True)]
    return None


def assert_jointly_accurate(loss, inputs, results):
    """Hold what `evaluate` gives for several inputs against the contract."""
    variables = [variable.name for variable in loss.variables]
    value, gradient, hessian = results
    if len(variables) > 1:
        pairs = combinations_with_replacement(range(len(variables)), 2)
        results = [value, *gradient, *(hessian[i][j] for i, j in pairs)]
    huge, settled = float(np.finfo(value.dtype).max) * float(np.finfo(value.dtype).eps), 0
    for row in range(len(value)):
        point = {name: float(x[row]) for name, x in inputs.items()}
        truth = _jointly_allowed(loss.formula, variables, point, value.dtype)
        settled += truth is not None
        for k, (exact, slack) in enumerate(truth or []):
            got = float(results[k][row])
            overflows = math.isinf(got) and exact * math.copysign(1, got) > huge
            is_right = overflows or (math.isfinite(got) and abs(got - exact) <= slack)
            assert is_right, f"result {k} at {point}: got {got!r}, want {exact}"
    assert settled > len(value) / 3


def points(loss, dtype, seed=0, count=24):
    """Inputs of every magnitude inside the domain, and near its ends."""
    rng, top = np.random.default_rng(seed), -math.log10(np.finfo(dtype).tiny) - 1
    sizes = 10 ** np.concatenate([rng.uniform(-top, top, count), rng.uniform(-8, 3.2, count)])
    domain = symloss.loss(loss).variable.domain
    ends = [
        math.copysign(math.inf, side)
        if "oo" in {n.op for n in end.walk()}
        else float(_series(end, {})[0])
        for side, end in ((-1, domain.lower), (1, domain.upper))
    ]
    near = [end * (1 + side * sizes[sizes < 1]) for end in ends for side in (-1, 1)]
    x = np.concatenate([sizes, -sizes, 2 * rng.normal(size=count), *near]).astype(dtype)
    return x[(x > dtype(ends[0])) & (x < dtype(ends[1]))]


def library(backend):
    """The package that a back end needs. The test is skipped without it."""
    package = pytest.importorskip({"native": "numba"}.get(backend, backend))
    if backend == "jax":
        package.config.update("jax_enable_x64", True)
    return package


def evaluate(loss, backend, *inputs, form=None, arguments=(), **options):
    """All three orders on a back end, from NumPy arrays to NumPy arrays."""
    package = library(backend)
    function = symloss.lambdify(loss, backend, form=form, arguments=arguments)
    convert = {"torch": "as_tensor", "jax": "device_put"}.get(backend)
    inputs = [getattr(package, convert)(each) if convert else each for each in inputs]
    return [np.asarray(result) for result in function.evaluate(*inputs, **options)]
