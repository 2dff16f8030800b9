"""Derivatives and substitution."""

from collections.abc import Callable, Mapping

from symloss.functions import FUNCTIONS, REALS, call
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_fmpq,
    monomial,
    product,
    total,
)
from symloss.terms.budget import Undecided, remembered


@remembered
def derivative(term: Term, x: Atom) -> Term:
    parts = []
    for m, c in term.terms:
        for atom, exponent in m:
            if x in atom.symbols:
                lowered = monomial(dict(m) | {atom: exponent - 1}, c * as_fmpq(exponent))
                parts.append(lowered * _atom_derivative(atom, x))
    return total(parts)


def _atom_derivative(atom: Atom, x: Atom) -> Term:
    if atom is x:
        return ONE
    if atom.head == "group":
        return derivative(atom.arg, x)
    if atom.head not in FUNCTIONS:
        raise Undecided("a point with no closed form moves with the parameters")
    return FUNCTIONS[atom.head].derivative(atom.arg) * derivative(atom.arg, x)


@remembered
def guards(term: Term, x: Atom) -> tuple[Term, ...]:
    """The term is analytic in x until one of these vanishes. Inner ones come first."""
    found: list[Term] = []
    for atom, exponent in (power for m, _ in term.terms for power in m if x in power[0].symbols):
        if atom is not x:
            found += guards(atom.arg, x)
        if (function := FUNCTIONS.get(atom.head)) and function.domain != REALS:
            found.append(function.clearance(atom.arg))
        if atom.head != "exp" and (exponent < 0 or exponent % 1):
            found.append(atom.term)
    return tuple(dict.fromkeys(found))


def rewrite(term: Term, rule: Callable[[Atom, Exponent], Term | None]) -> Term:
    """Replace each power of an atom in the monomials by what the rule returns, unless None."""
    images = [[rule(atom, exponent) for atom, exponent in m] for m, _ in term.terms]
    if not any(map(any, images)):
        return term
    parts = []
    for (m, c), row in zip(term.terms, images, strict=True):
        if ZERO not in row:
            kept = {a: e for (a, e), image in zip(m, row, strict=True) if image is None}
            parts.append(product([monomial(kept, c), *filter(None, row)]))
    return total(parts)


def rebuild(atom: Atom, *args: Term) -> Term:
    """The atom with other arguments."""
    if atom.head == "group":
        return args[0]
    return call(atom.head, args[0]) if atom.head in FUNCTIONS else Atom(atom.head, *args).term


def substitute(term: Term, values: Mapping[Atom, Term]) -> Term:
    """Replace symbols or other atoms. Raises Singular where that is plainly undefined."""
    return _substitute(term, tuple(values.items()))


@remembered
def _substitute(term: Term, values: tuple[tuple[Atom, Term], ...]) -> Term:
    known = dict(values)

    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if atom in known:
            return known[atom] ** exponent
        if not atom.args or not any(old.symbols <= atom.symbols for old in known):
            return None
        free = tuple(pair for pair in values if pair[0].symbols <= atom.symbols)
        if atom.head == "exp":
            return call("exp", _substitute(atom.arg, free) * exponent)
        return rebuild(atom, *(_substitute(arg, free) for arg in atom.args)) ** exponent

    return rewrite(term, rule)


@remembered
def in_kernels(term: Term) -> Term:
    """The term without the functions that the prover knows only by their definitions."""

    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head != "group" and atom.head not in FUNCTIONS:
            return None
        function, argument = FUNCTIONS.get(atom.head), in_kernels(atom.arg)
        if function and function.definition and not function.is_kernel:
            return function.definition(argument) ** exponent
        return None if argument is atom.arg else rebuild(atom, argument) ** exponent

    return rewrite(term, rule)
