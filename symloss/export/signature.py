"""How generated functions are called: their arguments in order, and their options."""

from __future__ import annotations

import keyword
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from symloss.errors import LossError
from symloss.export.targets.layout import as_tuple, indented, listed
from symloss.export.targets.statements import identifier
from symloss.formula.printing import to_text
from symloss.formula.tree import RELATIONS, Node, symbol
from symloss.model import Argument, Loss, Reduction
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.floats import to_float
from symloss.prove.region import Region

_WORDS = {"none": "None", "true": "True", "false": "False"}
_ARITHMETIC = ("symbol", "number", "add", "neg", "mul")


@dataclass(frozen=True)
class Slot:
    """One argument of the generated functions."""

    argument: Argument  # With its name in Python, and the input that it feeds, if any.
    default: str | None = None  # As Python text.
    is_keyword_only: bool = False

    @property
    def name(self) -> str:
        return self.argument.name

    def declared(self, kind: str) -> str:
        if self.argument.stands_for is None:
            kind = "Reduction" if _is_reduction(self.argument) else "object"
        return f"{self.name}: {kind}" + ("" if self.default is None else f" = {self.default}")


@dataclass(frozen=True)
class Signature:
    slots: tuple[Slot, ...]
    default_reduction: Reduction = "none"
    is_own: bool = False  # Whether it is that of the function that the loss came from.
    conditions: tuple[str, ...] = ()  # On its parameters, as Python text.

    @classmethod
    def plain(cls, inputs: Sequence[str], keywords: Mapping[str, float | None]) -> Signature:
        """The inputs in their order, and then the keywords with their defaults."""
        return cls(_distinct(_plain_slots(inputs, keywords)))

    @classmethod
    def of(
        cls, loss: Loss, inputs: Sequence[str], keywords: Mapping[str, float | None]
    ) -> Signature:
        """As `plain`, but a loss that came from a function takes that function's arguments."""
        own = _own_slots(loss, inputs, keywords)
        taken = {slot.argument.stands_for for slot in own}
        taken |= {each.position.name for each in loss.arguments if each.position}
        # Data may go by position even if it is asked for as a keyword, but `weight_` stays one.
        required = {name for name, default in keywords.items() if default is None} - {"weight"}
        data = [name for name in loss.data if name in required]
        rest = {name: default for name, default in keywords.items() if name not in data}
        others = [
            replace(slot, is_keyword_only=True) if own else slot
            for slot in _plain_slots([*inputs, *data], rest)
            if slot.argument.stands_for not in taken
        ]
        slots = _distinct([*own, *others])
        return cls(slots, loss.reduction, bool(own), _conditions(loss, slots) if own else ())

    def name(self, name: str) -> str:
        """What the argument that feeds an input is called."""
        return self._argument(name).name

    def option(self, name: str) -> str:
        """What one of generated code's own arguments is called, beside those of the loss."""
        taken = {s.name for s in self.slots if not _is_reduction(s.argument)}
        while name in taken:
            name += "_"
        return name

    @property
    def weight(self) -> str:
        return self.option("weight")

    @property
    def reduction(self) -> str:
        return self.option("reduction")

    def passed(self, name: str) -> str:
        """The text of an input, with its axes as the formula takes them."""
        for slot in self.slots:
            if (position := slot.argument.position) and position.name == name:
                return f"_positions_along({slot.name}, {position.axis}, {position.result_axes})"
        argument = self._argument(name)
        text = argument.name
        if argument.axes == "flattened":
            return f"_flattened({text})"
        if argument.axes == "squeezed":
            return f'_flattened(_squeezed({text}, "{text}"))'
        if argument.axes == "rows":
            return f"_as_rows({text})"
        if argument.axes == "samples":
            return f"_as_samples({text})"
        if argument.axes != "batched":
            text = f'_with_rank({text}, {argument.axes}, "{text}")'
        return text if argument.layout is None else f"_arranged({text}, {argument.layout})"

    def restored(self, text: str, name: str) -> str:
        """The text of a gradient in an input, with its axes as the caller has them."""
        argument = self._argument(name)
        if argument.axes in ("flattened", "squeezed", "rows", "samples"):
            return f"_unflattened({text}, {argument.name})"
        if argument.layout is not None:
            return f"_unarranged({text}, {argument.layout}, {argument.name})"
        return text

    def _argument(self, name: str) -> Argument:
        return next(s.argument for s in self.slots if s.argument.stands_for == name)

    def define(
        self,
        name: str,
        docstring: str,
        body: Sequence[str],
        *,
        takes: str = "Any",
        returns: str = "Any",
        vector: bool = False,
        options: Sequence[str] = (),
    ) -> str:
        """A public function. With `vector` it takes one too, and `options` are more keywords."""
        positional = [s.declared(takes) for s in self.slots if not s.is_keyword_only]
        named = [s.declared(takes) for s in self.slots if s.is_keyword_only]
        if vector:
            has_defaults = any(s.default for s in self.slots if not s.is_keyword_only)
            (named if has_defaults else positional).append(f"{self.option('vector')}: Any")
        named.append(f"{self.weight}: {takes} | None = None")
        if all(slot.name != self.reduction for slot in self.slots):
            named.append(f'{self.reduction}: Reduction = "{self.default_reduction}"')
        heading = listed(f"def {name}(", [*positional, "*", *named, *options], f") -> {returns}:")
        return "\n".join(heading + indented([f'"""{docstring}"""', *self._checks(), *body]))

    def _checks(self) -> Iterator[str]:
        """Lines that refuse a call for which the loss's own function would do something else."""
        for slot in self.slots:
            name = slot.name
            if slot.argument.stands_for is None and slot.default and name != self.reduction:
                yield f'_unchanged("{name}", {name}, {slot.default})'
            for other in map(_python_name, slot.argument.fits):
                yield f'_broadcasts_to({name}, {other}, "{name}", "{other}")'
        for condition in self.conditions:
            yield f'_as_generated({condition}, "{condition}")'


def _conditions(loss: Loss, slots: Sequence[Slot]) -> tuple[str, ...]:
    """The assumptions that compare parameters, such as those on which an `if` was decided."""
    numbers = {p.name for p in loss.parameters if not p.is_data} - set(loss.data)
    names = {str(s.argument.stands_for): symbol(s.name) for s in slots}
    return tuple(
        to_text(assumption.substitute(names))
        for assumption in loss.assumptions
        if numbers & names.keys() >= set(assumption.symbols()) and assumption.op in RELATIONS
        if all(node.op in _ARITHMETIC for side in assumption.args for node in side.walk())
    )


def _is_reduction(argument: Argument) -> bool:
    """Whether a function's argument means what generated code's own `reduction` does."""
    return argument.name == "reduction" and argument.stands_for is None and not argument.is_fixed


def _distinct(slots: Sequence[Slot]) -> tuple[Slot, ...]:
    names = [slot.name for slot in slots]
    for name in names:
        if names.count(name) > 1:
            raise LossError(f"Two arguments would be called {name}. Rename one of them.")
    return tuple(slots)


def _plain_slots(inputs: Sequence[str], keywords: Mapping[str, float | None]) -> list[Slot]:
    slots = [Slot(Argument(_python_name(name), name)) for name in inputs]
    for name, default in keywords.items():
        if identifier(name) != name and identifier(name) in keywords:
            raise LossError(
                f"The keyword for {name} is {identifier(name)}, which is also the name of another "
                "argument. Rename one of them."
            )
        text = None if default is None else _number(default)
        slots.append(Slot(Argument(identifier(name), name), text, is_keyword_only=True))
    return slots


def _own_slots(
    loss: Loss, inputs: Sequence[str], keywords: Mapping[str, float | None]
) -> list[Slot]:
    """The arguments of the function that a loss came from."""
    slots: list[Slot] = []
    for position, argument in enumerate(loss.arguments):
        is_used = argument.stands_for in (*inputs, *keywords)
        value = keywords.get(argument.stands_for or "")
        may_be_left_out = all(later.default for later in loss.arguments[position + 1 :])
        default: str | None
        if _is_reduction(argument):
            default = f'"{loss.reduction}"' if argument.default or may_be_left_out else None
        elif value is not None and (argument.default or may_be_left_out):
            default = _number(value)
        else:
            # One that the code has no input for is fixed, at its parameter's value if it has one.
            fixed = loss.values.get(argument.stands_for or "", argument.default)
            default = _literal(fixed) if fixed and argument.default else None
        # Python lets a required argument follow an optional one only as a keyword.
        is_keyword_only = any(s.is_keyword_only or (s.default and not default) for s in slots)
        stands_for = argument.stands_for if is_used else None
        renamed = replace(argument, name=_python_name(argument.name), stands_for=stands_for)
        slots.append(Slot(renamed, default, is_keyword_only))
    return slots


def _python_name(name: str) -> str:
    """The name itself if Python allows it. Those with a leading underscore are the module's."""
    if keyword.iskeyword(name):
        return f"{name}_"
    is_safe = name.isidentifier() and not name.startswith("_")
    return name if is_safe else identifier(name)


def _number(value: float) -> str:
    return repr(value) if math.isfinite(value) else f'float("{value}")'


def _literal(default: Node) -> str:
    if default.op == "tuple":
        return as_tuple(list(map(_literal, default.args)))
    if default.op == "text":
        return ascii(str(default.value))
    return _WORDS.get(default.op) or _number(to_float(Evaluator(Region()).term(default)))
