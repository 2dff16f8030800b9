"""Entries by name. Each becomes a `Loss` when it is first asked for."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from symloss.catalog.entries import Entry
from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse import limits, parse_formula
from symloss.parse.messages import quoted, suggestion, within
from symloss.parse.roles import assumed_names, new_loss, refined
from symloss.parse.tokens import ascii_name


class Collection(Mapping[str, Loss]):
    """Losses in file order, found by name or alias in any case, with hyphens or spaces.

    Their formulas may call one another, and the losses of `outer`.
    """

    def __init__(self, entries: Iterable[Entry], outer: Mapping[str, Loss] | None = None) -> None:
        self.entries = tuple(entries)
        self._outer = outer or {}
        self._losses: dict[str, Loss] = {}
        self._index: dict[str, Entry] = {}
        for entry in self.entries:
            for name in (entry.name, *entry.aliases):
                if (other := self._index.setdefault(_key(name), entry)) is not entry:
                    clash = f"{quoted(name)} is already a name of {quoted(other.name)}."
                    raise LossError(f"{entry.place()}: {clash}")

    def find(self, name: str) -> Entry | None:
        key = _key(name)
        return self._index.get(key) or self._index.get(key.removesuffix("loss"))

    def suggestion(self, word: str) -> str:
        names = (name for entry in self.entries for name in (entry.name, *entry.aliases))
        return suggestion(re.sub(r"[\s-]+", "_", word), names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.find(name) is not None

    def __getitem__(self, name: str) -> Loss:
        if (entry := self.find(name)) is None:
            raise KeyError(name)
        return self._loss(entry, ())

    def __iter__(self) -> Iterator[str]:
        return (entry.name for entry in self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def _loss(self, entry: Entry, callers: tuple[Entry, ...]) -> Loss:
        if entry.name in self._losses:
            return self._losses[entry.name]
        if entry in callers or len(callers) > limits.MAX_CALLS:
            problem = f"Losses call one another in a circle, or more than {limits.MAX_CALLS} deep."
            raise LossError(f"{entry.place('formula')}: {problem}")
        called = {
            name: self._loss(other, (*callers, entry))
            for name in re.findall(r"\b(\w++)\}?\s*+(?:\\left)?\(", entry.formula)
            if (other := self.find(name)) and other is not entry
        }
        loss = _build(entry, ChainMap(called, self._outer))  # type: ignore[arg-type]
        return self._losses.setdefault(entry.name, loss)


def _build(entry: Entry, losses: Mapping[str, Loss]) -> Loss:
    with within(entry.place("assume")):
        declared = {*assumed_names(entry.assume), *map(ascii_name, entry.defaults)}
    with within(entry.place("formula")):
        parsed = parse_formula(entry.formula, losses, declared)
    with within(entry.place("formula" if entry.variable is None else "variable")):
        loss = new_loss(parsed, entry.variable, declared, set(map(ascii_name, entry.defaults)))
    loss = replace(loss, name=entry.name, family=entry.family, citation=entry.citation)
    with within(entry.place("domain")):
        loss = refined(loss, domain=entry.domain)
    with within(entry.place("assume")):
        loss = refined(loss, assume=entry.assume)
    with within(entry.place("defaults")):
        defaults = refined(loss, values=entry.defaults).values
        parameters = tuple(replace(p, default=defaults.get(p.name)) for p in loss.parameters)
        loss = replace(loss, parameters=parameters)
        loss.at_defaults()  # Refuses a default outside its range.
    return replace(loss, notes=(entry.note, *loss.notes)) if entry.note else loss


def _key(name: str) -> str:
    return re.sub(r"['’]s\b|[\s_–-]", "", ascii_name(name).lower())
