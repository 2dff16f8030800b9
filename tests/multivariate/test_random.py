"""No verdict on a random formula is contradicted by sampling it, in plain NumPy."""

import random

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from verdicts import bind

import symloss

SCALAR = [
    *("abs({})", "({})**2", "({})**3", "-({})", "exp({})", "tanh({})", "sin({})", "max({}, 0)"),
    *("min({}, 1)", "log(1 + exp({}))", "log(1 + ({})**2)", "sqrt(1 + ({})**2)", "2*({}) - 1"),
    *("1/(1 + ({})**2)", "max({}, 0)**2", "where({} > 0, 1, 0)"),
]
REDUCTIONS = ["sum({})", "mean({})", "max({})", "min({})", "logsumexp({})", "norm({})", "({})[y]"]
PAIRS = ["({}) + ({})", "({}) - ({})", "({})*({})", "max({}, {})", "({}) + ({})"]
NUMPY = {
    **{
        name: getattr(np, name)
        for name in ["abs", "exp", "log", "sqrt", "tanh", "sin", "sum", "mean", "where", "dot"]
    },
    "logsumexp": logsumexp,
    "softmax": softmax,
    "norm": np.linalg.norm,
    "max": lambda *args: np.maximum(*args) if args[1:] else np.max(*args),
    "min": lambda *args: np.minimum(*args) if args[1:] else np.min(*args),
}


def vector(chance, depth):
    if depth <= 0:
        return chance.choice(["a", "a", "b", "a - b", "a - d", "a*d", "a + 2*b", "a - a[y]"])
    kind = chance.random()
    if kind < 0.6:
        return chance.choice([*SCALAR, "softmax({})"]).format(vector(chance, depth - 1))
    other = vector(chance, depth - 2) if kind < 0.85 else number(chance, depth - 1)
    return chance.choice(PAIRS).format(vector(chance, depth - 1), other)


def number(chance, depth):
    kind = chance.random()
    if depth <= 1 or kind < 0.4:
        return chance.choice(REDUCTIONS).format(vector(chance, depth - 1))
    if kind < 0.7:
        return chance.choice(SCALAR).format(number(chance, depth - 1))
    return chance.choice(PAIRS).format(number(chance, depth - 1), number(chance, depth - 1))


def formula(seed):
    chance = random.Random(seed)
    return f"{number(chance, chance.choice([2, 2, 3]))} + 0*sum(a*b*d) + 0*a[y]"


def evaluate(source, point):
    return float(eval(source, NUMPY, point))


def read(witness):
    return {k: np.array(v, float) if k != "y" else v for k, v in eval(f"dict({witness})").items()}


def check(seed):
    source = formula(seed)
    found = symloss.analyze(source, var="a[K], b[K]; d[K]")
    verdicts = {name: found[name].value for name in found.titles}
    code, chance = compile(source, "formula", "eval"), np.random.default_rng(seed)

    for name, side in (("convex", 1), ("concave", -1), ("convex_in_a", 1), ("quasiconvex", 0)):
        if verdicts[name] is False and found[name].witness:
            points = [read(witness) for witness in found[name].witness]
            u, v, w = (evaluate(code, point) for point in points)
            a, b, c = (np.r_[point["a"], point["b"]] for point in points)
            share = np.linalg.norm(b - a) / np.linalg.norm(c - a)
            assert np.allclose(b, a + share * (c - a))
            excess = side * (v - u - share * (w - u)) if side else v - max(u, w)
            assert not excess < -1e-9 * (1 + abs(u) + abs(w)), name

    for size, scale in [(size, scale) for size in (2, 3, 6) for scale in (0.3, 1, 3)]:
        limits = {
            name: float(bind(verdicts[name] or default, {"K": size}))
            for name, default in (("infimum", "-oo"), ("supremum", "oo"), ("lipschitz", "oo"))
        }
        for _ in range(8):
            a, b, d, da, db = scale * chance.normal(size=(5, size))
            held = {"d": d, "y": chance.integers(size)}

            def at(a, b, held=held):
                return evaluate(code, {"a": a, "b": b, **held})

            u, v, w = (at(a + t * da, b + t * db) for t in (-1, 0, 1))
            about = d * (-1 if " and d leaves" in found.symmetric.reason else 1)
            moved = {"symmetric": at(-a, -b, held | {"d": about}), "symmetric_in_a_b": at(b, a)}
            alone = at(a - da, b) + at(a + da, b)
            if not np.isfinite([u, v, w, alone, *moved.values()]).all():
                continue
            slack = 1e-9 * (1 + abs(u) + abs(v) + abs(w) + abs(alone))
            assert limits["infimum"] - slack <= v <= limits["supremum"] + slack
            assert abs(v - u) <= limits["lipschitz"] * np.linalg.norm([da, db]) + slack
            assert not verdicts["convex"] or 2 * v <= u + w + slack
            assert not verdicts["concave"] or 2 * v >= u + w - slack
            assert not verdicts["convex_in_a"] or 2 * v <= alone + slack
            assert not verdicts["quasiconvex"] or v <= max(u, w) + slack
            for name, other in moved.items():
                assert not verdicts[name] or abs(other - v) <= slack, name

            # Kinks and jumps lie where entries are equal, or are 0 or 1.
            a, b, held["d"] = chance.integers(-1, 2, size=(3, size)).astype(float)
            u, v, w = (at(a + t * da, b + t * db) for t in (-1e-7, 0, 1e-7))
            order = {None: -1, "oo": 1}.get(verdicts["smoothness"], verdicts["smoothness"])
            allowed = {-1: np.inf, 0: 1e-3}.get(order, 1e-9) * (1 + abs(v))
            assert not abs(u + w - 2 * v) > allowed
    return found


def seeds(quick, slow):
    return [*quick, *(pytest.param(seed, marks=pytest.mark.slow) for seed in slow)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", seeds(range(6), range(6, 30)))
def test_verdicts_hold_at_random_points(seed):
    assert check(seed).gradient


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", seeds(range(31, 35), range(35, 46)))
def test_exported_code_agrees_with_numpy_and_with_differences(seed):
    check_export(seed)


def check_export(seed):
    source, step = formula(seed), 1e-6
    f = symloss.lambdify(symloss.loss(source, var="a[K], b[K]; d[K]"))
    a, b, d, da, db = np.random.default_rng(seed).normal(size=(5, 4)) / 2
    value, slopes = f.value_and_gradient(a, b, d, 1)
    assert value == pytest.approx(evaluate(source, {"a": a, "b": b, "d": d, "y": 1}))
    after, before = (f.value_and_gradient(a + t * da, b + t * db, d, 1) for t in (step, -step))
    near = {"rtol": 1e-4, "atol": 1e-6 * (1 + abs(value))}
    assert np.allclose(np.vdot(slopes, [da, db]), (after[0] - before[0]) / (2 * step), **near)
    bend = np.subtract(after[1], before[1]) / (2 * step)
    assert np.allclose(f.hvp(a, b, d, 1, (da, db)), bend, **near)
    assert np.allclose(np.einsum("xyij,yj->xi", f.hessian(a, b, d, 1), [da, db]), bend, **near)
