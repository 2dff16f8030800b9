"""From the arguments of an entrywise loss to its results, in any library."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symloss.export.runtime.common import Reduction
from symloss.export.runtime.kernels import Partial
from symloss.export.runtime.on_numpy import _broadcast_shapes, _cast, _converted, _has_float64
from symloss.export.runtime.reductions import _batch, _finished


class _Inputs(NamedTuple):
    """What a loss asks of its inputs."""

    batch: tuple[str, ...] = ()  # The names of the first few, of which one has the batch's shape.
    needs_float64: bool = False
    prefers_float64: bool = False
    has_labels: bool = False  # Whether the first input is a label.
    keeps_entries: bool = False  # Whether a reduced derivative has an entry for each sample.


def _results(
    partials: Callable[..., Sequence[Any]],
    inputs: _Inputs,
    wanted: tuple[Partial, ...],
    given: Sequence[Any],
    weight: Any,
    reduction: Reduction,
) -> Sequence[Any]:
    """Some derivatives of the weighted and reduced loss, given the target's `_partials`."""
    in_float64 = inputs.needs_float64 or (inputs.prefers_float64 and _has_float64(given))
    arrays, dtype = _converted(given, needs_float64=in_float64)
    for x in arrays[1 : len(inputs.batch)]:
        if x.shape != arrays[0].shape:
            _batch(inputs.batch, [each.shape for each in arrays[: len(inputs.batch)]])
    found = partials("loss", wanted, *arrays)
    if weight is None and reduction == "none":
        return [_cast(x, dtype) for x in found]
    batch = tuple(found[0].shape)

    def reduced_shape(partial: Partial) -> tuple[int, ...]:
        if not partial:
            return ()
        owners = [arrays[position].shape for position in partial]
        return batch if inputs.keeps_entries else tuple(_broadcast_shapes(*owners))

    return _finished(found, [reduced_shape(p) for p in wanted], batch, dtype, weight, reduction)


def _times_vector(
    hessian: Sequence[Sequence[Any]],
    vector: Any,
    variables: Sequence[Any],
    weight: Any,
    reduction: Reduction,
) -> Any:
    """Each sample's Hessian times a vector that has a part for each variable, then reduced."""
    count = len(variables)
    parts = vector if count > 1 else [vector]
    if not isinstance(parts, (tuple, list)) or len(parts) != count:
        raise ValueError(f"the vector must be a tuple with a part for each of {count} variables")
    arrays, dtype = _converted([*(x for row in hessian for x in row), *parts, *variables])
    rows = [arrays[i * count : (i + 1) * count] for i in range(count)]
    parts, variables = arrays[-2 * count : -count], arrays[-count:]
    products: list[Any] = [sum(map(operator.mul, row, parts)) for row in rows]
    shapes = [tuple(x.shape) for x in variables]
    found = _finished(products, shapes, tuple(products[0].shape), dtype, weight, reduction)
    return tuple(found) if count > 1 else found[0]
