"""What a generated module computes: its inputs, its arrays, and the checks on its inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from symloss.algebra.terms import Atom, Term, symbol
from symloss.errors import LossError
from symloss.export.batched.arrays import UNIT, Array, Writer, aligned, as_array, spelled
from symloss.export.batched.kernels import Kernels
from symloss.export.batched.logarithms import with_absent_summands, with_finite_logarithms
from symloss.export.batched.norms import with_scaled_norms
from symloss.export.batched.peaks import with_exact_complements
from symloss.export.batched.ties import from_both_sides, kinks_may_cancel, without_false_kinks
from symloss.export.expr import Expr, call, named
from symloss.model import Loss
from symloss.multivariate.calculus import directional
from symloss.multivariate.derivatives import Block, Nest, differentiated
from symloss.multivariate.indexed import tidied
from symloss.multivariate.notation import text
from symloss.multivariate.problem import lower, problem
from symloss.parse.messages import quoted
from symloss.parse.stop_gradient import stopped_names
from symloss.pieces.floats import to_float

Arrays = dict[tuple[str, ...], Expr]  # By the variables whose axes each has.

_ROUNDING = 0.01  # How far past 1 a cosine may be, as after a product in half precision.
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Plan:
    def __init__(self, loss: Loss, arguments: Sequence[str], takes_cosines: bool) -> None:
        loss, self.keywords = _with_arguments(loss, arguments)
        given, self.kernels = problem(loss), Kernels()
        if given.obstacle or stopped_names(loss.formula):
            raise LossError(f"{quoted(loss.title)} cannot be exported.")
        self._drifts = {name: f"~{name}" for name in given.variables}
        term, for_hessian = self._careful(given.term)
        self.problem = replace(given, term=term)
        data = [p for p in loss.parameters if p.value is None and p.name not in arguments]
        data.sort(key=lambda p: not p.is_data)
        self.positional = [*given.variables, *(p.name for p in data)]
        self.names = [*self.positional, *self.keywords]
        self.tangents = {name: f"v_{name}" for name in given.variables}
        for name in {"one", "xp", "vector", *self.tangents.values()}.intersection(self.names):
            raise LossError(f"Generated code has its own use for the name {name}. Choose another.")

        inputs = {name: named(name) for name in (*self.names, *self.tangents.values())}
        self.faults = list(self._faults(Writer(given, inputs), _ROUNDING * takes_cosines))
        if takes_cosines:
            inputs = inputs | {name: spelled("_cosines", inputs[name]) for name in given.variables}
        for k, (name, drift) in enumerate(self._drifts.items()):
            options = f"{len(given.shapes[name])}, {k}"
            inputs = inputs | {drift: spelled("_drift", named(name), UNIT, options=options)}
        self._writer = Writer(self.problem, inputs)
        self.results = self._results(for_hessian)

    def _careful(self, term: Term) -> tuple[Term, Term]:
        """The loss as it is safe in floats: for its value and gradient, and for its Hessian."""
        moving = frozenset(map(symbol, self._drifts))
        term = with_absent_summands(without_false_kinks(with_exact_complements(term)), moving)
        first = self.kernels.compiled(term)
        if kinks_may_cancel(first, moving, self.kernels.kinked):
            self.kernels = Kernels()
            first = second = self.kernels.compiled(from_both_sides(term, self._drifts))
        else:
            second = from_both_sides(first, self._drifts)
        return with_scaled_norms(first), with_scaled_norms(second)

    def _results(self, for_hessian: Term) -> dict[str, Arrays]:
        whole, value = self.problem, Block(self.problem.term, ())
        gradient, slopes = (
            {x: differentiated(whole, Block(term, ()), [x]) for x in whole.variables}
            for term in (whole.term, for_hessian)
        )

        def moved(tree: Nest | Block) -> Nest | Block:
            if isinstance(tree, Nest):
                return tree._replace(parts=list(map(moved, tree.parts)))
            return tree._replace(entry=directional(tree.entry, self.tangents))

        pairs = product(whole.variables, repeat=2)
        trees: dict[str, dict[tuple[str, ...], Nest | Block]] = {
            "value": {(): value},
            "gradient": {(x,): tree for x, tree in gradient.items()},
            "hessian": {(x, y): differentiated(whole, slopes[x], [y]) for x, y in pairs},
            "hvp": {(x,): moved(tree) for x, tree in slopes.items()},
        }
        return {
            result: {owners: self._array(tree)[0] for owners, tree in parts.items()}
            for result, parts in trees.items()
        }

    def _array(self, tree: Nest | Block) -> tuple[Expr, int]:
        """An array, and how many axes it has behind the batch."""
        if isinstance(tree, Block):
            value, axes = self._writer.term(with_finite_logarithms(tidied(tree.entry)))
            return aligned(Array(as_array(value), axes), tree.axes), len(tree.axes)
        parts, (rank, *_) = zip(*map(self._array, tree.parts), strict=True)
        return spelled("_stacked", *parts, options=f"axis={tree.before - rank - 1}"), rank + 1

    def _faults(self, writer: Writer, slack: float) -> Iterator[tuple[Expr, str]]:
        """Where the input is outside the domain, and the rule that it breaks. NaN breaks none."""
        whole, loss = self.problem, self.problem.loss
        for name, span in whole.ranges.items():
            for op, side, edge in (("<", -1, span.lo), (">", 1, span.hi)):
                if not edge.is_infinite:
                    outside = call(op, named(name), to_float(edge) + side * slack)
                    fault = spelled("_anywhere", outside, options=str(len(whole.shapes[name])))
                    yield fault, f"{name} {_OPPOSITES[op]} {text(edge)}"
        free = set(loss.free_parameters)
        rules = (assumption.substitute(loss.values) for assumption in loss.assumptions)
        scalars = (lower(rule) for rule in rules if set() < set(rule.symbols()) <= free)
        for atom in (rule.atom for rule in (*whole.constraints, *scalars)):
            if atom and atom.head in _OPPOSITES:
                fault = writer.truth(Atom(_OPPOSITES[atom.head], *atom.args).term).value
                yield fault, f" {atom.head} ".join(map(text, atom.args))


def _with_arguments(loss: Loss, arguments: Sequence[str]) -> tuple[Loss, dict[str, float | None]]:
    """The loss at its defaults but for the arguments, and their defaults."""
    loss = loss.at_defaults()
    scalars, values = {p.name: p for p in loss.parameters if not p.is_data}, loss.values
    for name in set(arguments) - set(scalars):
        known = f"Its parameters are {', '.join(scalars)}." if scalars else "It has none."
        raise LossError(f"{name} is not a parameter of {quoted(loss.title)}. {known}")
    for p in scalars.values():
        if p.value is None and p.presumed_positive and p.name not in arguments:
            raise LossError(
                f"{p.name} has no value. Give it one (--param {p.name}=VALUE), "
                f"or keep it as an argument (--argument {p.name})."
            )
    defaults = {a: to_float(lower(values[a])) if a in values else None for a in arguments}
    freed = (replace(p, value=None) if p.name in arguments else p for p in loss.parameters)
    return replace(loss, parameters=tuple(freed)), defaults
