"""A loss as smooth pieces and the joints between them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from symloss.algebra.calculus import derivative, substitute
from symloss.lazy import lazy
from symloss.prove.chart import Stretch, chart
from symloss.prove.limits import escapes, limit
from symloss.prove.region import Region, Span
from symloss.terms import ZERO, Atom, Term


@dataclass(frozen=True)
class Piece:
    """A term that is analytic on an open span. A side is -1 for the lower end, 1 for the upper."""

    span: Span
    formula: Term
    ends: tuple[Term | None, Term | None] = (None, None)  # Its limits, if already known.

    def term(self, order: int = 0) -> Term:
        return derivative(self.term(order - 1), self.span.x) if order else self.formula

    def at(self, point: Term, order: int = 0) -> Term:
        return substitute(self.term(order), {self.span.x: point})

    def limit(self, side: int, order: int = 0) -> Term | None:
        known = None if order else self.ends[side > 0]
        return known or limit(self.term(order), self.span, side)

    def escapes(self, side: int, order: int = 0) -> set[int]:
        known = None if order else self.ends[side > 0]
        return set() if known else escapes(self.term(order), self.span, side)

    def chart(self, order: int) -> list[Stretch]:
        return chart(self.term(order), self.span)


@dataclass(frozen=True)
class Joint:
    """Where two pieces meet, or an end of the domain. An open end has no value."""

    at: Term
    value: Term | None
    left: Piece | None
    right: Piece | None

    def sides(self) -> Iterator[tuple[Piece, int]]:
        """Each neighbouring piece, with the side of it that the joint is on."""
        return ((piece, side) for piece, side in ((self.left, 1), (self.right, -1)) if piece)

    def limits(self, order: int = 0) -> list[Term | None]:
        return [piece.limit(side, order) for piece, side in self.sides()]


@dataclass(frozen=True)
class Curve:
    """A loss, over a region of its parameters in which the pieces keep their order."""

    pieces: tuple[Piece, ...]
    values: tuple[Term | None, ...]  # At the joints, ends included.
    filled: tuple[Term, ...] = ()  # Joints where the formula has no value, and takes its limit.
    period: Term | None = None  # If set, these pieces are three periods of endlessly many.

    @property
    def x(self) -> Atom:
        return self.pieces[0].span.x

    @property
    def region(self) -> Region:
        return self.pieces[0].span.region

    @property
    def domain(self) -> Span:
        return replace(self.pieces[0].span, hi=self.pieces[-1].span.hi)

    @lazy
    def joints(self) -> list[Joint]:
        """In order, from the lower end of the domain to the upper."""
        points = [self.domain.lo, *(piece.span.hi for piece in self.pieces)]
        sides = [None, *self.pieces], [*self.pieces, None]
        return [Joint(*parts) for parts in zip(points, self.values, *sides, strict=True)]

    def locate(self, point: Term) -> Piece | Joint | None:
        """The joint at a point, or else the piece around it. None outside the domain."""
        for joint in self.joints:
            if (order := self.region.compare(point, joint.at)) <= 0:
                return joint.left if order else joint if joint.value else None
        return None

    def value(self, point: Term) -> Term | None:
        place = self.locate(point)
        if place is None:
            return None
        return place.at(point) if isinstance(place, Piece) else place.value

    def within(self, region: Region) -> Curve:
        """The same curve over a part of its region that fixes no more parameters."""
        pieces = (replace(piece, span=replace(piece.span, region=region)) for piece in self.pieces)
        return self if region is self.region else replace(self, pieces=tuple(pieces))

    def mirrored(self, centre: Term = ZERO) -> Curve:
        """The curve of L(2*centre - x)."""

        def image(point: Term) -> Term:
            return -point if point.is_infinite else 2 * centre - point

        def turned(piece: Piece) -> Piece:
            span = piece.span.part(image(piece.span.hi), image(piece.span.lo))
            return Piece(span, piece.at(image(self.x.term)), (piece.ends[1], piece.ends[0]))

        return Curve(tuple(map(turned, reversed(self.pieces))), self.values[::-1])

    def beyond(self, start: Term) -> Curve:
        """The part from a point inside the domain onwards."""
        count = sum(self.region.compare(piece.span.hi, start) > 0 for piece in self.pieces)
        first, *rest = self.pieces[-count:]
        if self.region.compare(first.span.lo, start) < 0:
            first = Piece(
                first.span.part(start, first.span.hi), first.formula, (None, first.ends[1])
            )
        return Curve((first, *rest), (self.value(start), *self.values[-count:]))

    def minus(self, other: Curve, weight: Term) -> Curve:
        """The curve of L - weight * M, where M has the same domain."""
        inner = self.region.sorted(joint.at for c in (self, other) for joint in c.joints[1:-1])
        pieces, mine, theirs = [], list(self.pieces), list(other.pieces)
        for span in self.domain.cut(inner):
            pieces.append(Piece(span, mine[0].formula - weight * theirs[0].formula))
            for rest in (mine, theirs):
                if self.region.compare(rest[0].span.hi, span.hi) == 0:
                    rest.pop(0)
        pairs = ((self.value(p), other.value(p)) for p in [self.domain.lo, *inner, self.domain.hi])
        return Curve(tuple(pieces), tuple(a - weight * b if a and b else None for a, b in pairs))
