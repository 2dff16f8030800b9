"""Reading a loss from running PyTorch, JAX or NumPy code.

| Step | Where |
|---|---|
| Run the function on symbolic arrays, at several lengths | `recording`, `libraries`, `symbolic` |
| Merge those traces into one, in which lengths have names | `constants`, `loops` |
| Tidy it | `tidying` |
| Write it in the formula language, as the loss of one sample | `writing` |
| Compare its exact values with the function's | `checking`, `exact` |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from symloss import reading
from symloss.errors import LossError
from symloss.formula.tree import Node
from symloss.model import DEFAULT_DOMAINS, Loss
from symloss.tracing.checking import check, check_detours, with_wider_calls
from symloss.tracing.guessing import described, guessed
from symloss.tracing.recording import Trace, record
from symloss.tracing.refusals import Untraceable
from symloss.tracing.subject import Subject, parameters
from symloss.tracing.tidying import tidy
from symloss.tracing.writing.assembly import assembled, formula_names


class Traced(NamedTuple):
    loss: Loss
    trace: Trace
    subject: Subject

    @property
    def formula(self) -> Node:
        """Of all the samples, and entry by entry."""
        return tidy(self.trace.entry)

    def with_formula(self, formula: Node) -> Loss:
        """The loss with another such formula, and the same arguments."""
        names = formula_names(self.subject)
        other = assembled(self.trace._replace(entry=formula), self.subject, names)
        is_alike = (other.reduction, other.signature) == (self.loss.reduction, self.loss.signature)
        return replace(other, arguments=self.loss.arguments) if is_alike else other


def trace(function: Callable[..., Any], *examples: Any, wrt: int | Sequence[int] = (0,)) -> Loss:
    """The loss that a function computes, as a formula for arrays of any size.

    The function is run, and the formula is checked against it before it is returned. What has no
    formula is refused by a `LossError` that names the operation and the line.

    Args:
        function: A function or a module of PyTorch, JAX or NumPy that returns one array.
        examples: A typical value of each argument. One that is not an array keeps that value.
        wrt: The positions of the variables. The other arrays are data.

    >>> import numpy as np
    >>> def log_cosh(pred, target):
    ...     return np.log(np.cosh(pred - target)).mean()
    >>> print(symloss.trace(log_cosh, np.array([0.3, 2.0]), np.array([1.0, -0.5])))
    L(f) = log(cosh(f - y))
    """
    return reading.loss(traced(Subject.of(function, examples, wrt)).loss)


def trace_of_one_array(function: Callable[..., Any]) -> Loss:
    """What `symloss.loss` makes of a plain function, for which it finds its own example."""
    required = [p.name for p in parameters(function) if p.default is p.empty]
    if len(required) > 1:
        raise LossError(
            f"The function takes {', '.join(required)}. "
            "Read it with symloss.trace, which takes an example of each."
        )
    library, description = guessed(function)
    loss = trace(function, *described(description, library))
    if loss.is_multivariate or loss.variable.name not in DEFAULT_DOMAINS:
        return loss
    return reading.loss(loss, domain=str(DEFAULT_DOMAINS[loss.variable.name]))  # As in a formula.


def traced(subject: Subject, any_lengths: bool = True, gradients: bool = True) -> Traced:
    """With `gradients` false, only the values are checked."""
    if subject.float_type != "float64":
        subject = subject.in_floats("float32")  # 16 bits are too few to tell what a constant is.
    subject, names = subject.compiled(), formula_names(subject)
    try:
        found = record(subject, names, any_lengths)
        loss = assembled(found, subject, names)
        check(loss, subject, found.shapes, gradients)
        check_detours(loss, subject, found.detours, gradients)
    except RecursionError:
        raise Untraceable("its formula is nested too deeply") from None
    return Traced(with_wider_calls(loss, subject, found.shapes), found, subject)
