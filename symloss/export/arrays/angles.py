"""Functions of a cosine similarity that stay accurate when the vectors are nearly parallel.

For unit vectors u and v with the cosine c, 1 - c is |u - v|^2/2 and 1 + c is |u + v|^2/2.
Such a function's gradient is orthogonal to the vector, which gives the entry that would cancel.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from symloss.algebra.calculus import rewrite
from symloss.export.arrays.complements import with_complements
from symloss.export.arrays.peaks import SCALED
from symloss.functions import call
from symloss.multivariate.building import build, over, replaced
from symloss.multivariate.indexed import bound, entry, free, name_of
from symloss.terms import HALF, ONE, PI, Atom, Term, exp, monomial

_ROUNDINGS = 8  # A number is lost in rounding if this part of it leaves 1 as it is.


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
        return _between_given_units(atom) if atom.head == "acos" else None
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
    for dot in _dots(cosine):
        squares = [dot.summed(x**2) for x in (dot.a, dot.b)]
        lengths = [square**HALF for square in squares]
        if dot.term / cosine in (lengths[0] * lengths[1], (squares[0] * squares[1]) ** HALF):
            u, v = dot.a / lengths[0], dot.b / lengths[1]
            return dot.squared_norm(u - v), dot.squared_norm(u + v)
    return None


def _between_given_units(atom: Atom) -> Term | None:
    """acos(dot(u, v)) for vectors that come normalised, where rounding decides whether it is real.

    There, its slope is that along the sphere, since the one across it is infinite.
    """
    for dot in _dots(atom.arg):
        lengths = [dot.summed(x**2) ** HALF for x in (dot.a, dot.b)]
        for first, second in ((ONE, ONE), (lengths[0], ONE), (ONE, lengths[1])):
            if dot.term / atom.arg is first * second:
                chord = dot.squared_norm(dot.a / first - dot.b / second)
                gap = Atom("whole", build("abs", 1 - atom.arg) + chord).term
                are_equal = build("==", Atom("whole", 1 + gap / _ROUNDINGS).term, ONE)
                return build("piecewise", 2 * call("asin", chord**HALF / 2), are_equal, atom.term)
    return None


class _Dot(NamedTuple):
    """The sum of a*b over an index."""

    term: Term
    i: Atom
    mask: Term
    a: Term
    b: Term

    def summed(self, body: Term) -> Term:
        return over("sum", self.i, self.mask, body)

    def squared_norm(self, vector: Term) -> Term:
        """That of a vector whose entries are at most 2, and so need no peak taken out."""
        return self.summed(Atom("whole", vector, name=SCALED).term ** 2)


def _dots(cosine: Term) -> Iterator[_Dot]:
    """Its factors that are products of two vectors, which may be roots of distributions."""
    if len(cosine.terms) != 1:
        return
    for atom in (atom for atom, exponent in cosine.powers if exponent == 1):
        dot = atom.arg.atom if atom.head == "exp" else atom
        if not dot or dot.head != ("logsumexp" if atom.head == "exp" else "sum"):
            continue
        vectors = _factors(exp(dot.args[2]) if atom.head == "exp" else dot.args[2])
        # Between all pairs of rows, the differences would take an axis more than the products.
        if len(vectors) == 2 and free(vectors[0]) == free(vectors[1]):
            yield _Dot(atom.term, bound(dot), dot.args[1], *vectors)


def _factors(body: Term) -> list[Term]:
    """Those of a product of entries or of their roots. The root of a product is opened."""
    if len(body.terms) != 1 or body.coefficient != 1:
        return []
    factors = []
    for atom, exponent in body.powers:
        if exponent not in (1, HALF):
            return []
        inner = _factors(atom.arg) if atom.head == "group" else []
        factors += [factor**exponent for factor in inner or [atom.term]]
    return factors
