"""Finding the function that `FILE.py:NAME` names, and examples to call it with."""

from __future__ import annotations

import inspect
import runpy
import sys
import traceback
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


def _split(target: str) -> tuple[str, str]:
    file, colon, name = target.rpartition(":")
    return (file, name) if colon and name.isidentifier() else (target, "")


def path_in(target: str) -> Path:
    return Path(_split(target)[0])


def load(target: str) -> tuple[Function, str]:
    """The function, and the Python that names it. The file is run, as importing it would."""
    path, name = path_in(target), _split(target)[1]
    names = _run(path)
    own = [n for n, x in names.items() if getattr(x, "__module__", "") == _MODULE and callable(x)]
    if not name and len(own) == 1:
        name = own[0]
    if not callable(names.get(name)):
        problem = f"There is no function {name} in {path}" if name else f"Name a function of {path}"
        listed = ", ".join(get_close_matches(name, own) or own[:10]) or "none"
        raise LossError(f"{problem}. It has {listed}.")
    if not inspect.isclass(names[name]):
        return names[name], name
    try:
        return names[name](), f"{name}()"
    except Exception as error:
        raise LossError(f"Cannot make {name}(): {error}. Name an instance of it.") from None


def _run(path: Path) -> dict[str, Any]:
    if path.suffix != ".py" or not path.is_file():
        raise LossError(f"There is no Python file {path}. Name a function as FILE.py:NAME.")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        return runpy.run_path(str(path), run_name=_MODULE)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f" at line {lines[-1]}" if lines else ""
        raise LossError(f"Running {path} failed{place}: {type(error).__name__}: {error}") from None


def _usual_floats(library: str) -> str:
    return "float64" if library == "numpy" else "float32"


def examples_for(function: Function, description: str | None) -> tuple[list[Any], str | None]:
    """The examples, and their description if it had to be guessed."""
    record = record_of(function)
    library = record["library"] if record else libraries_for(function)[0]
    dtype = _usual_floats(library)
    if description is not None:
        return described(description, library, dtype), None
    if record:
        tables = [np.array(x) for x in record["examples"].values()]
        types = [dtype if kind_of(x.dtype) == "float" else str(x.dtype) for x in tables]
        return list(map(library_named(library).array, tables, types)), None
    names = [p.name for p in parameters(function) if p.default is p.empty]
    datasets = [k for k, name in enumerate(names) if stated.is_dataset(name)]
    runnable = stated.with_datasets(function, datasets) if datasets else function
    library, guess = guessed(runnable, names, libraries_for(function))
    return described(guess, library, _usual_floats(library)), guess
