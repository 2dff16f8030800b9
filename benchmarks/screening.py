"""Time `symloss table --from` on random formulas.

    python benchmarks/screening.py [scale] [cores] [sympy] [--count N]

scale: N/10 formulas against N, for time and memory. cores: two processes against one, on N/10.
sympy: convexity alone against SymPy's is_convex, on N/100.
"""

import argparse
import csv
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from formulas import random_formulas

import symloss

SYMPY_LIMIT = 2  # Seconds for one formula. Stopping SymPy there can only flatter it.


def screen(formulas, *options):
    """Wall seconds, the peak memory of all the processes together in MB, and the rows."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "formulas.txt"), Path(folder, "table.csv")
        source.write_text("\n".join(formulas))
        command = [sys.executable, "-m", "symloss", "table", "--from", source, "-o", output]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*command, *options], stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.2)
        seconds = time.perf_counter() - start
        with output.open() as file:
            rows = list(csv.DictReader(file))
    assert [int(row["line"]) for row in rows] == list(range(1, len(formulas) + 1)), "a row is lost"
    return seconds, peak / 1e6, rows


def scale(formulas):
    for part in (formulas[: len(formulas) // 10], formulas):
        seconds, megabytes, rows = screen(part)
        failed = [row for row in rows if row["error"]]
        each = f"{1000 * seconds / len(part):.1f} ms each"
        print(f"{len(part):,}: {seconds:.1f} s, {each}, {megabytes:.0f} MB, {len(failed)} failed")
    for row in failed:
        print(f"  {row['loss']}: {row['error']}")


def cores(formulas):
    part = formulas[: len(formulas) // 10]
    one, two = (screen(part, "--jobs", jobs)[0] for jobs in "12")
    print(f"{len(part):,}: one process {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")


def sympy(formulas):
    from sympy import Symbol
    from sympy.calculus.util import is_convex

    class Late(BaseException):
        """SymPy catches ordinary exceptions."""

    def stop(*_):
        raise Late

    part = formulas[: len(formulas) // 100]
    ours, _, rows = screen(part, "--jobs", "1", "--properties", "convex")
    expressions = [symloss.loss(formula).expression for formula in part]
    signal.signal(signal.SIGALRM, stop)
    start, answered = time.perf_counter(), 0
    for expression in expressions:
        signal.setitimer(signal.ITIMER_REAL, SYMPY_LIMIT, 0.1)  # One may be swallowed.
        with suppress(Exception, Late):
            is_convex(expression, Symbol("r", real=True))
            answered += 1
        signal.setitimer(signal.ITIMER_REAL, 0)
    theirs = time.perf_counter() - start
    decided = sum(row["convex"] in ("yes", "no") for row in rows)
    print(f"{len(part):,}: symloss decides {decided} in {ours:.1f} s with start-up, one process")
    print(f"  SymPy answers {answered} in {theirs:.1f} s, {theirs / ours:.1f}x as long")


def main():
    sections = {section.__name__: section for section in (scale, cores, sympy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    formulas = random_formulas(options.count, options.seed)
    for name in options.sections or sections:
        print(f"[{name}]", flush=True)
        sections[name](formulas)


if __name__ == "__main__":
    main()
