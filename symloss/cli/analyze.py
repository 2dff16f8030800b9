"""`symloss analyze`: one loss, its derivatives, and what is proved of it."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from symloss.cli.options import (
    FORMAT_HELP,
    Assume,
    Domain,
    Form,
    OneLoss,
    Output,
    Param,
    Var,
    read_loss,
)
from symloss.errors import LossError
from symloss.report.files import format_of, write

if TYPE_CHECKING:
    from symloss.model import Loss
    from symloss.report.summary.terminal import Styled
    from symloss.verdict import Verdict

Format = StrEnum("Format", "text markdown latex json")

_ALL = "Also the further properties, such as kinks, minimisers and the Bayes risk."
_EFFICIENCY = "Also the scale at which the loss has this Gaussian efficiency, such as 0.9."


def command(
    loss: OneLoss,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
    everything: Annotated[bool, Option("--all", help=_ALL)] = False,
    efficiency: Annotated[float | None, Option(metavar="FRACTION", help=_EFFICIENCY)] = None,
    format: Annotated[Format | None, Option(case_sensitive=False, help=FORMAT_HELP)] = None,
    output: Output = None,
) -> None:
    """Differentiate a loss, and prove its properties."""
    read = read_loss(loss, param, assume, var, domain, form)
    from symloss.analysis import analyze
    from symloss.report.summary import summarise, terminal
    from symloss.report.wrapping import terminal_width

    style = format or format_of(output)
    if style not in Format.__members__:
        raise LossError(
            f"An analysis is text, Markdown, LaTeX or JSON. For {style}, use symloss table."
        )
    analysis, scale = analyze(read), None
    if efficiency is not None:
        scale = efficiency, analysis.scale_for_efficiency(efficiency)

    if style == "json":
        found = analysis.to_dict(analysis.titles if everything else None)
        if scale:
            found["scale_for_efficiency"] = {"efficiency": efficiency, **scale[1].to_dict()}
        write(output, json.dumps(found, indent=2) + "\n")
        return
    summary = summarise(analysis, everything, scale, _lookalikes(read))
    if style in ("markdown", "latex"):
        from symloss.report.summary import latex, markdown

        write(output, (latex if style == "latex" else markdown).document(summary))
        return
    lines = terminal.styled_lines(summary, terminal_width(), everything)
    if output is None and sys.stdout.isatty():
        _print_in_colour(lines)
    else:
        write(output, "".join("".join(text for text, _ in line) + "\n" for line in lines))


def _lookalikes(loss: Loss) -> list[tuple[Loss, Verdict]]:
    from symloss import catalog

    if loss.name in catalog.builtin():
        return []
    from symloss.equivalence import lookalikes

    return lookalikes(loss)


def _print_in_colour(lines: Iterable[Styled]) -> None:
    from rich.console import Console
    from rich.text import Text

    page = Text("\n").join(Text.assemble(*line) for line in lines)  # A Text is never markup.
    Console(soft_wrap=True).print(page)
