"""`symloss compare`: a page on how several losses differ."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from symloss.cli.options import Assume, Domain, Output, Var, settings

Format = StrEnum("Format", "html markdown")

_LOSSES = "Each is a catalogue name, a formula, a loss file, or a family such as regression."
_PARAM = "Give a parameter a value, or several, as in delta=0.5,1,2. Repeat for more."
_PROPERTIES = "The table's columns, such as convex,lipschitz, or core, statistics or all."
_FORMAT = "By default the one that the output's suffix stands for. Markdown if there is no output."
_FORM = (
    "Take each loss of a probability in its logit, or in its own variable. "
    "By default in the logit if a loss of a margin is among the others."
)
_COMMA = re.compile(r",(?![^()]*\))")  # Not one between a function's arguments.

Several = Annotated[list[str], Argument(metavar="LOSS...", help=_LOSSES)]
Values = Annotated[list[str] | None, Option("--param", metavar="NAME=VALUES", help=_PARAM)]


def command(
    losses: Several,
    output: Output = None,
    format: Annotated[Format | None, Option(case_sensitive=False, help=_FORMAT)] = None,
    properties: Annotated[
        list[str] | None, Option("--properties", metavar="NAMES", help=_PROPERTIES)
    ] = None,
    param: Values = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Annotated[str | None, Option("--form", metavar="FORM", help=_FORM)] = None,
) -> None:
    """Write a page that compares losses, with their properties, plots and formulas."""
    from symloss.report.comparison import Comparison, page_format
    from symloss.report.files import write
    from symloss.report.selection import selected

    path = None if str(output) == "-" else output
    style = page_format(path, format) if path else format
    page = Comparison(selected(losses, swept(param, assume, var, domain)), properties, form=form)
    if path:
        page.save(path, style)
    else:
        write(None, page.to_html() if style == Format.html else page.to_markdown())


def swept(
    param: list[str] | None,
    assume: list[str] | None,
    var: str | None,
    domain: str | None,
    form: str | None = None,
) -> dict[str, Any]:
    """The shared options, with a list of values for each parameter."""
    options = settings(None, assume, var, domain, form)
    for text in param or ():
        ((name, values),) = settings([text], None, None, None).items()
        options.setdefault(name, []).extend(_COMMA.split(values))
    return options
