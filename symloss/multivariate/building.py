"""Making indexed terms, and substituting in them.

What is plainly equal gets one spelling, so equal terms are still one object.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from symloss.algebra.calculus import in_kernels, rewrite
from symloss.algebra.identity import expand_angles
from symloss.formula.tree import RELATIONS
from symloss.functions import FUNCTIONS, call
from symloss.multivariate.indexed import (
    KINKED,
    REDUCTIONS,
    bound,
    compare,
    free,
    index,
    is_leaf,
    is_mask,
    leaves,
    length_of,
    only_leaves_out,
    other_side,
    size_of,
    split,
)
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.from_terms import as_formula
from symloss.prove.region import Region
from symloss.terms import (
    ONE,
    ZERO,
    Atom,
    Exponent,
    Term,
    distribute,
    exp,
    log,
    monomial,
    power,
    product,
    total,
)
from symloss.terms.budget import remembered

Rule = Callable[[Atom], Term | None]


def build(head: str, *args: Term, name: str = "") -> Term:
    """An operation on terms, simplified: max(a + c, b + c) is c + max(a, b), for example."""
    if head in REDUCTIONS:
        return over(head, args[0].atoms()[0], *args[1:])
    if head == "shift" and not any(map(free, args)):
        return total(args)
    if name == "index":
        return compare(head, *args)
    if head in ("group", "log"):
        scale = _common_exponential(args)
        rest = distribute(args[0], scale**-1)
        return scale * rest if head == "group" else log(scale) + log(rest)
    if head in ("sin", "cos") and any(atom.head == "acos" for atom in args[0].atoms()):
        return expand_angles(call(head, in_kernels(args[0])))
    if head in FUNCTIONS:
        return call(head, *args)
    if head == "piecewise" and not name:
        return _piecewise(args)
    if head == "pow":
        return _power(*args)
    if head == "and":
        return product(args)
    if head in ("or", "not") and not any(arg.symbols for arg in args):
        any_holds = total(args) is not ZERO
        return ONE if any_holds == (head == "or") else ZERO
    if head in (*KINKED, *RELATIONS) and not any(arg.symbols for arg in args):
        return Evaluator(Region()).term(as_formula(Atom(head, *args).term))
    if head in ("abs", "sign", "max", "min"):
        return _kinked(head, args)
    return Atom(head, *args, name=name).term


def _common_exponential(terms: Collection[Term]) -> Term:
    """The product of the exponentials that are factors of every summand."""
    rows = [{p for p in m if p[0].head == "exp"} for term in terms for m, _ in term.terms]
    return monomial(dict(set.intersection(*rows))) if rows else ONE


def _kinked(head: str, args: tuple[Term, ...]) -> Term:
    if (scale := _common_exponential(args)) is not ONE:
        inner = build(head, *(distribute(arg, scale**-1) for arg in args))
        return inner if head == "sign" else scale * inner
    if head in ("abs", "sign"):
        side = args[0].leading_sign
        return Atom(head, side * args[0]).term * (side if head == "sign" else 1)
    shared = Term(dict(set.intersection(*(set(arg.terms) for arg in args))))
    if shared is not ZERO:
        return shared + build(head, *(arg - shared for arg in args))
    return Atom(head, *sorted(set(args), key=lambda arg: (-arg.size, arg.key))).term


def _power(base: Term, exponent: Term) -> Term:
    """A base that may be 0 stays as it is, since exp(q*log(x)) has no value there."""
    if exponent.rational is not None or (base.rational or 0) > 0:
        return power(base, exponent)
    if (scale := _common_exponential([base])) is not ONE:
        return power(scale, exponent) * _power(distribute(base, scale**-1), exponent)
    return Atom("pow", base, exponent).term


def _piecewise(args: tuple[Term, ...]) -> Term:
    """Value, condition, ..., last value. A condition on subscripts becomes a pair of masks."""
    if len(args) == 1 or args[1] is ONE:
        return args[0]
    value, when, rest = args[0], args[1], _piecewise(args[2:])
    if when is ZERO or value is rest:
        return rest
    if when.atom and is_mask(when.atom) and not (value.is_infinite or rest.is_infinite):
        return when * value + opposite(when.atom) * rest
    return Atom("piecewise", value, when, rest).term


def opposite(mask: Atom) -> Term:
    return compare({"==": "!=", "!=": "==", "<": ">=", "<=": ">"}[mask.head], *mask.args)


@remembered
def over(head: str, i: Atom, mask: Term, body: Term) -> Term:
    """A reduction of the body over the values of an index at which the mask is 1."""
    if head == "sum":
        return _sum(i, mask, body)
    if head not in ("argmax", "log_share"):
        shift = total(part for part in body.summands() if i not in free(part))
        if shift is body:
            return body + log(_sum(i, mask, ONE)) if head == "logsumexp" else body
        if shift is not ZERO:
            return shift + over(head, i, mask, body - shift)
        if (apart := _set_apart(i, mask, body)) and apart.mask_at_label in (ZERO, ONE):
            rest = over(head, i, apart.mask, apart.body)
            if apart.mask_at_label is ZERO:
                return rest
            if head == "logsumexp":
                return log(exp(apart.at_label) + exp(rest))
            return build(head.removeprefix("a"), apart.at_label, rest)
    return _reduction(head, i, mask, body)


def _sum(i: Atom, mask: Term, body: Term) -> Term:
    """Constant factors come out, one-hots pick their operand, and exponentials make a logsumexp."""
    if body is ZERO or mask is ZERO:
        return ZERO
    if len(body.terms) > 1 and any(map(is_mask, body.atoms())):
        return total(over("sum", i, mask, part) for part in body.summands())
    outside = ONE
    if i not in free(body):
        outside, body = body, ONE
    if len(body.terms) == 1:
        rest, inside = split(mask * body, lambda atom: i in free(atom.term))
        body, mask = split(inside, is_mask) if len(inside.terms) == 1 else (inside, ONE)
        outside, mask = outside * rest, monomial(dict.fromkeys(mask.atoms(), 1))
    if (other := _equated(i, mask.atoms())) is not None:
        return outside * renamed(mask * body, {i: other})
    if apart := _set_apart(i, mask, body):
        return outside * (
            apart.mask_at_label * apart.at_label + over("sum", i, apart.mask, apart.body)
        )
    if body is ONE and only_leaves_out(mask, i):
        return outside * _count(i, mask)
    exponentials = len(body.terms) == 1 and all(atom.head == "exp" for atom in body.atoms())
    if exponentials and body is not ONE and only_leaves_out(mask, i):
        return outside * exp(over("logsumexp", i, mask, log(body)))
    return outside * _reduction("sum", i, mask, body)


def _count(i: Atom, mask: Term) -> Term:
    """How many values of the index differ from some subscripts."""
    if mask is ONE:
        return length_of(size_of(i))
    first, *others = mask.atoms()
    rest = monomial(dict.fromkeys(others, 1))
    return _count(i, rest) - renamed(rest, {i: other_side(first, i) or ZERO})


def _equated(i: Atom, atoms: Collection[Atom]) -> Term | None:
    """What a mask among the atoms says that the index equals, unless that is an argmax."""
    for mask in atoms:
        other = other_side(mask, i) if mask.head == "==" else None
        if other and all(atom.head != "argmax" for atom in other.all_atoms()):
            return other
    return None


class _Apart(NamedTuple):
    """A reduction whose body holds a one-hot, as the operand at its label and the others."""

    mask_at_label: Term
    at_label: Term
    mask: Term
    body: Term


def _set_apart(i: Atom, mask: Term, body: Term) -> _Apart | None:
    if (label := _equated(i, leaves(body))) is None:
        return None
    same, others = compare("==", i.term, label), compare("!=", i.term, label)
    general = with_leaves(body, {same.atoms()[0]: ZERO, others.atoms()[0]: ONE})
    rest = mask if others.atom in mask.atoms() else mask * others
    return _Apart(renamed(mask, {i: label}), renamed(body, {i: label}), rest, general)


def _reduction(head: str, i: Atom, mask: Term, body: Term) -> Term:
    """The atom, with the first unused index, so that equal reductions are one object."""
    first = index(size_of(i), (free(mask) | free(body)) - {i})
    if first is not i:
        return over(head, first, *(renamed(part, {i: first.term}) for part in (mask, body)))
    return Atom(head, i.term, mask, body).term


def opened(reduction: Atom, avoiding: Collection[Atom]) -> tuple[Atom, Term, Term]:
    """A reduction's index, mask and body, with an index that is not in use."""
    i = index(size_of(bound(reduction)), {*avoiding, *free(reduction.term)})
    mask, body = (renamed(part, {bound(reduction): i.term}) for part in reduction.args[1:])
    return i, mask, body


def renamed(term: Term, subscripts: Mapping[Atom, Term]) -> Term:
    """The term with other subscripts in place of free indices."""
    pairs = tuple((i, j) for i, j in subscripts.items() if i in free(term) and j is not i.term)
    return _renamed(term, pairs) if pairs else term


@remembered
def _renamed(term: Term, pairs: tuple[tuple[Atom, Term], ...]) -> Term:
    subscripts = dict(pairs)

    def rule(atom: Atom) -> Term | None:
        if atom in subscripts or free(atom.term).isdisjoint(subscripts):
            return subscripts.get(atom, atom.term)
        if atom.head not in REDUCTIONS:
            return None
        taken = {j for i in free(atom.term) for j in free(subscripts.get(i, i.term))}
        new = index(size_of(bound(atom)), taken)
        inner = {**subscripts, bound(atom): new.term}
        return over(atom.head, new, *(renamed(part, inner) for part in atom.args[1:]))

    return replaced(term, rule)


def replaced(term: Term, rule: Rule) -> Term:
    """Put in what the rule gives for each atom. Where that is None, look inside the atom."""
    images: dict[Atom, Term] = {}

    def image(atom: Atom, exponent: Exponent) -> Term | None:
        if atom not in images:
            found = rule(atom)
            if found is None:
                args = tuple(rewrite(arg, image) for arg in atom.args)
                found = atom.term if args == atom.args else build(atom.head, *args, name=atom.name)
            images[atom] = found
        return None if images[atom] is atom.term else images[atom] ** exponent

    return rewrite(term, image)


def rebuilt(atom: Atom, change: Callable[[Term], Term]) -> Term:
    """The atom with a function applied to what it is a function of. Subscripts stay."""
    if atom.head in ("symbol", "entry"):
        return atom.term
    kept = atom.args[:1] if atom.head in REDUCTIONS else ()
    args = (*kept, *map(change, atom.args[len(kept) :]))
    return atom.term if args == atom.args else build(atom.head, *args, name=atom.name)


def with_arguments(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with each of its atoms `rebuilt`."""
    return replaced(term, lambda atom: rebuilt(atom, change))


def with_leaves(term: Term, images: Mapping[Atom, Term]) -> Term:
    """Replace atoms, but not inside a reduction, where an index may mean something else."""
    return replaced(term, lambda atom: images.get(atom) or (atom.term if is_leaf(atom) else None))
