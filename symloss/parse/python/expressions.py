"""Python's expressions as trees. Nothing is run: each kind of syntax has a meaning given here."""

from __future__ import annotations

import ast
import re
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.tree import ARRAY_OPERATIONS, TRUE, Node, apply, number, symbol
from symloss.parse import functions, limits
from symloss.parse import operations as ops
from symloss.parse.calls import Calls
from symloss.parse.functions import NONE, logical
from symloss.parse.libraries import layout, methods
from symloss.parse.libraries.binding import numeric
from symloss.parse.messages import error_at
from symloss.parse.python import operators
from symloss.parse.python.objects import (
    Class,
    Function,
    Instance,
    PlacedError,
    Scope,
    Unreadable,
    Value,
)
from symloss.parse.python.operators import constant, number_of, truthiness
from symloss.parse.tokens import MODULES, ascii_name, read_number
from symloss.parse.values import EACH_SAMPLE, is_numeric, opaque, text

_BUILTINS = ("float", "int", "bool", "range", "isinstance")


class Expressions(ABC):
    def __init__(self, source: str, calls: Calls) -> None:
        self.lines, self.calls = source.split("\n"), calls
        self.scope: Scope = ChainMap()
        self.values: dict[str, Node] = {}  # Of the parameters that have one.
        self.arrays: set[str] = set()  # The arguments that have none.
        self.numbers: set[str] = set()  # Names that stand for one number.
        self.steps = 0
        calls.has_library_calls = True

    @abstractmethod
    def call(self, callee: Value, args: Sequence[Value], named: Mapping[str, Value]) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def change_in_place(self, target: ast.expr, result: Node) -> None: ...

    @contextmanager
    def at(self, place: ast.expr | ast.stmt | ast.arg) -> Iterator[None]:
        """Give an error inside its line and a caret, unless it has them."""
        try:
            self.steps += 1
            if self.steps > 4 * limits.MAX_SIZE:
                raise LossError(limits.TOO_LARGE)
            yield
        except PlacedError:
            raise
        except LossError as error:
            raise PlacedError(self.placed(place, str(error))) from None

    def placed(self, place: ast.expr | ast.stmt | ast.arg, message: str) -> str:
        line, offset = place.lineno, place.col_offset
        if isinstance(place, ast.Call) and isinstance(place.func, ast.Attribute):
            method = place.func  # Point at the method, since a chain starts far from it.
            line, offset = method.end_lineno or line, (method.end_col_offset or 0)
            offset = max(0, offset - len(method.attr) - 1)
        shown = self.lines[line - 1]
        column = len(shown.encode()[:offset].decode(errors="ignore"))
        return str(
            error_at(shown, column, f"Line {line}: {message}" if self.lines[1:] else message)
        )

    def tree(self, expression: ast.expr) -> Node:
        with self.at(expression):
            return as_tree(self.value(expression))

    def value(self, expression: ast.expr) -> Value:
        with self.at(expression):
            found = self._value(expression)
        if isinstance(found, Unreadable):
            raise found.error
        return found

    def _value(self, expression: ast.expr) -> Value:
        match expression:
            case ast.Constant():
                return self._constant(expression)
            case ast.Name(name):
                return self.scope[name] if name in self.scope else self._unbound(name)
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.BinOp(left, operator, right):
                return operators.binary(operator, self.tree(left), self.tree(right))
            case ast.UnaryOp(operator, operand):
                return operators.unary(operator, self.tree(operand))
            case ast.Compare(first, relations, rest):
                sides = [self.tree(side) for side in (first, *rest)]
                return logical("and", *map(operators.compare, relations, sides, sides[1:]))
            case ast.BoolOp(operator, operands):
                return self._connected(isinstance(operator, ast.Or), operands)
            case ast.IfExp(test, body, otherwise):
                if (holds := self.decided(condition := self.condition(test))) is not None:
                    return self.value(body if holds else otherwise)
                return ops.where(condition, *(numeric(self.tree(e)) for e in (body, otherwise)))
            case ast.Tuple(items) | ast.List(items):
                return apply("tuple", *map(self.tree, items))
            case ast.Subscript(base, index):
                return layout.subscript(self.tree(base), self.subscripts(index))
            case ast.Slice(start, stop, None):
                return apply("slice", *(self.tree(end) if end else NONE for end in (start, stop)))
            case ast.Call():
                return self._call(expression)
            case ast.Lambda():
                return Function(expression, self.scope)
            case ast.GeneratorExp(body, loops) | ast.ListComp(body, loops):
                return self._generator(body, loops)
        raise LossError("This kind of expression has no meaning in a loss's formula.")

    def subscripts(self, index: ast.expr) -> list[Node]:
        found = self.tree(index)
        return list(found.args) if isinstance(index, ast.Tuple) and found.args else [found]

    def condition(self, test: ast.expr) -> Node:
        with self.at(test):
            return truthiness(self.tree(test))

    def decided(self, condition: Node) -> bool | None:
        """Whether it holds, if the parameters' values settle it. That then limits their range."""
        settled = condition.substitute(self.values)
        limits.check_tree(settled)
        holds = truth(settled)
        if holds is not None and truth(condition) is None:
            self.calls.assumptions += operators.conjuncts(condition, holds)
        return holds

    def _constant(self, literal: ast.Constant) -> Node:
        match literal.value:
            case bool(holds):
                return constant(holds)
            case int(whole):
                return number(whole)
            case float():  # Its digits as written, since a decimal is exact.
                line = self.lines[literal.lineno - 1].encode()
                return number(
                    read_number(line[literal.col_offset : literal.end_col_offset].decode())
                )
            case str(string):
                return text(string)
            case None:
                return NONE
            case complex():
                raise LossError("This can be a complex number or a product. To multiply, write *.")
        return Node("ellipsis") if literal.value is ... else opaque("bytes")

    def _unbound(self, name: str) -> Node:
        if name in _BUILTINS:
            return Node("library", value=f"builtins.{name}")
        name = formula_name(name)
        self.calls.check_name(name)
        return functions.CONSTANTS.get(name) or symbol(name)

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Class):
            owner = Instance(owner)
        if not isinstance(owner, Instance):
            if isinstance(owner, Node) and owner.op == "symbol" and self._is_module(owner):
                owner = Node("library", value=MODULES[str(owner.value)])
            if owner == symbol("self"):
                return self.parameter(name)
            if name == "ndim":
                return self.calls.rank(as_tree(owner))
            return methods.attribute(as_tree(owner), name)
        if name in owner.attributes:
            return owner.attributes[name]
        if name not in owner.of.members:
            return owner.attributes.setdefault(name, self.parameter(name))
        member = owner.of.members[name]
        if isinstance(member, Function) and not is_static(member.definition):
            return Function(member.definition, member.scope, owner)
        return member

    def _is_module(self, owner: Node) -> bool:
        return owner.value in MODULES and owner.value not in self.arrays

    def parameter(self, name: str, value: Node | None = None) -> Node:
        """A new number, such as `self.delta`, under a name that nothing else has."""
        name = formula_name(name)
        while name in self.arrays or (name in self.values and self.values[name] != value):
            name = f"{name}_"
        self.numbers.add(name)
        if value is not None:
            self.values[name] = value
        return symbol(name)

    def _connected(self, is_or: bool, operands: Sequence[ast.expr]) -> Value:
        """`a or b` is the first operand that settles it, as in `weight or 1`."""
        open_ended: list[Node] = []
        for operand in operands:
            value = self.tree(operand)
            is_last = operand is operands[-1]
            holds = None if is_last else self.decided(truthiness(value))
            if not open_ended and (is_last or holds is is_or):
                return value
            if holds is None or holds is is_or:
                open_ended.append(value)
        if not all(map(functions.is_condition, open_ended)):
            raise LossError("Only conditions can be joined by 'and' and 'or'.")
        return logical("or" if is_or else "and", *open_ended)

    def _generator(self, body: ast.expr, loops: Sequence[ast.comprehension]) -> Node:
        outer, self.scope = self.scope, self.scope.new_child()
        try:
            first, *others = loops
            if not (others or first.ifs) and (items := self.listed(first.iter)) is not None:
                return apply("tuple", *(self._at_item(body, first.target, each) for each in items))
            if not (others or first.ifs) and (entries := self.entries(first.target, first.iter)):
                self.scope.update(entries)
                with suppress(PlacedError):  # It may use its index in other ways, as below.
                    if is_entrywise(each := self.tree(body)) and each.symbols():
                        return number_of(each)
            indices, conditions = [], [TRUE]
            for loop in loops:
                over = self.tree(loop.iter)
                if over.op != "arange" or not isinstance(loop.target, ast.Name):
                    raise LossError("Write 'for j in range(K)', and x[j].")
                self.scope[loop.target.id] = index = Node("bound", value=loop.target.id)
                indices.append(apply("range", index, *over.args))
                conditions += map(self.condition, loop.ifs)
            return apply("for", number_of(self.tree(body)), logical("and", *conditions), *indices)
        finally:
            self.scope = outer

    def _at_item(self, body: ast.expr, target: ast.expr, item: Node) -> Node:
        self.assign(target, item)
        return self.tree(body)

    def listed(self, over: ast.expr) -> Sequence[Node] | None:
        """The items of a loop over lists that are written out."""
        match over:
            case ast.Call(ast.Name("enumerate"), [inner], []):
                items = self.listed(inner)
                if items is None:
                    raise LossError("enumerate is only read of a list that is written out.")
                return [apply("tuple", number(k), item) for k, item in enumerate(items)]
            case ast.Call(ast.Name("zip"), several, []):
                lists = [items for items in map(self.listed, several) if items is not None]
                rows = [apply("tuple", *row) for row in zip(*lists, strict=False)]
                return rows if len(lists) == len(several) else None
        found = self.tree(over)
        return found.args if found.op == "tuple" else None

    def entries(self, target: ast.expr, over: ast.expr) -> dict[str, Value] | None:
        """What the names of a loop over the samples stand for, if all are taken at once."""
        match target, over:
            case ast.Tuple(names), ast.Call(ast.Name("zip"), arrays) if len(names) == len(arrays):
                pairs = zip(names, map(self.tree, arrays), strict=True)
                return {ast.unparse(name): layout.ranked(number_of(x), 1) for name, x in pairs}
            case ast.Name(name), _:
                x = self.tree(over)
                if x.op == "arange":
                    return {name: EACH_SAMPLE} if x.args[0].op in ("len", "size") else None
                return {name: layout.ranked(number_of(x), 1)} if is_numeric(x) else None
        return None

    def varies(self, x: Node) -> bool:
        """Whether it is an array, or computed from one."""
        return x.op not in ("size", "len") and not self.arrays.isdisjoint(x.symbols())

    def _call(self, call: ast.Call) -> Value:
        match call.func:
            case ast.Name("isinstance") if len(call.args) == 2:
                return self._is_instance(self.tree(call.args[0]), ast.unparse(call.args[1]))
            case ast.Name(name) if name not in self.scope and name not in _BUILTINS:
                return self._formula_call(name, call)
            case ast.Attribute(owner, name):
                receiver = self.value(owner)
                if self._is_array(receiver):
                    return self._method(call, owner, as_tree(receiver), name)
                callee = self.attribute(receiver, name)
            case other:
                callee = self.value(other)
        if isinstance(callee, Unreadable):
            raise callee.error
        result = self.call(callee, *self.arguments(call))
        if isinstance(result, Node):
            limits.check_tree(result)
        return result

    def _is_array(self, value: Value) -> bool:
        if not isinstance(value, Node) or value.op == "library":
            return False
        return value.op != "symbol" or not (self._is_module(value) or value.value == "self")

    def arguments(self, call: ast.Call) -> tuple[list[Value], dict[str, Value]]:
        if any(keyword.arg is None for keyword in call.keywords):
            raise LossError("Write out the arguments, without **.")
        named = {str(keyword.arg): self.value(keyword.value) for keyword in call.keywords}
        return [self.value(arg) for arg in call.args], named

    def _trees(self, call: ast.Call) -> tuple[list[Node], dict[str, Node]]:
        args, named = self.arguments(call)
        return list(map(as_tree, args)), {key: as_tree(value) for key, value in named.items()}

    def _formula_call(self, name: str, call: ast.Call) -> Node:
        """A function that the code does not define or import is the one of formulas."""
        args, named = self._trees(call)
        if len(args) == 1 and (prediction := self.calls.prediction(name, str(args[0].value))):
            return prediction
        if name == "Variable":
            return self.calls.library(self.calls.member("torch.autograd.Variable"), args, named)
        self.calls.check_function(name)
        if name == "len" and [arg.op for arg in args] == ["tuple"]:
            return number(len(args[0].args))
        if name in ("sum", "max", "min") and len(args) == 1 and args[0].op == "tuple":
            if not args[0].args:
                raise LossError("This list is empty.")
            return functions.joined(name.replace("sum", "add"), *map(number_of, args[0].args))
        if name in ("sum", "max", "min") and len(args) == 1 and args[0].op != "for" and not named:
            args = [layout.ranked(number_of(args[0]), 1)]  # Python's own run over the first axis.
        for arg in (*args, *named.values()):
            if arg != NONE:
                numeric(arg)
        return self.calls.expand(name, args, named)

    def _method(self, call: ast.Call, owner: ast.expr, x: Node, name: str) -> Node:
        result = self.calls.method(name.removesuffix("_"), x, *self._trees(call))
        limits.check_tree(result)
        if name.endswith("_"):
            self.change_in_place(owner, result)
        return result

    def _is_instance(self, value: Node, types: str) -> Node:
        """An argument without a default is taken for an array, and any other number for a float."""
        kinds = {"none": "NoneType", "text": "str", "tuple": "list|tuple|Sequence"}
        is_array = not self.arrays.isdisjoint(value.symbols())
        kind = kinds.get(value.op, "Tensor|ndarray|Array" if is_array else "float|Number|Real")
        return constant(bool(re.search(rf"\b(?:{kind})\b", types)))


def as_tree(value: Value) -> Node:
    if not isinstance(value, Node):
        raise LossError("A number or an array is needed here, not a function or an object.")
    return value


def is_entrywise(x: Node) -> bool:
    return all(is_numeric(node) and node.op not in ARRAY_OPERATIONS for node in x.walk())


def formula_name(name: str) -> str:
    """A Python name as one that formulas and generated code can hold."""
    simple = ascii_name(name).lstrip("_")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", simple):
        raise LossError(f"{name} cannot be the name of a variable or a parameter.")
    return simple


def is_static(definition: ast.FunctionDef | ast.Lambda) -> bool:
    return "staticmethod" in map(ast.unparse, getattr(definition, "decorator_list", ()))
