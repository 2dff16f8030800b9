"""Finding the function that `FILE.py:NAME` names, and examples to call it with."""

from __future__ import annotations

import inspect
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from symloss.auditing import stated
from symloss.auditing.replacement import record_of
from symloss.errors import LossError
from symloss.tracing.guessing import described, guessed, libraries_for
from symloss.tracing.libraries import library_named
from symloss.tracing.libraries.library import Function, kind_of
from symloss.tracing.subject import parameters

_MODULE = "audited"  # Not __main__, so that a script's own run is skipped.


def load(target: str) -> tuple[Function, str]:
    """The function, and the Python that names it. The file is run, as importing it would."""
    file, colon, name = target.rpartition(":")
    if not colon or not name.isidentifier():
        file, name = target, ""
    path = Path(file)
    if path.suffix != ".py" or not path.is_file():
        raise LossError(f"There is no Python file {file}. Name a function as FILE.py:NAME.")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path), run_name=_MODULE)
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        place = f" at line {lines[-1]}" if lines else ""
        raise LossError(f"Running {path} failed{place}: {type(error).__name__}: {error}") from None
    own = [
        n
        for n, x in names.items()
        if callable(x) and getattr(x, "__module__", "") == _MODULE and n[0] != "_"
    ]
    if not name and len(own) == 1:
        name = own[0]
    if not callable(names.get(name)):
        listed = ", ".join(get_close_matches(name, own) or own[:10]) or "none"
        problem = (
            f"{path} has no function called {name}"
            if name
            else f"Name a function, as in {path}:NAME"
        )
        raise LossError(f"{problem}. It has {listed}.")
    if not inspect.isclass(names[name]):
        return names[name], name
    try:
        return names[name](), f"{name}()"
    except Exception as error:
        raise LossError(
            f"Cannot make a {name} without arguments ({error}). Name an instance of it."
        ) from None


def examples_for(function: Function, description: str | None) -> tuple[list[Any], str | None]:
    """The examples, and their description if it had to be guessed."""
    record = record_of(function)
    if record and description is None:
        library, tables = (
            library_named(record["library"]),
            map(np.array, record["examples"].values()),
        )
        return [
            library.array(x, "float32" if kind_of(x.dtype) == "float" else str(x.dtype))
            for x in tables
        ], None
    names = [p.name for p in parameters(function) if p.default is p.empty]
    datasets = [k for k, name in enumerate(names) if stated.is_dataset(name)]
    runnable = stated.with_datasets(function, datasets) if datasets else function
    libraries = [record["library"]] if record else libraries_for(function)
    library_name, guess = (
        (libraries[0], None) if description else guessed(runnable, names, libraries)
    )
    dtype = "float64" if library_name == "numpy" else "float32"
    return described(description or str(guess), library_name, dtype), guess
