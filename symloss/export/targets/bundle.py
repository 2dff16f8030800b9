"""Making generated code standalone, by copying in the support code that it uses."""

import ast
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from sys import stdlib_module_names
from typing import NamedTuple


class _Definition(NamedTuple):
    text: str
    uses: frozenset[str]


def _used(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def _defined(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _statements(text: str) -> Iterator[tuple[ast.stmt, str]]:
    """Each top-level statement, and its text with the comments above it."""
    lines, start = text.splitlines(), 0
    for statement in ast.parse(text).body:
        end = statement.end_lineno or start
        yield statement, "\n".join(lines[start:end]).strip("\n")
        start = end


@cache
def _contents(module: str) -> tuple[dict[str, _Definition], dict[str, tuple[str, str]]]:
    """A module's definitions with their comments, and each import's origin and statement."""
    package, _, stem = module.rpartition(".")
    text = (files(package or "symloss.export.runtime") / f"{stem}.py").read_text(encoding="utf-8")
    definitions = {}
    imports: dict[str, tuple[str, str]] = {}
    for statement, source in _statements(text):
        if name := _defined(statement):
            definitions[name] = _Definition(source, _used(statement))
        elif isinstance(statement, ast.Import):
            imports |= {a.asname or a.name: ("", ast.unparse(a)) for a in statement.names}
        elif isinstance(statement, ast.ImportFrom) and "symloss" not in str(statement.module):
            imports |= {a.name: (str(statement.module), a.name) for a in statement.names}
    return definitions, imports


def _import_block(imports: set[tuple[str, str]]) -> str:
    sections = ["from __future__ import annotations"]
    for standard in (True, False):
        chosen = sorted(
            (origin, name)
            for origin, name in imports
            if ((origin or name).split(".")[0] in stdlib_module_names) == standard
        )
        lines = [f"import {name}" for origin, name in chosen if not origin]
        for origin in dict.fromkeys(origin for origin, _ in chosen if origin):
            lines.append(f"from {origin} import {', '.join(n for o, n in chosen if o == origin)}")
        sections.append("\n".join(lines))
    return "\n\n".join(filter(None, sections))


def _split(code: str) -> tuple[str, str]:
    """The functions and classes of some code, and its other statements, which run on import."""
    definitions, statements = [], []
    for statement, text in _statements(code):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            definitions.append(text)
        else:
            statements.append(text)
    return "\n\n\n".join(definitions), "\n".join(statements)


def bundle(docstring: str, code: str, modules: Sequence[str], imports: Sequence[str] = ()) -> str:
    """A whole module: the code's functions, what it needs from some modules, then the rest of it.

    A module outside the runtime package is named in full. `imports` names further modules that
    the code may use.
    """
    definitions = {k: v for module in modules for k, v in _contents(module)[0].items()}
    known = {k: v for module in modules for k, v in _contents(module)[1].items()}
    known |= {name: ("", name) for name in imports}
    tree = ast.parse(code)
    for statement in tree.body:
        definitions.pop(_defined(statement) or "", None)
    needed, pending = set(), set(_used(tree))
    while pending:
        needed |= pending
        pending = {n for p in pending if p in definitions for n in definitions[p].uses} - needed
    support = "# The support code that follows is the same for every loss.\n"
    is_long = True
    for text in (definition.text for name, definition in definitions.items() if name in needed):
        was_long, is_long = is_long, text.startswith(("def ", "class ", "@"))
        support += "\n" * (2 if was_long or is_long else 0) + text + "\n"
    header = _import_block({known[name] for name in needed if name in known})
    functions, rest = _split(code)
    return f"{docstring}\n\n{header}\n\n\n{functions}\n\n\n{support}\n\n{rest}".rstrip() + "\n"
