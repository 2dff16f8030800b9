"""`symloss list`: the catalogue."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from symloss.cli.options import TextOrJson
from symloss.errors import LossError
from symloss.report.files import write

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from symloss.catalog import Entry

_WORD = "Only the losses with this in their name, aliases, family or citation."


def command(
    word: Annotated[str, Argument(metavar="WORD", help=_WORD, show_default=False)] = "",
    format: Annotated[TextOrJson, Option(case_sensitive=False)] = TextOrJson["text"],
) -> None:
    """List the losses in the catalogue, by family."""
    from symloss import catalog
    from symloss.parse.messages import quoted

    losses = catalog.builtin()
    entries = [entry for entry in losses.entries if _folded(word) in _searchable(entry)]
    if not entries:
        raise LossError(
            f"No loss in the catalogue matches {quoted(word)}.{losses.suggestion(word)}"
        )
    if format == "json":
        found = [{k: v for k, v in vars(entry).items() if k != "file"} for entry in entries]
        write(None, json.dumps(found, indent=2, default=float) + "\n")
    else:
        write(None, "\n".join(_lines(entries)).lstrip() + "\n")


def _searchable(entry: Entry) -> str:
    return _folded(f"{entry.name}|{'|'.join(entry.aliases)}|{entry.family}|{entry.citation}")


def _folded(text: str) -> str:
    """As in a loss's name, case and separators do not matter."""
    return re.sub(r"[\s_–-]", "", text.lower())


def _lines(entries: Sequence[Entry]) -> Iterator[str]:
    from symloss.report.wrapping import terminal_width, wrap

    size = max(len(entry.name) for entry in entries)
    for family in dict.fromkeys(entry.family for entry in entries):
        yield from ("", str(family))
        for entry in (entry for entry in entries if entry.family == family):
            line = f"  {entry.name:{size}}  {' '.join(entry.formula.split())}"
            yield from wrap(line, terminal_width(), " " * (size + 6))
