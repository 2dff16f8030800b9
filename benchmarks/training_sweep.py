"""Fit random losses to awkward targets, and list the fits that come out badly.

    python benchmarks/training_sweep.py [--fits 300] [--seed 0] [--all]

A fit fails if its training loss is above the best constant's, or if its test loss is over 1.25
times that of the most similar built-in objective. Both boosters have their default settings.
"""

import argparse
import sys
import warnings
from typing import NamedTuple

import numpy as np
import sympy
from scipy.optimize import minimize_scalar
from training import LIBRARIES, booster

import symloss

WORST_RATIO = 1.25
ROUNDING = 1e-3  # Where a constant is the best model, a booster can only come this near to it.


def targets(kind, signal, random):
    noise, chance = random.normal(size=len(signal)), random.random(len(signal))
    return {
        "plain": lambda: 20 + 2 * signal + noise,
        "nearly noiseless": lambda: 20 + 2 * signal + noise / 50,
        "heavy tails": lambda: 50 + 2 * signal + random.standard_t(2, len(signal)).clip(-40),
        "outliers": lambda: 20 + 2 * signal + noise + 60 * (chance < 0.1),
        "uneven noise": lambda: 30 + signal + noise * np.exp(signal.clip(max=2) / 2),
        "huge step": lambda: 10 + signal + noise + 300 * (signal > 0.8),
        "lognormal": lambda: np.exp(signal + 0.7 * noise),
        "many magnitudes": lambda: np.exp(2 * signal + 0.3 * noise),
        "capped": lambda: np.minimum(20 + 2 * signal + noise, 21),
        "ratings": lambda: np.round(3 + signal + noise / 2).clip(1, 5),
        "counts": lambda: random.poisson(np.exp(1 + signal / 1.5)),
        "sparse counts": lambda: random.poisson(np.exp(signal - 2.5)),
        "zero-inflated": lambda: (chance < 0.3 + signal / 10) * np.exp(2 + signal / 2 + noise / 2),
    }[kind]()


POSITIVE = (
    *("plain", "nearly noiseless", "heavy tails", "outliers", "uneven noise", "huge step"),
    *("lognormal", "many magnitudes", "capped", "ratings"),
)
WITH_ZEROS = ("counts", "sparse counts", "zero-inflated")


class Family(NamedTuple):
    """s is the targets' scale, t a level and k a shape. No loss is ever negative."""

    formula: str
    like: str  # The built-in objective, or "level" for the quantile objective at t.
    kinds: tuple[str, ...] = POSITIVE + WITH_ZEROS


FAMILIES = (
    Family("max({t}*(y - f), (1 - {t})*(f - y))", "level"),
    Family("({t} - 1/2)*(y - f) + sqrt((f - y)^2 + ({s}/50)^2)/2", "level"),
    Family("abs(f - y)", "absolute"),
    Family("huber(f - y, delta={s})", "absolute"),
    Family("sqrt(1 + ((f - y)/{s})^2) - 1", "absolute"),
    Family("max(abs(f - y) - {s}/4, 0)", "absolute"),
    Family("abs(f - y)^0.7", "absolute"),
    Family("log(1 + ((f - y)/(2*{s}))^2)", "absolute"),
    Family("1 - exp(-((f - y)/(3*{s}))^2)", "absolute"),
    Family("min(abs(f - y), 3*{s})", "absolute"),
    Family("abs(f - y)^1.5", "square"),
    Family("(f - y)^4", "square"),
    Family("{t}*min(f - y, 0)^2 + (1 - {t})*max(f - y, 0)^2", "square"),
    Family("max(f - y, 0) + {k}/{s}*min(f - y, 0)^2", "square"),
    Family("abs(f - y)/y", "absolute", POSITIVE),
    Family("((f - y)/y)^2", "square", POSITIVE),
    Family("2*abs(f - y)/(abs(f) + abs(y))", "absolute", POSITIVE),
    Family("abs(log(f) - log(y))", "absolute", POSITIVE),
    Family("y/f - log(y/f) - 1", "gamma", POSITIVE),
    Family("(log(1 + f) - log(1 + y))^2", "poisson"),
    Family("(sqrt(f) - sqrt(y))^2", "poisson"),
    Family("(y + {k})*log((f + {k})/(y + {k})) - y*log(f/(y + 1e-9))", "poisson"),
)


class Result(NamedTuple):
    title: str
    against_constant: float  # On the training rows.
    against_built_in: float  # On the test rows.

    @property
    def passes(self):
        return self.against_constant <= 1 + ROUNDING and self.against_built_in <= WORST_RATIO


def fit(seed, number):
    random, family = np.random.default_rng([seed, number]), FAMILIES[number % len(FAMILIES)]
    kind, library = random.choice(family.kinds), random.choice(LIBRARIES)
    rows, scale = random.choice([600, 2000]), random.choice([1e-3, 1, 1e3])
    X = random.normal(size=(rows + 4000, 4))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0)
    y = targets(kind, signal, random) * 1.0
    if family.like != "poisson":
        spread = np.abs(y - np.median(y))
        y *= 2 * scale / np.median(spread[spread > 0])
    level, shape = random.choice([0.05, 0.1, 0.25, 0.75, 0.9, 0.99]), random.choice([2, 5])
    formula = family.formula.format(t=level, s=f"{scale:g}", k=shape)
    loss = symloss.loss(formula)
    value = plain_function(formula)

    def mean(part, predictions):
        return np.mean(value(y[part], np.asarray(predictions, float)))

    train, test = slice(rows), slice(rows, None)
    like = level if family.like == "level" else family.like
    ours = symloss.with_loss(booster(library), loss).fit(X[train], y[train])
    theirs = booster(library, like).fit(X[train], y[train]).predict(X[test])
    if not np.isfinite(mean(test, theirs)):  # It left the loss's domain.
        theirs = theirs.clip(y[y > 0].min())
    return Result(
        f"{number:4} {library:9}{rows:5} {kind:17}{formula}",
        mean(train, ours.predict(X[train])) / least_mean(lambda c: mean(train, c), y[train]),
        mean(test, ours.predict(X[test])) / mean(test, theirs),
    )


def plain_function(formula):
    """The loss of (y, f), by way of SymPy and not of the code under test."""
    expression = symloss.loss(formula).expression
    return sympy.lambdify(sorted(expression.free_symbols, key=str, reverse=True), expression)


def least_mean(mean, y):
    """Over all constants: the best of many quantiles, and then of the values beside it."""
    quantiles = np.unique(np.quantile(y, np.linspace(0, 1, 101), method="nearest"))
    means = np.nan_to_num([mean(constant) for constant in quantiles], nan=np.inf)
    beside = quantiles[np.clip(means.argmin() + np.array([-1, 1]), 0, len(means) - 1)]
    return min(means.min(), minimize_scalar(mean, bounds=beside).fun)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=308)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all", action="store_true", help="List the fits that pass too.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results = []
    for number in range(options.fits):
        results.append(result := fit(options.seed, number))
        if options.all or not result.passes:
            print(f"{result[1]:6.3f}{result[2]:7.3f} {result.title}", flush=True)
    _, constant, built_in = zip(*results, strict=True)
    failures = sum(not result.passes for result in results)
    print(f"{failures} of {len(results)} fits fail")
    print(f"training loss over the best constant's: worst {max(constant):.3f}")
    print(f"test loss over built-in's: median {np.median(built_in):.3f}, worst {max(built_in):.3f}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
