"""A loss for `scipy.optimize.least_squares`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from symloss.errors import LossError
from symloss.export import LossFunction
from symloss.formula.tree import INFINITY, apply, number, symbol
from symloss.model import Domain, Loss, Variable
from symloss.training.preparation import compiled, prepared_for_residuals
from symloss.training.samples import Floats
from symloss.training.scores import of_one_sample, on_scores


def least_squares_loss(loss: object) -> Callable[[Floats], Floats]:
    """The `loss=` argument under which `least_squares` minimises the sum of L(residual).

    SciPy wants rho(u) = 2 L(sqrt(u)) and its derivatives in u. They cancel near u = 0, so rho is
    compiled as a loss of its own.

    Args:
        loss: A symmetric loss of the residual: a `Loss`, or whatever `symloss.loss` reads.

    >>> from scipy.optimize import least_squares
    >>> rho = least_squares_loss("huber")
    >>> least_squares(lambda b: b - [1, 2, 3, 90], [0], loss=rho).x.round(2)
    array([2.5])
    """
    read = of_one_sample(loss)
    if not prepared_for_residuals(read, "least_squares").facts.symmetric:
        raise LossError(
            f"least_squares passes only squared residuals, so it needs a symmetric loss, and "
            f"{read.label} is not."
        )
    formula = on_scores(read).loss.formula.substitute({"r": apply("sqrt", symbol("u"))})
    squares = Variable("u", Domain(number(0), INFINITY, lower_closed=True), domain_given=True)
    rho = compiled(Loss(apply("mul", number(2), formula), (squares,)))
    # With a kink at 0 the derivatives are infinite there, and SciPy would multiply them by 0.
    return partial(_rows, rho, 0.0 if np.isfinite(rho.evaluate(0.0)).all() else 1e-30)


def _rows(rho: LossFunction, least: float, squares: Floats) -> Floats:
    return np.array(rho.evaluate(np.maximum(squares, least, dtype=float)))
