"""Where the losses to screen come from. A file is read a line at a time, however long it is."""

from __future__ import annotations

import os
import pickle
import re
from collections.abc import Iterable, Iterator, Sized
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TextIO

from symloss import catalog
from symloss.batch.rows import Item
from symloss.errors import LossError
from symloss.parse import limits

Source = str | os.PathLike[str] | Iterable[object]

_LONGEST_LINE = 2 * limits.MAX_LENGTH
_NOT_UTF8 = "It is not UTF-8 text. Save the file as UTF-8."


def items(source: Source) -> tuple[Iterator[Item], int | None]:
    """The losses with their lines, and the number of the last line if that is known."""
    if not isinstance(source, str | os.PathLike):
        return _numbered(source), len(source) if isinstance(source, Sized) else None
    path = Path(source)
    if path.suffix.lower() == ".toml":
        losses = catalog.read_file(path)
        return _entries(losses), len(losses)
    count = None
    if source != "-" and os.path.isfile(path):
        count = sum(1 for _ in _lines(_open(source), source))
    found = _numbered(_lines(_open(source), source))
    if (first := next(found, None)) is None:
        raise LossError(f"There is no loss in {'the input' if source == '-' else source}.")
    return chain([first], found), count


def _numbered(sources: Iterable[object]) -> Iterator[Item]:
    for line, source in enumerate(sources, start=1):
        if not isinstance(source, str):
            yield _sendable(Item(line, source))
        elif len(text := _formula(source)) > limits.MAX_LENGTH:
            yield Item(
                line, text, f"It is too long: the limit is {limits.MAX_LENGTH:,} characters."
            )
        elif text:
            yield Item(line, text, _NOT_UTF8 if "\ufffd" in text else None)


def _sendable(item: Item) -> Item:
    try:
        pickle.dumps(item.source)
    except (pickle.PicklingError, TypeError, AttributeError):
        return Item(item.line, str(item.source), f"A {type(item.source).__name__} is not a loss.")
    return item


def _formula(line: str) -> str:
    """Without a comment, or the quotation marks that a spreadsheet puts around commas."""
    text = re.split(r"(?:^|\s)#", line.lstrip("\ufeff"), maxsplit=1)[0].strip()
    return text[1:-1].strip() if re.fullmatch(r'"[^"]*"', text) else text


def _entries(losses: catalog.Collection) -> Iterator[Item]:
    for place, name in enumerate(losses, start=1):
        try:
            yield Item(place, losses[name])
        except LossError as error:
            yield Item(place, name, str(error))


def _open(path: str | os.PathLike[str]) -> TextIO:
    try:
        file = 0 if path == "-" else path
        return open(file, encoding="utf-8-sig", errors="replace", closefd=path != "-")
    except OSError as error:
        raise LossError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None


def _lines(file: TextIO, name: object) -> Iterator[str]:
    """Of an overlong line, only enough is kept to refuse it."""
    with file:
        starts_line = True
        for part in iter(partial(file.readline, _LONGEST_LINE), ""):
            if "\0" in part:
                raise LossError(f"Cannot read {name}. {_NOT_UTF8}")
            if starts_line:
                cut = len(part) == _LONGEST_LINE and not part.endswith("\n")
                yield f"{part}..." if cut else part  # What is left must not pass for the whole.
            starts_line = part.endswith("\n")
