"""Who grows faster than whom, and which are equivalent, at the values that are drawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symloss.equivalence import equivalent
from symloss.formula.tree import INFINITY, apply, symbol
from symloss.report.comparison.entries import Entry, Name
from symloss.report.comparison.growth import Ranking, rankings
from symloss.report.words import Words, verdict_words

_INFINITIES = {apply("neg", INFINITY): "−∞", INFINITY: "∞"}


class Tier(NamedTuple):
    rank: str
    members: list[tuple[Name, Words]]  # Each with what it looks like at that end.


class Growth(NamedTuple):
    towards: Words  # Such as "r → ∞".
    tiers: list[Tier]
    ranking: Ranking


class Equivalents(NamedTuple):
    """Each of `others` is a positive multiple of `first`, plus a constant."""

    first: Name
    others: list[tuple[Name, str]]  # Each with its equation, in L for it and M for the first.


def growth(entries: Sequence[Entry]) -> list[Growth]:
    """A table for each end at which something grows. Two that read alike become one."""
    found: list[Growth] = []
    for ranking in rankings([entry.drawn for entry in entries]):
        if not (ranking.tiers or ranking.falling or ranking.unranked):
            continue
        tiers, start = list(_tiers(ranking, entries)), (symbol(ranking.variable), " → ")
        last = found[-1] if found else None
        if last and last.tiers == tiers and (last.ranking.end, ranking.end) == (*_INFINITIES,):
            found[-1] = Growth((*start, "±∞"), tiers, ranking)
        else:
            found.append(
                Growth((*start, _INFINITIES.get(ranking.end, ranking.end)), tiers, ranking)
            )
    return found


def _tiers(ranking: Ranking, entries: Sequence[Entry]) -> Iterator[Tier]:
    end = "upper" if ranking.side > 0 else "lower"

    def member(place: int, name: str, prefix: str) -> tuple[Name, Words]:
        verdict = entries[place].drawn_analysis[name]
        known = verdict.value not in (None, "none")
        return entries[place].drawn_name, (prefix, *verdict_words(name, verdict)) if known else ()

    groups = [
        *((str(rank), tier, "form", "like ") for rank, tier in enumerate(ranking.tiers, 1)),
        ("stays finite", ranking.finite, "limit", "tends to "),
        ("falls without bound", ranking.falling, "form", "like "),
        ("no proved order", ranking.unranked, "form", "like "),
    ]
    for rank, places, name, prefix in groups:
        if places:
            yield Tier(rank, [member(place, f"{name}_{end}", prefix) for place in places])


def equivalents(entries: Sequence[Entry]) -> tuple[list[Equivalents], list[tuple[Name, Name]]]:
    """The classes with more than one member, and the pairs that could not be decided."""
    classes: dict[Entry, list[tuple[Name, str]]] = {}
    undecided: list[tuple[Name, Name]] = []
    for entry in entries:
        open_pairs = []
        for first, others in classes.items():
            if first.loss.variable.name != entry.loss.variable.name:
                continue
            if (verdict := equivalent(entry.drawn, first.drawn)).value:
                others.append((entry.drawn_name, verdict.reason))
                break
            if verdict.value is None:
                open_pairs.append((first.drawn_name, entry.drawn_name))
        else:
            classes[entry] = []
            undecided += open_pairs
    return [Equivalents(e.drawn_name, others) for e, others in classes.items() if others], undecided
