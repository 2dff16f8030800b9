"""The rules give a least order of smoothness. It is exact if the next one breaks on a line."""

from __future__ import annotations

from functools import partial
from itertools import chain, islice
from math import inf

from symloss.functions import FUNCTIONS
from symloss.multivariate.evaluation import ball
from symloss.multivariate.indexed import CONDITIONS, KINKED, powers_in
from symloss.multivariate.lines import Line, T
from symloss.multivariate.proof_context import ProofContext, undefined_as_unknown
from symloss.multivariate.properties.search import (
    along,
    everywhere,
    lines,
    on_line,
    sampled,
    value_on,
)
from symloss.multivariate.rules.regularity import Regularity, regularity
from symloss.pieces import Curve
from symloss.pieces.evaluate import Undefined
from symloss.properties.finding import Finding, break_at
from symloss.prove.region import first_found
from symloss.terms import OO, Atom, Term
from symloss.terms.budget import Undecided

_FIRST_LINES = 12
_STRIDE = 3  # Of the later lines, some from each point are tried.
_MOST_PLACES = 12


def smoothness(context: ProofContext) -> Finding:
    """The largest k with L in C^k inside the domain, wherever it has a value."""
    found, scope = _regularity(context), everywhere(context)
    if found.holes:
        scope += f", wherever it has a value (it may have none where {_places(found.holes)})"
    if found.order == inf:
        return Finding(OO, f"L is analytic {scope}")
    order = int(found.order)

    def has_value(line: Line, t: Term) -> bool:
        return not found.holes or (
            not t.symbols and value_on(context, line, context.term, t).is_finite()
        )

    def first_break(line: Line, curve: Curve) -> str | None:
        joints = (joint for joint in curve.joints[1:-1] if has_value(line, joint.at))
        return first_found(partial(break_at, curve, joint, order + 1) for joint in joints)

    def breaks(line: Line) -> Finding | None:
        with undefined_as_unknown():
            powers = [(a, e) for a, e in powers_in(line.along(context.term)) if T in a.symbols]
        if not any(_may_break(atom) or exponent % 1 for atom, exponent in powers):
            return None
        reason = along(context, line, context.term, partial(first_break, line))
        kept = f"L is C{order} {scope}, but " if order >= 0 else ""
        return Finding(order, kept + on_line(line, reason)) if reason else None

    every = lines(context, interior=True)
    candidates = chain(islice(every, _FIRST_LINES), islice(every, 0, None, _STRIDE))
    if exact := first_found(partial(breaks, line) for line in candidates):
        return exact
    known = f"L is at least C{order} {scope}" if order >= 0 else "no rule shows L continuous"
    raise Undecided(f"{known}, and no line was found on which it is no more")


def _may_break(atom: Atom) -> bool:
    """Whether it has a value at some point where it is not analytic."""
    function = FUNCTIONS.get(atom.head)
    return function.includes_ends if function else atom.head in (*KINKED, *CONDITIONS)


def kinks(context: ProofContext) -> Finding:
    """Where L may be less than analytic."""
    if places := _regularity(context).breaks:
        return Finding(
            f"only where {_places(places)}", f"L is analytic elsewhere, {everywhere(context)}"
        )
    return Finding("none", f"L is analytic wherever it has a value, {everywhere(context)}")


def without_value(context: ProofContext) -> str | None:
    """An allowed point at which the formula is not a real number."""
    for instance in sampled(context)[:1]:
        written = instance.written_out(context.term)
        for point in islice(instance.points(context.values), _MOST_PLACES):
            if not ball(written, point, context.values).is_finite():
                try:  # A ball also fails at a tie.
                    instance.at(context.term, {**point, **context.values})
                except (ZeroDivisionError, Undecided, Undefined):
                    return instance.describe(point) + context.described_values
    return None


def _regularity(context: ProofContext) -> Regularity:
    return regularity(context.interior, context.term, context.moving())


def _places(places: tuple[str, ...]) -> str:
    shown = " or ".join(places[:_MOST_PLACES])
    return f"{shown} or the like" if len(places) > _MOST_PLACES else shown
