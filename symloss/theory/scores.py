"""A loss of the margin z or of the probability p, as a classifier meets it.

If the positive class has probability eta, the conditional risk of a score is
C = eta L(z) + (1 - eta) L(-z), or C = eta L(p) + (1 - eta) L(1 - p).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from symloss.algebra.calculus import in_kernels, substitute
from symloss.algebra.display import text
from symloss.algebra.identity import canonical
from symloss.formula.tree import number
from symloss.lazy import lazy
from symloss.model import Domain, Loss
from symloss.pieces import Curve, Piece
from symloss.properties.finding import ENDLESS, break_at
from symloss.prove.chart import is_zero
from symloss.prove.region import Region, Span
from symloss.terms import MINUS_OO, ONE, OO, ZERO, Atom, Term, symbol
from symloss.terms.budget import Undecided
from symloss.theory.sweep import steady_sign, unused_symbol
from symloss.theory.targets import target_name


def score_name(loss: Loss) -> str | None:
    """z or p, if the loss is one of the true class's margin or probability."""
    if loss.is_multivariate or target_name(loss):
        return None
    name, domain = loss.variable.name, loss.variable.domain
    ends = {"z": (Domain().lower, Domain().upper), "p": (number(0), number(1))}
    return name if ends.get(name) == (domain.lower, domain.upper) else None


@dataclass(frozen=True)
class Scores:
    curve: Curve  # On an open interval.
    centre: Term  # The score that favours neither class.

    @classmethod
    def of(cls, curve: Curve) -> Scores:
        if curve.period:
            raise Undecided(ENDLESS)
        ends = curve.domain.lo, curve.domain.hi
        if ends != ((ZERO, ONE) if curve.x.name == "p" else (MINUS_OO, OO)):
            raise Undecided("the formula is not real for every score")
        closed_ends = (end for end in (curve.joints[0], curve.joints[-1]) if end.value)
        if any(break_at(curve, end, 0) for end in closed_ends):
            raise Undecided("L jumps at an end of its domain")
        inside = replace(curve, values=(None, *curve.values[1:-1], None))
        return cls(inside, ONE / 2 if curve.x.name == "p" else ZERO)

    @property
    def region(self) -> Region:
        return self.curve.region

    @property
    def eta(self) -> Atom:
        return unused_symbol("eta", self.region)

    @property
    def likely(self) -> Span:
        """1/2 < eta < 1. The other half follows by symmetry."""
        return Span(self.eta, ONE / 2, ONE, self.region)

    def opposite(self, score: Term) -> Term:
        """The score that the other class gets."""
        return -score if score.is_infinite else 2 * self.centre - score

    @property
    def names(self) -> tuple[str, str, str]:
        """The score, its opposite and the centre, for a sentence."""
        x = self.curve.x
        return x.name, text(self.opposite(x.term)), text(self.centre)

    @lazy
    def mirrored(self) -> Curve:
        """L at the opposite score."""
        return self.curve.mirrored(self.centre)

    @lazy
    def without_link(self) -> Scores:
        """The same risks in u, if L is a function of one sigmoid u(z), as the probit loss is.

        The least risk may then have a closed form, though the score that has it does not.
        """
        (piece, *others), x = self.curve.pieces, self.curve.x
        formula = in_kernels(piece.formula)
        innermost = [a for a in formula.all_atoms() if a.args and x in a.arg.atoms()]
        if others or len(innermost) != 1:
            return self
        link, u = Piece(piece.span, innermost[0].term), symbol("_linked")
        inner, ends = substitute(formula, {innermost[0]: u.term}), (link.limit(-1), link.limit(1))
        direction, centre = steady_sign(link.term(1), link.span), link.at(self.centre)
        if x in inner.symbols or not direction or not ends[0] or not ends[1]:
            return self
        if not is_zero(link.formula + link.at(self.opposite(x.term)) - 2 * centre, link.span):
            return self
        span = piece.span.part(direction * ends[0], direction * ends[1])
        in_u = Piece(span, substitute(inner, {u: direction * x.term}))
        return Scores(Curve((in_u,), (None, None)), direction * centre)

    @property
    def right_side(self) -> Curve:
        """L, from the centre upwards."""
        return self.curve.beyond(self.centre)

    @property
    def wrong_side(self) -> Curve:
        """L, from the centre downwards, as a function of the opposite score."""
        return self.mirrored.beyond(self.centre)

    def risk(self, eta: Term, region: Region) -> Curve:
        """C, over a region that may have eta as a parameter."""
        pieces = tuple(Piece(piece.span, eta * piece.formula) for piece in self.curve.pieces)
        weighted = Curve(pieces, tuple(value and eta * value for value in self.curve.values))
        mixed = weighted.minus(self.mirrored, eta - 1)
        return replace(mixed, pieces=tuple(map(_with_like_powers, mixed.pieces))).within(region)


def _with_like_powers(piece: Piece) -> Piece:
    """So that (1 + exp(z))^q and (1 + exp(-z))^q are seen to differ by a factor exp(q*z)."""
    exponents = (atom.arg for atom in piece.formula.all_atoms() if atom.head == "exp")
    bases = (inner.arg for arg in exponents for inner in arg.atoms() if inner.head == "log")
    if not any(atom.head == "exp" for base in bases for atom in base.atoms()):
        return piece
    return replace(piece, formula=canonical(piece.formula, piece.span.sign))
