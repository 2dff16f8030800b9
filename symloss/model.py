"""A loss: a formula, what varies in it, and what is known of its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.expression import SymPySymbols
from symloss.formula.latex import name_to_latex, to_latex
from symloss.formula.printing import to_text
from symloss.formula.tree import INFINITY, Node, apply, number, symbol


@dataclass(frozen=True)
class Domain:
    """An interval. Its ends are numbers, formulas in the parameters, or infinite."""

    lower: Node = apply("neg", INFINITY)
    upper: Node = INFINITY
    lower_closed: bool = False
    upper_closed: bool = False

    def __str__(self) -> str:
        ends = f"{to_text(self.lower, caret=True)}, {to_text(self.upper, caret=True)}"
        return self._bracketed(ends)

    @property
    def latex(self) -> str:
        return self._bracketed(f"{to_latex(self.lower)}, {to_latex(self.upper)}")

    def _bracketed(self, ends: str) -> str:
        return f"{'[' if self.lower_closed else '('}{ends}{']' if self.upper_closed else ')'}"


DEFAULT_DOMAINS = {"p": Domain(number(0), number(1), upper_closed=True)}

# The length of each axis: a number, or a name that stands for any length. A scalar has none.
Shape = tuple[int | str, ...]
Reduction = Literal["none", "sum", "mean"]
Presumption = Literal["real", "positive", "nonnegative", "probability"]


def declaration(name: str, shape: Shape) -> str:
    return f"{name}[{', '.join(map(str, shape))}]" if shape else name


@dataclass(frozen=True)
class Variable:
    name: str
    domain: Domain = Domain()  # Of each entry, if it is an array.
    domain_given: bool = False  # If not, the domain shrinks to where the formula is real.
    shape: Shape = ()


@dataclass(frozen=True)
class Parameter:
    """A name that is neither a variable nor a constant. Without a value it is left free."""

    name: str
    value: Node | None = None
    default: Node | None = None
    presumed: Presumption | None = None  # The range that it is given, if none was stated.
    shape: Shape = ()
    label_of: int | str | None = None  # If it is a label, the length of the axis that it indexes.
    per_sample: bool = False  # Each sample has its own, as with a target or a mask.
    is_coordinate: bool = False  # A number that is analysed as an entry, such as a box's corner.

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "presumed_positive" in state:  # As release 0.1.0 pickled it.
            is_positive = state.pop("presumed_positive")
            state["presumed"] = "positive" if is_positive else None
            state["per_sample"] = state["name"] == "y" and not is_positive
        vars(self).update(state)

    @property
    def presumed_positive(self) -> bool:
        return self.presumed == "positive"

    @property
    def is_data(self) -> bool:
        """An array, a label or a coordinate: it never has a value, and no verdict has cases on it.

        `Loss.data` has these, and also the single numbers that are `per_sample`.
        """
        return bool(self.shape) or self.label_of is not None or self.is_coordinate


@dataclass(frozen=True)
class Position:
    """A label that runs along an argument's axis, where the result has a loss for each class."""

    name: str
    axis: int
    result_axes: tuple[int, ...]  # The axes of the same argument that the result has.


@dataclass(frozen=True)
class Argument:
    """One argument of the Python function that a loss was read from.

    One called `reduction` that stands for nothing is generated code's own option. Any other that
    stands for nothing and has a default was read at that default, so no other value may be passed.
    A default is a constant, `none`, `true`, `false`, `text` with the string as its value, or a
    `tuple` of those.
    """

    name: str  # As the function spells it.
    stands_for: str | None  # A variable or parameter of the formula, or None if it has no part.
    default: Node | None = None
    # The axes that the caller's array may have: any in front of the declared shape, as a batch;
    # exactly so many in all; or any, which are "flattened" into one: all but the first for "rows",
    # all but the last for "samples", and for "squeezed" all, if only the first has length 1.
    axes: Literal["batched", "flattened", "squeezed", "rows", "samples"] | int = "batched"
    # The arguments to whose shapes its own must broadcast, for the formula to hold.
    fits: tuple[str, ...] = ()
    # The array's axes in the order that the formula takes them, the batch first, if that differs.
    # None is a new axis of length 1, and an axis that is left out has length 1.
    layout: tuple[int | None, ...] | None = None
    is_fixed: bool = False  # A `reduction` that does more than reduce, and so keeps its default.
    position: Position | None = None


@dataclass(frozen=True)
class Loss:
    formula: Node
    variables: tuple[Variable, ...]
    parameters: tuple[Parameter, ...] = ()
    assumptions: tuple[Node, ...] = ()  # All that is known of the parameters, stated or implied.
    name: str | None = None
    family: str | None = None
    citation: str | None = None
    notes: tuple[str, ...] = ()  # What was taken for granted in reading it, as sentences.
    arguments: tuple[Argument, ...] = ()  # Generated code takes these, if it came from a function.
    reduction: Reduction = "none"  # What generated code makes of the samples, unless told.
    is_torch_class: bool = False  # If so, `module` keeps that class's scale and padding.
    sympy_symbols: SymPySymbols = field(default=(), compare=False)

    @property
    def variable(self) -> Variable:
        if self.is_multivariate:
            raise LossError(
                f"{self.title} has several variables, and this needs a loss of one. "
                "Take a slice of it with symloss.slice_of."
            )
        return self.variables[0]

    @property
    def is_multivariate(self) -> bool:
        """Whether it has several variables, or any vector or matrix."""
        first, *others = self.variables
        return bool(others or first.shape or any(p.is_data for p in self.parameters))

    @property
    def is_entrywise(self) -> bool:
        """Whether every input is a number, so that code for it acts entry by entry."""
        return not any(v.shape for v in self.variables) and not any(
            p.shape or p.label_of is not None for p in self.parameters
        )

    @property
    def data(self) -> tuple[str, ...]:
        """The names that are given for each sample, in the order that generated code takes them."""
        unset = (p for p in self.parameters if p.value is None)
        return tuple(p.name for p in unset if p.is_data or p.per_sample)

    @property
    def signature(self) -> str:
        """The variables and then the data, with their shapes, as in "f[K]; y"."""
        data = [p for p in self.parameters if p.name in self.data]
        if (self.variables[0].name, self.data) == ("f", ("y",)) and not self.is_multivariate:
            return "f"  # The target goes without saying.
        groups = self.variables, data
        return "; ".join(", ".join(declaration(i.name, i.shape) for i in g) for g in groups if g)

    @property
    def values(self) -> dict[str, Node]:
        return {p.name: p.value for p in self.parameters if p.value is not None}

    @property
    def free_parameters(self) -> tuple[str, ...]:
        """The numbers without a value, over which verdicts have cases. Some may be in `data`."""
        return tuple(p.name for p in self.parameters if p.value is None and not p.is_data)

    @property
    def title(self) -> str:
        """The name, or else the formula."""
        return self.name or to_text(self.formula, caret=True)

    @property
    def label(self) -> str:
        """The title with the parameters' values, as in "huber(delta=1.5)"."""
        given = ", ".join(f"{k}={to_text(v, caret=True)}" for k, v in self.values.items())
        if not given:
            return self.title
        return f"{self.name}({given})" if self.name else f"{self.title} with {given}"

    @property
    def expression(self) -> Any:
        """The formula in SymPy, with the values put in, in the caller's symbols or real ones."""
        from symloss.formula.symbolic import to_sympy

        return to_sympy(self.formula.substitute(self.values), self.sympy_symbols)

    def __add__(self, other: Loss | float) -> Loss:
        """The sum of two losses, on the domain that they share, or a loss plus a number."""
        from symloss import arithmetic

        if isinstance(other, Loss):
            return arithmetic.added(self, other)
        if not isinstance(other, Real):
            return NotImplemented
        return self if other == 0 else arithmetic.shifted(self, other)

    def __mul__(self, factor: float) -> Loss:
        """A multiple of the loss."""
        from symloss import arithmetic

        if not isinstance(factor, Real):
            return NotImplemented
        return arithmetic.scaled(self, factor)

    __radd__ = __add__
    __rmul__ = __mul__

    def __str__(self) -> str:
        facts = [f"{v.name} in {v.domain}" for v in self.variables if v.domain != Domain()]
        facts += [f"{k} = {to_text(v, caret=True)}" for k, v in self.values.items()]
        open_ended = [a for a in self.assumptions if not set(a.symbols()) <= set(self.values)]
        facts += [to_text(assumption, caret=True) for assumption in open_ended]
        heading = f"{self.name or 'L'}({self.signature})"
        definition = f"{heading} = {to_text(self.formula, caret=True)}"
        return f"{definition}, for {', '.join(facts)}" if facts else definition

    def __repr__(self) -> str:
        return f"<Loss {self}>"

    def _repr_latex_(self) -> str:
        """What a notebook shows: the definition, then the values and what is assumed."""
        facts = [apply("==", symbol(name), value) for name, value in self.values.items()]
        facts += [a for a in self.assumptions if not set(a.symbols()) <= set(self.values)]
        inputs = ", ".join(name_to_latex(v.name) for v in self.variables)
        definition = f"{name_to_latex(self.name or 'L')}({inputs}) = {to_latex(self.formula)}"
        ranges = [
            rf"{name_to_latex(v.name)} \in {v.domain.latex}"
            for v in self.variables
            if v.domain != Domain()
        ]
        return "$${}$$".format(r", \quad ".join([definition, *ranges, *map(to_latex, facts)]))

    def substitute(self, images: Mapping[str, Node]) -> Loss:
        """This loss with names replaced in its formula, its assumptions and its domains' ends."""

        def moved(domain: Domain) -> Domain:
            lower, upper = (end.substitute(images) for end in (domain.lower, domain.upper))
            return replace(domain, lower=lower, upper=upper)

        return replace(
            self,
            formula=self.formula.substitute(images),
            variables=tuple(replace(v, domain=moved(v.domain)) for v in self.variables),
            assumptions=tuple(a.substitute(images) for a in self.assumptions),
        )

    def renamed(self, names: Mapping[str, str]) -> Loss:
        """This loss with other names for some of its variables and parameters."""
        loss = self.substitute({old: symbol(new) for old, new in names.items()})
        arguments = (
            replace(a, stands_for=names.get(a.stands_for, a.stands_for)) if a.stands_for else a
            for a in loss.arguments
        )
        return replace(
            loss,
            variables=tuple(replace(v, name=names.get(v.name, v.name)) for v in loss.variables),
            parameters=tuple(replace(p, name=names.get(p.name, p.name)) for p in loss.parameters),
            arguments=tuple(arguments),
            sympy_symbols=tuple((names.get(name, name), s) for name, s in loss.sympy_symbols),
        )

    def at_defaults(self) -> Loss:
        """This loss with each free parameter that has a default set to it.

        Raises `LossError` if a default breaks an assumption, as it can beside other values.
        """
        filled = (replace(p, value=p.value or p.default) for p in self.parameters)
        loss = replace(self, parameters=tuple(filled))
        given, values = self.values, loss.values
        for assumption in self.assumptions:
            defaulted = [n for n in assumption.symbols() if n in values and n not in given]
            if defaulted and truth(assumption.substitute(values)) is False:
                default = f"{defaulted[0]} = {to_text(values[defaulted[0]], caret=True)}"
                needed = to_text(assumption, caret=True)
                raise LossError(f"The default {default} breaks {needed}. Give it another value.")
        return loss
