"""Pasted Python: a function, a class, or some lines. It is parsed with `ast`, and never run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace

from symloss.errors import LossError
from symloss.formula.constants import rational
from symloss.formula.tree import Node, operands, symbol
from symloss.model import Argument
from symloss.parse import libraries, limits
from symloss.parse.calls import Calls, Parsed
from symloss.parse.functions import NONE, is_condition
from symloss.parse.messages import error_at
from symloss.parse.python.expressions import as_tree, formula_name
from symloss.parse.python.invocations import CALL_METHODS
from symloss.parse.python.objects import Class, Function, Instance, PlacedError, Value
from symloss.parse.python.operators import number_of
from symloss.parse.python.patterns import returns_function, takes_self
from symloss.parse.python.statements import Statements
from symloss.parse.values import is_numeric, kind_of, opaque, text

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def syntax_tree(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a docstring with LaTeX in it, say.
            return ast.parse(source)
    except SyntaxError as error:
        line = (error.text or "").rstrip("\n")
        problem = f"Line {error.lineno or 1} is not valid Python: {error.msg}."
        raise error_at(line, min(max((error.offset or 1) - 1, 0), len(line)), problem) from None
    except ValueError as error:
        raise LossError(f"This is not valid Python: {error}.") from None
    except (RecursionError, MemoryError):
        raise LossError(limits.TOO_DEEP) from None


def read_python(source: str, module: ast.Module, calls: Calls, given: Mapping[str, Node]) -> Parsed:
    """The formula of the code's loss. It is read at the `given` values, not its defaults."""
    try:
        return _Reader(source, calls, given).read(module.body)
    except RecursionError:
        raise LossError(limits.TOO_DEEP) from None
    except PlacedError as error:
        raise LossError(str(error)) from None


class _Reader(Statements):
    def __init__(self, source: str, calls: Calls, given: Mapping[str, Node]) -> None:
        super().__init__(source, calls)
        self.given = given
        self.annotated: set[str] = set()  # The arguments that are declared to be numbers.
        self.settled: set[str] = set()  # The given names that are no parameters, such as reduction.

    def read(self, body: list[ast.stmt]) -> Parsed:
        if not body:
            raise LossError("The formula is empty.")
        definitions = [statement for statement in body if isinstance(statement, _DEFINITIONS)]
        result = self._module(body, definitions) if definitions else self._lines(body)
        arguments: list[Argument] = []
        if isinstance(result, Class):
            self._reserve(result.members.get(name) for name in CALL_METHODS)
            result = self.construct(result, self._settings)
        if isinstance(result, Function) and returns_function(result.definition):
            result = self.enter(result, self._settings(result))
        if isinstance(result, Function | Instance):
            result, arguments = self._apply(self.function_of(result))
        formula = as_tree(result)
        own_options = []
        if formula.op == "configured":
            if operands(formula)[1].get("reduction") == text("none"):
                own_options.append(Argument("reduction", None, text("none")))
            formula = self.calls.library(formula, *libraries.usual_call(formula))
        if not is_numeric(formula):
            raise LossError(f"A loss is one number or array, but this gives {kind_of(formula)}.")
        formula = number_of(formula) if arguments else formula
        parsed = self.calls.parsed(formula, numbers=self.numbers | self.annotated)
        used = {n for node in (parsed.formula, *parsed.assumptions) for n in node.symbols()}
        _check_constants(parsed.formula)
        arguments = [_if_used(argument, used) for argument in arguments]
        return replace(
            parsed,
            signature=tuple(arguments) or (*parsed.signature, *own_options),
            values={name: value for name, value in self.values.items() if name in used},
            settled=frozenset(self.settled | (self.values.keys() - used)),
        )

    def _lines(self, body: list[ast.stmt]) -> Value:
        """The value of the last line."""
        *before, last = body
        if self.run(before) is not None:
            raise LossError(self.placed(last, "Only definitions can come before the formula."))
        if isinstance(last, ast.Expr | ast.Assign | ast.AnnAssign | ast.Return) and last.value:
            return self.value(last.value)
        result = self.run([last])
        if result is None and isinstance(last, ast.AugAssign):
            return self.value(last.target)
        if result is None:
            raise LossError(self.placed(last, "The last line must give the loss."))
        return result

    def _module(
        self, body: list[ast.stmt], definitions: list[ast.FunctionDef | ast.ClassDef]
    ) -> Value:
        """The one definition that no other uses, unless a last line configures one."""
        kept = (*_DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.AugAssign)
        self.run([statement for statement in body if isinstance(statement, kept)])
        names = [definition.name for definition in definitions]
        if any(takes_self(definition) for definition in definitions):  # Methods, without a class.
            methods = {d.name: self.scope[d.name] for d in definitions if takes_self(d)}
            others = [name for name in methods if name != "__init__"]
            if len(others) == 1:
                methods["forward"] = methods[others[0]]
            return Class("The code", methods)
        for statement in reversed(body):
            match statement:
                case ast.Assign(value=ast.Call(ast.Name(name)) as call) | ast.Expr(
                    ast.Call(ast.Name(name)) as call
                ) if name in names and _is_configurable(self.scope[name]):
                    return self.value(call)
        mentioned = {
            part.id
            for definition in definitions
            for part in ast.walk(definition)
            if isinstance(part, ast.Name) and part.id != definition.name
        }
        candidates = [name for name in dict.fromkeys(names) if name not in mentioned] or names
        if len(candidates) > 1:
            listed = ", ".join(candidates[:10])
            raise LossError(f"Which of {listed} is the loss? Paste it alone, with what it calls.")
        return self.scope[candidates[0]]

    def _reserve(self, functions: Iterable[Value | None]) -> None:
        """Keep the names of the arguments from the parameters, which are read before them."""
        for function in functions:
            if isinstance(function, Function):
                self.arrays |= {formula_name(a.arg) for a in function.definition.args.args}

    def _settings(self, function: Function) -> dict[str, Value]:
        """The arguments of a constructor: each number is a parameter, with its default as value."""
        settings: dict[str, Value] = {}
        for parameter, default in self.parameters(function):
            with self.at(parameter):
                settings[parameter.arg] = self._setting(parameter.arg, default)
        return settings

    def _setting(self, name: str, default: Value | None) -> Value:
        value = self.given.get(name, default)
        if value is None:
            return opaque("a device") if name == "device" else self.parameter(name)
        is_number = isinstance(value, Node) and is_numeric(value) and not is_condition(value)
        if is_number and not as_tree(value).symbols() and name not in ("dim", "axis"):
            return self.parameter(name, as_tree(value))
        self.settled.add(name)
        return value

    def _apply(self, function: Function) -> tuple[Value, list[Argument]]:
        """What the function returns for symbols, and what each of its arguments stands for."""
        bound: dict[str, Value] = {}
        arguments = []
        self.arrays = set()
        for parameter, default in self.parameters(function):
            name = parameter.arg
            with self.at(parameter):
                is_wanted = (
                    default == NONE and name in self.calls.declared and name not in self.given
                )
                if default is None or is_wanted:
                    bound[name], default = self._input(parameter), None
                else:
                    bound[name] = default = self._setting(name, default)
            value = bound[name]
            stands_for = (
                str(value.value) if isinstance(value, Node) and value.op == "symbol" else None
            )
            if default is not None:
                default = self.values.get(stands_for or "", _as_default(value))
            arguments.append(Argument(name, stands_for, default))
        result = self.enter(function, bound)
        has_reduction = any(a.name == "reduction" and a.default for a in arguments)
        if has_reduction and not self._reduces_as_usual(function, bound):
            arguments = [replace(a, is_fixed=a.name == "reduction") for a in arguments]
        return result, arguments

    def _input(self, parameter: ast.arg) -> Node:
        name = formula_name(parameter.arg)
        while name in (*self.arrays, *self.numbers):
            name = f"{name}_"
        annotation = ast.unparse(parameter.annotation) if parameter.annotation else ""
        if re.fullmatch("float|int", annotation) and self.arrays:
            self.annotated.add(name)
        self.arrays.add(name)
        return symbol(name)

    def _reduces_as_usual(self, function: Function, bound: dict[str, Value]) -> bool:
        """Whether its "sum" and "mean" are the sum and the mean of what "none" gives."""
        assumptions = list(self.calls.assumptions)
        try:
            each, total, mean = (
                self.enter(function, {**bound, "reduction": text(word)})
                for word in ("none", "sum", "mean")
            )
        except LossError:
            return False
        finally:
            self.calls.assumptions = assumptions
        return isinstance(each, Node) and (total, mean) == (
            Node("sum", (each,)),
            Node("mean", (each,)),
        )


def _as_default(value: Value) -> Node:
    """What generated code can spell. Any other default, such as a function, becomes None there."""
    if not isinstance(value, Node):
        return NONE
    parts = value.args if value.op == "tuple" else (value,)
    is_literal = all(p.op in ("text", "true", "false") or rational(p) is not None for p in parts)
    return value if is_literal else NONE


def _if_used(argument: Argument, used: set[str]) -> Argument:
    return argument if argument.stands_for in used else replace(argument, stands_for=None)


def _check_constants(formula: Node) -> None:
    for name in {"e", "pi"}.intersection(formula.symbols()):
        if Node(name) in formula.walk():
            raise LossError(f"{name} is both a name and a constant here. Rename the name.")


def _is_configurable(value: Value) -> bool:
    return isinstance(value, Class) or (
        isinstance(value, Function) and returns_function(value.definition)
    )
