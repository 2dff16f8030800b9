"""One small picture of what symloss finds in a formula, for the front page."""

from matplotlib.figure import Figure

from symloss.reading import loss
from symloss.report.plots.curves import Overlay, key_handle
from symloss.report.plots.sketch import Sketch

_FORMULAS = ("huber(delta=1)", "min(abs(r), 2)", "r^2/(1 + r^2)")


def overview() -> Figure:
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    overlay = Overlay([Sketch(loss(formula), formula) for formula in _FORMULAS], (-3.2, 3.2))
    axes = figure.subplots(1, 3)
    for order, ax in enumerate(axes):
        overlay.draw(ax, order)
    handles = [*axes[0].get_legend_handles_labels()[0], *map(key_handle, overlay.keys())]
    placement = {"loc": "outside lower center", "ncols": len(handles), "columnspacing": 1.2}
    figure.legend(handles=handles, frameon=False, fontsize=8.5, handletextpad=0.5, **placement)  # type: ignore[call-overload]
    return figure
