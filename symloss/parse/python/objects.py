"""The things that a name in pasted code can stand for, besides trees."""

from __future__ import annotations

import ast
from collections import ChainMap
from dataclasses import dataclass, field

from symloss.errors import LossError
from symloss.formula.tree import Node


@dataclass(eq=False)
class Function:
    definition: ast.FunctionDef | ast.Lambda
    scope: Scope  # Where it was defined.
    receiver: Instance | None = None  # Its `self`, if it is a bound method.

    @property
    def name(self) -> str:
        return getattr(self.definition, "name", "lambda")


@dataclass(eq=False)
class Class:
    name: str
    members: dict[str, Value]


@dataclass(eq=False)
class Instance:
    of: Class
    attributes: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False)
class Unreadable:
    """What an assignment could not be read as. That matters only if the name is used."""

    error: LossError


Value = Node | Function | Class | Instance | Unreadable
Scope = ChainMap[str, Value]


class PlacedError(LossError):
    """An error that already shows its line."""


class Raised(PlacedError):
    """The code reaches a `raise`."""
