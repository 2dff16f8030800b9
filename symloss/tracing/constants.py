"""The numbers in a trace: which of them are lengths, and what the others were written as.

A tracer sees `x.shape[1]` or `0.1/K` only as a number. The function is traced at several sets of
lengths, and a number that differs between the traces is fitted to them.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import combinations, product

import numpy as np

from symloss.formula.tree import INFINITY, Node, number, symbol
from symloss.parse.functions import (
    MINUS_INFINITY,
    ONE,
    TWO,
    add,
    div,
    log,
    minus,
    mul,
    negative,
    power,
    sqrt,
    square,
)
from symloss.tracing.refusals import Untraceable
from symloss.tracing.trees import literal, merged

Lengths = Mapping[str, int]

_PI = Node("pi")
_SINGLE, _DOUBLE = 2.0**-23, 2.0**-52
_GREATEST_FLOATS = (float(np.finfo(np.float32).max), sys.float_info.max)  # They stand for oo.
_KNOWN = [
    (log(TWO), math.log(2)),
    (_PI, math.pi),
    (square(_PI), math.pi**2),
    (log(mul(TWO, _PI)), math.log(2 * math.pi)),
    (log(_PI), math.log(math.pi)),
    (log(div(TWO, _PI)), math.log(2 / math.pi)),
    (log(number(10)), math.log(10)),
    (sqrt(TWO), math.sqrt(2)),
    (sqrt(_PI), math.sqrt(math.pi)),
    (sqrt(mul(TWO, _PI)), math.sqrt(2 * math.pi)),
]
# How a number may depend on one length, the commonest first. Each may also divide.
_FORMS: list[tuple[Callable[[Node], Node], Callable[[int], float]]] = [
    (lambda n: n, float),
    (lambda n: minus(n, ONE), lambda n: n - 1),
    (sqrt, math.sqrt),
    (log, math.log),
    (square, lambda n: n * n),
    (lambda n: mul(n, minus(n, ONE)), lambda n: n * (n - 1)),
    (lambda n: add(n, ONE), lambda n: n + 1),
    (lambda n: minus(n, TWO), lambda n: n - 2),
]


def generalised(traces: Sequence[Node], lengths: Sequence[Lengths]) -> Node:
    """The one tree, in the names of the lengths, of which each trace is an instance."""

    @cache
    def fitted(values: tuple[Fraction, ...]) -> Node:
        return _fitted([float(value) for value in values], lengths)

    def rule(nodes: Sequence[Node]) -> Node:
        values = tuple(value for node in nodes if (value := literal(node)) is not None)
        if len(values) < len(nodes):
            raise Untraceable("its steps depend on the lengths of its inputs, or on their values")
        return fitted(values)

    return merged(traces, rule)


def _fitted(values: Sequence[float], lengths: Sequence[Lengths]) -> Node:
    if len(set(values)) == 1:
        return as_written(values[0])
    rounding = _SINGLE if any(value % 1 and _is_single(value) for value in values) else _DOUBLE
    found = np.array(values)
    slack = 64 * rounding * np.abs(found).max()
    for has_offset in (False, True):
        for tree, shape in _monomials(lengths):
            # The line through two traces, or through one and the origin.
            base = (shape[1], found[1]) if has_offset else (0, 0)
            run, rise = shape[0] - base[0], found[0] - base[1]
            slope = rise / run if run else 0.0
            offset = found[0] - slope * shape[0]
            if slope and np.abs(offset + slope * shape - found).max() <= slack:
                term = mul(_simplest(slope, 4 * slack / abs(run)), tree)
                return add(term, _simplest(offset, 4 * slack)) if has_offset else term
    raise Untraceable(
        "it uses a Python number that comes from the data, or from an unusual use of sizes"
    )


def _monomials(lengths: Sequence[Lengths]) -> Iterator[tuple[Node, np.ndarray]]:
    """Products of forms of the lengths, and their values in each trace, the simplest first."""
    names = list(lengths[0])
    for count in range(1, len(names) + 1):
        forms = _FORMS if count < 3 else _FORMS[:2]
        for chosen in combinations(names, count):
            for choices in product(product(forms, (1, -1)), repeat=count):
                tree, values = ONE, np.ones(len(lengths))
                for name, ((written, value), exponent) in zip(chosen, choices, strict=True):
                    tree = (mul if exponent > 0 else div)(tree, written(symbol(name)))
                    values *= [float(value(each[name])) ** exponent for each in lengths]
                yield tree, values


def _is_single(value: float) -> bool:
    """Whether a number may have been rounded to float32."""
    with np.errstate(over="ignore"):
        return float(np.float32(value)) == value


def as_written(value: float) -> Node:
    """A float as the decimal, the fraction or the constant that it was rounded from."""
    if abs(value) in _GREATEST_FLOATS:
        return INFINITY if value > 0 else MINUS_INFINITY
    if value == int(value) and abs(value) < 2**24:
        return number(int(value))
    for rest in (abs(value), 1 - abs(value)):  # Such as a float type's epsilon.
        mantissa, exponent = math.frexp(rest)
        if mantissa == 0.5 and exponent < -9 and abs(value) <= 1:
            small = power(TWO, number(exponent - 1))
            size = small if rest == abs(value) else minus(ONE, small)
            return size if value > 0 else negative(size)
    return _simplest(value, abs(value) * (_SINGLE / 2 if _is_single(value) else 4 * _DOUBLE))


def _simplest(value: float, tolerance: float) -> Node:
    if abs(value) <= tolerance:
        return number(0)
    decimals = (Fraction(f"{value:.{digits}e}") for digits in range(17))
    digits, decimal = next(
        (k, d) for k, d in enumerate(decimals) if abs(d - Fraction(value)) <= tolerance
    )
    if digits < 4 or not 1e-3 < abs(value) < 1e3:
        return number(decimal)
    if abs((ratio := Fraction(value).limit_denominator(100)) - value) <= tolerance:
        return number(ratio)
    for tree, known in _KNOWN:
        for combine, unit in ((mul, known), (div, 1 / known)):
            ratio = Fraction(value / unit).limit_denominator(6)
            if 0 < abs(ratio) <= 20 and abs(ratio * unit - value) <= 2 * tolerance:
                return combine(number(ratio), tree)
    return number(decimal)
