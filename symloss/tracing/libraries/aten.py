"""PyTorch's ATen operators on symbolic arrays, with ATen's own parameters.

An operator that is not here, and is not one of `ENTRYWISE`, is traced through PyTorch's own
decomposition of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from symloss.formula.tree import Node, apply
from symloss.parse import library_losses as losses
from symloss.parse.functions import ONE, add, minus, mul, negative
from symloss.tracing.refusals import Untraceable
from symloss.tracing.symbolic import arithmetic as calc
from symloss.tracing.symbolic import arrays, indexing
from symloss.tracing.symbolic.arithmetic import ENTRYWISE, on_numbers
from symloss.tracing.symbolic.arrays import NAN, Array, lift

Operator = Callable[..., Any]

_NONE, _MEAN, _SUM = range(3)  # ATen's reductions.
_LEAST_LOGARITHM = lift(-100)  # What binary_cross_entropy clamps its logarithms to.
_EXACT_SOFTPLUS = 20  # From this threshold on, the switch to x changes under 1e-9 of the value.


def _reduced(each: Array, reduction: int = _MEAN) -> Array:
    return (
        each
        if reduction == _NONE
        else calc.mean(each)
        if reduction == _MEAN
        else calc.reduce("sum", each)
    )


def _weighted(each: Array, weight: Array | None) -> Array:
    return each if weight is None else calc.multiply(weight, each)


def _pairwise_loss(rule: Callable[..., Node]) -> Operator:
    def operator(x: Array, target: Array, reduction: int = _MEAN, *settings: float) -> Array:
        return _reduced(on_numbers(rule)(x, target, *settings), reduction)

    return operator


def _binary_cross_entropy(
    p: Array, y: Array, weight: Array | None = None, reduction: int = _MEAN
) -> Array:
    def rule(p: Node, y: Node, floor: Node) -> Node:
        hit, miss = (apply("max", apply("log", u), floor) for u in (p, minus(ONE, p)))
        return negative(add(mul(y, hit), mul(minus(ONE, y), miss)))

    return _reduced(_weighted(on_numbers(rule)(p, y, _LEAST_LOGARITHM), weight), reduction)


def _logistic_loss(
    x: Array,
    y: Array,
    weight: Array | None = None,
    positive: Array | None = None,
    reduction: int = _MEAN,
) -> Array:
    each = on_numbers(losses.logistic)(x, y, *([] if positive is None else [positive]))
    return _reduced(_weighted(each, weight), reduction)


def _negative_log_likelihood(
    x: Array, labels: Array, weight: Array | None, reduction: int, ignored: int
) -> tuple[Array, Array]:
    axis = min(x.rank - 1, 1)
    chosen = indexing.take(x, indexing.along_axis(indexing.expand_dims(labels, axis), axis))
    share = lift(1) if weight is None else indexing.take(weight, [labels])
    share = calc.where(ENTRYWISE["ne"](labels, ignored), share, 0)
    each = calc.multiply(share, ENTRYWISE["neg"](indexing.select(chosen, axis, 0)))
    total = calc.reduce("sum", share)
    if reduction == _MEAN:
        return calc.divide(calc.reduce("sum", each), total), total
    return _reduced(each, reduction), total


def _softplus(x: Array, beta: float = 1, threshold: float = _EXACT_SOFTPLUS) -> Array:
    smooth = ENTRYWISE["softplus"](x, beta)
    if threshold >= _EXACT_SOFTPLUS:
        return smooth
    return calc.where(ENTRYWISE["gt"](calc.multiply(beta, x), threshold), x, smooth)


def _logit(p: Array, eps: float | None = None) -> Array:
    return ENTRYWISE["logit"](p if eps is None else calc.clamp(p, eps, 1 - eps))


def _times(alpha: float, x: Any) -> Any:
    return x if alpha == 1 else calc.multiply(alpha, x)


def _divide(a: Array, b: Array, rounding_mode: str | None = None) -> Array:
    if rounding_mode:
        raise Untraceable("it rounds")
    return calc.divide(a, b)


def _along(reduction: Callable[..., Array]) -> Operator:
    """To ATen, an empty list of axes is all of them."""
    return lambda x, dim=None, keepdim=False: reduction(x, None if dim == [] else dim, keepdim)


def _extreme(op: str) -> Operator:
    def operator(x: Array, dim: Any = None, keepdim: bool = False) -> Any:
        if isinstance(dim, Array):
            return ENTRYWISE[op](x, dim)
        values = calc.reduce(op, x, dim, keepdim)
        places = arrays.refused(
            values.lengths, Untraceable(f"it uses the position of the {op}imum")
        )
        return values if dim is None else (values, places)

    return operator


def _variance(
    x: Array, dim: Any = None, correction: float | None = None, keepdim: bool = False
) -> Array:
    return calc.variance(x, dim or None, keepdim, 1 if correction is None else correction)


def _slice(
    dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> tuple[int, slice]:
    return dim, slice(start, end, step)


def _scatter(x: Array, dim: int, index: Array, values: Any, reduce: str | None = None) -> Array:
    if reduce not in (None, "add"):
        raise Untraceable
    return indexing.put(x, indexing.along_axis(index, dim), values, adding=reduce == "add")


def _index_select(x: Array, dim: int, index: Array) -> Array:
    return indexing.take(x, [*[None] * (dim % x.rank), indexing.ravel(index)])


def _diagonal(x: Array, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Array:
    if offset:
        raise Untraceable("it takes a diagonal other than the main one")
    return indexing.diagonal(x, dim1, dim2)


def _as_strided(x: Array, size: Sequence[int], stride: Sequence[int], *offset: int) -> Array:
    """Only as `fill_diagonal_` uses it."""
    if len(size) != 1 or x.lengths != (size[0], size[0]) or stride[0] != size[0] + 1 or any(offset):
        raise Untraceable
    return indexing.diagonal(x)


def _nonzero(lengths: Sequence[int], x: Array) -> Array:
    return indexing.stack(indexing.nonzero(x, lengths[0]), 1)


def _masked_select(lengths: Sequence[int], x: Array, mask: Array) -> Array:
    chosen = indexing.nonzero(arrays.full_like(x, mask), lengths[0])
    return indexing.take(arrays.full_like(mask, x), chosen)


def _arange(lengths: Sequence[int], *bounds: float) -> Array:
    start, step = (bounds[0] if len(bounds) > 1 else 0), (bounds[2] if len(bounds) > 2 else 1)
    positions = arrays.iota(lengths, 0)
    return positions if (start, step) == (0, 1) else calc.add(start, calc.multiply(step, positions))


OPERATORS: dict[str, Operator] = calc.under_each_name(
    {
        "add": lambda a, b, alpha=1: calc.add(a, _times(alpha, b)),
        "sub": lambda a, b, alpha=1: calc.subtract(a, _times(alpha, b)),
        "rsub": lambda a, b, alpha=1: calc.subtract(b, _times(alpha, a)),
        "div": _divide,
        "clamp": calc.clamp,
        "hardtanh": lambda x, lower=-1, upper=1: calc.clamp(x, lower, upper),
        "leaky_relu": lambda x, slope=0.01: ENTRYWISE["leaky_relu"](x, slope),
        "elu": lambda x, alpha=1, scale=1, rate=1: calc.multiply(
            scale,
            calc.where(
                ENTRYWISE["gt"](x, 0), x, _times(alpha, ENTRYWISE["expm1"](_times(rate, x)))
            ),
        ),
        "lerp": lambda a, b, weight: calc.add(a, calc.multiply(weight, calc.subtract(b, a))),
        "masked_fill": lambda x, mask, value: calc.where(mask, value, x),
        "softplus": _softplus,
        "logit": _logit,
        "log_sigmoid_forward": lambda x: (ENTRYWISE["logsigmoid"](x), x),
        "polygamma": lambda order, x: ENTRYWISE["polygamma"](order, x),
        "_softmax _safe_softmax": lambda x, dim, *_: calc.softmax(x, dim),
        "_log_softmax": lambda x, dim, *_: calc.log_softmax(x, dim),
        # Losses.
        "mse_loss": _pairwise_loss(losses.squared_error),
        "huber_loss": _pairwise_loss(lambda x, y, delta=ONE: losses.huber(minus(x, y), delta)),
        "smooth_l1_loss": _pairwise_loss(lambda x, y, b=ONE: losses.smooth_l1(minus(x, y), b)),
        "binary_cross_entropy": _binary_cross_entropy,
        "binary_cross_entropy_with_logits": _logistic_loss,
        "nll_loss_forward nll_loss2d_forward": _negative_log_likelihood,
        # Along axes.
        "sum nansum": _along(partial(calc.reduce, "sum")),
        "prod": _along(partial(calc.reduce, "prod")),
        "amax": _along(partial(calc.reduce, "max")),
        "amin": _along(partial(calc.reduce, "min")),
        "logsumexp": _along(partial(calc.reduce, "logsumexp")),
        "mean": _along(calc.mean),
        "any _is_any_true": _along(calc.anywhere),
        "all _is_all_true": _along(calc.everywhere),
        "max": _extreme("max"),
        "min": _extreme("min"),
        "var": _variance,
        "std": lambda *args, **options: ENTRYWISE["sqrt"](_variance(*args, **options)),
        "linalg_vector_norm norm": lambda x, p=2, dim=None, keepdim=False: calc.norm(
            x, 2 if p is None else p, dim or None, keepdim
        ),
        "cumsum": calc.cumulative_sum,
        "mm bmm mv dot vdot": calc.matmul,
        "_cdist_forward _euclidean_dist": lambda a, b, p=2, *_: calc.distances(a, b, p),
        # Moving entries.
        "alias detach lift_fresh lift_fresh_copy _to_copy": lambda x: x,
        "copy": lambda x, source, *_: arrays.full_like(x, source),
        "fill full_like": arrays.full_like,
        "zero zeros_like": partial(arrays.full_like, value=0),
        "ones_like": partial(arrays.full_like, value=1),
        "empty_like": partial(arrays.full_like, value=NAN),
        "unsqueeze": indexing.expand_dims,
        "expand": lambda x, size, **_: arrays.broadcast_to(x, size),
        "permute": indexing.transpose,
        "transpose": indexing.swapaxes,
        "t": lambda x: indexing.swapaxes(x, 0, -1),
        "select": indexing.select,
        "slice": lambda x, *args: indexing.sliced(x, *_slice(*args)),
        "unbind": lambda x, dim=0: [indexing.select(x, dim, k) for k in range(x.lengths[dim])],
        "split_with_sizes": lambda x, lengths, dim=0: indexing.split(x, dim, lengths),
        "cat": lambda tensors, dim=0: indexing.concatenate(tensors, dim),
        "stack": lambda tensors, dim=0: indexing.stack(tensors, dim),
        "repeat": indexing.tile,
        "diagonal": _diagonal,
        "as_strided": _as_strided,
        "tril": lambda x, offset=0: indexing.triangle(x, "<=", offset),
        "triu": lambda x, offset=0: indexing.triangle(x, ">=", offset),
        "gather": lambda x, dim, index, **_: indexing.take(x, indexing.along_axis(index, dim)),
        "index _unsafe_index": indexing.take,
        "index_select": _index_select,
        "embedding": lambda table, labels, *_: indexing.take(table, [labels]),
        "index_put _index_put_impl": lambda x, indices, values, adding=False, *_: indexing.put(
            x, indices, values, adding
        ),
        "scatter": _scatter,
        "scatter_add": partial(_scatter, reduce="add"),
    }
)

# These take the lengths of their result first, since ATen has already worked those out.
SHAPED_OPERATORS: dict[str, Operator] = calc.under_each_name(
    {
        "view _unsafe_view _reshape_alias squeeze": lambda lengths, x, *_: indexing.reshape(
            x, lengths
        ),
        "zeros new_zeros": lambda lengths, *_: arrays.full(lengths, 0),
        "ones new_ones": lambda lengths, *_: arrays.full(lengths, 1),
        "empty new_empty empty_strided": lambda lengths, *_: arrays.full(lengths, NAN),
        "full new_full scalar_tensor": lambda lengths, *args: arrays.full(lengths, args[-1]),
        "arange": _arange,
        "eye": lambda lengths, *_: arrays.eye(*lengths),
        "nonzero": _nonzero,
        "masked_select": _masked_select,
    }
)


def required(name: str, operands: Sequence[Any]) -> list[Array]:
    """The conditions that an operator checks in its compiled code."""
    if name == "binary_cross_entropy":
        return [ENTRYWISE[op](x, end) for x in operands[:2] for op, end in (("ge", 0), ("le", 1))]
    return []


def written_back(
    name: str, base: Array, view: Callable[[Array], Array], values: Array, *args: Any
) -> Array:
    """The base of a view, after an operator has put new values in the view."""
    if name == "slice":
        return indexing.with_slice(base, *_slice(*args), values)
    if not base.rank:
        return indexing.reshape(values, ())
    return indexing.put(base, [view(each) for each in indexing.positions_in(base)], values)
