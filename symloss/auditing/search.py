"""Finding the mildest point of some lines at which something shows, and how far it extends."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from symloss.auditing.lines import Line
from symloss.tracing.subject import Inputs

Seen = TypeVar("Seen")
Interval = tuple[float, float]

# Dense where exponentials saturate and overflow, and sparse far out.
_MAGNITUDES = sorted(
    {
        *(0.3, 0.6, 2.0, 3.0, 5.0, 7.0, 14.0, 20.0, 30.0, 50.0, 70.0, 150.0, 400.0, 800.0),
        *(0.1, 0.15, 0.45, 0.8, 0.9, 1.2, 1.5, 4.0, 12.0, 17.0, 25.0, 40.0, 85.0, 95.0, 250.0),
        *(float(f"3e{k}") for k in range(-6, 5)),
        *(float(f"1e{k}") for k in (*range(-9, 7), *range(-36, 37, 2), *range(-300, 301, 30))),
    }
)
_MOST_JOINTS = 6
_LONGEST_GAP = 2  # Probes in a row that may happen to round well, inside a range that does not.


class Sighting(NamedTuple, Generic[Seen]):
    seen: Seen
    line: Line
    t: float
    ranges: list[Interval]
    is_ordinary: bool  # It shows on much of the line's ordinary stretch, so rounding is no cause.
    is_remote: bool  # It shows only at remote inputs.


class Survey:
    """The probes on a line: its tails, and the neighbourhood of each joint and zero."""

    def __init__(
        self, line: Line, piece: Callable[[Inputs], Hashable], reach: float = math.inf
    ) -> None:
        self.line, floats = line, line.floats
        least = max(floats.smallest * floats.headroom, 1 / reach)
        most = min(floats.largest / floats.headroom, reach)
        magnitudes = [m for m in _MAGNITUDES if least <= m <= most]
        self._special = list(line.landmarks)
        coarse = self._on_line([*self._special, *magnitudes, *(-m for m in magnitudes)])
        pieces = {t: piece(line.at(t)) for t in coarse}
        changes = [(a, b) for a, b in pairwise(coarse) if pieces[a] != pieces[b]]
        changes = [pair for pair in changes if not set(pair) & set(line.landmarks)]
        for a, b in sorted(changes, key=lambda pair: self.severity(pair[0]))[:_MOST_JOINTS]:
            ends = self._bisected(a, b, lambda t, a=a: piece(line.at(t)) == pieces[a], digits=17)  # type: ignore[misc]
            coarse += ends
            self._special.append(min(ends, key=lambda t: len(repr(t))))
        steps = [10.0**-k for k in range(1, 17) if 10.0**-k > floats.eps / 4]
        near = (t * (1 + side * step) for t in self._special for step in steps for side in (1, -1))
        self.probes = self._on_line([*coarse, *near])

    def _on_line(self, values: Iterable[float]) -> list[float]:
        rounded = {float(self.line.floats.rounded(t)) + 0.0 for t in values}
        return sorted(t for t in rounded if self.line.lower <= t <= self.line.upper)

    def severity(self, t: float) -> float:
        """How many decades t is from ordinary: far out, or close to a landmark."""
        if t in self.line.landmarks:
            return 0.5
        nearest = min(abs(t - landmark) for landmark in self.line.landmarks)
        return abs(math.log10(nearest)) + (1e-3 if t < 0 else 0)

    def _bisected(
        self, inside: float, outside: float, holds: Callable[[float], bool], digits: int
    ) -> list[float]:
        """Narrowed to neighbours in the float type, or among numbers of so many digits."""
        while inside * outside > 0:
            is_close = 0.5 < inside / outside < 2
            middle = inside / 2 + outside / 2 if is_close else inside * math.sqrt(outside / inside)
            middle = float(self.line.floats.rounded(float(f"{middle:.{digits}g}")))
            if not min(inside, outside) < middle < max(inside, outside):
                break
            inside, outside = (middle, outside) if holds(middle) else (inside, middle)
        return [inside, outside]

    def ranges(self, showing: Sequence[float], shows: Callable[[float], bool]) -> list[Interval]:
        """The stretches around the probes that show something. An open end is the line's own."""
        places = [self.probes.index(t) for t in showing]
        breaks = [k for k in range(1, len(places)) if self._is_gap(places[k - 1], places[k])]

        def edge(place: int, step: int) -> float:
            if not 0 <= place + step < len(self.probes):
                return self.line.lower if step < 0 else self.line.upper
            return self._bisected(self.probes[place], self.probes[place + step], shows, digits=3)[0]

        runs = pairwise([0, *breaks, len(places)])
        return [(edge(places[first], -1), edge(places[stop - 1], 1)) for first, stop in runs]

    def _is_gap(self, first: int, second: int) -> bool:
        between = self.probes[first + 1 : second]
        return len(between) > _LONGEST_GAP or any(t in self.line.landmarks for t in between)


def sightings(
    surveys: Sequence[Survey],
    look: Callable[[Inputs], Mapping[Hashable, Seen]],
    is_remote: Callable[[Inputs], bool] = lambda _: False,
) -> Iterator[Sighting[Seen]]:
    """The mildest of each kind of thing that `look` reports. A remote input comes last."""
    best: dict[Hashable, tuple[tuple[bool, float], Survey, list[float]]] = {}
    for rank, survey in enumerate(surveys):
        showing: dict[Hashable, list[float]] = {}
        for t in survey.probes:
            for kind in look(survey.line.at(t)):
                showing.setdefault(kind, []).append(t)
        for kind, probes in showing.items():
            # The earlier lines are the plainer ones, so a later one has to be clearly milder.
            remote, decades = min(
                (is_remote(survey.line.at(t)), survey.severity(t)) for t in probes
            )
            severity = remote, decades + (0.5 if rank else 0)
            if kind not in best or severity < best[kind][0]:
                best[kind] = severity, survey, probes
    for kind, (_, survey, probes) in best.items():
        yield _sighting(kind, survey, probes, look, is_remote)


def _sighting(
    kind: Hashable,
    survey: Survey,
    probes: list[float],
    look: Callable[[Inputs], Mapping[Hashable, Seen]],
    is_remote: Callable[[Inputs], bool],
) -> Sighting[Seen]:
    line = survey.line

    def shows(t: float) -> bool:
        return kind in look(line.at(t))

    ranges = survey.ranges(probes, shows)
    edges = (t for pair in ranges for t in pair if t not in (line.lower, line.upper))
    t = min([*probes, *edges], key=lambda t: (is_remote(line.at(t)), survey.severity(t)))
    ordinary = [probe for probe in survey.probes if probe in _ordinary(line)]
    is_ordinary = 3 * len(set(ordinary) & set(probes)) >= max(len(ordinary), 1)
    return Sighting(look(line.at(t))[kind], line, t, ranges, is_ordinary, is_remote(line.at(t)))


def _ordinary(line: Line) -> set[float]:
    return {
        float(line.floats.rounded(side * m))
        for m in _MAGNITUDES
        if 0.1 <= m <= 5
        for side in (1, -1)
    }
