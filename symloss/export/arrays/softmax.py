"""Probabilities that are accurate when they are close to 1, as well as when they are close to 0.

However a softmax is written, it becomes the exponential of a `log_share`, and 1 less it becomes
that of the other classes' share.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import product

from symloss.algebra.calculus import rewrite
from symloss.export.arrays.complements import with_complements
from symloss.multivariate.building import (
    build,
    opened,
    opposite,
    over,
    renamed,
    replaced,
    with_arguments,
)
from symloss.multivariate.indexed import (
    bound,
    compare,
    free,
    lies_on,
    weight_of,
)
from symloss.terms import Atom, Exponent, Term, exp, monomial, total


def with_log_shares(term: Term) -> Term:
    term = _with_shares(term)
    if sum(atom.head in ("amax", "amin") for atom in term.all_atoms()) == 1:
        term = replaced(term, _at_the_extreme)  # The kinks of several may cancel; see `ties`.
    return with_complements(term, _of_the_others)


def _at_the_extreme(atom: Atom) -> Term | None:
    """The greatest or the least probability, as that of the class with such a logit."""
    share = atom.args[2].atom if atom.head in ("amax", "amin") else None
    if not share or share.head != "log_share":
        return None
    i, k, logit = bound(atom), bound(share), share.args[2]
    if share.args[1] is not compare("==", k.term, i.term) or i in free(logit):
        return None
    ranked = renamed(logit if atom.head == "amax" else -logit, {k: i.term})
    return renamed(share.term, {i: over("argmax", i, atom.args[1], ranked)})


def _of_the_others(x: Term, side: int) -> Term | None:
    share = x.atom.arg.atom if x.atom and x.atom.head == "exp" else None
    if side < 0 or not share or share.head != "log_share":
        return None
    return exp(over("log_share", bound(share), opposite(share.args[1].atoms()[0]), share.args[2]))


def _with_shares(term: Term) -> Term:
    """In the largest parts that a shift of the logits leaves as they are."""
    for normaliser in _normalisers(term):
        if found := _without(normaliser, term):
            return _with_shares(found)
        if found := _beside_a_logit(normaliser, term):
            return _with_shares(found)
    if len(term.terms) > 1:
        return total(map(_with_shares, term.summands()))
    return with_arguments(term, _with_shares)


def _normalisers(term: Term) -> list[Atom]:
    """The logsumexps over all the classes, the innermost first, and then the shortest."""
    found = (a for a in term.all_atoms() if a.head == "logsumexp" and not a.args[1].symbols)
    return sorted(found, key=lambda atom: atom.key)


def _without(normaliser: Atom, term: Term) -> Term | None:
    """The term with each logit as its log share plus the normaliser, if that then cancels."""
    found = _in_shares(normaliser, term)
    is_gone = not any(_subscripts_for(normaliser, atom) is not None for atom in _outside(found))
    return found if is_gone and found is not term else None


def _beside_a_logit(normaliser: Atom, term: Term) -> Term | None:
    """The same for a sum such as logsumexp(f) - 0.9*f[y] - 0.1*mean(f), where only some does."""
    if not (weight := weight_of(normaliser, term)):
        return None
    for part in term.summands():
        found = _in_shares(normaliser, part)
        if (added := weight_of(normaliser, found)) * weight < 0:
            return term + min(Fraction(1), Fraction(-weight) / added) * (found - part)
    return None


def _outside(term: Term) -> Iterator[Atom]:
    """The atoms that are not inside a log share."""
    for atom in (atom for atom in term.atoms() if atom.head != "log_share"):
        yield atom
        yield from (inner for arg in atom.args for inner in _outside(arg))


def _in_shares(normaliser: Atom, term: Term) -> Term:
    """Solve logit = share + normaliser for one factor of the logit, and put that in everywhere."""
    j, logit = bound(normaliser), normaliser.args[2]
    powers = [(a, e, part) for part in logit.summands() for a, e in part.powers]
    general = [each for each in powers if free(each[0].term) == free(logit) and each[1] > 0]
    if not general:
        return term
    factor, exponent, part = max(general, key=lambda each: each[0].key)
    k, _, body = opened(normaliser, [j])
    share = over("log_share", k, compare("==", k.term, j.term), body)
    solved = (share + normaliser.term - (logit - part)) * monomial({factor: exponent}) / part

    @cache
    def image(atom: Atom, power: Exponent) -> Term | None:
        if atom.head == "log_share" or _subscripts_for(normaliser, atom) is not None:
            return None
        if power == exponent and (subscripts := _subscripts_for(factor, atom)) is not None:
            return renamed(solved, subscripts)
        args = tuple(rewrite(arg, image) for arg in atom.args)
        return None if args == atom.args else build(atom.head, *args, name=atom.name) ** power

    return rewrite(term, image)


def _subscripts_for(pattern: Atom, atom: Atom) -> dict[Atom, Term] | None:
    """The subscripts that turn one atom into another, in place of its free indices."""
    if (pattern.head, pattern.name) != (atom.head, atom.name):
        return None
    indices = sorted(free(pattern.term), key=lambda i: i.name)
    entries = (a for a in atom.term.all_atoms() if a.head == "entry")
    present = dict.fromkeys(s for a in entries for s in a.args[1:] if free(s) <= free(atom.term))
    present |= {i.term: None for i in sorted(free(atom.term), key=lambda i: i.name)}
    for subscripts in product(present, repeat=len(indices)):
        candidate = dict(zip(indices, subscripts, strict=True))
        if all(map(lies_on, subscripts, indices)) and renamed(pattern.term, candidate) is atom.term:
            return candidate
    return None
