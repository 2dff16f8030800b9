"""Rewriting a term so that its exponentials are small, rather than huge, near a given point."""

from functools import cache

from symloss.algebra.balls import Point, enclose, precision
from symloss.algebra.calculus import rebuild, rewrite
from symloss.functions import FUNCTIONS, offset_reflection
from symloss.terms import ONE, Atom, Exponent, Term, distribute, log, monomial


def in_decaying_form(term: Term, point: Point) -> Term:
    """An equal term. Far to the right, log(1 + exp(x)) becomes x + log(1 + exp(-x))."""

    @cache
    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if not _varies(atom, point) or (atom.head != "group" and atom.head not in FUNCTIONS):
            return None
        argument = rewrite(atom.arg, rule)
        if atom.head in ("group", "log") and len(argument.terms) > 1:
            scale = dominant_exponential(argument, point)
            rest = distribute(argument, scale**-1)
            if atom.head == "log":
                return (log(scale) + log(rest)) ** exponent
            return scale**exponent * rest**exponent
        if reflection := offset_reflection(atom):
            with precision(64):
                if enclose(argument, point) < 0:
                    return reflection.apply(rebuild(atom, -argument)) ** exponent
        return rebuild(atom, argument) ** exponent

    matters = any(atom.head == "exp" or offset_reflection(atom) for atom in term.all_atoms())
    return rewrite(term, rule) if matters else term


def dominant_exponential(term: Term, point: Point) -> Term:
    """Of the summands' exponential factors, the one that is largest at the point."""
    parts = (
        monomial({a: e for a, e in m if a.head == "exp" and _varies(a, point)})
        for m, _ in term.terms
    )
    best, *others = dict.fromkeys([*parts] or [ONE])
    with precision(64):
        for other in others:
            if enclose(log(other / best), point) > 0:
                best = other
    return best


def _varies(atom: Atom, point: Point) -> bool:
    """Constants are left alone, unless there is nothing else."""
    return bool(atom.symbols) or not point
