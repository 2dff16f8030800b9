"""A loss as smooth pieces, with exact joints and the value at each."""

from dataclasses import replace

from symloss.algebra.display import text, tidy, to_node
from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.model import Domain, Loss
from symloss.pieces.conditions import describe, same_term
from symloss.pieces.curve import Curve, Joint, Piece
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.family import Family, family
from symloss.pieces.places import interval
from symloss.terms import Term, has_root
from symloss.terms.budget import LOCK, Undecided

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
    curves.sort(key=lambda curve: len(curve.region.fixed))
    with LOCK:
        notes = [
            f"At {c.x.name} = {text(at)} the formula has no value, so it takes its limit."
            for c in curves
            for at in c.filled[:3]
            if len(c.region.fixed) == len(curves[0].region.fixed)
        ]
        if errors:
            left_out = describe((region for region, _ in errors), whole.allowed)
            notes.append(f"It is undefined for {to_text(left_out, caret=True)}, which is left out.")
        if curves and not loss.variable.domain_given and not any(c.period for c in curves):
            loss = _narrowed(loss, whole, curves)
    return replace(loss, notes=tuple(dict.fromkeys([*loss.notes, *notes])))


def _narrowed(loss: Loss, whole: Family, curves: list[Curve]) -> Loss:
    """The most general curve comes first. If others differ from it, each keeps its domain."""
    before, variable, first = whole.variable.domain, loss.variable, curves[0]

    def has_domain(curve: Curve, lo: Term, hi: Term, closed: tuple[bool, bool]) -> bool:
        ends = (lo, curve.domain.lo), (hi, curve.domain.hi)
        return _closed(curve) == closed and all(same_term(*e, curve.region.fixed) for e in ends)

    def unchanged(curve: Curve) -> bool:
        lo, hi = map(Evaluator(curve.region).term, (before.lower, before.upper))
        return has_domain(curve, lo, hi, (before.lower_closed, before.upper_closed))

    if all(map(unchanged, curves)):
        return loss
    lo, hi, closed = first.domain.lo, first.domain.hi, _closed(first)
    note = "The domain is the interval on which the formula is real. It varies with the parameters."
    if all(has_domain(curve, lo, hi, closed) for curve in curves):
        generally = " for general parameters" if loss.free_parameters else ""
        shown = interval(lo, hi, closed)
        note = f"The domain is {shown}, the interval on which the formula is real{generally}."
        if not has_root(lo) and not has_root(hi):
            variable = replace(
                variable, domain=Domain(to_node(tidy(lo)), to_node(tidy(hi)), *closed)
            )
    return replace(loss, variables=(variable,), notes=(*loss.notes, note))


def _closed(curve: Curve) -> tuple[bool, bool]:
    return curve.values[0] is not None, curve.values[-1] is not None
