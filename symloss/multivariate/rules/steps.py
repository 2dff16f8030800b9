"""Seeing a term as g(u), for a function g of one number and a smaller u, however it is spelled."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from symloss.formula.tree import RELATIONS
from symloss.multivariate.building import build, opened, over, replaced, with_leaves
from symloss.multivariate.indexed import compare, free, is_leaf, leaves, scalar_atoms, split
from symloss.multivariate.lines import T
from symloss.multivariate.notation import short_text, softmaxes
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Term,
    distribute,
    exp,
    log,
    monomial,
    symbol,
    total,
)
from symloss.terms.budget import Undecided, remembered, unless_stuck

Moving = frozenset[Atom]  # The symbols of the arrays that move.


class Step(NamedTuple):
    outer: Term  # A function of `T`. Its other leaves do not move.
    inner: Term

    def mirrored(self) -> Step:
        return Step(replaced(self.outer, {T: -T.term}.get), -self.inner)

    def __str__(self) -> str:
        named = replaced(self.outer, {T: symbol("t").term}.get)
        return f"{short_text(named, 'the function of t')} at t = {short_text(self.inner, '...')}"


def depends_on(term: Term, moving: Moving) -> bool:
    return not moving.isdisjoint(term.symbols)


def moving_leaves(term: Term, moving: Moving) -> frozenset[Atom]:
    return frozenset(atom for atom in leaves(term) if depends_on(atom.term, moving))


def clusters(term: Term, moving: Moving) -> list[Term]:
    """The summands, grouped by the leaves that they hold. If that gives one group, each alone."""
    found: dict[frozenset[Atom], list[Term]] = {}
    for part in term.summands():
        found.setdefault(moving_leaves(part, moving), []).append(part)
    return list(map(total, found.values()) if len(found) > 1 else term.summands())


def is_linear(term: Term, moving: Moving) -> bool:
    """Whether each summand has at most one moving factor, which is a leaf."""
    powers = ([(a, e) for a, e in m if depends_on(a.term, moving)] for m, _ in term.terms)
    return all(not p or (len(p) == 1 and p[0][1] == 1 and is_leaf(p[0][0])) for p in powers)


def is_affine(term: Term, moving: Moving) -> bool:
    for m, _ in term.terms:
        match [(atom, exponent) for atom, exponent in m if depends_on(atom.term, moving)]:
            case [] | [(Atom(head="entry" | "symbol"), 1)]:
                continue
            case [(Atom(head="sum" | "group") as atom, 1)] if is_affine(atom.args[-1], moving):
                continue
        return False
    return True


@remembered
def steps(term: Term, moving: Moving) -> tuple[Step, ...]:
    """The ways in which all that moves in the term is one number, the innermost first."""
    whole, found = moving_leaves(term, moving), []
    if is_linear(term, moving):
        return ()
    candidates = (part for part in _candidates(term, moving) if whole.issubset(leaves(part)))
    parts = dict.fromkeys(_stripped(part, moving) for part in dict.fromkeys(candidates))
    for inner in sorted(parts, key=lambda part: part.size):
        is_smaller = inner.size - (1 if inner.atom else 0) < term.size and inner is not term
        if is_smaller and moving_leaves(inner, moving) == whole and _hides_all(term, inner, moving):
            with unless_stuck():
                if not depends_on(outer := _abstracted(term, inner, moving), moving):
                    found.append(Step(outer, inner))
    return tuple(found)


def _hides_all(term: Term, inner: Term, moving: Moving) -> bool:
    """A quick test: no moving leaf is left if the inner term's atoms are not looked into."""
    pending, seen = term.atoms(), set(inner.atoms())
    while pending:
        if (atom := pending.pop()) not in seen and not moving.isdisjoint(atom.symbols):
            if is_leaf(atom):
                return False
            seen.add(atom)
            pending += (part for arg in atom.args for part in arg.atoms())
    return True


def _candidates(term: Term, moving: Moving) -> Iterator[Term]:
    sums = [term]
    for atom in scalar_atoms(term):
        is_choice = (
            atom.head in ("max", "min") and sum(depends_on(a, moving) for a in atom.args) > 1
        )
        if is_choice or is_leaf(atom):
            yield atom.term
        if not is_leaf(atom):
            sums += [atom.args[0] - atom.args[1]] if atom.head in RELATIONS else atom.args
    yield from sums[1:]
    for part in (part for part in sums if any(atom.head == "exp" for atom in part.atoms())):
        first, *others = [exponent_of(m, moving) for m in part.summands()][:4] or [ZERO]
        yield from (first, *(other - first for other in others), *others)


def exponent_of(summand: Term, moving: Moving) -> Term:
    """The u in a summand c*exp(u)."""
    return log(split(summand, lambda atom: atom.head == "exp" and depends_on(atom.term, moving))[1])


def _stripped(part: Term, moving: Moving) -> Term:
    """Without the summands and the common factors that do not move."""
    kept = [summand for summand in part.summands() if depends_on(summand, moving)]
    scales = [split(summand, lambda atom: depends_on(atom.term, moving))[0] for summand in kept]
    if not scales or any((scale / scales[0]).rational is None for scale in scales):
        return total(kept)
    is_flipped = scales[0].leading_sign < 0 and any(scale.leading_sign > 0 for scale in scales)
    unit = -scales[0] if is_flipped else scales[0]
    return total(summand / unit for summand in kept)


def _abstracted(term: Term, inner: Term, moving: Moving) -> Term:
    """The term with `T` for the inner one, by solving for an atom of that if possible."""
    for m, c in sorted(inner.terms, key=lambda summand: len(summand[0])):
        rest = inner - Term({m: c})
        if len(m) == 1 and m[0][1] == 1 and (atom := m[0][0]) not in scalar_atoms(rest):
            return with_leaves(term, {atom: (T.term - rest) / c})

    @cache
    def matched(part: Term) -> Term:
        for m, c in part.terms:
            ratio = Term({m: c}) / Term(dict(inner.terms[:1]))
            rest = part - distribute(ratio, inner)
            if not depends_on(ratio, moving) and len(rest.terms) + len(inner.terms) == len(
                part.terms
            ):
                return ratio * T.term + matched(rest)
        return replaced(part, inside)

    def inside(atom: Atom) -> Term:
        if not depends_on(atom.term, moving):
            return atom.term
        if is_leaf(atom):
            raise Undecided("a moving leaf is outside the inner term")
        return build(atom.head, *map(matched, atom.args), name=atom.name)

    return matched(term)


def of_root(outer: Term, p: Term) -> Term:
    """g(t^p) for t >= 0, in which a p-th root of t^p is t."""
    return replaced(replaced(outer, {T: exp(p * T.term)}.get), {T: log(T.term)}.get)


def in_margin(step: Step) -> Step | None:
    """A function of log_softmax(f)[y], as one of f[y] less the logsumexp of the other scores."""
    for normaliser, (logit, at) in softmaxes(step.inner):
        weight = dict(step.inner.terms).get(((normaliser, 1),), 0)
        if step.inner is (normaliser.term - logit) * weight:
            outer = replaced(step.outer, {T: log(1 + exp(-T.term)) * weight}.get)
            return Step(outer, logit - of_the_others(normaliser, at))
    return None


def of_the_others(normaliser: Atom, at: Term) -> Term:
    """A logsumexp without one of its operands."""
    j, _, body = opened(normaliser, free(at))
    return over("logsumexp", j, compare("!=", j.term, at), body)


def power_sum(
    term: Term, moving: Moving = frozenset()
) -> tuple[Term, list[tuple[Term, Term]]] | None:
    """For a sum of c*|a|^p with one p, over indices or written out: p, and each c with its a."""
    exponents, found = set(), []
    for part in term.summands():
        above = {atom for atom, exponent in part.powers if atom.head == "sum" and exponent > 0}
        weight, summed = split(part, above.__contains__)
        if summed.atom and (inner := power_sum(summed.atom.args[2], moving)):
            exponents.add(inner[0])
            found += [(weight * c, a) for c, a in inner[1]]
            continue
        factors = ((a, e) for a, e in part.powers if a.head != "exp" and e > 0)
        powers = [(a, e) for a, e in factors if a.head in ("abs", "pow") or e % 2 == 0]
        if not powers:
            return None
        atom, k = max(powers, key=lambda power: (depends_on(power[0].term, moving), power[0].size))
        base, p = (atom.arg, k * atom.args[1]) if atom.head == "pow" else (atom.term, k * ONE)
        exponents.add(p)
        found.append(
            (
                part / monomial({atom: k}),
                base.atom.arg if base.atom and base.atom.head == "abs" else base,
            )
        )
    return (exponents.pop(), found) if len(exponents) == 1 else None
