"""Losses side by side, as one page of HTML or Markdown."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import escape
from matplotlib.figure import Figure

from symloss.batch import properties as known
from symloss.batch.rows import Row
from symloss.errors import LossError
from symloss.lazy import lazy
from symloss.model import Loss
from symloss.parse.messages import quoted
from symloss.parse.stop_gradient import stops_a_variable
from symloss.report import plots
from symloss.report.comparison import relations
from symloss.report.comparison.differences import differences
from symloss.report.comparison.entries import Entry, entries, listed
from symloss.report.comparison.typesetting import templates
from symloss.report.files import FilePath, replacing, write
from symloss.report.plots import style
from symloss.report.plots.curves import KEYS, Overlay
from symloss.report.predictions import STATISTICAL
from symloss.report.selection import selected
from symloss.report.table import Table
from symloss.report.words import Clause, clauses, plain

COLUMNS = (
    *("convex", "strictly_convex", "smoothness"),
    *("bounded", "lipschitz", "redescending", "sidedness"),
    *STATISTICAL,
)
_LONGEST_TITLE = 50
_SUFFIXES = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


def compare(
    *losses: object,
    properties: str | Iterable[str] | None = None,
    form: str | None = None,
    **options: Any,
) -> Comparison:
    """Compare losses. The result displays in a notebook, and `save` writes it as a page.

    Args:
        losses: Whatever `symloss.loss` reads, loss files, families, or lists of these.
        properties: The table's columns.
        form: `"logit"` takes each loss of a probability in its logit, and `"variable"` leaves it.
            By default it is taken in the logit if a loss of a margin is among the others.
        options: Those of `symloss.loss`. A list of values gives a loss for each.

    >>> compare("square", "absolute")
    Convexity: Both are convex.
    ...
    Estimates: square estimates the mean. absolute estimates the median.
    ...
    """
    return Comparison(selected(losses, options), properties, form=form)


def page_format(path: FilePath, format: str | None = None) -> str:
    """The format that was asked for, or else the one that the file's suffix stands for."""
    if (found := format or _SUFFIXES.get(Path(path).suffix.lower())) not in _SUFFIXES.values():
        unlike = quoted(format or Path(path).name)
        raise LossError(f"A comparison is html (.html) or markdown (.md), unlike {unlike}.")
    return str(found)


class Comparison:
    def __init__(
        self,
        losses: Sequence[Loss],
        properties: str | Iterable[str] | None = None,
        title: str | None = None,
        form: str | None = None,
    ) -> None:
        self.entries = entries(losses, form)
        wanted = known.chosen(properties or COLUMNS)
        self.columns = {
            name: known.title(name)
            for name in wanted
            if properties or any(e.verdict(name).applicable for e in self.entries)
        }
        names = plain(listed(entry.name for entry in self.entries))
        few = len(names) <= _LONGEST_TITLE or len(losses) == 1
        self.title = title or (names if few else f"{len(losses)} losses compared")
        curves = [
            e for e in self.entries if not e.loss.is_multivariate and not stops_a_variable(e.loss)
        ]
        self.growth = relations.growth(curves)
        self.equivalents, self.undecided = relations.equivalents(curves)
        self.has_pairs = len({entry.loss.variable.name for entry in curves}) < len(curves)
        self.differences = differences(self.entries, self.growth, self.equivalents)

    def __repr__(self) -> str:
        said = self.differences.items()
        return "\n".join(f"{topic}: {' '.join(map(plain, words))}" for topic, words in said)

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook's."""
        size = "width: 100%; height: 80vh; border: 0"
        return (
            f'<iframe title="Comparison" style="{size}" srcdoc="{escape(self.to_html())}"></iframe>'
        )

    @lazy
    def table(self) -> Table:
        return self.table_of(self.columns, self.entries)

    @lazy
    def blocks(self) -> list[tuple[list[str], list[Entry]]]:
        """The page's tables, by columns and rows. Few losses have all the statistical ones."""
        statistical = [name for name in self.columns if name in STATISTICAL]
        others = [name for name in self.columns if name not in STATISTICAL]
        having = [e for e in self.entries if any(e.verdict(n).applicable for n in statistical)]
        blocks = [(others, self.entries), (statistical, having or self.entries)]
        return [(names, rows) for names, rows in blocks if names]

    def table_of(self, names: Collection[str], shown: Iterable[Entry]) -> Table:
        def row(entry: Entry) -> Row:
            title = f"{entry.name} in the logit" if entry.in_logit else entry.name
            return Row(title, entry.loss, {name: entry.verdict(name) for name in names})

        return Table(map(row, shown), names)

    @lazy
    def rows(self) -> list[Overlay]:
        """The rows of plots."""
        return plots.rows_of([(entry.drawn, entry.drawn_name) for entry in self.entries])

    def cell(self, entry: Entry, name: str) -> list[Clause]:
        return clauses(name, entry.verdict(name))

    def to_html(self) -> str:
        """One page that needs no other file, no script and no network."""
        panels = [[style.rendered(f, "svg") for f in plots.separately(row)] for row in self.rows]
        template = templates().get_template("comparison.html")
        return template.render(page=self, panels=panels, pen=style.pen, keys=KEYS)

    def to_markdown(self, figures: Sequence[str] = ()) -> str:
        """With links to `figures`, the files that hold each of `rows`, or else without plots."""
        template = templates().get_template("comparison.md")
        return template.render(page=self, figures=[quote(path) for path in figures])

    def figures(self, stem: str) -> dict[str, Figure]:
        """A figure for each of `rows`, by the name of its file."""
        found = {f"{stem}-{k}.svg": Figure() for k in range(1, len(self.rows) + 1)}
        for figure, row in zip(found.values(), self.rows, strict=True):
            plots.draw_rows(figure, [row], row.panels)
        return found

    def save(self, path: FilePath, format: str | None = None) -> None:
        """As HTML or Markdown, by the suffix. Markdown's figures go beside it, as NAME-1.svg."""
        if page_format(path, format) == "html":
            write(path, self.to_html())
            return
        page = Path(path)
        figures = self.figures(page.stem)
        files = {page.parent / name: style.rendered(f, "svg") for name, f in figures.items()}
        write_together({page: self.to_markdown(list(figures)).encode()} | files)


def write_together(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(replacing(path)).write_bytes(content)
