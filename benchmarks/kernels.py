"""Time generated code beside what a user would otherwise run.

    python benchmarks/kernels.py [SECTION ...] [--losses LOSS ...] [--dtype float32]

A ratio is the other route's time over symloss's, so above 1 symloss is faster. Held to one core
(taskset -c 0), routes are timed in CPU time, which other work on the machine disturbs little.
"""

import argparse
import functools
import operator
import os
import statistics
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import sympy

import symloss
from symloss import catalog

LOSSES = ("logistic", "huber", "log_cosh", "cauchy", "tukey_biweight", "focal_logit")
SIZES = (1_000, 100_000, 4_000_000)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CLOCK = time.process_time if CORES == 1 else time.perf_counter
OPERATORS = {"add": operator.add, "mul": operator.mul, "div": operator.truediv, "pow": operator.pow}
OPERATORS |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def as_typed(node, x, xp):
    """A formula as a person would write it in an array library."""
    if not node.args:
        return x if node.op == "symbol" else np.pi if node.op == "pi" else float(node.value or 0)
    args = [as_typed(arg, x, xp) for arg in node.args]
    if node.op in OPERATORS:
        return functools.reduce(OPERATORS[node.op], args)
    if node.op in ("max", "min"):
        low, high = sorted(args, key=lambda arg: not isinstance(arg, float))
        return xp.clip(high, *((low, None) if node.op == "max" else (None, low)))
    if node.op == "piecewise":
        pairs = list(zip(args[:-2:2], args[1:-2:2], strict=True))[::-1]
        return functools.reduce(
            lambda rest, case: xp.where(case[1], case[0], rest), pairs, args[-2]
        )
    library = np if isinstance(args[0], float) else xp
    found = -args[0] if node.op == "neg" else getattr(library, node.op)(args[0])
    return float(found) if library is np else found


def plain_lambdify(loss, module):
    """SymPy's three orders, with common subexpressions removed."""
    formula = loss.expression.doit().rewrite((sympy.Max, sympy.Min), sympy.Piecewise)
    (x,) = formula.free_symbols
    orders = [formula.diff(x, k).replace(sympy.DiracDelta, lambda *_: 0) for k in range(3)]
    return sympy.lambdify(x, orders, module, cse=True)


def native(loss):
    import jax
    import torch

    ours, on_numpy = symloss.lambdify(loss, "native"), plain_lambdify(loss, "numpy")
    on_jax = jax.jit(plain_lambdify(loss, "jax"))
    on_torch = torch.compile(plain_lambdify(loss, "torch"), dynamic=False)
    torch.compiler.reset()

    def routes(x):
        for_jax, for_torch = jax.numpy.asarray(x), torch.from_numpy(x)
        return {
            "symloss": lambda: ours.evaluate(x),
            "numpy": lambda: on_numpy(x),
            "jax.jit": lambda: jax.block_until_ready(on_jax(for_jax)),
            "torch.compile": lambda: on_torch(for_torch),
        }

    return routes


def numpy(loss):
    ours, theirs = symloss.lambdify(loss), plain_lambdify(loss, "numpy")
    return lambda x: {"symloss": lambda: ours.evaluate(x), "lambdify": lambda: theirs(x)}


def torch(loss):
    import torch

    ours, formula = symloss.lambdify(loss, "torch"), loss.formula.substitute(loss.values)

    def routes(data):
        x = torch.from_numpy(data).requires_grad_()
        return {
            "symloss": lambda: torch.autograd.grad(ours(x).sum(), x),
            "autodiff": lambda: torch.autograd.grad(as_typed(formula, x, torch).sum(), x),
        }

    return routes


def jax(loss):
    import jax

    function, formula = symloss.lambdify(loss, "jax"), loss.formula.substitute(loss.values)
    ours = jax.jit(jax.value_and_grad(lambda x: function(x).sum()))
    theirs = jax.jit(jax.value_and_grad(lambda x: as_typed(formula, x, jax.numpy).sum()))

    def routes(data):
        x = jax.numpy.asarray(data)
        return {
            "symloss": lambda: jax.block_until_ready(ours(x)),
            "autodiff": lambda: jax.block_until_ready(theirs(x)),
        }

    return routes


def nanoseconds(routes, size):
    """The best of several interleaved rounds, for each element."""
    repeats, best = max(1, 500_000 // size), dict.fromkeys(routes, float("inf"))
    for _ in range(5):
        for name, route in routes.items():
            time.sleep(0.03)  # The last route's threads stop spinning.
            route()
            start = CLOCK()
            for _ in range(repeats):
                route()
            best[name] = min(best[name], (CLOCK() - start) / repeats / size * 1e9)
    return best


def race(section, losses, dtype):
    ratios, rng = [], np.random.default_rng(0)
    for loss in losses:
        routes, span = section(loss), (0, 1) if loss.variable.name == "p" else (-6, 6)
        for size in SIZES:
            took = nanoseconds(routes(rng.uniform(*span, size).astype(dtype)), size)
            row = "  ".join(f"{name} {ns:.2f}" for name, ns in took.items())
            ours = took.pop("symloss")
            ratios.append(min(took.values()) / ours)
            print(f"  {loss.title:16} n={size:<8} ns/element: {row}  ratio {ratios[-1]:.2f}")
    print(f"  geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


def memory(losses, dtype):
    x = np.random.default_rng(0).uniform(0.01, 1, 40_000_000).astype(dtype)
    for backend in ("numpy", "native"):
        function = symloss.lambdify(losses[0], backend)
        function.evaluate(x[:100_000])
        tracemalloc.start()
        function.evaluate(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  {backend}: {(peak + x.nbytes) / (4 * x.nbytes) - 1:.1%} above input and results")


def generation(losses, _):
    seconds = []
    for entry in catalog.builtin().entries:
        if not entry.is_multivariate:
            start = time.process_time()
            symloss.lambdify(entry.name)
            seconds.append(time.process_time() - start)
    median, most = statistics.median(seconds), max(seconds)
    print(f"  numpy, {len(seconds)} catalogue losses: median {median:.3f} s, most {most:.2f} s")
    for loss in losses:
        call = f"symloss.lambdify({loss.title!r}, 'native').evaluate(numpy.full(10**6, 0.5))"
        code = f"import numpy, symloss, time; {call}; print(time.process_time())"
        took = float(subprocess.check_output([sys.executable, "-c", code]))
        print(f"  a whole process, to the end of its first native {loss.title}: {took:.1f} s")


SECTIONS = {"generation": generation, "memory": memory} | {
    section.__name__: functools.partial(race, section) for section in (numpy, native, torch, jax)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--losses", nargs="+", default=LOSSES)
    parser.add_argument("--dtype", default="float64", choices=["float64", "float32"])
    args = parser.parse_args()
    losses = [symloss.loss(each).at_defaults() for each in args.losses]
    for name in args.sections or SECTIONS:
        if name in ("native", "jax"):
            import jax

            jax.config.update("jax_enable_x64", True)
        print(name, flush=True)
        SECTIONS[name](losses, args.dtype)


if __name__ == "__main__":
    main()
