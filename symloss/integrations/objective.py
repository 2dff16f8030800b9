"""What the objectives for XGBoost and LightGBM share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from symloss.errors import LossError
from symloss.training.criterion import Criterion
from symloss.training.curvature import Pair
from symloss.training.links import IDENTITY_LINK, LOG_LINK, LOGIT_LINK
from symloss.training.probabilities import class_probabilities, has_probabilities
from symloss.training.run import Run
from symloss.training.samples import Floats

_PATIENCE = 8  # Rounds without a change, after which an objective used by itself speaks up.


class Objective:
    """A loss for a library's own `train`. Called as (scores, data), it is a custom objective."""

    def __init__(self, criterion: Criterion) -> None:
        self.criterion = criterion
        self._run: Run | None = None  # When it is called by itself.
        self._still_rounds = 0

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.criterion.facts.label}>"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return self.criterion.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        Objective.__init__(self, Criterion.from_state(state))

    def __call__(self, scores: Floats, data: Any) -> Pair:
        labels, weight = self._labelled(data)
        return self.from_arrays(labels, scores, weight)

    def from_arrays(self, labels: Floats, scores: Floats, sample_weight: Any = None) -> Pair:
        """The same objective, in the form that the libraries' scikit-learn estimators call."""
        run = self._run
        if run is None or not _continues(run, labels, scores, sample_weight):
            run = self._run = self.begin(np.array(labels), sample_weight, self._classes(scores))
            self._still_rounds = 0
        if run.rounds and not run.has_moved and np.allclose(scores, run.last, 1e-6, 0):
            self._still_rounds += 1
            if self._still_rounds == _PATIENCE:
                run.warn(has_splits=lambda: False)
        return run(labels, scores if run.has_moved else scores.copy())

    def begin(
        self, labels: ArrayLike, weight: Any = None, classes: int = 0, data: Any = None
    ) -> Run:
        """A run on these labels, whose `start` and `explanation` say what was chosen."""
        return Run(self.criterion, labels, weight, data, classes, self._damping(classes))

    def prediction(self, scores: ArrayLike) -> Floats:
        """A booster's scores on the scale of the targets, or as a column for each variable."""
        return self.criterion.prediction(scores)

    def probabilities(self, scores: ArrayLike) -> Floats:
        """A booster's scores as a column of probabilities for each class."""
        return class_probabilities(self.criterion, scores)

    def _run_for(self, scores: Floats, data: Any) -> Run:
        return self._run or self.begin(*self._labelled(data), self._classes(scores))

    def _classes(self, scores: Floats) -> int:
        return self._named_classes(scores.shape[1] if scores.ndim > 1 else 1)

    def _named_classes(self, num_class: Any) -> int:
        """The libraries' `num_class` counts the columns of scores, which may be outputs."""
        columns, outputs = int(num_class or 1), self.criterion.facts.outputs
        if outputs and columns != len(outputs):
            raise LossError(
                f"{self.criterion.facts.label} has {len(outputs)} outputs, so num_class must be "
                f"{len(outputs)}, and not {columns}."
            )
        if columns == 2 and not outputs:
            raise LossError("Two classes share one score, so leave out num_class.")
        return columns if columns > 2 and not outputs else 0

    def _labelled(self, data: Any) -> tuple[Floats, Floats | None]:
        if not hasattr(data, "get_label"):
            raise LossError(
                "Give a scikit-learn estimator objective.from_arrays, or use with_loss."
            )
        weight = data.get_weight()
        return np.asarray(data.get_label()), None if weight is None or not len(weight) else weight

    def _damping(self, classes: int) -> float:
        raise NotImplementedError


def _continues(run: Run, labels: Floats, scores: Floats, weight: Any) -> bool:
    """Whether a call is the next round of a run. One that is back at its first scores is not."""
    if scores.shape[1:] != np.shape(run.start) or not np.array_equal(run.labels, labels):
        return False
    has_restarted = run.has_moved and np.array_equal(scores, run.first)
    return not has_restarted and np.array_equal(run.weight, weight)  # type: ignore[arg-type]


def add_validation_sets(run: Run, labels: Sequence[Any], eval_data: Sequence[Any] | None) -> None:
    if eval_data is None:
        eval_data = [None] * len(labels)
    if not isinstance(eval_data, list | tuple) or len(eval_data) != len(labels):
        raise LossError(f"eval_data is a list, with the data of each of the {len(labels)} sets.")
    for each, data in zip(labels, eval_data, strict=True):
        run.add_validation_set(each, data)


def library_link(run: Run) -> str | None:
    """The link of a built-in objective that gives the same predictions, if there is one."""
    criterion, links = run.criterion, set(run.facts.links)
    if run.classifies:
        if not has_probabilities(criterion):
            return None
        if run.classes > 2:
            scores = np.sin(np.arange(3.0 * run.classes)).reshape(3, -1)
            is_same = np.allclose(class_probabilities(criterion, scores), softmax(scores, axis=1))
            return "softmax" if is_same else None
        scores = np.linspace(-3, 3, 8)
        is_same = np.allclose(class_probabilities(criterion, scores)[:, 1], expit(scores))
        return "logit" if is_same else None
    if links == {IDENTITY_LINK} or run.facts.links in ((LOG_LINK,), (LOGIT_LINK,)):
        return None if run.facts.solved else links.pop().name
    return None


def score_scale(run: Run) -> str:
    """A name for what the scores mean. Any two losses of classes may take each other's scores."""
    return "logit" if run.classifies else library_link(run) or run.facts.label


def check_continuation(run: Run, earlier_scale: str) -> None:
    if earlier_scale != score_scale(run):
        raise LossError(
            f"Training under {run.facts.label} cannot continue from this model. Its scores are on "
            f"another scale ({earlier_scale}, against {score_scale(run)})."
        )
