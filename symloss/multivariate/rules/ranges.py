"""An interval that holds every value of a term, for all data and sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import combinations
from typing import TypeVar

from symloss.algebra.balls import accurate, exact
from symloss.algebra.budget import Undecided, spend
from symloss.algebra.terms import ONE, OO, ZERO, Atom, Term, as_term, distribute, log, symbol, total
from symloss.multivariate.indexed import (
    CONDITIONS,
    bound,
    free,
    is_leaf,
    leaves,
    name_of,
    opened,
    over,
    renamed,
    replaced,
    size_of,
    split,
)
from symloss.multivariate.notation import scalar_node
from symloss.multivariate.problem import Range
from symloss.multivariate.rules import intervals
from symloss.multivariate.rules.intervals import UNIT, End, between, end, hull, meet, plus, point, times
from symloss.multivariate.rules.orders import by_orders
from symloss.multivariate.rules.steps import Step, is_linear, steps
from symloss.multivariate.samples import T
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.pieces.evaluate import Evaluator, Undefined
from symloss.properties.bounds import greatest, highest
from symloss.prove.region import Region

R = TypeVar("R")
_MOST_SIGNED = 3  # Leaves in a term whose sign is sought cell by cell.


@remembered
def range_of(setting: Setting, term: Term) -> Range:
    """Points where the term has no value are left out."""
    spend(100)
    if setting.is_constant(term):
        return point(term)
    if term.atom and is_leaf(term.atom):
        return _of_leaf(setting, term.atom)
    moving = term.symbols - setting.constants
    if composed := _by_step(setting, steps(term, moving)):
        return composed
    found = [*_by_relation(setting, term), *by_orders(setting, term)]
    if len(term.terms) > 1:
        return meet(setting, [*found, _of_sum(setting, term)])
    return meet(setting, [*found, _of_product(setting, term), *_of_ratio(setting, term)])


def with_data(
    setting: Setting, outer: Term, span: Range, question: Callable[[Curve], R]
) -> list[R]:
    """Ask about a function of `T`, whose other leaves take every value in their ranges."""
    function, others = as_symbols(setting, outer)
    return setting.ask(function, span, question, others)


def as_symbols(setting: Setting, term: Term) -> tuple[Term, dict[Atom, Range]]:
    """The term with a symbol for each leaf but `T`, and the range of each symbol."""
    found = [atom for atom in setting.varying(term) if atom is not T]
    names = {atom: symbol(f"~{k}") for k, atom in enumerate(found)}
    function = replaced(term, lambda atom: names[atom].term if atom in names else None)
    return function, {names[atom]: range_of(setting, atom.term) for atom in found}


@remembered
def image(setting: Setting, function: Term, span: Range, side: int) -> End:
    """The exact supremum or infimum of a function of `T` on a range, and whether it is taken."""

    def extreme(curve: Curve) -> End:
        if any(side in piece.escapes(way) for piece in curve.pieces for way in (-1, 1)):
            return side * OO, False
        peaks = highest(curve, 0, (side,))
        return side * greatest(peaks), any(peak.attained for peak in peaks)

    (value, closed), *others = found = setting.ask(function, span, extreme)
    if any(other is not value for other, _ in others):
        raise Undecided("a bound changes its form with the sizes")
    return value, any(closed for _, closed in found)


def _by_step(setting: Setting, found: tuple[Step, ...]) -> Range | None:
    def writable(bound: End, side: int) -> End:
        """A number with no closed form is rounded outwards."""
        if all(atom.head not in ("root", "max") for atom in bound[0].all_atoms()):
            return bound
        if bound[0].symbols:
            raise Undecided("a bound has no closed form")
        ball = accurate(bound[0], good_bits=20)
        return as_term(exact(ball.upper() if side > 0 else ball.lower())), True

    for widen in (False, True):
        for outer, inner in reversed(found) if widen else found:
            span = range_of(setting, inner)
            span = intervals.widened(setting, span) if widen else span
            with suppress(Undecided):
                return between(*(writable(image(setting, outer, span, s), s) for s in (-1, 1)))
    return None


def _of_leaf(setting: Setting, atom: Atom) -> Range:
    if atom.head in ("symbol", "entry"):
        return setting.ranges.get(name_of(atom), Range())
    if atom.head in CONDITIONS:
        return UNIT
    _, mask, body = atom.args
    span, size = range_of(setting, body), symbol(size_of(bound(atom))).term
    count = over("sum", bound(atom), mask, ONE)
    known = setting.is_constant(count)
    if atom.head == "sum":
        span = tightened(setting, body, span)
        return times(setting, point(count) if known else Range(ZERO, size, True, True), span)
    if atom.head == "logsumexp":
        return plus(span, point(log(count)) if known else Range(ZERO, log(size), True, True))
    return span


def _of_sum(setting: Setting, term: Term) -> Range:
    """Summands in the same leaves are taken together, as t^2 - t is."""
    clusters: dict[frozenset[Atom], list[Term]] = {}
    for part in term.summands():
        clusters.setdefault(frozenset(setting.varying(part)), []).append(part)
    parts = map(total, clusters.values()) if len(clusters) > 1 else term.summands()
    return reduce(plus, (range_of(setting, part) for part in parts))


def _of_product(setting: Setting, term: Term) -> Range:
    scale, rest = split(term, lambda atom: not setting.is_constant(atom.term))
    if scale is not ONE:
        return times(setting, point(scale), range_of(setting, rest))
    others, exponentials = split(term, lambda atom: atom.head == "exp")
    factors = [exponentials, *(atom.term**e for atom, e in others.terms[0][0])]
    if term not in factors:
        return reduce(partial(times, setting), (range_of(setting, f) for f in factors))
    if not term.atom:
        return intervals.NONNEGATIVE if others is ONE or term.terms[0][0][0][1] % 2 != 1 else Range()
    head, args = term.atom.head, term.atom.args
    if head == "piecewise":
        return hull(setting, [range_of(setting, branch) for branch in args[::2]])
    if head in ("max", "min"):
        side, spans = 1 if head == "max" else -1, [range_of(setting, arg) for arg in args]
        near = intervals.innermost(setting, [end(span, -side) for span in spans], -side)
        return between(*(near, end(hull(setting, spans), side))[::side])
    return UNIT if head in CONDITIONS else Range()


def _by_relation(setting: Setting, term: Term) -> Iterator[Range]:
    """A logsumexp is above each of its operands, and no operand is beyond a max or a min."""
    subscripts = {s for atom in leaves(term) if atom.head == "entry" for s in atom.args[1:]}
    for part in term.summands():
        scale, rest = split(part, lambda atom: not setting.is_constant(atom.term))
        if not (atom := rest.atom) or atom.head not in ("logsumexp", "amax", "amin"):
            continue
        for at in sorted(subscripts, key=lambda subscript: subscript.key):
            mask, operand = (renamed(arg, {bound(atom): at}) for arg in atom.args[1:])
            others = term - distribute(scale, atom.term - operand)
            fits = all(size_of(i) == size_of(bound(atom)) for i in free(at))
            present = set(leaves(operand)) <= set(leaves(term))
            if mask is ONE and fits and present and others.size < term.size - part.size:
                gap = Range(ZERO, OO, atom.head != "logsumexp")
                signed = times(setting, point(-scale if atom.head == "amin" else scale), gap)
                yield plus(signed, range_of(setting, others))
                return


def _of_ratio(setting: Setting, term: Term) -> Iterator[Range]:
    """Bounds on a quotient that its parts do not show: of a part over a whole, and of a cosine."""
    powers = dict(term.terms[0][0])
    lengths = [a for a, e in powers.items() if a.head == "sum" and 2 * e == -1]
    for one, other in combinations(lengths, 2):
        if size_of(bound(one)) == size_of(bound(other)):
            i, mask, square = opened(one, free(other.term))
            inner = _root(square) * _root(renamed(other.args[2], {bound(other): i.term}))
            dot = over("sum", i, ONE, inner)
            rest = term * (one.term * other.term) ** -powers[one] / (dot if dot is not ZERO else ONE)
            if mask is other.args[1] is ONE and inner is not ZERO and rest.size < term.size - one.size - other.size:
                yield times(setting, range_of(setting, rest), Range(-ONE, ONE, True, True))
    below = [a for a, e in powers.items() if e == -1 and not setting.is_constant(a.term)]
    if len(below) == 1 and term.terms[0][1] == 1 and any(a.head == "sum" for a in leaves(term)):
        whole, part = below[0].term, term * below[0].term
        for k in (2, 1) if is_nonnegative(setting, whole) else ():
            if is_nonnegative(setting, whole - k * part):
                yield Range(hi=ONE / k, hi_closed=True)
                return


def _root(square: Term) -> Term:
    """The u in u^2, or else 0."""
    match square.terms:
        case ((((atom, 2),), coefficient),) if coefficient == 1:
            return atom.term
    return ZERO


def tightened(setting: Setting, term: Term, span: Range) -> Range:
    """The range, with 0 for its lower end if the term is never negative, as in a divergence."""
    if setting.region.order(span.lo, ZERO) in (0, 1) or is_linear(term, term.symbols - setting.constants):
        return span
    return meet(setting, [span, intervals.NONNEGATIVE]) if _never_negative(setting, term) else span


def is_nonnegative(setting: Setting, term: Term) -> bool:
    """Sums over one axis are taken as one, so that sum(p) - sum(p*y) is seen to be."""
    merged: dict[tuple[Atom, Term], Term] = {}
    rest = ZERO
    for part in term.summands():
        scale, factor = split(part, lambda atom: atom.head == "sum")
        if factor.atom and setting.is_constant(scale):
            i, mask, body = opened(factor.atom, free(term))
            merged[i, mask] = merged.get((i, mask), ZERO) + distribute(scale, body)
        else:
            rest += part
    return all(
        setting.region.order(range_of(setting, part).lo, ZERO) in (0, 1) or _never_negative(setting, part)
        for part in (rest, *merged.values())
    )


@remembered
def _never_negative(setting: Setting, term: Term) -> bool:
    if not 0 < len(setting.varying(term)) <= _MOST_SIGNED or term.size > 60:
        return False
    function, spans = as_symbols(setting, term)
    node = scalar_node(function)

    def check(cell: Region) -> None:
        with suppress(Undefined):
            if cell.sign(Evaluator(cell).term(node)) < 0:
                raise Undecided("it may be negative")

    try:
        return bool(setting.throughout(spans, check))
    except Undecided:
        return False
