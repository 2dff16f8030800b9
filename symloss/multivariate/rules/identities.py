"""A normal form in which equal sums of products look alike, however they were nested."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import chain, count, groupby, islice, permutations, product

from symloss.algebra.factoring import factor
from symloss.multivariate.building import build, over, renamed
from symloss.multivariate.indexed import (
    REDUCTIONS,
    bound,
    compare,
    free,
    name_of,
    size_of,
    split,
    tidied,
)
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    distribute,
    monomial,
    symbol,
    total,
)
from symloss.terms.budget import optional, spend

Flat = tuple[tuple[Atom, ...], Term]  # A monomial, and the indices that it is summed over.

_HIGHEST_POWER = 4
_MOST_ORDERS = 24


def are_equal(one: Term, other: Term, orthonormal: str | None = None) -> bool:
    """True proves it. `orthonormal` names a matrix whose columns are."""
    if one is other or (gap := expanded(one - other, orthonormal)) is ZERO:
        return True
    with optional():
        return gap.size < 300 and not factor(gap).coefficient
    return False


def expanded(term: Term, orthonormal: str | None = None) -> Term:
    serial = count()

    def normal(part: Term) -> Term:
        return total(_summed(*_contracted(summand, orthonormal)) for summand in flat(part))

    def flat(part: Term) -> Iterator[Flat]:
        for m, c in part.terms:
            for choice in product(*(factors for power in m for factors in opened(*power))):
                spend(100)
                indices = tuple(chain.from_iterable(summed for summed, _ in choice))
                whole = reduce(distribute, (each for _, each in choice), ONE * c)
                yield from ((indices, summand) for summand in whole.summands())

    def opened(atom: Atom, exponent: Exponent) -> list[list[Flat]]:
        """For each factor of a power, its summands."""
        if atom.head in ("group", "sum") and exponent in range(1, _HIGHEST_POWER + 1):
            return [list(summands(atom)) for _ in range(int(exponent))]
        if atom.head in ("symbol", "entry") or not atom.symbols:
            return [[((), monomial({atom: exponent}))]]
        if atom.head == "log" and _is_reciprocal(atom.arg):
            return [[((), (-build("log", normal(1 / atom.arg))) ** exponent)]]
        if atom.head == "sum":
            return [[((), build("group", normal(atom.term)) ** exponent)]]
        args = (
            (*atom.args[:2], normal(atom.args[2]))
            if atom.head in REDUCTIONS
            else map(normal, atom.args)
        )
        return [[((), build(atom.head, *args, name=atom.name) ** exponent)]]

    def summands(atom: Atom) -> Iterator[Flat]:
        if atom.head == "group":
            return flat(atom.arg)
        i = symbol(f"{size_of(bound(atom))}#~{next(serial)}")
        body = renamed(atom.args[1] * atom.args[2], {bound(atom): i.term})
        return (((i, *indices), part) for indices, part in flat(body))

    return tidied(normal(normal(term)))  # Squaring a root can leave a sum to open.


def _is_reciprocal(term: Term) -> bool:
    """Whether it is a product whose first factor has a negative power."""
    return len(term.terms) == 1 and next(exponent for _, exponent in term.powers) < 0


def _contracted(summand: Flat, matrix: str | None) -> Flat:
    """With a delta for each sum of Q[i, a]*Q[i, b] over i."""
    indices, part = summand
    if matrix is None:
        return summand
    for i in indices:
        powers = [(a, e) for m, _ in part.terms for a, e in m if i in free(a.term)]
        if any(exponent not in (1, 2) for _, exponent in powers):
            continue
        rows = [atom for atom, exponent in powers for _ in range(int(exponent))]
        plain = all(
            a.head == "entry" and name_of(a) == matrix and a.args[1] is i.term for a in rows
        )
        if len(rows) == 2 and plain and all(a.args[2] is not i.term for a in rows):
            left, right = (row.args[2] for row in rows)
            rest, others = (
                part / rows[0].term / rows[1].term,
                tuple(j for j in indices if j is not i),
            )
            if left is not right and (
                j := next((j for j in others if j.term in (left, right)), None)
            ):
                rest = renamed(rest, {j: left + right - j.term})
                return _contracted((tuple(k for k in others if k is not j), rest), matrix)
            return _contracted((others, rest * compare("==", left, right)), matrix)
    return summand


def _summed(indices: tuple[Atom, ...], part: Term) -> Term:
    """The sums are nested in an order that does not depend on what the indices are called."""

    def role(i: Atom) -> list[tuple[str, int]]:
        entries = (atom for atom in part.all_atoms() if atom.head == "entry")
        return sorted((name_of(a), k) for a in entries for k, s in enumerate(a.args) if s is i.term)

    alike = [permutations(group) for _, group in groupby(sorted(indices, key=role), role)]
    nestings = (chain.from_iterable(order) for order in islice(product(*alike), _MOST_ORDERS))
    scale, rest = split(part, lambda _: True)
    forms = (reduce(lambda body, i: over("sum", i, ONE, body), order, rest) for order in nestings)
    return scale * min(forms, key=lambda form: form.key)
