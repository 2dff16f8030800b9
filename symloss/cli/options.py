"""The arguments and options that commands share, and the losses that they describe."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from symloss.errors import LossError

if TYPE_CHECKING:
    from symloss.model import Loss

FORMAT_HELP = "By default the one that the output's suffix stands for, or text."
_LOSS = "a catalogue name, a formula (typed or LaTeX) or a loss file"

TextOrJson = StrEnum("TextOrJson", "text json")

OneLoss = Annotated[str, Argument(metavar="LOSS", help=f"The loss: {_LOSS}.")]
Losses = Annotated[list[str] | None, Argument(metavar="LOSS", help=f"Each is {_LOSS}.")]
Param = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=VALUE", help="Give a parameter a value. Repeat for more."),
]
Assume = Annotated[
    list[str] | None,
    Option("--assume", metavar="CONDITION", help='Such as "q > 1". Repeat for more.'),
]
Var = Annotated[
    str | None,
    Option("--var", metavar="NAME", help="The variable, or several with commas, as in u,v."),
]
Domain = Annotated[
    str | None,
    Option("--domain", metavar="INTERVAL", help='The variable\'s range, such as "(0, 1]".'),
]
Form = Annotated[
    str | None,
    Option("--form", metavar="FORM", help="logit takes a loss of a probability in its logit."),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", readable=False, help="Write to this file."),
]


def settings(
    param: list[str] | None,
    assume: list[str] | None,
    var: str | None,
    domain: str | None,
    form: str | None = None,
) -> dict[str, Any]:
    """The shared options, as the keyword arguments of `symloss.loss`."""
    from symloss.parse.messages import quoted

    given = {"assume": assume, "var": var, "domain": domain, "form": form}
    values: dict[str, Any] = {}
    for text in param or ():
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value or "=" in value:
            raise LossError(f"--param takes one NAME=VALUE, such as delta=1.5, not {quoted(text)}.")
        if name in given:
            raise LossError(f"{quoted(name)} is an option, not a parameter. Use --{name}.")
        if values.setdefault(name, value) != value:
            both = f"{quoted(values[name])} and {quoted(value)}"
            raise LossError(f"--param gives {quoted(name)} two values, {both}.")
    return values | {key: option for key, option in given.items() if option}


def read_loss(
    text: str,
    param: list[str] | None,
    assume: list[str] | None,
    var: str | None,
    domain: str | None,
    form: str | None = None,
) -> Loss:
    options = settings(param, assume, var, domain, form)
    from symloss.reading import loss

    return loss(text, **options)
