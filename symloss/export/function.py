"""A loss as source text, and as a function that runs it."""

from __future__ import annotations

import hashlib
import linecache
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from symloss import reading
from symloss.errors import LossError
from symloss.export.forms import build
from symloss.export.program import Accuracy, Program
from symloss.export.targets import c, python
from symloss.export.targets.statements import identifier
from symloss.model import Loss
from symloss.parse.messages import quoted

BACKENDS = tuple(python.TARGETS)
TARGETS = (*BACKENDS, "c")
_PACKAGES = {"native": "numba", "torch": "torch", "jax": "jax"}


class AccuracyWarning(UserWarning):
    """Generated code was measured to miss the accuracy contract on some inputs."""


class LossFunction:
    """A generated module's functions. Calling it gives the value."""

    value: Callable[..., Any]
    gradient: Callable[..., Any]
    hessian: Callable[..., Any]
    evaluate: Callable[..., Any]
    derivatives: Callable[..., Any]  # Only in the (target, prediction) forms.
    hvp: Callable[..., Any]  # Only for several variables, like the next.
    value_and_gradient: Callable[..., Any]

    def __init__(self, label: str, backend: str, source: str, accuracy: Accuracy) -> None:
        self.label, self.backend, self.source, self.accuracy = label, backend, source, accuracy
        _require(backend)
        functions = vars(_module(source))
        vars(self).update({n: functions[n] for n in type(self).__annotations__ if n in functions})

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.value(*inputs, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return LossFunction, (self.label, self.backend, self.source, self.accuracy)

    def __repr__(self) -> str:
        return f"<LossFunction {self.label}, on {self.backend}>"


def _module(source: str) -> ModuleType:
    """The source as an imported module, which tracebacks and torch.compile can look up."""
    name = f"symloss_generated_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        module, path = ModuleType(name), f"<{name}>"
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        exec(compile(source, path, "exec"), vars(module))
        sys.modules.setdefault(name, module)
    return sys.modules[name]


def _require(backend: str) -> None:
    if backend in _PACKAGES and find_spec(_PACKAGES[backend]) is None:
        raise LossError(
            f"The {backend} back end needs {_PACKAGES[backend]}. "
            f'In the symloss folder, run: pip install ".[{backend}]"'
        )


def _check_choice(kind: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise LossError(f"There is no {kind} {given!r}. Choose one of {', '.join(choices)}.")


def _names(arguments: Iterable[str]) -> tuple[str, ...]:
    names = (arguments,) if isinstance(arguments, str) else tuple(arguments)
    for name in names:
        if (keyword := identifier(name)) != name and keyword in names:
            raise LossError(
                f"The keyword for {name} is {keyword}, which is also the name of another argument. "
                "Rename one of them."
            )
    return names


@contextmanager
def _depth_limit(loss: Loss) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise LossError(f"{quoted(loss.title)} is nested too deeply to export.") from None


def _program(loss: Loss, target: str, form: str | None, arguments: Iterable[str]) -> Program:
    autodiff = target != "c" and python.TARGETS[target].differentiable
    program = build(loss, form, _names(arguments), autodiff)
    if shortfalls := program.accuracy.shortfalls:
        message = f"The code for {quoted(loss.label)} misses the accuracy contract: "
        warnings.warn(f"{message}{'; '.join(map(str, shortfalls))}.", AccuracyWarning, stacklevel=3)
    return program


def _batched(
    loss: Loss, target: str, form: str | None, arguments: Iterable[str]
) -> tuple[str, Accuracy]:
    from symloss.export.batched.module import module

    return module(loss, target, form, list(_names(arguments)))


def source(
    loss: Any, target: str = "numpy", *, form: str | None = None, arguments: Iterable[str] = ()
) -> str:
    """The text of a standalone module for one of `TARGETS`. The options are those of `lambdify`."""
    _check_choice("target", target, TARGETS)
    loss = reading.loss(loss)
    with _depth_limit(loss):
        if loss.is_multivariate:
            return _batched(loss, target, form, arguments)[0]
        program = _program(loss, target, form, arguments)
        if target == "c":
            return c.module(program, loss.name or "loss")
        return python.module(program, target)


def lambdify(
    loss: Any, backend: str = "numpy", *, form: str | None = None, arguments: Iterable[str] = ()
) -> LossFunction:
    """A loss's value, gradient and Hessian as functions, accurate over the whole float range.

    `loss` is a Loss, a catalogue name or a formula, and `backend` is one of `BACKENDS`.
    `form` is "variable" for functions of the loss's own variable, "prediction" for functions of
    (target, prediction), or "logit" for (target, logit) of a probability loss. It defaults to the
    first, unless the formula has a target y. `arguments` names the parameters that stay keyword
    arguments instead of being fixed.
    """
    _check_choice("back end", backend, BACKENDS)
    _require(backend)
    loss = reading.loss(loss)
    label = loss.at_defaults().label
    with _depth_limit(loss):
        if loss.is_multivariate:
            return LossFunction(label, backend, *_batched(loss, backend, form, arguments))
        program = _program(loss, backend, form, arguments)
        return LossFunction(label, backend, python.module(program, backend), program.accuracy)
