"""Terms in ball arithmetic, at many points at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from symloss.algebra.balls import precision
from symloss.export.functions import PRIMITIVES
from symloss.terms import OO, Atom, Exponent, Term, as_fmpq
from symloss.terms.budget import remembered

Column = NDArray[np.object_]  # A ball for each point.


def each(function: Callable[..., Any], *columns: Any) -> Any:
    return np.frompyfunc(function, len(columns), 1)(*columns)


def _sign(u: arb) -> arb:
    return arb(1) if u > 0 else arb(-1) if u < 0 else arb(0) if u == 0 else arb.nan()


def _side(u: arb) -> arb:
    return arb(1) if u > 0 else arb(-1) if u <= 0 else arb.nan()


_CHOICES: dict[str, Callable[[arb, arb, arb], arb]] = {
    ">": lambda u, a, b: a if u > 0 else b if u <= 0 else a.union(b),
    ">=": lambda u, a, b: a if u >= 0 else b if u < 0 else a.union(b),
    "==": lambda u, a, b: a if u == 0 else b if u != 0 else a.union(b),
}
_OTHERS: dict[str, Callable[[arb], arb]] = {"abs": abs, "sign": _sign, "side": _side}


class Balls:
    """The values of terms. What is free of the `moved` input is taken from `base`."""

    def __init__(
        self,
        inputs: Mapping[Atom, Column | arb],
        base: Balls | None = None,
        moved: Atom | None = None,
    ) -> None:
        self._base, self._moved = base, moved
        self._terms: dict[Term, Any] = {}
        self._powers: dict[tuple[Atom, Exponent], Any] = {(x, 1): v for x, v in inputs.items()}

    def value(self, term: Term) -> Any:
        """A column, or one ball for a constant."""
        if self._base and self._moved not in term.symbols:
            return self._base.value(term)
        if term not in self._terms:
            parts = []
            for powers, coefficient in term.terms:
                factors = [self._power(*power) for power in powers]
                if coefficient != 1 or not factors:
                    factors.append(arb(coefficient))
                parts.append(reduce(np.multiply, factors))
            self._terms[term] = reduce(np.add, parts) if parts else arb(0)
        return self._terms[term]

    def _power(self, atom: Atom, exponent: Exponent) -> Any:
        if self._base and self._moved not in atom.symbols:
            return self._base._power(atom, exponent)
        if (atom, exponent) not in self._powers:
            if exponent == 1:
                found = self._atom(atom)
            elif exponent < 0:
                found = 1 / self._power(atom, -exponent)
            elif exponent.denominator == 1 and exponent <= 8:
                found = np.multiply(self._power(atom, exponent - 1), self._power(atom, 1))
            else:
                found = self._power(atom, 1) ** arb(as_fmpq(exponent))
            self._powers[atom, exponent] = found
        return self._powers[atom, exponent]

    def _atom(self, atom: Atom) -> Any:
        if not atom.args:
            return arb.pi() if atom.head == "pi" else arb.pos_inf()
        args = [self.value(arg) for arg in atom.args]
        if atom.head in ("group", "held", "stop_gradient"):
            return args[0]
        if atom.head == "choice":
            return each(_CHOICES[atom.name], *args)
        enclosure = _OTHERS.get(atom.head) or PRIMITIVES[atom.head].enclosure
        return each(enclosure or (lambda _: arb.nan()), *args)


@remembered
def to_float(constant: Term) -> float:
    """The nearest float. What 4096 bits cannot tell from zero is zero."""
    if constant.is_infinite:
        return math.inf if constant is OO else -math.inf
    for bits in (96, 512, 4096):
        with precision(bits):
            if (ball := Balls({}).value(constant)).rel_accuracy_bits() > 60:
                return float(ball)
    return 0.0 if ball.is_finite() else math.nan
