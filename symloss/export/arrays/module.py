"""The text of a standalone module for a loss of arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

from symloss.errors import LossError
from symloss.export.arrays.forms import class_label, with_arguments_free, with_soft_label
from symloss.export.arrays.measuring import measured
from symloss.export.arrays.operations import Lines
from symloss.export.arrays.plan import Plan
from symloss.export.expr import Expr
from symloss.export.program import CONTRACT, ORDERS, Accuracy, Program
from symloss.export.signature import Signature
from symloss.export.targets import kernels, libraries, python
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import paragraphs
from symloss.export.targets.layout import as_tuple, indented, listed, returning
from symloss.export.targets.statements import identifier
from symloss.model import Loss, declaration
from symloss.multivariate.notation import text
from symloss.multivariate.slices import in_cosines
from symloss.parse.messages import quoted
from symloss.pieces.floats import to_float
from symloss.terms import ONE
from symloss.terms.budget import LOCK, forget

_MODULES = {"numpy": ["on_numpy"], "torch": ["on_torch", "torch_softmax"], "jax": ["on_jax"]}
TARGETS = tuple(_MODULES)

_RUNTIME = "symloss.export.arrays.runtime"
_ROUNDING = 0.01  # How far past 1 a cosine may be, as after a product in half precision.
_PADDING = -100  # The label that PyTorch ignores.
_CONVENTIONS = (
    "Axes in front of those are the batch, and broadcast. With several variables, a derivative is "
    "a tuple with a part for each. With reduction='sum' or 'mean', it is summed over the axes of "
    "the batch that its variable lacks. At a kink, or where a norm is 0, it is a subgradient."
)
_TOO_LARGE = """def {name}(*inputs: Any) -> list[Any]:
    raise NotImplementedError("this loss's second derivatives are too large to export")"""
_RANKS = {"value": 0, "gradient": 1, "hvp": 1, "hessian": 2}  # How many variables' axes each has.
# Each public function: the results it returns, and its docstring.
_FUNCTIONS = {
    "value": (("value",), "The loss."),
    "gradient": (("gradient",), "The gradient."),
    "hessian": (("hessian",), "The Hessian, which has the axes of a variable twice."),
    "hvp": (("hvp",), "The Hessian times a vector, without forming the Hessian."),
    "value_and_gradient": (ORDERS[:2], "The value and the gradient, sharing their work."),
    "evaluate": (ORDERS, "The value, the gradient and the Hessian, sharing their work."),
}


def module(
    loss: Loss, target: str, form: str | None, arguments: Sequence[str]
) -> tuple[str, Accuracy, str]:
    """The source, the measured accuracy of its value and its gradient, and any compiled loops."""
    if target not in TARGETS:
        raise LossError(
            f"{quoted(loss.title)} takes arrays, so choose one of {', '.join(TARGETS)}."
        )
    forms = {"cosine": cosines} if (cosines := in_cosines(loss)) else {}
    forms["variable"] = loss
    if (form := form or next(iter(forms))) not in forms:
        raise LossError(f"{quoted(loss.title)} has no form {form!r}, only {' and '.join(forms)}.")
    with LOCK:
        loss, keywords = with_arguments_free(forms[form], arguments)
        plan, accuracy = _most_accurate(loss, form == "cosine", "")
        signature = Signature.of(loss, [n for n in plan.shapes if n not in keywords], keywords)
        label = None if loss.arguments else class_label(plan.problem.loss)
        plans, notes = {"": plan}, []
        if label:
            notes.append(f"A sample whose label {label} is ignore_index has no weight.")
        if label and (soft := with_soft_label(loss, label)):
            plans["_soft"], soft_accuracy = _most_accurate(soft, form == "cosine", "soft")
            notes[-1] += f" Or {label} may hold the probability of each class."
            accuracy += soft_accuracy
        parts = [_public(name, plan, signature, label) for name in _FUNCTIONS]
        parts += [part for name, each in plans.items() for part in _code(each, name, target)]
    inputs = ", ".join(declaration(*pair) for pair in plan.shapes.items())
    conventions = f"The inputs are {inputs}. {_CONVENTIONS}"
    docstring = paragraphs([f"{loss}.", conventions, *notes, *_described(accuracy)])
    parts.append(f"_FORMS = {as_tuple([f'_FORM{name.upper()}' for name in plans])}")
    programs = {k: v for each in plans.values() for k, v in each.kernels.programs.items()}
    loops = python.loops(programs) if target == "torch" and programs else ""
    return _bundled(docstring, parts, programs, target), accuracy, loops


@lru_cache(64)
def _most_accurate(loss: Loss, takes_cosines: bool, name: str) -> tuple[Plan, Accuracy]:
    """The first plan that meets the contract, or else the one that misses it by the least."""
    forget()
    found = []
    for joint in (False, True):
        plan = Plan(loss, takes_cosines, joint, name)
        if joint and not plan.kernels.has_joint_part:
            break
        code = _kernel(plan, "value_and_gradient", "", "numpy")
        namespace: dict[str, Any] = {"__name__": __name__}
        exec(_bundled("", [code], plan.kernels.programs, "numpy"), namespace)
        accuracy = measured(plan, namespace["_value_and_gradient"])
        found.append((plan, replace(accuracy, needs_float64=plan.kernels.accuracy.needs_float64)))
        if not accuracy.shortfalls:
            break
    return min(found, key=lambda pair: _digits_lost(pair[1]))


def _described(accuracy: Accuracy) -> list[str]:
    if not accuracy.points:
        return ["Its accuracy was not measured, since no sample lay in the domain."]
    summary = (
        f"The value and the gradient were measured against ball arithmetic at {accuracy.points} "
        f"samples. The worst error of an entry g is {accuracy.worst:.1f} units of "
        f"eps (|g| + |x g'|), where {CONTRACT} are allowed."
    )
    return [summary, *(f"An exception: {shortfall}." for shortfall in accuracy.shortfalls)]


def _digits_lost(accuracy: Accuracy) -> float:
    return sum(math.log10(min(shortfall.error, 1e30)) for shortfall in accuracy.shortfalls)


def _bundled(docstring: str, parts: list[str], programs: Mapping[str, Program], target: str) -> str:
    code = "\n\n\n".join([*parts, kernels.programs(programs, target)])
    own = (f"{_RUNTIME}.{stem}" for stem in ("batches", "operations", *_MODULES[target]))
    return bundle(f'"""{docstring}\n"""', code, (*libraries.TARGETS[target].runtime, *own))


def _public(name: str, plan: Plan, signature: Signature, label: str | None) -> str:
    (results, summary), variables = _FUNCTIONS[name], plan.problem.variables
    slots = (f"_found[{k}]" for k in range(1 + len(variables) * (len(variables) + 1)))

    def nested(depth: int, result: str) -> str:
        if not depth:
            return next(slots)
        parts = [nested(depth - 1, result) for _ in variables]
        if result != "hessian":
            parts = list(map(signature.restored, parts, variables))
        return parts[0] if len(parts) == 1 else as_tuple(parts)

    inputs = [signature.passed(each) for each in plan.shapes]
    if name == "hvp":
        vector = signature.option("vector")
        inputs.append(vector if len(variables) == 1 else f"*_parts({vector}, {variables})")
    options, ignored = [], signature.option("ignore_index")
    given = ["_FORMS", f'"{name}"', f"[{', '.join(inputs)}]", signature.weight, signature.reduction]
    if label:
        options.append(f"{ignored}: int | None = {_PADDING}")
        given.append(ignored)
    returned = [nested(_RANKS[result], result) for result in results]
    body = [*listed("_found = _batched(", given, ")"), *returning(returned)]
    return signature.define(name, summary, body, vector=name == "hvp", options=options)


def _code(plan: Plan, suffix: str, target: str) -> Iterator[str]:
    """A plan's functions of ready arrays, and the `_Form` that describes them to the runtime."""
    whole, rows = plan.problem, []
    for name, (results, _) in _FUNCTIONS.items():
        yield _kernel(plan, name, suffix, target)
        owners = tuple(
            each for result in results for each in product(whole.variables, repeat=_RANKS[result])
        )
        rows.append(f'"{name}": (_{name}{suffix}, {owners})')
    faults = [(fault, f"({{}}, {rule!r})") for fault, rule in plan.faults()]
    yield _function(f"_faults{suffix}", list(plan.shapes), faults)
    labels = {p.name: p.label_of for p in plan.loss.parameters if p.label_of is not None}
    fields = [
        f"shapes={plan.shapes}",
        f"variables={whole.variables}",
        f"shortest={ {size: max(least, 1) for size, least in whole.sizes.items()} }",
        f"labels={tuple(map(list(plan.shapes).index, labels))}",
        f"classes={ {name: size for name, size in labels.items() if whole.needed[name] is ONE} }",
        f"bounds={tuple(_bounds(plan))}",
        f"faults=_faults{suffix}",
        f"needs_float64={plan.kernels.accuracy.needs_float64}",
        "\n".join(listed("functions={", rows, "}")),
    ]
    yield "\n".join(listed(f"_FORM{suffix.upper()} = _Form(", fields, ")"))


def _bounds(plan: Plan) -> Iterator[tuple[int, int, int, float, str]]:
    """For each finite end of a range: its input's position and rank, its side, value and rule."""
    for position, name in enumerate(plan.shapes):
        if span := plan.problem.ranges.get(name):
            is_cosine = plan.takes_cosines and name in plan.problem.variables
            for op, side, end in ((">=", -1, span.lo), ("<=", 1, span.hi)):
                if not end.is_infinite:
                    edge = to_float(end) + (side * _ROUNDING if is_cosine else 0)
                    yield position, len(plan.shapes[name]), side, edge, f"{name} {op} {text(end)}"


def _kernel(plan: Plan, name: str, suffix: str, target: str) -> str:
    """A second derivative that is too large to write is left for autodiff."""
    autodiff, fused = libraries.TARGETS[target].differentiable, (name, target) == ("value", "torch")
    inputs = [*plan.shapes, *(plan.tangents.values() if name == "hvp" else [])]
    results: list[Expr] = []
    for result in _FUNCTIONS[name][0]:
        if (arrays := plan.written(result, autodiff, fused)) is None:
            if result in ORDERS[:2]:
                raise LossError(
                    f"The {result} of {quoted(plan.loss.title)} is too large to export."
                )
            return _TOO_LARGE.format(name=f"_{name}{suffix}")
        results += arrays.values()
    return _function(f"_{name}{suffix}", inputs, [(x, "{}") for x in results])


def _function(name: str, inputs: Sequence[str], results: Sequence[tuple[Expr, str]]) -> str:
    """A function of ready arrays. Each result comes with the format that it is returned in."""
    code = Lines([result for result, _ in results])
    texts = [form.format(code.text(result)) for result, form in results]
    typed = [f"{identifier(each)}: Any" for each in ("one", *inputs)]
    body = [*code.take(), *listed("return [", texts, "]")]
    return "\n".join([*listed(f"def {name}(", typed, ") -> list[Any]:"), *indented(body)])
