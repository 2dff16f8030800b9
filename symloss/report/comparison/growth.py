"""Which losses grow faster than which, towards an end that their domains share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symloss.algebra.display import tidy, to_node
from symloss.formula.tree import Node
from symloss.model import Loss
from symloss.pieces import Piece
from symloss.pieces.floats import finite_curve
from symloss.prove.limits import limit
from symloss.prove.periods import period
from symloss.terms import MINUS_OO, OO, ZERO, Term
from symloss.terms.budget import Undecided, allowance

_BUDGET = 2_000_000


class Ranking(NamedTuple):
    """Losses at one end, by their places in the list that was given."""

    variable: str
    end: Node
    side: int  # -1 at the lower end, 1 at the upper.
    tiers: list[list[int]]  # These tend to oo, fastest first. In a tier, ratios tend to constants.
    finite: list[int]  # These have a finite limit, or repeat themselves.
    falling: list[int]  # These tend to -oo.
    unranked: list[int]  # These have no limit, or none that was proved.


def rankings(losses: Sequence[Loss]) -> Iterator[Ranking]:
    """One for each end that two losses share. Every parameter must have a value."""
    ends: dict[tuple[str, Term, int], dict[int, Piece]] = {}
    for place, found in enumerate(map(finite_curve, losses)):
        if found.period:  # It goes nowhere, and its last piece is not known.
            continue
        for side, piece in ((-1, found.pieces[0]), (1, found.pieces[-1])):
            ends.setdefault((found.x.name, piece.span.end(side), side), {})[place] = piece
    for (variable, end, side), pieces in ends.items():
        if len(pieces) > 1:
            ranking = Ranking(variable, to_node(tidy(end)), side, [], [], [], [])
            for place in pieces:
                try:
                    with allowance(_BUDGET):
                        _group_of(pieces[place], pieces, ranking).append(place)
                except Undecided:
                    ranking.unranked.append(place)
            yield ranking


def _group_of(piece: Piece, pieces: dict[int, Piece], ranking: Ranking) -> list[int]:
    if (value := piece.limit(ranking.side)) is None:
        repeats = piece.span.end(ranking.side).is_infinite and period(piece.formula, piece.span)
        return ranking.finite if repeats else ranking.unranked
    if value is not OO:
        return ranking.falling if value is MINUS_OO else ranking.finite
    faster = 0
    for tier in ranking.tiers:
        ratio = limit(piece.formula / pieces[tier[0]].formula, piece.span, ranking.side)
        if ratio is None:
            return ranking.unranked
        if ratio is OO:
            break
        if piece.span.region.compare(ratio, ZERO):
            return tier
        faster += 1
    ranking.tiers.insert(faster, [])
    return ranking.tiers[faster]
