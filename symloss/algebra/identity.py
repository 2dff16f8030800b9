"""Proving that a term is zero, by rewriting it until equal things look alike."""

from collections.abc import Callable
from functools import cache
from itertools import product as pairs

from flint import fmpq

from symloss.algebra.calculus import rebuild, rewrite, substitute
from symloss.algebra.factoring import common_step, factor, fraction, remainder
from symloss.functions import FUNCTIONS, call, offset_reflection
from symloss.terms import (
    BOUND,
    HALF,
    ONE,
    PI,
    ZERO,
    Atom,
    Exponent,
    Monomial,
    Term,
    as_exponent,
    as_term,
    distribute,
    exp,
    log,
    primes,
    product,
    total,
)

# The sign of a term that is known not to vanish on the set in question.
Sign = Callable[[Term], int]
_MAX_MULTIPLE = 12
_MAX_SHIFT = 40


def vanishes(term: Term, sign: Sign) -> bool:
    """True proves that the term is zero. False proves nothing."""
    if not factor(term).coefficient or _modulo_roots(term) is ZERO:
        return True
    return canonical(term, sign) is ZERO


def positive_factors(term: Term, sign: Sign) -> list[tuple[Term, Exponent]]:
    """A positive term as powers of positive factors."""
    coefficient, powers = factor(term)
    if not coefficient:
        return [(ZERO, 1)]
    found: list[tuple[Term, Exponent]] = [(as_term(p), k) for p, k in primes(abs(coefficient))]
    unsigned = [(a, e) for a, e in powers if not a.is_positive(e)]
    if len(unsigned) == 1 and unsigned[0][1] % 2:
        signs = {unsigned[0][0]: 1 if coefficient > 0 else -1}
    else:
        signs = {atom: sign(atom.term) for atom, _ in unsigned}
    return found + [(signs.get(a, 1) * a.term, e) for a, e in powers]


def root(term: Term, exponent: Exponent, sign: Sign) -> Term:
    """A power of a positive term, taken factor by factor, so that sqrt(x^2) is x or -x."""
    return product(_denested(u, e * exponent) for u, e in positive_factors(term, sign))


def logarithm(term: Term, sign: Sign) -> Term:
    """The logarithm of a positive term, taken factor by factor unless it is a rational."""
    if term.rational is not None:
        return log(term)
    return total(log(u) * e for u, e in positive_factors(term, sign))


def _denested(base: Term, exponent: Exponent) -> Term:
    """sqrt(a + b*sqrt(c)) is a sum of simple surds when a^2 - b^2*c is a square."""
    if exponent.denominator == 2 and len(base.terms) == 2 and base.constant_part > 0:
        a, surd = base.summands()
        gap = (a**2 - surd**2).rational
        if gap and gap > 0 and (s := as_term(gap) ** HALF).rational:
            side = surd.leading_sign
            return (((a + s) / 2) ** HALF + side * ((a - s) / 2) ** HALF) ** exponent.numerator
    return base**exponent


def canonical(term: Term, sign: Sign) -> Term:
    """An equal term, with logarithms and roots split and with arguments in one spelling."""

    @cache
    def normal(term: Term) -> Term:
        return factor(_modulo_roots(rewritten(term))).term

    def rewritten(term: Term) -> Term:
        return expand_angles(rewrite(align_shifts(term), rule))

    @cache
    def rule(atom: Atom, exponent: Exponent) -> Term | None:
        if atom.head != "group" and atom.head not in FUNCTIONS:
            return None
        argument = normal(atom.arg)
        if atom.head == "group":
            return (
                argument**exponent if exponent.denominator == 1 else root(argument, exponent, sign)
            )
        if atom.head == "log":
            return split_factors(argument) ** exponent
        if atom.head == "asinh":
            return split_factors(normal(argument + (1 + argument**2) ** HALF)) ** exponent
        if atom.head in ("asin", "atan") and (angle := _recovered_angle(atom.head, argument, sign)):
            return angle**exponent
        numerator, denominator = fraction(argument)
        argument = distribute(numerator, denominator**-1)
        if atom.head == "exp":
            return exp(argument * exponent)
        if (reflection := offset_reflection(atom)) and argument.leading_sign < 0:
            return reflection.apply(rebuild(atom, -argument)) ** exponent
        return rebuild(atom, argument) ** exponent

    def split_factors(argument: Term) -> Term:
        return total(split_log(u) * e for u, e in positive_factors(argument, sign))

    def split_log(u: Term) -> Term:
        """Of a + b*sqrt(c) and its conjugate, only one keeps a logarithm of its own."""
        surds = [a for m, _ in u.terms for a, e in m if a.head == "group" and e == HALF]
        if len(u.terms) > 1 and surds:
            outer = max(surds, key=lambda atom: atom.key)
            flipped = rewrite(u, lambda a, e: -(a.term**e) if (a, e) == (outer, HALF) else None)
            plain, surd = (u + flipped) / 2, (u - flipped) / 2
            if plain.leading_sign * surd.leading_sign < 0:
                norm = factor(distribute(u, flipped)).term
                if len(norm.terms) == 1 and norm.size < u.size:
                    side = sign(flipped)
                    return split_factors(side * norm) - log(side * flipped)
        return log(u)

    return factor(_modulo_roots(normal(term), rewritten)).term


def align_shifts(term: Term) -> Term:
    """Where a function's arguments differ by whole numbers, write all its values in the last one.

    So digamma(x + 1) - digamma(x) becomes 1/x. Only a step upwards is sure to stay in the domain.
    """
    groups: dict[tuple[str, Term], dict[int, Atom]] = {}
    for atom in term.all_atoms():
        if atom.head in FUNCTIONS and FUNCTIONS[atom.head].increment:
            shift = int(atom.arg.constant_part.floor())
            groups.setdefault((atom.head, atom.arg - shift), {})[shift] = atom
    aligned = {}
    for (head, base), atoms in groups.items():
        increment, last = FUNCTIONS[head].increment, max(atoms)
        for shift, atom in atoms.items():
            if increment and 0 < last - shift <= _MAX_SHIFT:
                steps = total(increment(base + k) for k in range(shift, last))
                aligned[atom] = atoms[last].term - steps
    return substitute(term, aligned) if aligned else term


def _recovered_angle(name: str, argument: Term, sign: Sign) -> Term | None:
    """The angle within a quarter turn of 0 whose sine or tangent the argument visibly is."""
    inverse = FUNCTIONS[name].inverse
    for sinusoid in (atom for atom in argument.atoms() if atom.head in ("sin", "cos")):
        for side, quarters in pairs((1, -1), (0, 1, -1, 2, -2, 3, -3, 4, -4)):
            angle = side * sinusoid.arg + quarters * PI / 2
            if inverse and inverse(angle) is argument and sign(PI**2 / 4 - angle**2) > 0:
                return angle
    return None


def _modulo_roots(term: Term, rewritten: Callable[[Term], Term] = lambda u: u) -> Term:
    """Reduce by the equation that defines each root in the term."""
    for atom in term.all_atoms():
        if atom.head == "root":
            equation, _ = fraction(rewritten(substitute(atom.arg, {BOUND: atom.term})))
            numerator, denominator = fraction(term)
            if equation is not ZERO:
                reduced = remainder(numerator, equation)
                if reduced.size < numerator.size or equation.atoms() == [atom]:
                    term = reduced / denominator
    return term


def expand_angles(term: Term) -> Term:
    """Write the sines and cosines of several related angles in those of their common parts."""
    sinusoids = [a for a in term.all_atoms() if a.head in ("sin", "cos")]
    inverse = any(
        a.head in ("asin", "atan") for sinusoid in sinusoids for a in sinusoid.arg.atoms()
    )
    if len({sinusoid.arg for sinusoid in sinusoids}) < 2 and not inverse:
        return term
    multiples: dict[Monomial, set[Exponent]] = {}
    for sinusoid in sinusoids:
        for m, c in sinusoid.arg.terms:
            multiples.setdefault(m, set()).add(as_exponent(abs(c)))

    def sine_and_cosine(angle: Term) -> tuple[Term, Term]:
        sine, cosine = ZERO, ONE
        for m, c in angle.terms:
            step = common_step(multiples[m] | ({1} if m and m[0][0].args else set()))
            count = as_exponent(abs(c)) // step
            if count > _MAX_MULTIPLE or m == PI.powers:
                count = 1
            part = Term({m: c / fmpq(count)})
            s, k = call("sin", part), call("cos", part)
            for _ in range(count):
                sine, cosine = (
                    distribute(sine, k) + distribute(cosine, s),
                    distribute(cosine, k) - distribute(sine, s),
                )
        return sine, cosine

    def expanded(sinusoid: Atom) -> Term:
        sine, cosine = sine_and_cosine(sinusoid.arg)
        return sine if sinusoid.head == "sin" else cosine

    small = [sinusoid for sinusoid in sinusoids if len(sinusoid.arg.terms) <= 4]
    return substitute(term, {atom: expanded(atom) for atom in small})
