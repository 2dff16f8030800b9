"""Opening the models that release 0.1.0 pickled, which held its objects and had no version."""

from __future__ import annotations

from typing import Any

from symloss.training import criterion
from symloss.training.links import Link

_SHAPE_FIELDS = (
    *("label", "kind", "convex", "curved", "lipschitz", "corners", "valley", "symmetric"),
    *("quadratic", "cusp", "reach", "softmax", "likelihood", "overshoots", "predictions"),
    *("targets", "negative"),
)


class Shape:
    """It was a named tuple, and opens as `Facts`."""

    def __new__(cls, *values: Any) -> Any:
        fields = dict(zip(_SHAPE_FIELDS, values, strict=True))
        link, is_likelihood = Link(*fields.pop("predictions")), fields.pop("likelihood")
        is_log_linear = is_likelihood and fields["curved"] and link.name == "log"
        return criterion.Facts(**fields, links=(link,), log_linear=is_log_linear)


class Criterion(criterion.Criterion):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.code, self.facts = state["code"], state["shape"]


class Training:
    """A finished run, which the library's model kept as its objective."""


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """A fitted estimator's attributes, as they are pickled now."""
    state = {name: value for name, value in state.items() if name != "softmax_"}
    fitted = state["criterion_"]
    state["criterion_"] = fitted.state()
    if (model := state.get("estimator_")) is not None:
        # The library's model was left with the objective and the metric, and without the link.
        if hasattr(model, "booster_"):
            model.set_params(objective="custom")
        else:
            model.objective = state["estimator"].objective
            model.eval_metric = state["estimator"].eval_metric
        state["_is_portable"] = not (fitted.has_link or "classes_" in state)
    return state
