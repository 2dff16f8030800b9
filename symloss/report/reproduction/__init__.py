"""Everything in reports/: the atlas, and the two papers' claims and experiments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from symloss.errors import LossError
from symloss.report.comparison import write_together
from symloss.report.files import FilePath, write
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
    _make_folder(Path(folder, "figures"))
    recovered = [recovery.run(case) for case in track(recovery.CASES, "Low-rank recovery")]
    files = {
        Path(folder, name): item.encode() if isinstance(item, str) else rendered(item, name[-3:])
        for name, item in track(list(contents(recovered, track).items()), "Drawing")
    }
    write_together(files)
    return list(files)


def build_library_audit(folder: FilePath, track: Track = quietly) -> Path:
    """Write the one page that needs other libraries, and changes with their versions."""
    from symloss.report.reproduction import library_losses

    cases, path = library_losses.cases(), Path(folder, library_losses.PAGE)
    _make_folder(path.parent)
    write(path, library_losses.report([library_losses.examined(c) for c in track(cases, "Audits")]))
    return path


def _make_folder(folder: Path) -> None:
    for part in (folder.parent, folder):
        try:
            part.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LossError(f"Cannot make the folder {part}: {error.strerror}.") from None
