"""The inner expression along which a piece is searched, so that seams move with the parameters."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.factoring import factor
from symloss.algebra.terms import HALF, ONE, ZERO, Atom, Term, collect, product, total
from symloss.export.expr import Expr
from symloss.export.program import Partial
from symloss.export.stabilise.lowering import lower
from symloss.pieces import Piece
from symloss.prove.region import Region


class Key(NamedTuple):
    """u = scale x + shift. If the scale may vanish, it is a parameter that enters only in u."""

    x: Atom
    scale: Term = ONE
    shift: Term = ZERO
    may_vanish: bool = False

    @property
    def term(self) -> Term:
        return self.scale * self.x.term + self.shift

    @property
    def expr(self) -> Expr:
        """The shift comes first, as that is exact where u is small."""
        if self.shift is ZERO:
            return lower(self.term, self.x)
        return lower(self.scale, self.x) * lower(self.x.term + self.shift / self.scale, self.x)

    def rewritten(self, term: Term) -> Term:
        """The term in u, which takes the name of x."""
        return substitute(term, {self.x: self.x.term / self.scale - self.shift / self.scale})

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


def _linear_forms(term: Term, x: Atom, region: Region) -> Iterator[tuple[Term, Term]]:
    """Each a and b for which something in the term is a function of a x + b."""
    yield ONE, ZERO
    for argument in _arguments(term):
        parts = collect(argument, x) if x in argument.symbols else {}
        for part, scale in parts.items():
            if part is x.term**2:
                powers = [(a.term, e) for a, e in factor(scale).powers if a.symbols]
                sizes = (((region.order(a, ZERO) or 1) * a) ** (e * HALF) for a, e in powers)
                yield product(sizes), ZERO
            elif part is ONE / x.term and len(parts) == 1:
                yield ONE / scale, ZERO
        scale = derivative(argument, x)
        if scale is not ZERO and x not in scale.symbols:
            yield scale, ZERO
            # A shift has to take a parameter away with it, or x would be rebuilt from the key.
            with suppress(Undecided, ZeroDivisionError):
                shift = substitute(argument, {x: ZERO})
                if shift.symbols - Key(x, scale, shift).rewritten(term).symbols:
                    yield (scale, shift) if scale.symbols else (ONE, shift / scale)


def best_key(piece: Piece, regions: Sequence[Region]) -> Key:
    """The key that leaves the parameters least entangled with it."""
    x, formula = piece.span.x, piece.formula
    is_whole_line = piece.span.lo.is_infinite and piece.span.hi.is_infinite

    def rated(scale: Term, shift: Term) -> tuple[float, Key]:
        key = Key(x, scale, shift)
        try:
            if {region.order(scale, ZERO) for region in regions} in ({1}, {-1}):
                return key.entanglement(formula), key
        except Undecided:
            pass
        if is_whole_line and len(scale.symbols) == 1:
            (parameter,) = scale.symbols
            key = Key(x, parameter.term, ZERO, may_vanish=True)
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
