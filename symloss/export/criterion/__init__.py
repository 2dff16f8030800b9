"""A loss as a `torch.nn.Module`, called as PyTorch's own losses are."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from symloss import reading
from symloss.errors import LossError
from symloss.export.function import require
from symloss.export.generation import lambdify
from symloss.export.signature import Signature
from symloss.model import Loss, Reduction
from symloss.parse.logit import in_logit, takes_probability
from symloss.parse.messages import quoted

if TYPE_CHECKING:
    from symloss.export.criterion.torch_module import LossModule

_FORMS = ("logit", "prediction", "variable")


def module(
    loss: Any,
    *,
    reduction: Reduction | None = None,
    weight: Any = None,
    ignore_index: float | None = None,
    learn: Iterable[str] = (),
    form: str | None = None,
    dim: int | None = None,
) -> LossModule:
    """A `torch.nn.Module` of (input, target). For a loss of a probability, input is the logit.

    Args:
        loss: A Loss, a catalogue name or a formula.
        reduction: "none", "sum" or "mean". The default is the loss's own, or else the mean.
        weight: One for each class if the target is a class, and else one for each entry.
        ignore_index: A target that leaves its sample out. It is -100 for classes unless given,
            but a loss that came from code treats padding as its formula does, or rejects it.
        learn: The parameters to train. Each starts at its value, and stays inside its range.
        form: "prediction" makes input the probability itself, and "variable" makes it the angles
            of a loss of angles, rather than their cosines.
        dim: The axis that holds the classes, or a vector's entries. For classes it is 1.

    >>> import torch
    >>> criterion = module("focal(gamma=2)")
    >>> print(f"{criterion(torch.tensor([2.0, -1.0]), torch.tensor([1.0, 0.0])):.4f}")
    0.0122
    """
    require("torch")
    from symloss.export.criterion.ranges import learnable
    from symloss.export.criterion.torch_module import Convention, LossModule

    if form not in (None, *_FORMS):
        raise LossError(f"There is no form {form!r}. Choose one of {', '.join(_FORMS)}.")
    if reduction not in (None, "none", "sum", "mean"):
        raise LossError(f"reduction must be 'none', 'sum' or 'mean', not {reduction!r}.")
    loss, form = _in_form(reading.loss(loss), form)
    ranges = learnable(loss, [learn] if isinstance(learn, str) else list(learn))
    has_classes = _has_classes(loss)
    if weight is not None and not (has_classes or loss.is_entrywise):
        raise LossError(f"{quoted(loss.title)} has neither classes nor entries to weight.")
    if ignore_index is not None and not (has_classes or loss.is_entrywise):
        raise LossError(f"The target of {quoted(loss.title)} is no index that could be ignored.")
    function = lambdify(loss, "torch", form=form, arguments=list(ranges))
    options = inspect.signature(function).parameters
    signature = Signature.of(loss, loss.data, dict.fromkeys(ranges))
    vectors = [len(each.shape) == 1 for each in loss.variables]
    shapes = {p.name: p.shape for p in loss.parameters}
    vectors += [len(shapes[name]) == 1 for name in loss.data]
    convention = Convention(
        form=form,
        label_of=_label_of(loss),
        has_data=bool(loss.data),
        variables=1 if loss.arguments else len(loss.variables),
        vectors=() if loss.arguments else tuple(vectors),
        dim=_usual_dim(loss) if dim is None else dim,
        has_classes=has_classes,
        has_own_padding=bool(loss.arguments) and not loss.is_torch_class and weight is None,
        ignores_labels=not loss.arguments and "ignore_index" in options,
        keywords={name: signature.name(name) for name in ranges},
        options=(signature.weight, signature.reduction),
    )
    return LossModule(
        function,
        convention,
        ranges,
        reduction or _usual_reduction(loss),
        weight,
        ignore_index,
    )


def _in_form(loss: Loss, form: str | None) -> tuple[Loss, str | None]:
    """The loss, and the form of `lambdify`, that take the input on the scale that is asked for."""
    if loss.arguments and form is None:
        return loss, None
    loss = replace(loss, arguments=())
    if not loss.is_entrywise or len(loss.variables) > 1:
        return loss, form
    is_logit = form == "logit" if form else takes_probability(loss) and not loss.is_torch_class
    if not loss.data:
        return loss, "logit" if is_logit else "prediction"
    loss = in_logit(loss) if is_logit and takes_probability(loss) else loss
    return loss, "prediction" if (loss.variable.name, loss.data) == ("f", ("y",)) else "variable"


def _usual_reduction(loss: Loss) -> Reduction:
    """The mean, unless the loss is a sum or its own `reduction` option is set to "none"."""
    if loss.reduction == "none" and any(each.name == "reduction" for each in loss.arguments):
        return "none"
    return "sum" if loss.reduction == "sum" else "mean"


def _label_of(loss: Loss) -> str | None:
    """The variable, if it is a margin z or a probability p and so the target is a label."""
    name = loss.variables[0].name
    is_plain = loss.is_entrywise and len(loss.variables) == 1 and not (loss.data or loss.arguments)
    return name if is_plain and name in ("z", "p") else None


def _has_classes(loss: Loss) -> bool:
    """Whether the target is one label for each sample."""
    targets = [each.stands_for for each in loss.arguments[1:2]] or list(loss.data[:1])
    return any(p.name in targets and p.label_of and not p.shape for p in loss.parameters)


def _usual_dim(loss: Loss) -> int | None:
    """The axis of a vector's entries, where PyTorch has a convention or the length is a check."""
    if _has_classes(loss) or _label_of(loss):
        return 1
    is_fixed = all(isinstance(length, int) for each in loss.variables for length in each.shape)
    return -1 if is_fixed else None
