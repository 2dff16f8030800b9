"""What an audit found, as data and as a report."""

from __future__ import annotations

import html
import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from symloss.auditing.judging import Kind
from symloss.auditing.replacement import Original, replacement
from symloss.auditing.search import Interval
from symloss.model import Loss

_QUANTITIES = ("value", "gradient", "Hessian")
_WIDTH = 96


@dataclass(frozen=True)
class Place:
    """A range of inputs along one line."""

    parameter: str
    ranges: tuple[Interval, ...]
    setting: str  # What the parameter is, if not an argument, and what the other arguments are.

    def __str__(self) -> str:
        shown = [self._range(*ends) for ends in self.ranges[:3]]
        where = " or ".join(shown) + (" and elsewhere" if len(self.ranges) > 3 else "")
        return f"{where}, with {self.setting}" if self.setting else where

    def _range(self, lower: float, upper: float) -> str:
        digits = next(
            n for n in range(3, 18) if lower == upper or f"{lower:.{n}g}" != f"{upper:.{n}g}"
        )
        low, high = (_rounded(end, digits) for end in (lower, upper))
        if lower == upper:
            return f"{self.parameter} = {low}"
        if math.isinf(lower):
            return f"any {self.parameter}" if math.isinf(upper) else f"{self.parameter} <= {high}"
        return (
            f"{self.parameter} >= {low}"
            if math.isinf(upper)
            else f"{low} <= {self.parameter} <= {high}"
        )

    def to_dict(self) -> dict[str, Any]:
        ranges = [[_plain(end) for end in ends] for ends in self.ranges]
        return {"parameter": self.parameter, "ranges": ranges, "setting": self.setting}


@dataclass(frozen=True)
class Fault:
    """A wrong result. `got` and `expected` are its worst entry, at the mildest `inputs` found."""

    kind: Kind
    order: int  # 0 for the value, 1 for the gradient, 2 for an objective's Hessian.
    argument: str | None  # The variable that a derivative is in.
    inputs: tuple[Any, ...]  # As the function takes them.
    got: float
    expected: float
    place: Place
    reproduction: str  # A line of Python that gives `got`.
    hint: str | None = None
    is_remote: bool = False  # It takes an input or a loss of a size that no sane model gives.

    @property
    def is_minor(self) -> bool:
        return self.kind == "tail" or self.is_remote

    @property
    def summary(self) -> str:
        quantity = _QUANTITIES[self.order] + (f" for {self.argument}" if self.argument else "")
        got, expected = _told_apart(self.got, self.expected)
        lead = {
            "nan": f"False NaN in the {quantity}",
            "infinity": f"False infinity in the {quantity}",
            "digits": f"Lost digits in the {quantity}",
            "tail": f"Lost digits in a vanishing {quantity}",
            "difference": f"Wrong {quantity}",
        }[self.kind]
        return " ".join(filter(None, [f"{lead}: {got}, where it should be {expected}.", self.hint]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "order": self.order,
            "argument": self.argument,
            "inputs": [x.tolist() if hasattr(x, "tolist") else repr(x) for x in self.inputs],
            "got": _plain(self.got),
            "expected": _plain(self.expected),
            "place": self.place.to_dict(),
            "reproduction": self.reproduction,
            "hint": self.hint,
            "is_remote": self.is_remote,
        }


@dataclass(frozen=True)
class Guard:
    """A clamp or an epsilon, and where it matters. It is part of the formula, and so no fault."""

    text: str
    changes: Place | None  # Where it changes the loss by over 1%.
    kills_gradient: Place | None

    @property
    def summary(self) -> str:
        return f"{self.text} {self.effect}."

    @property
    def effect(self) -> str:
        effects = [
            f"{verb} for {place}"
            for verb, place in (
                ("changes the loss by over 1%", self.changes),
                ("kills the gradient", self.kills_gradient),
            )
            if place
        ]
        return "; and it ".join(effects) or "has no effect of 1% on the inputs tried"

    def to_dict(self) -> dict[str, Any]:
        places = {"changes": self.changes, "kills_gradient": self.kills_gradient}
        return {"text": self.text} | {
            key: place and place.to_dict() for key, place in places.items()
        }


@dataclass(frozen=True, repr=False)
class Audit:
    """The findings on one function. `print` gives the report."""

    name: str
    library: str
    dtype: str
    loss: Loss  # What the function was held to: the stated loss, or else its own formula.
    faults: tuple[Fault, ...]
    minor: tuple[Fault, ...]  # Errors only in a vanishing tail, or only at remote inputs.
    guards: tuple[Guard, ...]
    unguarded: Loss | None  # The formula without its guards.
    inputs_tried: int
    _original: Original = field(repr=False)

    def replacement(self, guards: bool = True) -> str:
        """The source of a standalone module in which the function is accurate.

        Args:
            guards: False leaves out the clamps and epsilons.
        """
        return replacement(self.loss if guards else self.unguarded or self.loss, self._original)

    @property
    def verdict(self) -> str:
        count = len(self.faults)
        faults = f"{count} faults" if count > 1 else "1 fault" if count else "no fault"
        return (
            f"{self.name} ({self.library}, {self.dtype}): {faults} in {self.inputs_tried:,} inputs"
        )

    @property
    def definition(self) -> str:
        if self.loss.name:
            return f"Held to {self.loss.label}"
        renamed = (a for a in self.loss.arguments if a.stands_for not in (None, a.name))
        names = " and ".join(f"{argument.stands_for} is {argument.name}" for argument in renamed)
        return f"{self.loss}" + (f"; {names}" if names else "")

    def _sections(self) -> Iterator[tuple[str, Sequence[Fault | Guard]]]:
        titled: dict[str, Sequence[Fault | Guard]] = {
            "Faults": self.faults,
            "Guards": self.guards,
            "Too small or too remote to count as faults": self.minor,
        }
        return ((title, items) for title, items in titled.items() if items)

    def __str__(self) -> str:
        def wrapped(text: str, first: str = "    ") -> str:
            return textwrap.fill(
                text, _WIDTH, initial_indent=first, subsequent_indent="    ", break_on_hyphens=False
            )

        lines = [self.verdict, wrapped(self.definition, "  ")]
        for title, items in self._sections():
            lines += ["", title]
            for item in items:
                lines.append(wrapped(item.summary, "  - "))
                if isinstance(item, Fault):
                    lines += [wrapped(f"For {item.place}."), f"    {item.reproduction}"]
        if self.unguarded:
            lines += ["", "Without the guards", wrapped(str(self.unguarded), "  ")]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def entry(item: Fault | Guard) -> str:
            if isinstance(item, Guard):
                return f"<li>{html.escape(item.summary)}</li>"
            text = html.escape(f"{item.summary} For {item.place}.")
            return f"<li>{text}<pre>{html.escape(item.reproduction)}</pre></li>"

        parts = [
            f"<p><b>{html.escape(self.verdict)}</b><br><code>{html.escape(self.definition)}</code></p>"
        ]
        parts += [
            f"<p><b>{title}</b></p><ul>{''.join(map(entry, items))}</ul>"
            for title, items in self._sections()
        ]
        if self.unguarded:
            parts.append(
                f"<p>Without the guards: <code>{html.escape(str(self.unguarded))}</code></p>"
            )
        return "".join(parts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "library": self.library,
            "dtype": self.dtype,
            "loss": self.definition,
            "inputs_tried": self.inputs_tried,
            "faults": [fault.to_dict() for fault in self.faults],
            "minor": [fault.to_dict() for fault in self.minor],
            "guards": [guard.to_dict() for guard in self.guards],
            "unguarded": self.unguarded and str(self.unguarded),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)


def _plain(x: float) -> float | str:
    """JSON has no NaN and no infinity."""
    return x if math.isfinite(x) else str(x)


def _rounded(x: float, digits: int) -> str:
    """With more digits if fewer would make it look whole, as they would 0.99999."""
    texts = (f"{x + 0:.{n}g}" for n in range(digits, 18))
    return next(text for text in texts if float(text) == x or abs(float(text)) != 1)


def _told_apart(got: float, expected: float) -> tuple[str, str]:
    pairs = ((f"{got + 0:.{n}g}", f"{expected + 0:.{n}g}") for n in range(4, 18))
    return next(pair for pair in pairs if pair[0] != pair[1])
