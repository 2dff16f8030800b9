"""An interval that holds every value of a term, for all data and sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import combinations
from typing import TypeVar

from symloss.algebra.calculus import substitute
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
from symloss.multivariate.proof_context import ProofContext, once_per_context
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
    times,
)
from symloss.multivariate.rules.orderings import by_orderings
from symloss.multivariate.rules.steps import Step, clusters, of_root, steps
from symloss.pieces import Curve
from symloss.prove.region import Split
from symloss.terms import (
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
from symloss.terms.budget import Undecided, optional, spend
from symloss.terms.interval import Interval

R = TypeVar("R")
_LARGEST_HELD = 60
_CHOICES = ("logsumexp", "amax", "amin")


@once_per_context
def range_of(context: ProofContext, term: Term) -> Interval:
    """An interval that holds the term, at every point where it has a value."""
    spend(100)
    if context.is_constant(term):
        return Interval.point(context.resolved(term))
    if term.atom and is_leaf(term.atom):
        return _of_leaf(context, term.atom)
    if cases := means.by_cases(term):
        return _between(context, cases)
    moving = term.symbols - context.constants
    if composed := _by_step(context, steps(term, moving)):
        return composed
    if (ordered := by_orderings(context, term)) != Interval():
        return ordered
    found: list[Interval] = []
    if len(term.terms) == 1:
        found += (*_of_mean(context, term), _of_product(context, term), *_of_ratio(context, term))
        return meet(context, found)
    if extremes := means.by_cauchy_schwarz(term):
        found.append(_between(context, extremes))
    found += (span for part in term.summands() for span in _by_relation(context, term, part))
    found += _of_merged_sums(context, term)
    parts = (range_of(context, part) for part in clusters(term, moving))
    return meet(context, [*found, reduce(plus, parts)])


def with_data(
    context: ProofContext, outer: Term, span: Interval, question: Callable[[Curve], R]
) -> list[R]:
    """Ask about a function of `T`, whose other leaves take every value in their ranges."""
    function, others = as_symbols(context, outer)
    return context.ask(function, span, question, others)


def reaches_end(curve: Curve, span: Interval, side: int) -> bool:
    """Whether the function is defined all the way to one end of the span."""
    wanted = substitute(end(span, side)[0], curve.region.fixed)
    return curve.region.compare(curve.domain.end(side), wanted) == 0


def as_symbols(context: ProofContext, term: Term) -> tuple[Term, dict[Atom, Interval]]:
    """The term with a symbol for each leaf but `T`, and the range of each symbol."""
    found = [atom for atom in context.varying(term) if atom is not T]
    names = {atom: symbol(f"~{k}") for k, atom in enumerate(found)}
    function = with_leaves(term, {atom: name.term for atom, name in names.items()})
    return function, {names[atom]: range_of(context, atom.term) for atom in found}


def over_data(
    context: ProofContext, outer: Term, span: Interval, measure: Callable[[Curve], Term], side: int
) -> Term:
    """A bound, for all values of its other leaves, on some number that a function of `T` has."""
    function, others = as_symbols(context, outer)

    def bound_on(curve: Curve) -> End:
        value = measure(curve)
        if value.is_infinite or any(atom.head == "root" for atom in value.all_atoms()):
            return (value, False) if value.is_infinite else outwards((value, True), side)
        held = {
            x.name: Interval(*curve.region.bounds[x]) for x in others if x in curve.region.bounds
        }
        if not all(context.is_constant(e) for each in held.values() for e in (each.lo, each.hi)):
            raise Undecided("a bound depends on the data")
        return end(range_of(context.with_ranges(held), value), side)

    found = context.ask(function, span, bound_on, others)
    return intervals.outermost(context, found, side)[0] if found else side * OO


def _between(context: ProofContext, terms: list[Term]) -> Interval:
    return hull(context, [range_of(context, term) for term in terms])


def _by_step(context: ProofContext, found: tuple[Step, ...]) -> Interval | None:
    for widen in (False, True):
        for outer, inner in found[::-1] if widen else found:
            span = range_of(context, inner)
            span = intervals.widened(context, span) if widen else span
            is_plain = all(atom.head != "pow" for atom in outer.all_atoms())
            if span[:2] == (ZERO, OO) and is_plain and (T, HALF) in powers_in(outer):
                outer = of_root(outer, 2 * ONE)  # It takes the same values, and has fewer roots.
            try:
                return between(*(outwards(image(context, outer, span, s), s) for s in (-1, 1)))
            except Undecided as obstacle:
                if isinstance(obstacle, Split) and not context.avoids_cases:
                    raise
    return None


def _of_leaf(context: ProofContext, atom: Atom) -> Interval:
    if atom.head in ("symbol", "entry"):
        span = context.ranges.get(name_of(atom), Interval())
        is_open = span.hi is OO and name_of(atom) in context.problem.data
        return (
            meet(context, [span, UNIT])
            if is_open and means.is_distribution(context, atom)
            else span
        )
    if atom.head in CONDITIONS:
        return UNIT
    return _of_reduction(context, atom.head, bound(atom), *atom.args[1:])


def _of_reduction(context: ProofContext, head: str, i: Atom, mask: Term, body: Term) -> Interval:
    size, count = symbol(size_of(i)).term, over("sum", i, mask, ONE)
    known = context.is_constant(count)
    if head == "sum":
        counts = Interval.point(count) if known else Interval(ZERO, size, True, True)
        weighted = _of_weighted_sum(context, i, mask, body)
        return meet(context, [*weighted, times(context, counts, tight_range(context, body))])
    if head == "logsumexp":
        logs = Interval.point(log(count)) if known else Interval(ZERO, log(size), True, True)
        mass = Interval.point(ZERO) if mask is ONE else Interval(hi=ZERO, hi_closed=True)
        found = means.shares(context, i, exp(body))
        spans = (plus(mass, range_of(context, body - log(w))) for w in found if not w.atom)
        return meet(context, [*spans, plus(range_of(context, body), logs)])
    return range_of(context, body)


def _of_weighted_sum(context: ProofContext, i: Atom, mask: Term, body: Term) -> Iterator[Interval]:
    for share in means.shares(context, i, body):
        if mask is ONE:
            yield from means.by_jensen(context, i, share, body / share)
        yield times(
            context, Interval.point(ONE) if mask is ONE else UNIT, range_of(context, body / share)
        )


def _of_mean(context: ProofContext, term: Term) -> Iterator[Interval]:
    """Bounds on a softmax-weighted sum, whose normaliser algebra has moved outside the sum."""
    outside, inside = split(term, lambda atom: atom.head == "sum")
    if inside.atom and any(atom.head == "logsumexp" for atom in leaves(outside)):
        i, mask, body = opened(inside.atom, free(term))
        yield _of_reduction(context, "sum", i, mask, body * outside)


def _of_product(context: ProofContext, term: Term) -> Interval:
    scale, rest = split(term, lambda atom: not context.is_constant(atom.term))
    if scale is not ONE:
        return times(context, range_of(context, scale), range_of(context, rest))
    others = [(atom, e) for atom, e in term.powers if atom.head != "exp"]
    factors = [split(term, lambda atom: atom.head == "exp")[1], *(a.term**e for a, e in others)]
    if term not in factors:
        return reduce(partial(times, context), (range_of(context, f) for f in factors))
    if not term.atom:
        return Interval() if any(e % 2 == 1 for _, e in others) else intervals.NONNEGATIVE
    head, args = term.atom.head, term.atom.args
    if head in FUNCTIONS and len(args) == 1:
        return _by_step(context, (Step(call(head, T.term), args[0]),)) or Interval()
    if head == "piecewise":
        return hull(context, [range_of(context, branch) for branch in args[::2]])
    if head in ("max", "min"):
        side, spans = 1 if head == "max" else -1, [range_of(context, arg) for arg in args]
        near = intervals.innermost(context, [end(span, -side) for span in spans], -side)
        return between(*(near, end(hull(context, spans), side))[::side])
    return UNIT if head in CONDITIONS else intervals.NONNEGATIVE if head == "abs" else Interval()


def _by_relation(context: ProofContext, term: Term, part: Term) -> Iterator[Interval]:
    """Bounds on a sum from what one summand, a logsumexp or a max, has to do with the others."""
    scale, factor = split(part, lambda atom: not context.is_constant(atom.term))
    atom, rest = factor.atom, term - part
    if atom and atom.head == "log" and scale.rational:
        # log(exp(a) + exp(b)) - a is the logarithm of 1 and more.
        if any(inner.head == "exp" for inner in atom.arg.atoms()):
            inside = distribute(atom.arg, exp(rest / scale))
            if inside.constant_part:
                yield times(
                    context, Interval.point(scale), range_of(context, Atom("log", inside).term)
                )
    elif atom and atom.head in _CHOICES:
        for operand in _operands_in(term, atom):
            if (others := rest + distribute(scale, operand)).size < rest.size:
                gap = Interval(ZERO, OO, atom.head != "logsumexp" or atom.args[1] is not ONE)
                signed = times(
                    context, Interval.point(-scale if atom.head == "amin" else scale), gap
                )
                yield plus(signed, range_of(context, others))
                return
        if sum(other.head in _CHOICES for other in rest.atoms()) == 1 and (scale.rational or 0) > 0:
            i, mask, body = opened(atom, free(term))  # The other one may bound each operand.
            span = _of_reduction(context, atom.head, i, mask, body + rest / scale)
            yield times(context, Interval.point(scale), span)


def _operands_in(term: Term, choice: Atom) -> Iterator[Term]:
    """Those operands of a reduction that also stand by themselves in the term."""
    entries, i = (atom for atom in term.all_atoms() if atom.head == "entry"), bound(choice)
    for at in sorted({s for atom in entries for s in atom.args[1:]}, key=lambda s: s.key):
        if all(j in free(term) and size_of(j) == size_of(i) for j in free(at)):
            mask, operand = (renamed(arg, {i: at}) for arg in choice.args[1:])
            if mask is ONE and set(leaves(operand)) <= set(leaves(term)):
                yield operand


def _of_ratio(context: ProofContext, term: Term) -> Iterator[Interval]:
    """Bounds on a quotient that its parts do not show: of a cosine, and of a part over a whole."""
    powers = dict(term.powers)
    lengths = [a for a, e in powers.items() if a.head == "sum" and 2 * e == -1 and a.args[1] is ONE]
    for one, other in combinations(lengths, 2):
        i, _, square = opened(one, free(other.term))
        inner = _root(square) * _root(renamed(other.args[2], {bound(other): i.term}))
        if size_of(i) == size_of(bound(other)) and (dot := over("sum", i, ONE, inner)) is not ZERO:
            rest = term * one.term**HALF * other.term**HALF / dot
            if rest.size < term.size - one.size - other.size:
                yield times(context, range_of(context, rest), Interval(-ONE, ONE, True, True))
    below = [a.term for a, e in powers.items() if e == -1 and not context.is_constant(a.term)]
    if len(below) != 1:
        return
    whole, above = below[0], term * below[0]
    for part in whole.summands():
        shared = [(a, e) for a, e in part.powers if not context.is_constant(a.term)]
        is_product = len(above.terms) == 1 and shared
        divides = is_product and all(powers.get(a, 0) / e >= 1 for a, e in shared)
        if divides and is_nonnegative(context, part) and is_nonnegative(context, whole - part):
            yield times(context, range_of(context, above / part), UNIT)
            return
    if any(atom.head == "sum" for atom in leaves(term)) and is_nonnegative(context, whole):
        k = next((k for k in (2, 1) if is_nonnegative(context, whole - k * above)), None)
        yield Interval(hi=ONE / k, hi_closed=True) if k else Interval()


def _root(square: Term) -> Term:
    """The u in u^2, or else 0."""
    match square.terms:
        case ((((atom, 2),), coefficient),) if coefficient == 1:
            return atom.term
    return ZERO


@once_per_context
def tight_range(context: ProofContext, term: Term) -> Interval:
    """A tighter range for a term such as a divergence, as a function of one of its two leaves."""
    span, found = range_of(context, term), context.varying(term)
    if len(found) != 2 or term.size > _LARGEST_HELD or _uses(term, found) < 3:
        return span
    if steps(term, term.symbols - context.constants):
        return span
    for leaf in found:
        if ends := means.at_ends(term, leaf, *range_of(context, leaf.term)[:2]):
            return meet(context, [span, _between(context, ends)])
    x = min(found, key=lambda atom: context.moving().isdisjoint(atom.symbols))
    function, along = with_leaves(term, {x: T.term}), range_of(context, x.term)

    def outer(side: int) -> End:
        with optional():
            return over_data(context, function, along, lambda c: extreme(c, side)[0], side), True
        return side * OO, False

    return meet(context, [span, between(outer(-1), outer(1))])


def _uses(term: Term, wanted: list[Atom]) -> int:
    atoms = (atom for m, _ in term.terms for atom, _ in m)
    return sum(a in wanted or sum(_uses(arg, wanted) for arg in a.args) for a in atoms)


def is_nonnegative(context: ProofContext, term: Term) -> bool:
    rest, bodies = _sums_merged(context, term)
    lows = (tight_range(context, part).lo for part in (rest, *bodies))
    return all(context.region.order(low, ZERO) in (0, 1) for low in lows)


def _sums_merged(context: ProofContext, term: Term) -> tuple[Term, list[Term]]:
    """What stands outside sums, and one body for each axis: p - p*y for sum(p) - sum(p*y)."""
    bodies: dict[tuple[Atom, Term], Term] = {}
    rest = ZERO
    for part in term.summands():
        scale, factor = split(part, lambda atom: atom.head == "sum")
        if factor.atom and context.is_constant(scale):
            i, mask, body = opened(factor.atom, free(term))
            bodies[i, mask] = bodies.get((i, mask), ZERO) + distribute(scale, body)
        else:
            rest += part
    return rest, list(bodies.values())


def _of_merged_sums(context: ProofContext, term: Term) -> Iterator[Interval]:
    """A lower bound on sums of both signs that together are never negative, as in a union."""
    sums = [part for part in term.summands() if any(atom.head == "sum" for atom in part.atoms())]
    if len({part.leading_sign for part in sums}) == 2:
        rest, _ = _sums_merged(context, term)
        if context.is_constant(rest) and is_nonnegative(context, term - rest):
            yield Interval(context.resolved(rest), OO, True)
