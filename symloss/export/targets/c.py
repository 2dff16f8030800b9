"""The C target: C99 in double precision, needing only the maths library."""

import textwrap
from collections.abc import Mapping, Sequence

from symloss.export.definitions import DEFINITIONS
from symloss.export.expr import FUNCTIONS, Expr, named, ordered
from symloss.export.program import Program
from symloss.export.targets.header import header
from symloss.export.targets.statements import Language, Statements, identifier

_LANGUAGE = Language(
    {name: f"{name.replace('arc', 'a')}({{0}})" for name in FUNCTIONS.keys() - {"erfcx"}}
    | {"abs": "fabs({0})", "isnan": "isnan({0})", "power": "pow({0}, {1})"}
    | {"minimum": "minimum({0}, {1})", "maximum": "maximum({0}, {1})"}
    | {"clip": "minimum(maximum({0}, {1}), {2})", "erfcx": "scaled_erfc({0})"}
    | {"octave": "octave({0})", "ldexp": "scaled({0}, {1})"}
    | {"where": "{0} ? {1} : {2}", "and": "{0} && {1}", "or": "{0} || {1}"}
    | {"horner": "horner({0}, {2}, (const double[]){{\n{1}\n}})", "inf": "INFINITY", "nan": "NAN"},
    assignment="const double {name} = {text};",
    truth_assignment="const int {name} = {text};",
)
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
}""": {"horner", "erfcx"},
}


def _function(name: str, inputs: Sequence[str], result: Expr) -> str:
    code, used = Statements(_LANGUAGE, inputs, [result]), ordered([result])
    text = code.text(result)
    lines = [f"(void){identifier(each)};" for each in inputs if named(each) not in used]
    body = textwrap.indent("\n".join([*lines, *code.take(), f"return {text};"]), "    ")
    parameters = ", ".join(f"double {identifier(each)}" for each in inputs)
    return f"double {name}({parameters})\n{{\n{body}\n}}"


def _loop(name: str, program: Program, results: Mapping[str, Expr]) -> str:
    arrays, numbers = (
        list(map(identifier, group)) for group in (program.inputs, program.arguments)
    )
    parameters = [f"const double *{a}" for a in arrays] + [f"double {a}" for a in numbers]
    outputs = ", ".join(f"double *{order}" for order in results)
    code = Statements(_LANGUAGE, program.inputs, results.values())
    code.names = {named(each): f"{identifier(each)}[i]" for each in program.inputs}
    names = [code.name(result) for result in results.values()]
    lines = code.take() + [
        f"{order}[i] = {text};" for order, text in zip(results, names, strict=True)
    ]
    return (
        "/* All three for `count` elements, sharing their work. The arrays must not overlap. */\n"
        f"void {name}_evaluate(size_t count, {', '.join(parameters)},\n    {outputs})\n{{\n"
        + "".join(
            f"    (void){each};\n" for each in arrays + numbers if each not in " ".join(lines)
        )
        + "    for (size_t i = 0; i < count; i++) {\n"
        + textwrap.indent("\n".join(lines), " " * 8)
        + "\n    }\n}"
    )


def module(program: Program, name: str) -> str:
    """A file that defines NAME_value, NAME_gradient, NAME_hessian and NAME_evaluate."""
    name, inputs = identifier(name).rstrip("_"), [*program.inputs, *program.arguments]
    results = {order: result.general for order, result in program.orders.items()}
    used = {node.op for node in ordered(results.values())}
    helpers = [f"static {text}" for text, users in _HELPERS.items() if users & used]
    if "erfcx" in used:
        helpers.append(
            "static " + _function("scaled_erfc", ["x"], DEFINITIONS["erfcx"](named("x")))
        )
    note = "Compile without -ffast-math, which would undo the care taken here."
    comment = textwrap.indent(header(program, note), " * ", lambda _: True).replace(" * \n", " *\n")
    functions = [_function(f"{name}_{order}", inputs, result) for order, result in results.items()]
    parts = [f"/*\n{comment}\n */", "#include <math.h>\n#include <stddef.h>", *helpers, *functions]
    return "\n\n".join([*parts, _loop(name, program, results)]) + "\n"
