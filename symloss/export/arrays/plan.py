"""What a generated module computes for one loss: its arrays, and the checks on its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

from symloss.errors import LossError
from symloss.export.arrays.angles import ignores_length, with_chords
from symloss.export.arrays.events import with_opposite_events
from symloss.export.arrays.forms import shapes_of, with_fixed_axes_named
from symloss.export.arrays.kernels import Kernels
from symloss.export.arrays.limits import with_absent_summands, with_removable_quotients
from symloss.export.arrays.mixtures import with_factors_in_logarithms
from symloss.export.arrays.moments import with_squares_completed
from symloss.export.arrays.monotone import with_extremes_inside
from symloss.export.arrays.norms import with_scaled_norms
from symloss.export.arrays.operations import UNIT, Array, aligned, as_array, operation
from symloss.export.arrays.softmax import with_log_shares
from symloss.export.arrays.ties import from_both_sides, kinks_may_cancel, without_false_kinks
from symloss.export.arrays.writer import Writer
from symloss.export.expr import Expr, call, named
from symloss.lazy import lazy
from symloss.model import Loss
from symloss.multivariate.calculus import directional
from symloss.multivariate.collecting import gathered
from symloss.multivariate.derivatives import Block, Nest, differentiated
from symloss.multivariate.indexed import tidied
from symloss.multivariate.notation import text
from symloss.multivariate.problem import lower, problem
from symloss.parse.stop_gradient import held_apart
from symloss.terms import ONE, Atom, Term, symbol
from symloss.terms.budget import OutOfBudget, allowance

Arrays = dict[tuple[str, ...], Expr]  # By the variables whose axes each has.
Trees = dict[tuple[str, ...], Nest | Block]

_REWRITES = (
    with_squares_completed,
    with_chords,
    with_extremes_inside,
    with_opposite_events,
    with_factors_in_logarithms,
    with_log_shares,
    without_false_kinks,
    with_removable_quotients,
)
_BUDGET = 2_500_000  # For each result.
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Plan:
    """With `joint`, entrywise parts of several numbers are stabilised too, which takes longer.

    `name` tells its kernels from those of another plan in the same module.
    """

    def __init__(self, loss: Loss, takes_cosines: bool, joint: bool, name: str) -> None:
        self.loss, self.takes_cosines, self.shapes = loss, takes_cosines, shapes_of(loss)
        apart, self.held = held_apart(with_fixed_axes_named(loss))
        self.problem = problem(apart)
        self.tangents = {name: f"v_{name}" for name in self.problem.variables}
        for clash in {"one", "xp", *self.tangents.values()}.intersection(self.shapes):
            raise LossError(f"Generated code has its own use for the name {clash}. Choose another.")
        self._tie_breakers = {name: f"~{name}" for name in self.problem.variables}
        self._moving = frozenset(map(symbol, self.problem.variables))
        self._writer, self.written = cache(self._new_writer), cache(self._written)

        term = self.problem.term
        arrays = [name for name in self.problem.variables if self.shapes[name] and not self.held]
        self._directions = [name for name in arrays if ignores_length(term, name)]
        for rewrite in _REWRITES:
            term = rewrite(term)
        term = with_absent_summands(term, self._moving)
        self.kernels = Kernels(term, self.problem, joint, name)
        self._is_two_sided = kinks_may_cancel(self.kernels.term, self._moving, self.kernels.kinked)
        if self._is_two_sided:
            term = from_both_sides(term, self._tie_breakers)
            self.kernels = Kernels(term, self.problem, joint, name)

    @lazy
    def value(self) -> Trees:
        return {(): Block(with_scaled_norms(self.kernels.term), ())}

    @lazy
    def gradient(self) -> Trees:
        return {x: _mapped(gathered, tree) for x, tree in self._slopes(self.value[()]).items()}

    @lazy
    def hessian(self) -> Trees:
        pairs = product(self._two_sided_gradient.items(), self.problem.variables)
        return {(*x, y): differentiated(self.problem, tree, [y]) for (x, tree), y in pairs}

    @lazy
    def hvp(self) -> Trees:
        along = partial(directional, tangents=self.tangents)
        return {x: _mapped(along, tree) for x, tree in self._two_sided_gradient.items()}

    @lazy
    def _two_sided_gradient(self) -> Trees:
        """What second derivatives are taken of, since their ties are always broken."""
        if self._is_two_sided:
            return self.gradient
        term = from_both_sides(self.kernels.term, self._tie_breakers)
        return self._slopes(Block(with_scaled_norms(term), ()))

    def _slopes(self, value: Nest | Block) -> Trees:
        return {(x,): differentiated(self.problem, value, [x]) for x in self.problem.variables}

    def _new_writer(self, autodiff: bool, fused: bool) -> Writer:
        inputs = {name: named(name) for name in (*self.shapes, *self.tangents.values())}
        for k, (name, direction) in enumerate(self._tie_breakers.items()):
            rank = len(self.shapes[name])
            inputs[direction] = operation("tie_breaker", named(name), UNIT, options=[rank, k])
            if self.takes_cosines:
                inputs[name] = operation("cosines", named(name))
        for copy, name in self.held.items():
            inputs[copy] = operation("held", inputs[name]) if autodiff else inputs[name]
        return Writer(self.problem, inputs, autodiff, fused)

    def _written(self, result: str, autodiff: bool, fused: bool) -> Arrays | None:
        """The value, the gradient, the hessian or the hvp. None if it is too large."""
        writer = self._writer(autodiff, fused)
        try:
            with allowance(_BUDGET):
                trees: Trees = getattr(self, result)
                arrays = {owners: _array(tree, writer)[0] for owners, tree in trees.items()}
        except OutOfBudget:
            return None
        if result == "gradient":
            for name in self._directions:
                arrays[name,] = operation("orthogonal", arrays[name,], named(name))
        return arrays

    def faults(self) -> Iterator[tuple[Expr, str]]:
        """Where the input breaks a rule that is more than a range, and that rule."""
        writer, loss = self._writer(False, False), self.loss
        free = set(loss.free_parameters)
        rules = (assumption.substitute(loss.values) for assumption in loss.assumptions)
        scalars = (lower(rule) for rule in rules if set() < set(rule.symbols()) <= free)
        copies = set(map(symbol, self.held))
        for atom in (rule.atom for rule in (*self.problem.constraints, *scalars)):
            if atom and atom.head in _OPPOSITES and copies.isdisjoint(atom.symbols):
                fault = writer.truth(Atom(_OPPOSITES[atom.head], *atom.args).term).value
                yield fault, f" {atom.head} ".join(map(text, atom.args))
        for name, needed in self.problem.needed.items():
            if needed is not ONE:
                size, rank = self.problem.labels[name], len(self.shapes[name])
                count = writer.entries.length(size) if isinstance(size, str) else size
                outside = call("or", call("<", named(name), 0), call(">=", named(name), count))
                fault = call("and", outside, writer.truth(needed).value)
                yield operation("anywhere", fault, options=[rank]), f"0 <= {name} < {size}"


def _mapped(change: Callable[[Term], Term], tree: Nest | Block) -> Nest | Block:
    if isinstance(tree, Nest):
        return tree._replace(parts=[_mapped(change, part) for part in tree.parts])
    return tree._replace(entry=change(tree.entry))


def _array(tree: Nest | Block, writer: Writer) -> tuple[Expr, int]:
    """An array, and how many axes it has behind the batch."""
    if isinstance(tree, Block):
        value, axes = writer.term(with_absent_summands(tidied(tree.entry)))
        return aligned(Array(as_array(value), axes), tree.axes), len(tree.axes)
    parts, (rank, *_) = zip(*(_array(part, writer) for part in tree.parts), strict=True)
    return operation("stacked", *parts, options=[tree.before - rank - 1]), rank + 1
