"""The format of a loss file: TOML text becomes entries, whose formulas are still text."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from symloss.errors import LossError
from symloss.parse import limits
from symloss.parse.messages import quoted, suggestion, within

VERSION = 1

# tomllib takes quadratic time and memory over the parts of a dotted key.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){9}""")
_TOO_DEEP = "Its keys or lists are nested too deeply."


@dataclass(frozen=True)
class Entry:
    """One table of a loss file. The fields after `file` are the table's keys."""

    name: str
    file: str
    formula: str
    variable: str | None = None
    domain: str | None = None
    assume: tuple[str, ...] = ()
    defaults: Mapping[str, object] = field(default_factory=dict)
    family: str | None = None
    citation: str | None = None
    aliases: tuple[str, ...] = ()
    note: str | None = None

    @property
    def is_multivariate(self) -> bool:
        """Whether it lists several variables or a shape, as each such built-in entry does."""
        return any(mark in (self.variable or "") for mark in ",;[")

    def place(self, key: str = "") -> str:
        return _place(self.file, self.name, key)


_KEYS = [key.name for key in fields(Entry)[2:]]
_LISTS = ("assume", "aliases")


def read_entries(path: Path) -> list[Entry]:
    with within(str(path)):
        tables = _decode(_text(path))
        _check_layout(tables)
    del tables["version"]
    return [_entry(str(path), name, table) for name, table in tables.items()]


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.MAX_FILE_LENGTH + 1)
    except UnicodeDecodeError:
        raise LossError("The file is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise LossError(f"The file cannot be read: {cause}.") from None
    if len(text) > limits.MAX_FILE_LENGTH:
        raise LossError(
            f"The file is too long: the limit is {limits.MAX_FILE_LENGTH:,} characters."
        )
    return text


def _decode(text: str) -> dict[str, object]:
    if _LONG_KEY.search(text):
        raise LossError(_TOO_DEEP)
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        is_escape = "'\\'" in str(error) or "hex" in str(error)
        hint = " Put LaTeX in 'single quotes'." if is_escape else ""
        raise LossError(f"This is not valid TOML: {error}.{hint}") from None
    except (ValueError, InvalidOperation):
        raise LossError(limits.TOO_MANY_DIGITS) from None
    except RecursionError:
        raise LossError(_TOO_DEEP) from None


def _check_layout(tables: Mapping[str, object]) -> None:
    version = tables.get("version")
    if not isinstance(version, int | Decimal) or isinstance(version, bool):
        raise LossError(f"A loss file starts with the line: version = {VERSION}")
    if version != VERSION:
        raise LossError(f"The file is not of version {VERSION}, the one that this symloss reads.")
    if len(tables) == 1:
        raise LossError("The file has no loss. Add a heading such as [my_loss] and a formula.")


def _entry(file: str, name: str, table: object) -> Entry:
    if not isinstance(table, dict):
        raise LossError(f"{file}: {quoted(name)} must come under a heading such as [my_loss].")
    with within(_place(file, name)):
        _check_name(name)
        for key in table:
            if key not in _KEYS:
                hint = suggestion(key, _KEYS) or f" The keys are {', '.join(_KEYS)}."
                raise LossError(f"There is no key {quoted(key)}.{hint}")
        if "formula" not in table:
            raise LossError("The key formula is missing.")
    for key, value in table.items():
        try:  # Every command reads the whole catalogue, so a place is only worded for an error.
            table[key] = _checked(key, value)
        except LossError as error:
            raise LossError(f"{_place(file, name, key)}: {error}") from None
    return Entry(name, file, **table)


def _checked(key: str, value: object) -> object:
    if key == "defaults":
        if not isinstance(value, dict):
            raise LossError("This must be a table, such as { delta = 1 }.")
        return value
    if key not in _LISTS:
        if not isinstance(value, str):
            raise LossError("This must be text in quotation marks.")
        return value.strip() if key == "formula" else " ".join(value.split())
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise LossError("This must be a list of texts, each in quotation marks.")
    if key == "aliases":
        for alias in items:
            _check_name(alias)
    return tuple(items)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[^\W_][\w -]{0,99}", name):
        raise LossError(
            "A name is up to 100 letters, digits, underscores, hyphens and spaces, "
            "and starts with a letter or a digit."
        )


def _place(file: str, name: str, key: str = "") -> str:
    return f"{file}, entry {quoted(name)}" + (f", key {key}" if key else "")
