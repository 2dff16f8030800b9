"""Running a user's loss against the exact values of its formula.

| Step | Where |
|---|---|
| Choose plain inputs, and lines through them | `lines` |
| Probe each line at its tails, joints and zeros | `search` |
| Decide whether a result is wrong | `judging`, `floats` |
| Find clamps and epsilons, and differences from a stated loss | `guards`, `stated` |
| Report, and write accurate code | `results`, `replacement` |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from symloss import reading
from symloss.auditing import guards, stated
from symloss.auditing.auditor import Auditor
from symloss.auditing.floats import FloatType, float_type
from symloss.auditing.replacement import Original, declared_loss, record_of
from symloss.auditing.results import Audit, Fault, Guard
from symloss.errors import LossError
from symloss.formula.names import is_target
from symloss.model import Loss
from symloss.tracing import Traced, traced
from symloss.tracing.examples import Shapes, groupings
from symloss.tracing.libraries.library import run
from symloss.tracing.subject import Raised, Subject, argument_names

__all__ = ["Audit", "Fault", "Guard", "audit"]

_MOST_GUARDS = 4


def audit(
    function: Callable[..., Any],
    *examples: Any,
    wrt: int | Sequence[int] | None = None,
    against: object = None,
    dtype: object = None,
    name: str | None = None,
) -> Audit:
    """Look for inputs on which a loss's code gives NaN, infinity or wrong digits.

    Args:
        function: A function or a module of PyTorch, JAX or NumPy. With `against` it may also be a
            boosting objective, which returns a gradient and a Hessian.
        examples: A typical value of each argument.
        wrt: The positions of the variables. By default the first argument, or the second if the
            first is named as a target is.
        against: A loss to hold the function to, in any form that `symloss.loss` reads.
        dtype: The float type to run in, such as "float16". By default that of the examples.
        name: What to call the function in the report. By default its own name.

    >>> import numpy as np
    >>> def softplus(x):
    ...     return np.log1p(np.exp(x))
    >>> (fault,) = symloss.audit(softplus, np.array([0.5, -1.0], "float32")).faults
    >>> fault.kind, fault.reproduction
    ('infinity', "softplus(np.array([88.8], 'float32'))")
    """
    subject, is_objective = _subject(function, examples, wrt, against)
    subject = replace(subject, name=name or subject.name)
    floats = float_type(subject.float_type if dtype is None else dtype)
    if (subject.library.name, floats.name) == ("numpy", "bfloat16"):
        raise LossError("NumPy has no bfloat16. Use float16.")
    with subject.library.with_float64() if floats.name == "float64" else nullcontext():
        return _audited(subject.in_floats(floats.name), floats, against, is_objective)


def _subject(
    function: Callable[..., Any], examples: Sequence[Any], wrt: Any, against: object
) -> tuple[Subject, bool]:
    names = argument_names(function, len(examples))
    datasets = [
        k for k, x in enumerate(examples) if hasattr(x, "get_label") or stated.is_dataset(names[k])
    ]
    arrays = [x.get_label() if hasattr(x, "get_label") else x for x in examples]
    if wrt is None:
        wrt = int(len(names) > 1 and is_target(names[0]) and not is_target(names[1]))
    subject = replace(
        Subject.of(function, arrays, wrt), wrappers=dict.fromkeys(datasets, stated.Dataset)
    )
    with subject.running():
        if not stated.is_objective(run(function, subject.arguments(subject.examples))):
            return subject, False
    if against is None or subject.library.name != "numpy" or len(subject.wrt) > 1:
        raise LossError(
            f"{subject.name} returns two things. If it is a boosting objective, give NumPy "
            "examples, and its loss with against. If not, return the loss alone."
        )
    return subject.running_as(stated.stacked(function)), True


def _audited(subject: Subject, floats: FloatType, against: object, is_objective: bool) -> Audit:
    record = record_of(subject.function)
    own = None if is_objective or record else _own_formula(subject, is_needed=against is None)
    shapes: Shapes = own.trace.shapes if own else list(groupings(subject.examples))[-1]
    auditors = []
    if record or own:
        auditors.append(
            Auditor(own.loss if own else declared_loss(record or {}), subject, shapes, floats)
        )
    findings = [fault for auditor in auditors for fault in auditor.faults()]
    found_guards, unguarded = _guards(own, auditors[0]) if own else ([], None)
    if against is not None:
        forms = [
            Auditor(form, subject, shapes, floats, is_objective)
            for form in stated.readings(against, subject)
        ]
        closest = max(forms, key=lambda form: stated.agreement(form.judge, form.ordinary_inputs))
        findings += closest.differences(auditors[0].judge) if auditors else closest.faults()
        auditors.append(closest)
    findings.sort(
        key=lambda fault: (fault.kind != "difference", fault.order, fault.kind == "digits")
    )
    return Audit(
        subject.name,
        subject.library.name,
        floats.name,
        replace(auditors[-1].loss, reduction=auditors[0].loss.reduction),
        tuple(fault for fault in findings if fault.kind != "tail"),
        tuple(fault for fault in findings if fault.kind == "tail"),
        tuple(found_guards),
        unguarded,
        sum(len(survey.probes) for auditor in auditors for survey in auditor.surveys),
        Original(subject.name, subject.library.name, auditors[0].small_examples, is_objective),
    )


def _own_formula(subject: Subject, is_needed: bool) -> Traced | None:
    """A formula for the examples' lengths alone will do, and a wrong gradient is a finding."""
    try:
        return traced(subject, gradients=False)
    except Raised:
        raise
    except LossError as refusal:
        try:
            return traced(subject, any_lengths=False, gradients=False)
        except LossError:
            if is_needed:
                raise LossError(
                    f"{refusal}\nTo audit it all the same, state its loss with against."
                ) from None
    return None


def _guards(own: Traced, auditor: Auditor) -> tuple[list[Guard], Loss | None]:
    sites = guards.find_sites(own.formula)
    try:
        found = [
            auditor.guard(text, own.with_formula(guards.without(own.formula, [site])))
            for site, text in list(sites.items())[:_MOST_GUARDS]
        ]
        return found, reading.loss(
            own.with_formula(guards.without(own.formula, sites))
        ) if sites else None
    except LossError:  # Nothing is left of the loss without them, so they are no guards.
        return [], None
