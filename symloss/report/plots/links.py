"""The link of a classification loss: the best score for each true probability."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symloss.analysis import analyze
from symloss.formula.constants import with_exact_decimals
from symloss.formula.expression import tree_of
from symloss.formula.tree import Node, number
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.floats import to_float
from symloss.prove.region import Region
from symloss.report.plots.sketch import Floats, Sketch
from symloss.report.plots.style import FAINT, dress, pen
from symloss.terms.budget import allowance, optional
from symloss.theory.scores import score_name

# The middles of equal steps, which miss 0, 1/2 and 1, where a link may have no value.
_PROBABILITIES = [Fraction(2 * k + 1, 400) for k in range(200)]
_ETA = np.array(_PROBABILITIES, dtype=float)
_SCORES = 3001  # How many are tried, for a link with no closed form.
_BUDGET = 2_000_000
_NOTE: dict[str, Any] = {"va": "top", "fontsize": 7.5, "color": FAINT, "parse_math": False}
REFERENCE: dict[str, Any] = {"color": FAINT, "linewidth": 0.8, "zorder": 1}


def has_link(sketch: Sketch) -> bool:
    return sketch.has_true_slope and score_name(sketch.loss) is not None


def draw_links(ax: Axes, sketches: Sequence[Sketch], first_pen: int = 0) -> None:
    """Beside the link of the log loss, which is the true probability or its logit."""
    is_margin = sketches[0].variable == "z"
    if not ax.has_data():
        dress(ax, f"Link: the best {sketches[0].variable}", "true probability η")
        reference = np.log(_ETA / (1 - _ETA)) if is_margin else _ETA
        ax.plot(_ETA, reference, gid="reference", **REFERENCE)
    links = [best_scores(sketch) for sketch in sketches]
    for index, (sketch, scores) in enumerate(zip(sketches, links, strict=True)):
        ax.plot(_ETA, _parted_at_jumps(scores), label=sketch.label, **pen(first_pen + index).line)
    if missing := [s.label for s, z in zip(sketches, links, strict=True) if np.isnan(z).all()]:
        note = textwrap.fill(f"No finite link is known for {', '.join(missing)}", 28, max_lines=4)
        ax.text(0.03, 0.97, note, transform=ax.transAxes, **_NOTE)
    # A link may run off to infinity near certainty, which should not flatten the rest.
    reach = np.fmax.reduce(1.1 * np.abs(links)[:, 20:-20], axis=None, initial=3.2)
    ax.set(xlim=(0, 1), ylim=(-reach, reach) if is_margin else (-0.04, 1.04))


def best_scores(sketch: Sketch) -> Floats:
    """NaN where the link is infinite or unknown."""
    link = analyze(sketch.loss)["link"].value if has_link(sketch) else None
    scores = np.full_like(_ETA, np.nan)
    if link == "implicit":
        scores = _minimised(sketch)
    elif formula := tree_of(link):
        with optional(), allowance(_BUDGET):
            scores = _evaluated(with_exact_decimals(formula))
    return np.where(np.isfinite(scores), scores, np.nan)


def _evaluated(link: Node) -> Floats:
    at = (link.substitute(dict.fromkeys(link.symbols(), number(eta))) for eta in _PROBABILITIES)
    return np.array([to_float(Evaluator(Region()).term(node)) for node in at])


def _minimised(sketch: Sketch) -> Floats:
    """On a grid that is symmetric about the undecided score, so that reversing it swaps classes."""
    reach = max(8, 2 * max(map(abs, sketch.window)))
    lo, hi = (-reach, reach) if sketch.variable == "z" else (0, 1)
    scores = np.linspace(lo, hi, _SCORES)[1:-1]
    losses = sketch.values(scores)
    risks = _ETA[:, None] * losses + (1 - _ETA[:, None]) * losses[::-1]
    best = np.where(np.isnan(risks), np.inf, risks).argmin(axis=1)
    is_beyond = (sketch.variable == "z") & np.isin(best, [0, scores.size - 1])
    return np.where(is_beyond, np.nan, scores[best])


def _parted_at_jumps(scores: Floats) -> Floats:
    """A step many times the size of both its neighbours is a jump, which no line should cross."""
    steps = np.abs(np.diff(scores, prepend=scores[0]))
    neighbours = np.maximum(np.roll(steps, 1), np.roll(steps, -1))
    return np.where(steps > 0.05 + 5 * neighbours, np.nan, scores)
