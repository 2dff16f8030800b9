"""Python's statements, followed on trees. Both sides of a branch on the data are read."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number
from symloss.parse import limits
from symloss.parse import operations as ops
from symloss.parse.calls import Calls
from symloss.parse.functions import NONE, ZERO, add, joined
from symloss.parse.libraries import layout
from symloss.parse.libraries.binding import numeric, whole
from symloss.parse.python import operators
from symloss.parse.python.expressions import as_tree, is_entrywise
from symloss.parse.python.invocations import Invocations
from symloss.parse.python.objects import (
    Class,
    Function,
    Instance,
    Raised,
    Unreadable,
    Value,
)
from symloss.parse.python.patterns import (
    WITHOUT_EFFECT,
    may_change_arrays,
    only_checks,
    running_totals,
)
from symloss.parse.values import is_numeric

_AFTER_LOOP = Unreadable(LossError("A name that a loop over the samples sets is used after it."))


class Statements(Invocations):
    def __init__(self, source: str, calls: Calls) -> None:
        super().__init__(source, calls)
        self.open_branches = 0

    def run(self, statements: Sequence[ast.stmt]) -> Value | None:
        """What the statements return, if they do."""
        for position, statement in enumerate(statements):
            with self.at(statement):
                rest = statements[position + 1 :]
                match statement:
                    case ast.Return(value):
                        return self.value(value) if value else NONE
                    case ast.If() if only_checks(statement):
                        pass
                    case ast.If() if any(isinstance(n, ast.Return) for n in ast.walk(statement)):
                        return self._branch(statement, rest)
                    case ast.If():
                        self._branch(statement, ())
                    case ast.With():
                        self._without_gradient(statement)
                    case _:
                        self._execute(statement)
        return None

    def _execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, expression):
                value = self.deferred(expression)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, _, expression):
                if expression:
                    self.assign(target, self.deferred(expression))
            case ast.AugAssign(target, operator, expression):
                result = operators.binary(operator, self.tree(target), self.tree(expression))
                self.change_in_place(target, result)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as owner, "append"), [item], [])):
                self._append(owner, item)
            case ast.Expr(ast.Call() as call):
                self._call_for_effect(call)
            case ast.For(target, over, body, []):
                self._loop(target, over, body)
            case ast.FunctionDef(name):
                self.scope[name] = Function(statement, self.scope)
            case ast.ClassDef(name):
                self.scope[name] = self._class(statement)
            case ast.Import() | ast.ImportFrom():
                self._import(statement)
            case ast.Raise():
                raise Raised(
                    self.placed(statement, "With these settings the code raises an error.")
                )
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Assert() | ast.Delete():
                pass
            case _:
                raise LossError("This kind of statement cannot be read as part of a formula.")

    def _loop(self, target: ast.expr, over: ast.expr, body: list[ast.stmt]) -> None:
        items = self.listed(over)
        if items is None and (entries := self.entries(target, over)):
            self._sum_over_samples(entries, body)
            return
        for item in _counted(self.tree(over)) if items is None else items:
            self.assign(target, item)
            if self.run(body) is not None:
                raise LossError("A loop cannot return.")

    def _sum_over_samples(self, entries: dict[str, Value], body: list[ast.stmt]) -> None:
        """A loop whose passes only add to totals is one pass over whole arrays, and then sums."""
        frame = self.scope.maps[0]
        totals = {name: as_tree(frame[name]) for name in running_totals(body, frame)}
        with self.inside(self.scope.new_child({**entries, **dict.fromkeys(totals, ZERO)})):
            self.run(body)
            terms = {name: as_tree(self.scope[name]) for name in totals}
            frame.update(dict.fromkeys(self.scope.maps[0].keys() - totals, _AFTER_LOOP))
        for name, term in terms.items():
            if not is_entrywise(term) or not self.varies(term):
                raise LossError("Each pass of a loop must add a term of its own sample alone.")
            term = (
                joined("add", *term.args[1:])
                if (term.op, term.args[:1]) == ("add", (ZERO,))
                else term
            )
            total = ops.reduce("sum", term)
            frame[name] = total if totals[name] == ZERO else add(totals[name], total)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(value, Node):
            limits.check_tree(value)
        match target:
            case ast.Name(name):
                self.scope[name] = value
            case ast.Attribute(owner, name) if isinstance(instance := self.value(owner), Instance):
                if self.open_branches:
                    raise LossError("An attribute cannot be set in a branch that the data decide.")
                instance.attributes[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                for part, item in zip(parts, _unpacked(value, len(parts)), strict=True):
                    self.assign(part, item)
            case ast.Subscript(base, index) if mask := layout.as_mask(self.tree(index)):
                if isinstance(value, Unreadable):
                    raise value.error
                old, new = numeric(self.tree(base)), numeric(as_tree(value))
                self.change_in_place(base, layout.assigned(old, mask, new))
            case _:
                raise LossError(
                    "Only a name, or the entries that a mask picks, can be assigned to."
                )

    def change_in_place(self, target: ast.expr, result: Node) -> None:
        match target:
            case ast.Name(name):
                old = self.tree(target)
                frames = {id(f): f for scope in (*self.callers, self.scope) for f in scope.maps}
                names = sum(v is old for frame in frames.values() for v in frame.values())
                if names > 1 and (self.varies(old) or old.op == "tuple"):
                    problem = f"Changing {name} in place also changes another name for that array."
                    raise LossError(f"{problem} Write {name} = ... instead.")
                self.assign(target, result)
            case ast.Subscript():
                self.assign(target, result)
            case ast.Attribute():
                raise LossError("A loss that changes its own state has no formula.")
            case ast.Call(ast.Attribute(owner, name)) if name.endswith("_"):
                self.change_in_place(owner, result)

    def _append(self, owner: ast.Name, item: ast.expr) -> None:
        items = self.tree(owner)
        if items.op != "tuple" or owner.id not in self.scope.maps[0]:
            raise LossError("append needs this function's own list, and no loop over the samples.")
        self.change_in_place(owner, apply("tuple", *items.args, self.tree(item)))

    def _call_for_effect(self, call: ast.Call) -> None:
        if WITHOUT_EFFECT.fullmatch(name := ast.unparse(call.func)):
            for keyword in call.keywords:  # The base class keeps it, in PyTorch.
                if keyword.arg == "reduction" and isinstance(self.scope.get("self"), Instance):
                    self.assign(
                        ast.Attribute(ast.Name("self"), "reduction"), self.value(keyword.value)
                    )
            return
        match name, call.args:
            case "self.register_buffer", [ast.Constant(str(attribute)), value]:
                assert isinstance(call.func, ast.Attribute)
                self.assign(ast.Attribute(call.func.value, attribute), self.deferred(value))
            case _ if may_change_arrays(call):
                self.value(call)
            case _ if not re.search("check|assert|valid|log_api", name):
                raise LossError("This call may change the loss, in a way that cannot be followed.")

    def _branch(self, branch: ast.If, rest: Sequence[ast.stmt]) -> Value | None:
        """Each side runs on into `rest`. One that raises an error is no part of the loss."""
        condition = self.condition(branch.test)
        if (holds := self.decided(condition)) is not None:
            return self.run([*(branch.body if holds else branch.orelse), *rest])
        frame = self.scope.maps[0]
        before, outcomes = dict(frame), []
        self.open_branches += 1
        for side in (branch.body, branch.orelse):
            try:
                outcomes.append((self.run([*side, *rest]), dict(frame)))
            except Raised:
                if side is branch.orelse and not outcomes:
                    raise
            frame.clear()
            frame.update(before)
        self.open_branches -= 1
        (result, names), (other_result, other_names) = outcomes[0], outcomes[-1]
        for name in {**names, **other_names}:
            frame[name] = _merged(condition, names.get(name), other_names.get(name), name)
        if result is None and other_result is None:
            return None
        return _merged(condition, result, other_result, "The result")

    def _without_gradient(self, block: ast.With) -> None:
        context = ast.unparse(block.items[0].context_expr)
        if context != "torch.no_grad()" or len(block.items) > 1:
            raise LossError("The one 'with' block that can be read is torch.no_grad().")
        frame = self.scope.maps[0]
        before = dict(frame)
        if self.run(block.body) is not None or may_change_arrays(block):
            raise LossError("Under torch.no_grad(), only plain assignments can be read.")
        for name, value in frame.items():
            is_new = all(value is not old for old in before.values())
            if is_new and isinstance(value, Node) and is_numeric(value):
                frame[name] = ops.stop_gradient(value)

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                name, full = alias.asname or alias.name, f"{statement.module}.{alias.name}"
            else:
                name = alias.asname or alias.name.partition(".")[0]
                full = alias.name if alias.asname else name
            self.scope[name] = self.calls.member(full)

    def _class(self, definition: ast.ClassDef) -> Class:
        members: dict[str, Value] = {}
        for base in definition.bases:
            if isinstance(self.scope.get(ast.unparse(base)), Class):
                raise LossError("Paste one class, with what it inherits written into it.")
        for statement in definition.body:
            match statement:
                case ast.FunctionDef(name):
                    members[name] = Function(statement, self.scope)
                case ast.Assign([ast.Name(name)], value):
                    members[name] = self.deferred(value)
                case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    members[name] = self.deferred(value)
        return Class(definition.name, members)


def _merged(condition: Node, one: Value | None, other: Value | None, name: str) -> Value:
    if one is not None and one is other:
        return one
    if isinstance(one, Node) and isinstance(other, Node) and is_numeric(one) and is_numeric(other):
        merged = ops.where(condition, one, other)
        limits.check_tree(merged)
        return merged
    failed = next((side for side in (one, other) if isinstance(side, Unreadable)), None)
    return failed or Unreadable(LossError(f"{name} is not a number on both sides of an 'if'."))


def _counted(collection: Node) -> Sequence[Node]:
    if collection.op != "arange" or collection.args[0].op != "number":
        raise LossError("A loop can only be over a list or a range that is written out.")
    return [number(k) for k in range(min(whole(collection.args[0]), limits.MAX_SIZE * 4))]


def _unpacked(value: Value, count: int) -> Sequence[Value]:
    if isinstance(value, Unreadable):
        return [value for _ in range(count)]
    value = as_tree(value)
    if value.op == "shape":
        return [ops.count(layout.ranked(value.args[0], count), axis) for axis in range(count)]
    if value.op == "columns":
        return [apply("index", *value.args, Node("ellipsis"), number(k)) for k in range(count)]
    if value.op == "extremes" and count == 2:
        return [value.args[0], Unreadable(LossError("The place of a maximum has no formula."))]
    if value.op != "tuple" or len(value.args) != count:
        raise LossError(f"This cannot be unpacked into {count} names.")
    return value.args
