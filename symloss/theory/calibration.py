"""Whether minimising a loss puts the score on the side of the likelier class."""

from functools import partial

from symloss.algebra.display import text
from symloss.pieces import Piece
from symloss.properties.bounds import highest, lowest_sign, unbounded
from symloss.properties.convexity import convex
from symloss.properties.finding import Finding
from symloss.prove.region import Region, first_conclusive
from symloss.prove.zeros import zeros
from symloss.terms import ONE, ZERO, Term
from symloss.terms.budget import Undecided
from symloss.theory.least_risk import least_risks
from symloss.theory.scores import Scores
from symloss.theory.sweep import sweep
from symloss.theory.targets import is_continuous


def calibrated(scores: Scores) -> Finding:
    """For each class probability but 1/2, scores of the wrong class cannot near the least risk.

    This is the definition of Bartlett, Jordan and McAuliffe (2006), in which the centre is wrong.
    """
    rules = (_by_convexity, _by_best_score, _by_wrong_side, _by_limits, _by_definition)
    return first_conclusive(partial(rule, scores) for rule in rules)


def _slopes_at_centre(scores: Scores) -> list[Term | None]:
    place = scores.curve.locate(scores.centre)
    assert place
    return [place.at(scores.centre, 1)] * 2 if isinstance(place, Piece) else place.limits(1)


def _by_convexity(scores: Scores) -> Finding | None:
    (left, right), centre = _slopes_at_centre(scores), text(scores.centre)
    if not convex(scores.curve).value or not left or not right:
        return None
    if scores.region.compare(left, right):
        return Finding(False, f"L is convex, but has a kink at {centre}")
    reason, falls = f"L is convex, and L'({centre}) = {text(left)}", scores.region.sign(left) < 0
    return Finding(falls, f"{reason} < 0" if falls else reason)


def _by_best_score(scores: Scores) -> Finding | None:
    """A refutation at eta = 1, where the risk is L itself."""
    wrong_side, (x, _, centre) = scores.wrong_side, scores.names
    lows = [] if unbounded(wrong_side, 0, (-1,)) else highest(wrong_side, 0, (-1,))
    if not lows or any(lowest_sign(scores.curve, -low.value) >= 0 for low in lows):
        return Finding(False, f"no {x} > {centre} does better than the best {x} <= {centre}")
    return None


def _by_wrong_side(scores: Scores) -> Finding | None:
    """A score does better than its opposite, and some right score does better than the centre."""
    curve, region, (left, right) = scores.curve, scores.region, _slopes_at_centre(scores)
    if not is_continuous(curve) or unbounded(curve, 0, (-1,)):
        return None
    if not left or not right or left.is_infinite:
        return None
    if region.compare(right, ZERO) >= 0 or region.compare(right, left) > 0:
        return None
    # The most extreme score must lose to its opposite too, or else to the centre.
    gap = scores.wrong_side.minus(scores.right_side, ONE)
    ends = curve.pieces[0].limit(-1), curve.pieces[-1].limit(1)
    middle = curve.value(scores.centre)
    beaten = all(end and middle and region.order(end, middle) == 1 for end in ends)
    values = gap.values[1:-1] if beaten else (*gap.values[1:-1], gap.pieces[-1].limit(1))
    if not all(value and region.compare(value, ZERO) > 0 for value in values):
        return None
    if any([s.sign for s in p.chart(0)] != [1] or zeros(p.formula, p.span) for p in gap.pieces):
        return None
    (x, opposite, centre), lowest = scores.names, text(curve.domain.lo)
    return Finding(
        True,
        f"L({opposite}) > L({x}) for {x} > {centre}, L falls at {centre}, "
        f"and {x} -> {lowest} is never best",
    )


def _by_limits(scores: Scores) -> Finding | None:
    """The risk is a mix of L and of L plus its mirror image, and one end is best for both."""
    worst, best = scores.curve.pieces[0].limit(-1), scores.curve.pieces[-1].limit(1)
    if not worst or not best or worst.is_infinite or best.is_infinite:
        return None
    both = scores.wrong_side.minus(scores.right_side, -ONE)
    if lowest_sign(both, worst + best) < 0 or lowest_sign(scores.wrong_side, best) <= 0:
        return None
    x, opposite, centre = scores.names
    return Finding(
        True,
        f"L({x}) + L({opposite}) is least in the limit, where L is below all L({x} <= {centre})",
    )


def _by_definition(scores: Scores) -> Finding:
    """Compare the least risks for 1/2 < eta < 1. `_by_best_score` compares them for eta = 1."""

    def is_penalised(region: Region) -> bool:
        if (risks := least_risks(scores, region)) is None:
            raise Undecided("the least risk has no closed form")
        return region.compare(*risks) < 0

    for branch in sweep(scores.likely, is_penalised):
        if not branch.answer:
            eta, lo, hi = scores.eta.name, text(branch.lo), text(branch.hi)
            where = f"{eta} = {lo}" if branch.is_point else f"{lo} < {eta} < {hi}"
            return Finding(False, f"scores of the wrong class reach the least risk for {where}")
    return _by_best_score(scores) or Finding(True, "scores of the wrong class always add risk")
