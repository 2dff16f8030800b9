"""What cannot be traced, and where in the user's code it is."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from symloss.errors import LossError

_FRAMEWORKS = {"torch", "jax", "jaxlib", "numpy", "scipy"}
_SYMLOSS = Path(__file__).parents[1]
_CALLER = str(_SYMLOSS / "tracing" / "libraries" / "library.py")  # It calls the traced code.


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.number).strip()
        place = f"line {self.number} of {Path(self.file).name}"
        return f"{place}: {text}" if text else place


class Untraceable(LossError):
    """Code that has no formula. The operation that meets it gives it a place."""

    def __init__(self, reason: str = "the formula language has nothing like it") -> None:
        super().__init__(reason)
        self.reason = reason
        self.operation: str | None = None
        self.line: Line | None = None

    def at(self, operation: str, line: Line | None) -> Untraceable:
        """With its place, unless an earlier operation has claimed it."""
        if self.operation is None:
            self.operation, self.line = operation, line
        return self

    def __str__(self) -> str:
        message = f"Cannot trace {self.operation or 'the function'}: {self.reason}."
        return f"{message}\nSee {self.line}" if self.line else message


class NeedsNumber(Untraceable):
    """An entry that depends on its position, which a reduction may answer by listing its terms."""

    def __init__(self, reason: str = "it treats the entries of an axis one by one") -> None:
        super().__init__(reason)


UNKNOWN_OPTIONS = "it is given an option that has no formula"
DATA_BRANCH = "Python's control flow depends on the data. Choose between values with `where`"


def users_line(frames: Iterable[Line] | None = None) -> Line | None:
    """The innermost line of the traced code, and outside the array library if there is one.

    `frames` run from the innermost out, and default to those of the running code.
    """
    fallback = None
    for line in _running() if frames is None else frames:
        if is_users(line.file):
            return line
        if _owner(line.file) == "framework":
            fallback = line
        elif fallback and line.file == _CALLER:
            break
    return fallback


def is_users(file: str) -> bool:
    return _owner(file) == "user"


def _running() -> Iterator[Line]:
    frame = sys._getframe().f_back
    while frame:
        yield Line(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back


@cache
def _owner(file: str) -> str:
    path = Path(file)
    if path.is_relative_to(_SYMLOSS):
        return "symloss"
    folders = path.parts[:-1]
    installed = (
        folders[k + 1] for k, name in enumerate(folders[:-1]) if name.endswith("-packages")
    )
    is_standard = path.parent == Path(linecache.__file__).parent
    return "framework" if is_standard or _FRAMEWORKS.intersection(installed) else "user"
