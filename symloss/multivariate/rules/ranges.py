"""An interval that holds every value of a term, for all data and sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import combinations
from typing import TypeVar

from symloss.algebra.budget import Undecided, spend
from symloss.algebra.calculus import substitute
from symloss.algebra.terms import (
    HALF,
    ONE,
    OO,
    ZERO,
    Atom,
    Term,
    distribute,
    exp,
    log,
    symbol,
)
from symloss.functions import FUNCTIONS, call
from symloss.multivariate.building import opened, over, renamed, with_leaves
from symloss.multivariate.indexed import (
    CONDITIONS,
    bound,
    free,
    is_leaf,
    leaves,
    name_of,
    powers_in,
    size_of,
    split,
)
from symloss.multivariate.lines import T
from symloss.multivariate.problem import Range
from symloss.multivariate.rules import intervals, means
from symloss.multivariate.rules.images import extreme, image, outwards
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
from symloss.multivariate.rules.steps import Step, clusters, of_root, steps
from symloss.multivariate.setting import Setting, remembered
from symloss.pieces import Curve
from symloss.prove.region import Split

R = TypeVar("R")
_LARGEST_HELD = 60
_CHOICES = ("logsumexp", "amax", "amin")


@remembered
def range_of(setting: Setting, term: Term) -> Range:
    """Points where the term has no value are left out."""
    spend(100)
    if setting.is_constant(term):
        return point(setting.resolved(term))
    if term.atom and is_leaf(term.atom):
        return _of_leaf(setting, term.atom)
    if cases := means.by_cases(term):
        return _between(setting, cases)
    moving = term.symbols - setting.constants
    if composed := _by_step(setting, steps(term, moving)):
        return composed
    if (ordered := by_orders(setting, term)) != Range():
        return ordered
    found: list[Range] = []
    if len(term.terms) == 1:
        found += (*_of_mean(setting, term), _of_product(setting, term), *_of_ratio(setting, term))
        return meet(setting, found)
    if extremes := means.by_cauchy_schwarz(term):
        found.append(_between(setting, extremes))
    found += (span for part in term.summands() for span in _by_relation(setting, term, part))
    parts = (range_of(setting, part) for part in clusters(term, moving))
    return meet(setting, [*found, reduce(plus, parts)])


def with_data(
    setting: Setting, outer: Term, span: Range, question: Callable[[Curve], R]
) -> list[R]:
    """Ask about a function of `T`, whose other leaves take every value in their ranges."""
    function, others = as_symbols(setting, outer)
    return setting.ask(function, span, question, others)


def reaches_end(curve: Curve, span: Range, side: int) -> bool:
    """Whether it has values up to that end. If not, its domain cuts a hole out of a convex set."""
    wanted = substitute(end(span, side)[0], curve.region.fixed)
    return curve.region.compare(curve.domain.end(side), wanted) == 0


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
            return (value, False) if value.is_infinite else outwards((value, True), side)
        held = {x.name: Range(*curve.region.bounds[x]) for x in others if x in curve.region.bounds}
        if not all(setting.is_constant(e) for each in held.values() for e in (each.lo, each.hi)):
            raise Undecided("a bound depends on the data")
        return end(range_of(setting.with_ranges(held), value), side)

    found = setting.ask(function, span, bound_on, others)
    return intervals.outermost(setting, found, side)[0] if found else side * OO


def _between(setting: Setting, terms: list[Term]) -> Range:
    return hull(setting, [range_of(setting, term) for term in terms])


def _by_step(setting: Setting, found: tuple[Step, ...]) -> Range | None:
    for widen in (False, True):
        for outer, inner in reversed(found) if widen else found:
            span = range_of(setting, inner)
            span = intervals.widened(setting, span) if widen else span
            is_plain = all(atom.head != "pow" for atom in outer.all_atoms())
            if span[:2] == (ZERO, OO) and is_plain and (T, HALF) in powers_in(outer):
                outer = of_root(outer, 2 * ONE)  # It takes the same values, and has fewer roots.
            try:
                return between(*(outwards(image(setting, outer, span, s), s) for s in (-1, 1)))
            except Undecided as obstacle:
                if isinstance(obstacle, Split) and not setting.is_rough:
                    raise
    return None


def _of_leaf(setting: Setting, atom: Atom) -> Range:
    if atom.head in ("symbol", "entry"):
        span = setting.ranges.get(name_of(atom), Range())
        is_open = span.hi is OO and name_of(atom) in setting.problem.data
        return (
            meet(setting, [span, UNIT])
            if is_open and means.is_distribution(setting, atom)
            else span
        )
    if atom.head in CONDITIONS:
        return UNIT
    return _of_reduction(setting, atom.head, bound(atom), *atom.args[1:])


def _of_reduction(setting: Setting, head: str, i: Atom, mask: Term, body: Term) -> Range:
    size, count = symbol(size_of(i)).term, over("sum", i, mask, ONE)
    known = setting.is_constant(count)
    if head == "sum":
        counts = point(count) if known else Range(ZERO, size, True, True)
        weighted = _of_weighted_sum(setting, i, mask, body)
        return meet(setting, [*weighted, times(setting, counts, close_range(setting, body))])
    if head == "logsumexp":
        logs = point(log(count)) if known else Range(ZERO, log(size), True, True)
        mass = point(ZERO) if mask is ONE else Range(hi=ZERO, hi_closed=True)
        found = means.shares(setting, i, exp(body))
        spans = (plus(mass, range_of(setting, body - log(w))) for w in found if not w.atom)
        return meet(setting, [*spans, plus(range_of(setting, body), logs)])
    return range_of(setting, body)


def _of_weighted_sum(setting: Setting, i: Atom, mask: Term, body: Term) -> Iterator[Range]:
    for share in means.shares(setting, i, body):
        if mask is ONE:
            yield from means.by_jensen(setting, i, share, body / share)
        yield times(setting, point(ONE) if mask is ONE else UNIT, range_of(setting, body / share))


def _of_mean(setting: Setting, term: Term) -> Iterator[Range]:
    """A softmax's normaliser stands outside the sum that it weighs, and is put back."""
    outside, inside = split(term, lambda atom: atom.head == "sum")
    if inside.atom and any(atom.head == "logsumexp" for atom in leaves(outside)):
        i, mask, body = opened(inside.atom, free(term))
        yield _of_reduction(setting, "sum", i, mask, body * outside)


def _of_product(setting: Setting, term: Term) -> Range:
    scale, rest = split(term, lambda atom: not setting.is_constant(atom.term))
    if scale is not ONE:
        return times(setting, range_of(setting, scale), range_of(setting, rest))
    others = [(atom, e) for atom, e in term.terms[0][0] if atom.head != "exp"]
    factors = [split(term, lambda atom: atom.head == "exp")[1], *(a.term**e for a, e in others)]
    if term not in factors:
        return reduce(partial(times, setting), (range_of(setting, f) for f in factors))
    if not term.atom:
        return Range() if any(e % 2 == 1 for _, e in others) else intervals.NONNEGATIVE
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


def _by_relation(setting: Setting, term: Term, part: Term) -> Iterator[Range]:
    """Bounds on a sum from what one summand, a logsumexp or a max, has to do with the others."""
    scale, factor = split(part, lambda atom: not setting.is_constant(atom.term))
    atom, rest = factor.atom, term - part
    if atom and atom.head == "log" and scale.rational:
        # log(exp(a) + exp(b)) - a is the logarithm of 1 and more.
        if any(inner.head == "exp" for inner in atom.arg.atoms()):
            inside = distribute(atom.arg, exp(rest / scale))
            if inside.terms[0][0] == ():
                yield times(setting, point(scale), range_of(setting, Atom("log", inside).term))
    elif atom and atom.head in _CHOICES:
        for operand in _operands_in(term, atom):
            if (others := rest + distribute(scale, operand)).size < rest.size:
                gap = Range(ZERO, OO, atom.head != "logsumexp" or atom.args[1] is not ONE)
                signed = times(setting, point(-scale if atom.head == "amin" else scale), gap)
                yield plus(signed, range_of(setting, others))
                return
        if sum(other.head in _CHOICES for other in rest.atoms()) == 1 and (scale.rational or 0) > 0:
            i, mask, body = opened(atom, free(term))  # The other one may bound each operand.
            span = _of_reduction(setting, atom.head, i, mask, body + rest / scale)
            yield times(setting, point(scale), span)


def _operands_in(term: Term, choice: Atom) -> Iterator[Term]:
    """Those operands of a reduction that also stand by themselves in the term."""
    entries, i = (atom for atom in term.all_atoms() if atom.head == "entry"), bound(choice)
    for at in sorted({s for atom in entries for s in atom.args[1:]}, key=lambda s: s.key):
        if all(j in free(term) and size_of(j) == size_of(i) for j in free(at)):
            mask, operand = (renamed(arg, {i: at}) for arg in choice.args[1:])
            if mask is ONE and set(leaves(operand)) <= set(leaves(term)):
                yield operand


def _of_ratio(setting: Setting, term: Term) -> Iterator[Range]:
    """Bounds on a quotient that its parts do not show: of a cosine, and of a part over a whole."""
    powers = dict(term.terms[0][0])
    lengths = [a for a, e in powers.items() if a.head == "sum" and 2 * e == -1 and a.args[1] is ONE]
    for one, other in combinations(lengths, 2):
        i, _, square = opened(one, free(other.term))
        inner = _root(square) * _root(renamed(other.args[2], {bound(other): i.term}))
        if size_of(i) == size_of(bound(other)) and (dot := over("sum", i, ONE, inner)) is not ZERO:
            rest = term * one.term**HALF * other.term**HALF / dot
            if rest.size < term.size - one.size - other.size:
                yield times(setting, range_of(setting, rest), Range(-ONE, ONE, True, True))
    below = [a.term for a, e in powers.items() if e == -1 and not setting.is_constant(a.term)]
    if len(below) != 1:
        return
    whole, above = below[0], term * below[0]
    for part in whole.summands() if len(above.terms) == 1 else ():
        shared = [(a, e) for a, e in part.terms[0][0] if not setting.is_constant(a.term)]
        divides = shared and all(powers.get(a, 0) / e >= 1 for a, e in shared)
        if divides and is_nonnegative(setting, part) and is_nonnegative(setting, whole - part):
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
    """With more work where two leaves recur, as in a divergence: one is held, and one moves."""
    span, found = range_of(setting, term), setting.varying(term)
    if len(found) != 2 or term.size > _LARGEST_HELD or _uses(term, found) < 3:
        return span
    if steps(term, term.symbols - setting.constants):
        return span
    for leaf in found:
        if ends := means.at_ends(term, leaf, *range_of(setting, leaf.term)[:2]):
            return meet(setting, [span, _between(setting, ends)])
    x = min(found, key=lambda atom: setting.moving().isdisjoint(atom.symbols))
    function, along = with_leaves(term, {x: T.term}), range_of(setting, x.term)

    def outer(side: int) -> End:
        with suppress(Undecided):
            return over_data(setting, function, along, lambda c: extreme(c, side)[0], side), True
        return side * OO, False

    return meet(setting, [span, between(outer(-1), outer(1))])


def _uses(term: Term, wanted: list[Atom]) -> int:
    atoms = (atom for m, _ in term.terms for atom, _ in m)
    return sum(a in wanted or sum(_uses(arg, wanted) for arg in a.args) for a in atoms)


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
