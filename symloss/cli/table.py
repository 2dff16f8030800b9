"""`symloss table`: many losses side by side, from the command line or from a file."""

from __future__ import annotations

import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from symloss.cli.interruption import Interruption
from symloss.cli.options import (
    FORMAT_HELP,
    Assume,
    Domain,
    Form,
    Losses,
    Output,
    Param,
    Var,
    settings,
)
from symloss.cli.running import BAD_INPUT
from symloss.errors import LossError
from symloss.report.files import format_of, write

Format = StrEnum("Format", "text markdown csv latex json")

# A parameter with one of these names is passed as lambda is, with a trailing underscore.
_KEYWORDS = ("losses", "properties", "where", "executor", "jobs", "timeout", "progress")
_FROM = "Screen a file with a loss on each line, a loss file, or - for standard input."
_PROPERTIES = "The columns, such as convex,lipschitz, or core, statistics or all."
_WHERE = 'Keep the losses proved to meet this, such as "convex and lipschitz".'
_JOBS = "With --from, the number of processes. By default one for each core."
_TIMEOUT = "With --from, when to give up on one loss."


def command(
    losses: Losses = None,
    source: Annotated[str | None, Option("--from", metavar="FILE", help=_FROM)] = None,
    properties: Annotated[
        list[str] | None, Option("--properties", metavar="NAMES", help=_PROPERTIES)
    ] = None,
    where: Annotated[str | None, Option("--where", metavar="TEST", help=_WHERE)] = None,
    format: Annotated[Format | None, Option(case_sensitive=False, help=FORMAT_HELP)] = None,
    output: Output = None,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
    jobs: Annotated[int | None, Option("--jobs", "-j", metavar="N", help=_JOBS)] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help=_TIMEOUT)] = 30,
) -> None:
    """Tabulate some losses, the catalogue or a file of many."""
    from symloss.report.table import default_columns, table

    given = settings(param, assume, var, domain, form)
    options = {f"{name}_" if name in _KEYWORDS else name: value for name, value in given.items()}
    style = format or format_of(output)
    names = properties or default_columns(style)
    if source is None:
        for name in losses or ():
            if name.lower().endswith((".txt", ".csv")):
                raise LossError(f"To read a loss from each line of a file, write --from {name}.")
        write(output, table(losses or None, names, where=where, **options).render(style))
        return
    if losses:
        raise LossError("Give losses or --from, not both.")
    if output and output.resolve() == Path(source).resolve() and source != "-":
        raise LossError(f"The output would replace {source}, which is the input.")
    from symloss.batch.screening import screen
    from symloss.report.table_formats import FORMATS

    rows = screen(source, names, where=where, jobs=jobs, timeout=timeout, **options)
    with closing(rows), Interruption() as interruption:
        write(output, FORMATS[style](interruption.cut_short(rows), rows.properties, True))
    failed = rows.counts["failed"]
    if where or output or failed or interruption.signal:
        print(f"Stopped. {rows.tally()}" if interruption.signal else rows.tally(), file=sys.stderr)
    raise Exit(128 + interruption.signal if interruption.signal else BAD_INPUT if failed else 0)
