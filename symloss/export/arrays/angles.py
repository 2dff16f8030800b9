"""Functions of a cosine similarity that stay accurate when the vectors are nearly parallel.

For unit vectors u and v with the cosine c, 1 - c is |u - v|^2/2 and 1 + c is |u + v|^2/2.
"""

from __future__ import annotations

from symloss.algebra.terms import HALF, PI, Atom, Term, monomial
from symloss.export.arrays.complements import with_complements
from symloss.functions import call
from symloss.multivariate.building import build, over, replaced
from symloss.multivariate.indexed import bound, free


def with_chords(term: Term) -> Term:
    def angle(atom: Atom) -> Term | None:
        if atom.head != "acos" or not (chords := _squared_chords(atom.arg)):
            return None
        acute, obtuse = (2 * call("asin", chord**HALF / 2) for chord in chords)
        return build("piecewise", acute, build("<=", *chords), PI - obtuse)

    return with_complements(replaced(term, angle), _complement)


def _complement(x: Term, side: int) -> Term | None:
    if chords := _squared_chords(x):
        return chords[0 if side > 0 else 1] / 2
    root = monomial({atom: exponent * HALF for atom, exponent in x.powers})
    chords = _squared_chords(root) if side > 0 else None
    return chords[0] * chords[1] / 4 if chords else None


def _squared_chords(cosine: Term) -> tuple[Term, Term] | None:
    """|u - v|^2 and |u + v|^2, if the term is dot(a, b)/(norm(a)*norm(b))."""
    if len(cosine.terms) != 1:
        return None
    for dot in (atom for atom, exponent in cosine.powers if atom.head == "sum" and exponent == 1):
        i, mask, body = bound(dot), *dot.args[1:]
        if len(body.terms) != 1 or [exponent for _, exponent in body.powers] != [1, 1]:
            continue
        a, b = (atom.term for atom in body.atoms())
        lengths = [over("sum", i, mask, x**2) ** HALF for x in (a, b)]
        # Between all pairs of rows, the differences would take an axis more than the products.
        if free(a) == free(b) and cosine is dot.term / lengths[0] / lengths[1]:
            u, v = a / lengths[0], b / lengths[1]
            minus, plus = (over("sum", i, mask, Atom("whole", x).term ** 2) for x in (u - v, u + v))
            return minus, plus
    return None
