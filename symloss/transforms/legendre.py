"""The convex conjugate and the Moreau envelope, which are both Legendre transforms.

The supremum of v*x - L(x) is at a corner of L, or where L'(x) = v on an arc along which L is
strictly convex. Along one convex run of L these take turns as v grows. Of several runs, the
greatest wins.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from symloss import reading
from symloss.algebra.calculus import in_kernels, substitute
from symloss.algebra.display import text
from symloss.formula import tree
from symloss.formula.tree import Node, apply
from symloss.model import Loss
from symloss.pieces import Curve, Joint, Piece
from symloss.pieces.evaluate import Evaluator
from symloss.properties.convexity import fault_at
from symloss.prove.limits import limit
from symloss.prove.region import Region, Span
from symloss.prove.zeros import zeros
from symloss.terms import MINUS_OO, OO, ZERO, Atom, Term, has_root, symbol
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval
from symloss.theory.sweep import unused_symbol
from symloss.transforms.assembly import Construction, assembled, in_pieces, with_size
from symloss.transforms.inversion import inverse
from symloss.transforms.simplifying import shortest, simplified


def conjugate(loss: object, /, **options: Any) -> Loss:
    """The convex conjugate, v -> sup over x of v*x - L(x), on the interval where it is finite.

    Its variable keeps the name of the loss's own, except that a probability p becomes v.

    Args:
        loss: A loss of one variable, or whatever `symloss.loss` reads. It need not be convex.
        options: Those of `symloss.loss`.

    >>> print(conjugate("huber"))
    L(r) = r^2/2, for r in [-delta, delta], delta > 0
    """
    given = reading.loss(loss, **options)
    v, name = _dual_variable(given)

    def construct(curve: Curve) -> Construction:
        domain = _conjugate_domain(curve)
        if curve.region.compare(domain.lo, domain.hi) >= 0:
            slopes = f"{text(domain.lo)} and {text(domain.hi)}"
            raise Undecided(f"it is finite on no interval, since the slopes far out are {slopes}")
        return Construction(_extreme("max", _candidates(curve, v), v, name), domain)

    return assembled(given, construct, f"the conjugate of {given.label}", name)


def envelope(loss: object, /, step: object = 1, **options: Any) -> Loss:
    """The Moreau envelope, v -> inf over x of L(x) + (x - v)^2/(2*step).

    It is a function on the whole line, with its variable named as by `conjugate`.

    Args:
        loss: A loss of one variable, or whatever `symloss.loss` reads. It need not be convex.
        step: A positive number, or the name of a parameter to keep free.
        options: Those of `symloss.loss`.

    >>> print(envelope("abs(r)", 1))
    L(r) = -r - 1/2 if r < -1 else r^2/2 if r < 1 else r - 1/2
    """
    given = reading.loss(loss, **options)
    widened, size = with_size(given, step, "step")
    v, name = _dual_variable(widened)

    def construct(curve: Curve) -> Construction:
        # It is (v^2/2 - M*(v))/t, where M* is the conjugate of M(x) = t*L(x) + x^2/2.
        t = Evaluator(curve.region).term(size)
        lifted = _lifted(curve, t)
        if _conjugate_domain(lifted) != Interval():
            raise Undecided("L falls so fast that the infimum is not finite everywhere")

        def lowered(piece: Piece) -> Piece:
            formula = (v.term**2 / 2 - piece.formula) / t
            return Piece(piece.span, simplified(formula, piece.span.sign))

        candidates = [list(map(lowered, pieces)) for pieces in _candidates(lifted, v)]
        return Construction(_extreme("min", candidates, v, name), Interval())

    return assembled(widened, construct, f"the envelope of {given.label} with step {step}", name)


def _dual_variable(loss: Loss) -> tuple[Atom, str]:
    """A symbol for v that the loss does not use, and the name that the result gives it."""
    taken = [loss.variable.name, *(parameter.name for parameter in loss.parameters)]
    v = unused_symbol("v", Region(), *map(symbol, taken))
    return v, v.name if loss.variable.name == "p" else loss.variable.name


def _lifted(curve: Curve, t: Term) -> Curve:
    pieces = (Piece(p.span, t * p.formula + curve.x.term**2 / 2) for p in curve.pieces)
    values = (joint.value and t * joint.value + joint.at**2 / 2 for joint in curve.joints)
    return Curve(tuple(pieces), tuple(values))


def _extreme(op: str, candidates: list[list[Piece]], v: Atom, name: str) -> Node:
    formulas = dict.fromkeys(map(in_pieces, candidates))
    first, *others = formulas
    formula = apply(op, first, *others) if others else first
    return formula.substitute({v.name: tree.symbol(name)})


def _limit(piece: Piece, side: int, order: int = 0) -> Term:
    if (found := piece.limit(side, order)) is None:
        raise Undecided(f"L or its slope has no limit at {text(piece.span.end(side))}")
    return simplified(found, piece.span.region.sign)


def _conjugate_domain(curve: Curve) -> Interval:
    """It runs between the slopes of L at infinity. An end belongs if L has an asymptote there."""

    def end(piece: Piece, side: int) -> tuple[Term, bool]:
        slope = _limit(piece, side, 1) if piece.span.end(side).is_infinite else side * OO
        if slope.is_infinite:
            return slope, False
        return slope, limit(slope * curve.x.term - piece.formula, piece.span, side) is not OO

    (lo, lo_closed), (hi, hi_closed) = end(curve.pieces[0], -1), end(curve.pieces[-1], 1)
    return Interval(lo, hi, lo_closed, hi_closed)


def _candidates(curve: Curve, v: Atom) -> list[list[Piece]]:
    """The conjugate of each convex run, and of each point that no run accounts for."""
    line = Span(v, MINUS_OO, OO, curve.region)
    found = [list(_conjugate_of_run(run, line)) for run in _convex_runs(curve)]
    for joint in curve.joints:
        if not joint.at.is_infinite and (level := _stray_level(curve, joint)):
            found.append([Piece(line, v.term * joint.at - level)])
    return found


def _stray_level(curve: Curve, joint: Joint) -> Term | None:
    """The least of the value and the limits at a joint, unless a convex run ends there with it."""
    levels, on_runs = [joint.value] if joint.value else [], []
    for piece, side in joint.sides():
        levels.append(_limit(piece, side))
        if piece.chart(2)[0 if side < 0 else -1].sign != -1:
            on_runs.append(levels[-1])
    least, *_ = curve.region.sorted(levels)
    if least is MINUS_OO:
        raise Undecided(f"it is finite nowhere, since L tends to -oo at {text(joint.at)}")
    is_stray = least is not OO and all(curve.region.compare(least, level) for level in on_runs)
    return least if is_stray else None


def _convex_runs(curve: Curve) -> list[list[Piece]]:
    """The longest chains of arcs along which L is convex."""
    runs: list[list[Piece]] = []
    for joint, piece in zip(curve.joints, curve.pieces, strict=False):
        for stretch in piece.chart(2):
            if stretch.sign is None:
                raise Undecided(f"the sign of L'' is not known: {stretch.obstacle}")
            if stretch.sign < 0:
                continue
            arc = Piece(piece.span.part(stretch.lo, stretch.hi), piece.formula)
            if runs and runs[-1][-1].span.hi is stretch.lo and not fault_at(curve, joint):
                runs[-1].append(arc)
            else:
                runs.append([arc])
    return runs


def _conjugate_of_run(run: list[Piece], line: Span) -> Iterator[Piece]:
    """A corner of L gives a straight piece, and a straight piece of L a corner."""
    v, slope = line.x, MINUS_OO
    for arc in run:
        start = _limit(arc, -1, 1)
        if not arc.span.lo.is_infinite and line.region.compare(slope, start) < 0:
            yield Piece(line.part(slope, start), v.term * arc.span.lo - _limit(arc, -1))
        slope = _limit(arc, 1, 1)
        if line.region.compare(start, slope) < 0:
            # Where L'' vanishes, the inverse of the slope is not smooth.
            for span in arc.span.cut(zeros(arc.term(2), arc.span)):
                yield from _conjugate_of_arc(Piece(span, arc.formula), line)
    if not arc.span.hi.is_infinite and slope is not OO:
        yield Piece(line.part(slope, OO), v.term * arc.span.hi - _limit(arc, 1))


def _conjugate_of_arc(arc: Piece, line: Span) -> Iterator[Piece]:
    span, slope = arc.span, arc.term(1)
    image = line.part(_limit(arc, -1, 1), _limit(arc, 1, 1))
    if x := inverse(slope, span, image):
        yield Piece(image, _value_at(x, arc, image))
        return
    # The inverse may have a formula for each sign of x, or of v.
    cuts = [ZERO] if ZERO in span else zeros(slope, span) if ZERO in image else []
    if not cuts or any(map(has_root, cuts)):
        raise Undecided(f"{text(slope)} = {line.x.name} could not be solved for {span.x.name}")
    for part in span.cut(cuts):
        yield from _conjugate_of_arc(Piece(part, arc.formula), line)


def _value_at(x: Term, arc: Piece, image: Span) -> Term:
    """v*x - L(x), in its shortest form."""
    ways = (arc.formula, in_kernels(arc.formula))
    values = (image.x.term * x - substitute(formula, {arc.span.x: x}) for formula in ways)
    return shortest(simplified(value, image.sign) for value in values)
