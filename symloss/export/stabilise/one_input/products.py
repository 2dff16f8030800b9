"""Products of powers, and polynomials, as floating-point operations."""

import math
from fractions import Fraction
from functools import reduce

import numpy as np

from symloss.algebra import terms
from symloss.algebra.balls import enclose, precision
from symloss.algebra.terms import HALF, Exponent, Term
from symloss.export.expr import ONE, Expr, call, constant, horner
from symloss.pieces.floats import to_float

MAX_PRODUCT = 12  # A higher power is not multiplied out.
_MAX_OCTAVES = 20  # How far from 1 a scale may be and still stay outside a high power.


def magnitude(exponent: Exponent) -> Exponent:
    return max(exponent, -exponent)


def balanced_horner(base: Expr, coefficients: list[Term]) -> Expr:
    """A polynomial, in a variable that is scaled if float32 could not hold the coefficients."""
    with precision(64):
        first, last = (abs(enclose(coefficients[i])).log() for i in (0, -1))
        growth = float(last - first) / math.log(2)
    shift = round(growth / (len(coefficients) - 1)) if 80 < abs(growth) < math.inf else 0
    scale = terms.as_term(2) ** shift
    return horner(
        to_float(scale) * base, [to_float(c / scale**k) for k, c in enumerate(coefficients)]
    )


def raised(base: Expr, exponent: Exponent) -> Expr:
    """A positive power."""
    if exponent.denominator == 1 and (exponent <= MAX_PRODUCT or exponent % 2):
        if exponent == 1:
            return base
        lesser = raised(base, exponent - 1 if exponent % 2 else exponent // 2)
        return lesser * (base if exponent % 2 else lesser)
    if exponent.denominator == 1:
        return call("power", call("abs", base), float(exponent))
    if exponent.denominator in (2, 4):
        return raised(call("sqrt", base), 2 * exponent)
    return call("power", base, float(exponent))


def plain_product(scale: float, factors: list[tuple[Expr, Exponent]]) -> Expr:
    """One quotient. Every power of a base has the same fractional part, so that it is shared."""
    above, below = [constant(scale)], [ONE]
    for base, exponent in factors:
        fraction = exponent % 1
        if exponent < 0 and fraction == HALF:
            fraction = -HALF
        for part in filter(None, (exponent - fraction, fraction)):
            (above if part > 0 else below).append(raised(base, magnitude(part)))
    return reduce(Expr.__mul__, above) / reduce(Expr.__mul__, below)


def _scaled_inside(
    scale: float, factors: list[tuple[Expr, Exponent]]
) -> tuple[float, list[tuple[Expr, Exponent]]]:
    """A high power takes an extreme scale into its base, exactly, so that it stays in range."""
    octaves = math.frexp(scale)[1]
    for i, (base, exponent) in enumerate(factors):
        if abs(octaves) > _MAX_OCTAVES and magnitude(exponent) > MAX_PRODUCT and not exponent % 1:
            shift = int(octaves / int(exponent))
            scaled = (2.0**shift * base, exponent)
            return math.ldexp(scale, -shift * int(exponent)), [
                *factors[:i],
                scaled,
                *factors[i + 1 :],
            ]
    return scale, factors


def guarded_product(scale: float, factors: list[tuple[Expr, Exponent]]) -> Expr:
    """One factor at a time, multiplying and dividing by turns, with each exponent held exactly."""
    scale, factors = _scaled_inside(scale, factors)
    result, steps = constant(scale), []
    for base, exponent in factors:
        whole = int(exponent) if magnitude(exponent) <= MAX_PRODUCT or not exponent % 1 else 0
        if abs(whole) > MAX_PRODUCT:
            base, whole = raised(base, abs(whole)), 1 if whole > 0 else -1
        elif (fraction := exponent - whole).denominator in (2, 4):
            root = raised(base, magnitude(fraction))
            result = result * (root if fraction > 0 else 1 / root)
        elif fraction:
            head = float(np.float32(fraction))
            for part in filter(None, (head, float(fraction - Fraction(head)))):
                result *= call("power", base, part)
        steps += [
            ((k + 0.5) / abs(whole), base if whole > 0 else 1 / base) for k in range(abs(whole))
        ]
    return reduce(Expr.__mul__, (step for _, step in sorted(steps, key=lambda s: s[0])), result)
