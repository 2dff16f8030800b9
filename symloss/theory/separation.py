"""Separating the prediction from the target in a slope. Each result is an algebraic identity."""

from symloss.algebra.calculus import derivative, in_kernels
from symloss.algebra.factoring import factor, fraction
from symloss.algebra.identity import canonical
from symloss.pieces import Piece
from symloss.prove.region import Region
from symloss.terms import ONE, ZERO, Atom, Term, collect, monomial


def slope(piece: Piece, y: Atom) -> Term:
    """The slope in the prediction, with log(f/y) and the like taken apart."""
    term, both = in_kernels(piece.term(1)), {piece.span.x, y}
    if any(both <= atom.symbols for atom in term.all_atoms()):
        return canonical(term, piece.span.sign)
    return factor(term).term


def without(term: Term, *symbols: Atom) -> Term | None:
    """The term with the symbols cancelled out, or None if they do not cancel."""
    reduced = factor(term).term
    return reduced if reduced.symbols.isdisjoint(symbols) else None


def factors_with(term: Term, x: Atom) -> Term:
    """The product of the factors that hold x."""
    return monomial({atom: e for atom, e in factor(term).powers if x in atom.symbols})


def coordinates(
    term: Term, basis: tuple[Term, Term], x: Atom, region: Region
) -> tuple[Term, Term] | None:
    """The a and b, free of x, for which the term is a*u + b*v. Cramer's rule finds them."""

    def wronskian(u: Term, v: Term) -> Term:
        return factor(u * derivative(v, x) - derivative(u, x) * v).term

    u, v = basis
    if (determinant := wronskian(u, v)) is ZERO:
        return None
    a = without(wronskian(term, v) / determinant, x)
    b = a and without(wronskian(u, term) / determinant, x)
    return (a, b) if a and b and is_finite(a, region) and is_finite(b, region) else None


def is_finite(term: Term, region: Region) -> bool:
    """Whether the term divides by no constant that is zero."""
    divisors = (atom for atom, exponent in factor(term).powers if exponent < 0)
    return all(region.sign(atom.term) for atom in divisors if atom.symbols <= region.bounds.keys())


def target_pairs(term: Term, f: Atom, y: Atom) -> list[tuple[Term, Term]]:
    """Pairs of functions of y, of which the term may be a combination. Simple ones come first."""
    numerator, denominator = fraction(term)
    divisor, parts = factors_with(denominator, y), collect(numerator, f)
    if f in divisor.symbols or any(y in part.symbols for part in parts):
        return []
    found = {factors_with(coefficient / divisor, y) for coefficient in parts.values()}
    functions = sorted(found, key=lambda function: (function.size, function.key))
    pairs = {u: v for v in functions[::-1] for u in (ONE, *functions) if u is not v}
    return sorted(pairs.items(), key=lambda p: (p[0] is not ONE, p[1] / p[0] is not y.term))
