"""Sums of exponentials as products of sigmoids, whose logarithms and derivatives cannot overflow.

With d = log(a/b), a + b is a/sigmoid(d), and a - b is b expm1(d).
"""

from functools import reduce
from itertools import islice, product

from symloss import terms
from symloss.algebra.calculus import rewrite
from symloss.algebra.factoring import factor
from symloss.export.functions import PRIMITIVES
from symloss.export.stabilise.atoms import applied, exp, log, mapped, replaced
from symloss.export.stabilise.normal_forms import (
    factored,
    in_both_sigmoids,
    multiplied_out,
    normal,
    split,
)
from symloss.export.stabilise.signs import Signs
from symloss.terms import ONE, Atom, Exponent, Term, as_exponent
from symloss.terms.budget import remembered

_MAX_CHOICES = 64
sigmoid, expm1, over_expm1 = (PRIMITIVES[name] for name in ("sigmoid", "expm1", "over_expm1"))


def _is_steep(atom: Atom) -> bool:
    """Whether it is a positive function that may leave the floats."""
    return bool(atom.symbols and atom.head in PRIMITIVES and PRIMITIVES[atom.head].logarithm)


def has_exponentials(term: Term) -> bool:
    """Whether any are added to it or multiplied with it. Those in arguments do not count."""
    return any(
        has_exponentials(atom.arg)
        if atom.head == "group"
        else _is_steep(atom) or (atom.head in PRIMITIVES and PRIMITIVES[atom.head].in_exponentials)
        for atom in term.atoms()
        if atom.symbols
    )


@remembered
def in_exponentials(term: Term, only_exp: bool = False) -> Term:
    """The term with an exponential for each summand of an exponent, ready to be factored."""

    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        primitive = PRIMITIVES.get(atom.head)
        if atom.head == "exp":
            parts = (atom.arg * exponent).summands()
            return terms.product(
                exp(p / p.coefficient) ** as_exponent(p.coefficient) for p in parts
            )
        if exponent % 1 or not atom.symbols:
            return None
        if atom.head == "group":
            return in_exponentials(atom.arg, only_exp) ** exponent
        if primitive and primitive.in_exponentials and not only_exp:
            return in_exponentials(primitive.in_exponentials(atom.arg)) ** exponent
        return None

    return rewrite(term, rule)


def factored_in_decays(term: Term, signs: Signs) -> Term:
    """One fraction, with each sum divided through by the exponentials that can only grow."""

    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head != "group" or exponent % 1:
            return None
        growth = ONE
        for each in atom.arg.atoms():
            if each.head == "exp" and signs.sign(each.arg) > 0:
                growth *= each.term ** max(
                    dict(powers).get(each, 0) for powers, _ in atom.arg.terms
                )
        return (
            None if growth is ONE else (growth * terms.distribute(atom.arg, 1 / growth)) ** exponent
        )

    return rewrite(factored(in_exponentials(term, only_exp=True)), rule)


def _complements(atom: Atom) -> list[Term]:
    return PRIMITIVES[atom.head].complements(atom.arg) if atom.head in PRIMITIVES else []


def shortened(term: Term) -> Term:
    """A sum such as 1 - sigmoid(u) or 1 + erf(u) in fewer summands."""
    for atom in term.atoms():
        for image in _complements(atom):
            shorter = multiplied_out(replaced(term, {atom: image}))
            if len(shorter.terms) < len(term.terms):
                return shortened(shorter)
    return term


def _ways(u: Term, is_divisor: bool, signs: Signs, weights_may_vanish: bool) -> list[Term] | None:
    """A sum, or its inverse, as products. None if the sign of a summand is unknown."""
    sides: dict[int, list[Term]] = {1: [], -1: []}
    parts = split(u, lambda atom, _: _is_steep(atom))
    if len(parts) == 1:
        return [factored(u) ** (-1 if is_divisor else 1)]
    for steep, coefficient in parts.items():
        coefficient = factored(coefficient)
        side = signs.sign(coefficient)
        if not side or not (weights_may_vanish or signs.is_positive(side * coefficient)):
            return None
        sides[side].append(side * coefficient * steep)

    def gap(a: Term, b: Term) -> Term:
        return normal(log(a / b), signs)

    def added(a: Term, b: Term) -> Term:
        return a / sigmoid(gap(a, b))

    if sides[1] and sides[-1]:
        a, b = (reduce(added, sides[side]) for side in (1, -1))
        if is_divisor:
            return [over_expm1(gap(a, b)) / b, -over_expm1(gap(b, a)) / a]
        return [b * expm1(gap(a, b)), -a * expm1(gap(b, a))]
    side = 1 if sides[1] else -1
    *others, b = sides[side]
    a = reduce(added, others)
    return [(side * each) ** (-1 if is_divisor else 1) for each in (added(a, b), added(b, a))]


@remembered
def as_product(term: Term, signs: Signs, weights_may_vanish: bool = False) -> Term | None:
    """The term as a product with as little as possible left in a bare exponential."""
    coefficient, powers = factor(in_exponentials(term))
    plain, choices = ONE * coefficient, []
    for atom, exponent in powers:
        if atom.head != "group" or exponent % 1 or not has_exponentials(atom.arg):
            plain *= (factored(atom.arg) if atom.head == "group" else atom.term) ** exponent
        elif ways := _ways(atom.arg, exponent < 0, signs, weights_may_vanish):
            count = abs(int(exponent))
            choices.append([ways[0] ** (count - k) * ways[-1] ** k for k in range(count + 1)])
        else:
            return None
    picks = islice(product(*choices), _MAX_CHOICES)

    def awkwardness(each: Term) -> int:
        growing = [a for a in each.atoms() if a.head == "expm1" and signs.sign(a.arg) > 0]
        return each.size + 4 * len(growing)

    return min((normal(terms.product([plain, *p]), signs) for p in picks), key=awkwardness)


def in_logarithms(term: Term, signs: Signs, weights_may_vanish: bool, reflection: int = 0) -> Term:
    """The term with each sum of exponentials as a product, where it is a factor or under a log.

    A difference of two values of one function is first written in its complement of the number
    `reflection`, if that is not 0.
    """

    def lifted(u: Term, is_needed: bool) -> Term:
        u = normal(mapped(u, rule), signs)
        if len(u.terms) < 2:
            return u
        if reflection and is_needed:
            u = _reflected(u, reflection)
        u = shortened(u)
        if len(u.terms) < 2 or not has_exponentials(u):
            return u
        found = as_product(u, signs, weights_may_vanish and is_needed)
        if found and (is_needed or found.size <= u.size):
            return found
        return in_both_sigmoids(u) or u

    def rule(atom: Atom) -> Term | None:
        if atom.head == "log":
            u = lifted(atom.arg, True)
            named = (p.from_logarithm(u) for p in PRIMITIVES.values() if p.from_logarithm)
            return next(filter(None, named), applied("log", u))
        if atom.head == "group":
            return lifted(atom.arg, atom in divisors)
        return None

    sums = [term, *(arg for atom in term.all_atoms() for arg in atom.args)]
    divisors = {a for u in sums for powers, _ in u.terms for a, e in powers if e < 0 or e % 1}
    return normal(mapped(term, rule), signs)


def _reflected(u: Term, number: int) -> Term:
    images = {
        atom: complements[number - 1]
        for atom in u.atoms()
        if len(complements := _complements(atom)) >= number
        and atom.head != "exp"
        and not PRIMITIVES[atom.head].in_exponentials
    }
    return multiplied_out(replaced(u, images)) if len(images) > 1 else u
