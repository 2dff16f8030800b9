"""Signs that can be read off the coefficients.

Map the range of each atom onto the positive numbers. If the polynomial that results has
coefficients of one sign, so has the term.
"""

from math import prod

from flint import fmpq_mpoly

from symloss.algebra.balls import accurate, exact, simplest_between, visible_sign
from symloss.algebra.factoring import Ring, factor, is_polynomial
from symloss.functions import FUNCTIONS
from symloss.prove.region import Bounds
from symloss.terms import (
    MINUS_OO,
    ONE,
    OO,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_term,
    collect,
)
from symloss.terms.budget import Undecided, remembered

_Ends = tuple[Term, Term]
_Known = tuple[tuple[Atom, _Ends], ...]
_MOST_COEFFICIENTS = 4000


def sign_by_inspection(term: Term, bounds: Bounds) -> int:
    """1 or -1 if the term plainly has that sign within open bounds. 0 proves nothing."""
    return _sign(term, tuple(bounds.items()))


def convex_parts(term: Term, parameter: Atom, lo: Term, hi: Term) -> list[Term]:
    """Terms without the parameter, of which a polynomial in it is a positive combination."""
    ring = Ring([{parameter: 1}, *(dict(m) for t in (term, lo, hi) for m, _ in t.terms)])
    index = ring.generators.index((parameter, 1))
    mapped = _onto_positives(ring, ring.polynomial(term.terms), index, (lo, hi))
    return list(collect(ring.term(mapped), parameter).values())


@remembered
def _sign(term: Term, known: _Known) -> int:
    if not term.symbols:
        return visible_sign(term, most_bits=64)
    if sign := _termwise(term, known):
        return sign
    try:
        coefficient, powers = factor(term)
        sign = 1 if coefficient > 0 else -1 if coefficient < 0 else 0
        for atom, exponent in powers:
            if sign and not atom.is_positive(exponent) and (exponent > 0 or exponent % 2):
                sign *= _factor_sign(atom, known) ** (2 - exponent.numerator % 2)
    except Undecided:
        return 0
    return sign


def _factor_sign(atom: Atom, known: _Known) -> int:
    if atom.head != "group" or not atom.symbols:
        return _atom_sign(atom, known)
    return _termwise(atom.arg, known) or _on_orthant(atom.arg, known)


def _termwise(term: Term, known: _Known) -> int:
    signs, strict = set(), False
    for m, c in term.terms:
        sign, may_vanish = 1 if c > 0 else -1, False
        for atom, exponent in m:
            own = 1 if atom.is_positive(exponent) else _atom_sign(atom, known)
            if exponent % 2 == 0:
                may_vanish |= not own and exponent > 0
            else:
                sign *= own
        signs.add(sign)
        strict |= not may_vanish
    return signs.pop() if len(signs) == 1 and strict else 0


@remembered
def _atom_sign(atom: Atom, known: _Known) -> int:
    if not atom.symbols:
        return visible_sign(atom.term, most_bits=64)
    if atom.head == "group":
        return _termwise(atom.arg, known)
    lo, hi = _range(atom, known)
    if lo is ZERO or (lo is not MINUS_OO and _sign(lo, known) > 0):
        return 1
    return -1 if hi is ZERO or (hi is not OO and _sign(hi, known) < 0) else 0


def _range(atom: Atom, known: _Known) -> _Ends:
    if atom.head == "symbol":
        return dict(known).get(atom, (MINUS_OO, OO))
    if atom.head == "root":
        return atom.args[1], atom.args[2]
    if (function := FUNCTIONS.get(atom.head)) is None:
        return MINUS_OO, OO
    if function.monotone is None:
        return function.bounds
    direction, first, last = function.monotone
    if function.known_point:
        at, value = function.known_point
        side = _sign(atom.arg - at, known)
        first, last = value if side > 0 else first, value if side < 0 else last
    return (first, last) if direction > 0 else (last, first)


def _generator_range(atom: Atom, step: Exponent, known: _Known) -> _Ends:
    """An open interval that holds a power of an atom, with polynomials or infinities as ends."""
    if not atom.symbols:
        value = exact(accurate(atom.term**step))
        slack = abs(value) / 2**24
        near = (value - 2 * slack, value - slack), (value + slack, value + 2 * slack)
        return as_term(simplest_between(*near[0])), as_term(simplest_between(*near[1]))
    sign = 1 if atom.is_positive(step) else _atom_sign(atom, known)
    if step == 1 and atom.head != "group":
        lo, hi = _range(atom, known)
        lo = lo if _is_plain(lo) else ZERO if sign > 0 else MINUS_OO
        return lo, hi if _is_plain(hi) else ZERO if sign < 0 else OO
    if sign <= 0:
        return (MINUS_OO, OO) if not sign else (MINUS_OO, ZERO) if step % 2 else (ZERO, OO)
    side = _sign(atom.arg if atom.head == "exp" else atom.term - 1, known)
    return ONE if side > 0 else ZERO, ONE if side < 0 else OO


def _is_plain(end: Term) -> bool:
    return is_polynomial(end) and all(a.head == "symbol" or not a.symbols for a in end.atoms())


def _on_orthant(term: Term, known: _Known) -> int:
    bounds = dict(known)
    atoms, monomials = term.atoms(), [dict(m) for m, _ in term.terms]
    for atom in atoms:
        if not atom.symbols:
            continue
        if atom in bounds:
            monomials.append({atom: 1})
        for end in _range(atom, known):
            if not end.is_infinite and _is_plain(end):
                monomials += [dict(m) for m, _ in end.terms]
                atoms += [inner for inner in end.atoms() if inner not in atoms]
    ring = Ring(monomials)

    def height(atom: Atom) -> int:
        """An atom's range only mentions lower ones."""
        if atom not in bounds:
            return len(bounds) + 1 if atom.symbols else 0
        return 1 + max((height(s) for end in bounds[atom] for s in end.symbols), default=0)

    polynomial = ring.polynomial(term.terms)
    for index, (atom, step) in sorted(enumerate(ring.generators), key=lambda g: -height(g[1][0])):
        if polynomial.degrees()[index] > 0:
            lo, hi = _generator_range(atom, step, known)
            size = prod(int(degree) + 1 for degree in polynomial.degrees())
            if (lo is MINUS_OO and hi is OO) or size > _MOST_COEFFICIENTS:
                return 0
            polynomial = _onto_positives(ring, polynomial, index, (lo, hi))
    signs = {1 if c > 0 else -1 for c in polynomial.coeffs()}
    return signs.pop() if len(signs) == 1 else 0


def _onto_positives(ring: Ring, polynomial: fmpq_mpoly, index: int, ends: _Ends) -> fmpq_mpoly:
    """Change one variable, so that it runs over the positive numbers. Signs are kept."""
    generators = list(ring.context.gens())
    v, (lo, hi) = generators[index], ends

    def put(target: fmpq_mpoly, image: fmpq_mpoly) -> fmpq_mpoly:
        return target.compose(*generators[:index], image, *generators[index + 1 :])

    if lo is MINUS_OO:
        return put(polynomial, ring.polynomial(hi.terms) - v)
    start = ring.polynomial(lo.terms)
    if hi is OO:
        return put(polynomial, start + v)
    unit = put(polynomial, start + (ring.polynomial(hi.terms) - start) * v)
    top = unit.degrees()[index]
    flipped = {(*d[:index], top - d[index], *d[index + 1 :]): c for d, c in unit.terms()}
    return put(ring.context.from_dict(flipped), 1 + v)
