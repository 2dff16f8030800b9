"""Plots of losses and their derivatives, with what was proved of them marked."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse.messages import quoted
from symloss.report.files import FilePath, write
from symloss.report.plots.curves import DERIVATIVES, PANELS, Overlay, key_handle, overlays
from symloss.report.plots.sketch import Interval, Sketch
from symloss.report.plots.style import FORMATS, rendered
from symloss.report.selection import selected, with_values

_PANEL_SIZE = 3.3, 2.9  # Inches.
_LEGEND_WIDTH, _LABEL_WIDTH, _LABEL_LINES = 2.3, 38, 4


def plot(
    *losses: object,
    ax: Any = None,
    show: str | Iterable[str] | None = None,
    xlim: Interval | None = None,
    **options: Any,
) -> Any:
    """Draw losses, and return the Matplotlib axes: one, or an array as `pyplot.subplots` does.

    Args:
        losses: Whatever `symloss.loss` reads, loss files, families, or lists of these.
        ax: Axes to draw on, one for each of `show`. By default a new pyplot figure, in which
            losses of different variables get separate rows.
        show: Some of "loss", "gradient", "hessian" and "link", or "all" for the first three. By
            default as many as `ax` has.
        xlim: The variable's range. By default it comes from the joints and extrema.
        options: Those of `symloss.loss`. A list of values draws a curve for each.

    >>> from matplotlib.figure import Figure
    >>> ax = plot("huber", delta=[1, 2], ax=Figure().subplots())
    >>> ax.get_legend_handles_labels()[1]
    ['huber(delta=1)', 'huber(delta=2)']
    """
    found = _labelled(selected(losses, options))
    if ax is None:
        from matplotlib import pyplot

        orders, rows = panel_orders(show or "loss"), rows_of(found, xlim)
        axes = draw_rows(pyplot.figure(), rows, orders).squeeze()
        return axes if axes.shape else axes.item()
    given = list(np.ravel(ax))
    orders = panel_orders(show or PANELS[: len(given)])
    if len(given) != len(orders) or not all(isinstance(each, Axes) for each in given):
        raise LossError(f"ax must be {len(orders)} Matplotlib axes, one for each panel shown.")
    sketches = [Sketch(*labelled) for labelled in found]
    if len(names := sorted({sketch.axis for sketch in sketches})) > 1:
        raise LossError(f"Losses of {' and '.join(names)} need separate axes. Leave ax out.")
    overlay = Overlay(sketches, _checked(xlim, sketches))
    for each, order in zip(given, orders, strict=True):
        overlay.draw(each, order)
    _legend(given[0], overlay, orders, loc="best", framealpha=0.85, edgecolor="none")
    return ax


def panel_orders(show: str | Iterable[str]) -> list[int]:
    """The place of each named panel, which for a derivative is its order."""
    items = [show] if isinstance(show, str) else show
    names = [name.strip().lower() for item in items for name in item.split(",")]
    for name in set(names) - {*PANELS, "all"}:
        raise LossError(f"There is no panel {quoted(name)}. Use {', '.join(PANELS)} or all.")
    places = (DERIVATIVES if name == "all" else [PANELS.index(name)] for name in names)
    return list(dict.fromkeys(place for some in places for place in some))


def save(losses: Sequence[Loss], path: FilePath, show: str, xlim: Any = None) -> None:
    """Write a picture, in the format that the file's suffix stands for."""
    if (format := Path(path).suffix.lower()[1:]) not in FORMATS:
        raise LossError(f"A plot is .png, .svg or .pdf, unlike {quoted(Path(path).name)}.")
    orders, figure = panel_orders(show), Figure()
    draw_rows(figure, rows_of(_labelled(losses), xlim), orders)
    write(path, rendered(figure, format))


def rows_of(losses: Sequence[tuple[Loss, str]], xlim: Any = None) -> list[Overlay]:
    """From losses whose parameters have values, each with its label."""
    sketches = [Sketch(*labelled) for labelled in losses]
    return list(overlays(sketches, _checked(xlim, sketches)))


def separately(row: Overlay) -> Iterator[Figure]:
    """A figure for each panel, without a legend, for a page that lays them out itself."""
    for order in row.panels:
        figure = Figure(figsize=(3.6, 3))
        row.draw(figure.add_axes((0.14, 0.15, 0.82, 0.75)), order)
        yield figure


def draw_rows(figure: Figure, rows: Sequence[Overlay], orders: Sequence[int]) -> Any:
    """Size the figure and fill it, with each row's legend beside it. Returns the axes."""
    heights = [max(_PANEL_SIZE[1], 0.9 + 0.2 * _legend_lines(row)) for row in rows]
    width = _PANEL_SIZE[0] * max(len(orders), 1.3) + _LEGEND_WIDTH
    figure.set_size_inches(width, sum(heights))
    figure.set_layout_engine("constrained")
    axes = figure.subplots(len(rows), len(orders), squeeze=False, height_ratios=heights)
    for row, line in zip(rows, axes, strict=True):
        for ax, order in zip(line, orders, strict=True):
            row.draw(ax, order)
        _legend(line[-1], row, orders, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    return axes


def _labelled(losses: Sequence[Loss]) -> list[tuple[Loss, str]]:
    return [(loss, loss.label) for loss in dict.fromkeys(map(with_values, losses))]


def _legend(ax: Axes, row: Overlay, orders: Sequence[int], **placement: Any) -> None:
    handles = [*ax.get_legend_handles_labels()[0], *map(key_handle, row.keys(orders))]
    labels = [_wrapped(str(handle.get_label())) for handle in handles]
    placement |= {"fontsize": 8.5, "title_fontsize": 8.5, "handlelength": 3, "alignment": "left"}
    legend = ax.legend(handles, labels, title=_wrapped(row.caption), **placement)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _legend_lines(row: Overlay) -> int:
    return sum(len(_wrapped(text).splitlines()) for text in (row.caption, *row.labels, *row.keys()))


def _wrapped(label: str) -> str:
    """A slice's arrays stay whole."""
    joined = re.sub(r" = (\[.*?\](?=, \w+ =|$))?", lambda m: m[0].replace(" ", "\xa0"), label)
    return textwrap.fill(joined, _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder=" ...")


def _checked(xlim: Any, sketches: Sequence[Sketch]) -> Interval | None:
    if xlim is None:
        return None
    try:
        lo, hi = map(float, xlim)
    except (TypeError, ValueError):
        lo = hi = math.nan
    if not -1e300 < lo < hi < 1e300:
        raise LossError("The range to draw is two finite numbers, the smaller first, as in -3,3.")
    if all(hi <= sketch.domain[0] or sketch.domain[1] <= lo for sketch in sketches):
        first = sketches[0]
        domain = f"{quoted(first.label)} is defined on {first.loss.variable.domain}"
        raise LossError(f"There is nothing to draw from {lo:g} to {hi:g}: {domain}.")
    return lo, hi
