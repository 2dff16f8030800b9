"""What a loss estimates: the prediction with the least expected loss."""

from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

from symloss.algebra.calculus import derivative, substitute
from symloss.algebra.display import text
from symloss.pieces import Curve
from symloss.properties.bounds import lowest_sign
from symloss.prove.limits import side_sign
from symloss.terms import ZERO, Atom, Term, symbol
from symloss.terms.budget import Undecided
from symloss.theory.estimate import Estimate
from symloss.theory.means import as_mean_or_expectile
from symloss.theory.quantiles import as_quantile
from symloss.theory.separation import without
from symloss.theory.slope_form import slope_form
from symloss.theory.sweep import steady_sign
from symloss.theory.targets import Cell, Targets, is_continuous

_LOGARITHM = symbol("_logarithm")
_LARGEST_SHOWN = 150  # The size of a term that is worth trying to write.
_LONGEST_EQUATION = 60


def best_prediction(targets: Targets) -> Estimate:
    """What minimises the expected loss, for any distribution under which something does."""
    for side, direction in ((-1, "lower"), (1, "higher")):
        if targets.always(partial(_end_is_best, side=side)):
            reason = f"whatever the target, no prediction does better than ever {direction} ones"
            return Estimate("none", "none", reason)
    if not targets.always(is_continuous):
        reason = "it minimises Mean(L), whose slope is not the mean slope, since L jumps"
        return Estimate("implicit", "implicit", reason)
    if targets.always(_is_linear):
        return Estimate("none", "none", "L is linear, so no prediction beats both ends")
    cells = targets.cells()
    return _on_each_domain(targets, cells) or _implicit(targets, cells)


def _end_is_best(curve: Curve, side: int) -> bool:
    piece = curve.pieces[-1 if side > 0 else 0]
    if side_sign(piece.term(1), piece.span, side) == side or not (end := piece.limit(side)):
        return False
    return end.is_infinite or lowest_sign(curve, end) >= 0


def _is_linear(curve: Curve) -> bool:
    return len(curve.pieces) == 1 and curve.pieces[0].term(2) is ZERO


def _on_each_domain(targets: Targets, cells: list[Cell]) -> Estimate | None:
    """Targets that no one prediction can meet, as 1 and -1 in log(f/y), are taken separately."""
    runs = [list(run) for _, run in groupby(cells, lambda cell: cell.answer.domain)]
    domains = [run[0].answer.domain for run in runs]
    if any(targets.y in domain.lo.symbols | domain.hi.symbols for domain in domains):
        return None
    if any(targets.region.compare(a.hi, b.lo) > 0 for a, b in pairwise(domains)):
        return None
    *others, last = (_in_closed_form(targets, run) or _between_joints(targets, run) for run in runs)
    if last and not all(other and other.value == last.value for other in others):
        y = targets.y.name
        raise Undecided(f"it depends on the range of {y}, so assume one, such as {y} > 0")
    return last


def _in_closed_form(targets: Targets, cells: list[Cell]) -> Estimate | None:
    if (form := slope_form(targets, cells)) is None:
        return None
    if form.joint and targets.region.sign(form.joint.ratio) < 0:
        return as_quantile(form, form.joint)
    return as_mean_or_expectile(form)


def _between_joints(targets: Targets, cells: list[Cell]) -> Estimate | None:
    """Joints that stay where they are, as that of abs(f)^3 does, cut the domain into parts.

    An outer part on which every target's loss falls inwards holds no minimiser. If on each of the
    others the expected slope has the sign of f less one statistic, it has that sign throughout.
    """
    shared = set.intersection(*({joint.at for joint in cell.answer.joints} for cell in cells))
    cuts = [
        j.at for j in cells[0].answer.joints if j.at in shared and targets.y not in j.at.symbols
    ]
    if len(cuts) <= 2:
        return None

    def always_moves(direction: int, lo: Term, hi: Term) -> bool:
        def moves(curve: Curve) -> bool:
            compare = curve.region.compare
            pieces = (
                p for p in curve.pieces if compare(p.span.hi, lo) > 0 > compare(p.span.lo, hi)
            )
            return all(steady_sign(piece.term(1), piece.span) == direction for piece in pieces)

        return all(each.answer for each in targets.ask(moves))

    while len(cuts) > 2 and always_moves(-1, *cuts[:2]):
        cuts.pop(0)
    while len(cuts) > 2 and always_moves(1, *cuts[-2:]):
        cuts.pop()

    def on_part(lo: Term, hi: Term) -> Estimate | None:
        parts = [replace(c, answer=_part(c.answer, lo, hi, (cuts[0], cuts[-1]))) for c in cells]
        return _in_closed_form(targets, parts)

    *others, last = (on_part(lo, hi) for lo, hi in pairwise(cuts))
    if last is None or not others:
        return last
    agree = all(each and each.is_direct and each.value == last.value for each in [*others, last])
    return last if agree else None


def _part(curve: Curve, lo: Term, hi: Term, closed: tuple[Term, ...] = ()) -> Curve:
    """The pieces between two joints, without those joints unless they are `closed`."""
    points = [joint.at for joint in curve.joints]
    start, stop = points.index(lo), points.index(hi)
    first = curve.values[start] if lo in closed else None
    last = curve.values[stop] if hi in closed else None
    return Curve(curve.pieces[start:stop], (first, *curve.values[start + 1 : stop], last))


def _implicit(targets: Targets, cells: list[Cell]) -> Estimate:
    targets.always(_split_at_special_powers)
    f, y = targets.prediction.name, targets.y.name
    slopes = {piece.term(1) for cell in cells if not cell.is_point for piece in cell.answer.pieces}
    shown = f"L'({f} - {y})" if targets.of_residual else f"dL/d{f}"
    if len(slopes) == 1 and (slope := slopes.pop()).size < _LARGEST_SHOWN:
        shown = text(slope) if len(text(slope)) <= _LONGEST_EQUATION else shown
    is_smooth = targets.always(partial(is_continuous, order=1))
    reason = (
        f"it solves Mean({shown}) = 0" if is_smooth else f"Mean({shown}) passes through 0 there"
    )
    if any(cell.answer.values[0] or cell.answer.values[-1] for cell in cells):
        reason += ", unless it is an end of the domain"
    return Estimate("implicit", "implicit", reason)


def _split_at_special_powers(curve: Curve) -> bool:
    """Split the region where a free power is 1 or 2, since those may have a closed form."""
    for summand in (summand for piece in curve.pieces for summand in piece.formula.summands()):
        for atom in summand.all_atoms():
            if atom.head == "log" and curve.x in atom.symbols:
                power = _power_of(atom, summand, curve.x)
                if power and power.symbols:
                    curve.region.sign((power - 1) * (power - 2))
    return True


def _power_of(logarithm: Atom, summand: Term, x: Atom) -> Term | None:
    """The q in a summand c*exp(q*log(u))."""
    rate = derivative(substitute(summand, {logarithm: _LOGARITHM.term}), _LOGARITHM)
    return without(substitute(rate, {_LOGARITHM: logarithm.term}) / summand, x)
