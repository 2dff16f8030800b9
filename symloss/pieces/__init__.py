"""A loss as smooth pieces, with exact joints and the value at each."""

from dataclasses import replace

from symloss.algebra.budget import LOCK, Undecided
from symloss.algebra.display import text, tidy, to_node
from symloss.algebra.terms import has_root
from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.model import Domain, Loss
from symloss.pieces.conditions import describe
from symloss.pieces.curve import Curve, Joint, Piece
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.family import Family, family
from symloss.pieces.places import interval

__all__ = ["Curve", "Family", "Joint", "Piece", "curve", "family", "validate"]


def curve(loss: Loss) -> Curve:
    """The pieces of a loss whose parameters all have values."""
    if loss.free_parameters:
        raise LossError(f"{loss.free_parameters[0]} needs a value.")
    ((_, found),) = family(loss).cells
    if isinstance(found, Undecided):
        raise LossError(f"{loss.title} cannot be cut into smooth pieces: {found}.")
    if isinstance(found, LossError):
        raise found
    if found.period:
        raise LossError(f"{loss.title} has endlessly many pieces. Give it a finite domain.")
    return found


def validate(loss: Loss) -> Loss:
    """The loss with its true domain and notes on it. Raises LossError if it has no domain."""
    whole = family(loss)
    errors = [(region, found) for region, found in whole.cells if isinstance(found, LossError)]
    if len(errors) == len(whole.cells):
        raise min(errors, key=lambda error: len(error[0].fixed))[1]
    curves = [found for _, found in whole.cells if isinstance(found, Curve)]
    with LOCK:
        generic = [
            c for c in curves if len(c.region.fixed) == min(len(d.region.fixed) for d in curves)
        ]
        notes = [
            f"At {c.x.name} = {text(at)} the formula has no value, so it takes its limit."
            for c in generic
            for at in c.filled[:3]
        ]
        if errors:
            left_out = describe((region for region, _ in errors), whole.allowed)
            notes.append(f"It is undefined for {to_text(left_out, caret=True)}, which is left out.")
        if generic and not loss.variable.domain_given and not any(c.period for c in curves):
            loss = _narrowed(loss, whole, generic)
    return replace(loss, notes=tuple(dict.fromkeys([*loss.notes, *notes])))


def _narrowed(loss: Loss, whole: Family, curves: list[Curve]) -> Loss:
    before, variable = whole.variable.domain, loss.variable
    spans = {(c.domain.lo, c.domain.hi) for c in curves}
    closed = any(c.values[0] for c in curves), any(c.values[-1] for c in curves)
    given = tuple(map(Evaluator(curves[0].region).term, (before.lower, before.upper)))
    if spans == {given} and closed == (before.lower_closed, before.upper_closed):
        return loss
    (lo, hi), *others = spans
    if others:
        return replace(loss, notes=(*loss.notes, "Its domain is the interval on which it is real."))
    note = (
        f"It is real only for {variable.name} in {interval(lo, hi, closed)}, so that is its domain."
    )
    if not has_root(lo) and not has_root(hi):
        variable = replace(variable, domain=Domain(to_node(tidy(lo)), to_node(tidy(hi)), *closed))
    return replace(loss, variables=(variable,), notes=(*loss.notes, note))
