"""Lowering with precautions against overflow, underflow and rounded exponents or angles."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from symloss import terms
from symloss.export.expr import Expr, call, constant, where
from symloss.export.functions import PRIMITIVES
from symloss.export.stabilise.atoms import applied, exp
from symloss.export.stabilise.balls import to_float
from symloss.export.stabilise.lowering import MAX_PRODUCT, Lowering, raised
from symloss.export.stabilise.normal_forms import multiplied_out, normal
from symloss.export.stabilise.signs import Signs
from symloss.terms import HALF, Atom, Exponent, Term, distribute, monomial, total
from symloss.terms.budget import spend

_FAR = 2.0**100  # Beyond it the floats are too sparse to tell angles apart.


def _exponential(atom: Atom) -> Term:
    """An atom with its exponential growth or decay as a factor."""
    primitive = PRIMITIVES.get(atom.head)
    if atom.head == "expm1":
        size = applied("abs", atom.arg)
        return -exp((atom.arg + size) / 2) * applied("side", atom.arg) * applied("expm1", -size)
    return exp(primitive.logarithm(atom.arg)) if primitive and primitive.logarithm else atom.term


def _apart(exponent: Term) -> list[Term]:
    """An exponent, with its constant apart if that is large enough to cost digits."""
    opened = multiplied_out(exponent)
    varying = total(part for part in opened.summands() if part.symbols)
    return [varying, opened - varying] if abs(to_float(opened - varying)) > 16 else [exponent]


def _is_moderate(size: Any) -> Any:
    return (size > 1e-34) & (size < 1e34)


class GuardedLowering(Lowering):
    """Products that neither overflow nor underflow on the way, as seen in some `values`.

    If `in_logarithms`, all the factors that grow or decay exponentially are one exponential.
    """

    def __init__(self, signs: Signs, values: Callable[[Expr], Any], in_logarithms: bool) -> None:
        super().__init__(signs)
        self._values, self._in_logarithms = values, in_logarithms

    def product(self, scale: float, powers: dict[Atom, Exponent]) -> Expr:
        if self._in_logarithms and len(powers) > 1:
            whole = terms.product(_exponential(a) ** e for a, e in powers.items())
            return scale * GuardedLowering(self.signs, self._values, False)(
                normal(whole, self.signs)
            )
        if opened := self._opened(powers):
            return scale * self(opened)
        steps = self._steps(powers)
        spend(10 * len(steps) * (len(steps) + 10))
        with np.errstate(all="ignore"):
            sizes = [
                np.nan_to_num(np.log2(np.abs(self._values(b))), posinf=2e3, neginf=-2e3) * s
                for b, s in steps
            ]
        matters = np.abs(sum(sizes)) < 120
        sizes = [size[matters] for size in sizes]
        found, reached, left = constant(scale), np.zeros(matters.sum()), list(range(len(steps)))
        while left:
            k = min(left, key=lambda k: float(np.sum(np.square(np.square(reached + sizes[k])))))
            (base, side), reached = steps[k], reached + sizes[k]
            found = found * base if side > 0 else found / base
            left.remove(k)
        # A factor that is zero wins against one that has overflowed.
        for base in dict.fromkeys(base for base, side in steps if side > 0):
            if np.any(np.isnan(self._values(found)) & (self._values(base) == 0)):
                found = where(call("==", base, 0), 0, found)
        return found

    def atom(self, atom: Atom) -> Expr:
        """Whole half turns are taken off an angle before it is multiplied by pi."""
        if atom.head not in PRIMITIVES or not PRIMITIVES[atom.head].flips_at_pi:
            return super().atom(atom)
        turns = normal(distribute(atom.arg, 1 / terms.PI), self.signs)
        if terms.PI.atom in turns.atoms():
            return call(atom.head, call("clip", self(atom.arg), -_FAR, _FAR))
        count = call("clip", self(turns), -_FAR, _FAR)
        whole = call("rint", count)
        sign = 1 - 2 * call("abs", whole - 2 * call("rint", 0.5 * whole))
        return sign * call(atom.head, math.pi * (count - whole))

    def _opened(self, powers: dict[Atom, Exponent]) -> Term | None:
        """The product multiplied into a sum that leaves float32 where the product does not."""
        for atom in sorted(powers, key=lambda atom: -atom.size):
            if atom.head == "group" and powers[atom] == 1:
                whole = np.abs(self._values(Lowering(self.signs)(monomial(powers))))
                size = np.abs(self._values(Lowering(self.signs).atom(atom)))
                if np.any(_is_moderate(whole) & ~_is_moderate(size) & (size > 0)):
                    others = monomial({a: e for a, e in powers.items() if a is not atom})
                    return normal(distribute(others, atom.arg), self.signs)
        return None

    def _steps(self, powers: dict[Atom, Exponent]) -> list[tuple[Expr, int]]:
        """What is multiplied (1) and divided by (-1), one at a time."""
        steps, powers = [], dict(powers)
        for atom in [atom for atom in powers if atom.head == "exp"]:
            argument = atom.arg * powers.pop(atom)
            bases = [a for a in argument.atoms() if a.head == "log" and len(argument.terms) == 1]
            if len(bases) == 1 and (bases[0], 1) in argument.powers:
                base = bases[0].arg
                degree = argument / bases[0].term + powers.pop(base.atom or Atom("group", base), 0)
                steps.append((call("power", self(base), self(degree)), 1))
            else:
                for half in (part * HALF for part in _apart(argument)):
                    steps += 2 * [(call("exp", self(half)) if half.symbols else self(exp(half)), 1)]
        for atom, exponent in powers.items():
            size, side = max(exponent, -exponent), 1 if exponent > 0 else -1
            whole = int(size) if size <= MAX_PRODUCT else 0
            steps += whole * [(self.atom(atom), side)]
            # The head is exact in any float type, so the rounding of the exponent is not magnified.
            head = Fraction(round(256 * (size - whole)), 256)
            for part in filter(None, (head, size - whole - head)):
                steps.append((raised(self.atom(atom), abs(part)), side if part > 0 else -side))
        return steps
