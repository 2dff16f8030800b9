"""`symloss equivalent`: whether two losses are the same but for scale and offset."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from symloss.cli.options import Assume, Domain, Form, Param, TextOrJson, Var, settings
from symloss.report.files import write


def command(
    first: Annotated[str, Argument(metavar="L", help="A name, a formula or a loss file.")],
    second: Annotated[str, Argument(metavar="M", help="The loss to compare it with.")],
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
    format: Annotated[TextOrJson, Option(case_sensitive=False)] = TextOrJson["text"],
) -> None:
    """Prove or refute that L = a*M + b, for some a > 0 and b."""
    from symloss.batch.settings import Settings
    from symloss.equivalence import equivalent
    from symloss.report.words import clauses, plain
    from symloss.report.wrapping import terminal_width, wrap

    one, other = Settings(**settings(param, assume, var, domain, form)).read_all([first, second])
    verdict = equivalent(one, other)
    if format == "json":
        write(None, json.dumps(verdict.to_dict(), indent=2) + "\n")
        return
    lines = [str(replace(one, name="L")), str(replace(other, name="M")), ""]
    for clause in clauses("equivalent", verdict):
        lines += [f"Equivalent: {plain(clause.words)}", f"  {clause.reason}"]
    width = terminal_width()
    write(None, "".join(f"{part}\n" for line in lines for part in wrap(line, width, "    ")))
