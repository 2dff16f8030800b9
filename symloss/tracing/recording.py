"""Running a function on symbolic arrays until one tree describes it at every length."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from flint import fmpz

from symloss.errors import LossError
from symloss.formula.tree import Node, apply, number
from symloss.parse import limits
from symloss.parse.functions import ZERO
from symloss.parse.operations import as_condition, as_number
from symloss.tracing.constants import Lengths, generalised
from symloss.tracing.examples import (
    Shapes,
    groupings,
    is_whole,
    lengths_in,
    resized,
    telling_lengths,
    with_fixed,
)
from symloss.tracing.libraries.library import Read, Recording
from symloss.tracing.loops import rolled
from symloss.tracing.refusals import DATA_BRANCH, Untraceable
from symloss.tracing.subject import Inputs, Raised, Subject
from symloss.tracing.symbolic import arithmetic
from symloss.tracing.symbolic.arrays import Array, given
from symloss.tracing.symbolic.axes import fresh_index
from symloss.tracing.tidying import tidy
from symloss.tracing.trees import (
    DATA,
    VARIABLE,
    WHOLE_NUMBERS,
    is_constant,
    parts,
    size_of,
    written_size,
)

_MOST_NODES = 40 * limits.MAX_SIZE  # Before tidying, which removes most of a library's guards.
_MOST_READS = 64
_LONG_AXIS = 50
_FAR_LENGTH = 4_099  # Beyond the sizes at which code usually changes course.
_MOST_TERMS = 200_000  # That can be checked in ball arithmetic.
_MOST_ENTRIES = 2_000_000  # Of an example, that a run on one long axis matches.


class Trace(NamedTuple):
    entry: Node  # Of the result, at `indices`. It is not yet tidy.
    indices: tuple[Node, ...]  # An index for each axis of the result, or 0 for one of length 1.
    shapes: Shapes
    required: list[Node]  # The conditions without which the function raises an error.
    holds_parameters: bool
    detours: list[Inputs]  # Long inputs, on which the function takes other steps.


def record(subject: Subject, names: Mapping[int, str], any_lengths: bool = True) -> Trace:
    """The trace for all the lengths that the function accepts, or only for the examples' own."""
    recorder = _Recorder(subject, names)
    shapes = (
        recorder.free_shapes() if any_lengths else {k: x.shape for k, x in subject.examples.items()}
    )
    try:
        return recorder.trace(shapes, telling_lengths(subject.examples, shapes))
    except Untraceable as refusal:
        if not 0 < len(lengths_in(subject.examples, shapes)) <= 2:
            raise
        # On short axes a mask may happen to select one entry, which libraries treat apart.
        try:
            return recorder.trace(shapes, telling_lengths(subject.examples, shapes, _LONG_AXIS))
        except LossError:
            raise refusal from None


def _for_all_lengths(trees: Sequence[Node], lengths: Sequence[Lengths]) -> Node:
    try:
        return generalised(trees, lengths)
    except Untraceable:
        trees = [rolled(tree) for tree in trees]
    try:
        return generalised(trees, lengths)
    except Untraceable:
        # A reduction that had to list its terms knows the operation and the line to blame.
        for node in parts(trees[0]):
            if node.op == "written_out" and len(node.args[0].args) in lengths[0].values():
                raise LossError(node.value) from None
        raise


def _length_for(terms: int, tree: Node, lengths: Lengths, name: str) -> int:
    """The length of one axis at which a formula has about so many terms.

    An axis that is paired with itself, as a batch is in a contrastive loss, costs its square.
    """
    size = number(lengths[name])
    indices = {node.value for node in parts(tree) if node.op == "bound" and size_of(node) == size}
    others = math.prod(length for other, length in lengths.items() if other != name)
    return math.ceil(math.pow(terms / others, 1 / max(len(indices), 1)))


class _Recorder:
    def __init__(self, subject: Subject, names: Mapping[int, str]) -> None:
        self._subject, self._names, self._rng = subject, names, np.random.default_rng(0)
        self._roles = {
            k: VARIABLE if k in subject.wrt else WHOLE_NUMBERS if is_whole(x) else DATA
            for k, x in subject.examples.items()
        }

    def draw(self, shapes: Shapes, lengths: Lengths) -> Inputs:
        return resized(self._subject, shapes, lengths, self._rng)

    def run(
        self, inputs: Inputs, answers: Mapping[int, bool | float] | None = None
    ) -> tuple[Array | None, Recording]:
        subject, recording = self._subject, Recording(answers or {})
        symbolic = {k: given(self._names[k], x.shape, self._roles[k]) for k, x in inputs.items()}
        with subject.running():
            arguments = subject.arguments(inputs)
            result = subject.library.record(
                subject.function, arguments, symbolic, subject.wrt, recording
            )
        return result, recording

    def trace(self, shapes: Shapes, sets: Sequence[Lengths]) -> Trace:
        inputs = self.draw(shapes, sets[0])
        result, recording = self.run(inputs)
        trees = [_tree(result)]
        required = [arithmetic.everywhere(x).at(()) for x in recording.required]
        required += self.checks(inputs, recording, trees[0])
        try:
            trees += [_tree(self.run(self.draw(shapes, lengths))[0]) for lengths in sets[1:]]
        except Raised as error:
            raise Untraceable(f"it accepts some lengths and not others. {error}") from None
        entry, *indices = _for_all_lengths(trees, sets).args
        detours = list(self._detours(shapes, trees, sets))
        return Trace(entry, tuple(indices), shapes, required, recording.holds_parameters, detours)

    def _detours(
        self, shapes: Shapes, trees: Sequence[Node], sets: Sequence[Lengths]
    ) -> Iterator[Inputs]:
        """Each axis in turn is made long, to pass a Python branch on its length."""
        if len(set(map(written_size, trees))) > 1:
            return  # A Python loop over a long axis would take minutes.
        examples = self._subject.examples
        entries = min(max(x.size for x in examples.values()), _MOST_ENTRIES)
        for name, own in lengths_in(examples, shapes).items():
            like_example = max(own, _length_for(entries, trees[0], sets[0], name))
            affordable = _length_for(_MOST_TERMS, trees[0], sets[0], name)
            least = max(like_example, min(affordable, _FAR_LENGTH))
            length = next(n for n in count(least) if fmpz(n).is_prime())
            lengths = {**sets[0], name: length}
            if length <= max(sets[0].values()):
                continue
            inputs = self.draw(shapes, lengths)
            try:
                generalised([_tree(self.run(inputs)[0]), *trees], [lengths, *sets])
            except Raised:
                continue
            except Untraceable:
                if like_example > affordable:
                    raise Untraceable(
                        f"it takes other steps on an axis of {length:,}, too many to check"
                    ) from None
                yield inputs

    def _accepts(self, shapes: Shapes) -> bool:
        try:
            for lengths in telling_lengths(self._subject.examples, shapes)[:2]:
                self.run(self.draw(shapes, lengths))
        except Raised:
            return False
        return True

    def free_shapes(self) -> Shapes:
        """The shapes with the most lengths left free, as found by trying others."""
        examples = self._subject.examples
        guesses = list(groupings(examples))
        for shapes in guesses:
            if self._accepts(shapes):
                return shapes
        self.run(examples)  # If even they fail, that is the error to show.
        return max(
            map(self._partly_free, guesses), key=lambda shapes: len(lengths_in(examples, shapes))
        )

    def _partly_free(self, shapes: Shapes) -> Shapes:
        fixed = lengths_in(self._subject.examples, shapes)
        for name in list(fixed):
            others = {other: length for other, length in fixed.items() if other != name}
            if self._accepts(with_fixed(shapes, others)):
                fixed = others
        return with_fixed(shapes, fixed)

    def checks(self, inputs: Inputs, recording: Recording, tree: Node) -> Iterator[Node]:
        """The conditions that the function checks. It may read nothing else out of an array.

        Each read is given other answers. Those must raise an error, or change nothing.
        """
        for position, read in enumerate(recording.reads):
            refusal = Untraceable(DATA_BRANCH).at("a use of an array's value", read.line)
            condition = _read_as_tree(read)
            if condition is not None and is_constant(condition):
                continue
            if position >= _MOST_READS:
                raise refusal
            for answer in _other_answers(read.value):
                try:
                    other, _ = self.run(inputs, {position: answer})
                except Raised:
                    if condition is not None and isinstance(answer, bool):
                        yield (
                            as_condition(condition)
                            if read.value
                            else apply("not", as_condition(condition))
                        )
                    continue
                if other is None or not _is_same(other, tree):
                    raise refusal


def _other_answers(value: bool | float) -> list[bool | float]:
    if isinstance(value, bool):
        return [not value]
    return [-1, 0, value + 1] if isinstance(value, int) else [-1e30, 0.0, 1.5 * value, 1e30]


def _read_as_tree(read: Read) -> Node | None:
    try:
        return tidy(read.array.at([ZERO] * read.array.rank))
    except Untraceable:
        return None


def _is_same(result: Array, tree: Node) -> bool:
    try:
        return _tree(result) == tree
    except Untraceable:
        return False


def _tree(result: Array | None) -> Node:
    """The entry of a result, and then its indices."""
    if result is None:
        raise Untraceable("it must return one array, of the same library as its arguments")
    if not all(axis.is_plain for axis in result.shape):
        raise Untraceable("its result is flattened, joined or masked. Return its sum or its mean")
    indices: list[Node] = []
    for axis in result.shape:
        indices.append(ZERO if axis.is_unit else fresh_index(number(axis.length), indices))
    tree = apply("tuple", as_number(result.at(indices)), *indices)
    if written_size(tree) > _MOST_NODES:
        raise Untraceable(f"its formula has over {limits.MAX_SIZE:,} operations and operands")
    return tree
