"""Lines of a fixed width, broken where a typesetter would: between clauses, outside brackets."""

from __future__ import annotations

import re
import shutil

from symloss.report.markup import printable

# A place to break a line, by what stands around it, and how much it would disturb the reader.
_BREAKS = re.compile(
    r"(?P<clause>(?<=; )|(?<= )(?=else ))"
    r"|(?P<relation>(?<=[-+<>=] )|(?<= )(?=[<>=]|->|!=))"
    r"|(?P<term>(?<= )(?=[-+] ))"
    r"|(?P<item>(?<=, ))"
    r"|(?P<word>(?<= ))"
    r"|(?P<factor>(?<=[*/]))"
)
_COSTS = {"clause": 0, "item": 0.4, "word": 0.5, "term": 0.7, "relation": 1, "factor": 1}
_COST_OF_A_BRACKET = 0.4


def terminal_width() -> int:
    """Eighty columns through a pipe."""
    return max(shutil.get_terminal_size().columns, 40)


def wrap(text: str, width: int, indent: str = "") -> list[str]:
    """At least one line. `indent` goes before the later ones."""
    text, lines, start, margin = printable(text), [], 0, ""
    while len(text) - start > (room := max(width - len(margin), 10)):
        window = text[start : start + room + 8]
        cut = _best_break(window, room)
        lines.append(margin + window[:cut].rstrip())
        start, margin = start + cut, indent
    return [*lines, margin + text[start:]] if text[start:] or not lines else lines


def _best_break(text: str, room: int) -> int:
    def cost(place: re.Match[str]) -> float:
        before = text[: place.start()]
        depth = sum(map(before.count, "([")) - sum(map(before.count, ")]"))
        return _COSTS[str(place.lastgroup)] + _COST_OF_A_BRACKET * depth - len(before) / room

    fitting = range(room // 3, room + 1)
    places = (p for p in _BREAKS.finditer(text) if len(text[: p.start()].rstrip()) in fitting)
    best = min(places, key=cost, default=None)
    return best.start() if best else room
