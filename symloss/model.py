"""A loss: a formula, what varies in it, and what is known of its parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace

from symloss.formula.tree import INFINITY, Node, apply


@dataclass(frozen=True)
class Domain:
    """An interval. Its ends are numbers, formulas in the parameters, or infinite."""

    lower: Node = apply("neg", INFINITY)
    upper: Node = INFINITY
    lower_closed: bool = False
    upper_closed: bool = False


@dataclass(frozen=True)
class Variable:
    name: str
    domain: Domain = Domain()
    domain_given: bool = False  # If not, the domain shrinks to where the formula is real.


@dataclass(frozen=True)
class Parameter:
    """A name that is neither a variable nor a constant. Without a value it is left free."""

    name: str
    value: Node | None = None
    default: Node | None = None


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

    @property
    def variable(self) -> Variable:
        (only,) = self.variables
        return only

    @property
    def values(self) -> dict[str, Node]:
        return {p.name: p.value for p in self.parameters if p.value is not None}

    @property
    def free_parameters(self) -> tuple[str, ...]:
        return tuple(p.name for p in self.parameters if p.value is None)

    def at_defaults(self) -> Loss:
        """This loss with each free parameter that has a default set to it."""
        filled = (replace(p, value=p.value or p.default) for p in self.parameters)
        return replace(self, parameters=tuple(filled))
