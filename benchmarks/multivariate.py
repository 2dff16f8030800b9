"""Losses of several variables: the time to analyse each, and softmax beside SciPy and PyTorch.

Run with: python benchmarks/multivariate.py
"""

import os
import statistics
import sys
import time
import timeit
import tracemalloc
from functools import partial

import numpy as np
from scipy.special import log_softmax

import symloss
from symloss import catalog

REPEATS = 5


def analysis_time(name):
    """CPU seconds to read and analyse a loss, in a fork, so that no cache is warm."""
    reader, writer = os.pipe()
    if not os.fork():
        start = time.process_time()
        symloss.analyze(name).to_dict()
        os.write(writer, str(time.process_time() - start).encode())
        os._exit(0)
    os.wait()
    seconds = float(os.read(reader, 64))
    os.close(reader), os.close(writer)
    return seconds


def analyses():
    symloss.analyze("r^4 + abs(r)").to_dict()  # Imports are not part of an analysis.
    symloss.analyze("sum(r^4)").to_dict()
    entries = catalog.builtin().entries
    # Each round takes every loss, so that a change in the machine's load falls on all alike.
    rounds = [{e.name: analysis_time(e.name) for e in entries} for _ in range(REPEATS)]
    times = {e.name: min(each[e.name] for each in rounds) for e in entries}
    median = statistics.median(times[e.name] for e in entries if not e.is_multivariate)
    print(f"The median analysis of one variable takes {1000 * median:.1f} ms.")
    for name in (entry.name for entry in entries if entry.is_multivariate):
        print(f"{name:26} {1000 * times[name]:6.0f} ms {times[name] / median:6.1f}x")


def with_scipy(scores, labels):
    rows, logs = np.arange(len(labels)), log_softmax(scores, axis=-1)
    gradient = np.exp(logs)
    gradient[rows, labels] -= 1
    return -logs[rows, labels], gradient


def softmax():
    ours, chance = (
        symloss.lambdify("softmax_cross_entropy").value_and_gradient,
        np.random.default_rng(0),
    )
    print("\nsoftmax value and gradient    time / SciPy's   peak memory / input")
    for classes, batch in [(10, 32), (10, 1024), (10, 100_000), (10_000, 1), (10_000, 256)]:
        inputs = chance.normal(size=(batch, classes)), chance.integers(classes, size=batch)
        number = max(1, 200_000 // inputs[0].size)
        rounds = [
            [
                timeit.timeit(lambda f=f, x=inputs: f(*x), number=number, timer=time.process_time)
                for f in (ours, with_scipy)
            ]
            for _ in range(9)
        ]
        mine, theirs = np.min(rounds, axis=0)
        tracemalloc.start()
        ours(*inputs)
        peak = tracemalloc.get_traced_memory()[1] / inputs[0].nbytes
        tracemalloc.stop()
        print(f"K = {classes:<7,} batch {batch:<8,} {mine / theirs:14.2f} {peak:21.1f}")


def step_times(functions, scores, target):
    """The least CPU time of a forward and a backward pass of each function, taken in turns."""

    def step(function):
        scores.grad = None
        function(scores, target, reduction="mean").backward()

    number = min(100, max(2, 400_000 // scores.numel()))
    rounds = [
        [timeit.timeit(partial(step, f), number=number, timer=time.process_time) for f in functions]
        for _ in range(9)
    ]
    return np.min(rounds, axis=0)


def training():
    import torch

    torch.manual_seed(0)
    functions = (
        symloss.lambdify("softmax_cross_entropy", "torch"),
        torch.nn.functional.cross_entropy,
    )
    print("\neager PyTorch, speed / F.cross_entropy's   labels   soft labels")
    rows = []
    for classes, batch in [
        (10, 32),
        (100, 256),
        (10, 4096),
        (1000, 256),
        (32_000, 64),
        (4000, 1024),
    ]:
        scores = torch.randn(batch, classes, requires_grad=True)
        targets = torch.randint(classes, (batch,)), torch.randn(batch, classes).softmax(-1)
        times = (step_times(functions, scores, target) for target in targets)
        rows.append([theirs / mine for mine, theirs in times])
        print(f"K = {classes:<7,} batch {batch:<8,} {rows[-1][0]:22.2f} {rows[-1][1]:13.2f}")
    hard, soft = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':26} {hard:22.2f} {soft:13.2f}")


PARTS = {"analyses": analyses, "softmax": softmax, "training": training}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
