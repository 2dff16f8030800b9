"""Losses side by side, with a row for each and a column for each property."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from symloss import catalog
from symloss.analysis import analyze
from symloss.batch.properties import CORE, chosen
from symloss.batch.rows import Job, Row
from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse.messages import quoted, suggestion
from symloss.report import table_formats
from symloss.report.files import FilePath, format_of, write
from symloss.report.selection import expanded
from symloss.report.table_formats import FORMATS

DEFAULT_COLUMNS = ("convex", "smoothness", "bounded", "lipschitz", "sidedness")
_UNDECIDED = "Left out, since the filter is unproved or depends on a parameter: %s."


def table(
    losses: Iterable[object] | str | Loss | None = None,
    properties: str | Iterable[str] | None = None,
    *,
    where: str | None = None,
    **options: Any,
) -> Table:
    """Analyse a few losses in this process. For thousands, there is `symloss.screen`.

    Args:
        losses: Whatever `symloss.loss` reads, loss files and families. By default the catalogue.
        properties: The columns. By default the core properties.
        where: Keep only the losses proved to meet this, as in "convex and lipschitz".
        options: Those of `symloss.loss`. A value or assumption goes to the losses that it fits.

    >>> table(["square", "quantile"], ["lipschitz", "estimates"])
    loss      Lipschitz              estimates
    --------  ---------------------  ---------------
    square    oo                     Mean(y)
    quantile  max(gamma, 1 - gamma)  Quantile(gamma)
    """
    job = Job.of(properties, where, options)
    found = job.settings.read_all(catalog.builtin() if losses is None else expanded([losses]))
    rows = [job.row(analyze(loss)) for loss in found]
    if undecided := [row.title for row in rows if row.passes is None]:
        logging.getLogger("symloss").warning(_UNDECIDED, ", ".join(undecided))
    return Table([row for row in rows if row.passes], properties and job.properties)


class Table:
    """Rows, from `symloss.table` or `symloss.screen`, and the ways to write them.

    Unless the properties were chosen, the formats for people show those that fit a page.
    """

    def __init__(self, rows: Iterable[Row], properties: Iterable[str] | None = None) -> None:
        self.rows = tuple(rows)
        present = next((tuple(row.verdicts) for row in self.rows if row.verdicts), CORE)
        self.properties = chosen(properties or present)
        self._chosen = bool(properties) or present != CORE

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, key: int | str) -> Row:
        """A row by its place or its title."""
        if not isinstance(key, str):
            return self.rows[key]
        titles = [row.title for row in self.rows]
        if key not in titles:
            raise LossError(f"The table has no row {quoted(key)}.{suggestion(key, titles)}")
        return self.rows[titles.index(key)]

    def __repr__(self) -> str:
        return self.to_text().rstrip()

    def _repr_markdown_(self) -> str:
        """Notebooks typeset the mathematics."""
        names = self._columns("markdown")
        return "".join(table_formats.markdown(self.rows, names, self._numbered, typeset=True))

    def to_text(self) -> str:
        return self.render("text")

    def to_markdown(self) -> str:
        return self.render("markdown")

    def to_csv(self) -> str:
        return self.render("csv")

    def to_latex(self) -> str:
        return self.render("latex")

    def to_json(self) -> str:
        return self.render("json")

    def render(self, format: str) -> str:
        if format not in FORMATS:
            raise LossError(f"There is no format {quoted(format)}. Use {', '.join(FORMATS)}.")
        return "".join(FORMATS[format](self.rows, self._columns(format), self._numbered))

    def save(self, path: FilePath, format: str | None = None) -> None:
        """In the format that the file's suffix stands for, unless one is given."""
        write(path, self.render(format or format_of(path)))

    @property
    def _numbered(self) -> bool:
        return bool(self.rows) and all(row.line is not None for row in self.rows)

    def _columns(self, format: str) -> tuple[str, ...]:
        return self.properties if self._chosen else default_columns(format)


def default_columns(format: str) -> tuple[str, ...]:
    return CORE if format in ("csv", "json") else DEFAULT_COLUMNS
