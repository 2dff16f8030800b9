"""A program's kernels in Python: functions of ready arrays, and the table that lists them."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from itertools import product

from symloss.export.expr import Expr, constant
from symloss.export.functions import cost, spelled_out
from symloss.export.program import ORDERS, Partial, Program, Range, common_ranges
from symloss.export.targets.layout import as_tuple, indented, listed, returning, several
from symloss.export.targets.libraries import TARGETS
from symloss.export.targets.statements import Statements, identifier

# What a test of the ranges must save, in additions, to pay for itself.
_XLA_BRANCH = 10  # For each range and each result, which takes a pass of its own.
_DEVICE_BRANCH = 60  # It stalls a GPU, and so must also save half the work.


def all_inputs(program: Program) -> list[str]:
    return [*program.inputs, *program.arguments]


def groups(program: Program) -> dict[str, list[Partial]]:
    """The partial derivatives that each public function computes together."""
    gradient: list[Partial] = [(x,) for x in program.variables]
    hessian: list[Partial] = [
        pair for pair in product(program.variables, repeat=2) if pair in program.results
    ]
    return {
        "value": [()],
        "gradient": gradient,
        "hessian": hessian,
        "value_and_gradient": [(), *gradient],
        "derivatives": [*gradient, *((x, x) for x in program.variables)],
        "evaluate": [(), *gradient, *hessian],
    }


def _label(program: Program, partial: Partial) -> str:
    """The name of a result within a kernel."""
    if not partial or (len(program.variables) == 1 and set(partial) == set(program.variables)):
        return ORDERS[len(partial)]
    return f"_d{'_d'.join(map(identifier, partial))}"


def kernel(
    name: str,
    inputs: Sequence[str],
    results: Mapping[str, Expr],
    target: str,
    ranges: Sequence[Range] = (),
) -> str:
    """A function that returns some expressions. With `ranges` it returns those beside them."""
    spec = TARGETS[target]
    roots = spec.rewrite([*results.values(), *(span.key for span in ranges)])
    exprs, keys = roots[: len(results)], roots[len(results) :]
    code = Statements(spec.language, inputs, roots)
    if len(results) > 1 or ranges:
        for label, expr in zip(results, exprs, strict=True):
            code.name(expr, label)

    def returned(position: int) -> str:
        """A result as an array of its own."""
        expr, spellings = exprs[position], spec.language.spellings
        if expr.args and expr not in exprs[:position]:
            return code.text(expr)
        form = spellings["copy" if expr.number is None else "full"]
        return form.format(code.text(expr), like=code.like)

    texts, kind = list(map(returned, range(len(exprs)))), several(spec.lanes, len(exprs))
    if ranges:
        spans = [
            as_tuple([code.text(each) for each in (key, constant(lowest), constant(highest))])
            for key, (_, lowest, highest) in zip(keys, ranges, strict=True)
        ]
        last = [*listed("_ranges = [", spans, "]"), *returning([as_tuple(texts), "_ranges"])]
        kind = f"tuple[tuple[{spec.lanes}, ...], Ranges]"
    else:
        last = returning(texts)
    typed = [f"{identifier(each)}: {spec.lanes}" for each in inputs]
    return "\n".join(listed(f"def {name}(", typed, f") -> {kind}:") + indented(code.take() + last))


def _signed(span: Range) -> Range:
    """A bound on a size as bounds on the number itself."""
    is_size = span.key.op == "abs" and span.lowest <= 0
    return Range(span.key.args[0], -span.highest, span.highest) if is_size else span


def _group(
    program: Program, name: str, partials: Sequence[Partial], target: str
) -> tuple[list[str], str]:
    """The functions that compute some partials together, and their `_Kernel`."""
    inputs = all_inputs(program)
    results = {_label(program, partial): program.results[partial] for partial in partials}
    spell = functools.partial(spelled_out, target=target)
    results = {label: result.map(spell) for label, result in results.items()}
    general = {label: result.general for label, result in results.items()}
    usual = {label: result.usual for label, result in results.items()}
    ranges = common_ranges(results.values())
    usual_cost = cost(usual.values())
    saving = cost(general.values()) - usual_cost
    if target == "jax" and saving < _XLA_BRANCH * (len(ranges) + len(results)):
        ranges = ()
    if target == "torch":  # It finds both extremes in one pass.
        ranges = tuple(map(_signed, ranges))
    functions = {f"_{name}": kernel(f"_{name}", inputs, general, target)}
    if ranges:
        functions[f"_usual_{name}"] = kernel(f"_usual_{name}", inputs, usual, target, ranges)
    positions = tuple(tuple(map(inputs.index, partial)) for partial in partials)
    fields = [str(positions), *functions]
    if TARGETS[target].differentiable and ranges and saving > usual_cost + _DEVICE_BRANCH:
        fields.append("saves_much=True")
    return list(functions.values()), f"_Kernel({', '.join(fields)})"


def kernel_name(name: str) -> str:
    """The constant that holds the `_Kernel` of one of the loss's own groups."""
    return f"_{name.upper()}"


def _all_groups(program: Program) -> dict[str, list[Partial]]:
    """Those of `groups` that the program has, and then one for each partial that they leave out."""
    found = {
        name: partials
        for name, partials in groups(program).items()
        if partials and all(partial in program.results for partial in partials)
    }
    others = [p for p in program.results if not any(p in partials for partials in found.values())]
    return found | {f"partial_{k}": [partial] for k, partial in enumerate(others, 1)}


def programs(named_programs: Mapping[str, Program], target: str) -> str:
    """Code after which `_partials(name, wanted, *arrays)` runs each program."""
    functions, tables = [], []
    for name, program in named_programs.items():
        suffix, constants = "" if name == "loss" else f"_{name}", []
        for group, partials in _all_groups(program).items():
            texts, row = _group(program, group + suffix, partials, target)
            functions += texts
            constants.append(kernel_name(group + suffix))
            tables.append(f"{constants[-1]} = {row}")
        tables += listed(f'_PROGRAMS["{name}"] = [', constants, "]")
    return "\n\n\n".join([*functions, "\n".join(tables)])
