"""Calls of the functions and classes that pasted code defines, followed on trees."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from symloss.errors import LossError
from symloss.formula.tree import Node, apply
from symloss.parse import limits
from symloss.parse import operations as ops
from symloss.parse.calls import Calls
from symloss.parse.functions import CONSTANTS, NONE
from symloss.parse.libraries import layout
from symloss.parse.libraries.binding import numeric
from symloss.parse.python import operators
from symloss.parse.python.expressions import Expressions, as_tree
from symloss.parse.python.objects import (
    Class,
    Function,
    Instance,
    Scope,
    Unreadable,
    Value,
)
from symloss.parse.python.patterns import (
    TRANSPARENT_DECORATORS,
    may_change_arrays,
    positional_parameters,
)

CALL_METHODS = ("forward", "call", "__call__")


class Invocations(Expressions):
    def __init__(self, source: str, calls: Calls) -> None:
        super().__init__(source, calls)
        self.callers: list[Scope] = []

    @abstractmethod
    def run(self, statements: Sequence[ast.stmt]) -> Value | None: ...

    def deferred(self, expression: ast.expr) -> Value:
        """A line that the loss does not use, such as a metric's, need not be readable."""
        try:
            return self.value(expression)
        except LossError as error:
            if may_change_arrays(expression) or self.steps > 4 * limits.MAX_SIZE:
                raise
            return Unreadable(error)

    def call(self, callee: Value, args: Sequence[Value], named: Mapping[str, Value]) -> Value:
        if isinstance(callee, Node):
            trees = {key: as_tree(value) for key, value in named.items()}
            return self._library_call(callee, list(map(as_tree, args)), trees)
        if isinstance(callee, Class):
            return self.construct(callee, lambda init: self._bound(init, args, named))
        function = self.function_of(callee)
        return self.enter(function, self._bound(function, args, named))

    def _library_call(self, callee: Node, args: list[Node], named: dict[str, Node]) -> Node:
        match str(callee.value), args:
            case "builtins.float", [Node("text", _, str(word))] if word.lstrip("-") == "inf":
                return apply("neg", CONSTANTS["inf"]) if word[0] == "-" else CONSTANTS["inf"]
            case "builtins.float", [x] if self.calls.array_library == "torch" and self.varies(x):
                return apply("item", operators.number_of(x))
            case "builtins.float" | "builtins.int" | "builtins.bool", [x]:
                return ops.as_number(layout.cast(numeric(x), callee))
            case "builtins.range", [stop]:
                return apply("arange", stop)
        return self.calls.library(callee, args, named)

    def construct(self, kind: Class, bind: Callable[[Function], dict[str, Value]]) -> Instance:
        instance = Instance(kind)
        if "__init__" in kind.members:
            initialiser = self.function_of(self.attribute(instance, "__init__"))
            self.enter(initialiser, bind(initialiser))
        return instance

    def function_of(self, callee: Value) -> Function:
        if isinstance(callee, Instance):
            name = next((name for name in CALL_METHODS if name in callee.of.members), None)
            if name is None:
                raise LossError(f"{callee.of.name} has no method {', '.join(CALL_METHODS)}.")
            callee = self.attribute(callee, name)
        if not isinstance(callee, Function):
            raise LossError("This is not a function.")
        return callee

    def enter(self, function: Function, arguments: dict[str, Value]) -> Value:
        definition = function.definition
        if len(self.callers) >= limits.MAX_CALLS:
            raise LossError(f"Functions call one another more than {limits.MAX_CALLS} deep.")
        for decorator in getattr(definition, "decorator_list", ()):
            with self.at(decorator):
                if not TRANSPARENT_DECORATORS.fullmatch(ast.unparse(decorator)):
                    raise LossError(
                        "This decorator may change the loss. Leave it out if it does not."
                    )
        if function.receiver:
            arguments = {**arguments, positional_parameters(definition)[0].arg: function.receiver}
        with self.inside(function.scope.new_child(arguments)):
            if isinstance(definition, ast.Lambda):
                return self.value(definition.body)
            result = self.run(definition.body) or NONE
        if isinstance(result, Unreadable):
            raise result.error
        return result

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        self.callers.append(self.scope)
        self.scope = scope
        try:
            yield
        finally:
            self.scope = self.callers.pop()

    def parameters(self, function: Function) -> list[tuple[ast.arg, Value | None]]:
        """Those that a caller passes, each with its default."""
        takes, positional = function.definition.args, positional_parameters(function.definition)
        if function.receiver and not positional:
            raise LossError(f"The method {function.name} needs self as its first argument.")
        required = [None for _ in positional[len(takes.defaults) :]]
        defaults = [*required, *takes.defaults, *takes.kw_defaults]
        with self.inside(function.scope):
            values = [self.deferred(default) if default else None for default in defaults]
        pairs = list(zip([*positional, *takes.kwonlyargs], values, strict=True))
        return pairs[1:] if function.receiver else pairs

    def _bound(
        self, function: Function, args: Sequence[Value], named: Mapping[str, Value]
    ) -> dict[str, Value]:
        defaults = {parameter.arg: default for parameter, default in self.parameters(function)}
        given = dict(zip(defaults, args, strict=False))
        bound = {**{n: v for n, v in defaults.items() if v is not None}, **given, **named}
        if len(args) > len(defaults) or given.keys() & named or bound.keys() != defaults.keys():
            raise LossError(f"Wrong arguments for {function.name}({', '.join(defaults)}).")
        return bound
