"""Lines on which a bound on the slope is reached, or on which none holds. Each is a reason."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice, pairwise, product

from flint import arb

from symloss.algebra.balls import precision
from symloss.algebra.factoring import factor
from symloss.multivariate.building import over, replaced
from symloss.multivariate.evaluation import BITS, constant
from symloss.multivariate.indexed import (
    CONDITIONS,
    KINKED,
    entry,
    index,
    is_mask,
    name_of,
    powers_in,
)
from symloss.multivariate.lines import Line, Point, T, line_through
from symloss.multivariate.notation import short_text, text
from symloss.multivariate.proof_context import ProofContext, undefined_as_unknown
from symloss.multivariate.properties.extremes import reach
from symloss.multivariate.properties.search import (
    MOST_CHECKED,
    MOST_LOOKED_AT,
    along,
    lines,
    nearest,
    on_line,
    on_some_line,
    sampled,
    value_on,
)
from symloss.multivariate.rules.gradients import partial_derivative, squared_gradient
from symloss.multivariate.rules.ranges import reaches_end
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.multivariate.rules.steps import depends_on
from symloss.multivariate.samples import Instance
from symloss.pieces import Curve
from symloss.properties import bounds
from symloss.prove.limits import limit
from symloss.prove.region import Span, first_found
from symloss.terms import HALF, ONE, OO, ZERO, Atom, Term, distribute, symbol, total
from symloss.terms.budget import Undecided, optional
from symloss.terms.interval import Interval

_NUDGE = Fraction(1, 2**48)
_STARTS = 4
_MOST_CORNERS = 64
_RATIONAL = ("symbol", "entry", "sum", "group")


def as_steep_as(context: ProofContext, bound: Term) -> str | None:
    """Where the slope reaches or nears the bound, so that no smaller constant holds."""
    every_size = not bound.symbols.isdisjoint(context.sizes)
    # A bound that is not algebraic in the sizes is of two factors that peak at different points.
    if every_size and (
        context.problem.constraints or any(a.head == "exp" for a in bound.all_atoms())
    ):
        return None

    def reaches(line: Line) -> str | None:
        with undefined_as_unknown():
            function = (line.along_every_size if every_size else line.along)(context.term)
            square = _square_at_every_size(line) if every_size else speed(line) ** 2
        slopes = [found.value for found in context.ask(function, line.span, bounds.lipschitz)]
        wanted = distribute(bound**2, square)
        if all(
            isinstance(s, Term) and s is not OO and context.are_equal(s * s, wanted) for s in slopes
        ):
            return f"on the line {line} no smaller bound holds"
        return None

    def score(line: Line) -> Iterator[arb]:
        chords = (line.towards(-1), *pairwise(line.grid), line.towards(1))
        return (_slope(context, line, a, b) / constant(speed(line)) for a, b in chords)

    def on_some(candidates: Iterator[Line]) -> str | None:
        return first_found(partial(reaches, line) for line in candidates)

    plain = partial(on_some, nearest(context, lines(context), score, bound, 0.2))
    if _is_analytic(context):
        return first_found([plain, partial(_by_gradient, context, bound, every_size)])
    return first_found([plain, partial(on_some, _uphill(context, every_size))])


def steeper_with_size(context: ProofContext) -> str | None:
    """For a quotient of sums, whose constant at a given size seldom has a closed form."""
    problem, powers = context.problem, list(powers_in(context.term))
    is_rational = all(a.head in _RATIONAL and e.denominator == 1 for a, e in powers)
    divides = any(exponent < 0 and context.varying(atom.term) for atom, exponent in powers)
    if not is_rational or not divides or problem.constraints or len(problem.sizes) != 1:
        return None
    (size,) = map(symbol, problem.sizes)
    square = squared_gradient(problem, context.term, context.moving())
    for instance in sampled(context)[:1]:
        for point in islice(_corners(instance), _MOST_CORNERS):
            spot = Line(instance, point, {}, Interval())
            with optional(), undefined_as_unknown():
                value = factor(spot.along_every_size(square)).term
                if limit(value, Span(size, ONE, OO, context.parameters), 1) is OO:
                    length = short_text(value**HALF, "unbounded in the size")
                    return (
                        f"no one constant serves all sizes: the gradient's length is {length} "
                        f"at {spot}, with the last entries repeated"
                    )
    return None


def _corners(instance: Instance) -> Iterator[Point]:
    """The points whose entries are all at ends of their ranges. An open end is approached."""
    ranges = instance.problem.ranges
    ends = {
        x: [end for end in (ranges[name].lo, ranges[name].hi) if not end.is_infinite]
        for name, entries in instance.entries.items()
        for x in entries
    }
    return (dict(zip(ends, values, strict=True)) for values in product(*ends.values()))


def steepening(context: ProofContext) -> str | None:
    """A line along which the slope has no bound."""

    def looks_steep(line: Line) -> bool:
        rays = (
            [_slope(context, line, t, t + _NUDGE) for t in line.towards(side)] for side in (1, -1)
        )
        return any(far > 2 * near and far > 1 for near, far in rays)

    def steepens(line: Line) -> str | None:
        found = along(context, line, context.term, bounds.lipschitz)
        return on_line(line, found.reason) if found.value is OO else None

    return on_some_line(context, looks_steep, steepens)


def unbounded_difference(context: ProofContext, names: tuple[str, ...]) -> str | None:
    """A line on which these arrays move, and a fixed step in a variable changes L ever more."""

    def suspects() -> Iterator[tuple[Line, Line, Atom, int]]:
        for line in islice(lines(context, names), MOST_LOOKED_AT):
            for x in (line.instance.entries[name][0] for name in context.problem.variables):
                origin = {**line.origin, x: line.origin[x] + Fraction(1, 8)}
                twin = line_through(line.instance, origin, line.direction)
                if twin and twin.span == line.span and line.instance.allows(origin, context.values):
                    yield from ((line, twin, x, s) for s in (1, -1) if looks_apart(line, twin, s))

    def looks_apart(line: Line, twin: Line, side: int) -> bool:
        near, far = (
            abs(value_on(context, twin, context.term, t) - value_on(context, line, context.term, t))
            for t in line.towards(side)
        )
        return bool(far > 2 * near + 1)

    def differ(line: Line, twin: Line, x: Atom, side: int) -> str | None:
        def has_end(curve: Curve) -> bool:
            return reaches_end(curve, line.span, side)

        def escapes(curve: Curve) -> bool:
            return has_end(curve) and bool(curve.pieces[-1 if side > 0 else 0].escapes(side))

        with undefined_as_unknown():
            one, other = line.along(context.term), twin.along(context.term)
        questions = (other - one, escapes), (one, has_end), (other, has_end)
        if all(context.ask(f, line.span, question) == [True] for f, question in questions):
            return f"on the line {line}, adding 1/8 to {text(x.term)} changes L without bound"
        return None

    return first_found(partial(differ, *each) for each in islice(suspects(), MOST_CHECKED))


def speed(line: Line) -> Term:
    return total(d**2 for d in line.direction.values()) ** HALF


def _is_analytic(context: ProofContext) -> bool:
    heads = {atom.head for atom in context.term.all_atoms() if not is_mask(atom)}
    if not heads.isdisjoint((*KINKED, *CONDITIONS, "amax", "amin")):
        return False
    return regularity(context.interior, context.term, context.moving()) == Regularity()


def _by_gradient(context: ProofContext, bound: Term, every_size: bool) -> str | None:
    """Where the gradient's length reaches the bound, as the variables and the data both move."""
    problem = context.problem
    if any(depends_on(rule, context.moving()) for rule in problem.constraints):
        return None  # The gradient may point out of the domain.
    square = squared_gradient(problem, context.term, context.moving())
    candidates = lines(context, tuple(problem.shapes), largest=every_size)
    where = reach(context, square, bound**2, 1, candidates)
    return where and f"as the gradient's length {where}"


def _uphill(context: ProofContext, every_size: bool) -> Iterator[Line]:
    """Lines along the gradient, from simple points and from mixtures of them."""
    for instance in sampled(context)[:1]:
        starts = list(islice(instance.points(context.values), _STARTS))
        if not starts:
            return
        place = {name: k % len(starts) for k, name in enumerate(context.problem.shapes)}
        mixed = {x: starts[place[name_of(x)]][x] for x in starts[0]}
        if instance.allows(mixed, context.values):
            starts.append(mixed)
        for origin in starts:
            direction = _gradient_at(context, instance, origin, every_size)
            if direction and (line := line_through(instance, origin, direction)):
                yield line


def _gradient_at(
    context: ProofContext, instance: Instance, origin: Point, every_size: bool
) -> Point:
    """The gradient, scaled so that its entries are rational. Empty if they cannot be."""
    spot = Line(instance, origin, {}, Interval())
    value = spot.along_every_size if every_size else spot.along
    entries = (x for name in context.problem.variables for x in instance.entries[name])
    with optional(), undefined_as_unknown():
        slopes = {x: value(partial_derivative(context.term, x)) for x in entries}
        unit = min((s for s in slopes.values() if s is not ZERO), key=lambda s: s.size, default=ONE)
        found = {x: slope / unit for x, slope in slopes.items() if slope is not ZERO}
        if all(set(d.all_atoms()) <= set(context.sizes) for d in found.values()):
            return found
    return {}


def _slope(context: ProofContext, line: Line, a: Term, b: Term) -> arb:
    before, after = (value_on(context, line, context.term, t) for t in (a, b))
    with precision(BITS):
        return abs((after - before) / (constant(b) - constant(a)))


def _square_at_every_size(line: Line) -> Term:
    """The squared length of its direction, where the last entry along each axis is repeated."""
    problem, squares = line.instance.problem, []
    for name in problem.variables:
        axes: list[Atom] = []
        for size in problem.shapes[name]:
            if isinstance(size, int):
                raise Undecided("an axis of fixed length is beside one of any length")
            axes.append(index(size, axes))
        square = entry(name, *(i.term for i in axes)) ** 2
        for i in axes:
            square = over("sum", i, ONE, square)
        squares.append(square)
    from_zero = replace(line, origin=dict.fromkeys(line.origin, ZERO))
    return replaced(from_zero.along_every_size(total(squares)), {T: ONE}.get)
