"""The libraries' named metrics, on predictions.

Under a custom objective a library computes them on raw scores, and early stopping would be misled.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from symloss.errors import LossError
from symloss.integrations.boosting import RANKINGS, Training, metric_names
from symloss.integrations.classes import class_probabilities
from symloss.integrations.criterion import Floats

_OF_TARGETS = {
    "rmse": metrics.root_mean_squared_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mape": metrics.mean_absolute_percentage_error,
    **dict.fromkeys(("mse", "l2"), metrics.mean_squared_error),
    **dict.fromkeys(("mae", "l1"), metrics.mean_absolute_error),
}
_LOG_LOSSES = ("logloss", "binary_logloss", "multi_logloss")
_ERRORS = ("error", "binary_error")


@dataclass
class NamedMetric:
    """A metric in the form that XGBoost's estimators take. `for_lightgbm` is the other form."""

    run: Training
    __name__: str

    def __call__(self, labels: Any, scores: Floats, sample_weight: Any = None) -> float:
        criterion, name = self.run.criterion, self.__name__
        if name in _OF_TARGETS:
            found = criterion.prediction(scores)
            return float(_OF_TARGETS[name](labels, found, sample_weight=sample_weight))
        if name in _ERRORS:
            losses = labels != (
                scores.argmax(1) if scores.ndim > 1 else scores > criterion.threshold
            )
        else:
            chances = class_probabilities(criterion, scores, self.run.softmax)
            losses = -np.log(chances[np.arange(len(labels)), labels.astype(int)].clip(1e-15))
        return float(np.average(losses, weights=sample_weight))

    def for_lightgbm(self, labels: Any, scores: Floats, weight: Any) -> tuple[str, float, bool]:
        return self.__name__, self(labels, scores, weight), False


def on_predictions(run: Training, given: Any, form: Callable[[NamedMetric], Any]) -> list[Any]:
    """One metric or several, with those that would misread the scores replaced."""
    known = (*_LOG_LOSSES, *_ERRORS) if run.columns else tuple(_OF_TARGETS)
    found = []
    for metric in metric_names(given):
        if metric in known:
            found.append(form(NamedMetric(run, metric)))
        elif callable(metric) or metric in RANKINGS:
            found.append(metric)
        else:
            raise LossError(
                f"Under {run.criterion.shape.label}, the metric {metric} would see raw scores. "
                f"Name none, to follow the loss itself, or one of {', '.join(known)} and auc."
            )
    return found
