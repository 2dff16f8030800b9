"""Convexity is proved by composition, and refuted on a line."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any, NamedTuple

from flint import arb

from symloss.algebra.balls import precision
from symloss.algebra.calculus import derivative, substitute
from symloss.multivariate.evaluation import BITS, ball, constant, outlying_values
from symloss.multivariate.indexed import CONDITIONS, KINKED
from symloss.multivariate.lines import Line, T
from symloss.multivariate.proof_context import ProofContext, once_per_context, undefined_as_unknown
from symloss.multivariate.properties.distant_bends import DistantBend, distant_bend
from symloss.multivariate.properties.domain import gap_in_domain
from symloss.multivariate.properties.search import (
    MOST_CHECKED,
    Inapplicable,
    along,
    everywhere,
    exactly,
    lines,
    on_first_lines,
    simplified,
    value_on,
)
from symloss.multivariate.rules.curvature import WORDS, Goal, Proof, curved
from symloss.multivariate.rules.quasiconvexity import level_sets_are_convex
from symloss.multivariate.rules.strict_convexity import is_strict
from symloss.pieces import Curve
from symloss.properties import convexity, slopes
from symloss.properties.finding import Finding, listed
from symloss.prove.limits import is_regular
from symloss.prove.region import Split, first_found
from symloss.terms import Term
from symloss.terms.budget import Undecided, allowance, optional

Names = tuple[str, ...] | None  # The variables that move, by default all of them.

_MOST_CLAUSES = 4
_FIRST_LINES = 6  # Those tried before any proof.


class _Test(NamedTuple):
    """Three points refute a property if all their margins are positive."""

    margins: Callable[..., list[Any]]  # Of a, b and c, and then of the values there.
    on_curve: Callable[[Curve], Finding]


_CHORD = _Test(lambda a, b, c, u, v, w: [v * (c - a) - u * (c - b) - w * (b - a)], convexity.convex)
_PEAK = _Test(lambda a, b, c, u, v, w: [v - u, v - w], slopes.quasiconvex)


@once_per_context
def convex(context: ProofContext, names: Names, side: int) -> Finding:
    """In some of the variables, while the others are held. With side -1, concave."""
    how = f"L is {'above' if side > 0 else 'below'} a chord"
    search = _Search(context, side * context.term, names, _CHORD, how)

    def proved() -> Finding | None:
        proof = curved(context, context.term, Goal(context.moving(names), side))
        if proof is None:
            return None
        return gap_in_domain(context, names) or _proved(everywhere(context, names), proof)

    if found := search.against(proved):
        return found
    raise Undecided(f"no rule shows it {WORDS[side]}, and no line was found on which it is not")


def convex_given_assignments(context: ProofContext) -> Finding:
    """With the operand that each min takes held fixed, as k-means holds its assignments."""
    if not any(atom.head == "amin" for atom in context.term.all_atoms()):
        raise Inapplicable("the loss has no minimum over an axis")
    if (proof := curved(context, context.term, Goal(context.moving(), 1, True))) is None:
        raise Undecided("no rule shows it convex")
    scope = f"{everywhere(context)}, with any assignments"
    return gap_in_domain(context, None) or _proved(scope, proof)


def strictly_convex(context: ProofContext) -> Finding:
    if not (found := convex(context, None, 1)).value:
        return found._replace(reason=f"L is not convex: {found.reason}")
    if is_strict(context):
        return Finding(
            True, f"{everywhere(context)}: L is convex, and a summand is strictly so in each entry"
        )

    def looks_straight(line: Line) -> bool:
        return any(m[0].contains(0) for _, m in _margins(context, line, context.term, _CHORD))

    def straight(line: Line) -> Finding | None:
        is_bent = along(context, line, context.term, convexity.strictly_convex).value
        return None if is_bent else Finding(False, f"L is linear on part or all of the line {line}")

    suspects = islice(filter(looks_straight, lines(context)), 2 * MOST_CHECKED)
    if refuted := first_found(partial(straight, line) for line in suspects):
        return refuted
    raise Undecided("L is convex, but no rule shows it strictly so, and no straight line was found")


def quasiconvex(context: ProofContext) -> Finding:
    search = _Search(context, simplified(context), None, _PEAK, "L rises and then falls")

    def from_convexity() -> Finding | None:
        if convex(context, None, 1).value:
            return Finding(True, f"L is convex {everywhere(context)}")
        return gap_in_domain(context, None)

    def proved() -> Finding | None:
        proof = level_sets_are_convex(context)
        if proof is None:
            return None
        return gap_in_domain(context, None) or _proved(everywhere(context), proof)

    if found := search.against(from_convexity, proved):
        return found
    raise Undecided("no rule shows it quasiconvex, and no line was found on which it is not")


def _proved(scope: str, proof: Proof) -> Finding:
    clauses = list(dict.fromkeys(proof)) or ["L is affine"]
    if len(clauses) > _MOST_CLAUSES:
        clauses[_MOST_CLAUSES:] = ["and so on"]
    return Finding(True, f"{scope}: {'; '.join(clauses)}")


def _margins(
    context: ProofContext, line: Line, term: Term, test: _Test
) -> list[tuple[tuple[Term, ...], list[arb]]]:
    """Balls for triples of points on a line: neighbours for a chord, and any three for a peak."""
    values = {t: h for t in line.grid if (h := value_on(context, line, term, t)).is_finite()}
    ts = list(values)
    triples = zip(ts, ts[1:], ts[2:], strict=False) if test is _CHORD else combinations(ts, 3)
    with precision(BITS):
        return [(abc, test.margins(*map(constant, abc), *map(values.get, abc))) for abc in triples]


class _Search:
    """The search for a refuting line. It is found at sample parameters, and proved for all."""

    def __init__(
        self, context: ProofContext, term: Term, names: Names, test: _Test, how: str
    ) -> None:
        self.context, self.term, self.names, self.test, self.how = context, term, names, test, how
        self.lines = lines(context, names)
        self.suspects: list[tuple[Line, tuple[Term, ...]]] = []

    def against(self, *proofs: Callable[[], Finding | None]) -> Finding | None:
        """A refutation is cheaper than a proof that fails, so a few lines are tried first."""
        if found := self._among(islice(self.lines, _FIRST_LINES)):
            return found
        if self.suspects:
            return self._refuted() or first_found(proofs)
        return first_found([*proofs, self._refuted])

    def _refuted(self) -> Finding | None:
        if found := self._among(self.lines) or self._far_away():
            return found
        if not self.suspects:
            return on_first_lines(lines(self.context, self.names), self._by_the_prover)
        for suspect in sorted(self.suspects, key=lambda s: len(s[0].direction))[:MOST_CHECKED]:
            try:
                if found := self._by_the_prover(*suspect):
                    return found
            except Undecided as obstacle:
                if isinstance(obstacle, Split):
                    raise
        return None

    def _far_away(self) -> Finding | None:
        bend = None
        with optional():
            bend = distant_bend(self.context, self.term, self.names, self.test is _PEAK)
        if bend is None:
            return None
        for line in bend.examples(self.context):
            for triple, margins in _margins(self.context, line, self.term, self.test):
                if all(margin > 0 for margin in margins):
                    return self._finding(line, triple)._replace(reason=self._far_reason(bend))
        return Finding(False, self._far_reason(bend))

    def _far_reason(self, bend: DistantBend) -> str:
        moving, line = listed(self.names or self.context.problem.variables), bend.line
        where = f"the line {line}, as {line.letter} -> {'oo' if bend.side > 0 else '-oo'}"
        return f"in {moving}: {self.how} on lines that cross {where}"

    def _among(self, candidates: Iterable[Line]) -> Finding | None:
        for line in candidates:
            margins = _margins(self.context, line, self.term, self.test)
            for triple in islice((t for t, balls in margins if all(x > 0 for x in balls)), 1):
                if self._serves_all(line, triple):
                    return self._finding(line, triple)
                self.suspects.append((line, triple))
            # The prover refutes a sinusoid along one axis more easily than at three points.
            is_easy = self.context.has_sinusoids and any(
                len(s.direction) == 1 for s, _ in self.suspects
            )
            if is_easy or len(self.suspects) >= 2 * MOST_CHECKED:
                break
        return None

    def _by_the_prover(self, line: Line, triple: tuple[Term, ...] = ()) -> Finding | None:
        found = along(
            self.context, line.from_start() if triple else line, self.term, self.test.on_curve
        )
        return None if found.value else self._finding(line, triple or found.witness)

    def _finding(self, line: Line, ts: Iterable[Term | str]) -> Finding:
        values = self.context.described_values
        points = (line.instance.describe(line.at(t)) + values for t in ts if isinstance(t, Term))
        moving = listed(self.names or self.context.problem.variables)
        return Finding(False, f"in {moving}: {self.how} on the line {line}", tuple(points))

    def _serves_all(self, line: Line, triple: tuple[Term, ...]) -> bool:
        context = self.context
        if self.term.symbols.isdisjoint(context.parameters.bounds):
            return True

        def is_positive(margin: Term) -> bool:
            with optional(), allowance(5_000):
                return context.region.sign(margin) > 0
            return False

        with optional(), undefined_as_unknown():
            if self.test is _CHORD and any(map(is_positive, self._bends(line))):
                return True
        if any(self._fails_for(line, triple, side) for side in (-1, 1)):
            return False
        with optional():
            values = [exactly(context, line.instance, self.term, line.at(t)) for t in triple]
            return all(map(is_positive, self.test.margins(*triple, *values)))
        return False

    def _fails_for(self, line: Line, triple: tuple[Term, ...], side: int) -> bool:
        """Whether the points fail to refute it at outlying parameters. That saves a proof."""
        written = line.instance.written_out(self.term)
        outlying = outlying_values(self.context.parameters, side)
        values = [ball(written, line.origin, outlying, (t, line.direction)) for t in triple]
        with precision(BITS):
            return any(margin <= 0 for margin in self.test.margins(*map(constant, triple), *values))

    def _bends(self, line: Line) -> Iterator[Term]:
        """Minus the second derivative, at the first and last points of a line if it has one."""
        function = line.along(self.term)
        if not any(atom.head in (*KINKED, *CONDITIONS) for atom in function.all_atoms()):
            bend = derivative(derivative(function, T), T)
            for t in (line.grid[0], line.grid[-1]):
                if is_regular(function, T, t, self.context.region):
                    yield -substitute(bend, {T: t})
