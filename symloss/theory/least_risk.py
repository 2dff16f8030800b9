"""Where the conditional risk is least, for one class probability or for a region of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from symloss.algebra.calculus import in_kernels
from symloss.algebra.display import has_closed_form
from symloss.pieces import Curve, Piece
from symloss.properties.slopes import known, rises_and_falls
from symloss.prove.limits import side_sign
from symloss.prove.region import Region
from symloss.prove.solve import solve
from symloss.terms import Atom, Term
from symloss.terms.budget import Undecided
from symloss.theory.scores import Scores
from symloss.theory.separation import factors_with
from symloss.theory.targets import is_continuous


class Valley(NamedTuple):
    """The scores from lo to hi, around which a curve is no lower, and its infimum there."""

    lo: Term
    hi: Term
    depth: Term


def best_scores(scores: Scores, region: Region) -> list[Valley] | None:
    """The valleys that hold the risk's infimum. None if only an equation says where one is."""
    eta = _eta_in(scores, region)
    return region.remember(
        (best_scores, scores, region), lambda: _deepest(scores.risk(eta, region), scores.eta)
    )


def least_risks(scores: Scores, region: Region) -> tuple[Term, Term] | None:
    """The infimum over all scores, and over the wrong class's. None without a closed form."""
    eta = _eta_in(scores, region)
    if not (best := best_scores(scores, region)):
        return None
    wrong = _deepest(scores.risk(1 - eta, region).beyond(scores.centre), scores.eta)
    return (best[0].depth, wrong[0].depth) if wrong else None


def minimiser(scores: Scores, valleys: list[Valley], region: Region) -> Term:
    """A score with the least risk, from the last valley that has one, and near the centre."""
    for lo, hi, depth in reversed(valleys):
        if lo is hi or region.compare(lo, scores.centre) >= 0:
            nearest = lo
        else:
            nearest = hi if region.compare(hi, scores.centre) < 0 else scores.centre
        if is_continuous(scores.curve):
            return nearest
        # At a jump the valley may lack its edge, as that of the 0-1 loss lacks z = 0.
        risk = scores.risk(_eta_in(scores, region), region)
        value = risk.value(nearest)
        if value is None or region.compare(value, depth) == 0:
            return nearest
        if lo is not hi:
            return _inner_point(lo, hi)
    raise Undecided("the least risk is only approached, at a jump")


def _inner_point(lo: Term, hi: Term) -> Term:
    if lo.is_infinite:
        return hi - 1
    return lo + 1 if hi.is_infinite else (lo + hi) / 2


def _eta_in(scores: Scores, region: Region) -> Term:
    return region.fixed.get(scores.eta, scores.eta.term)


def _deepest(risk: Curve, eta: Atom) -> list[Valley] | None:
    if _is_unsolvable(risk, eta):
        return None
    found = list(_valleys(risk))
    if not all(has_closed_form(v.lo) and has_closed_form(v.hi) for v in found):
        return None
    least = risk.region.sorted(valley.depth for valley in found)[0]
    return [valley for valley in found if risk.region.compare(valley.depth, least) == 0]


def _is_unsolvable(risk: Curve, eta: Atom) -> bool:
    """Whether the risk is least where its slope vanishes, and that equation has no closed form."""
    piece, *others = risk.pieces
    slope, span = in_kernels(piece.term(1)), piece.span
    if others or solve(factors_with(slope, eta), span) is not None:
        return False
    return all(side_sign(slope, span, side) == side for side in (-1, 1))


def _valleys(curve: Curve) -> Iterator[Valley]:
    start: Term | None = curve.domain.lo
    for stretch in (move.stretch for move in known(rises_and_falls(curve))):
        if stretch.sign == -1:
            start = stretch.hi
        elif stretch.sign == 1 and start:
            yield _valley(curve, start, stretch.lo)
            start = None
    if start:
        yield _valley(curve, start, curve.domain.hi)


def _valley(curve: Curve, lo: Term, hi: Term) -> Valley:
    """The curve is constant from lo to hi, and may jump at either."""
    if joint := next((joint for joint in curve.joints if joint.at is lo), None):
        depths = [joint.value, *joint.limits()] if joint.value else joint.limits()
        if joint.right and lo is not hi:
            depths = [joint.right.limit(-1)]
    else:
        place = curve.locate(lo) if len(curve.pieces) > 1 else curve.pieces[0]
        depths = [place.at(lo) if isinstance(place, Piece) else None]
    if None in depths:
        raise Undecided("the risk has no limit at the bottom of a valley")
    return Valley(lo, hi, curve.region.sorted(filter(None, depths))[0])
