"""Metrics on predictions.

Under a custom objective a library hands its metrics raw scores, which misleads early stopping.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symloss.errors import LossError
from symloss.training.links import LOGIT_LINK
from symloss.training.probabilities import class_probabilities, has_probabilities
from symloss.training.run import Run
from symloss.training.samples import Floats

_RANKINGS = ("auc", "aucpr", "average_precision", "auc_mu", "merror", "multi_error")
_LOG_LOSSES = ("logloss", "mlogloss", "binary_logloss", "binary", "multi_logloss", "multiclass")
_ERROR_RATES = ("error", "binary_error")
_SQUARES = ("l2", "mse", "mean_squared_error", "regression", "regression_l2")
_ROOTS = ("rmse", "l2_root", "root_mean_squared_error", "rmsle")
_ABSOLUTES = ("mae", "l1", "mean_absolute_error", "regression_l1")
_RELATIVES = ("mape", "mean_absolute_percentage_error")
_OF_ONE_SCORE = (*_ERROR_RATES, *_SQUARES, *_ROOTS, *_ABSOLUTES, *_RELATIVES)
_NO_METRIC = (None, "", "None", "none", "null", "custom", "na")


class NamedMetric:
    """One of the libraries' own, as a function of labels and scores."""

    def __init__(self, run: Run, name: str, least_divisor: float) -> None:
        """The libraries differ in the least number that a relative error is divided by."""
        self.run, self.__name__, self.least_divisor = run, name, least_divisor

    def __call__(self, labels: Any, scores: Floats, sample_weight: Any = None) -> float:
        mean = np.average(self._errors(np.asarray(labels), scores), weights=sample_weight)
        return float(np.sqrt(mean) if self.__name__ in _ROOTS else mean)

    def _errors(self, labels: Any, scores: Floats) -> Any:
        criterion, name = self.run.criterion, self.__name__
        if name in _ERROR_RATES:
            return (labels > 0) != (scores > criterion.threshold)
        if name in _LOG_LOSSES:
            own = np.arange(len(labels)), labels.clip(0).astype(int)
            return -np.log(class_probabilities(criterion, scores)[own].clip(1e-15))
        found = predictions(self.run, scores)
        errors = np.log1p(found) - np.log1p(labels) if name == "rmsle" else found - labels
        if name in _RELATIVES:
            return np.abs(errors) / np.maximum(np.abs(labels), self.least_divisor)
        return np.abs(errors) if name in _ABSOLUTES else errors**2


def predictions(run: Run, scores: Floats) -> Floats:
    """What a metric sees under a built-in objective. Without probabilities, it is the scores."""
    if not run.classifies:
        return run.criterion.prediction(scores)
    if not has_probabilities(run.criterion):
        return scores - run.criterion.threshold
    chances = class_probabilities(run.criterion, scores)
    return chances if scores.ndim > 1 else chances[:, 1]


def listed_metrics(given: Any) -> list[Any]:
    """The metrics in a setting, which may hold none, one or several."""
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",")]
    listed = given if isinstance(given, list | tuple | set) else [given]
    return [each for each in listed if each not in _NO_METRIC]


def on_predictions(run: Run, name: str, least_divisor: float) -> str | NamedMetric:
    """The name itself, if the library's metric is right on scores, or else a stand-in for it."""
    has_one_score = np.ndim(run.start) == 0
    if not (run.classifies or run.criterion.has_link):
        return name
    if name in _RANKINGS and (has_one_score or run.classes):
        return name
    is_of_classes = run.classifies or run.facts.links == (LOGIT_LINK,) and not run.facts.outputs
    if name in _LOG_LOSSES and is_of_classes or name in _OF_ONE_SCORE and has_one_score:
        return NamedMetric(run, name, least_divisor)
    raise LossError(
        f"Under {run.facts.label}, the metric {name} would see raw scores. Name none, to follow "
        "the loss itself, or give a function of the targets and the predictions."
    )
