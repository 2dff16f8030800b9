"""The module that `symloss.module` returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from symloss.export.criterion.ranges import Learnable, constrained, unconstrained
from symloss.export.function import LossFunction
from symloss.model import Reduction

_PADDING = -100  # The class that PyTorch ignores unless told otherwise.


class Convention(NamedTuple):
    """How (input, target) become the arguments of a generated function."""

    form: str | None  # That of `lambdify`.
    label_of: str | None  # "z" or "p", for a loss of that variable alone.
    has_data: bool
    variables: int
    vectors: tuple[bool, ...]  # Which of the variables and the data have one axis of their own.
    dim: int | None  # Where that axis is. With None it must be plain from the shape.
    has_classes: bool
    has_own_padding: bool  # Whether -100 is left to the formula, as that came from code.
    ignores_labels: bool  # Whether the function takes `ignore_index` itself.
    keywords: Mapping[str, str]  # Of the learned parameters.
    options: tuple[str, str]  # The keywords of the weight and the reduction.


class LossModule(torch.nn.Module):
    """A loss of (input, target). Further data follows by position or by name."""

    weight: Tensor | None

    def __init__(
        self,
        function: LossFunction,
        convention: Convention,
        ranges: Mapping[str, Learnable],
        reduction: Reduction,
        weight: Any,
        ignore_index: float | None,
    ) -> None:
        super().__init__()
        self.function, self._convention = function, convention
        self.reduction, self.ignore_index = reduction, ignore_index
        self.register_buffer("weight", None if weight is None else torch.as_tensor(weight))
        self._ranges = {name: (lowest, highest) for name, (_, lowest, highest) in ranges.items()}
        for name, each in ranges.items():
            start = torch.tensor(unconstrained(*each))
            self.register_parameter(f"raw_{name}", torch.nn.Parameter(start))

    @property
    def learned(self) -> dict[str, Tensor]:
        """The present value of each learned parameter."""
        return {
            name: constrained(getattr(self, f"raw_{name}"), *ends)
            for name, ends in self._ranges.items()
        }

    def extra_repr(self) -> str:
        return f"{self.function.label}, reduction={self.reduction!r}"

    def forward(self, input: Any, target: Any = None, *more: Any, **data: Any) -> Any:
        how = self._convention
        data |= {how.keywords[name]: value for name, value in self.learned.items()}
        if target is not None and how.variables > 1 and not how.has_data:
            input, target, more = (input, target, *more), None, ()
        inputs = self._variables(input)
        if target is None:
            if how.form in ("logit", "prediction"):
                raise TypeError("this loss takes a target after its input")
            given = self._vectors_last(inputs)
            return self._reduced(given, data, self.weight, self._count(given))
        if not isinstance(target, Tensor):
            is_label = how.has_classes or how.label_of
            dtype = None if is_label else inputs[0].dtype
            target = torch.as_tensor(target, dtype=dtype, device=inputs[0].device)
        if how.has_classes and target.is_floating_point():
            return self._with_soft_labels(inputs, target, more, data)
        if how.has_classes:
            return self._with_classes(inputs, target, more, data)
        if how.label_of and target.ndim and target.ndim != input.ndim:
            return self._of_true_class(input, target, data)
        target, kept = _without(target, self.ignore_index)
        given = self._vectors_last([*inputs, target, *more])
        return self._reduced(given, data, _product(self.weight, kept), self._count(given, kept))

    def _with_classes(
        self, inputs: Sequence[Tensor], target: Tensor, more: Sequence[Any], data: dict[str, Any]
    ) -> Any:
        ignored, kept = _PADDING if self.ignore_index is None else self.ignore_index, None
        if self._convention.ignores_labels:
            data["ignore_index"] = ignored
        elif self.ignore_index is not None or not self._convention.has_own_padding:
            target, kept = _without(target, ignored)
        given = self._vectors_last([*inputs, target, *more])
        return self._reduced(given, data, _product(self._weight_of(given[0], target), kept))

    def _of_true_class(self, input: Tensor, target: Tensor, data: dict[str, Any]) -> Any:
        """A loss of the probability that the input gives to each sample's class."""
        how = self._convention
        scores = input.movedim(how.dim or 0, -1) if input.ndim > 1 else input
        is_of_classes = how.label_of == "p" and not target.is_floating_point()
        if not is_of_classes or scores.shape[:-1] != target.shape or scores.shape[-1] < 2:
            raise ValueError(
                f"target has shape {tuple(target.shape)}, but input has {tuple(input.shape)}"
            )
        target, kept = _without(
            target, _PADDING if self.ignore_index is None else self.ignore_index
        )
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        index = target.long().unsqueeze(-1)
        own = scores.gather(-1, index).squeeze(-1)
        if how.form == "logit":  # The margin over the other classes is the logit of its share.
            own = own - scores.scatter(-1, index, -math.inf).logsumexp(-1)
        return self._reduced(
            [own, own.new_ones(())], data, _product(self._weight_of(scores, target), kept)
        )

    def _variables(self, input: Any) -> list[Tensor]:
        """Several variables come as a tuple, or along the last axis of one tensor."""
        count = self._convention.variables
        if count == 1:
            return [input]
        parts = list(input.unbind(-1) if isinstance(input, Tensor) else input)
        if len(parts) != count:
            raise ValueError(f"input must be a tuple of {count} tensors, or have {count} columns")
        return parts

    def _vectors_last(self, given: Sequence[Tensor]) -> list[Tensor]:
        dim, arranged = self._convention.dim, list(given)
        for k, is_vector in enumerate(self._convention.vectors[: len(given)]):
            if is_vector and given[k].ndim > 1:
                if dim is not None:
                    arranged[k] = given[k].movedim(dim, -1)
                elif given[k].ndim > 2:
                    raise ValueError("say which axis holds a vector: symloss.module(loss, dim=...)")
        return arranged

    def _class_weights(self, scores: Tensor) -> Tensor | None:
        how, weight = self._convention, self.weight
        are_scores = how.label_of or (how.variables == 1 and how.vectors)
        if weight is not None and (
            weight.ndim != 1 or (are_scores and len(weight) != scores.shape[-1])
        ):
            raise ValueError(f"weight must have an entry for each class, not {tuple(weight.shape)}")
        return weight

    def _weight_of(self, scores: Tensor, target: Tensor) -> Tensor | None:
        """The weight of each sample's class. A label out of range is reported elsewhere."""
        weight = self._class_weights(scores)
        return None if weight is None else weight[target.long().clamp(0, len(weight) - 1)]

    def _count(self, given: Sequence[Tensor], kept: Tensor | None = None) -> Any:
        """How many entries a weighted mean divides by, or None without a weight."""
        if self.weight is None:
            return None
        shape = torch.broadcast_shapes(*[x.shape for x in given])
        return math.prod(shape) if kept is None else kept.expand(shape).sum()

    def _with_soft_labels(
        self, inputs: Sequence[Tensor], target: Tensor, more: Sequence[Any], data: dict[str, Any]
    ) -> Any:
        """Each class's loss, weighted by the target's share for it."""
        if target.shape != inputs[0].shape:
            raise ValueError("target must hold whole numbers, or have the shape of the input")
        given, (shares,) = (
            self._vectors_last([*inputs, target, *more]),
            self._vectors_last([target]),
        )
        weight = self._class_weights(given[0])
        given[len(inputs)] = shares if weight is None else shares * weight
        return self._reduced(given, data)

    def _reduced(
        self,
        given: Sequence[Tensor],
        data: Mapping[str, Any],
        weight: Tensor | None = None,
        count: Any = None,
    ) -> Any:
        """The loss. A mean divides by `count`, or by the total weight if that is None."""
        is_pair = self._convention.form in ("logit", "prediction")
        ordered = [given[1], given[0], *given[2:]] if is_pair else given
        divides = self.reduction == "mean" and count is not None
        weight_keyword, reduction_keyword = self._convention.options
        options = {weight_keyword: weight, reduction_keyword: "sum" if divides else self.reduction}
        value = self.function(*ordered, **data, **options)
        return value / count if divides else value


def _without(target: Tensor, ignored: float | None) -> tuple[Tensor, Tensor | None]:
    """The target with 0 where it is ignored, and where it is not."""
    if ignored is None:
        return target, None
    if not target.is_floating_point():
        target = target.long()  # In a narrow type, -100 would wrap round to a class.
    kept = ~target.isnan() if math.isnan(ignored) else target != ignored
    return target.where(kept, 0), kept


def _product(one: Tensor | None, other: Tensor | None) -> Tensor | None:
    """The product of the factors that there are."""
    if one is None or other is None:
        return other if one is None else one
    return one * other
