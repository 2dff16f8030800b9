"""Checking the shapes in a formula, and writing it entry by entry.

The result has only scalars in it: `entry(x, i, ...)`, and `over(i, condition, body)`, whose
`value` is sum, max, min or logsumexp. An index is a `bound` whose argument is its axis's length. A
reduction over an axis of fixed length is written out instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from symloss.errors import LossError
from symloss.formula.constants import truth
from symloss.formula.tree import (
    INFINITY,
    REDUCTIONS,
    RELATIONS,
    TRUE,
    Node,
    apply,
    number,
    operands,
)
from symloss.parse import limits
from symloss.parse.axes import Axis, Sizes
from symloss.parse.entries import (
    DECLARE,
    Array,
    Indices,
    Scope,
    broadcast,
    error,
    is_whole_number,
    matched,
    shown,
    whole_number,
)
from symloss.parse.functions import (
    MINUS_INFINITY,
    ONE,
    TWO,
    ZERO,
    choice,
    div,
    exp,
    joined,
    log,
    minus,
    mul,
)
from symloss.parse.indexing import POSITIONAL, positions, subscripted

# Each reduction's operation on written-out operands, and the operand that changes nothing.
_WRITTEN_OUT = {
    "sum": ("add", ZERO),
    "prod": ("mul", ONE),
    "amax": ("max", MINUS_INFINITY),
    "amin": ("min", INFINITY),
}


class Scalariser:
    """`array` checks a formula. Its entries can be asked for once `sizes` are settled.

    Each method that is named after an operation gives the array of such a node.
    """

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._open: dict[str, Axis] = {}  # The axis of each enclosing `for`.
        self._serial = count()

    def array(self, node: Node) -> Array:
        rule = getattr(self, f"_{'reduction' if node.op in REDUCTIONS else node.op}", None)
        array: Array = (rule or self._elementwise)(node)

        def at(indices: Indices, scope: Scope) -> Node:
            if next(self._serial) > 4 * limits.MAX_SIZE:
                raise LossError(limits.TOO_LARGE)
            return array.at(indices, scope)

        return array._replace(at=at)

    def scalar(self, node: Node, what: str) -> Array:
        array = self.array(node)
        if array.shape:
            raise error(node, f"is {array.kind}, but {what} is one number. Add sum, mean or norm.")
        return array

    def _symbol(self, node: Node) -> Array:
        name = str(node.value)
        if axis := self.sizes.named.get(name):
            return Array((), lambda *_: axis.length)
        shape = self.sizes.shapes[name]

        def at(indices: Indices, _: Scope) -> Node:
            return apply("entry", node, *indices) if shape else node

        return Array(shape, at, self.sizes.labels.get(name))

    def _named(self, node: Node) -> Array:
        return self.array(node.args[0])

    def _bound(self, node: Node) -> Array:
        name = str(node.value)
        return Array((), lambda _, scope: scope[name], self._open[name])

    def _arange(self, node: Node) -> Array:
        axis = self._axis_of_length(node.args[0]) or Axis(1)
        return Array((axis,), lambda indices, _: indices[0], axis)

    def _elementwise(self, node: Node) -> Array:
        parts, value, axis = [self.array(arg) for arg in node.args], node.value, None
        if node.op in RELATIONS and (axis := _shared_positions(node, node.args, parts)):
            if any(arg.op == "bound" for arg in node.args):
                parts = [positions(arg, axis, node, self.array) for arg in node.args]
            value, axis = POSITIONAL, None
        elif node.op == "piecewise":
            axis = _shared_positions(node, node.args[::2], parts[::2])
        elif node.op in ("max", "min") and len(parts) == 2:
            if _shared_positions(node, node.args, parts):  # As in clamp(y, min=0).
                beats = apply(">=" if node.op == "max" else "<=", *node.args)
                return self.array(choice(beats, *node.args))
        elif node.op == "stop_gradient":
            axis = parts[0].positions_on

        def at(indices: Indices, scope: Scope) -> Node:
            return Node(node.op, tuple(part.broadcast_at(indices, scope) for part in parts), value)

        return Array(broadcast(parts, node), at, axis)

    def _index(self, node: Node) -> Array:
        return subscripted(self.array(node.args[0]), node, self.array)

    def _transpose(self, node: Node) -> Array:
        base = self.array(node.args[0])
        return Array(base.shape[::-1], lambda i, scope: base.at(i[::-1], scope), base.positions_on)

    def _matmul(self, node: Node) -> Array:
        left, right = (self._ranked(arg, node, 1, 2) for arg in node.args)
        axis, k = matched(left.shape[-1], right.shape[0], node), len(left.shape) - 1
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
            axis = matched(base.shape[0], base.shape[1], node)
            return Array((axis,), lambda i, s: base.at([*i, *i], s))
        return Array(base.shape * 2, lambda i, s: mul(_delta(*i), base.at(i[:1], s)))

    def _onehot(self, node: Node) -> Array:
        axis = Axis()
        labels = positions(node.args[0], axis, node, self.array)
        return Array((*labels.shape, axis), lambda i, s: _delta(i[-1], labels.at(i[:-1], s)))

    def _len(self, node: Node) -> Array:
        axis = self._axis_of_length(node)
        return Array((), lambda *_: axis.length if axis else ONE)

    def _size(self, node: Node) -> Array:
        axes = self._measured_axes(node)
        return Array((), lambda *_: joined("mul", *[a.length for a in axes if a] or [ONE]))

    def _measured_axes(self, node: Node) -> Sequence[Axis | None]:
        """Those whose lengths a `len` or a `size` multiplies."""
        (x,), named = operands(node)
        if node.op == "len":
            return self._ranked(x, node).shape[:1]
        base = self.array(x)
        return [base.shape[_axis(base, named["axis"], node)]] if named else base.shape

    def _axis_of_length(self, node: Node) -> Axis | None:
        if node.op == "named":
            return self._axis_of_length(node.args[0])
        if node.op in ("len", "size") and len(axes := self._measured_axes(node)) == 1:
            return axes[0]
        if node.op == "symbol" and node.value in self.sizes.named:
            return self.sizes.named[str(node.value)]
        if node.op == "number":
            return Axis(whole_number(node, node))
        raise error(node, "is not a length. To leave some out, add a condition such as 'if j < i'.")

    def _ranked(self, node: Node, whole: Node, *ranks: int) -> Array:
        array = self.array(node)
        if not array.shape or (ranks and len(array.shape) not in ranks):
            wanted = "a vector" if ranks == (1,) else "a vector or a matrix"
            raise error(whole, f"needs {wanted}, but {shown(node)} is {array.kind}. {DECLARE}")
        return array

    def _log_softmax(self, node: Node) -> Array:
        (x,), named = operands(node)
        options = {"axis": named.get("axis", number(-1)), "keepdims": TRUE}
        keywords = (Node("keyword", (value,), name) for name, value in options.items())
        base = self._ranked(x, node)
        normaliser = self._reduced(apply("logsumexp", x, *keywords), base)
        return Array(base.shape, lambda i, scope: minus(base.at(i, scope), normaliser.at(i, scope)))

    def _softmax(self, node: Node) -> Array:
        logarithm = self._log_softmax(node)
        return Array(logarithm.shape, lambda indices, scope: exp(logarithm.at(indices, scope)))

    def _generator(self, node: Node) -> tuple[Array, Array]:
        """The body and the condition, as arrays whose first axes are the indices."""
        body, condition, *indices = node.args
        names = [str((index.args or (index,))[0].value) for index in indices]
        if clash := set(names) & set(self._open):
            raise error(node, f"uses the index {clash.pop()}, as does a 'for' around it.")
        axes = [Axis() for _ in names]
        for index, axis in zip(indices, axes, strict=True):
            if index.op == "range":
                matched(axis, self._axis_of_length(index.args[1]), index)
        self._open |= dict(zip(names, axes, strict=True))
        inner, mask = self.array(body), self.scalar(condition, "a condition")
        self._open = {name: axis for name, axis in self._open.items() if name not in names}
        self.sizes.indices += zip(names, axes, strict=True)

        def lifted(array: Array) -> Array:
            def at(i: Indices, scope: Scope) -> Node:
                return array.at(i[len(axes) :], {**scope, **dict(zip(names, i, strict=False))})

            return Array((*axes, *array.shape), at)

        return lifted(inner), lifted(mask)

    def _reduction(self, node: Node) -> Array:
        x = node.args[0]
        if x.op == "for":
            return self._reduced(node, *self._generator(x))
        return self._reduced(node, self._ranked(x, node))

    def _reduced(self, node: Node, base: Array, mask: Array | None = None) -> Array:
        """With a mask, over the axes that the mask has and where it holds."""
        named, rank = operands(node)[1], len(base.shape)
        gone = list(range(len(mask.shape) if mask else rank))
        if "axis" in named:
            if mask:
                raise error(node, "has no such axis: it is over the indices of its 'for'.")
            gone = [_axis(base, named["axis"], node)]
        if "ord" in named and len(gone) > 1:
            raise error(node, "is ambiguous for a matrix. Give an axis, or write out the sum.")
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

            if node.op == "mean":
                return div(over("sum", lambda entry: entry), over("sum", lambda _: ONE))
            if node.op == "logsumexp" and mask and len(gone) > 1:  # A row may be empty.
                return log(over("sum", exp))
            if node.op != "norm":
                return over(node.op, lambda entry: entry)
            p = order.at((), scope)
            powers = over("sum", lambda e: apply("pow", e if p == TWO else apply("abs", e), p))
            return apply("sqrt", powers) if p == TWO else apply("pow", powers, div(ONE, p))

        return Array(tuple(None if k in gone else base.shape[k] for k in kept), at)

    def _over(
        self, op: str, axis: Axis | None, body: Callable[[Node], tuple[Node, Node]], whole: Node
    ) -> Node:
        """`body` gives the operand at an index, and the condition for taking it."""
        if axis and isinstance(axis.size, str) and op != "prod":
            index = Node("bound", (axis.length,), f"i{next(self._serial)}")
            value, condition = body(index)
            return Node("over", (index, condition, value), op.removeprefix("a"))
        pairs = [body(number(k)) for k in range(axis.fixed(whole) if axis else 1)]
        pairs = [(value, when) for value, when in pairs if truth(when) is not False]
        if op == "logsumexp":
            return log(_written_out("sum", [(exp(value), when) for value, when in pairs]))
        return _written_out(op, pairs)


def _written_out(reduction: str, pairs: list[tuple[Node, Node]]) -> Node:
    op, neutral = _WRITTEN_OUT[reduction]
    parts = [value if truth(when) else choice(when, value, neutral) for value, when in pairs]
    return joined(op, *parts or [neutral])


def _shared_positions(whole: Node, nodes: Sequence[Node], arrays: Sequence[Array]) -> Axis | None:
    """The axis that some operands pick on, if each is a label, an index or a whole number."""
    pairs = list(zip(nodes, arrays, strict=True))
    if not all(array.positions_on or is_whole_number(node) for node, array in pairs):
        return None
    axis = None
    for array in arrays:
        axis = matched(axis, array.positions_on, whole)
    return axis


def _axis(array: Array, given: Node, whole: Node) -> int:
    rank = len(array.shape)
    if not -rank <= (k := whole_number(given, whole)) < rank:
        raise error(whole, f"has no such axis: it is over {array.kind}. {DECLARE}")
    return k % rank


def _delta(i: Node, j: Node) -> Node:
    return choice(Node("==", (i, j), POSITIONAL), ONE, ZERO)
