"""`symloss conjugate`, `envelope`, `from-gradient` and `smooth`: a new loss from an old one."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import symloss
from symloss.cli.options import Assume, Domain, Form, OneLoss, Param, Var, read_loss
from symloss.errors import LossError
from symloss.report.files import write

if TYPE_CHECKING:
    from symloss.model import Loss

_SIZE = "A positive number, or a name to keep it as a parameter."
_OUTPUT = "Save the new loss as a loss file, NAME.toml, which every command reads."

LossFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", readable=False, help=_OUTPUT)
]


def conjugate(
    loss: OneLoss,
    output: LossFile = None,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
) -> None:
    """Find the convex conjugate of a loss."""
    _show(symloss.conjugate(read_loss(loss, param, assume, var, domain, form)), output)


def envelope(
    loss: OneLoss,
    step: Annotated[str, Option("--step", metavar="STEP", help=_SIZE)] = "1",
    output: LossFile = None,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
) -> None:
    """Find the Moreau envelope of a loss."""
    _show(symloss.envelope(read_loss(loss, param, assume, var, domain, form), step), output)


def from_gradient(
    gradient: Annotated[str, Argument(metavar="GRADIENT", help="The slope, as a formula.")],
    output: LossFile = None,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
) -> None:
    """Find the loss that has a given slope."""
    _show(symloss.from_gradient(read_loss(gradient, param, assume, var, domain)), output)


def smooth(
    loss: OneLoss,
    width: Annotated[str, Option("--width", metavar="WIDTH", help=_SIZE)],
    order: Annotated[int, Option(metavar="N", help="The number of continuous derivatives.")] = 2,
    output: LossFile = None,
    param: Param = None,
    assume: Assume = None,
    var: Var = None,
    domain: Domain = None,
    form: Form = None,
) -> None:
    """Round off the kinks and jumps of a loss."""
    _show(symloss.smooth(read_loss(loss, param, assume, var, domain, form), width, order), output)


COMMANDS: dict[str, Callable[..., None]] = {
    "conjugate": conjugate,
    "envelope": envelope,
    "from-gradient": from_gradient,
    "smooth": smooth,
}


def _show(loss: Loss, output: Path | None) -> None:
    from symloss.report.loss_file import loss_file
    from symloss.report.wrapping import terminal_width, wrap

    if output is None:
        paragraphs = (wrap(text, terminal_width(), "    ") for text in (str(loss), *loss.notes))
        write(None, "".join(f"{line}\n" for lines in paragraphs for line in lines))
    elif output.suffix.lower() == ".toml" or str(output) == "-":
        write(output, loss_file(loss, output.stem))
    else:
        raise LossError(f"A loss file's name ends in .toml, unlike {output.name}.")
