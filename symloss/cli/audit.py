"""`symloss audit`: a function from a Python file, run against the exact values of its formula."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from symloss.cli.options import TextOrJson
from symloss.errors import LossError
from symloss.report.files import write

FAULT_FOUND = 1

_FUNCTION = "A function or a module of PyTorch, JAX or NumPy. The file is run."
_INPUTS = 'The kind and shape of each argument, such as "real[N,K] label[N]". By default a guess.'
_WRT = "The position of a variable, from 0. Repeat for more."
_AGAINST = "A loss to hold the function to: a catalogue name, a formula or a loss file."
_DTYPE = "float32, float64, float16 or bfloat16. By default float32, or float64 for NumPy."
_OUTPUT = "Write an accurate replacement to this Python file."
_GUARDS = "Whether the replacement keeps the clamps and epsilons."


def command(
    function: Annotated[str, Argument(metavar="FILE.py:NAME", help=_FUNCTION)],
    inputs: Annotated[str | None, Option("--inputs", metavar="KINDS", help=_INPUTS)] = None,
    wrt: Annotated[list[int] | None, Option("--wrt", metavar="POSITION", help=_WRT)] = None,
    against: Annotated[str | None, Option("--against", metavar="LOSS", help=_AGAINST)] = None,
    dtype: Annotated[str | None, Option("--dtype", metavar="TYPE", help=_DTYPE)] = None,
    style: Annotated[
        TextOrJson, Option("--format", help="How to print the report.")
    ] = TextOrJson.text,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help=_OUTPUT)] = None,
    guards: Annotated[bool, Option("--guards/--no-guards", help=_GUARDS)] = True,
) -> None:
    """Find where a loss's code gives NaN or loses digits, and write a replacement."""
    from symloss.auditing import audit, files

    if output and (output.suffix != ".py" or output.resolve() == files.path_in(function).resolve()):
        raise LossError("A replacement needs a Python file of its own. For JSON, use --format.")
    with redirect_stdout(sys.stderr):  # The user's code may print.
        code, name = files.load(function)
        examples, guess = files.examples_for(code, inputs)
        if guess:
            print(f'Taking the inputs to be "{guess}". Give --inputs to change that.')
        found = audit(code, *examples, wrt=wrt or None, against=against, dtype=dtype, name=name)
    print(found.to_json() if style == "json" else found, flush=True)
    if output:
        write(output, found.replacement(guards))
        better, _ = files.load(f"{output}:{name.removesuffix('()')}")
        left = audit(better, *examples, wrt=wrt or None, dtype=dtype).faults
        outcome = f"It is not free of faults. {left[0].summary}" if left else "It passes its audit."
        print(f"Wrote a replacement to {output}. {outcome}", file=sys.stderr)
    if found.faults:
        raise typer.Exit(FAULT_FOUND)
