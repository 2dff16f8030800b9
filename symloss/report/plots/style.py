"""How figures look, and how they become files that are the same on every run."""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, FAINT, GRID = "#24292f", "#6e7781", "#e8eaed"

# Okabe and Ito's colours, which stay apart for colour-blind readers. Yellow is too pale for a line.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9")
# Dashes tell curves apart in grey, and let one show through another that it overlaps.
_DASHES = ((), (5, 1.6), (2.2, 1.3), (6, 1.3, 1.4, 1.3), (9, 2), (3.5, 1.2, 1.2, 1.2, 1.2, 1.2))

_UNDATED: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}
FORMATS = tuple(_UNDATED)


class Pen(NamedTuple):
    colour: str
    dashes: tuple[float, ...]

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes), "linewidth": 1.8}


def pen(index: int) -> Pen:
    """No two of the first 42 are alike."""
    return Pen(COLOURS[index % len(COLOURS)], _DASHES[index % len(_DASHES)])


def dress(ax: Axes, title: str = "", xlabel: str = "", ylabel: str = "") -> None:
    ax.set_title(title, loc="center", fontsize=10.5, color=INK, y=1, parse_math=False)
    ax.set_xlabel(xlabel, fontsize=9.5, color=INK, labelpad=2, parse_math=False)
    ax.set_ylabel(ylabel, fontsize=9.5, color=INK, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=INK, labelsize=8.5, length=3)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    ax.ticklabel_format(scilimits=(-3, 4))
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(8.5)
    ax.grid(color=GRID, linewidth=0.7)
    ax.set_axisbelow(True)


def legend_below(figure: Figure, *more: Artist, title: str = "") -> None:
    """One line under the figure, from its first axes."""
    handles = [*figure.axes[0].get_legend_handles_labels()[0], *more]
    look: dict[str, Any] = {"fontsize": 8.5, "title_fontsize": 8.5, "columnspacing": 1.3}
    look |= {"title": title, "ncols": len(handles), "frameon": False, "handletextpad": 0.5}
    figure.legend(handles=handles, loc="outside lower center", **look)


def rendered(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    # Journals refuse the Type 3 fonts that a PDF would otherwise get.
    with matplotlib.rc_context({"svg.hashsalt": "symloss", "pdf.fonttype": 42}):
        figure.savefig(file, format=format, dpi=150, metadata=_UNDATED[format])
    return file.getvalue()
