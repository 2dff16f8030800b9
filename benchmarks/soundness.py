"""Hold the verdicts on random formulas against high-precision evaluation.

Every fourth is a loss of the margin. The times and the share decided are of the core twelve.

python benchmarks/soundness.py [--count N] [--seed S] [--jobs J] [--all]
"""

import argparse
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from formulas import random_formulas

import symloss

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from oracle import contradictions  # noqa: E402


def examine(formula, every_property):
    start = time.process_time()
    analysis = symloss.analyze(formula, var="z" if "z" in formula else "r")
    unknown = [name for name in analysis.core if analysis[name].value is None]
    return time.process_time() - start, unknown, contradictions(analysis, every_property)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--all", action="store_true", help="every property, not only the core")
    options = parser.parse_args()
    formulas, results = random_formulas(options.count, options.seed), []
    formulas[::4] = [re.sub(r"\br\b", "z", formula) for formula in formulas[::4]]
    job = partial(examine, every_property=options.all)
    with ProcessPoolExecutor(options.jobs) as pool:
        for formula, result in zip(formulas, pool.map(job, formulas, chunksize=20), strict=True):
            results.append(result)
            for label, names in zip(("unknown", "contradicted"), result[1:], strict=True):
                if names:
                    print(f"{label}: {', '.join(names)} of {formula}", flush=True)
    times, unknown, contradicted = zip(*results, strict=True)
    print(
        f"{unknown.count([]) / len(results):.2%} of {len(results):,} fully decided, "
        f"{sum(map(bool, contradicted))} contradicted; "
        f"median {1000 * statistics.median(times):.0f} ms, slowest {max(times):.1f} s"
    )
    return any(contradicted)


if __name__ == "__main__":
    sys.exit(main())
