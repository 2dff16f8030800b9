"""Terms with indices. To the smooth terms of `algebra`, these atoms are added:

| Head                          | Arguments                                                    |
|-------------------------------|--------------------------------------------------------------|
| entry                         | an array's name, then subscripts                             |
| shift                         | a subscript of a slice, and where that slice starts          |
| each of `REDUCTIONS`          | an index, a mask that is 1 for the values it takes, the body |
| each of `KINKED`              | as in a formula                                              |
| each of `CONDITIONS`          | as in a formula; the value is 1 or 0                         |

Generated code is planned with a few more, which no proof meets:

| Head                          | Meaning                                                      |
|-------------------------------|--------------------------------------------------------------|
| whole                         | its argument, which algebra does not open                    |
| scale                         | a power of 2 near its argument, which has no slope           |
| kernel                        | a stabilised function of its arguments; see `kernel_of`      |
| log_share                     | a reduction: the log of the part of a softmax that it masks  |

A subscript is an index, a label, an entry of an array of labels, a whole number or a shift. An
index is a symbol named after its axis. A mask is a relation between subscripts.

This module reads such terms, and `building` makes them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count

from flint import fmpq

from symloss.formula.tree import RELATIONS
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_exponent,
    merged,
    monomial,
    symbol,
    total,
)
from symloss.terms.budget import remembered

REDUCTIONS = ("sum", "amax", "amin", "logsumexp", "argmax", "log_share")
KINKED = ("abs", "sign", "max", "min", "piecewise", "pow")  # pow has a symbol in its exponent.
CONDITIONS = (*RELATIONS, "and", "or", "not")


def index(size: str, avoiding: Collection[Atom] = ()) -> Atom:
    """The first index over an axis of this size that is not in use."""
    return next(i for k in count() if (i := symbol(f"{size}#{k}")) not in avoiding)


def size_of(i: Atom) -> str:
    return i.name.partition("#")[0]


def is_index(atom: Atom) -> bool:
    return atom.head == "symbol" and "#" in atom.name


def length_of(size: str) -> Term:
    """The length of an axis, whose size is a name such as "N" or, for a slice, "N - 1"."""
    name, _, dropped = size.partition(" - ")
    return symbol(name).term - int(dropped or 0)


def lies_on(subscript: Term, i: Atom) -> bool:
    """Whether a subscript is sure to lie on an index's axis, which may be that of a slice."""
    if subscript.atom and is_index(subscript.atom):
        return size_of(subscript.atom) == size_of(i)
    return length_of(size_of(i)).constant_part == 0


def entry(name: str, *subscripts: Term) -> Term:
    return Atom("entry", symbol(name).term, *subscripts).term if subscripts else symbol(name).term


def name_of(atom: Atom) -> str:
    """The name of a symbol, or of the array that an entry is in."""
    return atom.arg.atoms()[0].name if atom.head == "entry" else atom.name


def bound(reduction: Atom) -> Atom:
    """The index that it runs over."""
    return reduction.arg.atoms()[0]


@remembered
def free(term: Term) -> frozenset[Atom]:
    """The indices that no reduction in the term runs over."""
    found: set[Atom] = set()
    for atom in term.atoms():
        inner = {atom} if is_index(atom) else {i for arg in atom.args for i in free(arg)}
        found |= inner - {bound(atom)} if atom.head in REDUCTIONS else inner
    return frozenset(found)


def compare(op: str, i: Term, j: Term) -> Term:
    """1 where two subscripts stand in a relation, and 0 elsewhere."""
    if (gap := (i - j).rational) is not None:
        return ONE if (gap > 0) - (gap < 0) in RELATIONS[op] else ZERO
    if op[0] == ">" or (op in ("==", "!=") and j.key < i.key):
        op, i, j = op.replace(">", "<"), j, i
    return Atom(op, i, j, name="index").term


def is_mask(atom: Atom) -> bool:
    return atom.head in RELATIONS and atom.name == "index"


def other_side(mask: Atom, i: Atom) -> Term | None:
    """The subscript that a mask compares the index itself with, if that does not hold it too."""
    if not is_mask(mask) or i.term not in mask.args:
        return None
    other = mask.args[1] if mask.args[0] is i.term else mask.args[0]
    return None if i in free(other) else other


def only_leaves_out(mask: Term, i: Atom) -> bool:
    """Whether it is a product of masks such as i != y."""
    return all(atom.head == "!=" and other_side(atom, i) for atom in mask.atoms())


def is_per_class(share: Atom) -> bool:
    """Whether a `log_share` is taken for every class at once, rather than for a label."""
    at = other_side(share.args[1].atoms()[0], bound(share))
    return bool(at and at.atom and is_index(at.atom) and at.atom not in free(share.args[2]))


def kernel(program: str, partial: Iterable[int], *operands: Term) -> Term:
    """A program's derivative in the operands at some positions, or with none its value."""
    return Atom("kernel", *operands, name=" ".join([program, *map(str, sorted(partial))])).term


def kernel_of(atom: Atom) -> tuple[str, tuple[int, ...]]:
    """The program and the partial derivative that a `kernel` stands for."""
    program, *positions = atom.name.split()
    return program, tuple(map(int, positions))


def weight_of(atom: Atom, term: Term) -> Exponent:
    """The coefficient of the summand that is just the atom, or 0."""
    return next((as_exponent(c) for powers, c in term.terms if powers == ((atom, 1),)), 0)


def split(term: Term, inside: Callable[[Atom], bool]) -> tuple[Term, Term]:
    """A monomial as its coefficient with the other factors, and the factors that are `inside`."""
    chosen = {atom: exponent for atom, exponent in term.powers if inside(atom)}
    others = {atom: exponent for atom, exponent in term.powers if atom not in chosen}
    return monomial(others, term.coefficient), monomial(chosen)


def is_leaf(atom: Atom) -> bool:
    """Whether it counts as a single number in the entrywise function around it."""
    return atom.head in ("symbol", "entry", "whole", *REDUCTIONS) or is_mask(atom)


@remembered
def leaves(term: Term) -> tuple[Atom, ...]:
    return tuple(atom for atom in scalar_atoms(term) if is_leaf(atom))


@remembered
def scalar_atoms(term: Term) -> tuple[Atom, ...]:
    """The leaves, and the atoms on the way down to them, outer ones first."""

    def walk() -> Iterator[Atom]:
        for atom in term.atoms():
            yield atom
            if not is_leaf(atom):
                for arg in atom.args:
                    yield from scalar_atoms(arg)

    return tuple(dict.fromkeys(walk()))


@remembered
def tidied(term: Term) -> Term:
    """With (2*a - 2*b) as 2*(a - b) where it is a factor, and no powers of conditions."""
    parts = []
    for m, c in term.terms:
        powers: list[tuple[Atom, Exponent]] = []
        for atom, exponent in m:
            args = [tidied(arg) for arg in atom.args]
            if atom.head == "group" and len(args[0].terms) < 2:
                args = [atom.arg]
            elif atom.head == "group" and exponent.denominator == 1:
                sizes = {abs(k) for _, k in args[0].terms}
                content = sizes.pop() if len(sizes) == 1 else fmpq(1)
                args, c = [args[0] / content], c * content**exponent.numerator
            kept = 1 if atom.head in CONDITIONS else exponent
            powers.append((Atom(atom.head, *args, name=atom.name), kept))
        parts.append(monomial(merged(powers), c))
    return total(parts)


def powers_in(term: Term) -> Iterator[tuple[Atom, Exponent]]:
    """Each factor of each summand, at every depth."""
    parts = [term, *(arg for atom in term.all_atoms() for arg in atom.args)]
    return (power for part in parts for m, _ in part.terms for power in m)
