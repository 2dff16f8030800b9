"""Time tracing and auditing, after the imports, against the goal for each kind of loss.

python benchmarks/audit.py [--cpu]
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F

import symloss
from symloss.tracing.guessing import described

PAIR, BINARY, SCORES = "real[N] real[N]", "real[N] flag[N]", "real[N,K] label[N]"
GOALS = {PAIR: 5, BINARY: 5, SCORES: 15}  # Seconds, to trace and then audit.


def binary_focal(logits, y):
    p = torch.sigmoid(logits).clamp(1e-7, 1 - 1e-7)
    return -(y * (1 - p) ** 2 * p.log() + (1 - y) * p**2 * (1 - p).log()).mean()


def focal(logits, y):
    each = F.cross_entropy(logits, y, reduction="none")
    return ((1 - torch.exp(-each)) ** 2 * each).mean()


def jax_cross_entropy(logits, y):
    return -jnp.take_along_axis(jnp.log(jax.nn.softmax(logits) + 1e-8), y[:, None], 1).mean()


LOSSES = [
    ("log-cosh", "torch", PAIR, lambda f, y: torch.log(torch.cosh(f - y)).mean()),
    ("Huber", "torch", PAIR, torch.nn.HuberLoss()),
    ("clamped binary focal", "torch", BINARY, binary_focal),
    ("pseudo-Huber", "jax", PAIR, lambda f, y: jnp.mean(jnp.sqrt(1 + (f - y) ** 2) - 1)),
    ("logistic", "jax", BINARY, lambda f, y: jnp.mean(jax.nn.softplus(f) - y * f)),
    ("Welsch", "numpy", PAIR, lambda f, y: np.mean(1 - np.exp(-((f - y) ** 2)))),
    ("smoothed cross-entropy", "torch", SCORES, torch.nn.CrossEntropyLoss(label_smoothing=0.1)),
    ("focal", "torch", SCORES, focal),
    ("guarded cross-entropy", "jax", SCORES, jax_cross_entropy),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    trace, audit = symloss.trace, symloss.audit

    print("| Loss | Library | Trace (s) | Audit (s) | Inputs tried | Goal for both (s) |")
    print("|---|---|---|---|---|---|")
    for name, library, inputs, function in LOSSES:
        examples, start = described(inputs, library), clock()
        trace(function, *examples)
        middle = clock()
        found = audit(function, *examples)
        times = f"{middle - start:.2f} | {clock() - middle:.2f}"
        print(f"| {name} | {library} | {times} | {found.inputs_tried} | {GOALS[inputs]} |")


if __name__ == "__main__":
    main()
