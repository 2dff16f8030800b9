"""What every command shares: how arguments are split, and how a run ends."""

from __future__ import annotations

import io
import re
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from symloss.errors import LossError

BAD_INPUT = 2


class Command(TyperCommand):
    """A command that reads `-log(p)` as a formula, and ends on a `LossError` with its message."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [p for p in self.get_params(ctx) if p.param_type_name == "option"]
        flags = {name for option in options for name in option.opts}
        valued = {name for o in options if not getattr(o, "is_flag", False) for name in o.opts}

        def is_formula(previous: str, word: str) -> bool:
            attached = word[:2] in valued and re.fullmatch(r"-[\w./=-]+", word)  # As in -j4.
            is_option = word in flags or attached or re.fullmatch(r"--([a-zA-Z].*)?|-", word)
            return word.startswith("-") and previous not in valued and not is_option

        # A leading space hides the minus from the option parser, and means nothing in a formula.
        pairs = zip(["", *args], args, strict=False)
        words = [f" {word}" if is_formula(previous, word) else word for previous, word in pairs]
        ctx.allow_extra_args = True  # `invoke` refuses them, with advice.
        return super().parse_args(ctx, words)

    def invoke(self, ctx: Any) -> Any:
        try:
            _refuse_extra(ctx.args)
            result = super().invoke(ctx)
            sys.stdout.flush()  # Here Typer deals with a closed pipe; at exit nothing would.
        except LossError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))
            sys.stdout = io.StringIO()  # If the disk is full, another flush at exit would fail too.
        else:
            return result
        print(f"Error: {message}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT)


def _refuse_extra(words: list[str]) -> None:
    if not words:
        return
    from symloss.parse.messages import quoted

    advice = "Put quotation marks around a formula or name with spaces."
    if re.fullmatch(r"\w+=.+", words[0]):
        advice = "Put --param before a parameter's value."
    elif words[0].isidentifier():
        advice += " For several losses, use symloss table or symloss compare."
    raise LossError(f"{quoted(' '.join(map(str.strip, words)))} is left over. {advice}")


def run(app: typer.Typer) -> None:
    sys.stdout = sys.stdout or io.StringIO()  # It is None if the shell has closed it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a user's letters.
    app(prog_name="symloss")
