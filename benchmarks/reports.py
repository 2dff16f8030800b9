"""A comparison against the imports that a hand-written one needs, and the rebuild of reports/.

Run: python benchmarks/reports.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np

import symloss

ROUNDS = 5
FIVE = ["huber", "log_cosh", "cauchy", "tukey", "sqrt(1 + r^2) + abs(r)/10"]
SYMLOSS = [sys.executable, "-m", "symloss"]


def cost(command):
    """Seconds of CPU and on the clock."""
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), time.perf_counter() - start


def show(title, cpu, wall, note=""):
    print(f"{title:34}{cpu:7.2f} s CPU{wall:8.2f} s  {note}")


def main(folder):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Both sides run from compiled bytecode.
    os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
    commands = {
        "import sympy, matplotlib.pyplot": [
            sys.executable,
            "-c",
            "import sympy, matplotlib.pyplot",
        ],
        "compare five losses": [*SYMLOSS, "compare", *FIVE, "-o", f"{folder}/five.html"],
        "plot five losses": [*SYMLOSS, "plot", *FIVE, "-o", f"{folder}/five.png"],
        "compare a family": [*SYMLOSS, "compare", "classification", "-o", f"{folder}/all.html"],
    }
    rounds = [[cost(command) for command in commands.values()] for _ in range(1 + ROUNDS)]
    medians = np.median(rounds[1:], axis=0)
    for title, (cpu, wall) in zip(commands, medians, strict=True):
        show(title, cpu, wall, f"{cpu / medians[0][0]:.2f}x the imports")
    show("rebuild reports/", *cost([*SYMLOSS, "report", "-o", f"{folder}/reports"]))

    v = np.random.default_rng(0).normal(0, 2, 10**6)
    for loss in ("abs(r)", "min(abs(r), 2.5)", "abs(r)^0.1", "cauchy"):
        prox = symloss.proximal_operator(loss)
        times = timeit.repeat(lambda: prox(v, 2), number=1, repeat=ROUNDS, timer=time.process_time)  # noqa: B023
        print(f"proximal operator of {loss:18}{statistics.median(times) * 1e3:5.0f} ns an element")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
