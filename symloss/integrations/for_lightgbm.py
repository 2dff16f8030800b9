"""A loss as a LightGBM objective. Exported objectives carry a copy of this module."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import lightgbm
import numpy as np

from symloss.errors import LossError
from symloss.integrations.boosting import Objective, Training, metric_names
from symloss.integrations.criterion import Floats
from symloss.integrations.steps import Pair

_OBJECTIVES = ("objective", "objective_type", "app", "application", "loss")
METRICS = ("metric", "metrics", "metric_types")
_PENALTIES = re.compile("lambda|reg_alpha|regularization|gain|cegb_penalty")  # In all their names.
_BALANCES = ("scale_pos_weight", "is_unbalance")
_RATES = ("learning_rate", "shrinkage_rate", "eta")
_LEAF_WEIGHT = 1e-3  # The default of the next setting.
_LEAF_WEIGHTS = (
    "min_child_weight",
    "min_sum_hessian_in_leaf",
    "min_sum_hessian_per_leaf",
    "min_sum_hessian",
    "min_hessian",
)


class LightGBMObjective(Objective):
    def train(
        self, params: Mapping[str, Any], train_set: Any, num_boost_round: int = 100, **options: Any
    ) -> Any:
        """`lightgbm.train` under this loss. The booster's scores include the start."""
        params = {name: value for name, value in params.items() if name not in _OBJECTIVES}
        labels, weight = _unconstructed(train_set)
        classes = int(params.get("num_class", params.get("num_classes", 1)))
        run = self.begin(labels, lightgbm_weights(params, labels, weight), classes * (classes > 1))
        if not named_metrics(params):
            params["metric"] = "None"
            options.setdefault(
                "feval",
                lambda scores, data: (
                    "loss",
                    run.mean_loss(data.get_label(), scores, data.get_weight()),
                    False,
                ),
            )
        elif options.get("valid_sets"):
            run.check_metrics(named_metrics(params))
        params |= lightgbm_settings(run, params)
        params["objective"] = built_in(run, params) or (lambda scores, _: run(None, scores))
        others = options.get("valid_sets") or []
        sets = [train_set, *([others] if isinstance(others, lightgbm.Dataset) else others)]
        if options.get("init_model") is not None or train_set.init_score is not None:
            sets = []
        try:
            for data in sets:
                data.set_init_score(starting_scores(run, params, len(_unconstructed(data)[0])))
            with usable_features():
                booster = lightgbm.train(params, train_set, num_boost_round, **options)
        finally:
            for data in sets:
                _clear_scores(data)
        if sets:
            add_start(booster, run)
        run.finish(lambda: booster.feature_importance().any())
        return booster

    def __call__(self, scores: Floats, data: Any) -> Pair:
        gradient, curvature = super().__call__(scores, data)
        run, params = self._run_for(scores, data), data.params or {}
        is_unpenalised = not any(value for name, value in params.items() if _PENALTIES.search(name))
        if is_unpenalised and (wanted := list(lightgbm_settings(run, params).values())):
            # The setting cannot be changed from here, so the curvature is scaled to meet it.
            return gradient * (_LEAF_WEIGHT / wanted[0]), curvature * (_LEAF_WEIGHT / wanted[0])
        return gradient, curvature

    def metric(self, scores: Floats, data: Any) -> tuple[str, float, bool]:
        """The mean loss, as an `feval`."""
        labels, weight = self._labelled(data)
        return "loss", self._run_for(scores, data).mean_loss(labels, scores, weight), False

    def _damping(self, classes: int) -> float:
        return classes / max(classes - 1, 1)  # As in the multiclass objective.


@contextmanager
def usable_features() -> Iterator[None]:
    """Name the cause of a failed check that only custom objectives meet."""
    try:
        yield
    except lightgbm.basic.LightGBMError as error:
        if "num_features()" not in str(error):
            raise
        raise LossError(
            "LightGBM has no feature to split on: each is constant, or there are too few rows for "
            "min_data_in_leaf and min_data_in_bin."
        ) from None


def named_metrics(params: Mapping[str, Any]) -> list[Any]:
    return [metric for name in METRICS for metric in metric_names(params.get(name))]


def lightgbm_weights(params: Mapping[str, Any], labels: Any, weight: Any) -> Any:
    """The weights with the classes balanced as asked, which only built-in objectives would do."""
    factors, is_positive = [1.0, params.get("scale_pos_weight") or 1.0], labels == 1
    if params.get("is_unbalance"):
        counts = np.bincount(is_positive, minlength=2).clip(1)
        factors = counts.max() / counts
    if factors[0] == factors[1] or labels.max() > 1:
        return weight
    return np.where(is_positive, factors[1], factors[0]) * (1 if weight is None else weight)


def built_in(run: Training, params: Mapping[str, Any]) -> str | None:
    """The library's objective, if it takes the same steps. Only it can skip summing curvatures."""
    shape, labels = run.criterion.shape, run.labels
    if run.columns or not shape.quadratic or shape.valley[0] or any(map(params.get, _BALANCES)):
        return None
    # It keeps the targets in float32, and would diverge without a word.
    if labels.std() < 1e-3 * abs(run.start) or any(float(params.get(r) or 0) > 1 for r in _RATES):
        return None
    run(None, np.full(len(labels), run.start))  # The run sees one round, to report on.
    return "regression"


def lightgbm_settings(run: Training, params: Mapping[str, Any]) -> dict[str, Any]:
    """What to change in the parameters for this run."""
    if not run.leaf or any(
        params.get(name, _LEAF_WEIGHT) != _LEAF_WEIGHT for name in _LEAF_WEIGHTS
    ):
        return {}
    # LightGBM estimates a leaf's size from its curvature, and lets lone outliers through.
    name = next((name for name in _LEAF_WEIGHTS if name in params), _LEAF_WEIGHTS[0])
    return {name: run.leaf * (1.0 if run.weight is None else float(run.weight.mean()))}


def starting_scores(run: Training, params: Mapping[str, Any], rows: int) -> Floats:
    kinds = {params.get(name) for name in ("boosting", "boosting_type", "boost")}
    if params.get("linear_tree") or kinds & {"rf", "random_forest"}:
        raise LossError(
            "LightGBM's linear trees and random forests cannot take a custom loss here."
        )
    return np.full((rows, *np.shape(run.start)), run.start)


def add_start(booster: Any, run: Training) -> None:
    """Put the start into the first trees, since LightGBM leaves `init_score` out of predictions."""
    trees = booster.dump_model(num_iteration=1)["tree_info"]
    for index, (tree, start) in enumerate(zip(trees, np.ravel(run.start), strict=False)):
        for leaf in range(tree["num_leaves"]):
            booster.set_leaf_output(index, leaf, booster.get_leaf_output(index, leaf) + start)


def _unconstructed(data: Any) -> tuple[Floats, Floats | None]:
    """Labels and weights. Constructing the set would fix its bins before it sees the parameters."""
    if data.label is None:
        data.construct().get_weight()
    weight = None if data.weight is None else np.ravel(data.weight)
    return np.ravel(data.get_label()), weight


def _clear_scores(data: Any) -> None:
    data.init_score = None
    with suppress(Exception):  # LightGBM raises a bare one if the set was never constructed.
        data.set_field("init_score", None)
