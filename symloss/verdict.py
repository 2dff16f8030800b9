"""What was proved about one property, and why."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from symloss.formula.expression import Expression, SymPySymbols
from symloss.formula.printing import condition_text
from symloss.formula.tree import Node

T = TypeVar("T")
_MOST_REASONS = 3

# Text is a word such as "none", or an `Expression` such as "delta", "3*sqrt(3)/8" or "oo".
Value = bool | int | str


class Reasons(str):
    """Arguments that differ between ranges of the parameters, as one sentence.

    `parts` holds each range and its argument, the most general first.
    """

    parts: tuple[tuple[Node, str], ...]

    def __new__(cls, parts: tuple[tuple[Node, str], ...]) -> Reasons:
        said = [f"for {condition_text(when)}, {why}" for when, why in parts[:_MOST_REASONS]]
        if len(parts) > _MOST_REASONS:
            said.append("the other cases are proved one by one")
        self = super().__new__(cls, "; ".join(said))
        self.parts = parts
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Reasons, (self.parts,)


@dataclass(frozen=True)
class Case:
    """A value proved for the parameters that satisfy `when`."""

    when: str
    value: Value
    reason: str


@dataclass(frozen=True)
class Verdict:
    """`value` is set only if it is proved for every allowed value of the parameters.

    Otherwise `cases` holds what was proved under conditions. If they leave a gap, `complete` is
    false and `reason` says what stood in the way.
    """

    value: Value | None
    reason: str
    cases: tuple[Case, ...] = ()
    complete: bool = True
    witness: tuple[str, ...] = ()
    at_defaults: Verdict | None = None  # Beside an incomplete verdict on a catalogue loss.
    applicable: bool = True

    def __bool__(self) -> bool:
        if self.value is None:
            kind = "conditional" if self.cases else "unknown" if self.applicable else "inapplicable"
            raise TypeError(f"This verdict is {kind}, so it is neither true nor false: {self}")
        if not isinstance(self.value, bool):
            raise TypeError(f"This verdict is {self.value}, not true or false. Use its .value.")
        return self.value

    def __str__(self) -> str:
        if self.value is not None:
            return f"{self.value} ({self.reason})"
        parts = [f"{case.value} if {case.when}" for case in self.cases]
        if not self.applicable:
            parts.append(f"not applicable ({self.reason})")
        elif not self.complete:
            parts.append(f"{'otherwise ' if parts else ''}unknown ({self.reason})")
        return "; ".join(parts)

    def in_symbols(self, symbols: SymPySymbols) -> Verdict:
        """The same verdict, whose formulas SymPy converts into these symbols."""

        def bound(value: T) -> T | Expression:
            return Expression(value.tree, symbols) if isinstance(value, Expression) else value

        return replace(
            self,
            value=bound(self.value),
            cases=tuple(replace(c, when=bound(c.when), value=bound(c.value)) for c in self.cases),
            witness=tuple(map(bound, self.witness)),
            at_defaults=None if self.at_defaults is None else self.at_defaults.in_symbols(symbols),
        )

    def to_dict(self) -> dict[str, Any]:
        optional = {
            "cases": [{key: _plain(item) for key, item in vars(c).items()} for c in self.cases],
            "witness": list(map(str, self.witness)),
            "at_defaults": None if self.at_defaults is None else self.at_defaults.to_dict(),
        }
        found: dict[str, Any] = {"value": _plain(self.value), "reason": str(self.reason)}
        found |= {key: item for key, item in optional.items() if item}
        return found if self.applicable else found | {"applicable": False}


def _plain(value: Value | None) -> Value | None:
    """Without its tree, for serialisers that take no subclass of `str`."""
    return str(value) if isinstance(value, str) else value
