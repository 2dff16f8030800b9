"""The built-in losses, and users' own files in the same format."""

from __future__ import annotations

from functools import cache
from os import PathLike
from pathlib import Path

from symloss.catalog.collection import Collection
from symloss.catalog.entries import Entry, read_entries

__all__ = ["Collection", "Entry", "builtin", "read_file"]


@cache
def builtin() -> Collection:
    """The catalogue. Its `entries` list it without reading any formula."""
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return Collection(entry for file in files for entry in read_entries(file))


def read_file(path: str | PathLike[str]) -> Collection:
    return Collection(read_entries(Path(path)), outer=builtin())
