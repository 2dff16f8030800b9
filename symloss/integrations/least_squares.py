"""A loss for `scipy.optimize.least_squares`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from symloss import reading
from symloss.errors import LossError
from symloss.export import LossFunction
from symloss.formula.tree import INFINITY, apply, number, symbol
from symloss.integrations.criterion import Floats
from symloss.integrations.scores import on_scores
from symloss.integrations.shapes import centred_criterion, compiled
from symloss.model import Domain, Loss, Variable


def least_squares_loss(loss: object) -> Callable[[Floats], Floats]:
    """The `loss=` argument under which `least_squares` minimises the sum of L(residual).

    SciPy wants rho(u) = 2 L(sqrt(u)) and its derivatives in u. They cancel near u = 0, so rho is
    compiled as a loss of its own.
    """
    read = reading.loss(loss).at_defaults()
    if not centred_criterion(read, "least_squares").shape.symmetric:
        raise LossError(
            f"least_squares passes only squared residuals, so it needs a symmetric loss, and "
            f"{read.label} is not."
        )
    formula = on_scores(read)[0].formula.substitute({"r": apply("sqrt", symbol("u"))})
    squares = Variable("u", Domain(number(0), INFINITY, lower_closed=True), domain_given=True)
    rho = compiled(Loss(apply("mul", number(2), formula), (squares,)))
    # With a kink at 0 the derivatives are infinite there, and SciPy would multiply them by 0.
    return partial(_rows, rho, 0.0 if np.isfinite(rho.evaluate(0.0)).all() else 1e-30)


def _rows(rho: LossFunction, least: float, squares: Floats) -> Floats:
    return np.array(rho.evaluate(np.maximum(squares, least, dtype=float)))
