"""Ranges for boxes, and other terms that compare a few entries.

Each order of the entries is a case. Written in the gaps between neighbours, which are never
negative, the term is a quotient of polynomials, whose coefficients bound it.
"""

from __future__ import annotations

from functools import cache, reduce
from itertools import permutations, product
from math import factorial, prod

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symloss.multivariate.indexed import free, leaves, scalar_atoms
from symloss.multivariate.proof_context import ProofContext, once_per_context
from symloss.multivariate.rules.intervals import End, between
from symloss.terms import OO, ZERO, Atom, Term, as_term
from symloss.terms.budget import Undecided, optional, spend
from symloss.terms.interval import Interval

Quotient = tuple[fmpq_mpoly, fmpq_mpoly]
Chain = tuple[Atom, ...]  # Entries, from the least to the greatest.

_MOST_ORDERS = 14_000
_MOST_CASES = 250


def by_orderings(context: ProofContext, term: Term) -> Interval:
    cases = _cases(context)
    if cases and set(leaves(term)) <= cases[0].values.keys():
        # Cases that differ only in entries that the term does not hold are one.
        held = set(leaves(term))
        orders = {tuple(c for c in case.chains if not held.isdisjoint(c)): case for case in cases}
        cases = list(orders.values())
        with optional():
            return between(_bound(cases, term, -1), _bound(cases, term, 1))
    return Interval()


class _Case:
    """One ordering of the entries, each written as the least of its chain plus gaps >= 0."""

    def __init__(
        self, chains: tuple[Chain, ...], strict: list[Chain], positive: list[Atom]
    ) -> None:
        self.chains = chains
        entries = [atom for chain in chains for atom in chain]
        place = {atom: k for k, atom in enumerate([*entries, *positive])}
        self.ring = fmpq_mpoly_ctx.get(("g", len(place)), "lex")
        self.starts, one, gens = (
            [place[chain[0]] for chain in chains],
            self.ring.constant(1),
            self.ring.gens(),
        )
        self.values: dict[Atom, Quotient] = {p: (gens[place[p]], one) for p in positive}
        for chain in chains:
            for k, atom in enumerate(chain):
                self.values[atom] = sum((gens[place[a]] for a in chain[: k + 1]), 0 * one), one
        # Each set of gaps that may be the only ones not to vanish.
        apart = (range(place[a] + 1, place[b] + 1) for a, b in strict)
        self.least = {frozenset([*gaps, *(place[p] for p in positive)]) for gaps in product(*apart)}
        self.quotient, self.ratios = cache(self._quotient), cache(self._ratios)

    def _ratios(self, term: Term) -> tuple[fmpq | None, fmpq | None]:
        """The least and the greatest of like coefficients. None is infinite."""
        top, bottom = self.quotient(term)
        if any(top.degrees()[k] > 0 for k in self.starts):
            return None, None
        above = dict(top.terms())
        found = [above.pop(m, 0) / c for m, c in bottom.terms()]
        unmatched = {c > 0 for c in above.values()}
        return None if False in unmatched else min(found), None if True in unmatched else max(found)

    def _quotient(self, term: Term) -> Quotient:
        one = self.ring.constant(1)
        if term.atom:
            return self._atom(term.atom)
        top, bottom = 0 * one, one
        for m, c in term.terms:
            above, below = c * one, one
            for atom, exponent in m:
                if exponent.denominator > 1:
                    raise Undecided("it is not a quotient of polynomials")
                n, d = self._atom(atom)[:: 1 if exponent > 0 else -1]
                for _ in range(abs(int(exponent))):
                    above, below = above * n, below * d
                    spend(len(above) + len(below))
            if below == bottom:
                top += above
            else:
                top, bottom = top * below + above * bottom, bottom * below
            spend(5 + len(top))
        if bottom.is_one():
            return top, bottom
        if not (sign := self.sign(bottom)) or len(top) > 2000:
            raise Undecided("a denominator has no plain sign")
        return sign * top, sign * bottom

    def _atom(self, atom: Atom) -> Quotient:
        if atom not in self.values:
            if atom.head not in ("group", "abs", "max", "min"):
                raise Undecided("it is not a quotient of polynomials")
            args = [atom.arg, -atom.arg] if atom.head == "abs" else atom.args
            side = -1 if atom.head == "min" else 1
            self.values[atom] = reduce(
                lambda a, b: self._outer(a, b, side), map(self.quotient, args)
            )
        return self.values[atom]

    def _outer(self, a: Quotient, b: Quotient, side: int) -> Quotient:
        gap = a[0] * b[1] - b[0] * a[1]
        if not (sign := self.sign(gap)) and gap:
            raise Undecided("the order does not settle a comparison")
        return a if sign == side else b

    def sign(self, polynomial: fmpq_mpoly) -> int:
        """1 or -1 if all coefficients have that sign, and only gaps occur. Otherwise 0."""
        degrees, signs = polynomial.degrees(), {1 if c > 0 else -1 for c in polynomial.coeffs()}
        return signs.pop() if len(signs) == 1 and all(degrees[k] <= 0 for k in self.starts) else 0

    def never_vanishes(self, polynomial: fmpq_mpoly) -> bool:
        """For coefficients of one sign: whether some monomial is positive however entries tie."""
        supports = {frozenset(k for k, d in enumerate(m) if d) for m in polynomial.monoms()}
        return all(any(support <= gaps for support in supports) for gaps in self.least)


def _bound(cases: list[_Case], term: Term, side: int) -> End:
    """A quotient lies between the least and the greatest ratio of like coefficients."""
    ratios = {}
    for case in cases:
        if (ratio := case.ratios(term)[side > 0]) is None:
            return side * OO, False
        ratios[case] = side * ratio
    best = max(ratios.values())
    # A case with a lesser ratio lies strictly within the bound.
    extremal = ((case, *case.quotient(term)) for case in cases if ratios[case] == best)
    is_open = all(case.never_vanishes(side * top - best * bottom) for case, top, bottom in extremal)
    return as_term(side * best), not is_open


@once_per_context
def _cases(context: ProofContext) -> list[_Case]:
    """Entries are in one chain if the loss or a constraint compares them."""

    def entries(atom: Atom) -> Chain | None:
        found = tuple(
            arg.atom for arg in atom.args if arg.atom and arg.atom.head in ("entry", "symbol")
        )
        plain = len(found) == len(atom.args) and not free(atom.term)
        return found if plain and not context.constants & set(found) else None

    rules = [c.atom for c in context.problem.constraints if c.atom and c.atom.head[0] in "<>"]
    ordered = {
        pair[:: 1 if a.head[0] == "<" else -1]: "=" not in a.head
        for a in rules
        if (pair := entries(a))
    }
    choices = (atom for atom in scalar_atoms(context.term) if atom.head in ("max", "min"))
    groups: list[list[Atom]] = []
    for linked in (*ordered, *filter(None, map(entries, choices))):
        touched = [group for group in groups if set(group) & set(linked)]
        groups = [group for group in groups if group not in touched]
        groups.append(
            list(dict.fromkeys([*linked, *(atom for group in touched for atom in group)]))
        )
    if not groups or prod(factorial(len(group)) for group in groups) > _MOST_ORDERS:
        return []

    def is_allowed(chain: Chain) -> bool:
        return all(chain.index(a) < chain.index(b) for a, b in ordered if a in chain)

    chains = [list(filter(is_allowed, permutations(group))) for group in groups]
    positive = [p for p in context.parameters.bounds if context.region.order(p.term, ZERO) == 1]
    strict = [pair for pair, is_strict in ordered.items() if is_strict]
    if not 0 < prod(map(len, chains)) <= _MOST_CASES:
        return []
    return [_Case(choice, strict, positive) for choice in product(*chains)]
