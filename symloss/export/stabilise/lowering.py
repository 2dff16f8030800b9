"""From an exact term to floating-point operations."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from symloss import terms
from symloss.export.expr import ONE, Expr, call, constant, horner, magnitude, named, where
from symloss.export.functions import PRIMITIVES
from symloss.export.functions.primitive import Region
from symloss.export.stabilise.atoms import applied
from symloss.export.stabilise.balls import to_float
from symloss.export.stabilise.normal_forms import factored
from symloss.export.stabilise.signs import Signs
from symloss.terms import HALF, Atom, Exponent, Term, monomial, symbol, total
from symloss.terms.budget import spend

Factor = tuple[Expr, Exponent]
Powers = dict[Atom, Exponent]

MAX_PRODUCT = 12  # A higher power is not multiplied out.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_X = symbol("_x")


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


def _added(summands: Iterable[Expr]) -> Expr:
    """A sum in the order a person would write it: 1 + u, but u - 0.5."""
    listed = sorted(summands, key=lambda e: (e.number is not None) * (-1 if e is ONE else 1))
    return reduce(Expr.__add__, listed)


def _balanced(scale: float, powers: Powers) -> tuple[float, Powers]:
    """A product, with a scale that float32 cannot hold moved into the base of its highest power."""
    atom, exponent = max(powers.items(), key=lambda power: power[1] ** 2)
    if 1e-30 < abs(scale) < 1e30 or not 0 < abs(scale) < math.inf or exponent % 1:
        return scale, powers
    octaves = round(math.log2(abs(scale)) / exponent)
    if exponent**2 == 1 or abs(octaves) > 100:
        return scale, powers
    scaled = Atom("held", terms.as_term(2) ** octaves * atom.term)
    others = {a: e for a, e in powers.items() if a is not atom}
    return math.ldexp(scale, -octaves * int(exponent)), others | {scaled: exponent}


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
            return self.product(*_balanced(scale, powers))
        parts = [part for part in term.summands() if part.symbols]
        sizes = {abs(part.coefficient) for part in parts}
        if len(parts) > 1 and len(sizes) == 1 and (size := sizes.pop()) != 1:
            return self(terms.as_term(size)) * self(term / size)
        return _added([*map(self, parts), self(term - total(parts))])

    def product(self, scale: float, powers: Powers) -> Expr:
        """Factors above the line are divided by those below before they are raised to a power."""
        factors: list[Factor] = []
        for atom, exponent in powers.items():
            if atom.head == "group" and exponent % 1 == 0 and all(c < 0 for _, c in atom.arg.terms):
                atom, scale = Atom("group", -atom.arg), scale * (-1) ** int(exponent)
            # Every power of a base has the same fractional part, so that it is computed once.
            fraction = -HALF if exponent < 0 and exponent % 1 == HALF else exponent % 1
            if fraction:
                root = raised(self.atom(atom), max(fraction, -fraction))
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
            case "polynomial":
                return horner(self(u), [to_float(c) for c in atom.args[1:]])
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
