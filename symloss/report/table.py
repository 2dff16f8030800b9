"""Losses side by side, a row for each and a column for each property."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from symloss import catalog
from symloss.analysis import Analysis, analyze
from symloss.batch.rows import Row


@dataclass(frozen=True)
class Table:
    rows: tuple[Row, ...]
    properties: tuple[str, ...]


def table(losses: Iterable[object] | None = None, properties: Iterable[str] | None = None) -> Table:
    names = tuple(properties or Analysis.core)
    found = (x if isinstance(x, Analysis) else analyze(x) for x in losses or catalog.builtin())
    return Table(tuple(Row(a.loss.label, a.loss, {n: a[n] for n in names}) for a in found), names)
