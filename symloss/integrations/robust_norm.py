"""A loss for statsmodels' robust linear models."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import RobustNorm

from symloss.integrations.criterion import Floats
from symloss.integrations.shapes import centred_criterion


class LossNorm(RobustNorm):
    """statsmodels' z is the target minus the prediction, over the scale, so it stands for -r."""

    def __init__(self, loss: object) -> None:
        criterion = centred_criterion(loss, "RLM")
        self._code = criterion.code
        # A weight is the limit at 0 if the loss is smooth there, and is kept finite at a kink.
        is_smooth = 0 not in criterion.shape.corners and np.isfinite(self._code.hessian(0.0, 0.0))
        self._least = 1e-30 if is_smooth else 1e-8

    def rho(self, z: ArrayLike) -> Floats:
        return np.asarray(self._code.value(z, 0.0))

    def psi(self, z: ArrayLike) -> Floats:
        return np.asarray(-self._code.gradient(z, 0.0))

    def psi_deriv(self, z: ArrayLike) -> Floats:
        return np.asarray(self._code.hessian(z, 0.0))

    def weights(self, z: ArrayLike) -> Floats:
        away = np.copysign(np.maximum(np.abs(z), self._least, dtype=float), z)
        return np.asarray(self.psi(away) / away)


def robust_norm(loss: object) -> LossNorm:
    """The `M=` argument under which `RLM` fits with a loss of the residual."""
    return LossNorm(loss)
