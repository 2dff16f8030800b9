"""Low-rank approximation under any residual loss, by the augmented Lagrange multiplier method."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symloss.transforms.proximal import Floats, proximal_operator


class Schedule(NamedTuple):
    """How mu, the penalty on breaking the constraint, grows from one iteration to the next."""

    start: float
    growth: float
    most: float = math.inf
    iterations: int = 200


# The four losses of Nie et al., who give neither the cap nor a schedule.
LOSSES = {"l2": "r^2", "l1": "abs(r)", "lp": "abs(r)^0.1", "capped l1": "min(abs(r), 2.5)"}
SCHEDULES = {"fast": Schedule(1, 1.5, 1e4), "slow": Schedule(0.1, 1.2)}

_TOLERANCE = 1e-9
_operator = lru_cache(8)(proximal_operator)


def approximate(
    matrix: Floats, rank: int, loss: object, schedule: Schedule = SCHEDULES["slow"]
) -> Floats:
    """Minimise the sum of L(E) subject to E = UV - X, starting from the truncated SVD.

    That start is the best fit under the square loss, which therefore stays there.
    """
    prox = _operator(loss)
    basis = np.linalg.eigh(matrix @ matrix.T)[1][:, -rank:]
    fit = basis @ (basis.T @ matrix)
    multiplier, mu = np.zeros_like(matrix), schedule.start
    enough = _TOLERANCE * np.linalg.norm(matrix)
    for _ in range(schedule.iterations):
        shifted = matrix - multiplier / mu
        error = prox(fit - shifted, 1 / mu)
        target = shifted + error
        basis = np.linalg.qr(target @ (target.T @ basis))[0]  # One sweep of least squares.
        before, fit = fit, basis @ (basis.T @ target)
        broken = fit - matrix - error
        if max(np.linalg.norm(broken), np.linalg.norm(fit - before)) < enough:
            break
        multiplier += mu * broken
        mu = min(mu * schedule.growth, schedule.most)
    return np.asarray(fit)


def outliers(random: np.random.Generator, shape: tuple[int, ...], percent: int) -> Floats:
    """Ones in that share of the entries, and zeros in the rest."""
    count = math.prod(shape)
    return (random.permutation(count) < count * percent // 100).reshape(shape).astype(float)
