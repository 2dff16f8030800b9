"""The inner expression along which a piece is searched, so that seams move with the parameters."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import derivative, rebuild, rewrite, substitute
from symloss.algebra.factoring import factor
from symloss.algebra.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    collect,
    distribute,
    exp,
    monomial,
    product,
    total,
)
from symloss.export.expr import Expr
from symloss.export.program import Partial
from symloss.export.stabilise.one_input.lowering import lower
from symloss.pieces import Piece
from symloss.prove.region import Region


def _sign(term: Term, regions: Sequence[Region]) -> int:
    """The sign that a term in the parameters has in every region, or else 0."""
    with suppress(Undecided, ZeroDivisionError):
        first, *rest = (region.sign(substitute(term, region.fixed)) for region in regions)
        return first if set(rest) <= {first} else 0
    return 0


@dataclass(frozen=True)
class Key:
    """u = scale x + shift. If the scale may vanish, it is a parameter that enters only in u."""

    x: Atom
    scale: Term = ONE
    shift: Term = ZERO
    may_vanish: bool = False
    regions: Sequence[Region] = field(default=(), compare=False)

    @property
    def term(self) -> Term:
        return self.scale * self.x.term + self.shift

    @property
    def expr(self) -> Expr:
        """The shift comes first, as that is exact where u is small."""
        if self.shift is ZERO:
            return lower(self.term, self.x)
        return lower(self.scale, self.x) * self.offset

    @property
    def offset(self) -> Expr:
        """How far x is from where u is zero."""
        return lower(self.x.term + self.shift / self.scale, self.x)

    def image(self, x: Term) -> Term:
        return distribute(self.scale, x) + self.shift

    def rewritten(self, term: Term) -> Term:
        """The term in u, which takes the name of x."""
        term = substitute(term, {self.x: self.x.term / self.scale - self.shift / self.scale})
        return term if self == Key(self.x) else rewrite(term, self._pulled_out)

    def _pulled_out(self, atom: Atom, exponent: Exponent) -> Term | None:
        """A sum such as c^2 u^2 + c^2 as c^2 (u^2 + 1), which frees it of the parameters."""
        if self.x not in atom.symbols or len(atom.symbols) == 1 or atom.head == "exp":
            return None
        inner, size = rewrite(atom.arg, self._pulled_out), ONE
        if atom.head in ("group", "log") and len(inner.terms) > 1:
            common = monomial({a: e for a, e in inner.terms[0][0] if self.x not in a.symbols})
            rest = total(part / common for part in inner.summands())
            if rest.symbols == {self.x} and (sign := _sign(common, self.regions)):
                inner, size = sign * rest, sign * common
        return rebuild(atom, size * inner) ** exponent

    def entanglement(self, term: Term) -> int:
        """How many of the term's functions mix u with a parameter."""
        atoms = self.rewritten(term).all_atoms()
        return sum(self.x in atom.symbols and len(atom.symbols) > 1 for atom in atoms)

    def outer_power(self, partial: Partial) -> int:
        """The power of x that stays outside a derivative, because u/scale cannot stand for it."""
        if not self.may_vanish:
            return 0
        (parameter,) = self.scale.symbols
        return max(0, partial.count(parameter.name) - partial.count(self.x.name))


def _arguments(term: Term) -> Iterator[Term]:
    """What the term takes functions of. A product of exponentials counts as one."""
    inner = [atom.arg for atom in term.all_atoms() if atom.args]
    yield from inner
    for each in (term, *inner):
        for powers, _ in each.terms:
            yield total(atom.arg * e for atom, e in powers if atom.head == "exp" and atom.symbols)


def _balance(x: Atom, part: Term, weight: Term, region: Region) -> Iterator[tuple[Term, Term]]:
    """The a and b that turn a weighted power of x, or of exp(x), into that of a x + b."""
    powers = [(a, e) for a, e in factor(weight).powers if a.symbols]
    match part.terms[0][0]:
        case [(atom, k)] if atom is x:
            sizes = (((_sign(a.term, [region]) or 1) * a.term, e) for a, e in powers)
            yield product(size ** (e / Fraction(k)) for size, e in sizes), ZERO
        case [(atom, k)] if atom.term is exp(x.term):
            yield ONE, total(a.arg * (e / Fraction(k)) for a, e in powers if a.head == "exp")


def _linear_forms(term: Term, x: Atom, region: Region) -> Iterator[tuple[Term, Term]]:
    """Each a and b for which something in the term is a function of a x + b."""
    yield ONE, ZERO
    for argument in _arguments(term):
        parts = collect(argument, x) if x in argument.symbols else {}
        for part, weight in parts.items():
            if part is x.term**2 or (part is ONE / x.term and len(parts) == 1):
                yield from _balance(x, part, weight, region)
        scale = derivative(argument, x)
        if scale is not ZERO and x not in scale.symbols:
            yield scale, ZERO
            with suppress(Undecided, ZeroDivisionError):
                shift = substitute(argument, {x: ZERO})
                yield (scale, shift) if scale.symbols else (ONE, shift / scale)
        for (part, weight), (other, counterweight) in combinations(parts.items(), 2):
            yield from _balance(x, part / other, weight / counterweight, region)


def best_key(piece: Piece, regions: Sequence[Region]) -> Key:
    """The key that leaves the parameters least entangled with it."""
    x, formula = piece.span.x, piece.formula
    is_whole_line = piece.span.lo.is_infinite and piece.span.hi.is_infinite

    def rated(scale: Term, shift: Term) -> tuple[float, Key]:
        key = Key(x, scale, shift, regions=regions)
        with suppress(Undecided, ZeroDivisionError):
            # A shift has to take a parameter away with it, or x would be rebuilt from the key.
            if shift is not ZERO and shift.symbols <= key.rewritten(formula).symbols:
                return math.inf, key
            if _sign(scale, regions):
                return key.entanglement(formula), key
        if is_whole_line and len(scale.symbols) == 1:
            (parameter,) = scale.symbols
            key = Key(x, parameter.term, ZERO, True, regions)
            if parameter not in key.rewritten(formula).symbols:
                return key.entanglement(formula), key
        return math.inf, key

    if not any(region.bounds for region in regions):
        return Key(x)
    forms = dict.fromkeys(_linear_forms(formula, x, regions[0]))
    return min((rated(*form) for form in forms), key=lambda pair: pair[0])[1]


def separated(piece: Piece, regions: Sequence[Region]) -> list[Piece]:
    """The piece as a sum of parts that each have a key of their own, if it has none as a whole."""
    if not best_key(piece, regions).entanglement(piece.formula):
        return []
    groups: dict[Key, list[Term]] = {}
    for summand in piece.formula.summands():
        groups.setdefault(best_key(Piece(piece.span, summand), regions), []).append(summand)
    parts = [Piece(piece.span, total(group)) for group in groups.values()]
    return parts if len(parts) > 1 else []
