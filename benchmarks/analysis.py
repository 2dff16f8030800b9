"""Time analyses of the catalogue and of other losses, beside SymPy alone.

    python benchmarks/analysis.py [--sympy-limit SECONDS] [--no-sympy]

symloss reads the formula and decides twelve properties, with derivatives and reasons. SymPy is
asked for six of them, and is stopped at the limit on each, which can only flatter it.
"""

import argparse
import signal
import statistics
import time
from contextlib import suppress
from pathlib import Path

import sympy
from sympy.calculus.util import is_convex, maximum, minimum

import symloss
from symloss import catalog
from symloss.analysis import Analysis
from symloss.formula.symbolic import to_sympy
from symloss.pieces.family import _family
from symloss.theory import THEORY


class Late(BaseException):
    """SymPy catches ordinary exceptions."""


def stop(*_):
    raise Late


def seconds(job, *args):
    start = time.process_time()
    job(*args)
    return time.process_time() - start


def with_symloss(source, values):
    symloss.analyze(source, **values).to_dict()


def theory_and_core(source, values):
    """The time of the verdicts on what a loss estimates, and that of the core twelve."""

    def decide(analysis, names):
        return seconds(lambda: [analysis[name] for name in names])

    # Each starts from a loss that is not yet cut into pieces, and reuses nothing of the other's.
    times = []
    for names in (THEORY, Analysis.core):
        loss = symloss.loss(source, **values)
        _family.cache_clear()
        times.append(decide(symloss.analyze(loss), names))
    return times


def with_sympy(loss, limit):
    f, domain = loss.expression, loss.variable.domain
    x = sympy.Symbol(loss.variable.name, real=True)
    lo, hi = to_sympy(domain.lower), to_sympy(domain.upper)
    interval = sympy.Interval(lo, hi, not domain.lower_closed, not domain.upper_closed)
    for question in (
        lambda: is_convex(f, x, domain=interval),
        lambda: maximum(f, x, interval),
        lambda: minimum(f, x, interval),
        lambda: sympy.limit(f, x, lo, "+"),
        lambda: sympy.limit(f, x, hi, "-"),
        lambda: sympy.simplify(f - f.subs(x, -x)),
    ):
        with suppress(Exception, Late):
            try:
                signal.setitimer(signal.ITIMER_PROF, limit, 0.5)
                question()
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)


def valued_catalogue():
    """Each loss of one variable, with its defaults. A target is set to 1."""
    losses = catalog.builtin()
    for entry in (entry for entry in losses.entries if not entry.is_multivariate):
        yield entry.name, {p.name: p.default or 1 for p in losses[entry.name].parameters}


def literature():
    text = (Path(__file__).parents[1] / "tests/engine/literature.txt").read_text()
    rows = [[cell.strip() for cell in line.split("|")] for line in text.splitlines()]
    return [(row[1], {"domain": row[2]} if row[2:] else {}) for row in rows if row[1:]][1::3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sympy-limit", type=float, default=2)
    parser.add_argument("--no-sympy", action="store_true", help="stop before the comparison")
    options = parser.parse_args()
    limit = options.sympy_limit
    signal.signal(signal.SIGPROF, stop)
    with_symloss("r^2 + abs(r)", {})

    free = [(name, {}) for name, _ in valued_catalogue()]
    for title, losses in (("catalogue, parameters free", free), ("others", literature())):
        new, core = zip(*(theory_and_core(*loss) for loss in losses), strict=True)
        a, b = statistics.median(new), statistics.median(core)
        print(
            f"what it estimates, {title} ({len(new)}): median {1000 * a:.1f} ms, "
            f"slowest {1000 * max(new):.0f} ms; core twelve {1000 * b:.1f} ms; {a / b:.2f}x"
        )
    if options.no_sympy:
        return
    for title, losses in (("catalogue", list(valued_catalogue())), ("others", literature())):
        ours = [seconds(with_symloss, *loss) for loss in losses]
        theirs = [seconds(with_sympy, symloss.loss(s, **values), limit) for s, values in losses]
        a, b = statistics.median(ours), statistics.median(theirs)
        print(
            f"{title} ({len(ours)}): median {1000 * a:.1f} ms, slowest {1000 * max(ours):.0f} ms; "
            f"SymPy median {1000 * b:.0f} ms; {b / a:.0f}x"
        )
        if title == "catalogue":
            valued = {name: t for (name, values), t in zip(losses, ours, strict=True) if values}
            free = [seconds(with_symloss, name, {}) for name in valued]
            a, b = statistics.median(free), statistics.median(valued.values())
            print(
                f"  {len(free)} with parameters free: median {1000 * a:.1f} ms, {a / b:.1f}x valued"
            )


if __name__ == "__main__":
    main()
