"""A loss for statsmodels' robust linear models."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import RobustNorm

from symloss.training.preparation import prepared_for_residuals
from symloss.training.samples import Floats


class LossNorm(RobustNorm):
    """statsmodels' z is the target minus the prediction, over the scale, so it stands for -r."""

    _has_kinks = False

    def __init__(self, loss: object) -> None:
        criterion = prepared_for_residuals(loss, "RLM")
        self._code, self._has_kinks = criterion.code, bool(criterion.facts.corners)
        # A weight is the limit at 0 if the loss is smooth there, and is kept finite at a kink.
        is_smooth = 0 not in criterion.facts.corners and np.isfinite(self._code.hessian(0.0, 0.0))
        self._least = 1e-30 if is_smooth else 1e-8

    def rho(self, z: ArrayLike) -> Floats:
        return np.asarray(self._code.value(z, 0.0))

    def psi(self, z: ArrayLike) -> Floats:
        return np.asarray(-self._code.gradient(z, 0.0))

    def psi_deriv(self, z: ArrayLike) -> Floats:
        """Standard errors divide by its mean, which must include the jumps of psi at kinks.

        A difference quotient does. It is Powell's (1991) estimate, at the usual rate of n^(-1/3).
        """
        if not self._has_kinks:
            return np.asarray(self._code.hessian(z, 0.0))
        z = np.asarray(z, float)
        width = 2 * z.size ** (-1 / 3)
        return np.asarray((self.psi(z + width) - self.psi(z - width)) / (2 * width))

    def weights(self, z: ArrayLike) -> Floats:
        away = np.copysign(np.maximum(np.abs(z), self._least, dtype=float), z)
        return np.asarray(self.psi(away) / away)


def robust_norm(loss: object) -> LossNorm:
    """The `M=` argument under which statsmodels' `RLM` fits with a loss.

    Args:
        loss: A loss of the residual that is least at 0: a `Loss`, or whatever `symloss.loss` reads.

    >>> robust_norm("huber(delta=2)").weights([1, 4, -8])
    array([1.  , 0.5 , 0.25])
    """
    return LossNorm(loss)
