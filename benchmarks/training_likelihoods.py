"""Boost likelihoods on data whose true parameters are known, beside NGBoost and CatBoost.

    python benchmarks/training_likelihoods.py gaussian   # Against the other libraries.
    python benchmarks/training_likelihoods.py families   # Further families.

The share is that of the gap in test loss, from the best constant to the true parameters, which a
model closes. Every model has its default settings, with early stopping. Times are CPU seconds,
and symloss's first includes generating the loss's code.
"""

import argparse
import time
import warnings
from importlib.util import find_spec

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from training import LIBRARIES, booster

import symloss
from symloss.export.function import AccuracyWarning

ROWS = 8000, 2000, 20000  # To train, to stop early, and to test.
STOPPING = {"n_estimators": 1000, "early_stopping_rounds": 20}


def located(noise):
    return lambda a, b, random: ((5 + a, (s := np.exp(b) / 2)), 5 + a + s * noise(random, len(a)))


def beta(a, b, random):
    mean, size = expit(a), np.exp(2.5 + b)
    return (mean, size), random.beta(mean * size, (1 - mean) * size).clip(1e-9, 1 - 1e-9)


def mixture(a, b, random):
    share, low, high = expit(b), a - 3, 3 - a / 2
    centres = np.where(random.random(len(a)) < share, low, high)
    return (share, low, high), centres + random.normal(size=len(a))


# Each formula, its variables and domain, and a way to draw the truth and y from two signals.
FAMILIES = {
    "gaussian": ("gaussian", None, None, located(lambda random, n: random.normal(size=n))),
    "laplace": (
        *("log(s) + abs(y - m)/s", "m, s; y", "s > 0"),
        located(lambda random, n: random.laplace(size=n)),
    ),
    "gumbel": (
        *("log(s) + (y - m)/s + exp((m - y)/s)", "m, s; y", "s > 0"),
        located(lambda random, n: random.gumbel(size=n)),
    ),
    "cauchy": (
        *("log(s) + log(1 + ((y - m)/s)^2)", "m, s; y", "s > 0"),
        located(lambda random, n: random.standard_cauchy(n)),
    ),
    "inverse gaussian": (
        *("k*(y - m)^2/(2*m^2*y) - log(k)/2", "m, k; y", "m > 0, k > 0"),
        lambda a, b, random: ((m := np.exp(a), k := np.exp(2 + b)), random.wald(m, k)),
    ),
    "beta": (
        "lbeta(m*k, (1 - m)*k) - m*k*log(y) - (1 - m)*k*log(1 - y)",
        *("m, k; y", "0 < m < 1, k > 0", beta),
    ),
    "mixture": (
        "-log(w*exp(-(y - a)^2/2) + (1 - w)*exp(-(y - b)^2/2))",
        *("w, a, b; y", "0 < w < 1", mixture),
    ),
}


class Problem:
    def __init__(self, family):
        formula, var, domain, draw = FAMILIES[family]
        self.loss, random = symloss.loss(formula, var=var, domain=domain), np.random.default_rng(0)
        parts = []
        for rows in ROWS:
            X = random.uniform(-1, 1, (rows, 6))
            signals = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2], X[:, 3] + np.abs(X[:, 0]) - 0.5
            self.truth, y = draw(*signals, random)
            parts.append((X, y))
        self.train, self.valid, self.test = parts

    def report(self, title, predict):
        start = time.process_time()
        predictions = predict(self)
        seconds, value = time.process_time() - start, symloss.lambdify(self.loss)

        def mean(outputs):
            return np.nan_to_num(value(*outputs, self.test[1]).mean(), nan=np.inf)

        constant = minimize(mean, np.mean(self.truth, axis=1), method="Nelder-Mead").fun
        share = (constant - mean(predictions.T)) / (constant - mean(self.truth))
        print(f"{title:44}{share:7.3f}{seconds:8.2f} s", flush=True)


def with_symloss(library):
    def predict(problem):
        quiet = {"verbose": False} if library == "xgboost" else {}
        model = symloss.with_loss(booster(library, **STOPPING), problem.loss)
        return model.fit(*problem.train, eval_set=[problem.valid], **quiet).predict(problem.test[0])

    return predict


def ngboost(problem):
    from ngboost import NGBRegressor

    model = NGBRegressor(**STOPPING, verbose=False, random_state=0)
    found = model.fit(*problem.train, *problem.valid).pred_dist(problem.test[0]).params
    return np.column_stack([found["loc"], found["scale"]])


def catboost(problem):
    from catboost import CatBoostRegressor

    settings = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = CatBoostRegressor(loss_function="RMSEWithUncertainty", **STOPPING, **settings)
    model.fit(*problem.train, eval_set=problem.valid)
    mean, variance = model.predict(problem.test[0]).T
    return np.column_stack([mean, np.sqrt(variance)])


def main():
    warnings.simplefilter("ignore", AccuracyWarning)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("section", choices=("gaussian", "families"))
    if parser.parse_args().section == "families":
        for family in FAMILIES:
            problem = Problem(family)
            for library in LIBRARIES:
                problem.report(f"{family}, {library}", with_symloss(library))
        return
    problem = Problem("gaussian")
    for library in LIBRARIES:
        problem.report(f"symloss with {library}", with_symloss(library))
    for rival in (ngboost, catboost):
        if find_spec(rival.__name__):
            problem.report(f"{rival.__name__}'s own Gaussian", rival)


if __name__ == "__main__":
    main()
