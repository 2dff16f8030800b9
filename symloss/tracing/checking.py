"""Holding a traced loss against the function that it came from, at fresh inputs and lengths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, get_args

import numpy as np

from symloss.model import Loss, Reduction
from symloss.tracing.constants import Lengths
from symloss.tracing.exact import Reference
from symloss.tracing.examples import Shapes, lengths_in, resized
from symloss.tracing.libraries.library import Numbers
from symloss.tracing.refusals import Untraceable
from symloss.tracing.subject import Inputs, Raised, Subject

_SMALL_LENGTHS = ((3, 4, 2, 2, 2), (4, 3, 2, 3, 2), (2, 5, 3, 2, 2))
_TOLERANCES = {"float64": 1e-5, "float32": 5e-4}  # Of the greatest entry of a value or a gradient.
_SMALL_EXAMPLES = 200  # Entries. Larger examples are not themselves a trial,
_MOST_ENTRIES = 5_000  # and inputs that have to be this large get only one.


def check(loss: Loss, subject: Subject, shapes: Shapes, gradients: bool = True) -> None:
    """Raise a refusal unless they agree wherever both are finite, which must be somewhere."""
    reference, agreed = Reference(loss), False
    for inputs in _trials(subject, shapes):
        outcome = compared(reference, subject, inputs, gradients)
        if isinstance(outcome, str):
            raise Untraceable(outcome)
        agreed |= outcome
    if not agreed:
        raise Untraceable(
            "it gives no finite result to check a formula by, on inputs like the examples"
        )


def check_detours(loss: Loss, subject: Subject, detours: Sequence[Inputs], gradients: bool) -> None:
    """Other steps on long inputs may give the same loss, as in code that works in chunks."""
    for inputs in detours:
        if isinstance(compared(Reference(loss), subject, inputs, gradients), str):
            longest = max(length for x in inputs.values() for length in x.shape)
            raise Untraceable(
                f"it is one loss on short axes, and another on an axis of {longest:,}"
            )


def _small_lengths(subject: Subject, shapes: Shapes) -> list[Lengths]:
    names = lengths_in(subject.examples, shapes)
    return [dict(zip(names, cycle(lengths))) for lengths in _SMALL_LENGTHS]


def _trials(subject: Subject, shapes: Shapes) -> Iterator[Inputs]:
    rng = np.random.default_rng(1)
    if sum(x.size for x in subject.examples.values()) <= _SMALL_EXAMPLES:
        yield subject.examples
    for lengths in _small_lengths(subject, shapes):
        inputs = resized(subject, shapes, lengths, rng)
        yield inputs
        if sum(x.size for x in inputs.values()) > _MOST_ENTRIES:
            return
        # The examples may all lie on one piece of the loss.
        yield {
            k: x * np.exp(rng.normal(size=x.shape)) if k in subject.wrt else _varied(x)
            for k, x in inputs.items()
        }
    yield {
        k: np.asarray(rng.normal(0, 2, x.shape)) if k in subject.wrt else _varied(x)
        for k, x in inputs.items()
    }


def _varied(x: Numbers) -> Numbers:
    """A mask that is all ones, or all zeros, shows nothing of what it does."""
    is_uniform_mask = x.min() == x.max() and x.max() in (0, 1)
    alternating = np.arange(x.size).reshape(x.shape) % 2 == 0
    return np.asarray(alternating, x.dtype) if is_uniform_mask else x


def compared(
    reference: Reference, subject: Subject, inputs: Inputs, gradients: bool = True
) -> bool | str:
    """True if they agree, False if nothing can be said here, and otherwise how they differ.

    Float64 is tried first, so that code which is inaccurate in its own type is still traced.
    """
    inputs = subject.rounded(inputs)
    with subject.library.with_float64():
        outcome = _difference(reference, subject.in_floats("float64"), inputs, gradients)
    if outcome is not True and subject.float_type != "float64":
        outcome = _difference(reference, subject, inputs, gradients) or outcome
    return outcome


def _difference(
    reference: Reference, subject: Subject, inputs: Inputs, gradients: bool
) -> bool | str:
    try:
        got = subject(inputs)
    except Raised:
        return False
    exact, tolerance = reference(inputs), _TOLERANCES[subject.float_type]
    if got.value.shape != exact.value.shape:
        return f"its result has shape {got.value.shape}, where its trace has {exact.value.shape}"
    if gap := _gap(got.value, exact.value, tolerance):
        return f"its value is {gap}. It may keep a state, or leave its array library"
    if not (np.isfinite(got.value) & np.isfinite(exact.value)).any():
        return False
    for k, slope in got.gradients.items():
        if gradients and (gap := _gap(slope, exact.gradients[k], tolerance)):
            if exact.on_kink:
                return False
            return (
                f"its gradient in {subject.names[k]} is {gap}. "
                "It may have a backward rule of its own, which symloss.audit can examine"
            )
    return True


def _gap(got: Numbers, exact: Numbers, tolerance: float) -> str | None:
    both = np.isfinite(got) & np.isfinite(exact)
    got, exact = got[both], exact[both]
    errors = np.abs(got - exact)
    if errors.max(initial=0) <= tolerance * (np.abs(exact).max(initial=0) + 1e-2):
        return None
    return (
        f"{got[errors.argmax()]:.7g} at a point where its trace gives {exact[errors.argmax()]:.7g}"
    )


def with_wider_calls(loss: Loss, subject: Subject, shapes: Shapes) -> Loss:
    """A trace is called just as the examples were. This allows what else is seen to agree."""
    return _with_any_reduction(_with_any_batch(loss, subject), subject, shapes)


def _with_any_batch(loss: Loss, subject: Subject) -> Loss:
    """A loss of numbers takes arrays of any shape, if the function treats other shapes alike."""
    used = [k for k, argument in enumerate(loss.arguments) if argument.stands_for]
    if not loss.is_entrywise or len({subject.examples[k].shape for k in used} - {()}) > 1:
        return loss
    arguments = tuple(replace(argument, axes="batched", layout=None) for argument in loss.arguments)
    wider, rng = replace(loss, arguments=arguments), np.random.default_rng(2)
    reference = Reference(wider)
    for shape in ((3,), (2, 3), (3, 2, 2)):
        inputs: dict[int, Any] = {
            k: rng.choice(x.ravel(), shape) if x.ndim else x for k, x in subject.examples.items()
        }
        if isinstance(compared(reference, subject, inputs, gradients=False), str):
            return loss
    return wider


def _with_any_reduction(loss: Loss, subject: Subject, shapes: Shapes) -> Loss:
    """The function's `reduction` becomes generated code's, if each choice means the same."""
    if "reduction" in subject.names or not any(argument.is_fixed for argument in loss.arguments):
        return loss
    inputs = resized(subject, shapes, _small_lengths(subject, shapes)[0], np.random.default_rng(2))
    for reduction in get_args(Reduction):
        variant = subject.running_as(partial(subject.function, reduction=reduction))
        reference = Reference(replace(loss, reduction=reduction))
        if compared(reference, variant, inputs, gradients=False) is not True:
            return loss
    return replace(loss, arguments=tuple(replace(each, is_fixed=False) for each in loss.arguments))
