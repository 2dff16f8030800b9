"""Holding the value and the gradient of generated code against ball arithmetic.

Each entry g must be within CONTRACT*eps*(|g| + the sum of |x dg/dx| over all entries x of the
inputs) + tiny/eps of the truth, which is the contract of entrywise losses.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from symloss.algebra.balls import precision
from symloss.export.arrays import samples
from symloss.export.arrays.plan import Plan
from symloss.export.arrays.reference import Place, Reference
from symloss.export.program import CONTRACT, Accuracy, Shortfall
from symloss.multivariate.calculus import gradient
from symloss.multivariate.indexed import index
from symloss.multivariate.problem import lower
from symloss.terms import Atom, Term, as_term
from symloss.terms.budget import OutOfBudget, allowance, unless_stuck

_TYPES = (np.float32, np.float64)
_BITS = (256, 1400)
_STEP = 2.0**-70
_MOST_ENTRIES = 12  # Of each gradient.
_BUDGET = 1_500_000


class _Entry(NamedTuple):
    """One number among the results."""

    result: int  # 0 for the value, and then each variable's gradient.
    subscripts: tuple[int, ...]
    term: Term
    indices: dict[Atom, int]


class _Error(NamedTuple):
    units: float
    result: str
    dtype: str
    row: int
    is_slight: bool


def measured(plan: Plan, value_and_gradient: Callable[..., Sequence[Any]]) -> Accuracy:
    """The accuracy of the plan's kernel for NumPy, which takes a 1 and then the inputs."""
    inputs = samples.batch(plan)
    found = {}
    for dtype in _TYPES:
        working = np.float64 if plan.kernels.accuracy.needs_float64 else dtype
        arrays = [x.astype(working) if x.dtype.kind == "f" else x for x in inputs.values()]
        with np.errstate(all="ignore"):
            found[dtype] = [np.asarray(x, dtype) for x in value_and_gradient(working(1), *arrays)]
    errors: list[_Error] = []
    try:
        with allowance(_BUDGET):
            entries = list(_entries(plan, inputs))
            for row in range(len(next(iter(inputs.values())))):
                errors += _errors(plan, inputs, row, entries, found)
    except OutOfBudget:
        pass  # The count of points says how far it got.
    return _summary(errors, inputs)


def _entries(plan: Plan, inputs: samples.Batch) -> Iterator[_Entry]:
    whole = plan.problem
    yield _Entry(0, (), whole.term, {})
    for result, name in enumerate(whole.variables, 1):
        for subscripts in islice(np.ndindex(inputs[name].shape[1:]), _MOST_ENTRIES):
            indices: dict[Atom, int] = {}
            at = []
            for size, k in zip(whole.shapes[name], subscripts, strict=True):
                if isinstance(size, str):
                    indices[i := index(size, indices)] = k
                at.append(i.term if isinstance(size, str) else as_term(k))
            yield _Entry(result, subscripts, gradient(whole.term, name, tuple(at)), indices)


class _Truth:
    """The reference at one sample, and at the samples that have one entry moved."""

    def __init__(self, plan: Plan, inputs: samples.Batch, row: int) -> None:
        self._held = plan.held
        self._point: dict[Place, arb] = {
            (size, ()): arb(n) for size, n in samples.lengths(plan).items()
        }
        self._floats: list[Place] = []
        for name, array in inputs.items():
            for subscripts, x in np.ndenumerate(array[row]):
                self._point[name, subscripts] = arb(float(x))
                if array.dtype.kind == "f":
                    self._floats.append((name, subscripts))
        self._references: dict[tuple[Place | None, int], Reference] = {}

    def at(self, moved: Place | None, bits: int) -> Reference:
        if (moved, bits) not in self._references:
            point = dict(self._point)
            if moved:
                point[moved] *= 1 + arb(_STEP)
            for copy, name in self._held.items():
                point |= {(copy, at): x for (own, at), x in point.items() if own == name}
            self._references[moved, bits] = Reference(point)
        return self._references[moved, bits]

    def exact(self, entry: _Entry, found: dict[Any, float]) -> tuple[arb, arb] | None:
        """g, and |g| plus as many of the |x dg/dx| as it takes to explain the errors found."""
        for bits in _BITS:
            with precision(bits):
                exact = self.at(None, bits).term(entry.term, entry.indices)
                if not exact.is_finite():
                    break
                if not exact.rad() <= max(abs(exact.mid()) * _STEP**2, arb(2) ** -1100):
                    continue
                scale = abs(exact.mid())
                for place in self._floats:
                    if all(_units(x, exact, scale, t) <= CONTRACT / 4 for t, x in found.items()):
                        break
                    moved = self.at(place, bits).term(entry.term, entry.indices)
                    scale += abs((moved - exact).mid()) / _STEP
                if scale.is_finite():
                    return exact, scale
        return None


def _units(found: float, exact: arb, scale: arb, dtype: Any) -> float:
    info = np.finfo(dtype)
    eps, floor = float(info.eps), float(info.tiny) / float(info.eps)
    if not math.isfinite(found):
        is_too_large = exact * math.copysign(1, found) > float(info.max) * eps
        return 0.0 if math.isinf(found) and is_too_large else math.inf
    return float((abs(arb(found) - exact.mid()) / (eps * scale + floor / CONTRACT)).mid())


def _errors(
    plan: Plan, inputs: samples.Batch, row: int, entries: list[_Entry], found: dict[Any, list[Any]]
) -> Iterator[_Error]:
    truth = _Truth(plan, inputs, row)
    if not _is_allowed(plan, truth):
        return
    count = len(next(iter(inputs.values())))
    overflowed = set()
    for entry in entries:
        name = ("", *plan.problem.variables)[entry.result]
        shape = inputs[name].shape if name else (count,)
        computed = {
            dtype: float(np.broadcast_to(results[entry.result], shape)[row][entry.subscripts])
            for dtype, results in found.items()
        }
        reference = None
        with unless_stuck():  # At a kink, any subgradient is right.
            reference = truth.exact(entry, computed)
        if reference is None and not entry.result:  # The sample is outside the domain.
            return
        if reference is None:
            continue
        for dtype, x in computed.items():
            if not entry.result and math.isinf(x):
                overflowed.add(dtype)
            elif dtype in overflowed:  # The slope of an infinity means nothing.
                continue
            units = _units(x, *reference, dtype)
            shows = abs(reference[0] - x) > math.sqrt(np.finfo(dtype).eps) * (1 + abs(x))
            is_slight = math.isfinite(units) and not (shows and samples.is_ordinary(row))
            result = "gradient" if entry.result else "value"
            yield _Error(units, result, dtype.__name__, row, is_slight)


def _is_allowed(plan: Plan, truth: _Truth) -> bool:
    """Whether a sample meets the inequalities that are assumed. The code relies on no equation."""
    loss, numbers = plan.loss, set(plan.loss.free_parameters)
    rules = (rule.substitute(loss.values) for rule in loss.assumptions)
    scalars = [lower(rule) for rule in rules if set(rule.symbols()) <= numbers]
    conditions = [
        c for c in (*plan.problem.constraints, *scalars) if not c.atom or c.atom.head != "=="
    ]
    with unless_stuck(), precision(_BITS[0]):
        return all(truth.at(None, _BITS[0]).term(c, {}) == 1 for c in conditions)
    return False


def _summary(errors: list[_Error], inputs: samples.Batch) -> Accuracy:
    """With one shortfall for each result and type."""
    misses: dict[tuple[str, str], list[_Error]] = {}
    for error in errors:
        if error.units > CONTRACT:
            misses.setdefault((error.result, error.dtype), []).append(error)
    shortfalls = []
    for (result, dtype), alike in misses.items():
        worst = max(alike, key=lambda error: (not error.is_slight, error.units))
        count = len({error.row for error in alike})
        example = ", ".join(f"{name} = {_shown(x[worst.row])}" for name, x in inputs.items())
        described = f"{count} of the samples in {dtype}, such as {example}"
        shortfalls.append(Shortfall(result, described, worst.units, worst.is_slight))
    met = (error.units for error in errors if error.units <= CONTRACT)
    return Accuracy(len({e.row for e in errors}), max(met, default=math.nan), tuple(shortfalls))


def _shown(array: Any) -> str:
    return " ".join(np.array2string(array, precision=3, separator=", ").split())
