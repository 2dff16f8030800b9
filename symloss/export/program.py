"""The intermediate program: what the stabiliser produces and every printer reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf, isnan, nan
from typing import NamedTuple

from symloss.export.expr import Expr, ordered

CONTRACT = 64  # The error allowed, in units of eps (|g| + |x g'|).
ORDERS = ("value", "gradient", "hessian")

Partial = tuple[str, ...]  # The inputs that a result is differentiated in: () is the value.


class Range(NamedTuple):
    """lowest <= key <= highest, which NaN never satisfies."""

    key: Expr
    lowest: float
    highest: float


@dataclass(frozen=True)
class Result:
    """`general` is right for every input. `usual` is cheaper, and is right inside `ranges`."""

    general: Expr
    usual: Expr
    ranges: tuple[Range, ...] = ()

    def map(self, function: Callable[[Expr], Expr]) -> Result:
        """The result with a function applied to each of its expressions, the keys included."""
        ranges = tuple(r._replace(key=function(r.key)) for r in self.ranges)
        return Result(function(self.general), function(self.usual), ranges)

    def negated(self) -> Result:
        return Result(-self.general, -self.usual, self.ranges)

    def substitute(self, replacements: Mapping[Expr, Expr]) -> Result:
        return self.map(lambda expr: expr.substitute(replacements))


def combine(function: Callable[..., Expr], *results: Result) -> Result:
    """A function of several results, as a result."""
    general, usual = function(*(r.general for r in results)), function(*(r.usual for r in results))
    return Result(general, usual, common_ranges(results))


def common_ranges(results: Iterable[Result]) -> tuple[Range, ...]:
    """Where all the results are usual."""
    found: dict[Expr, Range] = {}
    for key, lowest, highest in (each for result in results for each in result.ranges):
        known = found.get(key, Range(key, lowest, highest))
        found[key] = Range(key, max(lowest, known.lowest), min(highest, known.highest))
    # An unbounded range only keeps NaN out, which a range of anything computed from it does too.
    inner = set(ordered(arg for key in found for arg in key.args))
    return tuple(r for r in found.values() if r.key not in inner or r[1:] != (-inf, inf))


class Shortfall(NamedTuple):
    """Inputs on which a result was measured to miss the contract."""

    result: str
    inputs: str
    error: float
    is_slight: bool = False  # If so, it would not show in a result of ordinary size.

    def __str__(self) -> str:
        amount = f"by up to {self.error:.2g} units" if self.error < 1e15 else "entirely"
        return f"the {self.result} is off {amount} for {self.inputs}"


@dataclass(frozen=True)
class Accuracy:
    """What was measured against ball arithmetic, in units of eps (|g| + |x g'|)."""

    points: int = 0
    worst: float = nan  # Outside the shortfalls. It is NaN if nothing was measured.
    shortfalls: tuple[Shortfall, ...] = ()
    needs_float64: bool = False  # Narrower inputs have to be computed in float64.
    prefers_float64: bool = False  # They are where it exists, since float32 would miss grossly.

    def __add__(self, other: Accuracy) -> Accuracy:
        return Accuracy(
            self.points + other.points,
            max((each.worst for each in (self, other) if not isnan(each.worst)), default=nan),
            tuple(dict.fromkeys(self.shortfalls + other.shortfalls)),
            self.needs_float64 or other.needs_float64,
            self.prefers_float64 or other.prefers_float64,
        )


@dataclass(frozen=True)
class Program:
    """A loss and its derivatives, elementwise, as floating-point expressions of named inputs."""

    description: tuple[str, ...]  # Paragraphs of plain text: the formula, then the conventions.
    inputs: tuple[str, ...]  # The variables and then the data, or the target and the prediction.
    variables: tuple[str, ...]  # The inputs that the gradient and the Hessian are taken in.
    # A key lists its names in the order of `inputs` and then `arguments`.
    results: Mapping[Partial, Result]
    accuracy: Accuracy
    arguments: Mapping[str, float | None] = field(default_factory=dict)  # With their defaults.
    has_labels: bool = False  # The target is 1 for the positive class, and else 0 or -1.

    def result(self, *names: str) -> Result:
        """The derivative in the first name, then in the second."""
        return self.results.get(names) or self.results[names[::-1]]

    @property
    def variable(self) -> str:
        """The variable of a program that has only one."""
        (name,) = self.variables
        return name

    @property
    def orders(self) -> dict[str, Result]:
        """The value, the gradient and the Hessian of a program that has one variable."""
        return {name: self.results[(self.variable,) * k] for k, name in enumerate(ORDERS)}
