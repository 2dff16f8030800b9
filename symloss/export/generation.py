"""Generating the code of a loss, as source text or as a function that runs it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from symloss import reading
from symloss.errors import LossError
from symloss.export.forms import build
from symloss.export.function import AccuracyWarning, LossFunction, require
from symloss.export.program import Accuracy
from symloss.export.signature import Signature
from symloss.export.targets import c, libraries, python
from symloss.model import Domain, Loss, Variable
from symloss.parse.entries import is_whole_number
from symloss.parse.messages import quoted
from symloss.parse.roles.ranges import without_presumptions

BACKENDS = tuple(libraries.TARGETS)
TARGETS = (*BACKENDS, "c")


class _Code(NamedTuple):
    source: str
    accuracy: Accuracy
    loops: str = ""  # See `LossFunction`.


def _check_choice(kind: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise LossError(f"There is no {kind} {given!r}. Choose one of {', '.join(choices)}.")


def _entrywise(loss: Loss, target: str, form: str | None, arguments: tuple[str, ...]) -> _Code:
    if loss.arguments:
        form = form or "variable"
    autodiff = target != "c" and libraries.TARGETS[target].differentiable
    program = build(loss, form, arguments, autodiff)
    signature = Signature.of(loss, program.inputs, program.arguments)
    if target == "c":
        return _Code(c.module(program, loss.name or "loss", signature), program.accuracy)
    loops = python.loops({"loss": program}) if target == "torch" else ""
    return _Code(python.module(program, target, signature), program.accuracy, loops)


def _of_arrays(loss: Loss, target: str, form: str | None, arguments: tuple[str, ...]) -> _Code:
    from symloss.export.arrays.module import module

    return _Code(*module(loss, target, form, list(arguments)))


def _whole_exponents(loss: Loss) -> set[str]:
    """The parameters such as k = 2 in (f - y)^k, which leave no value below 0 if they may vary.

    Beside a logarithm, the base is taken for a probability, as in a focal loss.
    """
    nodes = list(loss.formula.walk())
    if any(node.op == "log" for node in nodes):
        return set()
    whole = {n for n, value in loss.values.items() if is_whole_number(value)}
    powers = (node.args for node in nodes if node.op == "pow")
    return {
        name
        for base, exponent in powers
        if all(part.op in ("symbol", "number", "add", "neg", "mul", "div") for part in base.walk())
        for name in whole.intersection(exponent.symbols())
    }


def _with_own_arguments(loss: Loss, target: str, form: str | None, asked: tuple[str, ...]) -> _Code:
    """The code, in which the parameters that the loss's own function took stay arguments."""
    write = _entrywise if loss.is_entrywise else _of_arrays
    numbers = [p.name for p in loss.parameters if not p.is_data]
    fixed = _whole_exponents(loss) if loss.is_entrywise else set()
    own = [each for each in loss.arguments if each.stands_for in set(numbers) - fixed]

    def keeping(kept: Iterable[str | None]) -> _Code:
        return write(loss, target, form, tuple(dict.fromkeys([*filter(None, kept), *asked])))

    try:
        return keeping(each.stands_for for each in own)
    except LossError:
        if not any(each.default for each in own):
            raise
    # Not every parameter can vary. The code then refuses all but the defaults.
    return keeping(each.stands_for for each in own if not each.default)


def _wherever_real(variable: Variable, loss: Loss) -> Variable:
    """A function of p has a value outside (0, 1] too, wherever its formula has."""
    return variable if loss.is_multivariate else replace(variable, domain=Domain())


def _generated(loss: Loss, target: str, form: str | None, arguments: Iterable[str]) -> _Code:
    """The text of a module, and what was measured of it."""
    asked = (arguments,) if isinstance(arguments, str) else tuple(arguments)
    if form in ("prediction", "logit"):  # These take a target and a prediction, whatever the loss.
        loss = replace(loss, arguments=())
    elif loss.arguments:  # The function that it stands in for knows of no presumed ranges.
        variables = (v if v.domain_given else _wherever_real(v, loss) for v in loss.variables)
        loss = replace(without_presumptions(loss), variables=tuple(variables))
    try:
        code = _with_own_arguments(loss, target, form, asked)
    except RecursionError:
        raise LossError(f"{quoted(loss.title)} is nested too deeply to export.") from None
    if not all(shortfall.is_slight for shortfall in code.accuracy.shortfalls):
        misses = "; ".join(map(str, code.accuracy.shortfalls))
        message = f"The code for {quoted(loss.label)} misses the accuracy contract: {misses}."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return code


def source(
    loss: Any, target: str = "numpy", *, form: str | None = None, arguments: Iterable[str] = ()
) -> str:
    """The text of a standalone module for one of `TARGETS`. The options are those of `lambdify`."""
    _check_choice("target", target, TARGETS)
    return _generated(reading.loss(loss), target, form, arguments).source


def lambdify(
    loss: Any, backend: str = "numpy", *, form: str | None = None, arguments: Iterable[str] = ()
) -> LossFunction:
    """A loss's value, gradient and Hessian as functions, accurate over the whole float range.

    Args:
        loss: A Loss, a catalogue name or a formula.
        backend: "numpy", "native", "torch" or "jax".
        form: "variable" for functions of the loss's own variables, "prediction" for functions of
            (target, prediction), or "logit" for (target, logit) of a probability loss. It defaults
            to the first, unless the formula has a prediction f and a target y.
        arguments: The parameters that stay keyword arguments instead of being fixed.

    >>> f = lambdify("huber(delta=2)")
    >>> print(f([1.0, 3.0]), f.gradient([1.0, 3.0]))
    [0.5 4. ] [1. 2.]
    """
    _check_choice("back end", backend, BACKENDS)
    require(backend)
    loss = reading.loss(loss)
    label = loss.at_defaults().label
    return LossFunction(label, backend, *_generated(loss, backend, form, arguments))
