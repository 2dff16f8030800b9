"""Derivatives of indexed terms, for every size at once."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial, reduce

from symloss.functions import FUNCTIONS
from symloss.multivariate.building import build, opened, opposite, over
from symloss.multivariate.indexed import (
    CONDITIONS,
    REDUCTIONS,
    compare,
    entry,
    free,
    is_per_class,
    kernel,
    kernel_of,
    name_of,
)
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Term,
    as_fmpq,
    as_term,
    exp,
    monomial,
    product,
    symbol,
    total,
)
from symloss.terms.budget import remembered


@remembered
def gradient(term: Term, name: str, at: tuple[Term, ...]) -> Term:
    """The derivative in one entry of an array, by the chain rule from the outside in.

    Each index is summed away as soon as nothing further in holds it, as in backpropagation, so
    the result costs about as much to compute as the term.
    """
    x, kept = symbol(name), free(term).union(*map(free, at))

    def pulled(part: Term, weight: Term, running: frozenset[Atom]) -> Iterator[Term]:
        """The summands of the derivative of the sum of weight*part over the `running` indices."""
        for atom in (atom for atom in part.atoms() if x in atom.symbols):
            inner = running & free(atom.term)
            outer = _summed(weight * _partial(part, atom), running - inner)
            if atom.head in ("symbol", "entry"):
                deltas = (compare("==", i, j) for i, j in zip(atom.args[1:], at, strict=True))
                yield _summed(product([outer, *deltas]), inner)
            elif atom.head in REDUCTIONS:
                i, share, body = _reduction_slope(atom, kept | running)
                yield from pulled(body, outer * share, inner | {i})
            else:
                for arg, slope in _slopes(atom):
                    yield from pulled(arg, outer * slope, inner)

    return total(pulled(term, ONE, frozenset()))


def directional(term: Term, tangents: Mapping[str, str]) -> Term:
    """The derivative as each array named in `tangents` moves along the array that it maps to."""
    moving = frozenset(map(symbol, tangents))

    @cache
    def change(part: Term) -> Term:
        atoms = (atom for atom in part.atoms() if not moving.isdisjoint(atom.symbols))
        return total(_partial(part, atom) * change_of(atom) for atom in atoms)

    def change_of(atom: Atom) -> Term:
        if atom.head in ("symbol", "entry"):
            return entry(tangents[name_of(atom)], *atom.args[1:])
        if atom.head in REDUCTIONS:
            i, share, body = _reduction_slope(atom, ())
            return over("sum", i, ONE, share * change(body))
        return total(slope * change(arg) for arg, slope in _slopes(atom))

    return change(term)


def _summed(term: Term, indices: frozenset[Atom]) -> Term:
    for i in sorted(indices, key=lambda i: i.name, reverse=True):
        term = over("sum", i, ONE, term)
    return term


@remembered
def _partial(term: Term, atom: Atom) -> Term:
    """The derivative in an atom, wherever it is a factor of a summand.

    For an exponential it is that in the exponent, so that exp(a - b) is never parted to overflow.
    """
    lowered_by = 0 if atom.head == "exp" else 1
    summands = ((dict(powers), c) for powers, c in term.terms)
    return total(
        monomial(powers | {atom: powers[atom] - lowered_by}, c * as_fmpq(powers[atom]))
        for powers, c in summands
        if atom in powers
    )


def _reduction_slope(reduction: Atom, in_use: Collection[Atom]) -> tuple[Atom, Term, Term]:
    """A reduction's index, its derivative in the body at that index, and the body."""
    i, mask, body = opened(reduction, in_use)
    if reduction.head in ("sum", "argmax"):
        return i, mask if reduction.head == "sum" else ZERO, body
    if reduction.head == "logsumexp":
        return i, mask * exp(body - reduction.term), body
    if reduction.head == "log_share":
        return i, _slope_of_share(reduction, i, mask, body), body
    best = over("argmax", i, mask, body if reduction.head == "amax" else -body)
    return i, compare("==", i.term, best), body


def _slope_of_share(reduction: Atom, i: Atom, mask: Term, body: Term) -> Term:
    """The others' share, times the softmax within the mask less that among the others."""
    others = opposite(mask.atoms()[0])
    rest = exp(over("log_share", i, others, body))

    def softmax(among: Term) -> Term:
        is_one_class = among.atoms()[0].head == "=="
        return among if is_one_class else among * exp(body - over("logsumexp", i, among, body))

    if is_per_class(reduction) and mask.atoms()[0].head == "==":
        j, _, logit = opened(reduction, [i])
        own = over("log_share", j, compare("==", j.term, i.term), logit)
        return mask * rest - others * exp(own)
    return rest * (softmax(mask) - softmax(others))


@remembered
def _slopes(atom: Atom) -> list[tuple[Term, Term]]:
    """Each argument, and the derivative in it. At a kink, a subgradient."""
    u = atom.arg
    if atom.head in ("sign", "Heaviside", "scale", *CONDITIONS):
        return []
    if atom.head in ("group", "whole", "exp"):
        return [(u, ONE)]
    if atom.head == "abs":
        return [(u, build("sign", u))]
    if atom.head == "pow":
        q = atom.args[1]
        return [(u, q * build("pow", u, q - 1)), (q, atom.term * Atom("log", u).term)]
    if atom.head == "kernel":
        program, taken = kernel_of(atom)
        return [(x, kernel(program, (*taken, k), *atom.args)) for k, x in enumerate(atom.args)]
    if atom.head == "piecewise":
        value, when, rest = atom.args
        return [(value, when), (rest, build("not", when))]
    if atom.head in ("max", "min"):
        return [(arg, _wins(atom, arg)) for arg in atom.args]
    return [(u, FUNCTIONS[atom.head].derivative(u))]


def _wins(atom: Atom, arg: Term) -> Term:
    """The slope of a max or a min in one argument.

    A tie of two variables is shared. Any other goes to a constant, as in max(0, u), or the first.
    """
    ranked = sorted(atom.args, key=lambda each: bool(each.symbols))
    place, beats = ranked.index(arg), ">" if atom.head == "max" else "<"
    if len(ranked) == 2 and ranked[0].symbols:
        lead = arg - ranked[1 - place]
        return Atom("Heaviside", lead if atom.head == "max" else -lead, as_term(1) / 2).term
    contests = (beats, ranked[:place]), (f"{beats}=", ranked[place + 1 :])
    return product(
        build(op, arg, reduce(partial(build, atom.head), others))
        for op, others in contests
        if others
    )
