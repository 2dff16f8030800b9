"""From a formula's tree to a term, as it was typed."""

from fractions import Fraction
from functools import reduce

from symloss.algebra.factoring import linear_in
from symloss.export.functions import PRIMITIVES, SYNONYMS
from symloss.export.stabilise.atoms import applied, choice, exp, log, replaced
from symloss.export.stabilise.signs import Signs
from symloss.formula.tree import Node, cases
from symloss.functions import FUNCTIONS, QUOTIENTS
from symloss.terms import (
    HALF,
    OO,
    PI,
    ZERO,
    Atom,
    Term,
    as_exponent,
    as_term,
    product,
    symbol,
    total,
)
from symloss.terms.budget import Undecided

NOT_A_NUMBER = log(as_term(-1))
_CONSTANTS = {"pi": PI, "e": exp(as_term(1)), "oo": OO}
_PLACEHOLDER = symbol("_held")


def term_of(node: Node) -> Term:
    if isinstance(node.value, Fraction):
        return as_term(node.value)
    if node.op == "symbol":
        return symbol(str(node.value)).term
    if node.op in _CONSTANTS:
        return _CONSTANTS[node.op]
    if node.op == "piecewise":
        found = NOT_A_NUMBER
        for value, condition in reversed(cases(node)):
            found = chosen(condition, term_of(value), found)
        return found
    u, *others = map(term_of, node.args)
    match node.op:
        case "named":
            return u
        case "add":
            return total([u, *others])
        case "mul":
            return product([u, *others])
        case "neg":
            return -u
        case "div":
            return u / others[0]
        case "sqrt":
            return _power(u, as_term(HALF))
        case "pow":
            return _power(u, others[0])
        case "max":
            return reduce(lambda a, b: choice(">", b - a, b, a), others, u)
        case "min":
            return reduce(lambda a, b: choice(">", a - b, b, a), others, u)
    return _function(node.op, u)


def _power(base: Term, exponent: Term) -> Term:
    """That of max(0, u) is taken on each side, or its slope would be 0 times infinity."""
    atom, degree = base.atom, exponent.rational
    if atom and atom.head == "choice" and ZERO in atom.args[1:] and (degree is None or degree > 0):
        branches = (ZERO if each is ZERO else _power(each, exponent) for each in atom.args[1:])
        return choice(atom.name, atom.arg, *branches)
    return exp(exponent * log(base)) if degree is None else base ** as_exponent(degree)


def _function(name: str, u: Term) -> Term:
    if name in SYNONYMS:
        return SYNONYMS[name](u)
    if name in PRIMITIVES or name not in FUNCTIONS:
        return applied(name, u)
    function = FUNCTIONS[name]
    if function.quotient:
        numerator, denominator = function.quotient
        return (_function(numerator, u) if numerator else 1) / _function(denominator, u)
    if function.exponential_of:
        return exp(_function(function.exponential_of, u))
    raise Undecided(f"there is no code for {name}")


def chosen(condition: Node, then: Term, otherwise: Term) -> Term:
    """One of two terms, by a condition."""
    match condition.op, condition.args:
        case "true", _:
            return then
        case "false", _:
            return otherwise
        case "not", (inner,):
            return chosen(inner, otherwise, then)
        case "and", parts:
            return reduce(lambda rest, part: chosen(part, rest, otherwise), reversed(parts), then)
        case "or", parts:
            return reduce(lambda rest, part: chosen(part, then, rest), reversed(parts), otherwise)
    left, right = map(term_of, condition.args)
    gap = right - left if condition.op in ("<", "<=") else left - right
    if left.is_infinite or right.is_infinite:
        gap = as_term((left if left.is_infinite else right).leading_sign)
        gap = -gap if left.is_infinite == (condition.op in ("<", "<=")) else gap
    if condition.op == "!=":
        return choice("==", gap, otherwise, then)
    return choice(condition.op.replace("<", ">"), gap, then, otherwise)


def with_quotients(term: Term) -> Term:
    """Each quotient such as sinh(u)/cosh(u) as one function, which cannot overflow."""
    for name, (numerator, denominator) in QUOTIENTS.items():
        for atom in term.all_atoms():
            bottom = Atom(denominator, *atom.args)
            if name in PRIMITIVES and atom.head == numerator and bottom in term.all_atoms():
                shorter = replaced(term, {atom: applied(name, atom.arg) * bottom.term})
                term = min(term, shorter, key=lambda each: each.size)
    return term


def _meets(term: Term, rest: Term) -> bool:
    """Whether the placeholder is added to a part of the sum that it stands for."""
    sums = [term, *(arg for atom in term.all_atoms() for arg in atom.args)]
    parts = {part / part.coefficient for part in rest.summands()}
    summands = ({part / part.coefficient for part in each.summands()} for each in sums)
    return any(_PLACEHOLDER.term in each and not parts.isdisjoint(each) for each in summands)


def with_inner_variables(term: Term, signs: Signs) -> Term:
    """Hold whole each sum such as y - mu that is all that the term needs of one of its symbols."""
    sums = {arg for atom in term.all_atoms() if atom.head != "held" for arg in atom.args}
    for each in sorted(sums, key=lambda each: (each.size, each.key)):
        inner = total(part for part in each.summands() if part.symbols)
        if len(inner.terms) < 2 or any(atom.head == "held" for atom in inner.all_atoms()):
            continue
        for x in (atom for atom in inner.atoms() if atom.head == "symbol"):
            slope, rest = linear_in(inner, x) or (ZERO, ZERO)
            if not slope.rational:
                continue
            images = {atom: atom.term for atom in term.all_atoms() if atom.head == "held"}
            shorter = replaced(term, images | {x: (_PLACEHOLDER.term - rest / slope)})
            is_useful = not signs.sign(inner) or shorter.symbols.isdisjoint(rest.symbols)
            if is_useful and shorter.size < term.size and not _meets(shorter, rest):
                held = applied("held", inner / slope)
                return with_inner_variables(replaced(shorter, {_PLACEHOLDER: held}), signs)
    return term
