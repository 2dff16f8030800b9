"""Turning an entrywise loss into floating-point expressions that keep their digits.

1. `formulas` and `exponentials` write the loss in well-conditioned primitives, and `atoms`
   differentiates it.
2. `search` measures each derivative on a `sample` against its `reference` in ball arithmetic. Where
   digits are lost it tries exact `rewrites` and `normal_forms`, and keeps the best as `branches`.
3. `tiers` finds the cheaper form for ordinary data, and the `wide` one for extreme data.
4. `conventions`, `joints` and `ends` settle kinks, limits and NaN.
"""

from functools import lru_cache

import numpy as np

from symloss.errors import LossError
from symloss.export.program import Accuracy, Partial, Result
from symloss.export.stabilise.compiler import Compiler
from symloss.export.stabilise.curves import curves
from symloss.model import Loss
from symloss.parse.messages import quoted
from symloss.terms.budget import LOCK, Undecided, forget

__all__ = ["curves", "stabilise"]


@lru_cache(64)
def stabilise(loss: Loss, partials: tuple[Partial, ...]) -> tuple[dict[Partial, Result], Accuracy]:
    """Some derivatives of an entrywise loss, and the accuracy of those in its variables.

    Args:
        loss: Its variables and its parameters without a value are the inputs.
        partials: The inputs that each derivative is taken in. () is the value.
    """
    with LOCK, np.errstate(all="ignore"):
        forget()
        try:
            compiler = Compiler(loss, partials)
        except Undecided as error:
            raise LossError(f"{quoted(loss.title)} cannot be exported: {error}.") from None
        return compiler.results(), compiler.accuracy()
