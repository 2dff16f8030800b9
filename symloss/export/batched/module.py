"""The text of a standalone module for a loss of several variables."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from symloss.algebra.budget import LOCK
from symloss.algebra.terms import Atom
from symloss.errors import LossError
from symloss.export.batched.arrays import UNIT, Array, Lines, Writer, aligned, spelled
from symloss.export.batched.care import Kernels
from symloss.export.expr import Expr, call, named
from symloss.export.program import ORDERS, Accuracy, Program, Result
from symloss.export.targets import python
from symloss.export.targets.bundle import bundle
from symloss.export.targets.header import paragraphs
from symloss.export.targets.statements import identifier
from symloss.model import Loss, declaration
from symloss.multivariate.calculus import directional
from symloss.multivariate.derivatives import Block, Nest, differentiated
from symloss.multivariate.indexed import tidied
from symloss.multivariate.notation import text
from symloss.multivariate.problem import lower, problem
from symloss.multivariate.slices import in_cosines
from symloss.pieces.floats import to_float

TARGETS = ("numpy", "torch", "jax")
FORMS = ("cosine", "variable")

_RUNTIME = "symloss.export.batched.runtime"
_ROUNDING = 0.01  # How far past 1 a cosine may be, as after a product in half precision.
_CONVENTIONS = (
    "Axes in front of those shown are the batch, and broadcast. With reduction='sum' or 'mean', a "
    "derivative is summed over the axes of the batch that its variable lacks. At a kink, and where "
    "a norm is 0, the gradient is a subgradient."
)


class _Function(NamedTuple):
    results: tuple[str, ...]
    summary: str


_FUNCTIONS = {
    "value": _Function(("value",), "The loss."),
    "gradient": _Function(("gradient",), "The gradient{}."),
    "hessian": _Function(("hessian",), "The Hessian, with the axes of its variable twice{}."),
    "hvp": _Function(("hvp",), "The Hessian times a vector, without forming the Hessian{}."),
    "value_and_gradient": _Function(("value", "gradient"), "Both, sharing their work."),
    "evaluate": _Function(ORDERS, "The value, the gradient and the Hessian, sharing their work."),
}


def module(
    loss: Loss, target: str, form: str | None, arguments: Sequence[str]
) -> tuple[str, Accuracy]:
    """The source, and the measured accuracy of the functions of one number in it."""
    if target not in TARGETS:
        raise LossError(
            f"{loss.title} has several variables, so choose one of {', '.join(TARGETS)}."
        )
    cosines = in_cosines(loss)
    if form not in (None, *FORMS[not cosines :]):
        raise LossError(
            f"{loss.title} has no form {form!r}, only {' and '.join(FORMS[not cosines :])}."
        )
    loss = (cosines if form != "variable" else None) or loss
    with LOCK:
        return _Module(loss, arguments, takes_cosines=loss is cosines).source(target)


class _Module:
    def __init__(self, loss: Loss, arguments: Sequence[str], takes_cosines: bool) -> None:
        loss, self.keywords = _with_arguments(loss, arguments)
        self.kernels, whole = Kernels(), problem(loss)
        self.problem = replace(whole, term=self.kernels.compiled(whole.term))
        data = [p.name for p in loss.parameters if p.value is None and p.name not in arguments]
        data.sort(key=lambda name: name in loss.free_parameters)
        self.names, self.slack = (
            [*whole.variables, *data, *self.keywords],
            _ROUNDING * takes_cosines,
        )
        if clash := {
            "one",
            "xp",
            "vector",
            "Any",
            *(f"v_{x}" for x in whole.variables),
        }.intersection(self.names):
            raise LossError(
                f"Generated code has its own use for the name {clash.pop()}. Choose another."
            )
        self.tangents = {name: f"~{name}" for name in whole.variables}
        inputs = {name: named(name) for name in (*self.names, *self.tangents.values())}
        self.as_given = Writer(whole, inputs)
        clipped = {
            name: spelled("_cosines", inputs[name]) for name in whole.variables if takes_cosines
        }
        self.writer = Writer(self.problem, inputs | clipped)
        self.results = self._results()

    def _results(self) -> dict[str, dict[tuple[str, ...], Expr]]:
        """Each array, by the variables whose axes it has."""
        whole, value = self.problem, Block(self.problem.term, ())
        slopes = {x: differentiated(whole, value, [x]) for x in whole.variables}

        def moved(tree: Nest | Block) -> Nest | Block:
            if isinstance(tree, Nest):
                return tree._replace(parts=list(map(moved, tree.parts)))
            return tree._replace(entry=directional(tree.entry, self.tangents))

        pairs = product(whole.variables, repeat=2)
        return {
            "value": {(): self._array(value)[0]},
            "gradient": {(x,): self._array(tree)[0] for x, tree in slopes.items()},
            "hessian": {
                (x, y): self._array(differentiated(whole, slopes[x], [y]))[0] for x, y in pairs
            },
            "hvp": {(x,): self._array(moved(tree))[0] for x, tree in slopes.items()},
        }

    def _array(self, tree: Nest | Block) -> tuple[Expr, int]:
        """An array, and how many axes it has behind the batch."""
        if isinstance(tree, Block):
            value = aligned(self.writer.term(tidied(tree.entry)), tree.axes)
            if value.number is not None:
                value = aligned(Array(Expr("mul", (value, UNIT))), tree.axes)
            return value, len(tree.axes)
        parts, ranks = zip(*map(self._array, tree.parts), strict=True)
        return spelled("_stacked", *parts, options=f"axis={tree.before - ranks[0] - 1}"), ranks[
            0
        ] + 1

    def _faults(self) -> Iterator[tuple[Expr, str]]:
        """Where the input is outside the domain, with a message. A NaN is not."""
        whole, loss = self.problem, self.problem.loss
        for name, span in whole.ranges.items():
            slack, rank = self.slack * (name in whole.variables), len(whole.shapes[name])
            for op, side, edge in (("<", -1, span.lo), (">", 1, span.hi)):
                if not edge.is_infinite:
                    outside = call(op, named(name), to_float(edge) + side * slack)
                    yield (
                        spelled("_anywhere", outside, options=str(rank)),
                        f"{name} {op}= {text(edge)}".translate(_FLIP),
                    )
        scalars = (
            lower(a.substitute(loss.values))
            for a in loss.assumptions
            if set(a.symbols()) & set(loss.free_parameters)
            and set(a.symbols()) <= {*loss.values, *loss.free_parameters}
        )
        for rule in (*whole.constraints, *scalars):
            if rule.atom and rule.atom.head in _OPPOSITES:
                broken = self.as_given.truth(Atom(_OPPOSITES[rule.atom.head], *rule.atom.args).term)
                yield broken.value, f" {rule.atom.head} ".join(map(text, rule.atom.args))

    def _kernel(
        self, name: str, inputs: Iterable[str], results: Sequence[Expr], tails: Sequence[str] = ()
    ) -> str:
        code = Lines(results)
        texts = [code.text(result) for result in results]
        texts = (
            [f"({t}, {tail!r})" for t, tail in zip(texts, tails, strict=True)] if tails else texts
        )
        returned = f"return [{', '.join(texts)}]"
        if len(returned) > 92:
            returned = "\n".join(["return [", *(f"    {each}," for each in texts), "]"])
        typed = ", ".join(f"{identifier(each)}: Any" for each in ("one", *inputs))
        return f"def {name}({typed}) -> list[Any]:\n" + textwrap.indent(
            "\n".join([*code.take(), returned]), "    "
        )

    def _public(self, name: str) -> Iterator[str]:
        results, summary = _FUNCTIONS[name]
        arrays = [pair for result in results for pair in self.results[result].items()]
        tangents = list(self.tangents.values()) * (name == "hvp")
        yield self._kernel(f"_{name}", [*self.names, *tangents], [value for _, value in arrays])

        variables, slots = self.problem.variables, (f"_found[{k}]" for k in range(len(arrays)))

        def nested(depth: int) -> str:
            parts = [nested(depth - 1) for _ in variables] if depth else [next(slots)]
            return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

        passed = [identifier(each) for each in self.names]
        typed = [
            f"{each}: Any"
            for each in (*passed[: len(passed) - len(self.keywords)], *["vector"] * bool(tangents))
        ]
        typed += [
            "*",
            *(
                f"{identifier(k)}: Any{'' if v is None else f' = {v!r}'}"
                for k, v in self.keywords.items()
            ),
        ]
        vector = ", vector" * bool(tangents)
        returned = ", ".join(nested(len(next(iter(self.results[result])))) for result in results)
        yield (
            f'def {name}(\n    {", ".join(typed)}, weight: Any = None, reduction: Reduction = "none"\n) -> Any:\n'
            f'    """{summary.format(", for each variable" * (len(variables) > 1))}"""\n'
            f"    _axes = {[key for key, _ in arrays]!r}\n"
            f"    _found = _batched(_{name}, _axes, [{', '.join(passed)}], weight, reduction{vector})\n"
            f"    return {returned}"
        )

    def source(self, target: str) -> tuple[str, Accuracy]:
        whole, programs = self.problem, list(self.kernels.programs.values())
        accuracy = sum((program.accuracy for program in programs), Accuracy())
        faults = list(self._faults())
        tables = {
            "_SHAPES: dict[str, tuple[Any, ...]]": {n: whole.shapes.get(n, ()) for n in self.names},
            "_VARIABLES: tuple[str, ...]": whole.variables,
            "_LABELS: dict[str, Any]": whole.labels,
            "_SHORTEST: dict[str, int]": {
                size: max(least, 1) for size, least in whole.sizes.items()
            },
            "_NEEDS_FLOAT64": accuracy.needs_float64,
        }
        parts = [
            "\n".join(f"{name} = {value!r}" for name, value in tables.items()),
            *(text for name in _FUNCTIONS for text in self._public(name)),
            self._kernel(
                "_faults", self.names, [f for f, _ in faults], [rule for _, rule in faults]
            ),
            *_scalar_functions(programs, target),
        ]
        inputs = ", ".join(declaration(name, whole.shapes.get(name, ())) for name in self.names)
        about = [f"{whole.loss}.", f"The inputs are {inputs}. {_CONVENTIONS}"]
        runtime = (
            *python.TARGETS[target].runtime,
            f"{_RUNTIME}.batches",
            f"{_RUNTIME}.on_{target}",
        )
        return bundle(f'"""{paragraphs(about)}\n"""', "\n\n\n".join(parts), runtime), accuracy


_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FLIP = str.maketrans("<>", "><")


def _with_arguments(loss: Loss, arguments: Sequence[str]) -> tuple[Loss, dict[str, float | None]]:
    """The loss at its defaults but for the arguments, and their defaults."""
    loss = loss.at_defaults()
    scalars = {p.name: p for p in loss.parameters if not p.is_data}
    for name in set(arguments) - set(scalars):
        known = f"Its parameters are {', '.join(scalars)}." if scalars else "It has none."
        raise LossError(f"{name} is not a parameter of {loss.title}. {known}")
    for p in scalars.values():
        if p.value is None and p.presumed_positive and p.name not in arguments:
            raise LossError(f"{p.name} has no value. Give it one, or keep it as an argument.")
    values = loss.values
    defaults = {
        name: to_float(lower(values[name])) if name in values else None for name in arguments
    }
    freed = (replace(p, value=None) if p.name in arguments else p for p in loss.parameters)
    return replace(loss, parameters=tuple(freed)), defaults


def _scalar_functions(programs: list[Program], target: str) -> Iterator[str]:
    for number, program in enumerate(programs, 1):
        names = [f"_{order}_{number}" for order in ORDERS]
        for name, (order, result) in zip(names, program.orders.items(), strict=True):
            yield python.kernel(
                name, ["t"], {order: Result(result.general, result.general)}, target
            )
        yield f"# {program.description[0]}\n_KERNEL_{number} = ({', '.join(names)})"
    yield from python.definitions((r.general for p in programs for r in p.results.values()), target)
