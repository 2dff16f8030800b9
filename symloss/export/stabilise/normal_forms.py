"""Ways to arrange a term, in which what cancels exactly is cancelled before anything is rounded."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from math import comb

from symloss.algebra.calculus import rewrite
from symloss.algebra.factoring import factor
from symloss.export.functions import PRIMITIVES
from symloss.export.stabilise.atoms import applied, exp, mapped, replaced
from symloss.export.stabilise.signs import Signs
from symloss.terms import (
    HALF,
    ZERO,
    Atom,
    Exponent,
    Term,
    as_exponent,
    as_term,
    distribute,
    monomial,
    product,
    total,
)
from symloss.terms.budget import remembered

_MAX_POWER = 4  # Of a sum that is multiplied out.


@remembered
def normal(term: Term, signs: Signs) -> Term:
    """One exponential in each product, none under a logarithm, and no kink that cannot be met."""

    def simplified(atom: Atom, exponent: Exponent) -> Term | None:
        if not atom.args:
            return None
        args = [normal(arg, signs) for arg in atom.args]
        return _simplified(atom, args, signs) ** exponent

    return total(_merged(part, signs) for part in rewrite(term, simplified).summands())


def _simplified(atom: Atom, args: list[Term], signs: Signs) -> Term:
    u = args[0]
    if atom.head == "log" and len(u.terms) == 1:
        return _logarithm(u, signs)
    if atom.head == "abs" and signs.sign(u):
        return signs.sign(u) * u
    if atom.head in ("sign", "side", "choice"):
        for side in (1, -1):
            if u.symbols and signs.is_positive(side * u):
                args[0] = as_term(side)
    return applied(atom.head, *args, name=atom.name)


def _logarithm(u: Term, signs: Signs) -> Term:
    """The logarithm of a product, with the factors taken out that may leave the floats."""
    parts, rest = [], {}
    for atom, exponent in u.powers:
        primitive = PRIMITIVES.get(atom.head)
        if primitive and primitive.logarithm and atom.symbols:
            parts.append(exponent * primitive.logarithm(atom.arg))
        else:
            rest[atom] = exponent
    for atom, exponent in list(rest.items()):
        others = monomial({a: e for a, e in rest.items() if a is not atom}, u.coefficient)
        if atom.head in ("expm1", "over_expm1") and exponent % 2 == 1 and signs.sign(others):
            side = signs.sign(others)  # And so that of the argument, as the whole is positive.
            size = PRIMITIVES["log1mexp"](side * atom.arg) + (atom.arg if side > 0 else 0)
            parts.append(size * (exponent if atom.head == "expm1" else -exponent))
            return total([*parts, _logarithm(side * others, signs)])
    if len(rest) == 1 and u.coefficient > 0:
        ((atom, exponent),) = rest.items()
        size = atom.term if exponent % 2 else normal(applied("abs", atom.term), signs)
        if u.coefficient == 1 or (atom.symbols and exponent.denominator == 1):
            scale = as_term(u.coefficient) ** Fraction(exponent) ** -1
            return total([*parts, exponent * applied("log", scale * size)])
    return total([*parts, applied("log", monomial(rest, u.coefficient))])


def _merged(part: Term, signs: Signs) -> Term:
    """A product with its exponentials as one, and its kinks squared away."""
    kept: dict[Atom, Exponent] = {}
    factors, exponents = [], []
    for atom, exponent in part.powers:
        if atom.head == "exp" and atom.symbols:
            exponents.append(atom.arg * exponent)
        elif atom.head == "side" and exponent.denominator == 1:
            kept[atom] = exponent % 2
        elif atom.head == "abs" and exponent % 2 == 0:
            factors.append(atom.arg**exponent)
        elif atom.head == "group" and (root := _root_of_square(atom.arg, signs)):
            factors.append(root ** (2 * exponent))
        else:
            kept[atom] = exponent
    plain = []
    for summand in total(exponents).summands():
        inner = (summand / summand.coefficient).atom
        if inner and inner.head == "log" and signs.sign(inner.arg) > 0:
            factors.append(inner.arg ** as_exponent(summand.coefficient))
        else:
            plain.append(summand)
    return product([monomial(kept, part.coefficient), exp(total(plain)), *factors])


def _root_of_square(u: Term, signs: Signs) -> Term | None:
    if len(u.terms) != 1 or not u.symbols or u.coefficient != 1:
        return None
    if any(exponent % 2 for _, exponent in u.powers):
        return None
    return product(normal(applied("abs", a.term), signs) ** (e // 2) for a, e in u.powers)


@remembered
def is_algebraic(atom: Atom) -> bool:
    """Whether it is a rational function of the inputs and the inner variables."""
    if atom.head in ("symbol", "held") or not atom.symbols:
        return True
    powers = (power for powers, _ in atom.arg.terms for power in powers)
    return atom.head == "group" and all(_is_algebraic_power(*power) for power in powers)


def _is_algebraic_power(atom: Atom, exponent: Exponent) -> bool:
    return is_algebraic(atom) and (exponent.denominator == 1 or not atom.symbols)


def _opened(term: Term, opens: Callable[[Atom], bool]) -> Term:
    """The term with some of its sums multiplied out."""
    parts = []
    for powers, coefficient in term.terms:
        sums = {
            atom: int(exponent)
            for atom, exponent in powers
            if atom.head == "group" and exponent in range(1, _MAX_POWER + 1) and opens(atom)
        }
        part = monomial({a: e for a, e in powers if a not in sums}, coefficient)
        for atom, count in sums.items():
            inner = _opened(atom.arg, opens)
            for _ in range(count):
                part = distribute(part, inner)
        parts.append(part)
    return total(parts)


def multiplied_out(term: Term) -> Term:
    return _opened(term, lambda _: True)


def split(term: Term, belongs: Callable[[Atom, Exponent], bool]) -> dict[Term, Term]:
    """The products of some kind of factor that a sum has, each with its coefficient."""
    found: dict[Term, list[Term]] = {}
    for powers, coefficient in term.terms:
        inside = {atom: exponent for atom, exponent in powers if belongs(atom, exponent)}
        outside = {atom: exponent for atom, exponent in powers if atom not in inside}
        found.setdefault(monomial(inside), []).append(monomial(outside, coefficient))
    return {key: total(parts) for key, parts in found.items()}


@remembered
def by_functions(term: Term, signs: Signs) -> dict[Term, Term]:
    """Each product of functions in the term, with its rational coefficient."""
    opened = normal(_opened(term, lambda atom: not is_algebraic(atom)), signs)
    return split(opened, lambda atom, exponent: not _is_algebraic_power(atom, exponent))


def collected(term: Term, signs: Signs) -> Term:
    """A sum of products of functions, whose coefficients are factored."""
    parts = by_functions(term, signs).items()
    return total(functions * factored(coefficient) for functions, coefficient in parts)


@remembered
def factored(term: Term) -> Term:
    """One fraction, in which the parts of each factor are factored too."""
    if not term.symbols:
        return term
    coefficient, powers = factor(term)
    factors = (
        (_nested(atom.arg) if atom.head == "group" and exponent % 1 == 0 else atom.term) ** exponent
        for atom, exponent in powers
    )
    return product(factors) * coefficient


@remembered
def _nested(polynomial: Term) -> Term:
    """An irreducible polynomial by the powers of one atom: a function, or one of low degree."""
    if len(polynomial.terms) < 3 or not polynomial.symbols:
        return polynomial
    exponents: dict[Atom, set[Exponent]] = {}
    for powers, _ in polynomial.terms:
        for atom, exponent in powers:
            if atom.symbols:
                exponents.setdefault(atom, set()).add(exponent)
    if len(exponents) < 2:
        return polynomial
    functions = [atom for atom in exponents if not is_algebraic(atom)]
    if functions:
        choices = [min(functions, key=lambda atom: (len(exponents[atom]), atom.key))]
    else:
        choices = sorted(exponents, key=lambda atom: (len(exponents[atom]), atom.key))[:3]
    splits = (split(polynomial, partial(_is_same, main)) for main in choices)
    parts = min(splits, key=_untidiness)
    return total(power * factored(coefficient) for power, coefficient in parts.items())


def _is_same(main: Atom, atom: Atom, _: Exponent) -> bool:
    return atom is main


def _untidiness(parts: dict[Term, Term]) -> float:
    """How much is left in sums. A difference of two inputs is exact where it matters."""
    powers = (power for coefficient in parts.values() for power in factor(coefficient).powers)
    sums = [atom.arg for atom, _ in powers if atom.head == "group"]
    exact = [u for u in sums if u.size == 4 and not sum(c for _, c in u.terms)]
    curved = [e for u in sums for powers, _ in u.terms for _, e in powers if e > 1]
    return len(parts) + sum(u.size for u in sums) - 4 * len(exact) + len(curved)


def in_arguments(term: Term, arrange: Callable[[Term], Term]) -> Term:
    """The term with the argument of each function arranged in some way."""

    def rule(atom: Atom) -> Term | None:
        if atom.head not in PRIMITIVES or not atom.symbols:
            return None
        u = in_arguments(atom.arg, arrange)
        return applied(atom.head, u.leading_sign * arrange(u.leading_sign * u))

    return mapped(term, rule)


def in_sides(term: Term, signs: Signs) -> Term:
    """One fraction, with each abs(u) as side(u) u, and the squares of the sides gone."""
    sizes = {a: applied("side", a.arg) * a.arg for a in outer_atoms(term) if a.head == "abs"}
    coefficient, powers = factor(term)
    above = monomial({atom: exponent for atom, exponent in powers if exponent > 0}, coefficient)
    below = monomial({atom: exponent for atom, exponent in powers if exponent < 0})
    return factored(normal(multiplied_out(replaced(above, sizes)), signs)) * below


def outer_atoms(term: Term) -> list[Atom]:
    """Those that are in no function's argument."""
    inner = (outer_atoms(atom.arg) if atom.head == "group" else [atom] for atom in term.atoms())
    return [atom for atoms in inner for atom in atoms]


def rationalised(term: Term) -> Term:
    """Each factor a + b sqrt(c) as (a^2 - b^2 c)/(a - b sqrt(c))."""

    def without_root(u: Term) -> Term:
        roots = _roots(u.summands())
        if len(u.terms) < 2 or not roots:
            return u
        conjugate = total(-part if roots[0] in _roots([part]) else part for part in u.summands())
        return factored(distribute(u, conjugate)) / conjugate

    coefficient, powers = factor(term)
    factors = (
        (without_root(atom.arg) if atom.head == "group" and e % 1 == 0 else atom.term) ** e
        for atom, e in powers
    )
    return product(factors) * coefficient


def _roots(parts: Iterable[Term]) -> list[Atom]:
    return [a for part in parts for a, e in part.powers if a.symbols and e % 1 == HALF]


def in_both_sigmoids(term: Term) -> Term | None:
    """A polynomial in sigmoid(u), with 1 written as sigmoid(u) + sigmoid(-u).

    These are Bernstein's coefficients, which are not negative where the polynomial plainly is not.
    """
    opened = _opened(term, lambda atom: not is_algebraic(atom))
    arguments = {a.arg.leading_sign * a.arg for a in opened.atoms() if a.head == "sigmoid"}
    if len(arguments) != 1:
        return None
    (u,) = arguments
    rising, falling = applied("sigmoid", u), applied("sigmoid", -u)
    parts = split(opened, lambda atom, _: atom.term in (rising, falling))
    degrees: dict[Term, list[Exponent]] = {
        key: [dict(key.powers).get(Atom("sigmoid", v), 0) for v in (u, -u)] for key in parts
    }
    if any(k % 1 or k.numerator < 0 for pair in degrees.values() for k in pair):
        return None
    degree = int(max(map(sum, degrees.values())))
    coefficients = [ZERO] * (degree + 1)
    for key, (up, down) in degrees.items():
        missing = int(degree - up - down)
        for k in range(missing + 1):
            coefficients[int(up) + k] += comb(missing, k) * parts[key]
    return total(
        factored(c) * rising**k * falling ** (degree - k) for k, c in enumerate(coefficients)
    )


def roots_in(term: Term) -> set[Atom]:
    """The sums that stand under a fractional or a high power, at any depth."""
    sums = [term, *(arg for atom in term.all_atoms() for arg in atom.args)]
    powers = (power for u in sums for powers, _ in u.terms for power in powers)
    return {a for a, e in powers if a.head == "group" and a.symbols and (e % 1 or max(e, -e) > 12)}
