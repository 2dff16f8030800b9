"""Laying out lines of Python."""

import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 90


def indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def listed(opening: str, parts: Sequence[str], closing: str) -> list[str]:
    """Parts between brackets: on one line if they fit, and else on one each."""
    if len(line := f"{opening}{', '.join(parts)}{closing}") <= _WIDTH:
        return [line]
    return [opening, *indented(f"{part}," for part in parts), closing]


def returning(parts: Sequence[str]) -> list[str]:
    line = f"return {', '.join(parts)}"
    return [line] if len(line) <= _WIDTH or len(parts) == 1 else listed("return (", parts, ")")


def as_tuple(parts: Sequence[str]) -> str:
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


def several(kind: str, count: int) -> str:
    """The annotation of so many results."""
    return kind if count == 1 else f"tuple[{', '.join([kind] * count)}]"
