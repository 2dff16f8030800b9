"""Running a user's loss against the exact values of its formula.

| Step | Where |
|---|---|
| Choose plain inputs, and lines through them | `starts`, `lines` |
| Probe each line at its tails, joints and zeros | `search` |
| Decide whether a result is wrong | `judging`, `floats` |
| Find clamps and epsilons, and differences from a stated loss | `guards`, `stated` |
| Report, and write accurate code | `results`, `replacement` |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

from symloss import reading
from symloss.auditing import guards, stated
from symloss.auditing.auditor import Auditor
from symloss.auditing.floats import FloatType, float_type
from symloss.auditing.replacement import Original, declared_loss, record_of
from symloss.auditing.results import Audit, Fault, Guard
from symloss.auditing.starts import Starts
from symloss.errors import LossError
from symloss.formula.names import is_target
from symloss.model import Loss
from symloss.tracing import Traced, traced
from symloss.tracing.examples import Shapes, groupings
from symloss.tracing.libraries.library import run
from symloss.tracing.subject import Subject, argument_names

__all__ = ["Audit", "Fault", "Guard", "audit"]

_MOST_GUARDS = 6
_FEW_SAMPLES = 3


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
    subject = _subject(function, examples, wrt)
    subject = replace(subject, name=name or subject.name)
    if is_objective := _is_objective(subject, against):
        subject = subject.running_as(stated.stacked(function))
    floats = float_type(subject.float_type if dtype is None else dtype)
    if (subject.library.name, floats.name) == ("numpy", "bfloat16"):
        raise LossError("NumPy has no bfloat16. Use float16.")
    with subject.library.with_float64() if floats.name == "float64" else nullcontext():
        return _audited(subject.in_floats(floats.name), floats, against, is_objective)


def _subject(
    function: Callable[..., Any], examples: Sequence[Any], wrt: int | Sequence[int] | None
) -> Subject:
    names, record = argument_names(function, len(examples)), record_of(function)
    if wrt is None:
        is_target_first = len(names) > 1 and is_target(names[0]) and not is_target(names[1])
        wrt = record["wrt"] if record else int(is_target_first)
    arrays, wrappers = list(examples), {}
    for k, example in enumerate(examples):
        if hasattr(example, "get_label"):
            arrays[k], wrappers[k] = example.get_label(), stated.Dataset
        elif stated.is_dataset(names[k]):
            wrappers[k] = stated.Dataset
    return replace(Subject.of(function, arrays, wrt), wrappers=wrappers)


def _is_objective(subject: Subject, against: object) -> bool:
    with subject.running():
        result = run(subject.function, subject.arguments(subject.examples))
    if not isinstance(result, tuple | list) or len(result) != 2:
        return False
    if against is None or subject.library.name != "numpy" or len(subject.wrt) > 1:
        raise LossError(
            f"{subject.name} returns two things. If it is a boosting objective, give NumPy "
            "examples, and its loss with against. If not, return the loss alone."
        )
    return True


def _audited(subject: Subject, floats: FloatType, against: object, is_objective: bool) -> Audit:
    record = record_of(subject.function)
    trace = None if is_objective or record else _trace(subject, is_needed=against is None)
    shapes = trace.trace.shapes if trace else list(groupings(subject.examples))[-1]
    own_loss = declared_loss(record) if record else trace.loss if trace else None
    auditors, findings = [], list[Fault]()
    if own_loss:
        auditors.append(Auditor(own_loss, subject, shapes, floats))
        findings += auditors[0].faults()
    if against is not None:
        held = _held_to(against, subject, shapes, floats, is_objective)
        findings += held.differences(auditors[0].judge) if own_loss else held.faults()
        auditors.append(held)
    findings.sort(key=lambda each: (each.kind != "difference", each.order, each.kind == "digits"))
    wrong = {fault.order for fault in findings if fault.kind == "difference"}
    found_guards, unguarded = _guards(trace, auditors[0]) if trace else ((), None)
    examples = auditors[0].starts.drawn(_FEW_SAMPLES)
    return Audit(
        name=subject.name,
        library=subject.library.name,
        dtype=floats.name,
        loss=auditors[-1].loss,
        faults=tuple(fault for fault in findings if not fault.is_minor),
        minor=tuple(f for f in findings if f.is_minor and f.order not in wrong),
        guards=found_guards,
        unguarded=unguarded,
        inputs_tried=sum(len(survey.probes) for each in auditors for survey in each.surveys),
        _original=Original(subject.name, subject.library.name, examples, is_objective),
    )


def _trace(subject: Subject, is_needed: bool) -> Traced | None:
    """A formula for the examples' lengths alone will do, and a wrong gradient is a finding."""
    refusals = []
    for any_lengths in (True, False):
        try:
            return traced(subject, any_lengths, gradients=False)
        except LossError as refusal:
            refusals.append(refusal)
    if is_needed:
        raise LossError(f"{refusals[0]}\nTo audit it all the same, state its loss with against.")
    return None


def _held_to(
    against: object, subject: Subject, shapes: Shapes, floats: FloatType, is_objective: bool
) -> Auditor:
    """The auditor for the reading of a stated loss that fits the function best."""
    auditors = []
    for loss in stated.readings(against, subject):
        samples = Starts(loss, subject, shapes, floats).drawn(_FEW_SAMPLES)
        reduced = stated.with_its_reduction(loss, subject, samples)
        auditors.append(Auditor(reduced, subject, shapes, floats, is_objective))
    return max(auditors, key=lambda each: stated.agreement(each.judge, each.ordinary_inputs))


def _guards(trace: Traced, auditor: Auditor) -> tuple[tuple[Guard, ...], Loss | None]:
    formula = trace.formula
    sites = dict(islice(guards.find_sites(formula).items(), _MOST_GUARDS))
    if not sites:
        return (), None
    try:
        unguarded = reading.loss(trace.with_formula(guards.without(formula, sites)))
        each = {site: trace.with_formula(guards.without(formula, [site])) for site in sites}
    except LossError:  # No loss is left without them, so they are no guards.
        return (), None
    return tuple(auditor.guard(text, each[site]) for site, text in sites.items()), unguarded
