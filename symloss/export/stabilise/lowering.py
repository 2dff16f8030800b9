"""From an exact term to floating-point operations."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from symloss.algebra import terms
from symloss.algebra.budget import spend
from symloss.algebra.terms import HALF, Atom, Exponent, Term, distribute, monomial, symbol, total
from symloss.export.expr import ONE, Expr, call, constant, magnitude, named, where
from symloss.export.functions import PRIMITIVES
from symloss.export.functions.primitive import Region
from symloss.export.stabilise.atoms import applied, exp
from symloss.export.stabilise.balls import to_float
from symloss.export.stabilise.normal_forms import factored, multiplied_out, normal
from symloss.export.stabilise.signs import Signs

Factor = tuple[Expr, Exponent]

_MAX_PRODUCT = 12  # A higher power is not multiplied out.
_FAR = 2.0**100  # Beyond it the floats are too sparse to tell angles apart.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_X = symbol("_x")


def raised(base: Expr, exponent: Exponent) -> Expr:
    """A positive power."""
    if exponent.denominator == 1 and (exponent <= _MAX_PRODUCT or exponent % 2):
        if exponent == 1:
            return base
        lesser = raised(base, exponent - 1 if exponent % 2 else exponent // 2)
        return lesser * (base if exponent % 2 else lesser)
    if exponent.denominator == 1:
        return call("power", call("abs", base), float(exponent))
    if exponent.denominator in (2, 4):
        return raised(call("sqrt", base), 2 * exponent)
    return call("power", base, float(exponent))


def _added(summands: Iterable[Expr]) -> Expr:
    """A sum in the order a person would write it: 1 + u, but u - 0.5."""
    listed = sorted(summands, key=lambda e: (e.number is not None) * (-1 if e is ONE else 1))
    return reduce(Expr.__add__, listed)


class Lowering:
    """The plain way, in which each product is as few operations as it can be."""

    def __init__(self, signs: Signs) -> None:
        self.signs = signs
        self._known: dict[Term, Expr] = {}

    def __call__(self, term: Term) -> Expr:
        if term not in self._known:
            spend(20 * len(term.terms))
            self._known[term] = self._lowered(term)
        return self._known[term]

    def condition(self, region: Region) -> Expr:
        key, lowest, highest = region
        if lowest == highest:
            return self.compared("==", key)
        if lowest == -highest:
            return call("<", magnitude(self._signed(key)), highest)
        if lowest == 0:
            return self.compared(">", key)
        return call(">", self(key), lowest) if lowest > -math.inf else call("<", self(key), highest)

    def compared(self, relation: str, u: Term) -> Expr:
        """A relation of u to 0, as one between the summands of either sign."""
        left = total(part for part in u.summands() if part.coefficient > 0)
        if not left.symbols:
            return call(relation.replace(">", "<"), self(left - u), self(left))
        return call(relation, self(left), self(left - u))

    def _lowered(self, term: Term) -> Expr:
        if not term.symbols:
            return constant(to_float(term))
        if len(term.terms) == 1:
            powers = {atom: exponent for atom, exponent in term.powers if atom.symbols}
            scale = to_float(
                monomial({a: e for a, e in term.powers if not a.symbols}, term.coefficient)
            )
            return self.product(scale, powers)
        parts = [part for part in term.summands() if part.symbols]
        sizes = {abs(part.coefficient) for part in parts}
        if len(parts) > 1 and len(sizes) == 1 and (size := sizes.pop()) != 1:
            return self(terms.as_term(size)) * self(term / size)
        return _added([*map(self, parts), self(term - total(parts))])

    def product(self, scale: float, powers: dict[Atom, Exponent]) -> Expr:
        """Factors above the line are divided by those below before they are raised to a power."""
        factors: list[Factor] = []
        for atom, exponent in powers.items():
            if atom.head == "group" and exponent % 1 == 0 and all(c < 0 for _, c in atom.arg.terms):
                atom, scale = Atom("group", -atom.arg), scale * (-1) ** int(exponent)
            # Every power of a base has the same fractional part, so that it is computed once.
            fraction = -HALF if exponent < 0 and exponent % 1 == HALF else exponent % 1
            if fraction:
                root = raised(self.atom(atom), abs(fraction))
                factors.append((root, 1 if fraction > 0 else -1))
            factors.append((self.atom(atom), int(exponent - fraction)))
        above = sorted(((b, e) for b, e in factors if e > 0), key=lambda factor: -factor[1])
        below = sorted(((b, -e) for b, e in factors if e < 0), key=lambda factor: -factor[1])
        parts: list[Factor] = []
        while above and below:
            (top, m), (bottom, n) = above.pop(0), below.pop(0)
            shared = min(m, n)
            parts.append((top / bottom, shared))
            if m > shared:
                above.append((top, m - shared))
            if n > shared:
                below.append((bottom, n - shared))
        found = reduce(Expr.__mul__, (raised(*factor) for factor in parts + above), ONE)
        if found is ONE:
            found, scale = constant(scale), 1
        for base, exponent in below:
            found = found / raised(base, exponent)
        return scale * found

    def atom(self, atom: Atom) -> Expr:
        if atom.head == "symbol":
            return named(atom.name)
        u = atom.arg
        match atom.head:
            case "group" | "held":
                return self(u)
            case "choice":
                return self._choice(atom.name, *atom.args)
            case "side":
                return where(self.compared(">", u), 1, -1)
            case "mean_slope":
                return self._mean_slope(atom.name, *atom.args)
            case "exp":
                return call("exp", self(u))
            case "log1p":
                return self._log1p(u)
        shifted = atom.head in PRIMITIVES and PRIMITIVES[atom.head].at_one_plus
        if shifted and u.constant_part == 1 and self.signs.sign(u - 1) > 0:
            return call(shifted, self(u - 1))
        return call(atom.head, self._signed(u))

    def _signed(self, u: Term) -> Expr:
        """An argument, such that f(u) and f(-u) can share their work."""
        return Expr("neg", (self(-u),)) if u.leading_sign < 0 else self(u)

    def _log1p(self, u: Term) -> Expr:
        """Where 1 + u is a quotient that may be small, the quotient is turned to be above 1."""
        if len(u.terms) > 1 or self.signs.bounds(u)[0] >= -0.5 or all(e > 0 for _, e in u.powers):
            return call("log1p", self(u))
        bottom = monomial({atom: -exponent for atom, exponent in u.powers if exponent < 0})
        rise = u * bottom
        top = factored(rise + bottom)
        if self.signs.sign(top) <= 0 or self.signs.sign(bottom) <= 0:
            return call("log1p", self(u))
        if self.signs.sign(rise) < 0:
            return -call("log1p", self(-rise / top))
        lesser = call(
            "minimum", *(self(t) for t in sorted((top, bottom), key=lambda t: not t.symbols))
        )
        return call("sign", self(rise)) * call("log1p", magnitude(self(rise)) / lesser)

    def _choice(self, relation: str, u: Term, then: Term, otherwise: Term) -> Expr:
        branches = [self(t) for t in sorted((then, otherwise), key=lambda t: not t.symbols)]
        if relation != "==" and u in (then - otherwise, otherwise - then):
            return call("maximum" if u is then - otherwise else "minimum", *branches)
        for size in (atom for atom in u.atoms() if atom.head == "abs"):
            bound = size.term - u  # As in the slope of Huber's loss.
            if not bound.symbols and then * size.arg is otherwise * bound * applied(
                "side", size.arg
            ):
                clipped = call("clip", self(size.arg), self(-bound), self(bound))
                return self(otherwise / size.arg) * clipped
        return where(self.compared(relation, u), self(then), self(otherwise))

    def _mean_slope(self, name: str, u: Term, step: Term) -> Expr:
        """By Gauss's quadrature, which is exact to the last digit over a small step."""
        slope, x = Lowering(self.signs)(PRIMITIVES[name].derivative(_X.term)), named(_X.name)
        places = (self(u) + float(node + 1) / 2 * self(step) for node in _NODES)
        values = (slope.substitute({x: place}) for place in places)
        return _added(float(weight) / 2 * v for weight, v in zip(_WEIGHTS, values, strict=True))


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
            exponent = atom.arg * powers.pop(atom)
            bases = [a for a in exponent.atoms() if a.head == "log" and len(exponent.terms) == 1]
            if len(bases) == 1 and (bases[0], 1) in exponent.powers:
                base = bases[0].arg
                degree = exponent / bases[0].term + powers.pop(base.atom or Atom("group", base), 0)
                steps.append((call("power", self(base), self(degree)), 1))
            else:
                for half in (part * HALF for part in _apart(exponent)):
                    steps += 2 * [(call("exp", self(half)) if half.symbols else self(exp(half)), 1)]
        for atom, exponent in powers.items():
            size, side = max(exponent, -exponent), 1 if exponent > 0 else -1
            whole = int(size) if size <= _MAX_PRODUCT else 0
            steps += whole * [(self.atom(atom), side)]
            # The head is exact in any float type, so the rounding of the exponent is not magnified.
            head = Fraction(round(256 * (size - whole)), 256)
            for part in filter(None, (head, size - whole - head)):
                steps.append((raised(self.atom(atom), abs(part)), side if part > 0 else -side))
        return steps
