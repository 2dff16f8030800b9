"""Smooth real expressions, in the form that FLINT can factor and enclose.

A `Term` is a sum of rational multiples of monomials, and a monomial is a product of rational
powers of `Atom`s. Whoever takes a logarithm or a fractional power has proved its argument
positive, so nothing here ever compares numbers. Equal terms are the same object.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from math import floor
from weakref import WeakValueDictionary

from flint import fmpq, fmpz

from symloss.terms.budget import LOCK, Singular, Undecided, remembered, spend

Exponent = int | Fraction
Monomial = tuple[tuple["Atom", Exponent], ...]

_MAX_BITS = 200_000
_ROOT_SIZE = 20
POSITIVE_HEADS = {"pi"}  # Each function that is positive adds its name when it is defined.


class Atom:
    """A symbol, pi, a function of a term, or a `group`: a term held whole under a power.

    `root(f, lo, hi)` is the one point of (lo, hi) where f, a term in `BOUND`, rises through 0.
    """

    __slots__ = ("head", "args", "name", "symbols", "size", "key", "__weakref__")
    head: str
    args: tuple[Term, ...]
    name: str
    symbols: frozenset[Atom]
    size: int
    key: tuple[int, int]

    def __new__(cls, head: str, *args: Term, name: str = "") -> Atom:
        self = _atoms.get((head, args, name))
        if self is None:
            self = super().__new__(cls)
            self.head, self.args, self.name = head, args, name
            self.symbols = frozenset().union(*(arg.symbols for arg in args))
            if head == "symbol":
                self.symbols = frozenset([self])
            elif head == "root":
                self.symbols -= {BOUND}
            # A root is one number to compute with, however long its equation.
            self.size = _ROOT_SIZE if head == "root" else 1 + sum(arg.size for arg in args)
            digest = zlib.crc32(f"{head} {name}".encode())
            self.key = (self.size, hash((digest, *(arg.key for arg in args))))
            with LOCK:
                self = _atoms.setdefault((head, args, name), self)
        return self

    @property
    def arg(self) -> Term:
        return self.args[0]

    @property
    def term(self) -> Term:
        return _alone(self)

    def is_positive(self, exponent: Exponent) -> bool:
        """Whether standing under this exponent shows the atom itself to be positive."""
        return self.head in POSITIVE_HEADS or exponent.denominator != 1

    def __repr__(self) -> str:
        return self.name or f"{self.head}({', '.join(map(repr, self.args))})"


class Term:
    __slots__ = ("terms", "symbols", "size", "key", "rational", "__weakref__")
    terms: tuple[tuple[Monomial, fmpq], ...]
    symbols: frozenset[Atom]
    size: int
    key: int
    rational: fmpq | None

    def __new__(cls, terms: Mapping[Monomial, fmpq]) -> Term:
        spend(16 + 4 * len(terms) + 3 * sum(map(len, terms)))  # The same, new or not.
        identity = frozenset([(m, int(c.p), int(c.q)) for m, c in terms.items() if c])
        self = _terms.get(identity)
        if self is None:
            self = super().__new__(cls)
            # Doubling keeps -1 and -2 apart, which hash alike.
            keyed = sorted(
                (
                    (tuple([(a.key, 2 * e.numerator, e.denominator) for a, e in m]), 2 * p, q, m)
                    for m, p, q in identity
                ),
                key=lambda item: item[0],
            )
            self.terms = tuple([(item[3], terms[item[3]]) for item in keyed])
            atoms = [atom for m, _ in self.terms for atom, _ in m]
            self.symbols = frozenset().union(*[atom.symbols for atom in atoms])
            self.size = len(keyed) + sum([atom.size for atom in atoms])
            self.key = hash(tuple([item[:3] for item in keyed]))
            self.rational = None if atoms else terms[()] if keyed else fmpq(0)
            with LOCK:
                self = _terms.setdefault(identity, self)
        return self

    def __add__(self, other: Operand) -> Term:
        return _add(self, as_term(other))

    def __radd__(self, other: Operand) -> Term:
        return self + other

    def __neg__(self) -> Term:
        return _multiply(_MINUS_ONE, self)

    def __sub__(self, other: Operand) -> Term:
        return self + -as_term(other)

    def __rsub__(self, other: Operand) -> Term:
        return -self + other

    def __mul__(self, other: Operand) -> Term:
        return _multiply(self, as_term(other))

    def __rmul__(self, other: Operand) -> Term:
        return self * other

    def __truediv__(self, other: Operand) -> Term:
        return self * as_term(other) ** -1

    def __rtruediv__(self, other: Operand) -> Term:
        return self**-1 * other

    def __pow__(self, exponent: Exponent) -> Term:
        return _power(self, exponent)

    @property
    def atom(self) -> Atom | None:
        """The atom that this term is, if it is just one."""
        match self.terms:
            case ((((atom, 1),), coefficient),) if coefficient == 1:
                return atom
        return None

    @property
    def powers(self) -> Monomial:
        """The atoms and their exponents, of a term that has one summand."""
        ((powers, _),) = self.terms
        return powers

    @property
    def coefficient(self) -> fmpq:
        """The rational factor of a term that has one summand."""
        ((_, coefficient),) = self.terms
        return coefficient

    @property
    def constant_part(self) -> fmpq:
        """The summand that is a rational, or 0."""
        return next((c for m, c in self.terms[:1] if not m), fmpq(0))

    @property
    def leading_sign(self) -> int:
        """The sign of the last coefficient, or 0. It picks one of u and -u, and proves nothing."""
        return next((1 if c > 0 else -1 for _, c in self.terms[-1:]), 0)

    @property
    def is_infinite(self) -> bool:
        return self is OO or self is MINUS_OO

    def atoms(self) -> list[Atom]:
        """The atoms of the monomials, without those inside them."""
        return list(dict.fromkeys(atom for m, _ in self.terms for atom, _ in m))

    def all_atoms(self) -> tuple[Atom, ...]:
        """Every atom, inner ones first. A root's equation is not looked into."""
        return _all_atoms(self)

    def summands(self) -> Iterator[Term]:
        return (Term({m: c}) for m, c in self.terms)

    def __repr__(self) -> str:
        powers = ([f"{a}" if e == 1 else f"{a}^({e})" for a, e in m] for m, _ in self.terms)
        parts = ("*".join([str(c), *p]) for (_, c), p in zip(self.terms, powers, strict=True))
        return " + ".join(parts) or "0"


Operand = Term | int | Fraction | fmpq
_atoms: WeakValueDictionary[object, Atom] = WeakValueDictionary()
_terms: WeakValueDictionary[object, Term] = WeakValueDictionary()


def as_fmpq(value: int | Fraction) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def as_exponent(value: fmpq) -> Exponent:
    return int(value.p) if value.q == 1 else Fraction(int(value.p), int(value.q))


def as_term(value: Operand) -> Term:
    if isinstance(value, Term):
        return value
    return Term({(): value}) if isinstance(value, fmpq) else _number(value)


@remembered
def _number(value: int | Fraction) -> Term:
    return Term({(): as_fmpq(value)})


@remembered
def _alone(atom: Atom) -> Term:
    return monomial({atom: 1})


def symbol(name: str) -> Atom:
    return Atom("symbol", name=name)


def total(terms: Iterable[Term]) -> Term:
    parts = list(terms)
    if len(parts) == 1:
        return parts[0]
    found: dict[Monomial, fmpq] = {}
    for term in parts:
        for m, c in term.terms:
            found[m] = found[m] + c if m in found else c
    return Term(found)


@remembered
def _add(left: Term, right: Term) -> Term:
    return total((left, right))


def product(terms: Iterable[Term]) -> Term:
    result = ONE
    for term in terms:
        result = _multiply(result, term)
    return result


@remembered
def distribute(left: Term, right: Term) -> Term:
    """The product, multiplied out."""
    if left.rational is not None or right.rational is not None:
        return _multiply(left, right)
    return total(monomial(merged(m, n), c * d) for m, c in left.terms for n, d in right.terms)


def merged(*monomials: Iterable[tuple[Atom, Exponent]]) -> dict[Atom, Exponent]:
    powers: dict[Atom, Exponent] = {}
    for m in monomials:
        for atom, exponent in m:
            powers[atom] = powers.get(atom, 0) + exponent
    return powers


def monomial(powers: Mapping[Atom, Exponent], coefficient: fmpq | None = None) -> Term:
    """A product of powers, in which only sums and roots stay grouped."""
    scale = fmpq(1) if coefficient is None else coefficient
    kept: list[tuple[Atom, Exponent]] = []
    opened: list[Term] = []
    for atom, exponent in powers.items():
        if exponent.denominator == 1:
            exponent = exponent.numerator
        if atom.head == "group" and len(atom.arg.terms) == 1:
            whole = floor(exponent)
            if whole and (whole == exponent or atom.arg.rational is not None):
                opened.append(atom.arg**whole)
                exponent -= whole
        if exponent:
            kept.append((atom, exponent))
    if len(kept) == 1 and kept[0][0].head == "group" and kept[0][1] == 1:
        result = _scaled(kept[0][0].arg, scale)
    else:
        result = Term({tuple(sorted(kept, key=lambda power: power[0].key)): scale})
    return product([result, *opened]) if opened else result


def _scaled(term: Term, scale: fmpq) -> Term:
    return term if scale == 1 else Term({m: c * scale for m, c in term.terms})


def as_monomial(term: Term) -> tuple[Monomial, fmpq]:
    """The powers and the coefficient. A sum is held whole, as one group."""
    if len(term.terms) == 1:
        return term.powers, term.coefficient
    return ((Atom("group", term), 1),), fmpq(1)


@remembered
def _multiply(left: Term, right: Term) -> Term:
    if left.rational is not None:
        return _scaled(right, left.rational)
    if right.rational is not None:
        return _scaled(left, right.rational)
    (m, c), (n, d) = as_monomial(left), as_monomial(right)
    return monomial(merged(m, n), c * d)


@remembered
def _power(base: Term, exponent: Exponent) -> Term:
    if exponent in (0, 1):
        return base if exponent else ONE
    if base is ZERO:
        if exponent < 0:
            raise Singular
        return ZERO
    m, c = as_monomial(base)
    if c.height_bits() > 1 and c.height_bits() * max(exponent, -exponent) > _MAX_BITS:
        raise Undecided("an exact power is too large to hold")
    if exponent.denominator == 1:
        return monomial({a: e * exponent for a, e in m}, c**exponent.numerator)
    parts = [*_positive_parts(m, c), *((as_term(p), k) for p, k in primes(abs(c)))]
    return monomial(merged((u.atom or Atom("group", u), e * exponent) for u, e in parts))


def _positive_parts(m: Monomial, c: fmpq) -> list[tuple[Term, Exponent]]:
    """A positive monomial, less the size of its coefficient, as powers of positive terms."""
    parts = [(a.term, e) for a, e in m if a.is_positive(e)]
    rest = {a: e for a, e in m if not a.is_positive(e)}
    sign = fmpq(1 if c > 0 else -1)
    if len(rest) == 1 and (exponent := next(iter(rest.values()))) % 2:
        return [*parts, (_scaled(next(iter(rest)).term, sign), exponent)]
    if not rest and c < 0:
        raise Undecided("a root or logarithm of a negative number came up")
    return [*parts, (monomial(rest, sign), 1)] if rest else parts


def primes(value: fmpq) -> list[tuple[int, int]]:
    """A positive rational's small prime factors, and whatever is left, with their exponents."""
    sides = ((value.p, 1), (value.q, -1))
    return [(int(p), sign * k) for n, sign in sides for p, k in fmpz(n).factor_smooth(16)]


@remembered
def exp(argument: Term) -> Term:
    """One atom for each summand, so that exp(a + b) and exp(a)*exp(b) are the same term."""
    factors = []
    for m, c in argument.terms:
        sums = [a for a, e in m if a.head == "group" and e == 1]
        if sums:
            rest = monomial({a: e for a, e in m if a is not sums[0]}, c)
            factors.append(exp(distribute(rest, sums[0].arg)))
        elif len(m) == 1 and m[0][0].head == "log" and m[0][1] == 1:
            factors.append(m[0][0].arg ** as_exponent(c))
        else:
            factors.append(monomial({Atom("exp", Term({m: fmpq(1)})): as_exponent(c)}))
    return product(factors)


@remembered
def log(argument: Term) -> Term:
    if argument is ZERO:
        raise Singular
    m, c = as_monomial(argument)
    parts = _positive_parts(m, c)
    if abs(c) != 1:
        parts.append((as_term(abs(c)), 1) if abs(c) > 1 else (as_term(1 / abs(c)), -1))

    def of(u: Term) -> Term:
        return u.atom.arg if u.atom and u.atom.head == "exp" else Atom("log", u).term

    return total(of(u) * e for u, e in parts)


def power(base: Term, exponent: Term) -> Term:
    if exponent.rational is not None:
        return base ** as_exponent(exponent.rational)
    return exp(distribute(exponent, log(base)))


@remembered
def _all_atoms(term: Term) -> tuple[Atom, ...]:
    found: dict[Atom, None] = {}
    for atom in term.atoms():
        if atom.head != "root":
            for arg in atom.args:
                found.update(dict.fromkeys(_all_atoms(arg)))
        found[atom] = None
    return tuple(found)


def has_root(term: Term) -> bool:
    return any(atom.head == "root" for atom in term.all_atoms())


def collect(term: Term, *symbols: Atom) -> dict[Term, Term]:
    """The monomials that hold any of the symbols, each with its coefficient, which holds none."""
    found: dict[Monomial, list[Term]] = {}
    for m, c in term.terms:
        inside = tuple(p for p in m if not p[0].symbols.isdisjoint(symbols))
        found.setdefault(inside, []).append(
            monomial({a: e for a, e in m if (a, e) not in inside}, c)
        )
    return {Term({m: fmpq(1)}): total(parts) for m, parts in found.items()}


HALF = Fraction(1, 2)
BOUND = symbol("_root")
ZERO, ONE, _MINUS_ONE = as_term(0), as_term(1), as_term(-1)
PI = Atom("pi", name="pi").term
OO = Atom("oo", name="oo").term  # Only ever an end or a limit, never an operand.
MINUS_OO = -OO
