"""A loss as an XGBoost objective. Exported objectives carry a copy of this module."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xgboost

from symloss.integrations.boosting import Objective, Training, metric_names
from symloss.integrations.criterion import Floats

# The settings that are in the units of the gradient, with their other names and their defaults.
_PENALTIES = {
    ("reg_lambda", "lambda"): 1.0,
    ("reg_alpha", "alpha"): 0.0,
    ("gamma", "min_split_loss"): 0.0,
    ("min_child_weight",): 1.0,
}


class XGBoostObjective(Objective):
    def train(
        self, params: Mapping[str, Any], dtrain: Any, num_boost_round: int = 10, **options: Any
    ) -> Any:
        """`xgboost.train` under this loss. The booster's scores include the start."""
        labels, weight = self._labelled(dtrain)
        # Under this objective `predict` gives the scores as they are, a column for each class.
        params = dict(params, objective="reg:squarederror")
        weight = class_weighted(params, labels, weight)
        classes = int(params.get("num_class") or 0)
        run = self.begin(labels, weight, classes * (classes > 1))
        if "eval_metric" not in params:
            metric = XGBoostMetric(run)
            params["disable_default_eval_metric"] = True
            options.setdefault(
                "custom_metric", lambda scores, data: metric.pair(scores, *self._labelled(data))
            )
        elif options.get("evals"):
            run.check_metrics(metric_names(params["eval_metric"]))
        if options.get("xgb_model") is None and "base_score" not in params:
            params["base_score"] = np.asarray(run.start).tolist()
        params |= xgboost_settings(run, params)
        booster = xgboost.train(
            params, dtrain, num_boost_round, obj=lambda scores, _: run(None, scores), **options
        )
        run.finish(lambda: has_xgboost_splits(booster))
        return booster

    def metric(self, scores: Floats, data: Any) -> tuple[str, float]:
        """The mean loss, as a `custom_metric`."""
        return XGBoostMetric(self._run_for(scores, data)).pair(scores, *self._labelled(data))

    def _damping(self, classes: int) -> float:
        return 2.0  # As in multi:softprob.


class XGBoostMetric:
    """The mean loss. XGBoost keeps six decimals of it, so a small one is multiplied up."""

    def __init__(self, run: Training) -> None:
        self.run, self.power = run, 0
        if 0 < (size := abs(run.starting_loss)) < 0.01:
            self.power = -math.floor(math.log10(size))
        self.__name__ = f"loss_x1e{self.power}" if self.power else "loss"

    def __call__(
        self, labels: Floats, scores: Floats, sample_weight: Floats | None = None
    ) -> float:
        return float(self.run.mean_loss(labels, scores, sample_weight) * 10.0**self.power)

    def pair(self, scores: Floats, labels: Floats, weight: Floats | None) -> tuple[str, float]:
        return self.__name__, self(labels, scores, weight)


def class_weighted(params: Mapping[str, Any], labels: Any, weight: Any) -> Any:
    """The weights with `scale_pos_weight` applied, which only built-in objectives would do."""
    if params.get("scale_pos_weight") in (None, 1) or params.get("num_class"):
        return weight
    return np.where(labels == 1, params["scale_pos_weight"], 1.0) * (
        1 if weight is None else weight
    )


def xgboost_settings(run: Training, params: Mapping[str, Any]) -> dict[str, Any]:
    """What to change in the parameters for this run."""
    changes = {}
    if run.criterion.shape.overshoots and params.get("max_delta_step") is None:
        changes["max_delta_step"] = 0.7  # As in count:poisson.
    if params.get("booster") == "gblinear":
        return changes
    if run.scale < 0.25:
        # XGBoost drops any split that gains less than 1e-6. Multiplying the gradient, the
        # curvature and the penalties alike changes nothing else.
        run.gain = 4.0 ** min(-math.floor(math.log2(run.scale)), 40)
    if run.gain == 1 and not run.leaf:
        return changes
    for names, default in _PENALTIES.items():
        name = next((name for name in names if params.get(name) is not None), None)
        setting = float(params[name]) if name else default * (run.leaf or 1)
        changes[name or names[0]] = run.gain * setting
    return changes


def has_xgboost_splits(booster: Any) -> bool:
    return any(booster.get_score().values())
