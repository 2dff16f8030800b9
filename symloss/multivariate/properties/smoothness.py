"""The rules give a least order of smoothness. It is the order if the next derivative breaks on a line."""

from __future__ import annotations

from functools import partial
from math import inf

from symloss.algebra.budget import Undecided
from symloss.algebra.terms import OO
from symloss.multivariate.evaluation import ball
from symloss.multivariate.indexed import CONDITIONS, KINKED
from symloss.multivariate.properties.search import along, everywhere, first, lines
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.multivariate.samples import Line, T
from symloss.multivariate.setting import Setting, failing_softly
from symloss.pieces import Curve
from symloss.properties.finding import Finding, break_at
from symloss.prove.region import first_found

_MOST_LINES = 12
_MOST_PLACES = 4


def smoothness(setting: Setting) -> Finding:
    """The largest k with L in C^k inside the domain, wherever it has a value."""
    found = _regularity(setting)
    scope = everywhere(setting)
    if found.holes:
        scope += f", wherever it has a value (it may have none where {_places(found.holes)})"
    if found.order == inf:
        return Finding(OO, f"L is analytic {scope}")
    order = int(found.order)

    def broken(line: Line, curve: Curve) -> str | None:
        for joint in curve.joints[1:-1]:
            written = line.instance.written_out(setting.term)
            at = ball(joint.at, {}, setting.values) if found.holes else None
            if at is None or (
                not joint.at.symbols
                and ball(
                    written, line.origin, setting.values, (joint.at, line.direction)
                ).is_finite()
            ):
                if reason := break_at(curve, joint, order + 1):
                    return reason.replace(T.name, "t")
        return None

    def breaks(line: Line) -> Finding | None:
        if not (reason := along(setting, line, setting.term, partial(broken, line))):
            return None
        kept = f"L is C^{order} {scope}, but " if order >= 0 else ""
        return Finding(order, f"{kept}on the line {line}, {reason}")

    def may_break(line: Line) -> bool:
        with failing_softly():
            function = line.along(setting.term)
        inner = [function, *(arg for atom in function.all_atoms() for arg in atom.args)]
        powers = (p for part in inner for m, _ in part.terms for p in m if T in p[0].symbols)
        return any(a.head in (*KINKED, *CONDITIONS, "log") or e.denominator > 1 for a, e in powers)

    def attempt(line: Line) -> Finding | None:
        return breaks(line) if may_break(line) else None

    candidates = first(6 * _MOST_LINES, lines(setting, setting.problem.variables, interior=True))
    if refuted := first_found(partial(attempt, line) for line in candidates):
        return refuted
    known = f"L is at least C^{order} {scope}" if order >= 0 else "no rule shows L continuous"
    raise Undecided(f"{known}, and no line was found on which it is no more")


def kinks(setting: Setting) -> Finding:
    """Where L may be less than analytic."""
    if not (places := _regularity(setting).breaks):
        return Finding("none", f"L is analytic wherever it has a value, {everywhere(setting)}")
    return Finding(
        f"only where {_places(places)}", f"L is analytic elsewhere, {everywhere(setting)}"
    )


def _regularity(setting: Setting) -> Regularity:
    return regularity(setting.interior, setting.term, setting.moving())


def _places(places: tuple[str, ...]) -> str:
    return " or ".join(places[: 3 * _MOST_PLACES]) + " or the like" * (
        len(places) > 3 * _MOST_PLACES
    )
