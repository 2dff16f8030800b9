"""Downward bends that lie ever farther out as a parameter shrinks, as those of the z-loss do.

No one point refutes convexity for all the parameters then. The sign of a second derivative at the
end of a line does.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice, permutations, takewhile
from typing import NamedTuple

from flint import fmpq

from symloss.algebra.balls import exact
from symloss.algebra.calculus import derivative, substitute
from symloss.multivariate.evaluation import ball
from symloss.multivariate.indexed import CONDITIONS, KINKED
from symloss.multivariate.lines import Line, T, line_through
from symloss.multivariate.proof_context import ProofContext, undefined_as_unknown
from symloss.multivariate.properties.search import lines
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.prove.limits import side_sign
from symloss.prove.region import Span, first_found
from symloss.terms import ZERO, Term, as_term, symbol

_ACROSS = symbol("~across")
_MOST_DIRECTIONS = 4
_LARGEST = 150  # The size of a term whose second derivatives are worth taking.
_FARTHEST = 60  # A witness is sought up to 2 to this power.


class DistantBend(NamedTuple):
    """Towards one end of a line, the term bends down in the direction `across + drift*line`."""

    line: Line
    side: int
    across: Line
    drift: Term  # A function of `T`, as is the next.
    bend: Term

    def examples(self, context: ProofContext) -> Iterator[Line]:
        """Lines in that direction through points where it does, for the sample parameters."""
        along, across = self.line.direction, self.across.direction
        for t in (as_term(self.side * 2**k) for k in range(_FARTHEST)):
            bend, drift = (ball(f, {T: t}, context.values) for f in (self.bend, self.drift))
            if bend < 0 and drift.is_finite():
                rounded = as_term(fmpq((exact(drift) * 2**20).floor(), 2**20))
                steps = {
                    x: across.get(x, ZERO) + rounded * along.get(x, ZERO) for x in (*along, *across)
                }
                moving = {x: step for x, step in steps.items() if step is not ZERO}
                if line := line_through(self.line.instance, self.line.at(t), moving):
                    yield line


def distant_bend(
    context: ProofContext, term: Term, names: tuple[str, ...] | None, where_level: bool
) -> DistantBend | None:
    """One that refutes convexity or, in a direction where the term is level, quasiconvexity."""
    heads = {atom.head for atom in term.all_atoms() if not atom.name}
    if context.problem.constraints or not heads.isdisjoint((*KINKED, *CONDITIONS)):
        return None
    candidates = list(islice(lines(context, names, interior=True), _MOST_DIRECTIONS))
    crossing = list(takewhile(lambda line: line.origin == candidates[0].origin, candidates))

    def suspects() -> Iterator[DistantBend]:
        for line, across in permutations(crossing, 2):
            sides = [s for s, end in ((-1, line.span.lo), (1, line.span.hi)) if end.is_infinite]
            if sides and (found := _second_derivative(term, line, across, where_level)):
                for side in sides:
                    if ball(found[1], {T: line.towards(side)[1]}, context.values) < 0:
                        yield DistantBend(line, side, across, *found)

    def confirmed(suspect: DistantBend) -> DistantBend | None:
        if regularity(context.interior, term, context.moving(names)) != Regularity():
            return None
        span = Span(T, suspect.line.span.lo, suspect.line.span.hi, context.parameters)
        return suspect if side_sign(suspect.bend, span, suspect.side) < 0 else None

    return first_found(partial(confirmed, suspect) for suspect in islice(suspects(), 2))


def _second_derivative(
    term: Term, line: Line, across: Line, where_level: bool
) -> tuple[Term, Term] | None:
    """The drift, and the second derivative in that direction, at each point of the line."""
    plane = dict(line.at(T.term))
    for x, step in across.direction.items():
        plane[x] += _ACROSS.term * step
    with undefined_as_unknown():
        function = line.instance.at(term, plane)
    if function.size > _LARGEST or not {T, _ACROSS} <= function.symbols:
        return None
    f_t, f_u = derivative(function, T), derivative(function, _ACROSS)
    drift = -f_u / f_t if where_level else ZERO
    bend = derivative(f_u, _ACROSS) + 2 * drift * derivative(f_u, T) + drift**2 * derivative(f_t, T)
    return substitute(drift, {_ACROSS: ZERO}), substitute(bend, {_ACROSS: ZERO})
