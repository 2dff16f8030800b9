"""Training under a loss in LightGBM, through its `train` and through its estimators."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import lightgbm
import numpy as np

from symloss.errors import LossError
from symloss.integrations.metrics import listed_metrics, on_predictions, predictions
from symloss.integrations.objective import (
    Objective,
    add_validation_sets,
    check_continuation,
    library_link,
    score_scale,
)
from symloss.training.curvature import Pair
from symloss.training.run import Run
from symloss.training.samples import Floats

_LEAF_WEIGHT = 1e-3  # The default of min_sum_hessian_in_leaf.
_IN_GRADIENT_UNITS = (
    *("lambda_l1", "lambda_l2", "min_gain_to_split", "min_sum_hessian_in_leaf"),
    *("cegb_penalty_split", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
)
# For each link, the line of a model file that applies it.
_OBJECTIVE_LINES = {
    "identity": "regression",
    "log": "poisson",
    "logit": "binary sigmoid:1",
    "softmax": "multiclass num_class:{classes}",
}
_SCORE_SCALES = {
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclass", "multiclassova"), "logit"),
}


class LightGBMObjective(Objective):
    def train(
        self,
        params: Mapping[str, Any],
        train_set: Any,
        num_boost_round: int = 100,
        *,
        data: Any = None,
        eval_data: Sequence[Any] | None = None,
        **options: Any,
    ) -> Any:
        """`lightgbm.train` under this loss. The booster predicts scores, with the start included.

        `data` has the loss's other data for `train_set`, and `eval_data` for each of `valid_sets`.
        """
        labels, weight = _unconstructed(train_set)
        columns = _setting(params, "num_class", len(self.criterion.facts.links))
        classes = self._named_classes(columns)
        run = self.begin(labels, self._class_weighted(params, labels, weight), classes, data)
        sets = options.get("valid_sets") or []
        sets = [sets] if isinstance(sets, lightgbm.Dataset) else sets
        add_validation_sets(run, [_unconstructed(each)[0] for each in sets], eval_data)
        settings = _settings(run, params, options.get("init_model"))
        settings["objective"] = settings["objective"] or (lambda scores, _: run(None, scores))
        # These see scores, as LightGBM has it. This objective's `metric` would begin its own run.
        own = [
            self._as_feval(_mean_loss(run)) if each == self.metric else each
            for each in listed_metrics(options.get("feval"))
        ]
        settings["metric"], stand_ins = _metrics(run, _named_metrics(params) if sets else [], own)
        options["feval"] = [*map(self._as_feval, stand_ins), *own]
        has_offsets = options.get("init_model") is not None or train_set.init_score is not None
        started = [train_set, *sets] if _starts(params, has_offsets) else []
        if started:
            options["callbacks"] = _with_start(run, params, options.get("callbacks"))
        with _starting_scores(run, started), _usable_features():
            booster = lightgbm.train(settings, train_set, num_boost_round, **options)
        run.warn(lambda: booster.feature_importance().any())
        return booster

    def fit_estimator(
        self, model: Any, X: Any, labels: Any, weight: Any, classes: int, options: dict[str, Any]
    ) -> tuple[Any, Run]:
        """Fit one of the library's estimators, and leave nothing of symloss in it."""
        defaults, sets = lightgbm.LGBMModel().get_params(), options.pop("eval_set", None) or []
        params = {
            name: value
            for name, value in model.get_params().items()
            if name not in defaults or value != defaults[name]
        }
        weighted = self._class_weighted(params, labels, weight, classes)
        run = self.begin(labels, weighted, classes, options.pop("data"))
        add_validation_sets(run, [each for _, each in sets], options.pop("eval_data"))
        settings = _settings(run, params, options.get("init_model"))
        settings |= {"objective": settings["objective"] or run, "class_weight": None}
        # A custom objective fails if every feature is filtered out, as on a few dozen rows.
        settings.setdefault("feature_pre_filter", False)
        asked = listed_metrics(options.get("eval_metric"))
        names = [each for each in asked if isinstance(each, str)] + _named_metrics(params)
        own = [_on_predictions(run, each) for each in asked if callable(each)]
        settings["metric"], stand_ins = _metrics(run, names if sets else [], own)
        options["eval_metric"] = [*stand_ins, *own]
        has_offsets = any(options.get(name) is not None for name in ("init_score", "init_model"))
        if _starts(params, has_offsets):
            options["init_score"] = run.starting_scores(len(labels))
            options["eval_init_score"] = [run.starting_scores(len(each)) for _, each in sets]
            options["callbacks"] = _with_start(run, params, options.get("callbacks"))
        if sets:
            options["eval_X"], options["eval_y"] = zip(*sets, strict=True)
        model = type(model)(**settings)
        with _usable_features():
            model.fit(X, labels, sample_weight=weight, **options)
        _record_link(model, run)
        run.warn(lambda: model.booster_.feature_importance().any())
        return model, run

    def __call__(self, scores: Floats, data: Any) -> Pair:
        gradient, curvature = super().__call__(scores, data)
        wanted, params = self._run_for(scores, data).leaf_weight, data.params or {}
        if not wanted or any(_setting(params, name) for name in _IN_GRADIENT_UNITS):
            return gradient, curvature
        # The least weight of a leaf cannot be set from here, so the curvature is scaled to meet it.
        return gradient * (_LEAF_WEIGHT / wanted), curvature * (_LEAF_WEIGHT / wanted)

    def metric(self, scores: Floats, data: Any) -> tuple[str, float, bool]:
        """The mean loss, as an `feval`."""
        labels, weight = self._labelled(data)
        return "loss", self._run_for(scores, data).mean_loss(labels, scores, weight), False

    def _as_feval(self, metric: Callable[..., Any]) -> Callable[[Floats, Any], Any]:
        return lambda scores, data: metric(data.get_label(), scores, data.get_weight())

    def _class_weighted(
        self, params: Mapping[str, Any], labels: Any, weight: Any, classes: int = 0
    ) -> Any:
        """The weights with two classes balanced as asked, as the built-in objective would."""
        is_binary = classes or self.criterion.classifies or self.criterion.facts.links[0].upper == 1
        factors = np.array([1, float(_setting(params, "scale_pos_weight", 1))])
        if _is_on(params, "is_unbalance"):
            counts = np.bincount(labels == 1, minlength=2).clip(1)
            factors = counts.max() / counts
        if factors[0] == factors[1] or not is_binary or labels.max() > 1:
            return weight
        return factors[(labels == 1).astype(int)] * (1 if weight is None else weight)

    def _damping(self, classes: int) -> float:
        return classes / max(classes - 1, 1)  # As in the multiclass objective.


class _AddStart:
    """Add to the first trees' leaves, in the first round or else in each."""

    order = -(10**9)  # Before any callback that saves a checkpoint.

    def __init__(self, start: Any, *, each_round: bool, before_iteration: bool = False) -> None:
        self.starts, self.each_round = np.ravel(start), each_round
        self.before_iteration = before_iteration

    def __call__(self, state: Any) -> None:
        is_due = self.each_round if state.iteration else not self.before_iteration
        if not is_due:
            return
        trees, booster = state.model.dump_model(num_iteration=1)["tree_info"], state.model
        for index, (tree, start) in enumerate(zip(trees, self.starts, strict=True)):
            for leaf in range(tree["num_leaves"]):
                booster.set_leaf_output(index, leaf, booster.get_leaf_output(index, leaf) + start)


def _with_start(run: Run, params: Mapping[str, Any], callbacks: Any) -> list[Any]:
    """Put the start into the first trees, since LightGBM leaves `init_score` out of a model."""
    is_dart = str(_setting(params, "boosting")).lower() == "dart"
    ours = [_AddStart(run.start, each_round=is_dart)]
    if is_dart:  # It drops and rescales earlier trees, so it must find them without the start.
        ours.append(_AddStart(-run.start, each_round=True, before_iteration=True))
    return [*ours, *(callbacks or [])]


def _aliases(name: str) -> list[str]:
    """A setting's names, from the library's own table, with the one that prevails first."""
    return list(lightgbm.basic._ConfigAliases.get_sorted(name))


def _setting(params: Mapping[str, Any], name: str, default: Any = None) -> Any:
    return next((params[n] for n in _aliases(name) if params.get(n) is not None), default)


def _is_on(params: Mapping[str, Any], name: str, default: bool = False) -> bool:
    return str(_setting(params, name, default)).lower() in ("true", "+", "1")


def _named_metrics(params: Mapping[str, Any]) -> list[str]:
    return listed_metrics(_setting(params, "metric"))


def _starts(params: Mapping[str, Any], has_offsets: bool) -> bool:
    return not has_offsets and _is_on(params, "boost_from_average", True)


def _settings(run: Run, params: Mapping[str, Any], earlier: Any) -> dict[str, Any]:
    """The parameters, with no metric, and with no objective unless a built-in one serves."""
    refused = [name for name in ("linear_tree", "reg_sqrt") if _is_on(params, name)]
    if refused or str(_setting(params, "boosting")).lower() in ("rf", "random_forest"):
        mode = refused[0] if refused else "random forests"
        raise LossError(f"LightGBM's {mode} cannot be used with a loss from symloss.")
    if earlier is not None:
        check_continuation(run, _earlier_scale(earlier) or score_scale(run))
    replaced = {*_aliases("objective"), *_aliases("metric")}
    settings = {name: value for name, value in params.items() if name not in replaced}
    settings["objective"] = _built_in_objective(run, params)
    if len(run.facts.outputs) > 1 and _setting(params, "num_class") is None:
        settings["num_class"] = len(run.facts.outputs)
    if run.leaf_weight:
        if _setting(params, "min_sum_hessian_in_leaf") is None:
            settings["min_child_weight"] = run.leaf_weight
        if _setting(params, "lambda_l2") is None:
            settings["reg_lambda"] = run.leaf_weight / 2
    return settings


def _built_in_objective(run: Run, params: Mapping[str, Any]) -> str | None:
    """The library's objective, if it takes the same steps. Only it can skip summing curvatures."""
    if run.classes or not run.facts.quadratic or run.facts.valley[0]:
        return None
    # It keeps the targets in float32, and would diverge without a word.
    if run.labels.std() < 1e-3 * abs(run.start) or float(_setting(params, "learning_rate", 0)) > 1:
        return None
    run(None, run.starting_scores(len(run.labels)))  # The run sees one round, to report on.
    return "regression"


def _earlier_scale(model: Any) -> str | None:
    """What the scores of a model mean, unless its objective was a custom one."""
    model = getattr(model, "booster_", model)
    booster = model if isinstance(model, lightgbm.Booster) else lightgbm.Booster(model_file=model)
    name, *options = booster.dump_model(num_iteration=1).get("objective", "custom").split()
    if name == "custom":
        return None
    return "square root" if "sqrt" in options else _SCORE_SCALES.get(name, "identity")


def _mean_loss(run: Run) -> Callable[[Floats, Floats, Any], tuple[str, float, bool]]:
    return lambda y, scores, weight: ("loss", run.mean_loss(y, scores, weight), False)


def _metrics(run: Run, names: list[str], own: list[Any]) -> tuple[Any, list[Any]]:
    """The setting for the library's metrics, and functions that stand in for the other names."""
    if not names and not own:
        return "None", [_mean_loss(run)]

    def reported(metric: Any) -> Callable[[Floats, Floats, Any], tuple[str, float, bool]]:
        return lambda y, scores, weight: (metric.__name__, metric(y, scores, weight), False)

    found = [on_predictions(run, name, 1) for name in dict.fromkeys(names)]
    builtin = [metric for metric in found if isinstance(metric, str)]
    return builtin or "None", [reported(metric) for metric in found if callable(metric)]


def _on_predictions(run: Run, metric: Callable[..., Any]) -> Callable[..., Any]:
    """An estimator's metric, which takes the weights and the groups if it has room for them."""
    count = len(inspect.signature(metric).parameters)
    return lambda y, scores, weight, group: metric(
        *(y, predictions(run, scores), weight, group)[:count]
    )


def _record_link(model: Any, run: Run) -> None:
    """Name the matching built-in objective, so that the model predicts the same by itself."""
    link, booster = library_link(run), model.booster_
    line = _OBJECTIVE_LINES.get(str(link), "custom").format(classes=run.classes)
    if len(run.facts.outputs) > 1:  # No built-in objective has these columns.
        line = "custom"
    elif link:
        head, trees = booster.model_to_string().split("\nfeature_names=", 1)
        kept = [each for each in head.split("\n") if not each.startswith("objective=")]
        booster.model_from_string("\n".join([*kept, f"objective={line}", f"feature_names={trees}"]))
    model.set_params(objective=line.split()[0])


@contextmanager
def _starting_scores(run: Run, sets: list[Any]) -> Iterator[None]:
    try:
        for data in sets:
            data.set_init_score(run.starting_scores(len(_unconstructed(data)[0])))
        yield
    finally:
        for data in sets:
            data.init_score = None
            if data._handle is not None:  # It has been constructed.
                data.set_field("init_score", None)


@contextmanager
def _usable_features() -> Iterator[None]:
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


def _unconstructed(data: Any) -> tuple[Floats, Floats | None]:
    """Labels and weights. Constructing the set would fix its bins before it sees the parameters."""
    if data.label is None:
        data.construct().get_weight()
    weight = None if data.weight is None else np.ravel(data.weight)
    return np.ravel(data.get_label()), weight
