"""Making generated code standalone, by copying in the support code that it uses."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from sys import stdlib_module_names
from typing import NamedTuple


class _Definition(NamedTuple):
    text: str
    uses: frozenset[str]
    is_function: bool  # Or a class. Any other statement may run them on import.


class _Import(NamedTuple):
    origin: str  # The module after `from`, if there is one.
    text: str


_Names = dict[str, _Definition | _Import]


def _statements(text: str) -> Iterator[tuple[ast.stmt, _Definition]]:
    """Each top-level statement, with its text and the comments above it."""
    lines, start = text.splitlines(), 0
    for statement in ast.parse(text).body:
        end = statement.end_lineno or start
        uses = frozenset(node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
        is_function = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        yield statement, _Definition("\n".join(lines[start:end]).strip("\n"), uses, is_function)
        start = end


def _bound(
    statement: ast.stmt, definition: _Definition
) -> Iterator[tuple[str, _Definition | _Import]]:
    """The names that a statement gives a meaning. Those from symloss are copied in instead."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name, definition
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            yield name, definition
        case ast.Assign(targets=[ast.Tuple(elts=targets)]):
            yield from ((each.id, definition) for each in targets if isinstance(each, ast.Name))
        case ast.Import(names=aliases):
            yield from ((a.asname or a.name, _Import("", ast.unparse(a))) for a in aliases)
        case ast.ImportFrom(module=str(origin), names=aliases) if not origin.startswith("symloss"):
            yield from ((a.asname or a.name, _Import(origin, ast.unparse(a))) for a in aliases)


@cache
def _contents(module: str) -> list[tuple[str, _Definition | _Import]]:
    package, _, stem = module.rpartition(".")
    text = (files(package or "symloss.export.runtime") / f"{stem}.py").read_text(encoding="utf-8")
    return [pair for statement in _statements(text) for pair in _bound(*statement)]


def _merged(sources: dict[str, Iterable[tuple[str, _Definition | _Import]]]) -> _Names:
    """One namespace for several sources, in which only an import may be repeated."""
    names: _Names = {}
    homes: dict[str, str] = {}
    for source, contents in sources.items():
        for name, meaning in contents:
            if name in names and not (isinstance(meaning, _Import) and meaning == names[name]):
                raise ValueError(f"{name} is defined both in {homes[name]} and in {source}")
            names[name], homes[name] = meaning, source
    return names


def _import_block(imports: set[_Import]) -> str:
    sections = ["from __future__ import annotations"]
    for is_standard in (True, False):
        chosen = sorted(
            (origin, text)
            for origin, text in imports
            if ((origin or text).split()[0].split(".")[0] in stdlib_module_names) == is_standard
        )
        lines = [f"import {text}" for origin, text in chosen if not origin]
        for origin in dict.fromkeys(origin for origin, _ in chosen if origin):
            lines.append(f"from {origin} import {', '.join(t for o, t in chosen if o == origin)}")
        sections.append("\n".join(lines))
    return "\n\n".join(filter(None, sections))


def _joined(definitions: Iterable[_Definition]) -> str:
    """Their texts, with two blank lines around each function."""
    text, follows_function = "", False
    for definition in definitions:
        text += "\n\n\n" if follows_function or definition.is_function else "\n"
        text += definition.text
        follows_function = definition.is_function
    return text.lstrip("\n")


def bundle(docstring: str, code: str, modules: Sequence[str], imports: Sequence[str] = ()) -> str:
    """A whole module: the code's functions, what it needs from some modules, then the rest of it.

    A module outside the runtime package is named in full. `imports` names further modules that
    the code may use. Raises ValueError if a name is defined twice.
    """
    statements = list(_statements(code))
    own = [definition for _, definition in statements]
    names = _merged(
        {
            **{module: _contents(module) for module in modules},
            "the imports": [(name, _Import("", name)) for name in imports],
            "the generated code": [pair for each in statements for pair in _bound(*each)],
        }
    )
    needed: set[str] = set()
    pending = [name for definition in own for name in definition.uses]
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            if isinstance(meaning := names.get(name), _Definition):
                pending += meaning.uses
    used = dict.fromkeys(meaning for name, meaning in names.items() if name in needed)
    support = [each for each in used if isinstance(each, _Definition) and each not in own]
    parts = [
        f"{docstring}\n\n{_import_block({each for each in used if isinstance(each, _Import)})}",
        _joined(definition for definition in own if definition.is_function),
        "# The support code that follows is the same for every loss.",
        _joined(support),
        _joined(definition for definition in own if not definition.is_function),
    ]
    return "\n\n\n".join(filter(None, parts)) + "\n"
