"""Output files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from symloss.errors import LossError

FilePath = str | os.PathLike[str]

_SUFFIXES = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".csv": "csv",
    ".tex": "latex",
    ".json": "json",
}
# Plain text in one of these would look like a damaged file.
_FOREIGN = ".xlsx .xls .ods .docx .pdf .html .htm .png .svg .tsv .jsonl .yaml .toml .parquet"


def format_of(path: FilePath | None) -> str:
    suffix = Path(path or "").suffix.lower()
    if suffix in _FOREIGN.split():
        raise LossError(f"This cannot be written as {suffix}. Use .txt, .md, .csv, .tex or .json.")
    return _SUFFIXES.get(suffix, "text")


def write(path: FilePath | None, content: str | bytes | Iterable[str]) -> None:
    """Write text, bytes or a stream of text to a file. Without a path, or with "-", print it."""
    parts = [content] if isinstance(content, str | bytes) else content
    if path is None or os.fspath(path) == "-":
        for part in parts:
            sys.stdout.buffer.write(part) if isinstance(part, bytes) else sys.stdout.write(part)
            sys.stdout.flush()
        return
    with replacing(path) as draft, draft.open("wb") as file:
        for part in parts:
            file.write(part if isinstance(part, bytes) else part.encode(errors="backslashreplace"))


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A draft beside the file, which takes the file's place only if the block succeeds."""
    try:
        target = _writable(Path(path))
        if target.exists() and not target.is_file():  # A device or a pipe cannot be replaced.
            yield target
            return
        target = target.resolve()  # A link stays a link.
        draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix[:16]}")
        draft.touch(exist_ok=False)
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LossError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from None


def _writable(path: Path) -> Path:
    if path.is_dir():
        raise OSError("it is a folder, and a file's name is needed")
    if not path.parent.is_dir():
        raise OSError(f"there is no folder {path.parent}")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError("it is read-only")
    return path
