"""What was found of a regression loss, on one region of its parameters."""

from dataclasses import dataclass
from typing import Literal

from symloss.properties.finding import Part, compound
from symloss.terms import ONE, Term

Kind = Literal["mean", "quantile", "expectile", "implicit", "none"]
Clips = dict[int, Term]  # The least (-1) and the greatest (1) value that a statistic is held to.


@dataclass(frozen=True)
class Estimate:
    kind: Kind
    value: Part | str  # The prediction with the least expected loss.
    reason: str
    level: Term | None = None  # Of the target's quantile or expectile.
    weight: Term | None = ONE  # w(y), up to a constant. None if it takes several formulas.
    transform: Term | None = None  # t(y) of a mean, likewise.
    is_clipped: bool = False  # Whether a closed end of the domain may stand in for the statistic.
    is_direct: bool = False  # Whether the prediction is the mean or the quantile itself.


def clipped(statistic: Part, clips: Clips) -> Part:
    for side, bound in clips.items():
        statistic = compound("min" if side > 0 else "max", bound, statistic)
    return statistic
