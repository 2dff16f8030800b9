"""Seeing a term as a weighted mean of simpler ones, between which it must then lie."""

from __future__ import annotations

from collections.abc import Iterator

from symloss.multivariate.building import opened, opposite, over, renamed, with_leaves
from symloss.multivariate.indexed import bound, free, is_mask, leaves, name_of, size_of, split
from symloss.multivariate.lines import T
from symloss.multivariate.proof_context import ProofContext
from symloss.multivariate.rules.intervals import times
from symloss.multivariate.rules.steps import is_affine
from symloss.terms import ONE, OO, ZERO, Atom, Term, exp, log, monomial, symbol
from symloss.terms.interval import Interval


def by_cases(term: Term) -> list[Term]:
    """The term where its first mask is 0, and where that is 1. Nothing if it has no mask."""
    for mask in filter(is_mask, leaves(term)):
        other = opposite(mask).atoms()[0]
        return [with_leaves(term, {mask: k * ONE, other: (1 - k) * ONE}) for k in (0, 1)]
    return []


def at_ends(term: Term, leaf: Atom, lo: Term, hi: Term) -> list[Term]:
    """The term at each end of a leaf's range, if it is affine in that leaf."""
    is_plain = is_affine(with_leaves(term, {leaf: T.term}), frozenset([T]))
    if not is_plain or lo.is_infinite or hi.is_infinite or T in term.symbols:
        return []
    return [with_leaves(term, {leaf: end}) for end in (lo, hi)]


def by_cauchy_schwarz(term: Term) -> list[Term]:
    """Beside sum(u^2), sum(u)^2 lies between 0 and N*sum(u^2)."""
    for summand in term.summands():
        for atom, exponent in summand.powers:
            if atom.head == "sum" and exponent == 2:
                i, mask, body = opened(atom, ())
                squares = over("sum", i, mask, body**2)
                if squares.atom in term.atoms():
                    most = summand / atom.term**2 * symbol(size_of(i)).term * squares
                    return [term - summand, term - summand + most]
    return []


def shares(context: ProofContext, i: Atom, body: Term) -> Iterator[Term]:
    """Weights in a body that are never negative, and add up to 1 over the index."""
    for atom in leaves(body):
        is_whole = atom.head == "logsumexp" and atom.args[1] is ONE and i not in free(atom.term)
        if is_whole and size_of(bound(atom)) == size_of(i):
            yield exp(renamed(atom.args[2], {bound(atom): i.term}) - atom.term)
    if len(body.terms) != 1:
        return
    for atom, exponent in body.powers:
        if exponent >= 1 and atom.args[1:] == (i.term,) and is_distribution(context, atom):
            yield monomial({atom: 1})


def by_jensen(context: ProofContext, i: Atom, share: Term, values: Term) -> Iterator[Interval]:
    """For a mean of c*log(share/v): Gibbs's bound -c*log(sum(v)), if that sum is a constant."""
    scale, rest = ONE, values
    if len(values.terms) == 1:
        scale, rest = split(values, lambda atom: not context.is_constant(atom.term))
    for part, unit in log(share).terms:
        if c := dict(rest.terms).get(part, 0) / unit:
            whole = over("sum", i, ONE, share * exp(-rest / c))
            if context.is_constant(whole):
                yield times(context, Interval.point(scale * c), Interval(-log(whole), OO, True))


def is_distribution(context: ProofContext, atom: Atom) -> bool:
    """Whether it is an entry of a vector that is assumed to be one."""
    if atom.head != "entry" or context.ranges.get(name_of(atom), Interval()).lo is not ZERO:
        return False
    sums = (each.args for each, value in context.equations.items() if value is ONE)
    return any(
        mask is ONE and body.atom and body.atom.args == (atom.arg, i) for i, mask, body in sums
    )
