"""The terms that the stabiliser works on: how they are built, rebuilt and differentiated.

Beside symbols, pi and groups, their atoms are the `PRIMITIVES` and these:

| Head            | Arguments | Value                                                          |
|-----------------|-----------|----------------------------------------------------------------|
| abs, sign       | u         | as usual                                                       |
| side            | u         | 1 if u > 0, and else -1: the slope of abs on one side          |
| choice          | u, a, b   | a if u has the relation in the atom's name to 0, and else b    |
| held            | u         | u, as a variable of its own that algebra does not multiply out |
| stop_gradient   | u         | u, with no slope                                               |
| mean_slope      | u, h      | (f(u + h) - f(u))/h for a small h, where f is the atom's name  |
| polynomial      | u, c...   | the sum of c_k u^k                                             |
"""

from collections.abc import Callable, Mapping

from symloss.algebra.calculus import rewrite
from symloss.export.functions import PRIMITIVES
from symloss.formula.tree import RELATIONS
from symloss.terms import ONE, ZERO, Atom, Exponent, Term, as_fmpq, as_term, monomial, total
from symloss.terms.budget import remembered

exp, log, log1p = (PRIMITIVES[name] for name in ("exp", "log", "log1p"))


def choice(relation: str, u: Term, then: Term, otherwise: Term) -> Term:
    """`relation` is >, >= or ==. A switch has one spelling, whichever way it was written."""
    if u.rational is not None:
        return then if u.leading_sign in RELATIONS[relation] else otherwise
    if then is otherwise:
        return then
    if u.leading_sign < 0:
        if relation == "==":
            return choice(relation, -u, then, otherwise)
        return choice(">=" if relation == ">" else ">", -u, otherwise, then)
    return Atom("choice", u, then, otherwise, name=relation).term


def applied(head: str, *args: Term, name: str = "") -> Term:
    """An atom of any head, with its symmetry and its value at a plain number put in."""
    u = args[0]
    if head in PRIMITIVES:
        return ZERO if head == "log" and u is ONE else PRIMITIVES[head](u)
    if head == "choice":
        return choice(name, *args)
    if head == "group" or (head in ("held", "stop_gradient") and not u.symbols):
        return u
    if head in ("abs", "sign", "side") and u.rational is not None:
        return u * u.leading_sign if head == "abs" else as_term(u.leading_sign)
    if head in ("abs", "sign", "side", "held") and u.leading_sign < 0:
        return applied(head, -u) if head == "abs" else -applied(head, -u)
    return Atom(head, *args, name=name).term


def mapped(term: Term, rule: Callable[[Atom], Term | None]) -> Term:
    """Each atom, at any depth, as the rule has it. Where it gives None, the atom is looked into."""
    images: dict[Atom, Term | None] = {}

    def image(atom: Atom) -> Term | None:
        if (found := rule(atom)) is not None:
            return found
        args = tuple(map(visit, atom.args))
        return None if args == atom.args else applied(atom.head, *args, name=atom.name)

    def power(atom: Atom, exponent: Exponent) -> Term | None:
        if atom not in images:
            images[atom] = image(atom)
        found = images[atom]
        return found and found**exponent

    def visit(part: Term) -> Term:
        return rewrite(part, power)

    return visit(term)


def replaced(term: Term, images: Mapping[Atom, Term]) -> Term:
    """The term with some atoms replaced. What replaces them is left as it is."""
    return mapped(term, images.get)


def without(head: str, term: Term) -> Term:
    """The term with each atom of a head replaced by its argument."""
    return mapped(term, lambda atom: without(head, atom.arg) if atom.head == head else None)


@remembered
def derivative(term: Term, x: Atom) -> Term:
    parts = []
    for powers, coefficient in term.terms:
        for atom, exponent in powers:
            if x in atom.symbols:
                others = dict(powers) | {atom: exponent - 1}
                parts.append(monomial(others, coefficient * as_fmpq(exponent)) * _slope(atom, x))
    return total(parts)


def _slope(atom: Atom, x: Atom) -> Term:
    if atom is x:
        return ONE
    if atom.head in ("group", "held"):
        return derivative(atom.arg, x)
    if atom.head in ("sign", "side", "stop_gradient"):
        return ZERO
    if atom.head == "choice":
        u, then, otherwise = atom.args
        return choice(atom.name, u, derivative(then, x), derivative(otherwise, x))
    if atom.head == "abs":
        return applied("side", atom.arg) * derivative(atom.arg, x)
    return PRIMITIVES[atom.head].derivative(atom.arg) * derivative(atom.arg, x)


def functions_in(term: Term) -> list[Atom]:
    """The primitives of anything that varies, inner ones first."""
    return [atom for atom in term.all_atoms() if atom.head in PRIMITIVES and atom.symbols]
