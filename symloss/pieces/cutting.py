"""Cutting a formula into a curve, and finding where it is defined."""

from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from symloss.algebra.display import text
from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.functions import call
from symloss.model import Variable
from symloss.pieces.curve import Curve, Piece
from symloss.pieces.evaluate import AtPoint, Cut, Evaluator, Known, OnSpan, Undefined
from symloss.pieces.places import interval, place
from symloss.prove.limits import is_regular
from symloss.prove.periods import period
from symloss.prove.region import Region, Span
from symloss.prove.solve import Endless
from symloss.terms import ZERO, Term, as_term, symbol, total
from symloss.terms.budget import optional

MOST_PIECES = 256
_WINDOW = 16


class _Point(NamedTuple):
    at: Term
    value: Term | Undefined | None  # None at an open end.
    continuous: bool = False  # True is proved. False proves nothing.


class _Part(NamedTuple):
    """A span and the points at its ends."""

    start: _Point
    span: Span
    formula: Term | Undefined
    stop: _Point


def cut_into_pieces(formula: Node, variable: Variable, region: Region) -> Curve:
    """Raises LossError if the formula is not real and finite on one interval."""
    domain = variable.domain
    try:
        lo, hi = map(Evaluator(region).term, (domain.lower, domain.upper))
    except Undefined as fault:
        raise LossError(f"In the domain, {_explained(fault)}.") from None
    if region.compare(lo, hi) >= 0:
        raise LossError(f"The domain {domain} is empty.")
    span = Span(symbol(variable.name), lo, hi, region)
    start, stop = (
        _point(formula, span, end, None, {})
        if closed and not end.is_infinite
        else _Point(end, None)
        for end, closed in ((lo, domain.lower_closed), (hi, domain.upper_closed))
    )
    try:
        return _assembled(_real_run(_parts(formula, start, span, stop), variable), variable)
    except Endless:
        length = _period(formula, span)
        reach = 3 * length / 2 if length else as_term(_WINDOW)
        centre = next((end for end in (lo, hi) if not end.is_infinite), ZERO)
        start = _Point(centre - reach, None) if lo.is_infinite else start
        stop = _Point(centre + reach, None) if hi.is_infinite else stop
        # Even without a period, a pole that is near enough to name is worth an error.
        parts = _parts(formula, start, span.part(start.at, stop.at), stop)
        window = _assembled(_real_run(parts, replace(variable, domain_given=True)), variable)
        if length and lo.is_infinite and hi.is_infinite:
            return replace(window, period=length)
        raise


def _period(formula: Node, span: Span) -> Term | None:
    """A period of the formula, if the variable occurs only in sines and cosines that share one."""

    def occurrences(node: Node) -> list[Term]:
        if node.op in ("sin", "cos", "tan"):
            return [call("sin", OnSpan(span).term(node.args[0]))]
        own = [span.x.term] if node.value == span.x.name else []
        return own + [occurrence for arg in node.args for occurrence in occurrences(arg)]

    try:
        return period(total(occurrence**2 for occurrence in occurrences(formula)), span)
    except (Cut, Undefined):
        return None


def _point(formula: Node, span: Span, at: Term, switch: Term | None, known: Known) -> _Point:
    evaluator = AtPoint(span, at, switch, known)
    try:
        return _Point(at, evaluator.value(formula), not evaluator.may_jump)
    except Undefined as fault:
        return _Point(at, fault)


def _parts(formula: Node, start: _Point, span: Span, stop: _Point) -> list[_Part]:
    """Halving at the middle cut, with what is known passed down, takes n log n steps."""
    found: list[_Part] = []
    pending: list[tuple[_Point, _Point, Known]] = [(start, stop, {})]
    while pending:
        start, stop, known = pending.pop()
        evaluator = OnSpan(part := span.part(start.at, stop.at), known)
        try:
            found.append(_Part(start, part, evaluator.term(formula), stop))
        except Undefined as fault:
            found.append(_Part(start, part, fault, stop))
        except Cut as cut:
            if len(found) + len(pending) + len(cut.points) >= MOST_PIECES:
                raise LossError(f"The formula has more than {MOST_PIECES} pieces.") from None
            ordered, known = span.region.sorted(cut.points), evaluator.known
            at = ordered[len(ordered) // 2]
            middle = _point(formula, span, at, cut.points[at], known)
            pending += [(middle, stop, known), (start, middle, known)]
    return found


def _real_run(parts: list[_Part], variable: Variable) -> list[_Part]:
    """The parts on which the formula is real, which must be all or, by default, one run."""
    runs = [list(run) for _, run in groupby(parts, lambda part: isinstance(part.formula, Term))]
    real = [run for run in runs if isinstance(run[0].formula, Term)]
    if len(real) == 1 and (len(runs) == 1 or not variable.domain_given):
        return real[0]
    gaps = [run for run in runs if isinstance(run[0].formula, Undefined)]
    gap = next((run for run in gaps if run in runs[1:-1]), gaps[0])
    assert isinstance(fault := gap[0].formula, Undefined)
    where = place(gap[0].span.part(gap[0].span.lo, gap[-1].span.hi))
    advice = ""
    if real:
        example = interval(real[-1][0].span.lo, real[-1][-1].span.hi)
        advice = f" Give a domain that leaves this out, such as {example}."
    raise LossError(f"The formula is undefined {where}: {_explained(fault)} there.{advice}")


def _assembled(parts: list[_Part], variable: Variable) -> Curve:
    pieces = [
        Piece(part.span, part.formula, (_known(part.start), _known(part.stop)))
        for part in parts
        if isinstance(part.formula, Term)
    ]
    filled, errors = [], []
    ends = variable.domain.lower_closed, variable.domain.upper_closed
    values: list[Term | None] = []
    for index, point in enumerate([parts[0].start, *(part.stop for part in parts)]):
        value = point.value
        if isinstance(value, Undefined):
            sides = [
                (pieces[i], s) for i, s in ((index - 1, 1), (index, -1)) if 0 <= i < len(pieces)
            ]
            filling = _common_limit(sides) if len(sides) == 2 or ends[index > 0] else None
            if filling:
                filled.append(point.at)
            elif len(sides) == 2 or variable.domain_given:
                errors.append(_singular(variable.name, point.at, value, sides))
            value = filling
        values.append(value)
    if errors:
        raise LossError(min(errors, key=len))
    return _merged(Curve(tuple(pieces), tuple(values), tuple(filled)))


def _known(point: _Point) -> Term | None:
    return point.value if point.continuous and isinstance(point.value, Term) else None


def _common_limit(sides: list[tuple[Piece, int]]) -> Term | None:
    first, *others = (piece.limit(side) for piece, side in sides)
    if first is None or first.is_infinite:
        return None
    region = sides[0][0].span.region
    return first if all(other and region.compare(first, other) == 0 for other in others) else None


def _singular(name: str, at: Term, fault: Undefined, sides: list[tuple[Piece, int]]) -> str:
    pole = any(piece.escapes(side) for piece, side in sides)
    kind = "has a pole" if pole else "has no value, and no limit to take instead,"
    span = sides[-1][0].span
    return (
        f"The formula {kind} at {name} = {text(at)}: {_explained(fault)} there. "
        f"Give a domain that leaves this point out, such as {interval(span.lo, span.hi)}."
    )


def _explained(fault: Undefined) -> str:
    shown = to_text(fault.node, caret=True)
    return f"{shown if len(shown) <= 60 else shown[:57] + '...'} {fault.fault}"


def _merged(curve: Curve) -> Curve:
    """Without the joints at which nothing happens."""
    pieces, values = [curve.pieces[0]], [curve.values[0]]
    for joint, right in zip(curve.joints[1:], curve.pieces[1:], strict=False):
        left = pieces[-1]
        if left.formula is right.formula and _passes_through(right, joint.at, joint.value):
            span = left.span.part(left.span.lo, right.span.hi)
            pieces[-1] = Piece(span, left.formula, (left.ends[0], right.ends[1]))
        else:
            pieces.append(right)
            values.append(joint.value)
    return replace(curve, pieces=tuple(pieces), values=(*values, curve.values[-1]))


def _passes_through(piece: Piece, at: Term, value: Term | None) -> bool:
    region = piece.span.region
    with optional():
        regular = is_regular(piece.formula, piece.span.x, at, region)
        return regular and value is not None and region.order(piece.at(at), value) == 0
    return False
