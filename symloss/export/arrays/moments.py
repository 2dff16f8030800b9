"""Squares that were multiplied out, put together again, since their parts cancel."""

from __future__ import annotations

from collections.abc import Iterator

from symloss.multivariate.building import over, with_arguments
from symloss.multivariate.indexed import bound, free, length_of, size_of
from symloss.terms import ONE, Atom, Term


def with_squares_completed(term: Term) -> Term:
    """With a variance, a covariance or a squared distance as one sum of differences."""
    term = with_arguments(term, with_squares_completed)
    summands = set(term.summands())
    for summand in term.summands():
        for atom, exponent in summand.powers:
            if atom.head != "sum" or exponent != 1 or atom.args[1] is not ONE:
                continue
            weight = summand / atom.term
            for others, completed in _completions(atom):
                parts = [weight * other for other in others]
                if summands.issuperset(parts):
                    return with_squares_completed(term - sum(parts, summand) + weight * completed)
    return term


def _completions(total: Atom) -> Iterator[tuple[list[Term], Term]]:
    """For sum(a*b): some terms, and what it is together with them."""
    i, body = bound(total), total.args[2]
    if len(body.terms) != 1 or [exponent for _, exponent in body.powers] not in ([2], [1, 1]):
        return
    a, b = body.atoms()[0].term, body.atoms()[-1].term
    if free(a) != free(b):  # Differences between all pairs of rows would take an axis more.
        return

    def summed(operand: Term) -> Term:
        return over("sum", i, ONE, operand)

    count = length_of(size_of(i))
    centred = [x - summed(x) / count for x in (a, b)]
    yield [-summed(a) * summed(b) / count], summed(centred[0] * centred[1])
    if a is not b:
        yield [-summed(a**2) / 2, -summed(b**2) / 2], -summed((a - b) ** 2) / 2
