"""What reading a formula yields, and the calls of functions and losses that both parsers share."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from itertools import zip_longest
from keyword import iskeyword
from typing import Any, NamedTuple

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.names import PREDICTIONS, TARGETS
from symloss.formula.printing import to_text
from symloss.formula.tree import REDUCTIONS, Node, symbol
from symloss.functions import FUNCTIONS as DEFINED
from symloss.model import Argument, Loss
from symloss.parse import arrays, functions, limits
from symloss.parse.messages import suggestion
from symloss.parse.tokens import is_letter
from symloss.parse.values import is_numeric, kind_of

_BY_ORDER = {name for name, function in DEFINED.items() if not function.has_own_name}
_CALLABLE = (
    *(f for f in functions.FUNCTIONS if f not in _BY_ORDER),
    *arrays.FUNCTIONS,
    "Piecewise",
)
_FUNCTION_LETTERS = {
    "Gamma": "Did you mean gamma?",
    "Phi": "Did you mean normal_cdf?",
    "psi": "Did you mean digamma?",
    "zeta": "The zeta function is not among those of formulas.",
}
_SUBSCRIPTS = ("none", "slice", "ellipsis")


class RankNeed(NamedTuple):
    """The ranks that an array in code must have, for the formula to mean what the code does."""

    array: Node
    ranks: tuple[int, ...]
    is_flattening: bool  # Any rank would do, if every input were flattened.


@dataclass(frozen=True)
class Parsed:
    formula: Node
    arguments: tuple[str, ...] = ()  # The names in a leading "L(r) =".
    assumptions: tuple[Node, ...] = ()  # The parameter ranges of the losses that it calls.
    notes: tuple[str, ...] = ()
    signs: tuple[Node, ...] = ()  # What is said of the names beside the formula, such as x > 0.
    mentions_e: bool = False  # It has a bare e, which was read as the constant.
    sympy_symbols: tuple[tuple[str, Any], ...] = ()
    # The rest is what code says of its names.
    signature: tuple[Argument, ...] = ()  # Of a function, or of a call of a library's loss.
    values: Mapping[str, Node] = field(default_factory=dict)  # The defaults that are numbers.
    numbers: frozenset[str] = frozenset()  # The names that are no arrays.
    targets: frozenset[str] = frozenset()  # Those that a library's loss takes as its target.
    probabilities: frozenset[str] = frozenset()  # The targets of its cross-entropies.
    settled: frozenset[str] = frozenset()  # Settings that were used up in reading it.
    rank_needs: tuple[RankNeed, ...] = ()
    marked: Node | None = None  # The formula with its reshapes and masks: see `libraries.layout`.


@dataclass
class Calls:
    """Expands calls, and keeps what the called losses bring with them."""

    losses: Mapping[str, Loss] = field(default_factory=dict)
    declared: Collection[str] = ()  # Names that are parameters, even if a loss has them too.
    assumptions: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)  # By the name that each uses up.
    namesakes: set[str] = field(default_factory=set)  # Called, though they may also be names.
    written: int = 0  # The size of all that calls have written out so far.
    array_library: str | None = None  # Whose methods the text calls, numpy or torch, if it shows.
    mentions_e: bool = False
    has_library_calls: bool = False
    rank_needs: list[RankNeed] = field(default_factory=list)
    # The names that libraries' losses were handed, by role: input, target, probability or number.
    loss_inputs: dict[str, str] = field(default_factory=dict)

    def knows(self, name: str) -> bool:
        return name in functions.FUNCTIONS or name in arrays.FUNCTIONS or name in self.losses

    def check_function(self, name: str) -> None:
        """Refuse a call of what is no function, with the likeliest cause."""
        if self.knows(name) and not (name in self.declared and is_letter(name)):
            return
        is_factor = is_letter(name) and name not in _FUNCTION_LETTERS
        if is_factor or name in functions.CONSTANTS or name in self.declared:
            hint = f" To multiply, write {name}*(...)."
            if name == "sigma":
                hint += " For the logistic function, write sigmoid(...)."
        elif name in _FUNCTION_LETTERS:
            hint = f" {_FUNCTION_LETTERS[name]} A parameter needs a * before the bracket."
        elif not (hint := suggestion(name, [*_CALLABLE, *self.losses])):
            hint = (
                " Write out its formula, or paste its definition too. docs/formulas.md lists the "
                "functions. A parameter needs a * before the bracket."
            )
        raise LossError(f"There is no function called {name}.{hint}")

    def check_name(self, name: str) -> None:
        """Refuse a name that cannot be a parameter or a variable."""
        self.mentions_e |= name == "e"
        if name in functions.RESERVED:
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
            result = arrays.call(name, args, named)
            is_greatest = name == "norm" and result.op == "amax" and len(result.args) == 1
            if name in ("inner", "vdot") or is_greatest:  # For a matrix, NumPy means another thing.
                self.rank_needs += [RankNeed(arg, (1,), False) for arg in args if arg.symbols()]
            return result
        if any(arg.op == "for" for arg in args):
            raise LossError(arrays.MISPLACED_FOR)
        if name in functions.FUNCTIONS:
            if name not in functions.RESERVED:
                self.namesakes.add(name)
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

    def member(self, name: str) -> Node:
        """What a library's full name stands for."""
        from symloss.parse import libraries  # Its tables are not worth building for plain formulas.

        self.has_library_calls = True
        return libraries.member(name)

    def library(self, callee: Node, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
        """A call of a library's function or class, or of an instance of that class."""
        from symloss.parse import libraries

        self.has_library_calls = True
        result, inputs = libraries.call(callee, args, named)
        self.loss_inputs |= inputs
        return result

    def method(self, name: str, x: Node, args: Sequence[Node], named: Mapping[str, Node]) -> Node:
        from symloss.parse.libraries import methods

        self.has_library_calls = True
        if name in ("dim", "ndimension"):
            return self.rank(x)
        return methods.call(name, x, args, named, self.array_library)

    def rank(self, x: Node) -> Node:
        """Code that asks for an argument's number of axes is read for a matrix."""
        if x.op != "symbol":
            raise LossError("The number of axes is only known of an argument.")
        self.rank_needs.append(RankNeed(x, (2,), is_flattening=False))
        return functions.TWO

    def parsed(
        self, formula: Node, arguments: tuple[str, ...] = (), numbers: Collection[str] = ()
    ) -> Parsed:
        """`numbers` are the names that code shows to be no arrays."""
        limits.check_tree(formula)
        marked = formula
        rank_needs: tuple[RankNeed, ...] = ()
        if self.has_library_calls:
            from symloss.parse.libraries import joins, layout

            marked = joins.without_joins(formula, numbers)
            formula, rank_needs = layout.unmarked(marked)
            _check_parts(formula)
        for name in set(self.conventions).intersection(formula.symbols()):
            raise LossError(f"{self.conventions[name]}, so {name} cannot also stand alone.")
        notes = dict.fromkeys([*self.notes, *(f"{c}." for c in self.conventions.values())])
        for name in self.namesakes.intersection(formula.symbols()):
            raise LossError(f"{name} is both called and a name. To multiply, write {name}*(...).")
        return Parsed(
            formula,
            arguments,
            tuple(dict.fromkeys(self.assumptions)),
            tuple(notes),
            mentions_e=self.mentions_e,
            signature=self._signature_of_call(formula),
            targets=self._handed_as("target", "probability"),
            probabilities=self._handed_as("probability"),
            numbers=self._handed_as("number").union(numbers),
            rank_needs=(*rank_needs, *self.rank_needs),
            marked=marked,
        )

    def _handed_as(self, *roles: str) -> frozenset[str]:
        return frozenset(name for name, role in self.loss_inputs.items() if role in roles)

    def _signature_of_call(self, formula: Node) -> tuple[Argument, ...]:
        """Code for `F.mse_loss(x, t)` takes x and t in that order."""
        names = [*self.loss_inputs, *formula.symbols()] if self.loss_inputs else []
        return tuple(Argument(n, n) for n in dict.fromkeys(names) if n in formula.symbols())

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


def _check_parts(node: Node, parent: str | None = None) -> None:
    """Refuse what code passed to an operation that has no use for it."""
    if node.op == "for" and parent not in REDUCTIONS:
        raise LossError(arrays.MISPLACED_FOR)
    if not is_numeric(node) and not (parent in ("index", "slice") and node.op in _SUBSCRIPTS):
        raise LossError(f"A number or an array is needed, not {kind_of(node)}.")
    for arg in node.args:
        _check_parts(arg, node.op)


def _keyword(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name
