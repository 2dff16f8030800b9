"""Training under a loss in XGBoost, through its `train` and through its estimators."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xgboost

from symloss.errors import LossError
from symloss.integrations.metrics import listed_metrics, on_predictions, predictions
from symloss.integrations.objective import (
    Objective,
    add_validation_sets,
    check_continuation,
    library_link,
    score_scale,
)
from symloss.training.curvature import OVERSHOOT, Pair
from symloss.training.links import IDENTITY_LINK, LOG_LINK, LOGIT_LINK
from symloss.training.run import Run
from symloss.training.samples import Floats

# The settings that are in the units of the gradient, with their other names and their defaults.
_PENALTIES = {
    ("reg_lambda", "lambda"): 1.0,
    ("reg_alpha", "alpha"): 0.0,
    ("gamma", "min_split_loss"): 0.0,
    ("min_child_weight",): 1.0,
}
# A booster's objective maps its scores to predictions, and its base_score to a score.
_NO_LINK = "reg:squarederror"
_LINKS = {
    **dict.fromkeys(("reg:gamma", "reg:tweedie", "count:poisson"), LOG_LINK),
    **dict.fromkeys(("survival:aft", "survival:cox"), LOG_LINK),
    **dict.fromkeys(("reg:logistic", "binary:logistic"), LOGIT_LINK),
}
_OF_CLASSES = ("binary:", "multi:")
_SCALE = "symloss_scale"  # The attribute in which a booster records what its scores mean.


class XGBoostObjective(Objective):
    def train(
        self,
        params: Mapping[str, Any],
        dtrain: Any,
        num_boost_round: int = 10,
        *,
        data: Any = None,
        eval_data: Sequence[Any] | None = None,
        **options: Any,
    ) -> Any:
        """`xgboost.train` under this loss. The booster predicts scores, with the start included.

        `data` has the loss's other data for `dtrain`, and `eval_data` for each of `evals`.
        """
        labels, weight = self._labelled(dtrain)
        classes = self._named_classes(params.get("num_class", len(self.criterion.facts.links)))
        run = self.begin(labels, _class_weighted(params, labels, weight, classes), classes, data)
        sets = options["evals"] = list(options.get("evals") or [])
        add_validation_sets(run, [each.get_label() for each, _ in sets], eval_data)
        settings = dict(params, objective=_NO_LINK, disable_default_eval_metric=True)
        settings |= _settings(run, params, _NO_LINK, options.get("xgb_model"))
        names = listed_metrics(settings.pop("eval_metric", None)) if sets else []
        metrics = _in_order(run, [on_predictions(run, name, 0) for name in names])
        if builtin := [metric for metric in metrics if isinstance(metric, str)]:
            settings["eval_metric"] = builtin
        # This objective's `metric` would begin a run of its own.
        own = options.get("custom_metric")
        stand_ins = metrics[len(builtin) :]
        if own == self.metric or not (own or names):
            stand_ins, own = [*stand_ins, XGBoostMetric(run)], None
        if stand_ins:
            options["custom_metric"] = partial(self._report, stand_ins, own)
        options["callbacks"] = [_Describe(run, _NO_LINK), *(options.get("callbacks") or [])]
        booster = xgboost.train(
            settings, dtrain, num_boost_round, obj=lambda scores, _: run(None, scores), **options
        )
        run.warn(lambda: any(booster.get_score().values()))
        return booster

    def fit_estimator(
        self, model: Any, X: Any, labels: Any, weight: Any, classes: int, options: dict[str, Any]
    ) -> tuple[Any, Run]:
        """Fit one of the library's estimators, and leave nothing of symloss in it."""
        params, sets = model.get_params(), options.get("eval_set") or []
        weighted = _class_weighted(params, labels, weight, classes)
        run = self.begin(labels, weighted, classes, options.pop("data"))
        add_validation_sets(run, [each for _, each in sets], options.pop("eval_data"))
        # Under the matching built-in objective, metrics and saved models give predictions.
        link = library_link(run)
        objective = {"log": "reg:gamma", "logit": "reg:logistic"}.get(str(link), _NO_LINK)
        if classes:
            objective = "binary:logistic" if classes == 2 else "multi:softprob"
        metrics = [
            _on_predictions(run, metric, link is not None)
            for metric in listed_metrics(params["eval_metric"] if sets else None)
        ]
        if sum(map(callable, metrics)) > 1:
            raise LossError(f"Under {run.facts.label}, XGBoost can follow only one such metric.")
        settings = _settings(run, params, objective, options.get("xgb_model"))
        model.set_params(**settings, disable_default_eval_metric=True)
        metrics = _in_order(run, metrics) or [XGBoostMetric(run)]
        # It cannot take a list that holds only a function.
        model.objective, model.eval_metric = run, metrics if len(metrics) > 1 else metrics[0]
        model.callbacks = [_Describe(run, objective), *(params["callbacks"] or [])]
        model.fit(X, labels, sample_weight=weight, **options)
        model.objective, model.eval_metric = objective, params["eval_metric"]
        model.callbacks = params["callbacks"]
        run.warn(lambda: any(model.get_booster().get_score().values()))
        return model, run

    def from_arrays(self, labels: Floats, scores: Floats, sample_weight: Any = None) -> Pair:
        gradient, curvature = super().from_arrays(labels, scores, sample_weight)
        # The least weight of a leaf cannot be set from here, so the curvature is scaled to meet it.
        rows = self._run and self._run.rule.leaf_rows
        return (gradient / rows, curvature / rows) if rows else (gradient, curvature)

    def metric(self, scores: Floats, data: Any) -> tuple[str, float]:
        """The mean loss, as a `custom_metric`."""
        mean_loss = XGBoostMetric(self._run_for(scores, data))
        labels, weight = self._labelled(data)
        return mean_loss.__name__, mean_loss(labels, scores, weight)

    def _report(self, stand_ins: list[Any], own: Any, scores: Floats, data: Any) -> list[Any]:
        """One `custom_metric` for them all. The caller's own sees scores, as XGBoost has it."""
        labels, weight = self._labelled(data)
        found = [(metric.__name__, metric(labels, scores, weight)) for metric in stand_ins]
        more = own(scores, data) if own else []
        return found + (more if isinstance(more, list) else [more])

    def _damping(self, classes: int) -> float:
        return 2.0  # As in multi:softprob.


class XGBoostMetric:
    """The mean loss. XGBoost keeps six decimals of it, so a small one is multiplied up."""

    def __init__(self, run: Run) -> None:
        self.run, self.power = run, 0
        if 0 < (size := abs(run.starting_loss)) < 0.01:
            self.power = -math.floor(math.log10(size))
        self.__name__ = f"loss_x1e{self.power}" if self.power else "loss"

    def __call__(self, labels: Floats, scores: Floats, sample_weight: Any = None) -> float:
        return float(self.run.mean_loss(labels, scores, sample_weight) * 10.0**self.power)


class _Describe(xgboost.callback.TrainingCallback):
    """Tell the booster what its scores mean before the first round, so that checkpoints know."""

    def __init__(self, run: Run, objective: str) -> None:
        super().__init__()
        self.scale, self.objective = score_scale(run), objective

    def before_training(self, model: Any) -> Any:
        model.set_param("objective", self.objective)
        model.set_attr(**{_SCALE: self.scale})
        return model


def _on_predictions(run: Run, metric: Any, booster_has_link: bool) -> Any:
    """An estimator's metric. XGBoost gives a named one predictions, and a function scores."""
    if isinstance(metric, str):
        return metric if booster_has_link else on_predictions(run, metric, 0)

    def converted(labels: Floats, scores: Floats, **weight: Any) -> Any:
        return metric(labels, predictions(run, scores), **weight)

    converted.__name__ = getattr(metric, "__name__", "metric")
    return converted


def _in_order(run: Run, metrics: list[Any]) -> list[Any]:
    """XGBoost reports its own metrics first, and stops early by the last that it reports."""
    replaced = [metric for metric in metrics if hasattr(metric, "run")]
    if replaced and isinstance(metrics[-1], str):
        raise LossError(
            f"Under {run.facts.label}, early stopping would follow {replaced[-1].__name__} and "
            f"not {metrics[-1]}. List {metrics[-1]} first, or alone."
        )
    return sorted(metrics, key=callable)


def _class_weighted(params: Mapping[str, Any], labels: Any, weight: Any, classes: int) -> Any:
    """The weights with `scale_pos_weight` applied, which only built-in objectives would do."""
    if params.get("scale_pos_weight") in (None, 1) or classes > 2:
        return weight
    factors = np.where(labels == 1, float(params["scale_pos_weight"]), 1.0)
    return factors if weight is None else factors * weight


def _settings(run: Run, params: Mapping[str, Any], objective: str, earlier: Any) -> dict[str, Any]:
    """What to change in the parameters, for a booster that is told it has this objective."""
    start = run.start
    if earlier is not None:
        start = _earlier_start(run, earlier)
    elif params.get("base_score") is not None:
        start = run.constant_scores(params["base_score"])
    if (link := _LINKS.get(objective, IDENTITY_LINK)) == LOGIT_LINK:
        start = np.clip(start, -13, 13)  # Beyond this the probability rounds to 1.
    changes: dict[str, Any] = {"base_score": np.squeeze(link.value(start)).tolist()}
    if len(run.facts.outputs) > 1:
        changes["num_class"] = len(run.facts.outputs)
    if run.facts.overshoots and params.get("max_delta_step") is None:
        changes["max_delta_step"] = OVERSHOOT  # As in count:poisson.
    return changes if params.get("booster") == "gblinear" else changes | _penalties(run, params)


def _penalties(run: Run, params: Mapping[str, Any]) -> dict[str, float]:
    if run.rule.scale < 0.25:
        # XGBoost drops any split that gains less than 1e-6. Multiplying the gradient, the
        # curvature and the penalties alike changes nothing else.
        run.gain = 4.0 ** min(-math.floor(math.log2(run.rule.scale)), 40)
    changes = {}
    if run.gain != 1 or run.rule.leaf_rows:
        for names, default in _PENALTIES.items():
            name = next((name for name in names if params.get(name) is not None), None)
            setting = float(params[name]) if name else default * (run.leaf_weight or 1)
            changes[name or names[0]] = run.gain * setting
    return changes


def _earlier_start(run: Run, model: Any) -> Floats:
    """The starting scores of a model that training continues from."""
    if isinstance(model, xgboost.XGBModel):
        model = model.get_booster()
    booster = model if isinstance(model, xgboost.Booster) else xgboost.Booster(model_file=model)
    config = json.loads(booster.save_config())["learner"]
    link = _LINKS.get(objective := config["objective"]["name"], IDENTITY_LINK)
    usual = "logit" if objective.startswith(_OF_CLASSES) else link.name
    check_continuation(run, booster.attr(_SCALE) or usual)
    return link.score(np.array(json.loads(config["learner_model_param"]["base_score"])))
