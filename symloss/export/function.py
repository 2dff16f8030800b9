"""Generated source as a function that runs, and that pickles as plain state."""

from __future__ import annotations

import functools
import hashlib
import inspect
import linecache
import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from symloss.errors import LossError
from symloss.export.program import Accuracy, Shortfall

_PACKAGES = {"native": "numba", "torch": "torch", "jax": "jax"}
_VERSION = 2  # Of the pickled state. The first was the constructor's arguments.


class AccuracyWarning(UserWarning):
    """Generated code was measured to miss the accuracy contract on some inputs."""


class LossFunction:
    """A generated module's functions. Calling it gives the value."""

    value: Callable[..., Any]
    gradient: Callable[..., Any]
    hessian: Callable[..., Any]
    value_and_gradient: Callable[..., Any]
    evaluate: Callable[..., Any]
    hvp: Callable[..., Any]
    derivatives: Callable[..., Any]  # Only for an entrywise loss.

    def __init__(
        self, label: str, backend: str, source: str, accuracy: Accuracy, loops: str = ""
    ) -> None:
        """`loops` is the source of native kernels, for PyTorch code to train with on a CPU."""
        self.label, self.backend, self.source, self.accuracy = label, backend, source, accuracy
        self._loops = loops
        require(backend)
        functions = vars(_imported(source))
        if loops and not functions["_LOOPS"]:
            functions["_LOOPS"].append(functools.cache(functools.partial(_if_importable, loops)))
        vars(self).update({n: functions[n] for n in type(self).__annotations__ if n in functions})

    def __call__(self, /, *inputs: Any, **options: Any) -> Any:
        return self.value(*inputs, **options)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.value)

    def __getstate__(self) -> dict[str, Any]:
        accuracy = asdict(self.accuracy)
        accuracy["shortfalls"] = [tuple(shortfall) for shortfall in self.accuracy.shortfalls]
        texts = {"label": self.label, "backend": self.backend, "source": self.source}
        texts["loops"] = self._loops
        return {"version": _VERSION, **texts, "accuracy": accuracy}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _VERSION:
            raise LossError("This function was saved by a later symloss. Upgrade to open it.")
        known = {field.name for field in fields(Accuracy)}
        facts = {name: fact for name, fact in state["accuracy"].items() if name in known}
        facts["shortfalls"] = tuple(Shortfall(*each) for each in facts["shortfalls"])
        texts = state["label"], state["backend"], state["source"]
        LossFunction.__init__(self, *texts, Accuracy(**facts), state["loops"])

    def __repr__(self) -> str:
        return f"<LossFunction {self.label}, on {self.backend}>"


def _imported(source: str) -> ModuleType:
    """The source as an imported module, which tracebacks and torch.compile can look up."""
    name = f"symloss_generated_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        module, path = ModuleType(name), f"<{name}>"
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        exec(compile(source, path, "exec"), vars(module))
        sys.modules.setdefault(name, module)
    return sys.modules[name]


def _if_importable(source: str) -> ModuleType | None:
    try:
        return _imported(source)
    except ImportError:
        return None


def require(backend: str) -> None:
    """Raise a LossError if the package that a back end runs on is not installed."""
    if backend in _PACKAGES and find_spec(_PACKAGES[backend]) is None:
        raise LossError(
            f"The {backend} back end needs {_PACKAGES[backend]}. "
            f'In the symloss folder, run: pip install ".[{backend}]"'
        )
