"""The Python module of an entrywise loss: its kernels, and the public functions that call them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from symloss.export.program import Partial, Program
from symloss.export.signature import Signature
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import header
from symloss.export.targets.kernels import all_inputs, groups, kernel_name, programs
from symloss.export.targets.layout import as_tuple, listed, returning, several
from symloss.export.targets.libraries import TARGETS, TENSOR_LOOPS

# Each public function: the results it returns, and its docstring.
_FUNCTIONS = {
    "value": (("value",), "The loss."),
    "gradient": (("gradient",), "The first derivative in {}."),
    "hessian": (("hessian",), "The second derivative in {}."),
    "value_and_gradient": (("value", "gradient"), "The value and the gradient, in one pass."),
    "derivatives": (("gradient", "diagonal"), "The gradient and the Hessian's diagonal."),
    "evaluate": (("value", "gradient", "hessian"), "The value, the gradient and the Hessian."),
}


def _together(parts: Sequence[str]) -> str:
    """A tuple with a part for each variable, or the part itself if there is one variable."""
    return parts[0] if len(parts) == 1 else as_tuple(parts)


def _entry(found: Sequence[Partial], partial: Partial) -> str:
    """One of some partials, which are in the list `_found`. A symmetric one is there only once."""
    return f"_found[{found.index(partial if partial in found else partial[::-1])}]"


def _result(program: Program, signature: Signature, result: str, found: Sequence[Partial]) -> str:
    def entry(*partial: str) -> str:
        text = _entry(found, partial)
        return signature.restored(text, partial[0]) if len(set(partial)) == 1 else text

    variables = program.variables
    match result:
        case "gradient":
            return _together([entry(x) for x in variables])
        case "diagonal":
            return _together([entry(x, x) for x in variables])
        case "hessian":
            return _together([_together([entry(x, y) for y in variables]) for x in variables])
    return entry()


def _call(
    program: Program, signature: Signature, name: str, options: Sequence[str], target: str
) -> list[str]:
    inputs = as_tuple(list(map(signature.passed, all_inputs(program))))
    opening = f"_found = {'_native_call' if target == 'native' else '_call'}("
    return listed(opening, ["_INPUTS", kernel_name(name), inputs, *options], ")")


def _public(program: Program, signature: Signature, name: str, target: str) -> str:
    spec, (results, summary) = TARGETS[target], _FUNCTIONS[name]
    passed, options = [signature.weight, signature.reduction], []
    if target == "native":
        passed.append(signature.option("out"))
        options.append(f"{passed[-1]}: Any = None")
    found = groups(program)[name]
    texts = [_result(program, signature, result, found) for result in results]
    return signature.define(
        name,
        summary.format(" and ".join(map(signature.name, program.variables))),
        _call(program, signature, name, passed, target) + returning(texts),
        takes=spec.array_like,
        returns=several(spec.array if len(program.variables) == 1 else "Any", len(results)),
        options=options,
    )


def _hvp(program: Program, signature: Signature, target: str) -> str:
    """The Hessian times a vector, as losses of arrays have it too."""
    found, variables = groups(program)["hessian"], program.variables
    rows = as_tuple([as_tuple([_entry(found, (x, y)) for y in variables]) for x in variables])
    given = as_tuple(list(map(signature.passed, variables)))
    passed = [rows, signature.option("vector"), given, signature.weight, signature.reduction]
    body = _call(program, signature, "hessian", ["None", '"none"'], target)
    body += listed("return _times_vector(", passed, ")")
    takes = TARGETS[target].array_like
    return signature.define("hvp", "The Hessian times a vector.", body, takes=takes, vector=True)


def _inputs(program: Program, signature: Signature) -> str:
    """What the runtime must know of the inputs."""
    facts = {
        "batch": () if signature.is_own else tuple(map(signature.name, program.inputs)),
        "needs_float64": program.accuracy.needs_float64,
        "prefers_float64": program.accuracy.prefers_float64,
        "has_labels": program.has_labels,
        "keeps_entries": program.inputs[:2] == ("target", "prediction"),
    }
    return f"_INPUTS = _Inputs({', '.join(f'{k}={v!r}' for k, v in facts.items() if v)})"


def code(program: Program, target: str, signature: Signature | None = None) -> str:
    """The kernels and the public functions, for `bundle` to complete."""
    signature = signature or Signature.plain(program.inputs, program.arguments)
    public = [_public(program, signature, name, target) for name in _FUNCTIONS]
    parts = [*public, _hvp(program, signature, target), _inputs(program, signature)]
    return "\n\n\n".join([programs({"loss": program}, target), *parts])


def loops(named_programs: Mapping[str, Program]) -> str:
    """A module that computes the programs' values and slopes on CPU tensors, with Numba."""
    for_training = {
        name: replace(program, results={p: r for p, r in program.results.items() if len(p) < 2})
        for name, program in named_programs.items()
    }
    code = programs(for_training, "native")
    code += "\npartials, scaled = _tensor_partials, _scaled_tensors"
    return bundle('"""Compiled loops for a PyTorch module."""', code, TENSOR_LOOPS)


def module(program: Program, target: str, signature: Signature) -> str:
    docstring = f'"""{header(program)}\n"""'
    return bundle(docstring, code(program, target, signature), TARGETS[target].runtime)
