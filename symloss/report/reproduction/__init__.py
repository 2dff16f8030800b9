"""Everything in reports/: the atlas, and the two papers' claims and experiments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from symloss.errors import LossError
from symloss.report.comparison import write_together
from symloss.report.files import FilePath
from symloss.report.plots.style import rendered
from symloss.report.reproduction import atlas, claims, classifier, line_fit, recovery
from symloss.report.reproduction.overview import overview
from symloss.report.reproduction.pages import Files, page

# Like `rich.progress.track`: it passes items on, and may show how far along they are.
Track = Callable[[Sequence[Any], str], Iterable[Any]]


def quietly(items: Sequence[Any], _title: str) -> Iterable[Any]:
    return items


def contents(recovered: Sequence[recovery.Result], track: Track = quietly) -> Files:
    """Each file by its path in the folder, given the results of the one long experiment."""
    decided = [claims.decided(claim) for claim in track(list(claims.stated()), "Claims")]
    files: Files = {"README.md": page("README.md"), "figures/overview.png": overview()}
    files |= atlas.index() | claims.files(decided) | recovery.files(recovered)
    for family in track(atlas.FAMILIES, "Atlas"):
        files |= atlas.family(family)
    for experiment in track([classifier, line_fit], "Small experiments"):
        files |= experiment.files()
    return files


def build(folder: FilePath, track: Track = quietly) -> list[Path]:
    """Write the reports, once all of them have been made."""
    for part in (Path(folder), Path(folder, "figures")):
        try:
            part.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LossError(f"Cannot make the folder {part}: {error.strerror}.") from None
    recovered = [recovery.run(case) for case in track(recovery.CASES, "Low-rank recovery")]
    files = {
        Path(folder, name): item.encode() if isinstance(item, str) else rendered(item, name[-3:])
        for name, item in track(list(contents(recovered, track).items()), "Drawing")
    }
    write_together(files)
    return list(files)
