"""From a sum or a mean over samples to the loss of one sample."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, TypeVar

from symloss.formula.constants import rational
from symloss.formula.names import PREDICTIONS, is_prediction, is_target
from symloss.formula.tree import (
    ARRAY_OPERATIONS,
    REDUCTIONS,
    Node,
    apply,
    number,
    operands,
    symbol,
)
from symloss.model import Loss, Parameter, Reduction, Variable
from symloss.parse.functions import joined
from symloss.parse.operations import WHOLE_AXIS

Input = TypeVar("Input", Variable, Parameter)

WHOLE_BATCH = "The verdicts are for all the samples together."
INFERRED_SHAPE = "The shape of"


class _Coupled(Exception):
    """The samples do not contribute one by one."""


class _Row(NamedTuple):
    """What one sample sees of an array."""

    tree: Node
    rank: int  # Of the whole array.
    is_batch: bool  # Its first axis runs over the samples, and `tree` lacks that axis.
    is_number: bool  # Any other axis has length 1, and `tree` lacks those too.


def per_sample(loss: Loss) -> Loss:
    """The loss of one sample, with `reduction` set, if this is a sum or a mean over samples.

    Args:
        loss: Any loss. The samples lie along its variables' first axis. If they do not contribute
            one by one, the loss is returned as it is.

    >>> import symloss
    >>> one = per_sample(symloss.loss("mean(abs(y_true - y_pred))"))
    >>> one, one.reduction
    (<Loss L(f) = abs(y - f)>, 'mean')
    """
    one = one_sample(loss)
    if one is None:
        return loss
    return one if one.is_multivariate else with_usual_names(one)


def one_sample(loss: Loss, only_vectors: bool = False) -> Loss | None:
    """As `per_sample`, under the same names. `only_vectors` refuses a sum of a whole matrix."""
    try:
        batch = _Batch(loss)
        reduction, formula = batch.total(loss.formula)
        assumptions = tuple(batch.row(assumption).tree for assumption in loss.assumptions)
        if only_vectors and batch.row(loss.formula.args[0]).rank != 1:
            return None
    except _Coupled:
        return None
    parameters = (
        replace(batch.shortened(p), per_sample=True) if p.name in batch.names else p
        for p in loss.parameters
    )
    one = replace(
        loss,
        formula=formula,
        variables=tuple(map(batch.shortened, loss.variables)),
        parameters=tuple(parameters),
        assumptions=assumptions,
        notes=tuple(n for n in loss.notes if not n.startswith((WHOLE_BATCH, INFERRED_SHAPE))),
        reduction=reduction,
    )
    return one if one.is_multivariate else replace(one, formula=formula.unnamed())


def with_usual_names(loss: Loss, kept: Collection[str] = ()) -> Loss:
    """A loss of one prediction, such as y_pred, in f, and in y if it has one target.

    It is left alone if that would change one of the `kept` names.
    """
    variable, names = loss.variable.name, [p.name for p in loss.parameters]
    targets = [name for name in loss.data if is_target(name) or (name == "t" and loss.arguments)]
    is_beside_target = bool(loss.arguments and targets) and variable not in ("r", "z", "p")
    is_predicted = is_prediction(variable) or is_beside_target
    renamed = {variable: "f", **dict.fromkeys(targets, "y")}
    renamed = {old: new for old, new in renamed.items() if old != new}
    clashes = {"r", "z", *renamed.values()} & set(names) or renamed.keys() & kept
    is_plain = variable in ("f", *PREDICTIONS) or (is_predicted and targets)
    if not is_plain or len(targets) > 1 or clashes:
        return loss
    meanings = {"f": "the prediction f", "y": "the target y"}
    notes = (f"{old} is read as {meanings[new]}." for old, new in renamed.items())
    return replace(loss.renamed(renamed), notes=(*loss.notes, *notes))


class _Batch:
    def __init__(self, loss: Loss) -> None:
        inputs: list[Variable | Parameter] = [*loss.variables, *loss.parameters]
        self.shapes = {each.name: each.shape for each in inputs}
        self.variables = {variable.name for variable in loss.variables}
        if not loss.variables[0].shape or loss.reduction != "none":
            raise _Coupled
        self.length = loss.variables[0].shape[0]
        self.names = {name for name, shape in self.shapes.items() if shape[:1] == (self.length,)}
        elsewhere = any(self.length in shape[1:] for shape in self.shapes.values())
        indexed = any(p.label_of == self.length for p in loss.parameters)
        if isinstance(self.length, int) or elsewhere or indexed or self.variables - self.names:
            raise _Coupled

    def shortened(self, each: Input) -> Input:
        return replace(each, shape=each.shape[1:])

    def total(self, node: Node) -> tuple[Reduction, Node]:
        """How the samples are combined, and what each contributes."""
        if node.op == "named":
            return self.total(node.args[0])
        if node.op in ("sum", "mean"):
            return self._reduced(node)
        if node.op == "mul" and (quotient := self._with_count_last(node)):
            return self.total(quotient)
        if node.op == "div" and (found := self._without_count(node)):
            reduction, tree = self.total(found[0])
            if reduction != "sum":
                raise _Coupled
            return "mean", tree
        varying = [k for k, arg in enumerate(node.args) if not self._is_shared(arg)]
        is_scaling = node.op in ("neg", "mul") and len(varying) == 1
        if not (is_scaling or (node.op, varying) == ("div", [0]) or node.op == "add"):
            raise _Coupled
        totals = {k: self.total(node.args[k]) for k in varying}
        reductions = {reduction for reduction, _ in totals.values()}
        # A sum would repeat a term that is broadcast, as one without a variable may be.
        repeats = node.op == "add" and any(
            self.variables.isdisjoint(a.symbols()) for a in node.args
        )
        if len(reductions) != 1 or (repeats and "sum" in reductions):
            raise _Coupled
        args = (totals[k][1] if k in totals else arg for k, arg in enumerate(node.args))
        return reductions.pop(), apply(node.op, *args)

    def _with_count_last(self, product: Node) -> Node | None:
        """c/(2*N)*sum(u) as (c/2*sum(u))/N."""
        for k, factor in enumerate(product.args):
            is_negative = factor.op == "neg"
            quotient = (factor.args[0] if is_negative else factor).unnamed()
            if quotient.op != "div" or not (found := self._without_count(quotient)):
                continue
            rest, count = found
            factors = [*product.args[:k], apply("neg", rest) if is_negative else rest]
            return apply("div", apply("mul", *factors, *product.args[k + 1 :]), count)
        return None

    def _without_count(self, quotient: Node) -> tuple[Node, Node] | None:
        """The quotient without the number of samples among its divisors, and that number."""
        above, below = quotient.args
        divisors = list(below.args if below.op == "mul" else [below])
        count = next(filter(self._counts_samples, divisors), None)
        if count is None:
            return None
        divisors.remove(count)
        return apply("div", above, joined("mul", *divisors)) if divisors else above, count

    def _reduced(self, node: Node) -> tuple[Reduction, Node]:
        (x,), options = operands(node)
        row = self.row(x)
        if not row.is_batch or ("axis" in options and row.rank > 1):
            raise _Coupled
        tree = row.tree if row.is_number else apply(node.op, row.tree)
        return "sum" if node.op == "sum" else "mean", tree

    def _is_shared(self, node: Node) -> bool:
        return self.names.isdisjoint(node.symbols()) and self.length not in node.symbols()

    def _counts_samples(self, node: Node) -> bool:
        node = node.unnamed()
        if node.op not in ("len", "size"):
            return node == symbol(str(self.length))
        (x,), options = operands(node)
        row = self.row(x)
        first_axis = node.op == "len" or options.get("axis") == number(0)
        return row.is_batch and (first_axis or row.rank == 1)

    def row(self, node: Node) -> _Row:
        if node.op == "symbol":
            if node.value == self.length:
                raise _Coupled
            rank, is_batch = len(self.shapes.get(str(node.value), ())), node.value in self.names
            return _Row(node, rank, is_batch, rank == is_batch)
        if node.op in (*REDUCTIONS, "softmax", "log_softmax", "size"):
            return self._along_axis(node)
        if node.op == "index":
            return self._subscripted(node)
        rows = [self.row(arg) for arg in node.args]
        tree = Node(node.op, tuple(row.tree for row in rows), node.value)
        if node.op == "onehot":
            return _Row(tree, rows[0].rank + 1, rows[0].is_batch, False)
        if node.op == "matmul" and rows[0].rank == 2 and not rows[1].is_batch:
            return _Row(
                tree, rows[1].rank, rows[0].is_batch, rows[0].is_batch and rows[1].rank == 1
            )
        if node.op == "transpose" and not rows[0].is_batch:
            return rows[0]._replace(tree=tree)
        if node.op in (*ARRAY_OPERATIONS, "arange"):
            raise _Coupled
        rank = max((row.rank for row in rows), default=0)
        is_batch = any(row.is_batch for row in rows)
        if is_batch and any(row.is_batch != (row.rank == rank) for row in rows):
            raise _Coupled
        return _Row(tree, rank, is_batch, all(row.is_number for row in rows))

    def _along_axis(self, node: Node) -> _Row:
        (x,), options = operands(node)
        row, keeps_axis = self.row(x), "softmax" in node.op
        if keeps_axis:
            options.setdefault("axis", number(-1))
        whole = node.op == "size" or "axis" not in options
        rank = 0 if whole else row.rank - (not keeps_axis and "keepdims" not in options)
        if not row.is_batch:
            return _Row(node, rank, False, rank == 0)
        if "axis" not in options or not (axis := int(rational(options["axis"]) or 0) % row.rank):
            raise _Coupled
        if row.is_number:
            if node.op not in ("sum", "mean"):
                raise _Coupled
            return row._replace(rank=rank)
        match node.op, row.rank, row.tree:
            case "sum", 2, Node("mul", (Node("onehot", (label,)), scores)):
                return _Row(apply("index", scores, label), rank, True, True)
        options["axis"] = number(axis - 1)
        if row.rank == 2:
            options = {"ord": options["ord"]} if "ord" in options else {}
        keywords = (Node("keyword", (value,), name) for name, value in options.items())
        is_number = whole or (row.rank == 2 and not keeps_axis)
        return _Row(apply(node.op, row.tree, *keywords), rank, not whole, is_number)

    def _subscripted(self, node: Node) -> _Row:
        row, subscripts = self.row(node.args[0]), list(node.args[1:])
        kinds = [subscript.op for subscript in subscripts]
        picks = [s for s in subscripts if s.op not in ("none", "slice", "ellipsis")]
        if not row.is_batch and row.rank == 1 and len(subscripts) == len(picks) == 1:  # As w[y].
            labels = self.row(picks[0])
            return labels._replace(tree=apply("index", row.tree, labels.tree))
        if not all(map(self._is_shared, picks)):
            raise _Coupled
        rank = row.rank + kinds.count("none") - len(picks)
        if not row.is_batch:
            return _Row(node, rank, False, rank == 0)
        spans_samples = kinds[0] == "ellipsis" and len(picks) + kinds.count("slice") < row.rank
        if subscripts[0] != WHOLE_AXIS and not spans_samples:
            raise _Coupled
        if row.is_number:
            return row._replace(rank=rank)
        rest = subscripts if spans_samples and row.rank > 2 else subscripts[1:]
        if spans_samples and row.rank == 2 and set(kinds[1:]) == {"none"}:
            rest = [WHOLE_AXIS, *rest]
        return _Row(apply("index", row.tree, *rest) if rest else row.tree, rank, True, rank == 1)
