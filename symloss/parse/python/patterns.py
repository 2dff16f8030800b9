"""What can be told of pasted code from its syntax alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from symloss.errors import LossError

WITHOUT_EFFECT = re.compile(r"print|warnings\.warn|warn|log(ger|ging)\.\w+|super\(.*|.*\.__init__")
TRANSPARENT_DECORATORS = re.compile(
    r"(\w+\.)*(staticmethod|script|script_method|n?jit|compile|function|register_\w+|override)"
    r"(\(.*)?|(functools\.)?partial\((jax\.)?jit\b.*"
)


def positional_parameters(definition: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    return [*definition.args.posonlyargs, *definition.args.args]


def only_checks(branch: ast.If) -> bool:
    """Whether it does nothing but raise an error or warn, so that its test need not be read."""

    def is_check(statement: ast.stmt) -> bool:
        match statement:
            case ast.If():
                return only_checks(statement)
            case ast.Expr(ast.Call(function)):
                return bool(WITHOUT_EFFECT.fullmatch(ast.unparse(function)))
        return isinstance(statement, ast.Raise | ast.Assert | ast.Pass)

    return all(map(is_check, [*branch.body, *branch.orelse]))


def may_change_arrays(code: ast.AST) -> bool:
    for part in ast.walk(code):
        match part:
            case ast.Call(ast.Attribute(_, name)) if name.endswith("_"):
                return True
            case ast.keyword("out" | "inplace"):
                return True
    return False


def takes_self(definition: ast.FunctionDef | ast.ClassDef) -> bool:
    return isinstance(definition, ast.FunctionDef) and [
        a.arg for a in definition.args.args[:1]
    ] == ["self"]


def returns_function(definition: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether it makes the loss from its settings, as is usual in Keras."""
    if isinstance(definition, ast.Lambda):
        return isinstance(definition.body, ast.Lambda)
    inner = {part.name for part in definition.body if isinstance(part, ast.FunctionDef)}
    match definition.body[-1]:
        case ast.Return(ast.Name(name)):
            return name in inner
        case ast.Return(ast.Lambda()):
            return True
    return False


def running_totals(body: list[ast.stmt], outer: Collection[str]) -> set[str]:
    """The `outer` names that a loop's body adds to. It may do nothing else that lasts."""
    parts = [part for statement in body for part in ast.walk(statement)]
    added = [
        part.target
        for part in parts
        if isinstance(part, ast.AugAssign) and isinstance(part.op, ast.Add | ast.Sub)
    ]
    totals = {target.id for target in added if isinstance(target, ast.Name) and target.id in outer}
    for part in parts:
        match part:
            case ast.Name(name, context) if part not in added:
                lasts = name in totals or (isinstance(context, ast.Store) and name in outer)
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Return():
                lasts = True
            case _:
                lasts = False
        if lasts or (part in body and may_change_arrays(part)):
            raise LossError("A loop over the samples can only add to a total, with +=.")
    return totals
