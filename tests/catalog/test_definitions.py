"""Catalogue entries against other libraries' implementations, or their definitions."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import symloss

pytestmark = pytest.mark.filterwarnings("ignore::symloss.export.function.AccuracyWarning")

RANDOM = np.random.default_rng(0)
A, B, Y = RANDOM.uniform(0.5, 3, (3, 6))
P, COUNT, FLAG = RANDOM.uniform(0.01, 0.9, 6), np.arange(6.0), np.arange(6.0) % 2
SCORES, CLASS = RANDOM.normal(size=5), 2
BOX, TRUTH = np.array([0.0, 0, 2, 1]), np.array([1.0, 0, 3, 2])  # Their IoU is 1/5.
ASPECT = 4 / np.pi**2 * (np.arctan(1) - np.arctan(2)) ** 2


def gaussian_crps(mu, sigma, y):
    below = integrate.quad(lambda x: stats.norm.cdf(x, mu, sigma) ** 2, -np.inf, y)[0]
    return below + integrate.quad(lambda x: stats.norm.sf(x, mu, sigma) ** 2, y, np.inf)[0]


def tobit(side):
    normal = stats.norm(A, B)
    return -np.choose(side.astype(int) + 1, [normal.logcdf(Y), normal.logpdf(Y), normal.logsf(Y)])


def asymmetric(p, y):
    shifted = np.maximum(p - 0.05, 0)
    return -y * np.log(p) - (1 - y) * shifted**4 * np.log1p(-shifted)


LOG_P = special.log_softmax(SCORES)
WEIBULL = stats.weibull_min(B, scale=A)
DEFINITIONS = {
    "gaussian": ((A, B, Y), -stats.norm.logpdf(Y, A, B)),
    "student_t": ((A, B, Y), -stats.t.logpdf(Y, 4, A, B)),
    "gamma_likelihood": ((A, B, Y), -stats.gamma.logpdf(Y, B, scale=A / B)),
    "negative_binomial": ((A, B, COUNT), -stats.nbinom.logpmf(COUNT, B, B / (A + B))),
    "zero_inflated_poisson": (
        (A, P, COUNT),
        -np.log(P * (COUNT == 0) + (1 - P) * stats.poisson.pmf(COUNT, A)),
    ),
    "tobit": ((A, B, Y, COUNT % 3 - 1), tobit(COUNT % 3 - 1)),
    "weibull": ((A, B, Y, FLAG), -np.where(FLAG, WEIBULL.logpdf(Y), WEIBULL.logsf(Y))),
    "crps": ((1.0, 2.0, 0.3), gaussian_crps(1, 2, 0.3)),
    "mape": ((Y, A), np.abs(A / Y - 1)),
    "smape": ((Y, A), np.abs(A - Y) / ((A + Y) / 2)),
    "msle": ((Y, A), np.log((1 + A) / (1 + Y)) ** 2),
    "qlike": ((Y, A), special.kl_div(A, Y) / A),
    "poly1": ((P,), 2 * (1 - P) - np.log(P)),
    "asymmetric": ((P, FLAG), asymmetric(P, FLAG)),
    "label_smoothing": ((SCORES, CLASS), -(0.9 * np.eye(5)[CLASS] + 0.1 / 5) @ LOG_P),
    "info_nce": ((SCORES, CLASS), -special.log_softmax(SCORES / 0.1)[CLASS]),
    "dice": (([1, 1, 0.5], [1.0, 0, 1]), 1 - 3 / 4.5),
    "tversky": (([1, 1, 0.5], [1.0, 0, 1]), 1 - 1.5 / (1.5 + 0.3 * 1 + 0.7 * 0.5)),
    "diou": ((BOX, TRUTH), 0.8 + 1.25 / 13),
    "ciou": ((BOX, TRUTH), 0.8 + 1.25 / 13 + ASPECT**2 / (0.8 + ASPECT)),
    "dpo": ((A,), -special.log_expit(0.1 * A)),
    "ipo": ((A,), (A - 5) ** 2),
    "orpo": (
        (np.log(P), np.log(P[::-1])),
        -np.log(P) - 0.1 * special.log_expit(special.logit(P) - special.logit(P[::-1])),
    ),
    "ppo_clip": ((np.log([0.5, 0.5, 2, 2]), [1.0, -1, 1, -1]), [-0.5, 0.8, -1.2, 2]),
    "k3": ((np.log(A),), A - 1 - np.log(A)),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_an_entry_has_the_values_of_its_definition(name):
    inputs, expected = DEFINITIONS[name]
    assert symloss.lambdify(name)(*inputs) == pytest.approx(expected, rel=1e-7)
