"""Time generated code beside what a user would otherwise run.

    python benchmarks/kernels.py [SECTION ...] [--losses LOSS ...] [--dtype float64]

A ratio is the other route's time over symloss's, so above 1 symloss is faster. Held to one core
(taskset -c 0), routes are timed in CPU time, which other work on the machine disturbs little.
"""

import argparse
import functools
import itertools
import os
import statistics
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import scipy.special
import sympy
from sympy.printing.pytorch import TorchPrinter

import symloss
from symloss import catalog
from symloss.formula.symbolic import to_sympy
from symloss.model import Domain

LOSSES = {
    "logistic": {},
    "huber": {},
    "log_cosh": {},
    "linex": {},
    "pseudo_huber": {},
    "focal_logit": {},
    "(y - m)^2*exp(-2*s)/2 + s": {"var": "m, s; y"},
    "log(s) + log(1 + ((y - m)/s)^2)": {"var": "m, s; y", "domain": "s > 0"},
    "s + (y - m)*exp(-s) + exp((m - y)*exp(-s))": {"var": "m, s; y"},
    "lgamma(k) - k*log(b) - (k - 1)*log(y) + b*y": {
        "var": "k, b; y",
        "domain": "k > 0, b > 0",
        "assume": "y > 0",
    },
}
SIZES = (1_000, 100_000, 1_000_000)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CLOCK = time.process_time if CORES == 1 else time.perf_counter
OPERATORS = {"add": "+", "mul": "*", "div": "/", "pow": "**", "and": "&", "or": "|"}
OPERATORS |= {relation: relation for relation in ("<", "<=", ">", ">=", "==")}
FUNCTIONS = {"neg": "-", "max": "xp.maximum", "min": "xp.minimum", "lgamma": "special.gammaln"}
FUNCTIONS |= {name: f"special.{name}" for name in ("erf", "erfc", "digamma", "i0")}


def names_of(loss):
    return [variable.name for variable in loss.variables] + list(loss.data)


def ordinary_data(loss, size, dtype):
    """An array for each input. Those that have a bound are taken to be positive, or below 1."""
    rng = np.random.default_rng(0)
    bounded = {v.name for v in loss.variables if v.domain != Domain()}
    bounded |= {name for assumption in loss.assumptions for name in assumption.symbols()}
    arrays = []
    for name in names_of(loss):
        x = rng.normal(size=size)
        if name in bounded:
            x = 1 / (1 + np.exp(x)) if name == "p" else np.exp(x / 2)
        arrays.append(x.astype(dtype))
    return arrays


def as_typed(loss, xp, special):
    """A loss as a person would write it in an array library."""
    formula, names = loss.formula.substitute(loss.values).with_definitions(), names_of(loss)

    def text(node):
        if not node.symbols():
            return "True" if node.op == "true" else f"({float(to_sympy(node))})"
        args = list(map(text, node.args))
        if node.op in OPERATORS:
            return f"({OPERATORS[node.op].join(args)})"
        if node.op in ("max", "min") and not all(arg.symbols() for arg in node.args):
            x, bound = args if node.args[0].symbols() else args[::-1]
            return f"xp.clip({x}, {'min' if node.op == 'max' else 'max'}={bound})"
        if node.op == "piecewise":
            cases = list(zip(args[:-2:2], args[1:-2:2], strict=True))[::-1]
            return functools.reduce(
                lambda rest, c: f"xp.where({c[1]}, {c[0]}, {rest})", cases, args[-2]
            )
        function = FUNCTIONS.get(node.op, f"xp.{node.op}")
        return f"{function}({', '.join(args)})" if args else node.value

    return eval(f"lambda {', '.join(names)}: {text(formula)}", {"xp": xp, "special": special})


class GammaPrinter(TorchPrinter):
    """SymPy's printer for PyTorch lacks these two."""

    def _print_loggamma(self, call):
        return f"{type(call).__name__}({', '.join(map(self._print, call.args))})"

    _print_polygamma = _print_loggamma


def plain_lambdify(loss, module, special):
    """SymPy's three orders, with common subexpressions removed."""
    formula = loss.expression.doit().rewrite((sympy.Max, sympy.Min), sympy.Piecewise)
    symbols = {symbol.name: symbol for symbol in formula.free_symbols}
    variables = [symbols[variable.name] for variable in loss.variables]
    partials = (p for k in range(3) for p in itertools.combinations_with_replacement(variables, k))
    orders = [functools.reduce(sympy.diff, partial, formula) for partial in partials]
    orders = [order.replace(sympy.DiracDelta, lambda *_: 0) for order in orders]
    inputs = [symbols[name] for name in names_of(loss)]
    own = {"loggamma": special.gammaln, "polygamma": special.polygamma}
    printer = GammaPrinter({"fully_qualified_modules": False}) if module == "torch" else None
    return sympy.lambdify(inputs, orders, [own, module], printer, cse=True)


def generated(loss, backend):
    return symloss.lambdify(loss, backend, form="variable")


def native(loss):
    import jax
    import torch

    ours, on_numpy = generated(loss, "native"), plain_lambdify(loss, "numpy", scipy.special)
    on_jax = jax.jit(plain_lambdify(loss, "jax", jax.scipy.special))
    torch.compiler.reset()
    on_torch = torch.compile(plain_lambdify(loss, "torch", torch.special), dynamic=False)

    def routes(arrays):
        for_jax, for_torch = list(map(jax.numpy.asarray, arrays)), list(map(torch.tensor, arrays))
        return {
            "symloss": lambda: ours.evaluate(*arrays),
            "numpy": lambda: on_numpy(*arrays),
            "jax.jit": lambda: jax.block_until_ready(on_jax(*for_jax)),
            "torch.compile": lambda: on_torch(*for_torch),
        }

    return routes


def numpy(loss):
    ours, theirs = generated(loss, "numpy"), plain_lambdify(loss, "numpy", scipy.special)
    return lambda x: {"symloss": lambda: ours.evaluate(*x), "lambdify": lambda: theirs(*x)}


def torch(loss, is_standalone=False, device="cpu"):
    import torch

    ours, theirs = generated(loss, "torch"), as_typed(loss, torch, torch.special)
    if is_standalone:
        exec(ours.source, scope := {})
        ours = scope["value"]

    def routes(arrays):
        inputs = [torch.tensor(x, device=device) for x in arrays]
        variables = [x.requires_grad_() for x in inputs[: len(loss.variables)]]
        return {
            "symloss": lambda: torch.autograd.grad(ours(*inputs).mean(), variables),
            "autodiff": lambda: torch.autograd.grad(theirs(*inputs).mean(), variables),
        }

    return routes


def standalone(loss):
    """The exported PyTorch module, which has no compiled loops."""
    return torch(loss, is_standalone=True)


def jax(loss):
    import jax

    def step(function):
        mean = jax.value_and_grad(lambda *a: function(*a).mean(), range(len(loss.variables)))
        return jax.jit(mean)

    ours, theirs = step(generated(loss, "jax")), step(as_typed(loss, jax.numpy, jax.scipy.special))

    def routes(arrays):
        inputs = list(map(jax.numpy.asarray, arrays))
        return {
            "symloss": lambda: jax.block_until_ready(ours(*inputs)),
            "autodiff": lambda: jax.block_until_ready(theirs(*inputs)),
        }

    return routes


def nanoseconds(routes, size):
    """The best of several interleaved rounds, for each element."""
    repeats, best = max(1, min(200, 300_000 // size)), dict.fromkeys(routes, float("inf"))
    for _ in range(5):
        for name, route in routes.items():
            time.sleep(0.01)  # The last route's threads stop spinning.
            route()
            start = CLOCK()
            for _ in range(repeats):
                route()
            best[name] = min(best[name], (CLOCK() - start) / repeats / size * 1e9)
    return best


def summary(ratios, worst):
    print(f"  geometric mean {statistics.geometric_mean(ratios):.2f}, worst {worst(ratios):.2f}")


def race(section, losses, dtype):
    ratios = []
    for loss in losses:
        routes = section(loss)
        for size in SIZES:
            took = nanoseconds(routes(ordinary_data(loss, size, dtype)), size)
            row = "  ".join(f"{name} {ns:.2f}" for name, ns in took.items())
            ours = took.pop("symloss")
            ratios.append(min(took.values()) / ours)
            print(f"  {loss.title:24.24} n={size:<8} ns/element: {row}  ratio {ratios[-1]:.2f}")
    summary(ratios, min)


def launches(losses, dtype):
    """Off the CPU each operation is a kernel. The meta device counts them without a GPU."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.count += not function.is_view
            return function(*args, **kwargs or {})

    ratios = []
    for loss in losses:
        counts = {}
        for name, route in torch(loss, device="meta")(ordinary_data(loss, 8, dtype)).items():
            route()  # The first pass also copies constants to the device.
            with Counter() as counter:
                route()
            counts[name] = counter.count
        ratios.append(counts["symloss"] / counts["autodiff"])
        print(f"  {loss.title:24.24} {counts['symloss']} kernels against {counts['autodiff']}")
    summary(ratios, max)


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
        if not symloss.loss(entry.name).is_multivariate:
            start = time.process_time()
            symloss.lambdify(entry.name)
            seconds.append(time.process_time() - start)
    median, most = statistics.median(seconds), max(seconds)
    print(f"  numpy, {len(seconds)} catalogue losses: median {median:.3f} s, most {most:.2f} s")
    for loss in losses[:1]:
        call = f"symloss.lambdify({loss.title!r}, 'native').evaluate(numpy.full(10**6, 0.5))"
        code = f"import numpy, symloss, time; {call}; print(time.process_time())"
        took = float(subprocess.check_output([sys.executable, "-c", code]))
        print(f"  a whole process, to the end of its first native {loss.title}: {took:.1f} s")


SECTIONS = {"generation": generation, "memory": memory, "launches": launches} | {
    section.__name__: functools.partial(race, section)
    for section in (numpy, native, torch, standalone, jax)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--losses", nargs="+", default=LOSSES)
    parser.add_argument("--dtype", default="float32", choices=["float64", "float32"])
    args = parser.parse_args()
    losses = [symloss.loss(each, **LOSSES.get(each, {})).at_defaults() for each in args.losses]
    for name in args.sections or SECTIONS:
        if name in ("native", "jax") and args.dtype == "float64":
            import jax

            jax.config.update("jax_enable_x64", True)
        print(name, flush=True)
        SECTIONS[name](losses, args.dtype)


if __name__ == "__main__":
    main()
