"""The interval in which a learned parameter may move, and the map that keeps it there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import sympy
import torch
from torch import Tensor

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.symbolic import to_sympy
from symloss.model import Loss
from symloss.parse.messages import quoted

_INSIDE = 1e-3  # How far from an end of its range a parameter starts, if its value is that end.


class Learnable(NamedTuple):
    start: float
    lowest: float
    highest: float


def learnable(loss: Loss, names: Sequence[str]) -> dict[str, Learnable]:
    """Each named parameter's value, and the interval around it that the assumptions allow."""
    values = loss.at_defaults().values
    known = [p.name for p in loss.parameters if not p.is_data and p.name not in loss.data]
    for name in names:
        if name not in known:
            others = f"Its parameters are {', '.join(known)}." if known else "It has none."
            raise LossError(f"{name} is not a parameter of {quoted(loss.title)}. {others}")
        if name not in values:
            raise LossError(f"{name} has no value to start from. Give it one.")
    return {name: _interval(loss, name, names) for name in names}


def _interval(loss: Loss, name: str, learned: Sequence[str]) -> Learnable:
    values = loss.at_defaults().values
    fixed = {other: value for other, value in values.items() if other not in learned}
    start, allowed = to_sympy(values[name]), sympy.Reals
    for assumption in loss.assumptions:
        condition = assumption.substitute(fixed)
        if name in condition.symbols():
            rule = to_text(assumption, caret=True)
            if len(condition.symbols()) > 1:
                raise LossError(
                    f"{name} cannot be learned, because {rule} ties it to another name."
                )
            try:
                allowed &= to_sympy(condition).as_set()
            except NotImplementedError:
                raise LossError(f"{name} cannot be learned: {rule} gives no interval.") from None
    for part in sympy.Union.make_args(allowed):
        if isinstance(part, sympy.Interval) and start in part:
            return Learnable(float(start), float(part.inf), float(part.sup))
    raise LossError(f"{name} cannot be learned, because its range has no interval around {start}.")


def unconstrained(start: float, lowest: float, highest: float) -> float:
    """The inverse of `constrained`."""
    width = highest - lowest
    above, below = (gap or _INSIDE * min(width, 1) for gap in (start - lowest, highest - start))
    if math.isfinite(width):
        return math.log(above / below)
    gap = min(above, below)
    return start if math.isinf(gap) else gap + math.log(-math.expm1(-gap))


def constrained(free: Tensor, lowest: float, highest: float) -> Tensor:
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
