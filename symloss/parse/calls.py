"""What reading a formula yields, and the calls of functions and losses that both parsers share."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from itertools import zip_longest
from keyword import iskeyword

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.names import PREDICTIONS, TARGETS
from symloss.formula.printing import to_text
from symloss.formula.tree import Node, symbol
from symloss.model import Loss
from symloss.parse import arrays, functions, limits

_FLOATS = ("float", "double", "float32", "float64")


@dataclass(frozen=True)
class Parsed:
    formula: Node
    arguments: tuple[str, ...] = ()  # The names in a leading "L(r) =".
    assumptions: tuple[Node, ...] = ()  # The parameter ranges of the losses that it calls.
    notes: tuple[str, ...] = ()
    signs: tuple[Node, ...] = ()  # What is said of the names beside the formula, such as x > 0.


@dataclass
class Calls:
    """Expands calls, and keeps what the called losses bring with them."""

    losses: Mapping[str, Loss] = field(default_factory=dict)
    declared: Collection[str] = ()  # Names that are parameters, even if a loss has them too.
    assumptions: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)  # By the name that each uses up.
    written: int = 0  # The size of all that calls have written out so far.

    def knows(self, name: str) -> bool:
        return name in functions.FUNCTIONS or name in arrays.FUNCTIONS or name in self.losses

    def check_name(self, name: str) -> None:
        """Refuse a name that cannot be a parameter or a variable."""
        if name in functions.FUNCTIONS:
            raise LossError(f"{name} is a function and needs brackets, as in {name}(r).")
        if name in ("nan", "NaN", "None", "zoo"):
            raise LossError(f"{name} is not a real number.")
        is_loss = len(name.replace("_", "")) > 2 and name in self.losses
        if is_loss and name not in self.declared and not self.losses[name].is_multivariate:
            raise LossError(
                f"{name} is a loss. To use it in a formula, write {name}(r). "
                "To use the name for a parameter, give it a value or an assumption."
            )

    def prediction(self, name: str, argument: str) -> Node | None:
        """The symbol f, if `name(argument)` is a model's output such as f(x_i)."""
        if (name.partition("_")[0], argument.partition("_")[0]) != ("f", "x"):
            return None
        self.conventions[argument] = "f(x) is read as the prediction f"
        return symbol("f")

    def accepts(self, name: str, count: int) -> bool:
        if not self.knows(name) or name in arrays.FUNCTIONS:
            return False
        try:
            self._signature(name).bind(*range(count))
        except TypeError:
            return False
        return True

    def expand(self, name: str, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
        if name in arrays.FUNCTIONS and (name not in functions.FUNCTIONS or len(args) == 1):
            return arrays.call(name, args, named)
        if any(arg.op == "for" for arg in args):
            raise LossError(arrays.MISPLACED_FOR)
        if name in functions.FUNCTIONS:
            return functions.call(name, args, named)
        loss = self.losses[name]
        for p, arg in zip_longest(loss.parameters, args[len(loss.variables) :]):
            meant = p and (p.name == "y" or p.is_data)
            if arg and arg.value in ("f", *PREDICTIONS, *TARGETS) and not meant:
                advice = f" For {p.name}, write {p.name}={arg.value}." if p else ""
                example = {"r": "f - y", "z": "y*f"}.get(loss.variables[0].name)
                raise LossError(
                    f"{name} takes one variable, as in {name}({example or loss.signature}).{advice}"
                )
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
            assumption = self._written_out(stated, values)
            if truth(assumption) is False:
                raise LossError(f"{name} needs {to_text(stated, caret=True)}.")
            if truth(assumption) is None:
                self.assumptions.append(assumption)
        return self._written_out(loss.formula, values)

    def method(self, name: str, x: Node, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
        """`x.name(...)` of NumPy and PyTorch, which is mostly `name(x, ...)`."""
        kinds = [str(arg.value) for arg in args] if name in ("astype", "to") else [name]
        if len(kinds) == 1 and kinds[0] in _FLOATS:
            return functions.call("indicator", [x]) if functions.is_condition(x) else x
        if name in ("max", "min") and args:  # PyTorch takes an axis or a tensor here.
            raise LossError(f"Write {name}imum(a, b) for two numbers, or .{name}(axis=...).")
        if name == "where" or not (name in functions.FUNCTIONS or name in arrays.FUNCTIONS):
            raise LossError(f"The method .{name}() has no meaning in a loss's formula.")
        return self.expand(name, [x, *args], named)

    def parsed(self, formula: Node, arguments: tuple[str, ...] = ()) -> Parsed:
        limits.check_tree(formula)
        for name in set(self.conventions).intersection(formula.symbols()):
            raise LossError(f"{self.conventions[name]}, so {name} cannot also stand alone.")
        notes = dict.fromkeys([*self.notes, *(f"{c}." for c in self.conventions.values())])
        return Parsed(formula, arguments, tuple(dict.fromkeys(self.assumptions)), tuple(notes))

    def _written_out(self, node: Node, values: Mapping[str, Node]) -> Node:
        node = node.substitute(values)
        self.written += limits.check_tree(node)
        if self.written > 4 * limits.MAX_SIZE:  # Nested calls count their arguments again.
            raise LossError(limits.TOO_LARGE)
        return node

    def _signature(self, name: str) -> Signature:
        if name in functions.FUNCTIONS:
            return functions.signature(name)
        loss, kind = self.losses[name], Parameter.POSITIONAL_OR_KEYWORD
        required = [Parameter(_keyword(v.name), kind) for v in loss.variables]
        optional = [Parameter(_keyword(p.name), kind, default=None) for p in loss.parameters]
        return Signature(required + optional)


def _keyword(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name
