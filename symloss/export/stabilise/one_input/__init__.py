"""Turning a loss into expressions that are accurate over the whole range of the floats.

Each smooth piece is searched by itself, and the pieces are then put together at their joints.
"""

from collections.abc import Mapping

from symloss.algebra.budget import LOCK, Undecided, forget
from symloss.algebra.terms import Atom, Term, symbol
from symloss.errors import LossError
from symloss.export.expr import NAN
from symloss.export.program import Accuracy, Partial, Result
from symloss.export.stabilise.one_input.assembly import Assembly
from symloss.export.stabilise.one_input.closure import limit_boxes
from symloss.export.stabilise.one_input.parameters import on_boxes
from symloss.model import Loss
from symloss.parse.messages import quoted
from symloss.pieces import Curve, family
from symloss.pieces.conditions import Box, merge, same_term
from symloss.pieces.evaluate import Evaluator
from symloss.pieces.floats import to_float
from symloss.prove.region import Region


def _terms(curve: Curve) -> list[Term | None]:
    return [*(p.formula for p in curve.pieces), *(j.at for j in curve.joints), *curve.values]


def _same_curve(general: Curve, special: Curve, values: Mapping[Atom, Term]) -> bool:
    pairs = zip(_terms(general), _terms(special), strict=True)
    return len(general.pieces) == len(special.pieces) and all(
        same_term(a, b, values) if a and b else a is b for a, b in pairs
    )


def defaults(loss: Loss) -> dict[str, float]:
    """The defaults of the free parameters that have one."""
    exact = Evaluator(Region()).term
    return {
        p.name: to_float(exact(p.default)) for p in loss.parameters if p.default and not p.value
    }


def curves(loss: Loss) -> list[Box[Curve]]:
    """The loss's curve on each set of values of its free parameters."""
    cells = family(loss).cells
    for _, found in cells:
        if isinstance(found, Undecided):
            raise LossError(f"{quoted(loss.title)} cannot be cut into smooth pieces: {found}.")
    if defined := [(region, found) for region, found in cells if isinstance(found, Curve)]:
        return merge(defined, _same_curve)
    raise next(found for _, found in cells if isinstance(found, LossError))


def stabilise(loss: Loss, partials: tuple[Partial, ...]) -> tuple[dict[Partial, Result], Accuracy]:
    """The derivatives of a loss, in its variable and its free parameters, and their accuracy."""
    with LOCK:
        forget()
        limits = limit_boxes(loss)
        boxes = curves(loss) + limits
        assemblies = [Assembly(box, partials) for box in boxes]
        likely = {symbol(name): value for name, value in defaults(loss).items()}

        def result(assembly: Assembly, k: int) -> Result:
            """A limiting curve says nothing of the slope in the parameter that it fixes."""
            fixed = assembly.curve.region.fixed if assembly.box in limits else {}
            return (
                Result(NAN, NAN)
                if any(p.name in partials[k] for p in fixed)
                else assembly.result(k)
            )

        results = {}
        for k, partial in enumerate(partials):
            found = [result(assembly, k) for assembly in assemblies]
            is_wide = any(assembly.is_wide(k) for assembly in assemblies)
            results[partial] = on_boxes(boxes, found, likely, is_wide)
        return results, sum((assembly.accuracy() for assembly in assemblies), Accuracy())
