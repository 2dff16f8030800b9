"""Checking the shapes in a formula, and spelling it out entry by entry.

The result has only scalars in it: `entry(x, i, ...)`, and `over(i, condition, body)`, whose
`value` is sum, max, min or logsumexp. An index is a `bound` whose argument is its size. A
reduction over an axis of fixed length is written out instead.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from symloss.errors import LossError
from symloss.formula.constants import rational, truth
from symloss.formula.printing import to_text
from symloss.formula.tree import REDUCTIONS, RELATIONS, TRUE, Node, apply, number, operands
from symloss.parse import limits
from symloss.parse.axes import Axis, Sizes
from symloss.parse.functions import ONE, TWO, ZERO, choice, div, exp, joined, log, minus, mul
from symloss.parse.messages import quoted

Indices = Sequence[Node]
Scope = Mapping[str, Node]  # The index that each enclosing `for` is at.

_KINDS = ("a number", "a vector", "a matrix")
_DECLARE = 'To say what a name is, give its shape with var, as in "w[D]; X[N, D], y[N]".'
_WRITTEN_OUT = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


class Array(NamedTuple):
    shape: tuple[Axis | None, ...]  # None is an axis of length 1, which broadcasts.
    at: Callable[[Indices, Scope], Node]


class Speller:
    """`array` checks a formula. Its entries can be asked for once `sizes` are settled."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._open: dict[str, Axis] = {}
        self._serial = count()

    def array(self, node: Node) -> Array:
        rule = getattr(self, f"_{'reduction' if node.op in REDUCTIONS else node.op}", None)
        array: Array = (rule or self._elementwise)(node)

        def at(indices: Indices, scope: Scope) -> Node:
            if next(self._serial) > 4 * limits.MAX_SIZE:
                raise LossError(limits.TOO_LARGE)
            return array.at(indices, scope)

        return Array(array.shape, at)

    def scalar(self, node: Node, what: str) -> Array:
        array = self.array(node)
        if array.shape:
            raise _error(
                node, f"is {_kind(array)}, but {what} is one number. Add sum, mean or norm."
            )
        return array

    def _symbol(self, node: Node) -> Array:
        name = str(node.value)
        if axis := self.sizes.named.get(name):
            return Array((), lambda *_: axis.node)
        if name in self.sizes.labels:
            raise _error(node, "is a label, so it cannot also be used as a number.")
        shape = self.sizes.shapes[name]
        return Array(shape, lambda indices, _: apply("entry", node, *indices) if shape else node)

    def _named(self, node: Node) -> Array:
        return self.array(node.args[0])

    def _bound(self, node: Node) -> Array:
        raise _error(node, "is an index, so it cannot also be used as a number.")

    def _elementwise(self, node: Node) -> Array:
        if node.op in RELATIONS and any(self._is_index(arg) for arg in node.args):
            axis = Axis()
            sides = [self._position(arg, axis, node) for arg in node.args]
            return Array(
                (), lambda _, scope: Node(node.op, tuple(s(scope) for s in sides), "index")
            )
        parts = [self.array(arg) for arg in node.args]
        shape: list[Axis | None] = [None] * max((len(part.shape) for part in parts), default=0)
        for part in parts:
            for k, own in enumerate(part.shape, len(shape) - len(part.shape)):
                shape[k] = _matched(shape[k], own, node)

        def at(indices: Indices, scope: Scope) -> Node:
            entries = (part.at(indices[len(shape) - len(part.shape) :], scope) for part in parts)
            return Node(node.op, tuple(entries), node.value)

        return Array(tuple(shape), at)

    def _is_index(self, node: Node) -> bool:
        return node.op == "bound" or (node.op == "symbol" and node.value in self.sizes.labels)

    def _position(self, node: Node, axis: Axis, whole: Node) -> Callable[[Scope], Node]:
        """A subscript that picks one entry along the axis."""
        name = str(node.value)
        if self._is_index(node):
            _matched(
                axis, self._open[name] if node.op == "bound" else self.sizes.labels[name], whole
            )
            return lambda scope: scope[name] if node.op == "bound" else node
        if (value := rational(node)) is None or value.denominator > 1:
            raise _error(whole, "has a subscript that is not a label, an index or a whole number.")
        axis.reach(int(value) + 1 if value >= 0 else -int(value))
        return lambda _: number(value if value >= 0 else axis.fixed(whole) + value)

    def _index(self, node: Node) -> Array:
        base, subscripts = self.array(node.args[0]), node.args[1:]
        axes = list(base.shape)
        if sum(s.op != "none" for s in subscripts) > len(axes):
            raise _error(node, f"has too many subscripts for {_kind(base)}. {_DECLARE}")
        shape: list[Axis | None] = []
        picks: list[Callable[[Indices, Scope], Node]] = []

        def keep(axis: Axis | None, start: int = 0) -> None:
            k = len(shape)
            shape.append(axis)
            picks.append(lambda i, _: number(start + _whole(i[k], node)) if start else i[k])

        def pick(position: Callable[[Scope], Node]) -> None:
            picks.append(lambda _, scope: position(scope))

        for subscript in subscripts:
            if subscript.op == "none":
                shape.append(None)
            elif subscript.op == "slice":
                keep(*_sliced(axes.pop(0), subscript, node))
            else:
                pick(self._position(subscript, axes.pop(0) or Axis(1), node))
        for axis in axes:
            keep(axis)
        return Array(tuple(shape), lambda i, scope: base.at([p(i, scope) for p in picks], scope))

    def _transpose(self, node: Node) -> Array:
        base = self.array(node.args[0])
        return Array(base.shape[::-1], lambda indices, scope: base.at(indices[::-1], scope))

    def _matmul(self, node: Node) -> Array:
        left, right = (self._ranked(arg, node, 1, 2) for arg in node.args)
        axis, k = _matched(left.shape[-1], right.shape[0], node), len(left.shape) - 1
        self.sizes.reduced.append(axis)

        def at(i: Indices, scope: Scope) -> Node:
            def product(j: Node) -> tuple[Node, Node]:
                return mul(left.at([*i[:k], j], scope), right.at([j, *i[k:]], scope)), TRUE

            return self._over("sum", axis, product, node)

        return Array((*left.shape[:-1], *right.shape[1:]), at)

    _dot = _matmul

    def _outer(self, node: Node) -> Array:
        left, right = (self._ranked(arg, node, 1) for arg in node.args)
        return Array(
            left.shape + right.shape, lambda i, s: mul(left.at(i[:1], s), right.at(i[1:], s))
        )

    def _diag(self, node: Node) -> Array:
        base = self._ranked(node.args[0], node, 1, 2)
        if len(base.shape) == 2:
            return Array((_matched(*base.shape[:2], node),), lambda i, s: base.at([*i, *i], s))
        return Array(base.shape * 2, lambda i, s: mul(_delta(*i), base.at(i[:1], s)))

    def _onehot(self, node: Node) -> Array:
        axis = Axis()
        position = self._position(node.args[0], axis, node)
        return Array((axis,), lambda indices, scope: _delta(indices[0], position(scope)))

    def _len(self, node: Node) -> Array:
        axis = self._ranked(node.args[0], node).shape[0]
        return Array((), lambda *_: axis.node if axis else ONE)

    def _ranked(self, node: Node, whole: Node, *ranks: int) -> Array:
        array = self.array(node)
        if not array.shape or (ranks and len(array.shape) not in ranks):
            found = f"{quoted(to_text(node, caret=True))} is {_kind(array)}"
            raise _error(
                whole,
                f"needs {_KINDS[1]}{' or a matrix' * (ranks != (1,))}, but {found}. {_DECLARE}",
            )
        return array

    def _log_softmax(self, node: Node) -> Array:
        (x,), named = operands(node)
        options = {"axis": named.get("axis", number(-1)), "keepdims": TRUE}
        keywords = (Node("keyword", (value,), name) for name, value in options.items())
        base, total = self._ranked(x, node), apply("logsumexp", x, *keywords)
        normaliser = self._reduction(total, (base, None))
        return Array(base.shape, lambda i, scope: minus(base.at(i, scope), normaliser.at(i, scope)))

    def _softmax(self, node: Node) -> Array:
        logarithm = self._log_softmax(node)
        return Array(logarithm.shape, lambda indices, scope: exp(logarithm.at(indices, scope)))

    def _generator(self, node: Node) -> tuple[Array, Array]:
        """The body and the condition, as arrays whose first axes are the indices."""
        body, condition, *indices = node.args
        names = [str((index.args or (index,))[0].value) for index in indices]
        if clash := set(names) & set(self._open):
            raise _error(node, f"uses the index {clash.pop()}, as does a 'for' around it.")
        axes = [Axis() for _ in names]
        for index, axis in zip(indices, axes, strict=True):
            if index.op == "range":
                _matched(axis, self._counted(index.args[1]), index)
        self._open |= dict(zip(names, axes, strict=True))
        inner, mask = self.array(body), self.scalar(condition, "a condition")
        self._open = {name: axis for name, axis in self._open.items() if name not in names}
        self.sizes.indices += [(name, axis) for name, axis in zip(names, axes, strict=True)]

        def lifted(array: Array) -> Array:
            def at(i: Indices, scope: Scope) -> Node:
                return array.at(i[len(axes) :], {**scope, **dict(zip(names, i, strict=False))})

            return Array((*axes, *array.shape), at)

        return lifted(inner), lifted(mask)

    def _counted(self, node: Node) -> Axis | None:
        if node.op == "len":
            return self._ranked(node.args[0], node).shape[0]
        if node.op == "symbol" and node.value in self.sizes.named:
            return self.sizes.named[str(node.value)]
        if node.op == "number":
            return Axis(_whole(node, node))
        raise _error(
            node, "is not a length. To leave some out, add a condition such as 'if j < i'."
        )

    def _reduction(self, node: Node, given: tuple[Array, Array | None] | None = None) -> Array:
        (x,), named = operands(node)
        base, mask = given or (
            self._generator(x) if x.op == "for" else (self._ranked(x, node), None)
        )
        rank = len(base.shape)
        gone = list(range(len(mask.shape) if mask else rank))
        if "axis" in named:
            if mask or not -rank <= (k := _whole(named["axis"], node)) < rank:
                raise _error(node, f"has no such axis: it is over {_kind(base)}. {_DECLARE}")
            gone = [k % rank]
        if "ord" in named and len(gone) > 1:
            raise _error(node, "is ambiguous for a matrix. Give an axis, or write out the sum.")
        order = self.scalar(named.get("ord", TWO), "a norm's order")
        kept = [k for k in range(rank) if k not in gone or "keepdims" in named]
        self.sizes.reduced += [base.shape[k] for k in gone]

        def at(indices: Indices, scope: Scope) -> Node:
            def over(op: str, each: Callable[[Node], Node], chosen: Indices = ()) -> Node:
                def body(index: Node) -> tuple[Node, Node]:
                    if len(now := [*chosen, index]) < len(gone):
                        return over(op, each, now), TRUE
                    where = dict(zip([*kept, *gone], [*indices, *now], strict=True))
                    full = [where[k] for k in range(rank)]
                    return each(base.at(full, scope)), mask.at(now, scope) if mask else TRUE

                return self._over(op, base.shape[gone[len(chosen)]], body, node)

            if (
                mask
                and len(gone) > 1
                and x.args[1] != TRUE
                and node.op in ("amax", "amin", "logsumexp")
            ):
                raise _error(node, "has a condition on two indices, which only a sum can have.")
            if node.op == "mean":
                return div(over("sum", lambda entry: entry), over("sum", lambda _: ONE))
            if node.op != "norm":
                return over(node.op, lambda entry: entry)
            p = order.at((), scope)
            powers = over("sum", lambda e: apply("pow", e if p == TWO else apply("abs", e), p))
            return apply("sqrt", powers) if p == TWO else apply("pow", powers, div(ONE, p))

        return Array(tuple(None if k in gone else base.shape[k] for k in kept), at)

    def _over(
        self, op: str, axis: Axis | None, body: Callable[[Node], tuple[Node, Node]], whole: Node
    ) -> Node:
        if axis and isinstance(axis.size, str) and op != "prod":
            index = Node("bound", (axis.node,), f"i{next(self._serial)}")
            value, condition = body(index)
            return Node("over", (index, condition, value), op.removeprefix("a"))
        pairs = [body(number(k)) for k in range(axis.fixed(whole) if axis else 1)]
        pairs = [(value, when) for value, when in pairs if truth(when) is not False]
        if op != "sum" and not (pairs and all(truth(when) for _, when in pairs)):
            raise _error(whole, "has a condition that needs an axis of any length, such as f[K].")
        parts = [value if truth(when) else choice(when, value, ZERO) for value, when in pairs]
        if op == "logsumexp":
            return log(joined("add", *map(exp, parts)))
        return joined(_WRITTEN_OUT[op], *parts or [ZERO])


def _delta(i: Node, j: Node) -> Node:
    return choice(Node("==", (i, j), "index"), ONE, ZERO)


def _sliced(axis: Axis | None, part: Node, whole: Node) -> tuple[Axis | None, int]:
    """The axis that a slice leaves, and where it starts."""
    start, stop = (None if end.op == "none" else _whole(end, whole) for end in part.args)
    if axis is None or (not start and stop is None):
        return axis, 0
    if stop is not None and min(start or 0, stop) >= 0:
        axis.reach(stop)
        kept = range(start or 0, stop)
    else:
        kept = range(axis.fixed(whole))[start:stop]
    if not kept:
        raise _error(whole, "is empty.")
    return Axis(len(kept)), kept.start


def _whole(node: Node, whole: Node) -> int:
    if (value := rational(node)) is None or value.denominator > 1:
        raise _error(whole, f"needs a whole number, not {quoted(to_text(node, caret=True))}.")
    return int(value)


def _matched(one: Axis | None, other: Axis | None, whole: Node) -> Axis | None:
    if one and other and not one.join(other):
        raise _error(whole, f"joins axes of different lengths, {one.size} and {other.size}.")
    return one or other


def _kind(array: Array) -> str:
    rank = len(array.shape)
    return _KINDS[rank] if rank < len(_KINDS) else f"an array with {rank} axes"


def _error(node: Node, problem: str) -> LossError:
    return LossError(f"{quoted(to_text(node, caret=True))} {problem}")
