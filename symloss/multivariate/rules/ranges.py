"""An interval that holds every value of a term, for all data and sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import combinations
from typing import TypeVar

from symloss.algebra.balls import accurate, exact, simplest_between
from symloss.algebra.budget import Undecided, spend
from symloss.algebra.functions import FUNCTIONS, call
from symloss.algebra.terms import (
    HALF,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    as_term,
    distribute,
    exp,
    log,
    symbol,
)
from symloss.multivariate.indexed import (
    CONDITIONS,
    KINKED,
    bound,
    free,
    is_leaf,
    leaves,
    name_of,
    opened,
    over,
    renamed,
    size_of,
    split,
    with_leaves,
)
from symloss.multivariate.lines import T
from symloss.multivariate.problem import Range
from symloss.multivariate.rules import intervals
from symloss.multivariate.rules.intervals import (
    UNIT,
    End,
    between,
    end,
    hull,
    meet,
    plus,
    point,
    times,
)
from symloss.multivariate.rules.orders import by_orders
from symloss.multivariate.rules.steps import Step, clusters, steps
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.properties.bounds import greatest, highest
from symloss.prove.region import Span, Split
from symloss.prove.zeros import period

R = TypeVar("R")
_LARGEST_HELD = 60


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
        return meet(
            setting,
            [*found, reduce(plus, (range_of(setting, part) for part in clusters(term, moving)))],
        )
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
    function = with_leaves(term, {atom: name.term for atom, name in names.items()})
    return function, {names[atom]: range_of(setting, atom.term) for atom in found}


def over_data(
    setting: Setting, outer: Term, span: Range, measure: Callable[[Curve], Term], side: int
) -> Term:
    """A bound, for all values of its other leaves, on some number that a function of `T` has."""
    function, others = as_symbols(setting, outer)

    def bound_on(curve: Curve) -> End:
        value = measure(curve)
        if value.is_infinite or any(atom.head == "root" for atom in value.all_atoms()):
            return (value, False) if value.is_infinite else _outwards((value, True), side)
        held = {x.name: Range(*curve.region.bounds[x]) for x in others if x in curve.region.bounds}
        if not all(setting.is_constant(e) for each in held.values() for e in each[:2]):  # type: ignore[arg-type]
            raise Undecided("a bound depends on the data")
        inner = setting.with_ranges(held)
        return end(range_of(inner, value), side)

    found = setting.ask(function, span, bound_on, others)
    return intervals.outermost(setting, found, side)[0] if found else side * OO


@remembered
def image(setting: Setting, function: Term, span: Range, side: int) -> End:
    """The exact supremum or infimum of a function of `T` on a range, and whether it is taken."""

    def extreme(curve: Curve) -> End:
        value, closed = _extreme(curve, side)
        rivals = (side * value).atom
        if rivals and rivals.head == "max" and rivals.symbols:
            return side * curve.region.sorted(rivals.args)[-1], closed
        return value, closed

    (value, closed), *others = found = setting.ask(
        function, one_period(setting, function, span), extreme
    )
    if any(other is not value for other, _ in others):
        raise Undecided("a bound changes its form with the sizes")
    return value, any(closed for _, closed in found)


def one_period(setting: Setting, function: Term, span: Range) -> Range:
    """A wave does all that it does in its first period, and later turns may be too many to list."""
    atoms = function.all_atoms()
    if (
        span.lo.is_infinite
        or any(atom.head in KINKED for atom in atoms)
        or not any(a.head in ("sin", "cos") for a in atoms)
    ):
        return span
    length = period(function, Span(T, span.lo, span.hi, setting.region))
    if length is None or setting.compare(span.lo + length, span.hi) >= 0:
        return span
    return span._replace(hi=span.lo + length, hi_closed=True)


def _extreme(curve: Curve, side: int) -> End:
    if any(side in piece.escapes(way) for piece in curve.pieces for way in (-1, 1)):
        return side * OO, False
    peaks = highest(curve, 0, (side,))
    return side * greatest(peaks), any(peak.attained for peak in peaks)


def _outwards(bound: End, side: int) -> End:
    """A number with no closed form is rounded away from the range."""
    if all(atom.head not in ("root", "max") for atom in bound[0].all_atoms()):
        return bound
    if bound[0].symbols:
        raise Undecided("a bound has no closed form")
    value = exact(accurate(bound[0]))
    return as_term(
        simplest_between(*sorted(value + side * abs(value) / k for k in (1000, 10_000)))
    ), False


def _by_step(setting: Setting, found: tuple[Step, ...]) -> Range | None:
    for widen in (False, True):
        for outer, inner in reversed(found) if widen else found:
            span = range_of(setting, inner)
            span = intervals.widened(setting, span) if widen else span
            try:
                return between(*(_outwards(image(setting, outer, span, s), s) for s in (-1, 1)))
            except Undecided as obstacle:
                if isinstance(obstacle, Split) and not setting.is_rough:
                    raise
    return None


def _of_leaf(setting: Setting, atom: Atom) -> Range:
    if atom.head in ("symbol", "entry"):
        return setting.ranges.get(name_of(atom), Range())
    if atom.head in CONDITIONS:
        return UNIT
    return _of_reduction(setting, atom.head, bound(atom), *atom.args[1:])


def _of_reduction(setting: Setting, head: str, i: Atom, mask: Term, body: Term) -> Range:
    size, count = symbol(size_of(i)).term, over("sum", i, mask, ONE)
    known = setting.is_constant(count)
    if head == "sum":
        counts = point(count) if known else Range(ZERO, size, True, True)
        return times(setting, counts, close_range(setting, body))
    if head == "logsumexp":
        logs = point(log(count)) if known else Range(ZERO, log(size), True, True)
        return plus(range_of(setting, body), logs)
    return range_of(setting, body)


def _of_product(setting: Setting, term: Term) -> Range:
    scale, rest = split(term, lambda atom: not setting.is_constant(atom.term))
    if scale is not ONE:
        return times(setting, point(scale), range_of(setting, rest))
    others, exponentials = split(term, lambda atom: atom.head == "exp")
    factors = [exponentials, *(atom.term**e for atom, e in others.terms[0][0])]
    if term not in factors:
        return reduce(partial(times, setting), (range_of(setting, f) for f in factors))
    if not term.atom:
        return (
            intervals.NONNEGATIVE if others is ONE or term.terms[0][0][0][1] % 2 != 1 else Range()
        )
    head, args = term.atom.head, term.atom.args
    if head in FUNCTIONS and len(args) == 1:
        return _by_step(setting, (Step(call(head, T.term), args[0]),)) or Range()
    if head == "piecewise":
        return hull(setting, [range_of(setting, branch) for branch in args[::2]])
    if head in ("max", "min"):
        side, spans = 1 if head == "max" else -1, [range_of(setting, arg) for arg in args]
        near = intervals.innermost(setting, [end(span, -side) for span in spans], -side)
        return between(*(near, end(hull(setting, spans), side))[::side])
    return UNIT if head in CONDITIONS else intervals.NONNEGATIVE if head == "abs" else Range()


def _by_relation(setting: Setting, term: Term) -> Iterator[Range]:
    """A logsumexp is above each of its operands, and no operand is beyond a max or a min."""
    entries = (atom for atom in term.all_atoms() if atom.head == "entry")
    subscripts = {s for atom in entries for s in atom.args[1:] if free(s) <= free(term)}
    choices = [atom for atom in term.atoms() if atom.head in ("logsumexp", "amax", "amin")]
    for part in term.summands():
        scale, rest = split(part, lambda atom: not setting.is_constant(atom.term))
        if rest.atom and rest.atom.head == "log" and scale.rational and len(term.terms) > 1:
            if any(
                atom.head == "exp" for atom in rest.atom.arg.atoms()
            ):  # A logsumexp, written out.
                inside = distribute(rest.atom.arg, exp((term - part) / scale))
                if inside.terms[0][0] == ():
                    yield times(setting, point(scale), range_of(setting, Atom("log", inside).term))
        if (atom := rest.atom) not in choices or not atom:
            continue
        for at in sorted(subscripts, key=lambda subscript: subscript.key):
            if any(size_of(i) != size_of(bound(atom)) for i in free(at)):
                continue
            mask, operand = (renamed(arg, {bound(atom): at}) for arg in atom.args[1:])
            others = term - distribute(scale, atom.term - operand)
            if (
                mask is ONE
                and set(leaves(operand)) <= set(leaves(term))
                and others.size < term.size - part.size
            ):
                gap = Range(ZERO, OO, atom.head != "logsumexp")
                signed = times(setting, point(-scale if atom.head == "amin" else scale), gap)
                yield plus(signed, range_of(setting, others))
                return
        if len(choices) == 2 and (scale.rational or 0) > 0:  # The other may bound each operand.
            i, mask, body = opened(atom, free(term))
            inside = _of_reduction(setting, atom.head, i, mask, body + (term - part) / scale)
            yield times(setting, point(scale), inside)


def _of_ratio(setting: Setting, term: Term) -> Iterator[Range]:
    """Bounds on a quotient that its parts do not show: of a part over a whole, and of a cosine."""
    powers = dict(term.terms[0][0])
    lengths = [a for a, e in powers.items() if a.head == "sum" and 2 * e == -1]
    for one, other in combinations(lengths, 2):
        if size_of(bound(one)) == size_of(bound(other)):
            i, mask, square = opened(one, free(other.term))
            inner = _root(square) * _root(renamed(other.args[2], {bound(other): i.term}))
            dot = over("sum", i, ONE, inner)
            rest = term * one.term**HALF * other.term**HALF / (dot if dot is not ZERO else ONE)
            if (
                mask is other.args[1] is ONE
                and inner is not ZERO
                and rest.size < term.size - one.size - other.size
            ):
                yield times(setting, range_of(setting, rest), Range(-ONE, ONE, True, True))
    below = [a for a, e in powers.items() if e == -1 and not setting.is_constant(a.term)]
    if len(below) != 1:
        return
    whole, above = below[0].term, term * below[0].term
    for part in whole.summands() if len(above.terms) == 1 else ():
        shared = [(a, e) for a, e in part.terms[0][0] if not setting.is_constant(a.term)]
        if shared and all(powers.get(a, 0) / e >= 1 for a, e in shared):
            if is_nonnegative(setting, part) and is_nonnegative(setting, whole - part):
                yield times(setting, range_of(setting, above / part), UNIT)
                return
    if any(atom.head == "sum" for atom in leaves(term)) and is_nonnegative(setting, whole):
        k = next((k for k in (2, 1) if is_nonnegative(setting, whole - k * above)), None)
        yield Range(hi=ONE / k, hi_closed=True) if k else Range()


def _root(square: Term) -> Term:
    """The u in u^2, or else 0."""
    match square.terms:
        case ((((atom, 2),), coefficient),) if coefficient == 1:
            return atom.term
    return ZERO


@remembered
def close_range(setting: Setting, term: Term) -> Range:
    """With more work where two leaves recur, as in a divergence: one is held while the other moves."""
    span, found = range_of(setting, term), setting.varying(term)
    uses = sum(not setting.is_constant(part) for part in _ends(term))
    if (
        len(found) != 2
        or uses < 3
        or term.size > _LARGEST_HELD
        or steps(term, term.symbols - setting.constants)
    ):
        return span
    x = min(found, key=lambda atom: setting.moving().isdisjoint(atom.symbols))
    function, ends = with_leaves(term, {x: T.term}), []
    for side in (-1, 1):
        try:
            measure = partial(lambda way, curve: _extreme(curve, way)[0], side)
            ends.append(
                (over_data(setting, function, range_of(setting, x.term), measure, side), True)
            )
        except Undecided:
            ends.append((side * OO, False))
    return meet(setting, [span, between(*ends)])


def _ends(term: Term) -> Iterator[Term]:
    """Each leaf, as often as it occurs."""
    for m, _ in term.terms:
        for atom, _ in m:
            yield from (
                [atom.term] if is_leaf(atom) else (e for arg in atom.args for e in _ends(arg))
            )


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
    lows = (close_range(setting, part).lo for part in (rest, *merged.values()))
    return all(setting.region.order(low, ZERO) in (0, 1) for low in lows)
