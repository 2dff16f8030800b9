"""Periodic terms."""

from symloss.algebra.calculus import derivative
from symloss.algebra.factoring import common_step, factor, linear_in
from symloss.prove.region import Span
from symloss.terms import PI, Term, as_exponent


def period(f: Term, span: Span) -> Term | None:
    """A period of f, if x occurs only in sinusoids whose frequencies have rational ratios."""
    x = span.x
    sinusoids = [a for a in f.all_atoms() if a.head in ("sin", "cos") and linear_in(a.arg, x)]

    def outside_sinusoids(term: Term) -> bool:
        inner = (a for a in term.atoms() if x in a.symbols and a not in sinusoids)
        return any(atom is x or outside_sinusoids(atom.arg) for atom in inner)

    if not sinusoids or outside_sinusoids(f):
        return None
    frequencies = [derivative(sinusoid.arg, x) for sinusoid in sinusoids]
    ratios = [factor(frequency / frequencies[0]).term.rational for frequency in frequencies]
    if None in ratios or not (sign := span.region.sign(frequencies[0])):
        return None
    return 2 * sign * PI / (frequencies[0] * common_step(map(as_exponent, filter(None, ratios))))
