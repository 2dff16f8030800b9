"""One small picture of what symloss finds in a formula, for the front page."""

from matplotlib.figure import Figure

from symloss.reading import loss
from symloss.report.plots.curves import Overlay, key_handle
from symloss.report.plots.sketch import Sketch
from symloss.report.plots.style import legend_below

_FORMULAS = ("huber(delta=1)", "min(abs(r), 2)", "r^2/(1 + r^2)")


def overview() -> Figure:
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    overlay = Overlay([Sketch(loss(formula), formula) for formula in _FORMULAS], (-3.2, 3.2))
    for order, ax in enumerate(figure.subplots(1, 3)):
        overlay.draw(ax, order)
    legend_below(figure, *map(key_handle, overlay.keys()))
    return figure
