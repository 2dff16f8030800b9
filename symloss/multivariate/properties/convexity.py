"""Convexity is proved by composition, and refuted on a line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import NamedTuple, TypeVar

from flint import arb

from symloss.algebra.balls import precision
from symloss.algebra.budget import Undecided, allowance
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.terms import ONE, Atom, Term
from symloss.multivariate.evaluation import BITS, constant
from symloss.multivariate.indexed import CONDITIONS, KINKED, bound, leaves, name_of, split
from symloss.multivariate.properties.search import (
    Inapplicable,
    along,
    blindly,
    everywhere,
    exactly,
    first,
    grid,
    height,
    lines,
    shown,
    simplified,
)
from symloss.multivariate.rules.curvature import WORDS, Goal, curved, is_affine, principal_minors
from symloss.multivariate.rules.intervals import has_sign
from symloss.multivariate.rules.ranges import range_of, with_data
from symloss.multivariate.rules.steps import Moving, moves, moving_leaves, steps
from symloss.multivariate.samples import Line, T
from symloss.multivariate.setting import Setting, failing_softly, remembered
from symloss.pieces import Curve
from symloss.properties import convexity, slopes
from symloss.properties.finding import Finding, listed
from symloss.prove.limits import is_regular
from symloss.prove.region import first_found

N = TypeVar("N", arb, Term)
Triple = tuple[Term, Term, Term]

_MOST_CLAUSES = 4
_MOST_LINES = 4  # To hand to the engine, which is slow beside a ball.


class _Test(NamedTuple):
    """Three points refute a property if all their margins are positive."""

    margins: Callable[..., list[N]]  # Of a, b and c, and then of the values there.
    on_curve: Callable[[Curve], Finding]


_CHORD = _Test(lambda a, b, c, u, v, w: [v * (c - a) - u * (c - b) - w * (b - a)], convexity.convex)
_PEAK = _Test(lambda a, b, c, u, v, w: [v - u, v - w], slopes.quasiconvex)


@remembered
def convex(setting: Setting, names: tuple[str, ...] | None = None, side: int = 1) -> Finding:
    """In some of the variables while the others are held, by default in all of them."""

    def proved() -> Finding | None:
        if (proof := curved(setting, setting.term, Goal(setting.moving(names), side))) is None:
            return None
        return Finding(True, f"{everywhere(setting, names)}: {_sentence(proof)}")

    def refuted() -> Finding | None:
        how = f"L is {'above' if side > 0 else 'below'} a chord"
        return _refuted(setting, side * setting.term, names, _CHORD, how)

    if found := first_found([proved, refuted]):
        return found
    raise Undecided(f"no rule shows it {WORDS[side]}, and no line was found on which it is not")


def convex_given_choices(setting: Setting) -> Finding:
    """With the operand that each min takes held fixed, as k-means holds its assignments."""
    if not any(atom.head == "amin" for atom in setting.term.all_atoms()):
        raise Inapplicable("the loss has no minimum over an axis")
    if (proof := curved(setting, setting.term, Goal(setting.moving(), 1, True))) is None:
        raise Undecided("no rule shows it convex")
    return Finding(True, f"{everywhere(setting)} and all assignments: {_sentence(proof)}")


def strictly_convex(setting: Setting) -> Finding:
    found = convex(setting, None, 1)
    if not found.value:
        return found._replace(reason=f"L is not convex: {found.reason}")
    if _strict_in(setting, setting.term, setting.moving(), ()) >= set(setting.problem.variables):
        return Finding(True, f"{everywhere(setting)}: L is convex, and a part bends in every entry")

    def straight(line: Line) -> Finding | None:
        if along(setting, line, setting.term, convexity.strictly_convex).value:
            return None
        return Finding(False, f"L is linear on part or all of the line {line}")

    def looks_straight(line: Line) -> bool:
        return any(m[0].contains(0) for _, m in _margins(setting, line, setting.term, _CHORD))

    suspects = first(_MOST_LINES, filter(looks_straight, lines(setting, setting.problem.variables)))
    if refuted := first_found(partial(straight, line) for line in suspects):
        return refuted
    raise Undecided("L is convex, but no rule shows it strictly so, and no straight line was found")


def quasiconvex(setting: Setting) -> Finding:
    def from_convexity() -> Finding | None:
        holds = convex(setting, None, 1).value
        return Finding(True, f"L is convex {everywhere(setting)}") if holds else None

    def from_a_step() -> Finding | None:
        """A function of an affine term, or a rising one of a convex term, keeps convex level sets."""

        def never_falls(curve: Curve) -> bool:
            return all(move.stretch.sign in (0, 1) for move in slopes.moves(curve))

        def is_valley(curve: Curve) -> bool:
            return slopes.quasiconvex(curve).value is True

        goal = Goal(setting.moving())
        for step in (
            s for whole in steps(setting.term, goal.moving) for s in (whole, whole.mirrored())
        ):
            if curved(setting, step.inner, goal) is not None:
                flat = curved(setting, step.inner, goal.flipped(-1)) is not None
                test, kind = (is_valley, "quasiconvex") if flat else (never_falls, "rising")
                if all(with_data(setting, step.outer, range_of(setting, step.inner), test)):
                    inner = "affine" if flat else "convex"
                    return Finding(
                        True, f"{everywhere(setting)}: {step} is {kind}, and t is {inner}"
                    )
        return None

    def from_a_ratio() -> Finding | None:
        """Each level set of a ratio of affine terms is where one affine term is negative."""
        moving = setting.moving()
        part, *others = (part for part in setting.term.summands() if moves(part, moving))
        below = [a.term for a, e in part.terms[0][0] if e == -1 and moves(a.term, moving)]
        if (
            others
            or len(below) != 1
            or not all(is_affine(u, moving) for u in (*below, part * below[0]))
        ):
            return None
        if not has_sign(setting, range_of(setting, below[0]), 1, strictly=True):
            return None
        return Finding(
            True, f"{everywhere(setting)}: L is an affine term over a positive affine one"
        )

    def refuted() -> Finding | None:
        return _refuted(setting, simplified(setting), None, _PEAK, "L rises and then falls")

    if found := first_found([from_convexity, from_a_step, from_a_ratio, refuted]):
        return found
    raise Undecided("no rule shows it quasiconvex, and no line was found on which it is not")


def _sentence(proof: tuple[str, ...]) -> str:
    clauses = list(dict.fromkeys(proof)) or ["L is affine"]
    return "; ".join(clauses[:_MOST_CLAUSES]) + "; and so on" * (len(clauses) > _MOST_CLAUSES)


def _margins(
    setting: Setting, line: Line, term: Term, test: _Test
) -> list[tuple[Triple, list[arb]]]:
    """Balls for triples of points on a line: neighbours for a chord, and any three for a peak."""
    heights = {t: h for t in grid(line) if (h := height(setting, line, term, t)).is_finite()}
    ts = list(heights)
    triples = zip(ts, ts[1:], ts[2:], strict=False) if test is _CHORD else combinations(ts, 3)
    with precision(BITS):
        return [(abc, test.margins(*map(constant, abc), *map(heights.get, abc))) for abc in triples]


def _refuted(
    setting: Setting, term: Term, names: tuple[str, ...] | None, test: _Test, how: str
) -> Finding | None:
    """Balls find the line, for one choice of the parameters. The rest is for all of them."""
    moving = names or setting.problem.variables

    def finding(line: Line, triple: tuple[Term, ...]) -> Finding:
        witness = tuple(shown(setting, line, line.at(t)) for t in triple)
        return Finding(False, f"in {listed(moving)}: {how} on the line {line}", witness)

    def by_the_engine(line: Line, triple: tuple[Term, ...]) -> Finding | None:
        found = along(setting, line, term, test.on_curve)
        return None if found.value else finding(line, triple or found.witness)

    suspects: list[tuple[Line, tuple[Term, ...]]] = []
    for line in lines(setting, moving):
        triples = [t for t, m in _margins(setting, line, term, test) if all(x > 0 for x in m)]
        if triples and _holds_throughout(setting, line, term, test, triples[0]):
            return finding(line, triples[0])
        suspects += [(line, triple) for triple in triples[:1]]
        if len(suspects) == 2 * _MOST_LINES:
            break
    if not suspects:
        return blindly(lines(setting, moving), partial(by_the_engine, triple=()))
    return first_found(partial(by_the_engine, *pair) for pair in suspects[:_MOST_LINES])


def _holds_throughout(
    setting: Setting, line: Line, term: Term, test: _Test, triple: Triple
) -> bool:
    if term.symbols.isdisjoint(setting.parameters.bounds):
        return True
    region = setting.region

    def is_positive(margin: Term) -> bool:
        with suppress(Undecided), allowance(5_000):
            return region.sign(margin) > 0
        return False

    with suppress(Undecided), failing_softly():
        if test is _CHORD and any(map(is_positive, _bends(setting, line, term))):
            return True
    with suppress(Undecided):
        values = [exactly(setting, line, term, t) for t in triple]
        return all(map(is_positive, test.margins(*triple, *values)))
    return False


def _bends(setting: Setting, line: Line, term: Term) -> Iterator[Term]:
    """Minus the second derivative, at the ends of a line and at its origin, where it is analytic."""
    function, ts = line.along(term), grid(line)
    if not any(atom.head in (*KINKED, *CONDITIONS) for atom in function.all_atoms()):
        bend = derivative(derivative(function, T), T)
        for t in dict.fromkeys([ts[0], ts[-1], ts[len(ts) // 2]]):
            if is_regular(function, T, t, setting.region):
                yield -substitute(bend, {T: t})


def _strict_in(setting: Setting, term: Term, moving: Moving, indices: tuple[Atom, ...]) -> set[str]:
    """The variables that a convex term is strictly convex in, by holding each entry in such a part."""

    def covered(atoms: frozenset[Atom]) -> set[str]:
        distinct = (
            a
            for a in atoms
            if len(subscripts := set(a.args[1:])) == len(a.args[1:])
            and subscripts <= {i.term for i in indices}
        )
        return {name_of(atom) for atom in distinct}

    def entrywise(part: Term) -> frozenset[Atom]:
        """The one entry that an affine part moves with, if it has just one."""
        inside = [p for p in part.summands() if moves(p, moving)]
        _, rest = split(inside[0], lambda atom: True)
        return frozenset(
            [rest.atom]
            if len(inside) == 1
            and rest.atom
            and rest.atom in leaves(rest)
            and rest.atom.head in ("entry", "symbol")
            else []
        )

    def is_strict(curve: Curve) -> bool:
        return convexity.strictly_convex(curve).value is True

    with suppress(Undecided):
        for step in steps(term, moving):
            if (own := entrywise(step.inner)) and all(
                with_data(setting, step.outer, range_of(setting, step.inner), is_strict)
            ):
                return covered(own)
        xs = moving_leaves(term, moving)
        if all(x.head in ("entry", "symbol") for x in xs) and principal_minors(
            setting, term, moving
        ) == {1}:
            if not any(end for x in xs for end in setting.ranges[name_of(x)][2:]):
                return covered(xs)
    if len(term.terms) > 1:
        parts = list(term.summands())
        if any(curved(setting, part, Goal(moving)) is None for part in parts):
            return set()
        return set().union(*(_strict_in(setting, part, moving, indices) for part in parts))
    weight, rest = split(term, lambda atom: moves(atom.term, moving))
    span = range_of(setting, weight)
    sign = next((s for s in (1, -1) if has_sign(setting, span, s, strictly=True)), 0)
    if sign and (atom := rest.atom) and atom.head == "sum" and atom.args[1] is ONE:
        return _strict_in(setting, sign * atom.args[2], moving, (*indices, bound(atom)))
    return (
        _strict_in(setting, sign * rest, moving, indices)
        if sign and sign * rest is not term
        else set()
    )
