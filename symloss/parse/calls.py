"""What reading a formula yields, and the calls of functions and losses that both parsers share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from keyword import iskeyword

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.printing import to_text
from symloss.formula.tree import Node
from symloss.model import Loss
from symloss.parse import functions, limits


@dataclass(frozen=True)
class Parsed:
    formula: Node
    arguments: tuple[str, ...] = ()  # The names in a leading "L(r) =".
    assumptions: tuple[Node, ...] = ()  # The parameter ranges of the losses that it calls.
    notes: tuple[str, ...] = ()


@dataclass
class Calls:
    """Expands calls, and keeps what the called losses bring with them."""

    losses: Mapping[str, Loss] = field(default_factory=dict)
    assumptions: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def knows(self, name: str) -> bool:
        return name in functions.FUNCTIONS or name in self.losses

    def accepts(self, name: str, count: int) -> bool:
        try:
            self._signature(name).bind(*range(count))
        except TypeError:
            return False
        return True

    def expand(self, name: str, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
        if name in functions.FUNCTIONS:
            return functions.call(name, args, named)
        loss = self.losses[name]
        keywords = {_keyword(key): value for key, value in named.items()}
        bound = functions.bind(name, self._signature(name), args, keywords).arguments
        values = {v.name: bound[_keyword(v.name)] for v in loss.variables}
        for p in loss.parameters:
            if given := bound.get(_keyword(p.name)):
                values[p.name] = given
            elif default := p.value or p.default:
                values[p.name] = default
                shown = to_text(default, caret=True)
                self.notes.append(f"{name} is called with its default {p.name} = {shown}.")
            else:
                raise LossError(f"{name} needs a value for {p.name}, which has no default.")
        for stated in loss.assumptions:
            assumption = stated.substitute(values)
            limits.check_tree(assumption)
            if truth(assumption) is False:
                raise LossError(f"{name} needs {to_text(stated, caret=True)}.")
            if truth(assumption) is None:
                self.assumptions.append(assumption)
        return loss.formula.substitute(values)

    def parsed(self, formula: Node, arguments: tuple[str, ...] = ()) -> Parsed:
        limits.check_tree(formula)
        assumptions, notes = dict.fromkeys(self.assumptions), dict.fromkeys(self.notes)
        return Parsed(formula, arguments, tuple(assumptions), tuple(notes))

    def _signature(self, name: str) -> Signature:
        if name in functions.FUNCTIONS:
            return functions.signature(name)
        loss, kind = self.losses[name], Parameter.POSITIONAL_OR_KEYWORD
        required = [Parameter(_keyword(v.name), kind) for v in loss.variables]
        optional = [Parameter(_keyword(p.name), kind, default=None) for p in loss.parameters]
        return Signature(required + optional)


def _keyword(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name
