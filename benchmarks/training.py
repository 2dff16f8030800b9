"""Compare boosting under a symloss objective with the libraries' built-in objectives.

    python benchmarks/training.py speed [--rows N] [--rounds N] [--threads N] [--losses LOSS ...]
    python benchmarks/training.py error [--seed N]

A ratio is symloss's time or test error over the built-in's, so below 1 symloss is better.
"""

import argparse
import statistics
import time
import warnings

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets, metrics
from xgboost import XGBClassifier, XGBRegressor

import symloss

LIBRARIES = ("xgboost", "lightgbm")
SCALES = (1e-3, 1, 1e3)
# The settings of each built-in objective, in XGBoost and in LightGBM.
BUILT_IN = {
    "square": ({}, {}),
    "classes": ({}, {}),
    "absolute": ({"objective": "reg:absoluteerror"}, {"objective": "l1"}),
    "smooth": ({"objective": "reg:pseudohubererror"}, {"objective": "fair"}),
    "poisson": ({"objective": "count:poisson"}, {"objective": "poisson"}),
    "tweedie": ({"objective": "reg:tweedie"}, {"objective": "tweedie"}),
    "gamma": ({"objective": "reg:gamma"}, {"objective": "gamma"}),
}
BUILT_IN |= {
    level: (
        {"objective": "reg:quantileerror", "quantile_alpha": level},
        {"objective": "quantile", "alpha": level},
    )
    for level in (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
}
# Each scale is the one for 95% efficiency at the noise's standard deviation s, where there is one.
ROBUST = (
    "absolute",
    "huber(delta=1.345*{s})",
    "log(cosh(r/{s}))",
    "pseudo_huber(delta={s})",
    "cauchy(c=2.385*{s})",
    "welsch(c=2.985*{s})",
    "tukey(c=4.685*{s})",
)


def booster(library, built_in="square", is_plain=False, threads=1, **settings):
    if not is_plain:
        settings |= BUILT_IN[built_in][LIBRARIES.index(library)]
    if library == "xgboost":
        return (XGBClassifier if built_in == "classes" else XGBRegressor)(
            n_jobs=threads, **settings
        )
    kind = LGBMClassifier if built_in == "classes" else LGBMRegressor
    return kind(n_jobs=threads, verbose=-1, **settings)


def pair(library, loss, built_in, **settings):
    ours = symloss.with_loss(booster(library, built_in, is_plain=True, **settings), loss)
    return ours, booster(library, built_in, **settings)


def speed(options):
    random = np.random.default_rng(0)
    X = random.normal(size=(options.rows, 20)).astype(np.float32)
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3:].sum(1) / 4
    y = signal + random.normal(size=options.rows)
    counts = random.poisson(np.exp(signal / 2))
    cases = [
        ("square", "square", y),
        ("logistic", "classes", y > 0),
        ("cross_entropy", "classes", np.digitize(y, [-1, 1])),
        ("poisson", "poisson", counts),
        ("tweedie", "tweedie", counts),
        ("absolute", "absolute", y),
        ("quantile(gamma=0.9)", 0.9, y),
        ("pseudo_huber", "smooth", y),
        ("huber", "square", y),
        ("welsch(c=3)", "square", y),
    ]
    print(f"{'loss':22}{'built-in':10}" + "".join(f"{name:>24}" for name in LIBRARIES))
    for loss, built_in, target in cases:
        if options.losses and loss not in options.losses:
            continue
        row = f"{loss:22}{built_in!s:10}"
        for library in LIBRARIES:
            models = pair(
                library, loss, built_in, threads=options.threads, n_estimators=options.rounds
            )
            runs = [
                [seconds(m, X, target, options.threads) for m in models]
                for _ in range(options.repeats)
            ]
            ours, theirs = np.min(runs, axis=0)
            row += f"{ours:8.2f} /{theirs:6.2f} s = {ours / theirs:.2f}"
        print(row, flush=True)


def seconds(model, X, y, threads):
    """With one thread, CPU time, which other processes disturb less."""
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    model.fit(X, y)
    return clock() - start


def regressions(seed, rows=4000):
    """Features, targets and the size of the noise."""
    random = np.random.default_rng(seed)
    X, noise = random.normal(size=(rows, 6)), random.normal(size=rows)
    features, targets = datasets.load_diabetes(return_X_y=True)
    order = random.permutation(len(targets))
    return [
        (features[order], targets[order], 55),
        (*datasets.make_friedman1(rows, noise=1, random_state=seed), 1),
        (*datasets.make_friedman2(rows, noise=50, random_state=seed), 50),
        (*datasets.make_regression(rows, 10, noise=30, random_state=seed), 30),
        (X, np.exp(X[:, 0] + X[:, 1] / 2) + noise / 2, 0.5),
        (X, 2 * np.sin(2 * X[:, 0]) + X[:, 1] + noise * (0.2 + np.abs(X[:, 2])), 0.8),
    ]


def ratio(models, X, y, error, corrupted=None):
    half = len(y) // 2
    train = y[:half] if corrupted is None else corrupted[:half]
    ours, theirs = (error(model.fit(X[:half], train), X[half:], y[half:]) for model in models)
    return ours / theirs


def deviance(power):
    return lambda model, X, y: metrics.mean_tweedie_deviance(y, model.predict(X), power=power)


def pinball(level):
    return lambda model, X, y: metrics.mean_pinball_loss(y, model.predict(X), alpha=level)


def log_loss(model, X, y):
    return metrics.log_loss(y, model.predict_proba(X))


def error_ratios(library, seed):
    """Each row's title, with its ratios over the data sets and the scales."""
    random, sets = np.random.default_rng(seed), regressions(seed)
    models = pair(library, "square", "square")
    yield "square", [ratio(models, X, k * y, deviance(0)) for X, y, _ in sets for k in SCALES]
    for loss, levels in (("logistic", [0.7]), ("cross_entropy", [0.2, 0.5, 0.9])):
        labels = [(X, np.digitize(y, np.quantile(y, levels))) for X, y, _ in sets]
        yield loss, [ratio(pair(library, loss, "classes"), X, y, log_loss) for X, y in labels]
    counts = [
        (X, random.poisson(2 * np.exp((y - y.mean()).clip(max=3 * y.std()) / y.std())))
        for X, y, _ in sets
    ]
    for loss, power in (("poisson", 1), ("tweedie", 1.5)):
        yield loss, [ratio(pair(library, loss, loss), X, y, deviance(power)) for X, y in counts]
    for level in (0.1, 0.5, 0.9):
        models = pair(library, f"quantile(gamma={level})", level)
        yield f"quantile {level}", [ratio(models, X, y, pinball(level)) for X, y, _ in sets]
    outliers = [(random.random(len(y)) < 0.1) * random.uniform(5, 30, len(y)) for _, y, _ in sets]
    for loss in ROBUST:
        found = []
        for (X, y, noise), shifts in zip(sets, outliers, strict=True):
            for k in SCALES:
                models = pair(library, loss.format(s=f"{k * noise:.3g}"), "absolute")
                found.append(ratio(models, X, k * y, pinball(0.5), k * (y + y.std() * shifts)))
        yield f"outliers, {loss.format(s='s')}", found


def error(options):
    print(f"{'':36}" + "".join(f"{name + ': median, worst':>26}" for name in LIBRARIES))
    warnings.simplefilter("ignore", symloss.TrainingWarning)
    for rows in zip(*(error_ratios(library, options.seed) for library in LIBRARIES), strict=True):
        cells = (f"{statistics.median(found):19.3f}{max(found):7.3f}" for _, found in rows)
        print(f"{rows[0][0]:36}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("section", choices=("speed", "error"))
    defaults = {"rows": 1_000_000, "rounds": 100, "threads": 1, "repeats": 1, "seed": 0}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--losses", nargs="*", help="Time only these.")
    arguments = parser.parse_args()
    {"speed": speed, "error": error}[arguments.section](arguments)
