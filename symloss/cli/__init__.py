"""The command line. Each command is the function `command` of the module with its name.

A command imports the engine inside its body, so that `--help` and `list` start at once.
"""

from importlib import import_module

import typer

from symloss.cli.running import Command, run

COMMANDS = [
    "analyze",
    "list",
    "table",
    "equivalent",
    "export",
]

app = typer.Typer(
    help="Derive, prove, compare and export loss functions from their formulas.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    app.command(name, cls=Command)(import_module(f"symloss.cli.{name}").command)


def main() -> None:
    run(app)
