"""The C target: C99 in double precision, needing only the maths library."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from symloss.export.expr import Expr, named, ordered
from symloss.export.functions import spelled_out, spellings
from symloss.export.program import ORDERS, Program
from symloss.export.signature import Signature
from symloss.export.targets.header import header
from symloss.export.targets.layout import indented
from symloss.export.targets.statements import Language, Statements, identifier

_LANGUAGE = Language(
    spellings("c")
    | {"sign": "sign({0})", "rint": "rint({0})", "sqrt": "sqrt({0})"}
    | {"abs": "fabs({0})", "isnan": "isnan({0})", "power": "pow({0}, {1})"}
    | {"minimum": "minimum({0}, {1})", "maximum": "maximum({0}, {1})"}
    | {"clip": "minimum(maximum({0}, {1}), {2})"}
    | {"octave": "octave({0})", "ldexp": "scaled({0}, {1})"}
    | {"where": "{0} ? {1} : {2}", "and": "{0} && {1}", "or": "{0} || {1}"}
    | {"horner": "horner({0}, {2}, (const double[]){{\n{1}\n}})", "inf": "INFINITY", "nan": "NAN"},
    assignment="const double {name} = {text};",
    truth_assignment="const int {name} = {text};",
)
_INCLUDES = "#include <math.h>\n#include <stddef.h>"
# Each helper, and the operations that need it. Unlike fmin and fmax, these pass NaN on.
_HELPERS = {
    "double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }": {"sign"},
    "double minimum(double x, double y) { return x > y ? y : x; }": {"minimum", "clip"},
    "double maximum(double x, double y) { return x < y ? y : x; }": {"maximum", "clip"},
    """double octave(double x)
{
    return x != 0 && isfinite(x) ? rint(log2(fabs(x))) : 0;
}""": {"octave"},
    """double scaled(double m, double e)
{
    return ldexp(m, (int)fmin(fmax(e, -9999), 9999));
}""": {"ldexp"},
    """double horner(double x, int count, const double *coefficients)
{
    double total = coefficients[0];
    for (int i = 1; i < count; i++) total = total * x + coefficients[i];
    return total;
}""": {"horner"},
}


def _block(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([heading, "{", *indented(lines), "}"])


def _unused(inputs: Sequence[str], results: Iterable[Expr]) -> list[str]:
    """Statements that keep the compiler from warning of the inputs that have no part."""
    used = set(ordered(results))
    return [f"(void){identifier(each)};" for each in inputs if named(each) not in used]


def _stores(code: Statements, results: Mapping[str, Expr]) -> list[str]:
    """Statements that compute all the results, and only then assign them to their places."""
    names = [code.name(result) for result in results.values()]
    return code.take() + [f"{place} = {name};" for place, name in zip(results, names, strict=True)]


def _function(name: str, inputs: Sequence[str], order: str, results: Sequence[Expr]) -> str:
    """A function of one sample. It returns its result, or fills an array if there are several."""
    code = Statements(_LANGUAGE, inputs, results)
    parameters = ", ".join(f"double {identifier(each)}" for each in inputs)
    if len(results) == 1:
        text = code.text(results[0])
        heading, lines = f"double {name}({parameters})", [*code.take(), f"return {text};"]
    else:
        heading = f"void {name}({parameters}, double {order}[{len(results)}])"
        lines = _stores(code, {f"{order}[{k}]": result for k, result in enumerate(results)})
    return _block(heading, _unused(inputs, results) + lines)


def _loop(
    name: str, inputs: Sequence[str], arrays: Sequence[str], orders: Mapping[str, Sequence[Expr]]
) -> str:
    results = {
        f"{order}[i]" if len(entries) == 1 else f"{order}[{len(entries)} * i + {k}]": entry
        for order, entries in orders.items()
        for k, entry in enumerate(entries)
    }
    code = Statements(_LANGUAGE, inputs, results.values())
    code.names = {named(each): f"{identifier(each)}[i]" for each in arrays}
    parameters = ", ".join(
        f"{'const double *' if each in arrays else 'double '}{identifier(each)}" for each in inputs
    )
    outputs = ", ".join(f"double *{order}" for order in orders)
    loop = ["for (size_t i = 0; i < count; i++) {", *indented(_stores(code, results)), "}"]
    return _block(
        "/* All three for `count` samples, sharing their work. The arrays must not overlap. */\n"
        f"void {name}_evaluate(size_t count, {parameters},\n    {outputs})",
        _unused(inputs, results.values()) + loop,
    )


def module(program: Program, name: str, signature: Signature) -> str:
    """A file that defines NAME_value, NAME_gradient, NAME_hessian and NAME_evaluate."""
    name = identifier(name).rstrip("_")
    inputs, arrays = [*program.inputs, *program.arguments], list(program.inputs)
    if signature.is_own:
        slots = [(slot.argument.stands_for, slot.default) for slot in signature.slots]
        inputs = [each for each, _ in slots if each]
        arrays += [each for each, default in slots if each and default is None]
    orders = {
        order: [
            spelled_out(program.result(*each).general, "c")
            for each in product(program.variables, repeat=k)
        ]
        for k, order in enumerate(ORDERS)
    }
    used = {node.op for node in ordered(entry for each in orders.values() for entry in each)}
    helpers = [f"static {text}" for text, users in _HELPERS.items() if users & used]
    notes = ["Compile without -ffast-math, which would undo the care taken here."]
    if len(program.variables) > 1:
        variables = ", ".join(map(identifier, program.variables))
        notes.append(f"A gradient's entries, and a Hessian's rows, are in {variables}.")
    comment = textwrap.indent(header(program, *notes), " * ", lambda _: True)
    functions = [
        _function(f"{name}_{order}", inputs, order, each) for order, each in orders.items()
    ]
    parts = [f"/*\n{comment}\n */".replace(" * \n", " *\n"), _INCLUDES, *helpers, *functions]
    return "\n\n".join([*parts, _loop(name, inputs, arrays, orders)]) + "\n"
