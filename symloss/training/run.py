"""One run of a booster on one data set, whatever the library."""

from __future__ import annotations

import warnings
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from symloss.errors import LossError
from symloss.training.classes import OneAgainstRest, SoftmaxRule, VectorRule
from symloss.training.criterion import Criterion
from symloss.training.curvature import LabelRule, NewtonRule, Pair, Rule, SquareRule, label_radius
from symloss.training.diagnosis import ResidualHistory, TrainingWarning
from symloss.training.links import LOGIT_LINK
from symloss.training.probabilities import class_scores, has_probabilities, log_odds, own_entries
from symloss.training.samples import Floats, Samples, checked_weights
from symloss.training.start import best_constant
from symloss.training.trust_region import TrustRegionRule


def choose_rule(criterion: Criterion, samples: Samples) -> Rule:
    facts = criterion.facts
    if facts.quadratic:
        return SquareRule(criterion, samples)
    if facts.log_linear:
        newton = NewtonRule(criterion, samples)
        return newton if newton.is_stable() else TrustRegionRule(criterion, samples)
    are_labels = facts.kind == "general" and np.isin(samples.target, (facts.negative, 1)).all()
    if facts.kind != "margin" and not are_labels:
        return TrustRegionRule(criterion, samples)
    slope, bend = criterion.code.derivatives(1.0, criterion.threshold)
    if facts.curved and -slope < 2 * label_radius(criterion) * bend:
        return NewtonRule(criterion, samples)
    return LabelRule(criterion, samples)


class Run:
    """The objective for one set of labels.

    `classes` is 0 if the labels are the targets, and two classes share one score. `damping` is
    how the library scales a softmax's curvature.
    """

    def __init__(
        self,
        criterion: Criterion,
        labels: ArrayLike,
        weight: Any = None,
        data: Any = None,
        classes: int = 0,
        damping: float = 1.0,
    ) -> None:
        self.criterion, self.facts, self.labels = criterion, criterion.facts, np.asarray(labels)
        self.classes = max(classes, 2) if self.facts.kind == "vector" else classes
        # Whether the loss sees the scores of all the classes at once.
        self.couples_classes = self.facts.kind == "vector" or classes > 2 and self.facts.softmax
        self.samples = self._checked(self.labels, weight, data)
        self.criterion = criterion.fitted_to(self.samples.target)
        self.rule = self._rule(damping)
        self.start, self.weight = self.rule.start, self.samples.weight
        self.gain = 1.0  # A factor for the gradient and the curvature alike.
        self.rounds, self.has_moved, self.has_slope = 0, False, False
        self._validation: dict[bytes, deque[Samples]] = defaultdict(deque)
        self._history: ResidualHistory | None = None
        if self.facts.kind == "residual" and not self.facts.quadratic and not classes:
            self._watched = self.samples.subsample()
            first = self.start - self.samples.target[self._watched]
            self._history = ResidualHistory(criterion, first)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # LightGBM copies its parameters, and the run would lose what it saw.

    def __call__(self, labels: Any, scores: Floats, sample_weight: Any = None) -> Pair:
        """The weighted gradient and curvature. The labels and the weights are known already."""
        if not self.rounds:
            self.first = scores.copy()
        self.rounds, self.last = self.rounds + 1, scores
        self.has_moved = self.has_moved or bool(np.ptp(scores - self.first, axis=0).any())
        if self._history:
            self._history.record(scores[self._watched] - self.samples.target[self._watched])
        with np.errstate(all="ignore"):
            gradient, curvature = self.rule(scores)
            if self.weight is not None or self.gain != 1:
                factor = self.gain * (1 if self.weight is None else self.weight)
                gradient, curvature = (gradient.T * factor).T, (curvature.T * factor).T
            gradient, curvature = (a.astype(np.float32, copy=False) for a in (gradient, curvature))
            if not np.isfinite(gradient.sum() + curvature.sum()):
                raise LossError(
                    f"The slope of {self.facts.label} overflows in round {self.rounds}. "
                    "Rescale the targets or the loss, or lower the learning rate."
                )
        self.has_slope = self.has_slope or bool(gradient.any())
        return gradient, curvature

    @property
    def explanation(self) -> str:
        starts = ", ".join(f"{start:.6g}" for start in np.ravel(self.start))
        predicts = "" if self.classes else self.criterion.explanation
        return " ".join(
            filter(None, (predicts, f"The scores start from {starts}.", self.rule.explanation))
        )

    @property
    def classifies(self) -> bool:
        return bool(self.classes) or self.criterion.classifies

    @property
    def leaf_weight(self) -> float | None:
        """The total curvature that a leaf needs, if the libraries' defaults are too little."""
        if self.rule.leaf_rows is None or self.weight is None:
            return self.rule.leaf_rows
        return self.rule.leaf_rows * float(self.weight.mean())

    def constant_scores(self, prediction: ArrayLike) -> Floats:
        """The scores that predict a target, the variables, or the positive class's probability."""
        given, criterion = np.ravel(np.asarray(prediction, float)), self.criterion
        if self.classes > 2:  # The libraries take these as scores.
            return given
        if len(given) != len(self.facts.links):
            raise LossError(f"base_score needs {len(self.facts.links)} numbers, not {len(given)}.")
        if self.classifies:
            labels = Samples(np.array([self.facts.negative, 1]), np.append(1 - given, given))
            is_graded = self.facts.kind != "vector" and has_probabilities(criterion)
            scores = LOGIT_LINK.score(given)
            if is_graded and np.isfinite(scores).all():
                scores[0] = best_constant(criterion, labels)
        elif self.facts.solved:
            scores = np.array([best_constant(criterion, criterion.samples(given))])
        else:
            scores = np.array(
                [
                    link.score(value - (0 if link.origin is None else given[link.origin]))
                    for link, value in zip(self.facts.links, given, strict=True)
                ]
            )
        if not np.isfinite(scores).all():
            raise LossError(f"A model under {self.facts.label} cannot predict {prediction!s}.")
        return scores

    def starting_scores(self, rows: int) -> Floats:
        return np.full((rows, *np.shape(self.start)), self.start)

    def add_validation_set(self, labels: ArrayLike, data: Any = None) -> None:
        """Check its rows, and keep its data, which a library does not pass to a metric."""
        self._validation[_fingerprint(labels)].append(self._checked(np.ravel(labels), None, data))

    def mean_loss(self, labels: ArrayLike, scores: Floats, weight: Any = None) -> float:
        """Over a validation set, which is known by its labels. Sets with the same take turns."""
        if not (known := self._validation[_fingerprint(labels)]):
            self.add_validation_set(labels)
        samples = known[0]._replace(weight=weight)
        known.rotate(-1)
        return self._mean_loss(samples, scores)

    @property
    def starting_loss(self) -> float:
        return self._mean_loss(self.samples, self.starting_scores(len(self.labels)))

    def warn(self, has_splits: Callable[[], bool]) -> None:
        """Say what went wrong, if anything did."""
        if self.rounds and (message := self._concern(self.has_moved or has_splits())):
            warnings.warn(message, TrainingWarning, stacklevel=4)

    def _concern(self, has_splits: bool) -> str | None:
        label = self.facts.label
        if not self.has_slope:
            return (
                f"The model is constant, because {label} has no slope at any row: the targets are "
                "all alike, or all lie where the loss is flat. Compare its scale with theirs."
            )
        if not has_splits:
            return (
                f"The model is constant, because no tree found a split under {label}. Check the "
                "features, the booster's limits on a leaf, and the scales of the loss and weights."
            )
        if self.rounds == 1:
            return None
        if not self.has_moved and self.rule.scale < 1e-5 * abs(self.first).min():
            return (
                "The model is constant, because the targets differ only in digits that float32 "
                "does not keep. Subtract their mean."
            )
        if self._history and (concern := self._history.concern()):
            return concern
        before, after = (self._mean_loss(self.samples, s) for s in (self.first, self.last))
        if after <= before + 0.01 * abs(before):
            return None
        return (
            f"Training raised the mean of {label} from {before:.4g} to {after:.4g}. "
            "Lower the learning rate, or rescale the targets or the loss."
        )

    def _rule(self, damping: float) -> Rule:
        criterion, (target, weight, _) = self.criterion, self.samples
        if self.couples_classes:
            counts = np.bincount(target.astype(np.intp), weight, self.classes).astype(float)
            if self.facts.kind == "vector":
                return VectorRule(criterion, target, counts, damping if self.classes > 2 else None)
            return SoftmaxRule(choose_rule(criterion, Samples(np.ones(1))), target, counts, damping)
        if self.classes > 2:
            return OneAgainstRest([choose_rule(criterion, Samples(t, weight)) for t in target.T])
        return choose_rule(criterion, self.samples)

    def _checked(self, labels: Any, weight: Any, data: Any) -> Samples:
        """The targets are class numbers if the loss couples the classes, or a column for each."""
        criterion, classes = self.criterion, np.arange(self.classes)
        if not self.classes:
            return criterion.samples(labels, weight, data)
        if not (is_class := np.isin(labels, classes)).all():
            row = is_class.argmin()
            raise LossError(f"Classes are 0 to {classes[-1]}, but row {row} has {labels[row]:g}.")
        weight = checked_weights(weight, len(labels))
        if self.couples_classes:
            return Samples(np.asarray(labels, float), weight)
        criterion.samples([self.facts.negative, 1.0], data=data)
        is_positive = labels == 1 if self.classes == 2 else labels[:, None] == classes
        return Samples(criterion.class_targets(is_positive), weight)

    def _mean_loss(self, samples: Samples, scores: Floats) -> float:
        scores, target, value = np.asarray(scores, float), samples.target, self.criterion.code.value
        if self.facts.kind == "vector":
            losses = value(class_scores(scores), target.astype(np.intp))
        elif self.couples_classes:
            losses = value(1.0, log_odds(scores, own_entries(target))[0])
        elif self.classes > 2:
            losses = value(target, scores).sum(1)
        else:
            losses = self.criterion.value(samples, *np.atleast_2d(scores.T))
        return samples.mean(losses)


def _fingerprint(labels: ArrayLike) -> bytes:
    return np.asarray(labels, np.float32).tobytes()
