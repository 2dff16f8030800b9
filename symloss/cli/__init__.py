"""The command line. Most commands are the function `command` of the module with their name.

A command imports the engine inside its body, so that `--help` and `list` start at once.
"""

import sys
from copy import copy
from importlib import import_module
from typing import Annotated

import typer

from symloss.cli import transforms
from symloss.cli.running import Command, run

COMMANDS = [
    "analyze",
    "list",
    "table",
    "compare",
    "plot",
    "equivalent",
    "export",
    "audit",
    "report",
]

app = typer.Typer(
    help="Derive, prove, compare and export loss functions from their formulas.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_functions = {name: import_module(f"symloss.cli.{name}").command for name in COMMANDS}
for name, command in (_functions | transforms.COMMANDS).items():
    app.command(name, cls=Command, short_help=command.__doc__)(command)  # So it is never cut short.


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"symloss {version('symloss')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that come before a command."""


def main() -> None:
    """Typer builds the options of all its commands, so it is given only the one that is named."""
    program = copy(app)
    named = [command for command in app.registered_commands if command.name in sys.argv[1:2]]
    program.registered_commands = named or app.registered_commands
    run(program)
