"""`symloss plot`: losses and their derivatives, as a picture."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from symloss.cli.compare import Several, Values, swept
from symloss.cli.options import Assume, Domain, Form, Var

_OUTPUT = "The picture: .png, .svg or .pdf."
_SHOW = "The panels: some of loss,gradient,hessian,link."
_XLIM = "The variable's range, as in -3,3. By default it comes from the joints and extrema."


def command(
    losses: Several,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", readable=False, help=_OUTPUT)],
    show: Annotated[str, Option(metavar="PANELS", help=_SHOW)] = "all",
    xlim: Annotated[str | None, Option(metavar="FROM,TO", help=_XLIM)] = None,
    param: Values = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
) -> None:
    """Plot losses, with their kinks, jumps, asymptotes and non-convex stretches marked."""
    from symloss.report import plots
    from symloss.report.selection import selected

    found = selected(losses, swept(param, assume, var, domain, form))
    plots.save(found, output, show, None if xlim is None else xlim.strip("[]() ").split(","))
