"""Reductions over an index as operations on arrays, in no more memory than they need."""

from __future__ import annotations

import math
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

from symloss.export.arrays import guards
from symloss.export.arrays.operations import (
    Array,
    aligned,
    as_array,
    chosen,
    einsum,
    operation,
    reduced,
    together,
)
from symloss.export.arrays.peaks import PEAK, SCALED, WEIGHTED, exp_below, scaled_body
from symloss.multivariate.building import over, renamed
from symloss.multivariate.indexed import (
    bound,
    compare,
    free,
    is_index,
    is_mask,
    is_per_class,
    length_of,
    other_side,
    size_of,
    split,
)
from symloss.terms import ONE, ZERO, Atom, Term

if TYPE_CHECKING:
    from symloss.export.arrays.writer import Writer


def reduction(writer: Writer, atom: Atom, guard: Term) -> Array:
    if atom.head == "logsumexp":
        return writer.term(atom.term, guard)
    guard = guards.inside(guard, atom)
    if atom.head == "log_share":
        return _log_share(writer, atom, guard)
    if atom.head != "sum":
        return _extreme(writer, atom, guard)
    if atom.name not in (SCALED, WEIGHTED):
        return _sum(writer, bound(atom), atom.args[1], atom.args[2], guard)
    value, axes = _scaled_sum(writer, atom, guard)
    if atom.name == SCALED and atom.args[1] is not ONE and scaled_body(atom)[1] is ONE:
        # The other classes may all be ruled out by logits of -inf. Their peak alone then says so.
        value = operation("nonzero", value)
    return Array(value, axes)


def _sum(writer: Writer, i: Atom, mask: Term, body: Term, guard: Term) -> Array:
    if others := _left_out(i, mask, body):
        array = writer.term(others[1] * body, guard)
        sums = operation("sum_of_others", array.value, options=[array.axis(i)])
        return Array(sums, array.relabelled(i, others[0]))
    if placed := _placed(writer, i, mask, body):
        return placed
    whole = mask * body
    if len(parts := list(whole.summands())) == 1:
        return _sum_of_product(writer, i, whole, guard)
    if all(guards.is_matrix_product(part) and i in free(part) for part in parts):
        values, axes = together([_sum_of_product(writer, i, part, guard) for part in parts])
        return Array(reduce(add, values), axes)
    return reduced("total", writer.term(whole, guard), i)


def _sum_of_product(writer: Writer, i: Atom, summand: Term, guard: Term) -> Array:
    """Factors that differ in their axes are contracted, as in a product of matrices."""
    factors, mask = writer.factors(summand, guard)
    are_alike = len({frozenset(array.axes) for array, _ in factors if array.axes}) < 2
    if are_alike and not guards.is_matrix_product(summand):
        return reduced("total", writer.product(factors, mask), i)
    (scale, _), *factors = factors
    arrays = [Array(1 / a.value, a.axes) if divides else a for a, divides in factors]
    for condition in mask.atoms():
        keep = writer.truth(condition.term)
        ranks = [len(array.axes) for array in arrays if set(keep.axes) <= set(array.axes)]
        if not ranks:
            arrays.append(writer.term(condition.term))
            continue
        # A mask on data may hide NaN in any factor. One on labels would copy a shared matrix.
        widest = min(ranks) if is_mask(condition) else max(ranks)
        for k, array in enumerate(arrays):
            if set(keep.axes) <= set(array.axes) and len(array.axes) <= widest:
                arrays[k] = chosen(keep, array, 0)
    kept = tuple(dict.fromkeys(j for array in arrays for j in array.without(i)))
    return Array(scale.value * einsum("contracted", arrays, kept), kept)


def _left_out(i: Atom, mask: Term, body: Term) -> tuple[Atom, Term] | None:
    """For a reduction over i != k, where nothing else holds the index k: k and the other masks."""
    for atom in mask.atoms():
        k = other.atom if atom.head == "!=" and (other := other_side(atom, i)) else None
        rest = split(mask, {atom}.__contains__)[0]
        if k and is_index(k) and k not in free(rest) | free(body) and i in free(rest * body):
            return k, rest
    return None


def _placed(writer: Writer, i: Atom, mask: Term, body: Term) -> Array | None:
    """A sum over i + start == k, as in the gradient through a slice, is a padded array."""
    for atom in (atom for atom in mask.atoms() if atom.head == "=="):
        rest = split(mask, {atom}.__contains__)[0] * body
        for shift, k in ((a.atom, b.atom) for a, b in (atom.args, atom.args[::-1])):
            if not (shift and shift.head == "shift" and shift.arg is i.term and k and is_index(k)):
                continue
            before = shift.args[1]
            after = (length_of(size_of(k)) - length_of(size_of(i)) - before).rational
            if k not in free(rest) and i in free(rest) and after is not None:
                array = writer.term(rest)
                widths = [int(before.constant_part), int(after), array.axis(i)]
                padded = operation("padded", array.value, options=widths)
                return Array(padded, array.relabelled(i, k))
    return None


def _scaled_sum(writer: Writer, atom: Atom, guard: Term) -> Array:
    """A sum of exponentials, divided by the exponential of its peak."""
    i, mask = bound(atom), atom.args[1]
    exponent, weight, peak = scaled_body(atom)
    is_weighted = bool(peak.args[2].atom and peak.args[2].atom.name == WEIGHTED)
    if others := _left_out(i, mask, atom.args[2]):
        ranked = renamed(peak.args[2], {bound(peak): i.term})
        parts = [writer.term(others[1] * weight), _masked(writer, others[1], ranked, -1)]
        (weights, exponents), axes = together(parts)
        array = Array(exponents, axes)
        sums = operation("scaled_others", as_array(weights), exponents, options=[array.axis(i)])
        return Array(sums, array.relabelled(i, others[0]))
    return _sum(writer, i, mask, weight * exp_below(exponent, peak.term, is_weighted), guard)


def _masked(writer: Writer, mask: Term, body: Term, side: int, guard: Term = ONE) -> Array:
    """The body, with an infinity where the mask is 0."""
    array = writer.term(body, writer.within(guard, mask, body))
    return array if mask is ONE else writer.choice(mask, array, side * math.inf)


def _extreme(writer: Writer, atom: Atom, guard: Term) -> Array:
    i, mask, body = bound(atom), *atom.args[1:]
    if atom.name == PEAK and (others := _left_out(i, mask, body)):
        array = _masked(writer, others[1], body, -1)
        peaks = operation("largest_of_others", array.value, options=[array.axis(i)])
        return Array(peaks, array.relabelled(i, others[0]))
    side = -1 if atom.head == "amin" else 1
    if writer.autodiff and atom.head != "argmax":
        body = guards.contender(body, atom.term, side)
    array = _masked(writer, mask, body, -side, guard)
    if atom.name == PEAK:
        value, axes = reduced("largest", array._replace(value=operation("held", array.value)), i)
        return Array(operation("finite", value), axes)
    return reduced("largest" if atom.head == "amax" else atom.head, array, i)


def _log_share(writer: Writer, atom: Atom, guard: Term) -> Array:
    """One class's log probability, or that of all the others, from its margin over them."""
    i, (mask,), logit = bound(atom), atom.args[1].atoms(), atom.args[2]
    at = other_side(mask, i) or ZERO
    if at.atom and is_per_class(atom) and mask.head == "==":
        op = "fused_log_softmax" if writer.fused else "log_softmax"
        logits = writer.operand(logit, guard)
        logs = operation(op, logits.value, options=[logits.axis(i)])
        return Array(logs, logits.relabelled(i, at.atom))
    if writer.fused and free(at) <= free(logit) and at.rational is None:
        logits = writer.operand(logit, guard)
        axes = logits.without(i)
        labels = aligned(writer.entries.picking(at, logits, i), axes)
        scores, of_others = aligned(logits, (*axes, i)), mask.head == "!="
        return Array(-operation("fused_surprise", scores, labels, options=[of_others]), axes)
    rest = over("logsumexp", i, compare("!=", i.term, at), logit)
    margin, axes = writer.operand(renamed(logit, {i: at}) - rest, guard)
    return Array(operation("log_sigmoid", margin if mask.head == "==" else -margin), axes)
