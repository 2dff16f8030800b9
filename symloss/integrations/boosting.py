"""One run of a booster on one data set, whatever the library. Exported objectives carry a copy."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from symloss.errors import LossError
from symloss.integrations.classes import (
    OneAgainstRest,
    Softmax,
    class_probabilities,
    log_odds,
    places,
)
from symloss.integrations.criterion import Criterion, Floats, TrainingWarning, checked_weights
from symloss.integrations.secants import SecantRule
from symloss.integrations.steps import BoundedRule, NewtonRule, Pair, Rule, SquareRule, stride
from symloss.integrations.vectors import Joint, as_columns

_PATIENCE = 8  # Rounds without a change, after which an objective used by itself speaks up.
RANKINGS = ("auc", "aucpr", "average_precision", "merror", "multi_error")  # Metrics of order only.


def metric_names(given: Any) -> list[Any]:
    """The metrics in a setting, which may hold none, one or several."""
    listed = given.split(",") if isinstance(given, str) else given
    listed = listed if isinstance(listed, list | tuple | set) else [listed]
    return [metric for metric in listed if metric not in (None, "None", "none", "custom")]


def choose_rule(criterion: Criterion, target: Floats, weight: Floats | None) -> Rule:
    shape = criterion.shape
    rule: type[Rule]
    if shape.kind == "residual":
        rule = SquareRule if shape.quadratic else SecantRule
    elif shape.curved and shape.likelihood:
        rule = NewtonRule
    elif shape.kind == "margin" or np.isin(target, (shape.negative, 1)).all():
        slope, bend = criterion.code.derivatives(1.0, criterion.threshold)
        rule = NewtonRule if shape.curved and -slope < 2 * stride(criterion) * bend else BoundedRule
    else:
        rule = SecantRule
    return rule(criterion, target, weight)


class Training:
    """The objective for one set of labels.

    `columns` is 0 if the labels are the targets, 1 for two classes that share a score, and
    otherwise the number of classes. `damping` is how the library scales a softmax's curvature.
    """

    def __init__(
        self, criterion: Criterion, labels: ArrayLike, weight: Any, columns: int, damping: float
    ) -> None:
        self.criterion, self.columns, self.labels = criterion, columns, np.asarray(labels)
        self.is_vector = criterion.shape.kind == "vector"
        self.softmax = columns > 1 and criterion.shape.softmax
        target = self._targets(self.labels)
        self.weight = weight = checked_weights(weight, len(target))
        self.rule: Rule | OneAgainstRest | Softmax | Joint
        if self.softmax or self.is_vector:
            counts = np.bincount(target.astype(np.intp), weight, max(columns, 2)).astype(float)
            if self.is_vector:
                self.rule = Joint(criterion, target, counts, damping * (columns > 1))
            else:
                self.rule = Softmax(
                    choose_rule(criterion, np.ones(1), None), target, counts, damping
                )
        elif columns > 1:
            self.rule = OneAgainstRest([choose_rule(criterion, each, weight) for each in target.T])
        else:
            self.rule = choose_rule(criterion, target, weight)
        self.start, self.scale = self.rule.start, self.rule.scale
        self.leaf: float | None = getattr(self.rule, "leaf", None)
        starts = ", ".join(f"{start:.6g}" for start in np.ravel(self.start))
        self.explanation = f"{criterion.shape.label} starts from {starts}. {self.rule.explanation}"
        self.gain = 1.0  # A factor for the gradient and the curvature alike.
        self.rounds = self.still_rounds = 0
        self.has_moved = self.has_slope = False
        self.last: Any = None

    def __deepcopy__(self, memo: object) -> Self:
        return self  # LightGBM copies its parameters, and the run would lose what it saw.

    def __call__(self, labels: Any, scores: Floats, sample_weight: Any = None) -> Pair:
        """The weighted gradient and curvature. The labels and the weights are known already."""
        if not self.rounds:
            self.first = scores.copy()
        self.rounds, self.last = self.rounds + 1, scores
        self.has_moved = self.has_moved or bool(np.ptp(scores - self.first, axis=0).any())
        with np.errstate(all="ignore"):
            gradient, curvature = self.rule(scores)
            if self.weight is not None or self.gain != 1:
                factor = self.gain * (1 if self.weight is None else self.weight)
                gradient, curvature = (gradient.T * factor).T, (curvature.T * factor).T
            gradient, curvature = (a.astype(np.float32, copy=False) for a in (gradient, curvature))
            if not np.isfinite(gradient.sum() + curvature.sum()):
                raise LossError(
                    f"The slope of {self.criterion.shape.label} overflows in round {self.rounds}. "
                    "Rescale the targets or the loss, or lower the learning rate."
                )
        self.has_slope = self.has_slope or bool(gradient.any())
        return gradient, curvature

    def mean_loss(self, labels: ArrayLike, scores: Floats, weight: ArrayLike | None) -> float:
        target, scores = self._targets(np.asarray(labels)), np.asarray(scores, float)
        value = self.criterion.code.value
        if self.is_vector:
            losses = value(as_columns(scores), target.astype(np.intp))
        elif self.softmax:
            losses = value(1.0, log_odds(scores, places(target))[0])
        else:
            losses = value(target, scores).reshape(len(target), -1).sum(1)
        return float(np.average(losses, weights=checked_weights(weight, len(target))))

    @cached_property
    def starting_loss(self) -> float:
        scores = np.full((len(self.labels), *np.shape(self.start)), self.start)
        return self.mean_loss(self.labels, scores, self.weight)

    def finish(self, has_splits: Callable[[], bool]) -> None:
        """Warn of what went wrong, and let go of the data."""
        if self.rounds:
            self.warn(self.has_moved or has_splits())
            del self.first, self.last
        del self.rule, self.labels, self.weight

    def warn(self, has_splits: bool) -> None:
        label, message = self.criterion.shape.label, self.rule.concern()
        if not self.has_slope:
            message = (
                f"The model is constant, because {label} has no slope at any row: the targets are "
                "all alike, or all lie where the loss is flat. Compare its scale with theirs."
            )
        elif not has_splits:
            message = (
                f"The model is constant, because no tree found a split under {label}. Check the "
                "features, the booster's limits on a leaf, and the scales of the loss and weights."
            )
        elif self.rounds > 1 and not self.has_moved and self.scale < 1e-5 * abs(self.first).min():
            message = (
                "The model is constant, because the targets differ only in digits that float32 "
                "does not keep. Subtract their mean."
            )
        elif not message and self.rounds > 1:
            before, after = (
                self.mean_loss(self.labels, s, self.weight) for s in (self.first, self.last)
            )
            if not after <= before + 0.01 * abs(before):
                message = (
                    f"Training raised the mean of {label} from {before:.4g} to {after:.4g}. "
                    "Lower the learning rate, or rescale the targets or the loss."
                )
        if message:
            warnings.warn(message, TrainingWarning, stacklevel=4)

    def check_metrics(self, names: list[Any]) -> None:
        """Warn if one of the library's own metrics would take scores for predictions."""
        shape = self.criterion.shape
        are_raw = self.columns or self.criterion.has_link or shape.kind in ("margin", "vector")
        if are_raw and (misled := [name for name in names if name not in RANKINGS]):
            warnings.warn(
                f"Under {shape.label}, the metric {misled[0]} sees raw scores, so it can mislead "
                "early stopping. Name no metric, to follow the loss itself.",
                TrainingWarning,
                stacklevel=3,
            )

    def _targets(self, labels: Any) -> Floats:
        """What the loss is computed against: class numbers, if it takes all the scores at once."""
        if not self.columns and not self.is_vector:
            return self.criterion.checked_targets(labels)
        classes = range(max(self.columns, 2))
        if not (is_class := np.isin(labels, classes)).all():
            row = is_class.argmin()
            raise LossError(f"Classes are 0 to {classes[-1]}, but row {row} has {labels[row]:g}.")
        if self.softmax or self.is_vector:
            return np.asarray(labels, float)
        if self.columns == 1:
            return self.criterion.class_targets(labels == 1)
        return np.array([self.criterion.class_targets(labels == k) for k in classes]).T


class Objective:
    """A loss for a library's own `train`. Called as (scores, data), it is a custom objective."""

    def __init__(self, criterion: Criterion) -> None:
        self.criterion = criterion
        self._training: Training | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.criterion.shape.label}>"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.criterion,)

    def __call__(self, scores: Floats, data: Any) -> Pair:
        labels, weight = self._labelled(data)
        return self.from_arrays(labels, scores, weight)

    def from_arrays(self, labels: Floats, scores: Floats, sample_weight: Any = None) -> Pair:
        """The same objective, in the form that the libraries' scikit-learn estimators call."""
        run = self._training
        is_known = run and run.columns == _columns(scores) and np.array_equal(run.labels, labels)
        if run and is_known and run.has_moved:  # Back at its first scores, training has restarted.
            is_known = not np.array_equal(scores, run.first)
        if not (run and is_known and np.array_equal(run.weight, sample_weight)):  # type: ignore[arg-type]
            run = self._training = self.begin(np.array(labels), sample_weight, _columns(scores))
        is_still = run.rounds and not run.has_moved and np.allclose(scores, run.last, 1e-6, 0)
        run.still_rounds += bool(is_still)
        found = run(labels, scores if run.has_moved else scores.copy())
        if is_still and run.still_rounds == _PATIENCE:
            run.warn(has_splits=False)
        return found

    def begin(
        self, labels: ArrayLike, weight: ArrayLike | None = None, columns: int = 0
    ) -> Training:
        """A run on these labels, whose `start` and `explanation` say what was chosen."""
        return Training(self.criterion, labels, weight, columns, self._damping(columns))

    def prediction(self, scores: ArrayLike) -> Floats:
        """A booster's scores on the scale of the targets."""
        return self.criterion.prediction(scores)

    def probabilities(self, scores: ArrayLike) -> Floats:
        """A booster's scores as a column of probabilities for each class."""
        softmax = self.criterion.shape.softmax and np.ndim(scores) > 1
        return class_probabilities(self.criterion, np.asarray(scores), softmax)

    def _run_for(self, scores: Floats, data: Any) -> Training:
        return self._training or self.begin(*self._labelled(data), _columns(scores))

    def _labelled(self, data: Any) -> tuple[Floats, Floats | None]:
        if not hasattr(data, "get_label"):
            raise LossError(
                "Give a scikit-learn estimator objective.from_arrays, or use with_loss."
            )
        weight = data.get_weight()
        return np.asarray(data.get_label()), None if weight is None or not len(weight) else weight

    def _damping(self, classes: int) -> float:
        raise NotImplementedError


def _columns(scores: Floats) -> int:
    return scores.shape[1] if scores.ndim > 1 else 0
