"""The curve of a term, for questions that arise inside a proof.

Besides smooth atoms the term may hold abs, sign, max, min, pow, `piecewise(value, when, otherwise)`
and conditions, each of which is 1 where it holds and 0 elsewhere.
"""

from symloss.formula.tree import RELATIONS, TRUE, Node, apply, number, symbol
from symloss.model import Domain, Variable
from symloss.pieces.curve import Curve
from symloss.pieces.cutting import cut_into_pieces
from symloss.prove.region import Region
from symloss.terms import ONE, Atom, Exponent, Monomial, Term, as_exponent
from symloss.terms.budget import Undecided, remembered
from symloss.terms.interval import Interval

_CONNECTIVES = ("and", "or", "not")


def curve_of(term: Term, x: Atom, interval: Interval, region: Region) -> Curve:
    """Raises LossError unless the term is real and finite on just one part of the interval."""
    domain = Domain(as_formula(interval.lo), as_formula(interval.hi), *interval[2:])
    curve = region.remember(
        (curve_of, term, x, interval),
        lambda: cut_into_pieces(as_formula(term), Variable(x.name, domain), region),
    )
    return curve.within(region)


@remembered
def as_formula(term: Term) -> Node:
    """The same sum of products as a tree, with nothing rearranged or rounded."""
    if term.is_infinite:
        return Node("oo") if term.leading_sign > 0 else apply("neg", Node("oo"))
    summands = [_product(m, as_exponent(c)) for m, c in term.terms]
    return _joined("add", summands) if summands else number(0)


def _joined(op: str, parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else apply(op, *parts)


def _product(powers: Monomial, coefficient: Exponent) -> Node:
    factors = [_power(atom, exponent) for atom, exponent in powers]
    if coefficient != 1 or not factors:
        factors.insert(0, number(coefficient))
    return _joined("mul", factors)


def _power(atom: Atom, exponent: Exponent) -> Node:
    if atom.head == "exp":
        argument = atom.arg * exponent
        # As u^q it has a value at u = 0, which exp(q*log(u)) lacks.
        for inner, degree in argument.powers:
            if inner.head == "log" and degree == 1:
                return apply("pow", as_formula(inner.arg), as_formula(argument / inner.term))
        return apply("exp", as_formula(argument))
    return _atom(atom) if exponent == 1 else apply("pow", _atom(atom), number(exponent))


def _atom(atom: Atom) -> Node:
    if atom.head == "root":
        raise Undecided("a part holds a number with no closed form")
    if atom.head == "symbol":
        return symbol(atom.name)
    if atom.head == "group":
        return as_formula(atom.arg)
    if atom.head == "piecewise":
        value, when, otherwise = atom.args
        return apply("piecewise", as_formula(value), _condition(when), as_formula(otherwise), TRUE)
    if atom.head in RELATIONS or atom.head in _CONNECTIVES:
        return apply("piecewise", number(1), _condition(atom.term), number(0), TRUE)
    return apply(atom.head, *map(as_formula, atom.args))


def _condition(term: Term) -> Node:
    atom = term.atom
    if atom and atom.head in RELATIONS:
        return apply(atom.head, *map(as_formula, atom.args))
    if atom and atom.head in _CONNECTIVES:
        return apply(atom.head, *map(_condition, atom.args))
    if term is ONE:
        return TRUE
    if len(term.terms) == 1 and len(term.powers) > 1:
        return apply("and", *(_condition(factor.term) for factor, _ in term.powers))
    return apply(">", as_formula(term), number(0))
