"""`symloss export`: a loss as a module of code that stands alone."""

from __future__ import annotations

import sys
import warnings
from typing import Annotated

from typer import Option

from symloss.cli.options import Assume, Domain, OneLoss, Output, Param, Var, read_loss
from symloss.errors import LossError
from symloss.report.files import write

_C_SUFFIXES = (".c", ".h")
_BOOSTERS = ("xgboost", "lightgbm")
_TARGET = (
    "numpy, torch, jax, native (Numba), c, xgboost or lightgbm. By default numpy, or c for FILE.c."
)
_FORM = (
    "What the functions take: the loss's own variable (variable), a target and a prediction "
    "(prediction), or a label and a logit (logit)."
)
_ARGUMENT = "Keep this parameter as an argument of the functions. Repeat for more."


def command(
    loss: OneLoss,
    target: Annotated[str | None, Option("--to", metavar="TARGET", help=_TARGET)] = None,
    output: Output = None,
    form: Annotated[str | None, Option("--form", metavar="FORM", help=_FORM)] = None,
    argument: Annotated[
        list[str] | None, Option("--argument", metavar="NAME", help=_ARGUMENT)
    ] = None,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
) -> None:
    """Write accurate code for a loss's value, gradient and Hessian."""
    read = read_loss(loss, param, assume, var, domain)
    from symloss.export import TARGETS, source
    from symloss.parse.messages import quoted

    suffix, known = output.suffix.lower() if output else "", (*TARGETS, *_BOOSTERS)
    target = target.lower() if target is not None else "c" if suffix in _C_SUFFIXES else "numpy"
    if target not in known:
        raise LossError(f"There is no target {quoted(target)}. Choose one of {', '.join(known)}.")
    if suffix in ((".py",) if target == "c" else _C_SUFFIXES):
        raise LossError(f"The code for {target} does not belong in a {suffix} file.")
    if target in _BOOSTERS:
        from symloss.integrations import libraries

        if form or argument:
            raise LossError("--form and --argument do not apply to a boosting objective.")
        write(output, libraries.source(read, target))
        return
    with warnings.catch_warnings(record=True) as caught:
        write(output, source(read, target, form=form, arguments=argument or ()))
    for warning in caught:
        print(f"Warning: {warning.message}", file=sys.stderr)
