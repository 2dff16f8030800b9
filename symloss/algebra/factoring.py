"""Factoring a term as a rational function of its atoms, by FLINT.

Atoms are never assumed independent. A factorisation is an identity, and it can show that a term
is zero, but only a ball can show that a term is not.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import floor, gcd, lcm
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symloss.algebra.calculus import rewrite
from symloss.functions import call
from symloss.terms import (
    ZERO,
    Atom,
    Exponent,
    Monomial,
    Term,
    as_monomial,
    merged,
    monomial,
    total,
)
from symloss.terms.budget import Undecided, remembered, spend

_MAX_DEGREE = 96
_MAX_TERMS = 4000
_MAX_FACTORED_TERMS = 600
_MAX_GENERATORS = 40
# sin^2 = 1 - cos^2 and sinh^2 = cosh^2 - 1, as the partner and the sign of its square.
_SQUARES = {"sin": ("cos", -1), "sinh": ("cosh", 1)}

Powers = Mapping[Atom, Exponent]


class Factored(NamedTuple):
    coefficient: fmpq
    powers: Monomial  # A group under a whole power is an irreducible polynomial in atoms.

    @property
    def term(self) -> Term:
        return monomial(dict(self.powers), self.coefficient)


class Ring:
    """Polynomials in powers of atoms. Each atom's generator is the gcd of its exponents."""

    def __init__(self, monomials: Iterable[Powers]) -> None:
        exponents: dict[Atom, set[Exponent]] = {}
        pending, opened = list(monomials), set()
        while pending:
            for atom, exponent in pending.pop().items():
                whole = self._expanded(atom, exponent)
                if whole and atom not in opened:
                    opened.add(atom)
                    pending.extend(dict(m) for m, _ in atom.arg.terms)
                exponents.setdefault(atom, set()).add(exponent - whole)
        atoms = sorted(exponents, key=lambda atom: atom.key, reverse=True)
        self.generators = [(a, step) for a in atoms for step in _steps(exponents[a] - {0})]
        self.context = fmpq_mpoly_ctx.get(("g", max(1, len(self.generators))), "lex")
        self._gens = self.context.gens()
        self._powers: dict[tuple[Atom, Exponent], fmpq_mpoly] = {}

    @staticmethod
    def _expanded(atom: Atom, exponent: Exponent) -> int:
        """How much of a power of a group is multiplied out."""
        if atom.head != "group" or exponent < 1:
            return 0
        small = len(atom.arg.terms) ** min(exponent / 2, 20) < 1e5 and exponent <= _MAX_DEGREE / 2
        return floor(exponent) if small and is_polynomial(atom.arg) else 0

    def polynomial(
        self, terms: Iterable[tuple[Iterable[tuple[Atom, Exponent]], fmpq]]
    ) -> fmpq_mpoly:
        result = self.context.constant(0)
        for m, c in terms:
            part = self.context.constant(c)
            for power in m:
                if power not in self._powers:
                    self._powers[power] = self._power(*power)
                part = _bounded(part * self._powers[power])
            result += part
        return _bounded(result)

    def _power(self, atom: Atom, exponent: Exponent) -> fmpq_mpoly:
        result = self.context.constant(1)
        if whole := self._expanded(atom, exponent):
            base = self.polynomial(atom.arg.terms)
            for _ in range(whole):
                result = _bounded(result * base)
        rest = exponent - whole
        steps = [(step, i) for i, (a, step) in enumerate(self.generators) if a is atom]
        for parts in ([rest], [floor(rest), rest % 1]):
            picks = [_pick(part, steps) for part in parts if part]
            if None not in picks:
                for index, degree in filter(None, picks):
                    result *= self._gens[index] ** degree
                return result
        raise Undecided("a degree is too high to multiply out")

    def term(self, polynomial: fmpq_mpoly) -> Term:
        def powers(degrees: Iterable[int]) -> Powers:
            pairs = zip(self.generators, degrees, strict=False)
            return merged((atom, step * int(k)) for (atom, step), k in pairs if k)

        return total(monomial(powers(degrees), c) for degrees, c in polynomial.terms())


def _pick(exponent: Exponent, steps: list[tuple[Exponent, int]]) -> tuple[int, int] | None:
    fits = ((i, exponent // s) for s, i in steps if exponent % s == 0)
    return next((fit for fit in fits if fit[1] <= _MAX_DEGREE), None)


def common_step(exponents: Iterable[Exponent]) -> Exponent:
    """The greatest rational of which all the exponents are whole multiples."""
    values = list(exponents)
    top, bottom = gcd(*(e.numerator for e in values)), lcm(*(e.denominator for e in values))
    return top if bottom == 1 else Fraction(top, bottom)


def _steps(exponents: set[Exponent]) -> list[Exponent]:
    """One generator if its degrees stay small. Otherwise x and x^0.123 count as unrelated."""
    if not exponents:
        return []
    step = common_step(exponents)
    if max(exponents) <= step * _MAX_DEGREE:
        return [step]
    steps: list[Exponent] = []
    for part in sorted({part for e in exponents for part in (floor(e), e % 1) if part}):
        if _pick(part, [(s, 0) for s in steps]) is None:
            steps.append(part)
    return steps[::-1]


def _bounded(polynomial: fmpq_mpoly) -> fmpq_mpoly:
    spend(3 + len(polynomial) // 4)
    if len(polynomial) > _MAX_TERMS:
        raise Undecided("an expression is too large to multiply out")
    return polynomial


@remembered
def is_polynomial(term: Term) -> bool:
    return all(e > 0 for m, _ in term.terms for _, e in m)


@remembered
def factor(term: Term) -> Factored:
    if term is ZERO:
        return Factored(fmpq(0), ())
    if len(term.terms) == 1:
        return _opened(term.powers, term.coefficient, whole_powers_only=True)
    common, rest = _common_factor([Factored(c, m) for m, c in term.terms])
    opened = [_opened(m, c, whole_powers_only=False) for c, m in rest]
    shared, rest = _common_factor([part for part in opened if part.coefficient])
    ring = Ring(dict(m) for _, m in rest)
    polynomial = ring.polynomial((m, c) for c, m in rest)
    expanded = ring.term(polynomial)
    reduced = _reduce_squares(expanded)
    overflows = any(a.head == "group" and e >= 1 for m, _ in reduced.terms for a, e in m)
    if reduced is not term and (
        overflows or reduced is not expanded or len(expanded.terms) != len(polynomial)
    ):
        coefficient, powers = factor(reduced)
    else:
        coefficient, powers = _irreducibles(ring, polynomial, expanded)
    outside = _opened(tuple(merged(common, shared).items()), coefficient, whole_powers_only=True)
    return _factored(outside.coefficient, merged(outside.powers, powers))


def _factored(coefficient: fmpq, powers: Powers) -> Factored:
    return Factored(coefficient, tuple((a, e) for a, e in powers.items() if e and coefficient))


def _opened(m: Monomial, c: fmpq, whole_powers_only: bool) -> Factored:
    """A monomial with the groups in it factored."""
    parts: list[Iterable[tuple[Atom, Exponent]]] = []
    for atom, exponent in m:
        whole = floor(exponent) if atom.head == "group" else 0
        if whole and (whole == exponent or not whole_powers_only):
            inner = factor(atom.arg)
            c *= inner.coefficient**whole
            parts.append([(a, e * whole) for a, e in inner.powers])
            exponent -= whole
        parts.append([(atom, exponent)])
    return _factored(c, merged(*parts))


def _common_factor(parts: list[Factored]) -> tuple[Monomial, list[Factored]]:
    """The least power of each atom over a sum, and the summands divided by those powers."""
    rows = [dict(m) for _, m in parts]
    least = {a: min(row.get(a, 0) for row in rows) for a in merged(*(m for _, m in parts))}
    divisor = [(a, -e) for a, e in least.items() if e]
    common = tuple((a, -e) for a, e in divisor)
    return common, [_factored(c, merged(m, divisor)) for c, m in parts] if common else parts


def _reduce_squares(term: Term) -> Term:
    atoms = term.atoms()

    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head not in _SQUARES or exponent < 2 or exponent.denominator != 1:
            return None
        name, sign = _SQUARES[atom.head]
        partner = call(name, atom.arg)
        if partner.atom not in atoms:
            return None
        return (sign * (partner**2 - 1)) ** (exponent // 2) * atom.term ** (exponent % 2)

    return rewrite(term, rule) if any(atom.head in _SQUARES for atom in atoms) else term


def _irreducibles(ring: Ring, polynomial: fmpq_mpoly, expanded: Term) -> Factored:
    if expanded.rational is not None:
        return Factored(expanded.rational, ())
    degrees = [degree for degree in polynomial.degrees() if degree]
    if (
        len(polynomial) > _MAX_FACTORED_TERMS
        or max(degrees) > 2 * _MAX_DEGREE
        or len(degrees) > _MAX_GENERATORS
    ):
        return Factored(fmpq(1), ((Atom("group", expanded), 1),))
    spend(len(polynomial) * (20 + int(polynomial.total_degree())))
    coefficient, factors = polynomial.factor()
    parts: list[Iterable[tuple[Atom, Exponent]]] = []
    for irreducible, count in factors:
        same = len(factors) == 1 and count == 1
        term = expanded / coefficient if same else ring.term(irreducible)
        m, c = as_monomial(term)
        coefficient *= c ** int(count)
        parts.append([(atom, exponent * int(count)) for atom, exponent in m])
    return _factored(coefficient, merged(*parts))


def fraction(term: Term) -> tuple[Term, Term]:
    """The numerator, multiplied out, and the denominator."""
    coefficient, powers = factor(term)
    above = {a: e for a, e in powers if e > 0}
    ring = Ring([above])
    numerator = ring.term(ring.polynomial([(above.items(), coefficient)]))
    return numerator, monomial({a: -e for a, e in powers if e < 0})


def remainder(dividend: Term, divisor: Term) -> Term:
    """One multiplied-out polynomial in atoms, modulo another."""
    ring = Ring(dict(m) for m, _ in dividend.terms + divisor.terms)
    return ring.term(ring.polynomial(dividend.terms) % ring.polynomial(divisor.terms))


def resultant(first: Term, second: Term, eliminated: Atom) -> Term:
    """A polynomial without one symbol, which is zero wherever two polynomials both are."""
    ring = Ring(dict(m) for m, _ in first.terms + second.terms)
    indices = [i for i, (atom, _) in enumerate(ring.generators) if atom is eliminated]
    if len(indices) != 1:
        raise Undecided("a degree is too high to eliminate")
    one, other = ring.polynomial(first.terms), ring.polynomial(second.terms)
    return ring.term(_bounded(one.resultant(other, indices[0])))


def coefficients_in(term: Term, atom: Atom) -> dict[Exponent, Term] | None:
    """The coefficient of each power of an atom, or None if it also occurs inside other atoms."""
    if any(atom in arg.all_atoms() for other in term.atoms() for arg in other.args):
        return None
    if atom.head == "symbol" and any(a.head == "root" and atom in a.symbols for a in term.atoms()):
        return None
    parts: dict[Exponent, list[Term]] = {}
    for m, c in term.terms:
        powers = dict(m)
        parts.setdefault(powers.pop(atom, 0), []).append(monomial(powers, c))
    return {exponent: total(summands) for exponent, summands in parts.items()}


def linear_in(term: Term, atom: Atom) -> tuple[Term, Term] | None:
    """The slope and the intercept, if the term is of degree one in the atom."""
    parts = coefficients_in(term, atom)
    return (parts[1], parts.get(0, ZERO)) if parts and parts.keys() - {0} == {1} else None
