"""Which losses a plot or a comparison shows, and at which values they are drawn."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, product
from typing import Any

from symloss import catalog, reading
from symloss.analysis import Analysis
from symloss.batch.settings import Settings
from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse.stop_gradient import without_stop_gradient

MOST_LOSSES = 100
MEANINGS = {"r": "residual", "z": "margin", "p": "probability", "f": "prediction"}
_USUAL_DATA = ("1", "1/2", "2", "0", "-1")
_SETTINGS = ("var", "domain", "assume", "form")


def selected(sources: Iterable[object], options: Mapping[str, Any]) -> list[Loss]:
    """The distinct losses. A file or a family stands for all of its own, and a parameter with a
    list of values gives a loss for each."""
    lists = [
        _limited(value) if name not in _SETTINGS and _is_many(value) else [value]
        for name, value in options.items()
    ]
    choices = (dict(zip(options, values, strict=True)) for values in _limited(product(*lists)))
    settings = [Settings(**choice) for choice in choices]
    if not settings:
        raise LossError("A parameter's list of values is empty.")
    found = (each.read(source) for source in _limited(expanded(sources)) for each in settings)
    losses = _limited(_distinct(found))
    if not losses:
        raise LossError("Name at least one loss.")
    settings[0].check_used({p.name for loss in losses for p in loss.parameters})
    return losses


def with_values(loss: Loss) -> Loss:
    """The loss as it is drawn: at its defaults, and with 1 for a target or other single datum."""
    loss = loss.at_defaults()
    for name in loss.free_parameters:
        if name in loss.data and not loss.is_multivariate:
            loss = _with_datum(loss, name)
    if loss.is_multivariate and loss.free_parameters:  # Such as a label. The slice picks a value.
        chosen: dict[str, Any] = sliced(loss).values
        loss = reading.loss(loss, **{name: chosen[name] for name in loss.free_parameters})
    for name in loss.free_parameters:
        how = f"Give it one, as in --param {name}=1, or {name}=1 in Python."
        raise LossError(f"{loss.title} cannot be drawn, since {name} has no value. {how}")
    return loss


def _with_datum(loss: Loss, name: str) -> Loss:
    for value in _USUAL_DATA:
        with suppress(LossError):  # The value is out of range.
            given: dict[str, Any] = {name: value}
            return reading.loss(loss, **given)
    return loss


def sliced(loss: Loss) -> Loss:
    """The values of a loss of one variable, or of a loss of several along one line."""
    loss = without_stop_gradient(loss)
    if not loss.is_multivariate:
        return loss
    from symloss.multivariate.slices import slice_of

    return slice_of(loss).at_defaults()


def slice_place(loss: Loss) -> str:
    """Such as "at f = [t, -1], y = 0" for a slice, and nothing for any other loss."""
    from symloss.multivariate.slices import SliceNote

    return "".join(f"at {note.place}" for note in loss.notes if isinstance(note, SliceNote))


def families() -> dict[str, list[str]]:
    """The names in each family of the catalogue."""
    found: dict[str, list[str]] = {}
    for entry in catalog.builtin().entries:
        found.setdefault(entry.family or "other", []).append(entry.name)
    return found


def expanded(sources: Iterable[object]) -> Iterator[object]:
    """With each loss file, family and list replaced by its losses."""
    for source in sources:
        text = os.fspath(source).strip() if isinstance(source, str | os.PathLike) else ""
        if isinstance(source, Analysis):
            yield source.loss
        elif text.lower().endswith(".toml"):
            yield from reading.load_losses(text).values()
        elif family := families().get(text.lower().replace("_", " ").replace("-", " ")):
            yield from family
        elif _is_many(source):
            yield from expanded(source.values() if isinstance(source, Mapping) else source)  # type: ignore[arg-type]
        else:
            yield source


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _distinct(losses: Iterable[Loss]) -> Iterator[Loss]:
    seen = set()
    for loss in losses:
        if loss not in seen:
            seen.add(loss)
            yield loss


def _limited(items: Iterable[Any]) -> list[Any]:
    if len(found := list(islice(items, MOST_LOSSES + 1))) > MOST_LOSSES:
        advice = "`symloss table` lists any number"
        raise LossError(f"At most {MOST_LOSSES} losses can be shown together. {advice}.")
    return found
