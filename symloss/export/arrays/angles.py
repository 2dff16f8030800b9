"""Functions of a cosine similarity that stay accurate when the vectors are nearly parallel.

For unit vectors u and v with the cosine c, 1 - c is |u - v|^2/2 and 1 + c is |u + v|^2/2.
Such a function's gradient is orthogonal to the vector, which gives the entry that would cancel.
"""

from __future__ import annotations

from symloss.algebra.calculus import rewrite
from symloss.algebra.terms import HALF, ONE, PI, Atom, Term, exp, monomial
from symloss.export.arrays.complements import with_complements
from symloss.functions import call
from symloss.multivariate.building import build, over, replaced
from symloss.multivariate.indexed import bound, entry, free, name_of


def with_chords(term: Term) -> Term:
    return with_complements(replaced(replaced(term, _unclipped), _angle), _complement)


def _unclipped(atom: Atom) -> Term | None:
    """A cosine similarity without the clip to [-1, 1] that was meant to undo its rounding."""
    if atom.head not in ("max", "min") or len(atom.args) != 2:
        return None
    inner, limit = replaced(atom.args[0], _unclipped), atom.args[1].rational
    is_idle = limit is not None and (limit <= -1 if atom.head == "max" else limit >= 1)
    return inner if is_idle and _squared_chords(_signed(inner)) else None


def _signed(term: Term) -> Term:
    return rewrite(term, lambda a, e: a.arg if (a.head, e) == ("abs", 1) else None)


def _angle(atom: Atom) -> Term | None:
    """An inverse cosine or sine of a cosine similarity, or of its size."""
    if atom.head not in ("acos", "asin"):
        return None
    signed = _signed(atom.arg)
    if not (chords := _squared_chords(signed)):
        return None
    if signed is atom.arg:
        acute, obtuse = (2 * call("asin", chord**HALF / 2) for chord in chords)
        angle = build("piecewise", acute, build("<=", *chords), PI - obtuse)
    else:
        angle = 2 * call("asin", build("min", *(chord**HALF for chord in chords)) / 2)
    if atom.head == "acos":
        return angle
    return build("piecewise", PI / 2 - angle, build(">", atom.arg**2, ONE / 2), atom.term)


def ignores_length(term: Term, name: str) -> bool:
    """Whether the term stays the same when each row of an array is scaled by a positive number."""

    def scaled(atom: Atom) -> Term | None:
        if atom.head == "entry" and name_of(atom) == name:
            return exp(entry("~scale", *atom.args[1:-1])) * atom.term
        return None

    return replaced(term, scaled) is term


def _complement(x: Term, side: int) -> Term | None:
    if chords := _squared_chords(x):
        return chords[0 if side > 0 else 1] / 2
    root = monomial({atom: exponent * HALF for atom, exponent in x.powers})
    chords = _squared_chords(root) if side > 0 else None
    if not chords:
        return None
    # Near a right angle, the slope of the chords' product would cancel instead.
    is_nearly_parallel = build(">", x, ONE / 2)
    return build("piecewise", chords[0] * chords[1] / 4, is_nearly_parallel, 1 - x)


def _squared_chords(cosine: Term) -> tuple[Term, Term] | None:
    """|u - v|^2 and |u + v|^2, if the term is dot(a, b)/(norm(a)*norm(b))."""
    if len(cosine.terms) != 1:
        return None
    for dot in (atom for atom, exponent in cosine.powers if atom.head == "sum" and exponent == 1):
        i, mask, body = bound(dot), *dot.args[1:]
        if len(body.terms) != 1 or [exponent for _, exponent in body.powers] != [1, 1]:
            continue
        a, b = (atom.term for atom in body.atoms())
        squares = [over("sum", i, mask, x**2) for x in (a, b)]
        lengths = [square**HALF for square in squares]
        spellings = (lengths[0] * lengths[1], (squares[0] * squares[1]) ** HALF)
        # Between all pairs of rows, the differences would take an axis more than the products.
        if free(a) == free(b) and dot.term / cosine in spellings:
            u, v = a / lengths[0], b / lengths[1]
            minus, plus = (over("sum", i, mask, Atom("whole", x).term ** 2) for x in (u - v, u + v))
            return minus, plus
    return None
