"""Means, quantiles and expectiles of a distribution on a few points, as verdicts write them."""

import numpy as np
import sympy
from scipy.optimize import brentq

_Y = sympy.Symbol("y", real=True)


def evaluate(formula, targets, chances):
    """The formula with each statistic replaced by its value. The targets are in order."""
    targets, chances = np.array(targets), np.array(chances)

    def at_targets(function):
        return np.array([float(sympy.sympify(function).subs(_Y, target)) for target in targets])

    def quantile(level, weight=1):
        mass = np.cumsum(chances * at_targets(weight))
        return targets[np.argmax(mass >= float(level) * mass[-1])]

    def expectile(level):
        def pull(f):
            return chances @ (np.where(targets > f, float(level), 1 - float(level)) * (targets - f))

        return brentq(pull, targets[0] - 1, targets[-1] + 1, xtol=1e-14)

    statistics = {"Mean": lambda g: chances @ at_targets(g), "Quantile": quantile}
    for name, statistic in (statistics | {"Expectile": expectile}).items():
        formula = formula.replace(sympy.Function(name), lambda *a, s=statistic: sympy.Float(s(*a)))
    return formula
