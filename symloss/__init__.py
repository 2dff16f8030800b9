"""Derive, prove, compare and export loss functions from their formulas."""

from importlib import import_module
from typing import Any

# Each public name and its module, which is imported on first use.
_EXPORTS = {
    "Analysis": "symloss.analysis",
    "LinearClassifier": "symloss.integrations.linear_models",
    "LinearRegressor": "symloss.integrations.linear_models",
    "Loss": "symloss.model",
    "LossError": "symloss.errors",
    "Table": "symloss.report.table",
    "TrainingWarning": "symloss.integrations.criterion",
    "Verdict": "symloss.verdict",
    "analyze": "symloss.analysis",
    "compare": "symloss.report.comparison",
    "equivalent": "symloss.equivalence",
    "lambdify": "symloss.export",
    "least_squares_loss": "symloss.integrations.least_squares",
    "load_losses": "symloss.reading",
    "lookalikes": "symloss.equivalence",
    "loss": "symloss.reading",
    "objective": "symloss.integrations.libraries",
    "plot": "symloss.report.plots",
    "proximal_operator": "symloss.proximal",
    "robust_norm": "symloss.integrations.robust_norm",
    "screen": "symloss.batch.screening",
    "slice_of": "symloss.multivariate.slices",
    "table": "symloss.report.table",
    "with_loss": "symloss.integrations.boosted_models",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'symloss' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_EXPORTS[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
