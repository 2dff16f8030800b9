"""The interval in which a learned parameter may move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.symbolic import to_sympy
from symloss.model import Loss
from symloss.parse.messages import quoted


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
