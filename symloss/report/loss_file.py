"""A loss of one variable as a loss file."""

from __future__ import annotations

import json
import re

from symloss.catalog.entries import VERSION
from symloss.formula.printing import to_text
from symloss.formula.tree import apply, number, symbol
from symloss.model import Loss


def loss_file(loss: Loss, name: str) -> str:
    """The TOML for a loss whose parameters are all free. JSON's strings and lists are TOML's."""
    assumed = [to_text(assumption, caret=True) for assumption in loss.assumptions]
    bounded = {name for assumption in loss.assumptions for name in assumption.symbols()}
    # A file would take a parameter with no assumption as positive.
    assumed += [f"{name} real" for name in loss.free_parameters if name not in bounded]
    # And it knows only the parameters that its formula or its domain mentions.
    domain = loss.variable.domain
    mentioned = apply("tuple", loss.formula, domain.lower, domain.upper).symbols()
    idle = [apply("mul", number(0), symbol(n)) for n in loss.free_parameters if n not in mentioned]
    keys = {
        "formula": to_text(apply("add", loss.formula, *idle) if idle else loss.formula, caret=True),
        "variable": loss.variable.name,
        "domain": str(domain),
        "assume": assumed,
        "note": " ".join(loss.notes),
    }
    table = name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,99}", name) else "new_loss"
    lines = [f"version = {VERSION}", "", f"[{table}]"]
    lines += [f"{key} = {_quoted(value)}" for key, value in keys.items() if value]
    lines += [
        f"defaults.{_quoted(p.name)} = {_quoted(to_text(p.default, caret=True))}"
        for p in loss.parameters
        if p.default
    ]
    return "\n".join(lines) + "\n"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
