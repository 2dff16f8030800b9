"""From entries and indices back to arrays, in the formula language.

A reduction is written on whole arrays, as in `sum(p*y, axis=1)`, wherever broadcasting can line up
its operands. Elsewhere it keeps its index, as in `sum(f[i, y[i]] for i)`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, count

from symloss.formula.tree import TRUE, Node, apply, number
from symloss.parse import operations
from symloss.parse.functions import NONE, ONE, TWO, ZERO, choice, joined
from symloss.parse.operations import WHOLE_AXIS
from symloss.tracing.refusals import Untraceable
from symloss.tracing.tidying import make, replaced
from symloss.tracing.tidying.polynomials import Product, summands, total
from symloss.tracing.trees import entries, free_indices, literal, name_of, parts, size_of

Axes = Sequence[Node]  # The index that each axis of an array stands for.
Loops = Mapping[Node, Node]  # The name of each index that an enclosing `for` runs over.

_REDUCTIONS = {"max": "amax", "min": "amin"}
_NAMEABLE = {"add", "mul", "div", "pow", "log", "sqrt", "max", "min", "sum", "norm", "piecewise"}
_WORTH_A_NAME = 14  # Nodes in a repeated part.


class _NotAligned(Exception):
    """An index cannot be left to broadcasting."""


class Notation:
    def __init__(self, shapes: Mapping[str, Sequence[Node]]) -> None:
        self._shapes = shapes
        self._open: list[str] = []  # The letters of the enclosing loops.
        # Each gives None if the operation is best written as it stands.
        self._special: dict[str, Callable[[Node, Axes, Loops], Node | None]] = {
            "entry": self._entry,
            "over": self._over,
            "piecewise": self._piecewise,
            "sqrt": self._norm,
            "exp": self._softmax,
            "add": self._log_softmax,
        }

    def tree(self, node: Node, axes: Axes = (), loops: Loops | None = None) -> Node:
        """An array that broadcasts against one with these axes."""
        loops = loops or {}
        if node.op == "bound":
            if node not in loops:
                raise _NotAligned
            return loops[node]
        special = self._special.get(node.op)
        if special and (tree := special(node, axes, loops)) is not None:
            return tree
        return Node(node.op, tuple(self.tree(arg, axes, loops) for arg in node.args), node.value)

    def _entry(self, node: Node, axes: Axes, loops: Loops) -> Node:
        array, windows, picks, own = node.args[0], [], [], []
        for position, length in zip(node.args[1:], self._shapes[name_of(node)], strict=True):
            index, window = _window(position, length)
            windows.append(window)
            if index in axes:
                own.append(index)
                picks.append(WHOLE_AXIS)
            elif free_indices(index).isdisjoint(axes):
                picks.append(_from_end(index, length) or self.tree(index, (), loops))
            else:
                raise _NotAligned
        if all(
            pick == WHOLE_AXIS or w == WHOLE_AXIS for pick, w in zip(picks, windows, strict=True)
        ):
            picks = [
                w if pick == WHOLE_AXIS else pick for pick, w in zip(picks, windows, strict=True)
            ]
        else:
            array = _subscripted(array, windows)
        array = _subscripted(array, picks)
        if len(own) == 2 and axes.index(own[0]) > axes.index(own[1]):
            array, own = apply("transpose", array), own[::-1]
        return _aligned(array, own, axes)

    def _piecewise(self, node: Node, axes: Axes, loops: Loops) -> Node:
        then, when, otherwise, _ = node.args
        is_flag = (then, when.op, otherwise) == (ONE, "==", ZERO)
        if is_flag and axes and when.args[0] == axes[-1] and when.args[1].op == "entry":
            return operations.one_hot(self.tree(when.args[1], axes[:-1], loops))
        return choice(*(self.tree(part, axes, loops) for part in (when, then, otherwise)))

    def _norm(self, node: Node, axes: Axes, loops: Loops) -> Node | None:
        (over,) = node.args
        if over.op != "over" or over.value != "sum":
            return None
        index, condition, body = over.args
        if body.op != "pow" or body.args[1] != TWO:
            return None
        return self._over(Node("over", (index, condition, body.args[0]), "norm"), axes, loops)

    def _softmax(self, node: Node, axes: Axes, loops: Loops) -> Node | None:
        for scores, position, rest in _log_softmaxes(node.args[0]):
            if rest == ZERO and position in axes:
                return self._normalised("softmax", scores, position, axes, loops)
            if rest == ZERO and free_indices(node).isdisjoint(axes):
                normaliser = next(t for t in summands(node.args[0]) if t.value == "logsumexp")
                index, _, body = normaliser.args
                try:
                    shares = apply("softmax", self.tree(body, [index], _outside(loops, [index])))
                except _NotAligned:
                    return None
                return apply("index", shares, self.tree(position, (), loops))
        return None

    def _log_softmax(self, node: Node, axes: Axes, loops: Loops) -> Node | None:
        for sign in (1, -1):
            for scores, position, rest in _log_softmaxes(node if sign > 0 else make("neg", node)):
                if position in axes:
                    terms = [self._normalised("log_softmax", scores, position, axes, loops)]
                    if sign < 0:
                        terms, rest = [apply("neg", terms[0])], make("neg", rest)
                    if rest != ZERO:
                        terms.append(self.tree(rest, axes, loops))
                    return joined("add", *terms)
        return None

    def _normalised(self, op: str, scores: Node, index: Node, axes: Axes, loops: Loops) -> Node:
        axis, tree = axes.index(index) - len(axes), self.tree(scores, axes, loops)
        return (
            apply(op, tree)
            if axis == -1
            else (operations.softmax if op == "softmax" else operations.log_softmax)(tree, axis)
        )

    def _over(self, node: Node, axes: Axes, loops: Loops) -> Node:
        own = [index for index in axes if index in free_indices(node)]
        indices, condition, body = [node.args[0]], node.args[1], node.args[2]
        while not own and condition == TRUE and (body.op, body.value) == ("over", node.value):
            if body.args[1] != TRUE:
                break
            indices, body = [*indices, body.args[0]], body.args[2]
        op = _REDUCTIONS.get(str(node.value), str(node.value))
        try:
            if condition != TRUE or not free_indices(body) >= set(indices):
                raise _NotAligned
            return self._on_arrays(op, indices, body, own, axes, _outside(loops, indices))
        except _NotAligned:
            if own:
                raise
        return self._with_loop(op, node, loops)

    def _on_arrays(
        self, op: str, indices: Axes, body: Node, own: Axes, axes: Axes, loops: Loops
    ) -> Node:
        inner = list(own)
        for index in indices:
            inner.insert(_place(index, inner, body), index)
        if not own:
            return apply(op, self.tree(body, inner, loops))
        (index,) = indices
        if op == "sum" and (halves := _matrix_factors(body, own)):
            left = self.tree(halves[0], [own[0], index], loops)
            right = self.tree(halves[1], [index, *own[1:]], loops)
            return _aligned(apply("matmul", left, right), own, axes)
        axis = inner.index(index)
        keeps_axis = len(inner) <= len(axes) and axis > 0
        keeps_axis &= [i for k, i in enumerate(axes[len(axes) - len(inner) :]) if k != axis] == own
        array = operations.reduce(op, self.tree(body, inner, loops), axis, keeps_axis)
        return array if keeps_axis else _aligned(array, own, axes)

    def _with_loop(self, op: str, node: Node, loops: Loops) -> Node:
        index, condition, body = node.args
        letter = next(_unused("ijklmn", {*self._shapes, *self._open}))
        name = Node("bound", value=letter)
        inner = {**loops, index: name}
        is_subscript = any(
            _window(position, length)[0] == index
            for entry in entries(body)
            for position, length in zip(entry.args[1:], self._shapes[name_of(entry)], strict=True)
        )
        if op == "sum" and body.op == "piecewise" and body.args[2] == ZERO:
            body, condition = body.args[0], body.args[1]
        header = name if is_subscript else apply("range", name, size_of(index))
        self._open.append(letter)
        try:
            generator = [self.tree(part, (), inner) for part in (body, condition)]
        finally:
            self._open.pop()
        return apply(op, apply("for", *generator, header))


def _outside(loops: Loops, indices: Axes) -> Loops:
    """The loops that are still visible inside a reduction, which may reuse their indices."""
    return {index: name for index, name in loops.items() if index not in indices}


def _unused(letters: str, taken: Collection[object]) -> Iterator[str]:
    names = chain(letters, (f"{letters[0]}{k}" for k in count(1)))
    return (name for name in names if name not in taken)


def _window(position: Node, length: Node) -> tuple[Node, Node]:
    """A position as an index into a slice, if it is an index and an offset; and that slice."""
    terms = summands(position) if position.op == "add" else {position: 1}
    start = terms.pop(ONE, 0)
    if list(terms.values()) != [1] or (index := next(iter(terms))).op != "bound":
        return position, WHOLE_AXIS
    stop = make("add", size_of(index), number(start))
    if stop == length:
        stop = NONE
    elif literal(stop) is None and (stop := _from_end(stop, length) or NONE) is NONE:
        raise Untraceable("it slices an axis at a place that depends on the lengths")
    return index, apply("slice", number(start) if start else NONE, stop)


def _from_end(position: Node, length: Node) -> Node | None:
    """A position such as N - 1, as -1."""
    gap = make("add", position, make("neg", length))
    return gap if literal(position) is None and (literal(gap) or 0) < 0 else None


def _subscripted(array: Node, subscripts: Sequence[Node]) -> Node:
    subscripts = list(subscripts)
    while subscripts and subscripts[-1] == WHOLE_AXIS:
        subscripts.pop()
    return apply("index", array, *subscripts) if subscripts else array


def _aligned(array: Node, own: Axes, axes: Axes) -> Node:
    """With a new axis for each of `axes` that it lacks, but for those in front."""
    if list(own) != [index for index in axes if index in own]:
        raise _NotAligned
    later = axes[axes.index(own[0]) :] if own else []
    return _subscripted(array, [WHOLE_AXIS if index in own else NONE for index in later])


def _place(index: Node, axes: Axes, body: Node) -> int:
    """Where an index goes among others: before any that follows it in some subscript."""
    later: set[Node] = set()
    for entry in entries(body):
        used = [
            free_indices(position) if position.op != "entry" else set()
            for position in entry.args[1:]
        ]
        for k, own in enumerate(used):
            if index in own:
                later.update(*used[k + 1 :])
    return next((k for k, other in enumerate(axes) if other in later), len(axes))


def _matrix_factors(body: Node, own: Axes) -> tuple[Node, Node] | None:
    """The two sides of a matrix product, if a sum of the body is one with these axes left."""
    with_row, others = Product.of(body).split(lambda factor: own[0] in free_indices(factor))
    sides = with_row.tree, others.tree
    left, right = map(free_indices, sides)
    shared = (left & right) - set(own)
    if (
        len(own) > 2
        or len(shared) != 1
        or left != {own[0], *shared}
        or right != {*own[1:], *shared}
    ):
        return None
    return sides


def _log_softmaxes(node: Node) -> Iterator[tuple[Node, Node, Node]]:
    """The ways to read a sum as a log_softmax: its scores, the position, and what is left over."""
    terms = summands(node)
    for normaliser, coefficient in terms.items():
        if normaliser.value != "logsumexp" or coefficient != -1 or normaliser.args[1] != TRUE:
            continue
        index, _, body = normaliser.args
        others = total({term: c for term, c in terms.items() if term != normaliser})
        positions = (position for entry in entries(others) for position in entry.args[1:])
        for position in dict.fromkeys(positions):
            if position.op == "bound" and size_of(position) != size_of(index):
                continue
            scores = replaced(body, index, position)
            if (
                position not in free_indices(normaliser)
                and summands(scores).items() <= terms.items()
            ):
                yield scores, position, make("add", others, make("neg", scores))


def with_definitions(formula: Node, taken: Collection[str]) -> Node:
    """With a name for each long part that is repeated."""
    for name in _unused("uvwabcdgh", taken):
        counts = Counter(_nameable(formula))
        savings = {
            part: (times - 1) * size
            for part, times in counts.items()
            if (size := sum(1 for _ in _visible(part))) >= _WORTH_A_NAME and times > 1
        }
        if not savings:
            break
        formula = _named(formula, max(savings, key=savings.__getitem__), name)
    return formula


def _visible(node: Node) -> Iterator[Node]:
    """The nodes that are printed in place."""
    yield node
    if node.op != "named":
        yield from (part for arg in node.args for part in _visible(arg))


def _nameable(formula: Node) -> Iterator[Node]:
    """The numbers and arrays that are printed, in the formula or once in a definition."""
    definitions = {node.args[0] for node in parts(formula) if node.op == "named"}
    printed = (part for root in (formula, *definitions) for part in _visible(root))
    whole = (node for node in printed if node.op in _NAMEABLE)
    return (node for node in whole if all(part.op != "bound" for part in node.walk()))


def _named(node: Node, part: Node, name: str) -> Node:
    if node == part:
        return Node("named", (part,), name)
    return Node(node.op, tuple(_named(arg, part, name) for arg in node.args), node.value)
