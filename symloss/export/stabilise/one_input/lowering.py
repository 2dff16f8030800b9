"""From an exact `Term` to floating-point operations, in one of a few styles."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import IntEnum
from functools import reduce

from symloss.algebra import terms
from symloss.algebra.budget import remembered
from symloss.algebra.display import tidy
from symloss.algebra.factoring import common_step, factor
from symloss.algebra.terms import (
    HALF,
    Atom,
    Exponent,
    Term,
    collect,
    distribute,
    monomial,
    total,
)
from symloss.export.expr import ONE, ZERO, Expr, call, constant, named, where
from symloss.export.stabilise.one_input.dominance import multiplied_out
from symloss.export.stabilise.one_input.products import (
    MAX_PRODUCT,
    balanced_horner,
    guarded_product,
    magnitude,
    plain_product,
)
from symloss.pieces.floats import to_float

Powers = dict[Atom, Exponent]

_NAMES = {"atan": "arctan", "asin": "arcsin", "acos": "arccos", "asinh": "arcsinh"}
_MAX_PLAIN = 1000  # Factoring clears denominators, and larger coefficients are divided out again.


class Style(IntEnum):
    """A later style takes more precautions, and more operations."""

    PLAIN = 0
    CAREFUL = 1  # Against cancellation: expm1, log1p, conjugates, half angles and erfcx.
    GUARDED = 2  # Against overflow inside a product, and against the rounding of exponents.


@remembered
def lower(term: Term, x: Atom, style: Style = Style.PLAIN) -> Expr:
    """The term's operations. What multiplies the same function of `x` is added up first."""
    if not term.symbols:
        return constant(to_float(term))
    lowering = _Lowering(x, style)
    if len(term.terms) == 1:
        m, c = term.terms[0]
        return lowering.product(dict(m), terms.as_term(c))
    return lowering.sum(term)


class _Lowering:
    def __init__(self, x: Atom, style: Style) -> None:
        self.x, self.style = x, style

    def __call__(self, term: Term) -> Expr:
        return lower(term, self.x, self.style)

    def sum(self, term: Term) -> Expr:
        varying = [self.x] if self.x in term.symbols else term.symbols
        parts = collect(term, *varying)
        if len(parts) == 1:
            ((part, coefficient),) = parts.items()
            return self.scaled(part, coefficient)
        if polynomial := self.polynomial(parts):
            return polynomial
        if self.style >= Style.CAREFUL:
            if self.style == Style.CAREFUL and (common := _common_powers(parts)):
                rest = total(part / monomial(common) for part in term.summands())
                return self.product(common, terms.ONE) * self(rest)
            if cancelled := self.without_ones(parts):
                return cancelled
        return _added(self.scaled(part, coefficient) for part, coefficient in parts.items())

    def scaled(self, part: Term, coefficient: Term) -> Expr:
        if coefficient.symbols and len(coefficient.terms) > 1:
            return self.unless_zero([self(coefficient)], self(coefficient) * self(part))
        m, c = coefficient.terms[0] if len(coefficient.terms) == 1 else ((), None)
        scale = coefficient if c is None else terms.as_term(c)
        return self.product(dict(part.terms[0][0] + m), scale)

    def polynomial(self, parts: dict[Term, Term]) -> Expr | None:
        """Horner's rule, for the most summands that differ only in the power of one atom."""
        families: dict[tuple[Atom, Term, int], dict[Exponent, Term]] = {}
        for part, coefficient in parts.items():
            for atom, exponent in part.terms[0][0]:
                key = atom, part / atom.term**exponent, 1 if exponent > 0 else -1
                families.setdefault(key, {0: parts[key[1]]} if key[1] in parts else {})
                families[key][exponent] = coefficient
        (atom, shared, sign), members = max(families.items(), key=lambda family: len(family[1]))
        if len(members) < 3:
            return None
        first, *_, last = sorted(members, key=magnitude)
        step = sign * common_step(exponent - first for exponent in members)
        if (count := (last - first) // step + 1) > 3 * len(members):
            return None
        base = self(atom.term**step)
        coefficients = [members.get(first + k * step, terms.ZERO) for k in range(count)]
        if any(coefficient.symbols for coefficient in coefficients):
            inner = reduce(lambda high, low: low + base * high, map(self, reversed(coefficients)))
        else:
            inner = balanced_horner(base, coefficients)
        taken = {shared * atom.term**exponent for exponent in members}
        rest = total(distribute(c, part) for part, c in parts.items() if part not in taken)
        return _added([self(shared * atom.term**first) * inner, self(rest)])

    def without_ones(self, parts: dict[Term, Term]) -> Expr | None:
        """A sum such as exp(u) - 1, with the constants cancelled before anything is rounded."""
        heads, tails = [], []
        for part, coefficient in parts.items():
            if split := self.near_constant(dict(part.terms[0][0])):
                heads.append(coefficient * split[0])
                tails.append(self(heads[-1]) * split[1] if split[1] is not ZERO else ZERO)
            else:
                tails.append(self.scaled(part, coefficient))
        rest = total(heads)
        if rest.symbols:
            cancels = self.style == Style.CAREFUL or not factor(rest).coefficient
            return _added([*tails, self(rest)]) if cancels else None
        nearly = any(abs(to_float(rest)) < abs(to_float(h)) / 8 for h in heads if not h.symbols)
        return _added([*tails, self(rest)]) if heads and (nearly or not to_float(rest)) else None

    def near_constant(self, powers: Powers) -> tuple[Term, Expr] | None:
        """c and t such that a product is c (1 + t), where t is accurate however small it is."""
        match list(powers.items()):
            case []:
                return terms.ONE, ZERO
            case [(atom, 1)] if atom.head == "cosh" and self.style == Style.GUARDED:
                sinh = call("sinh", self(atom.arg))
                return terms.ONE, sinh * (sinh / (1 + self.atom(atom)))
            case [(atom, 1)] if atom.head in ("cos", "cosh"):
                half = call(atom.head.replace("cos", "sin"), self(atom.arg / 2))
                return terms.ONE, (-2 if atom.head == "cos" else 2) * (half * half)
            case [(atom, 1)] if atom.head == "erfc":
                return terms.ONE, -call("erf", self(atom.arg))
            case [(atom, e)] if e == HALF and (split := self.one_plus(atom)):
                root = self(atom.term**HALF / split[0] ** HALF)
                return split[0] ** HALF, split[1] / (1 + root)
        head, logarithms = terms.ONE, []
        for atom, exponent in powers.items():
            if atom.head == "exp":
                logarithms.append(self(atom.arg * exponent))
            elif split := self.one_plus(atom):
                head *= split[0] ** exponent
                logarithms.append(float(exponent) * call("log1p", split[1]))
            elif exponent.denominator != 1:
                logarithms.append(float(exponent) * call("log", self.atom(atom)))
            else:
                return None
        return head, call("expm1", _added(logarithms))

    def one_plus(self, atom: Atom) -> tuple[Term, Expr] | None:
        """c > 0 and u such that a group is c (1 + u)."""
        head = collect(atom.arg, self.x).get(terms.ONE) if atom.head == "group" else None
        if head is None or head.symbols or to_float(head) <= 0:
            return None
        return head, self(total(part / head for part in (atom.arg - head).summands()))

    def product(self, powers: Powers, scale: Term) -> Expr:
        factors = self.paired(powers)
        factors += self.exponentials(powers)
        scale *= monomial({atom: powers.pop(atom) for atom in list(powers) if not atom.symbols})
        for atom, exponent in powers.items():
            if magnitude(exponent) > MAX_PRODUCT and self.style and (split := self.one_plus(atom)):
                scale *= split[0] ** exponent
                factors.append((call("exp", float(exponent) * call("log1p", split[1])), 1))
            elif atom.head == "group" and abs(lead := atom.arg.terms[0][1]) > _MAX_PLAIN:
                scale *= terms.as_term(abs(lead)) ** exponent
                factors.append((self(atom.arg / abs(lead)), exponent))
            else:
                factors.append((self.atom(atom), exponent))
        factors.sort(key=lambda factor: factor[0].op == "exp")
        multiplied = guarded_product if self.style == Style.GUARDED else plain_product
        result = multiplied(to_float(scale), factors)
        has_pole = self.style == Style.GUARDED and any(e < 0 for _, e in factors)
        if not has_pole and not any(base.op in ("exp", "power") for base, _ in factors):
            return result
        weights = [a for a, e in powers.items() if e > 0 and self.x not in a.symbols]
        return self.unless_zero(map(self.atom, weights), result)

    def unless_zero(self, weights: Iterable[Expr], product: Expr) -> Expr:
        """A parameter that is zero wins against a factor that has overflowed."""
        for weight in weights if self.style else ():
            product = where(call("==", weight, 0), 0, product)
        return product

    def paired(self, powers: Powers) -> list[tuple[Expr, Exponent]]:
        """Take out sinh/cosh as tanh, and erfc with the exponential that levels it as erfcx."""
        found: list[tuple[Expr, Exponent]] = []
        for atom, exponent in list(powers.items()):
            if atom.head == "sinh" and exponent.denominator == 1:
                partner = Atom("cosh", atom.arg)
                if (count := min(exponent, -powers.get(partner, 0))) > 0:
                    powers[atom], powers[partner] = exponent - count, powers[partner] + count
                    found.append((call("tanh", self(atom.arg)), count))
            elif atom.head == "erfc" and atom.symbols and self.style:
                square = distribute(atom.arg, atom.arg)
                # Off centre, the constant part of the square is kept out of the rounded exponent.
                opened = multiplied_out(square) if self.style == Style.GUARDED else square
                is_off_centre = opened is not square and len(opened.terms) > 1
                level = terms.exp((opened if is_off_centre else square) * exponent).terms[0][0]
                if is_off_centre or any(a.symbols and powers.get(a, 0) * e > 0 for a, e in level):
                    del powers[atom]
                    powers.update({a: powers.get(a, 0) - e for a, e in level})
                    found.append((call("erfcx", self(atom.arg)), exponent))
        for atom in [atom for atom, exponent in powers.items() if not exponent]:
            del powers[atom]
        return found

    def exponentials(self, powers: Powers) -> list[tuple[Expr, Exponent]]:
        """Take out the exponentials as one exp, and exp(q log(u))/u as the power u^(q - 1)."""
        atoms = [atom for atom in powers if atom.head == "exp"]
        if not any(atom.symbols for atom in atoms):
            return []
        constant_part = monomial({atom: powers[atom] for atom in atoms if not atom.symbols})
        if self.style == Style.GUARDED and 1e-250 < to_float(constant_part) < 1e250:
            atoms = [atom for atom in atoms if atom.symbols]
        argument, exponents = terms.ZERO, dict[Term, Term]()
        for atom in atoms:
            part = atom.arg * powers.pop(atom)
            logs = [a for a, e in part.terms[0][0] if a.head == "log" and e == 1]
            if len(logs := [a for a in logs if self.x in a.symbols]) == 1 and (
                self.x not in (exponent := part / logs[0].term).symbols
            ):
                exponents[logs[0].arg] = exponents.get(logs[0].arg, terms.ZERO) + exponent
            else:
                argument += part
        # In two halves, an exponential that underflows can still meet a factor that is huge.
        halves = 2 if self.style == Style.GUARDED and any(a.symbols for a in powers) else 1
        found: list[tuple[Expr, Exponent]] = []
        if argument is not terms.ZERO:
            found.append((call("exp", self(tidy(argument / halves))), halves))
        for base, exponent in exponents.items():
            if self.style != Style.GUARDED:
                exponent += powers.pop(base.atom or Atom("group", base), 0)
            if self.style and _opens_with_one(base) and base.terms[-1][1] > 0:
                found.append((call("exp", self(exponent) * call("log1p", self(base - 1))), 1))
            else:
                found.append((call("power", self(base), self(exponent)), 1))
        return found

    def atom(self, atom: Atom) -> Expr:
        if atom.head == "symbol":
            return named(atom.name)
        if atom.head == "group":
            return self(atom.arg)
        if atom.head == "log" and _opens_with_one(atom.arg):
            return call("log1p", self(atom.arg - 1))
        if atom.head == "log" and self.style:
            parts = collect(atom.arg - 1, self.x)
            if len(parts) > 1 and (rise := self.without_ones(parts)):
                return call("log1p", rise)
        if atom.head in ("sin", "cos") and self.style == Style.GUARDED:
            turns = atom.arg / terms.PI
            if turns.atoms() == [self.x] and len(turns.terms) == 1 and turns.terms[0][0][0][1] == 1:
                return _wave(atom.head, to_float(turns / self.x.term), named(self.x.name))
        return call(_NAMES.get(atom.head, atom.head), self(atom.arg))


def _opens_with_one(term: Term) -> bool:
    return next(term.summands()) is terms.ONE


def _wave(name: str, frequency: float, x: Expr) -> Expr:
    """A sine or cosine of pi frequency x, with the whole half turns taken off exactly."""
    turns = frequency * call("clip", x, -(2.0**100), 2.0**100)
    whole = call("rint", turns)
    sign = 1 - 2 * call("abs", whole - 2 * call("rint", 0.5 * whole))
    return sign * call(name, math.pi * (turns - whole))


def _common_powers(parts: Iterable[Term]) -> Powers:
    first, *rows = (dict(part.terms[0][0]) for part in parts)
    shared = (a for a, e in first.items() if all(row.get(a, 0) * e > 0 for row in rows))
    return {atom: min((row[atom] for row in (first, *rows)), key=magnitude) for atom in shared}


def _added(summands: Iterable[Expr]) -> Expr:
    """A sum in the order a person would write it: 1 + u, but u - 0.5."""
    listed = sorted(summands, key=lambda e: (e.number is not None) * (-1 if e is ONE else 1))
    return reduce(Expr.__add__, listed)
