"""The module that `symloss.module` returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from symloss.export.function import LossFunction
from symloss.model import Reduction

_INSIDE = 1e-3  # How far from an end of its range a parameter starts, if its value is that end.


class Convention(NamedTuple):
    """How (input, target) become the arguments of a generated function."""

    target_first: bool
    variables: int
    vectors: tuple[bool, ...]  # Which of the variables and the data have one axis of their own.
    dim: int | None  # Where that axis is. With None it must be plain from the shape.
    has_classes: bool
    ignores_labels: bool  # Whether the function takes `ignore_index` itself.
    keywords: Mapping[str, str]  # Of the learned parameters.
    options: tuple[str, str]  # The keywords of the weight and the reduction.


def _unconstrained(start: float, lowest: float, highest: float) -> float:
    """The inverse of `_constrained`."""
    width = highest - lowest
    above, below = (gap or _INSIDE * min(width, 1) for gap in (start - lowest, highest - start))
    if math.isfinite(width):
        return math.log(above / below)
    gap = min(above, below)
    return start if math.isinf(gap) else gap + math.log(-math.expm1(-gap))


def _constrained(free: Tensor, lowest: float, highest: float) -> Tensor:
    """A number strictly inside an interval, by a sigmoid or a softplus."""
    free = free.to(torch.promote_types(free.dtype, torch.float32))
    if math.isinf(lowest) and math.isinf(highest):
        return free
    if math.isinf(highest):
        value = lowest + torch.nn.functional.softplus(free, threshold=40)
    elif math.isinf(lowest):
        value = highest - torch.nn.functional.softplus(free, threshold=40)
    else:
        value = lowest + (highest - lowest) * torch.sigmoid(free)
    single = torch.finfo(torch.float32)  # Rounding must not reach an end, in any input's type.

    def margin(end: float) -> float:
        return 0 if math.isinf(end) else max(2 * single.eps * abs(end), single.tiny)

    return value.clamp(lowest + margin(lowest), highest - margin(highest))


class LossModule(torch.nn.Module):
    """A loss of (input, target). Further data follows by position or by name."""

    weight: Tensor | None

    def __init__(
        self,
        function: LossFunction,
        convention: Convention,
        ranges: Mapping[str, tuple[float, float, float]],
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
            start = torch.tensor(_unconstrained(*each))
            self.register_parameter(f"raw_{name}", torch.nn.Parameter(start))

    @property
    def learned(self) -> dict[str, Tensor]:
        """The present value of each learned parameter."""
        return {
            name: _constrained(getattr(self, f"raw_{name}"), *ends)
            for name, ends in self._ranges.items()
        }

    def extra_repr(self) -> str:
        return f"{self.function.label}, reduction={self.reduction!r}"

    def forward(self, input: Any, target: Any = None, *more: Any, **data: Any) -> Any:
        how = self._convention
        inputs = self._variables(input)
        data |= {how.keywords[name]: value for name, value in self.learned.items()}
        if target is None:
            if how.target_first:
                raise TypeError("this loss takes a target after its input")
            given = self._vectors_last(inputs)
            return self._reduced(given, data, self.weight, self._count(given))
        target = target if isinstance(target, Tensor) else inputs[0].new_tensor(target)
        if how.has_classes and target.is_floating_point():
            return self._with_soft_labels(inputs, target, more, data)
        kept = None
        if how.ignores_labels:
            data["ignore_index"] = self.ignore_index
        elif self.ignore_index is not None:
            is_nan = math.isnan(self.ignore_index)
            kept = ~target.isnan() if is_nan else target != self.ignore_index
            target = target.where(kept, 0)
        given = self._vectors_last([*inputs, target, *more])
        if not how.has_classes:
            return self._reduced(given, data, _product(self.weight, kept), self._count(given, kept))
        weight = self._class_weights(given[0])
        own = None if weight is None else weight[target.clamp(0, len(weight) - 1)]
        return self._reduced(given, data, _product(own, kept))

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
        if self.weight is not None and self.weight.ndim != 1:
            raise ValueError("weight must have one entry for each class")
        is_scores = self._convention.variables == 1 and self._convention.vectors
        if self.weight is not None and is_scores and len(self.weight) != scores.shape[-1]:
            raise ValueError(
                f"weight has {len(self.weight)} entries, for {scores.shape[-1]} classes"
            )
        return self.weight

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
        ordered = [given[1], given[0], *given[2:]] if self._convention.target_first else given
        divides = self.reduction == "mean" and count is not None
        weight_keyword, reduction_keyword = self._convention.options
        options = {weight_keyword: weight, reduction_keyword: "sum" if divides else self.reduction}
        value = self.function(*ordered, **data, **options)
        return value / count if divides else value


def _product(one: Tensor | None, other: Tensor | None) -> Tensor | None:
    """The product of the factors that there are."""
    if one is None or other is None:
        return other if one is None else one
    return one * other
