"""What a loss estimates: the prediction with the least expected loss."""

from functools import partial
from itertools import groupby, pairwise

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.algebra.terms import symbol
from symloss.pieces import Curve
from symloss.properties.bounds import lowest_sign
from symloss.prove.limits import side_sign
from symloss.theory.separation import without
from symloss.theory.statistics import Estimate, in_closed_form
from symloss.theory.targets import Cell, Targets, is_continuous

_LOGARITHM = symbol("_logarithm")
_LONGEST_EQUATION = 60


def estimate(targets: Targets) -> Estimate:
    """What minimises the expected loss, for any distribution under which something does."""
    for side in (-1, 1):
        if targets.always(partial(_end_is_best, side=side)):
            direction = "higher" if side > 0 else "lower"
            reason = f"whatever the target, no prediction does better than ever {direction} ones"
            return Estimate("none", "none", reason)
    if not targets.always(is_continuous):
        raise Undecided("L jumps, so its slope does not tell where the expected loss is least")
    cells = targets.ask(lambda curve: curve)
    return _on_each_domain(targets, cells) or _implicit(targets, cells)


def _end_is_best(curve: Curve, side: int) -> bool:
    piece = curve.pieces[-1 if side > 0 else 0]
    if side_sign(piece.term(1), piece.span, side) == side or not (end := piece.limit(side)):
        return False
    return end.is_infinite or lowest_sign(curve, end) >= 0


def _implicit(targets: Targets, cells: list[Cell]) -> Estimate:
    targets.always(_separate_special_powers)
    curve = cells[-1].answer
    slopes = {piece.term(1) for cell in cells if not cell.is_point for piece in cell.answer.pieces}
    shown = text(*slopes) if len(slopes) == 1 and next(iter(slopes)).size < 150 else ""
    if not 0 < len(shown) <= _LONGEST_EQUATION:
        residual = f"L'({curve.x.name} - {targets.y.name})"
        shown = residual if targets.of_residual else f"dL/d{curve.x.name}"
    if targets.always(partial(is_continuous, order=1)):
        return Estimate("implicit", "implicit", f"it solves Mean({shown}) = 0")
    return Estimate("implicit", "implicit", f"it is where Mean({shown}) passes through 0")


def _separate_special_powers(curve: Curve) -> bool:
    """Split the region where a free power is 1 or 2, since those may have a closed form."""
    for piece in curve.pieces:
        for atom in piece.formula.all_atoms():
            if atom.head == "log" and curve.x in atom.symbols:
                for summand in piece.formula.summands():
                    growth = derivative(substitute(summand, {atom: _LOGARITHM.term}), _LOGARITHM)
                    power = without(substitute(growth, {_LOGARITHM: atom.term}) / summand, curve.x)
                    for special in (1, 2) if power and power.symbols else ():
                        curve.region.sign(power - special)
    return True


def _on_each_domain(targets: Targets, cells: list[Cell]) -> Estimate | None:
    """Targets for which the predictions' domains differ, as in log(f/y), are taken separately."""
    if any(len(cell.answer.pieces) > 2 for cell in cells):
        return None
    runs = [list(run) for _, run in groupby(cells, lambda cell: cell.answer.domain)]
    domains = [run[0].answer.domain for run in runs]
    if any(targets.y in domain.lo.symbols | domain.hi.symbols for domain in domains):
        return None
    if any(targets.region.compare(a.hi, b.lo) > 0 for a, b in pairwise(domains)):
        return None
    first, *others = (in_closed_form(targets, run) for run in runs)
    if others and first and not all(other and other.value == first.value for other in others):
        raise Undecided(
            f"it depends on the range of {targets.y.name}, so assume one, such as y > 0"
        )
    return others[-1] if others and first else first
