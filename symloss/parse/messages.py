"""Errors that point at a place, and suggestions for a mistyped name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from symloss.errors import LossError

_CONTEXT = 36  # Characters shown on each side of the place, so that it fits 80 columns.


def error_at(text: str, position: int, message: str) -> LossError:
    """The message, then the text with a caret under the place."""
    start = max(0, position - _CONTEXT) if len(text) > 2 * _CONTEXT else 0
    stop = start + 2 * _CONTEXT
    before = ("..." if start else "") + text[start:position]
    line = before + _shortened(text[position:], stop - position)
    return LossError(f"{message}\n  {_printable(line)}\n  {' ' * len(before)}^")


@contextmanager
def pointing_at(text: str, position: int) -> Iterator[None]:
    """Give any error inside a caret at this place."""
    try:
        yield
    except LossError as error:
        raise error_at(text, position, str(error)) from None


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where any error inside arose."""
    try:
        yield
    except LossError as error:
        raise LossError(f"{place}: {error}") from None


def quoted(text: str) -> str:
    """A user's text, made safe and short enough for a message."""
    return f"'{_printable(_shortened(text, 60))}'"


def suggestion(word: str, names: Iterable[str]) -> str:
    """A sentence offering the nearest names, with a leading space; empty if none is near."""
    from difflib import get_close_matches  # Only an error needs it.

    by_lower = {name.lower(): name for name in reversed(list(names))}
    word = word[:60].lower()
    near = [word] if word in by_lower else get_close_matches(word, by_lower, n=3, cutoff=0.7)
    near = near or [name for name in by_lower if len(word) > 2 and word in name][:3]
    return f" Did you mean {' or '.join(by_lower[name] for name in near)}?" if near else ""


def _shortened(text: str, length: int) -> str:
    return f"{text[:length]}..." if len(text) > length else text


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
