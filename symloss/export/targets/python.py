"""The Python targets. Each is a table of spellings, and says how its kernels are called."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from symloss.export.definitions import DEFINITIONS
from symloss.export.expr import FUNCTIONS, Expr, call, constant, named, ordered
from symloss.export.program import ORDERS, Program, Range, Result, common_ranges
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import header
from symloss.export.targets.statements import ATOM, Language, Statements, identifier


@dataclass(frozen=True)
class Target:
    language: Language
    runtime: tuple[str, ...]  # The runtime modules that it draws on.
    lanes: str  # The type that a kernel computes on.
    array: str  # The type of a result.
    array_like: str  # The type of an input.
    shape: str  # How the shape of an input is read.
    float64: str
    differentiable: bool = False  # Whether it attaches derivatives for autodiff.


def _language(module: str, lacking: Iterable[str], **special: str) -> Language:
    arities = dict.fromkeys({*FUNCTIONS, "isnan"} - set(lacking), 1)
    arities |= {"power": 2, "minimum": 2, "maximum": 2, "clip": 3, "where": 3}
    calls = {f: f"{module}{f}({', '.join(['{0}', '{1}', '{2}'][:n])})" for f, n in arities.items()}
    common = {"and": "{0} & {1}", "or": "{0} | {1}", "horner": "_horner({0}, (\n{1}\n))"}
    common |= {"inf": f"{module or 'math.'}inf", "nan": f"{module or 'math.'}nan"}
    common |= {"ldexp": "_ldexp({0}, {1})"}
    common |= {"full": f"{module}full_like({{like}}, {{0}})", "copy": "{0}"}
    return Language(calls | common | special)


_SPECIAL = ("erf", "erfc", "erfcx")
TARGETS = {
    "numpy": Target(
        _language("np.", _SPECIAL, copy="{0}.copy()"),
        ("common", "arrays", "on_numpy"),
        lanes="Array",
        array="Array",
        array_like="ArrayLike",
        shape="np.shape({})",
        float64="np.float64",
    ),
    "native": Target(
        _language("", DEFINITIONS),
        ("common", "arrays", "lanes", "polynomials", "elementary", "loops", "on_native"),
        lanes="Lanes",
        array="Array",
        array_like="ArrayLike",
        shape="np.shape({})",
        float64="np.float64",
    ),
    "torch": Target(
        _language(
            "torch.",
            (),
            erfcx="torch.special.erfcx({0})",
            power="torch.pow({0}, {1})",
            minimum="torch.clamp({0}, max={1})",
            maximum="torch.clamp({0}, min={1})",
            choice="torch.where({0}, {like}.new_ones(()) * {1}, {2})",
            copy="{0}.clone()",
            rint="torch.round({0})",
            reciprocal="torch.reciprocal({1})",
        ),
        ("common", "on_torch"),
        lanes="Tensor",
        array="Tensor",
        array_like="Any",
        shape="torch.as_tensor({}).shape",
        float64="torch.float64",
        differentiable=True,
    ),
    "jax": Target(
        _language(
            "jnp.",
            ("erfcx", "sinh", "cosh", "exp", "log", "log1p"),
            erf="jax.lax.erf({0})",
            erfc="jax.lax.erfc({0})",
        ),
        ("common", "polynomials", "on_jax"),
        lanes="Array",
        array="Array",
        array_like="Any",
        shape="np.shape({})",
        float64="np.float64",
        differentiable=True,
    ),
}
# Each public function: the results it returns, and its docstring.
_FUNCTIONS = {
    "value": (ORDERS[:1], "The loss."),
    "gradient": (ORDERS[1:2], "The first derivative in {}."),
    "hessian": (ORDERS[2:], "The second derivative in {}."),
    "derivatives": (ORDERS[1:], "The gradient and the Hessian, sharing their work."),
    "evaluate": (ORDERS, "The value, the gradient and the Hessian, sharing their work."),
}


def _indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def _listed(opening: str, parts: Sequence[str], closing: str, width: int = 90) -> list[str]:
    if len(line := f"{opening}{', '.join(parts)}{closing}") <= width:
        return [line]
    return [opening, *_indented(f"{part}," for part in parts), closing]


def _returning(parts: Sequence[str]) -> list[str]:
    line = f"return {', '.join(parts)}"
    return [line] if len(line) < 88 or len(parts) == 1 else _listed("return (", parts, ")")


def _several(kind: str, count: int) -> str:
    return kind if count == 1 else f"tuple[{', '.join([kind] * count)}]"


def kernel(name: str, inputs: Sequence[str], results: Mapping[str, Result], target: str) -> str:
    """A function of ready arrays that returns the results. Rare inputs take a branch of it."""
    spec = TARGETS[target]
    if "sinh" in spec.language.spellings:
        results = _without_third_hyperbolic(results)
    general = [result.general for result in results.values()]
    ranges = common_ranges(results.values())
    if target == "jax" and all(node.op != "ldexp" for node in ordered(general)):
        ranges = ()  # A branch stops XLA's fusion, which pays only where it saves much.
    usual = [result.usual for result in results.values()] if ranges else []
    if target == "torch":  # It finds both extremes in one pass.
        ranges = tuple(map(_signed, ranges))
    keys = 2 * [r.key for r in ranges]  # Each is compared at both ends.
    code = Statements(spec.language, inputs, [*usual, *general, *keys])

    def returned(exprs: Sequence[Expr]) -> list[str]:
        """Each result as an array of its own."""
        texts, spellings = [], spec.language.spellings
        for i, expr in enumerate(exprs):
            aliased = expr.op == "input" or expr in exprs[:i]
            form = spellings["full" if expr.number is not None else "copy"]
            text = code.text(expr)
            texts.append(form.format(text, like=code.like) if aliased or not expr.args else text)
        return texts

    if len(results) > 1 or ranges:
        for label, expr in zip(results, usual or general, strict=True):
            code.name(expr, label)
    if not ranges:
        last = returned(general)
        body = code.take() + _returning(last)
    else:
        test, last = _test(code, ranges, target), returned(usual)
        body, rare = code.take(), returned(general)
        branch = _indented(code.take() + _returning(rare))
        if target in ("native", "jax"):
            several = last[0] if len(last) == 1 else f"({', '.join(last)})"
            body += ["", f"def general() -> {_several(spec.lanes, len(last))}:", *branch, ""]
            opening = f"({test}).unless_all(" if target == "native" else f"_unless_all({test}, "
            body.append(f"return {opening}{several}, general)")
        else:
            rarely = test.removeprefix("not ") if test.startswith("not ") else f"not {test}"
            body += [f"if {rarely}:", *branch, *_returning(last)]
    typed = [f"{identifier(each)}: {spec.lanes}" for each in inputs]
    signature = _listed(f"def {name}(", typed, f") -> {_several(spec.lanes, len(results))}:")
    return "\n".join(signature + _indented(body))


def _without_third_hyperbolic(results: Mapping[str, Result]) -> dict[str, Result]:
    """A library computes sinh, cosh and tanh apart, though the first is the others' product."""
    nodes = ordered(result.usual for result in results.values())
    others = {n: [call(op, *n.args) for op in ("tanh", "cosh")] for n in nodes if n.op == "sinh"}
    products = {n: a * b for n, (a, b) in others.items() if a in nodes and b in nodes}
    return {name: result.substitute(products) for name, result in results.items()}


def _signed(span: Range) -> Range:
    is_size = span.key.op == "abs" and span.lowest <= 0
    return Range(span.key.args[0], -span.highest, span.highest) if is_size else span


def _test(code: Statements, ranges: Sequence[Range], target: str) -> str:
    """The condition under which the usual results stand."""
    tests = []
    for key, lowest, highest in ranges:
        x, (lo, hi) = code.text(key, ATOM), (code.text(constant(v)) for v in (lowest, highest))
        if target == "torch":
            tests.append(f"_within({x}, {lo}, {hi})")
            continue
        if target == "numpy" and math.isinf(lowest) and math.isinf(highest) and len(ranges) == 1:
            return f"not np.isnan({x}).any()"
        least, most = (f"{x}.min()", f"{x}.max()") if target == "numpy" else (x, x)
        tests += [f"{least} >= {lo}"] * (math.isfinite(lowest) or math.isinf(highest))
        tests += [f"{most} <= {hi}"] * math.isfinite(highest)
    if len(tests) == 1:
        return tests[0]
    is_elementwise = target in ("native", "jax")
    return " & ".join(f"({t})" for t in tests) if is_elementwise else f"({' and '.join(tests)})"


def definitions(exprs: Iterable[Expr], target: str) -> list[str]:
    """The functions that the expressions use and the target lacks."""
    spellings, found, pending = TARGETS[target].language.spellings, {}, list(exprs)
    while pending:
        for op in (node.op for node in ordered([pending.pop()])):
            if op in DEFINITIONS and op not in spellings and op not in found:
                pending.append(body := DEFINITIONS[op](named("x")))
                found[op] = kernel(f"_{op}", ["x"], {op: Result(body, body)}, target)
    return list(found.values())


def _key(program: Program, partial: Iterable[str]) -> str:
    positions = [*program.inputs, *program.arguments]
    return "".join(sorted(ascii_lowercase[positions.index(name)] for name in partial))


def _partials(program: Program, target: str) -> list[str]:
    """A kernel for each derivative that autodiff may ask for, and the table of them."""
    inputs, kernels, rows = [*program.inputs, *program.arguments], [], []
    names = {(program.variable,) * k: f"_{name}" for k, name in enumerate(ORDERS)}
    written: dict[Expr, str] = {}
    for partial in dict.fromkeys([*names, *program.results]):
        result = program.results[partial]
        name = names.get(partial) or f"_d_{'_'.join(map(identifier, partial))}"
        if partial not in names and result.general in written:
            name = written[result.general]
        else:
            kernels.append(kernel(name, inputs, {name[1:]: result}, target))
            written |= {-result.general: f"lambda *inputs: -{name}(*inputs)", result.general: name}
        rows.append(f'    "{_key(program, partial)}": {name},')
    table = f"_PARTIALS: dict[str, Callable[..., {TARGETS[target].lanes}]] = {{"
    comment = "# Each derivative's kernel, by the inputs that it is taken in: a is the first."
    lines = [comment, table, *rows, "}"]
    if target == "torch":
        both = {order: program.orders[order] for order in ORDERS[:2]}
        kernels.append(kernel("_value_and_gradient", inputs, both, target))
        lines.append(f'_VARIABLE = "{_key(program, [program.variable])}"')
    return [*kernels, "\n".join(lines)]


def _public(program: Program, name: str, target: str) -> str:
    spec, (orders, summary) = TARGETS[target], _FUNCTIONS[name]
    inputs, is_pair = [identifier(each) for each in program.inputs], len(program.inputs) == 2
    keywords = [
        f"{identifier(each)}: {spec.array_like}{'' if default is None else f' = {default!r}'}"
        for each, default in program.arguments.items()
    ]
    passed = [*inputs, *map(identifier, program.arguments)]
    passed += [f"least={spec.float64}"] * program.accuracy.needs_float64
    returns, body = _several(spec.array, len(orders)), [f'"""{summary.format(inputs[-1])}"""']
    if is_pair:
        keywords += [f"weight: {spec.array_like} | None = None", 'reduction: Reduction = "none"']
        body.append(f"_check_shapes({', '.join(map(spec.shape.format, inputs))})")
        body += [f"_check_labels({inputs[0]})"] * (program.has_labels and not spec.differentiable)
    if target == "native":
        keywords.append(f"out: {returns} | None = None")
        passed.insert(0, "out")
        body += ["weight = _apart(weight, out)"] * is_pair
    if spec.differentiable:
        keys = (_key(program, [program.variable] * ORDERS.index(order)) for order in orders)
        calls = [f'_apply("{key}", {", ".join(passed)})' for key in keys]
    else:
        calls = [f"_apply(_{name}, {len(orders)}, {', '.join(passed)})"]
    if is_pair:
        if len(calls) < len(orders):
            body.append(f"{', '.join(orders)} = {calls[0]}")
            calls = list(orders)
        finish = ("_reduced" if order == "value" else "_weighted" for order in orders)
        calls = [f"{f}({c}, weight, reduction)" for f, c in zip(finish, calls, strict=True)]
    typed = [f"{each}: {spec.array_like}" for each in inputs] + ["*"] * bool(keywords) + keywords
    signature = _listed(f"def {name}(", typed, f") -> {returns}:")
    return "\n".join(signature + _indented(body + _returning(calls)))


def code(program: Program, target: str) -> str:
    """The kernels and the public functions, for `bundle` to complete."""
    names = [name for name in _FUNCTIONS if name != "derivatives" or len(program.inputs) == 2]
    if TARGETS[target].differentiable:
        kernels = _partials(program, target)
    else:
        inputs, kernels = [*program.inputs, *program.arguments], []
        for name in names:
            results = {order: program.orders[order] for order in _FUNCTIONS[name][0]}
            kernels.append(kernel(f"_{name}", inputs, results, target))
    helpers = definitions((result.general for result in program.results.values()), target)
    return "\n\n\n".join([*kernels, *helpers, *(_public(program, name, target) for name in names)])


def module(program: Program, target: str) -> str:
    return bundle(f'"""{header(program)}\n"""', code(program, target), TARGETS[target].runtime)
