"""A loss from its gradient. Each antiderivative is guessed, and then proved by differentiating."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from symloss import reading
from symloss.algebra.calculus import derivative
from symloss.algebra.display import text, to_node
from symloss.algebra.factoring import factor, fraction
from symloss.formula.tree import Node, apply
from symloss.functions import FUNCTIONS, Function
from symloss.model import Loss
from symloss.pieces import Curve, Piece
from symloss.prove.chart import is_zero
from symloss.prove.region import Span
from symloss.terms import ONE, ZERO, Atom, Term, collect, distribute, monomial, total
from symloss.terms.budget import Undecided, unless_stuck
from symloss.transforms.assembly import Construction, assembled, domain_of, in_pieces
from symloss.transforms.guessing import guesses, smooth_term


def from_gradient(gradient: object, /, **options: Any) -> Loss:
    """The continuous loss that has a given slope, and is 0 at 0.

    If it has no value or limit at 0, it is 0 at 1, or else at the domain's first end that serves.

    Args:
        gradient: The slope, as a formula that `symloss.loss` reads. It may jump.
        options: Those of `symloss.loss`.

    >>> print(from_gradient("r/(1 + r^2)"))
    L(r) = log(1 + r^2)/2
    """
    slope = reading.loss(gradient, **options)

    def construct(curve: Curve) -> Construction:
        pieces = integral(curve).pieces
        level = _reference_level(pieces)
        formula = in_pieces([Piece(piece.span, piece.formula - level) for piece in pieces])
        return Construction(formula, domain_of(curve))

    return assembled(slope, construct, f"the integral of {slope.label}")


def integral(curve: Curve) -> Curve:
    """An antiderivative that is continuous inside the domain. The ends are left open."""
    pieces: list[Piece] = []
    values: list[Term | None] = [None]
    for given in curve.pieces:
        piece = Piece(given.span, antiderivative(given.formula, given.span))
        if pieces:
            left, right = _finite_limit(pieces[-1], 1), _finite_limit(piece, -1)
            if left is None or right is None:
                raise Undecided(f"the integral diverges at {text(piece.span.lo)}")
            piece = Piece(piece.span, piece.formula + factor(left - right).term)
            values.append(left)
        pieces.append(piece)
    return Curve(tuple(pieces), (*values, None))


def _finite_limit(piece: Piece, side: int) -> Term | None:
    found = piece.limit(side)
    return None if found is None or found.is_infinite else found


def _reference_level(pieces: tuple[Piece, ...]) -> Term:
    ends = pieces[0].span.lo, pieces[-1].span.hi
    for point in (ZERO, ONE, *(end for end in ends if not end.is_infinite)):
        for piece in pieces:
            if point in piece.span:
                return piece.at(point)
            for side in (-1, 1):
                is_end = piece.span.region.compare(point, piece.span.end(side)) == 0
                if is_end and (level := _finite_limit(piece, side)):
                    return level
    return ZERO


def antiderivative(term: Term, span: Span) -> Term:
    """An analytic term whose derivative is proved to be this one throughout the span."""
    found = _by_substitution(term, span) or _term_by_term(term, span) or _by_sympy(term, span)
    if found is None:
        raise Undecided(f"no antiderivative of {text(term)} was found")
    return found


def _term_by_term(term: Term, span: Span) -> Term | None:
    numerator, denominator = fraction(term)
    summands = collect(distribute(numerator, 1 / denominator), span.x)
    if span.x in denominator.symbols or len(summands) == 1:
        return None
    parts = []
    for varying, coefficient in summands.items():
        if (part := _by_substitution(varying, span) or _by_sympy(varying, span)) is None:
            return None
        parts.append(coefficient * part)
    return total(parts)


def _by_substitution(term: Term, span: Span) -> Term | None:
    """If the term is a constant times the derivative of one of its likely shapes."""
    if span.x not in term.symbols:
        return term * span.x.term
    for shape in _likely_shapes(term, span.x):
        primitive = smooth_term(shape, span)
        if primitive is None or not factor(slope := derivative(primitive, span.x)).coefficient:
            continue
        ratio = factor(term / slope).term
        if span.x not in ratio.symbols:
            return _confirmed(to_node(ratio * primitive), term, span)
    return None


def _likely_shapes(term: Term, x: Atom) -> Iterator[Node]:
    """An antiderivative may be a multiple of one of these, which are made of the term's factors."""
    factors = {atom: exponent for atom, exponent in factor(term).powers if x in atom.symbols}
    for atom, exponent in factors.items():
        if exponent == -1:
            yield apply("log", to_node(atom.term))
        else:
            yield to_node(atom.term ** (exponent + 1))
    for atom in (atom for atom in factors if atom.head in FUNCTIONS):
        yield from (to_node(f(atom.arg)) for f in FUNCTIONS.values() if _has_derivative(f, atom))
    # A power with a parameter for its exponent is the exponential of a logarithm.
    exponential = monomial({atom: e for atom, e in factors.items() if atom.head == "exp"})
    bases = [atom.arg for atom in exponential.all_atoms() if atom.head == "log"]
    yield from (to_node(exponential * base) for base in (ONE, *bases))


def _has_derivative(function: Function, atom: Atom) -> bool:
    """Whether the atom is the function's derivative at its own argument, but for a factor."""
    with unless_stuck():
        return function.derivative(atom.arg).atoms() == [atom]
    return False


def _by_sympy(term: Term, span: Span) -> Term | None:
    import sympy
    from sympy.integrals.manualintegrate import manualintegrate

    methods = (
        lambda f, x: [sympy.integrate(f, x, conds="none")],
        lambda f, x: [manualintegrate(f, x)],
        lambda f, x: [sympy.integrate(f.rewrite(sympy.exp), x, conds="none")],
    )
    for method in methods:
        for guess in guesses(method, term, span):
            if found := _confirmed(guess, term, span):
                return found
    return None


def _confirmed(guess: Node, term: Term, span: Span) -> Term | None:
    found = smooth_term(guess, span)
    return found if found and is_zero(derivative(found, span.x) - term, span) else None
