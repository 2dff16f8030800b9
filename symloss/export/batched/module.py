"""The text of a standalone module for a loss of several variables."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from symloss.algebra.budget import LOCK
from symloss.errors import LossError
from symloss.export.batched.arrays import Lines
from symloss.export.batched.plan import Plan
from symloss.export.expr import Expr
from symloss.export.functions import spelled_out
from symloss.export.program import ORDERS, Accuracy, Program
from symloss.export.targets import kernels, libraries
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import paragraphs
from symloss.export.targets.statements import identifier
from symloss.model import Loss, declaration
from symloss.multivariate.slices import in_cosines
from symloss.parse.messages import quoted

TARGETS = ("numpy", "torch", "jax")

_RUNTIME = "symloss.export.batched.runtime"
_CONVENTIONS = (
    "Axes in front of those are the batch, and broadcast. With several variables, a derivative is "
    "a tuple with a part for each. With reduction='sum' or 'mean', it is summed over the axes of "
    "the batch that its variable lacks. At a kink, or where a norm is 0, it is a subgradient."
)
# Each public function: the results it returns, and its docstring.
_FUNCTIONS = {
    "value": (("value",), "The loss."),
    "gradient": (("gradient",), "The gradient."),
    "hessian": (("hessian",), "The Hessian, which has the axes of a variable twice."),
    "hvp": (("hvp",), "The Hessian times a vector, without forming the Hessian."),
    "value_and_gradient": (ORDERS[:2], "The value and the gradient, sharing their work."),
    "evaluate": (ORDERS, "The value, the gradient and the Hessian, sharing their work."),
}
_PUBLIC = '''def {name}(
    {parameters}, weight: Any = None, reduction: Reduction = "none"
) -> Any:
    """{summary}"""
    _axes = {axes!r}
    _found = _batched(_{name}, _axes, [{inputs}], weight, reduction)
    return {returned}'''
_KERNELS = '''def _kernels_{}(order: int) -> Any:
    """{}"""
    return [{}][order]'''


def module(
    loss: Loss, target: str, form: str | None, arguments: Sequence[str]
) -> tuple[str, Accuracy]:
    """The source, and the measured accuracy of the functions of one number in it."""
    if target not in TARGETS:
        raise LossError(
            f"{quoted(loss.title)} has several variables: choose one of {', '.join(TARGETS)}."
        )
    forms = {"cosine": cosines} if (cosines := in_cosines(loss)) else {}
    forms["variable"] = loss
    if (form := form or next(iter(forms))) not in forms:
        raise LossError(f"{quoted(loss.title)} has no form {form!r}, only {' and '.join(forms)}.")
    with LOCK:
        plan = Plan(forms[form], arguments, takes_cosines=form == "cosine")
    whole, programs = plan.problem, list(plan.kernels.programs.values())
    accuracy = sum((program.accuracy for program in programs), Accuracy())
    shapes = {name: whole.shapes.get(name, ()) for name in plan.names}
    tables = {
        "_SHAPES: dict[str, tuple[Any, ...]]": shapes,
        "_VARIABLES: tuple[str, ...]": whole.variables,
        "_LABELS: dict[str, Any]": whole.labels,
        "_SHORTEST: dict[str, int]": {size: max(least, 1) for size, least in whole.sizes.items()},
        "_NEEDS_FLOAT64": accuracy.needs_float64,
    }
    parts = [
        "\n".join(f"{name} = {value!r}" for name, value in tables.items()),
        *(text for name in _FUNCTIONS for text in _function(plan, name)),
        _kernel(
            "_faults", plan.names, [(fault, f"({{}}, {rule!r})") for fault, rule in plan.faults]
        ),
        *_scalar_functions(programs, target),
    ]
    inputs = ", ".join(declaration(*pair) for pair in shapes.items())
    docstring = paragraphs([f"{whole.loss}.", f"The inputs are {inputs}. {_CONVENTIONS}"])
    runtime = (*libraries.TARGETS[target].runtime, f"{_RUNTIME}.batches", f"{_RUNTIME}.on_{target}")
    return bundle(f'"""{docstring}\n"""', "\n\n\n".join(parts), runtime), accuracy


def _kernel(name: str, inputs: Sequence[str], results: Sequence[tuple[Expr, str]]) -> str:
    """A function of ready arrays. Each result comes with the format that it is returned in."""
    code = Lines([result for result, _ in results])
    texts = [form.format(code.text(result)) for result, form in results]
    if len(returned := f"return [{', '.join(texts)}]") > 92:
        returned = "\n".join(["return [", *(f"    {text}," for text in texts), "]"])
    typed = ", ".join(f"{identifier(each)}: Any" for each in ("one", *inputs))
    body = textwrap.indent("\n".join([*code.take(), returned]), "    ")
    return f"def {name}({typed}) -> list[Any]:\n{body}"


def _function(plan: Plan, name: str) -> Iterator[str]:
    """A kernel, and the public function that calls it."""
    (results, summary), variables = _FUNCTIONS[name], plan.problem.variables
    arrays = [pair for result in results for pair in plan.results[result].items()]
    tangents = list(plan.tangents.values()) * (name == "hvp")
    yield _kernel(f"_{name}", plan.names + tangents, [(array, "{}") for _, array in arrays])

    slots = (f"_found[{k}]" for k in range(len(arrays)))

    def nested(depth: int) -> str:
        parts = [nested(depth - 1) for _ in variables] if depth else [next(slots)]
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

    parameters = [
        f"{identifier(each)}: Any" for each in plan.positional + ["vector"] * bool(tangents)
    ]
    keywords = [
        f"{identifier(each)}: Any" + f" = {default!r}" * (default is not None)
        for each, default in plan.keywords.items()
    ]
    vector = [[], ["vector"], ["*_parts(vector)"]][min(len(tangents), 2)]
    yield _PUBLIC.format(
        name=name,
        parameters=", ".join([*parameters, "*", *keywords]),
        summary=summary,
        axes=tuple(owners for owners, _ in arrays),
        inputs=", ".join([*map(identifier, plan.names), *vector]),
        returned=", ".join(nested(len(min(plan.results[result]))) for result in results),
    )


def _scalar_functions(programs: list[Program], target: str) -> Iterator[str]:
    for number, program in enumerate(programs, 1):
        names = [f"_{order}_{number}" for order in ORDERS]
        for name, (order, result) in zip(names, program.orders.items(), strict=True):
            yield kernels.kernel(name, ["t"], {order: spelled_out(result.general, target)}, target)
        yield _KERNELS.format(number, program.description[0], ", ".join(names))
