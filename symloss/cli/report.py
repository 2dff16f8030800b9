"""`symloss report`: the atlas of the catalogue, and two papers reproduced."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_OUTPUT = "The folder to write to. It is made if it is missing."
_LIBRARIES = "Audit the losses of PyTorch, torchvision and Optax instead. It needs all three."


def command(
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help=_OUTPUT)],
    libraries: Annotated[bool, Option("--libraries", help=_LIBRARIES)] = False,
) -> None:
    """Build the atlas of the catalogue, and check the claims and experiments of two papers."""
    from symloss.report.reproduction import build, build_library_audit

    if libraries:
        print(f"Wrote {build_library_audit(output, _with_progress)}.", file=sys.stderr)
        return
    written = build(output, _with_progress)
    print(f"Wrote {len(written)} files. Start at {output / 'README.md'}.", file=sys.stderr)


def _with_progress(items: Sequence[Any], title: str) -> Iterable[Any]:
    """A bar on a terminal, and otherwise a line for each stage."""
    from rich.console import Console
    from rich.progress import track

    return track(items, f"{title:18}", console=Console(stderr=True))
