"""A loss's curve for each set of values of its free parameters."""

from collections.abc import Mapping

from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse.messages import quoted
from symloss.pieces import Curve, family
from symloss.pieces.conditions import Box, merge, same_term
from symloss.terms import Atom, Term
from symloss.terms.budget import Undecided


def _terms(curve: Curve) -> list[Term | None]:
    return [*(p.formula for p in curve.pieces), *(j.at for j in curve.joints), *curve.values]


def _same_curve(general: Curve, special: Curve, values: Mapping[Atom, Term]) -> bool:
    pairs = zip(_terms(general), _terms(special), strict=True)
    return len(general.pieces) == len(special.pieces) and all(
        same_term(a, b, values) if a and b else a is b for a, b in pairs
    )


def curves(loss: Loss) -> list[Box[Curve]]:
    cells = family(loss).cells
    for _, found in cells:
        if isinstance(found, Undecided):
            raise LossError(f"{quoted(loss.title)} cannot be cut into smooth pieces: {found}.")
    if defined := [(region, found) for region, found in cells if isinstance(found, Curve)]:
        return merge(defined, _same_curve)
    raise next(found for _, found in cells if isinstance(found, LossError))
