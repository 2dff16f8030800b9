"""The least conditional risk, the score that attains it, and the psi transform."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from symloss.algebra.budget import Undecided
from symloss.algebra.calculus import derivative, in_kernels, substitute
from symloss.algebra.display import has_closed_form, simplest
from symloss.algebra.terms import MINUS_OO, ONE, ZERO, Atom, Term
from symloss.pieces import Curve, Piece
from symloss.properties.convexity import convex
from symloss.properties.finding import Finding, Part
from symloss.properties.slopes import known, moves
from symloss.prove.chart import is_zero
from symloss.prove.limits import side_sign
from symloss.prove.region import Region, Span
from symloss.prove.solve import solve
from symloss.theory.scores import Scores
from symloss.theory.separation import factors_with
from symloss.theory.sweep import Branch, is_analytic, merged, piecewise, sweep, unused_symbol
from symloss.theory.targets import is_continuous


class Valley(NamedTuple):
    """The scores from lo to hi, around which a curve is no lower, and its infimum there."""

    lo: Term
    hi: Term
    depth: Term


def deepest(risk: Curve, eta: Atom) -> list[Valley] | None:
    """The valleys in which the infimum lies, or None if only an equation says where one is."""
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
    for stretch in (move.stretch for move in known(moves(curve))):
        if stretch.sign == -1:
            start = stretch.hi
        elif stretch.sign == 1 and start:
            yield _valley(curve, start, stretch.lo)
            start = None
    if start:
        yield _valley(curve, start, curve.domain.hi)


def _valley(curve: Curve, lo: Term, hi: Term) -> Valley:
    """The curve is level from lo to hi, and may jump at either."""
    if joint := next((joint for joint in curve.joints if joint.at is lo), None):
        depths = [joint.value, *joint.limits()] if joint.value else joint.limits()
    else:
        place = curve.locate(lo) if len(curve.pieces) > 1 else curve.pieces[0]
        depths = [place.at(lo) if isinstance(place, Piece) else None]
    if None in depths:
        raise Undecided("the risk has no limit at the bottom of a valley")
    return Valley(lo, hi, curve.region.sorted(filter(None, depths))[0])


def _for_each_eta(
    scores: Scores, answer: Callable[[Region], Term | None]
) -> list[Branch[Term]] | None:
    """A function of eta above 1/2, or None if somewhere it has no closed form."""
    branches = []
    for each in sweep(scores.likely, answer, points=False):
        if each.answer is None:
            return None
        span = scores.likely.part(each.lo, each.hi)
        plain = each.answer if each.answer.is_infinite else simplest(each.answer, span.sign)
        branches.append(Branch(each.lo, each.hi, plain))
    return merged(branches, scores.likely)


def _best(scores: Scores, region: Region) -> list[Valley] | None:
    eta = region.fixed.get(scores.eta, scores.eta.term)
    key = (_best, scores, region)
    return region.remember(key, lambda: deepest(scores.risk(eta, region), scores.eta))


def least_risks(scores: Scores, region: Region) -> tuple[Term, Term] | None:
    """Over all the scores, and over those of the wrong class. None if one has no closed form."""
    eta = region.fixed.get(scores.eta, scores.eta.term)
    if not (best := _best(scores, region)):
        return None
    wrong = deepest(scores.risk(1 - eta, region).beyond(scores.centre), scores.eta)
    return (best[0].depth, wrong[0].depth) if wrong else None


def link(scores: Scores) -> Finding:
    """The score with the least conditional risk. Of several, the nearest to the centre."""
    if not is_continuous(scores.curve):
        raise Undecided("L jumps, so there may be no best score")
    ties = []

    def best_score(region: Region) -> Term | None:
        if not (valleys := _best(scores, region)):
            return None
        lo, hi, _ = valleys[-1]
        ties.append(len(valleys) > 1 or lo is not hi)
        return lo if lo is hi else region.sorted([lo, region.sorted([hi, scores.centre])[0]])[-1]

    if (branches := _for_each_eta(scores, best_score)) is None:
        return Finding("implicit", f"it solves {_equation(scores)}")
    if any(ties):
        reason = "the risk is least there, and at other scores too"
    elif branches[-1].answer in (scores.curve.domain.lo, scores.curve.domain.hi):
        reason = "the risk falls all the way to that end of the domain"
    else:
        reason = "the risk is least there, and nowhere else"
    return Finding(_continued_link(scores, branches), reason)


def _continued_link(scores: Scores, branches: list[Branch[Term]]) -> Part:
    """The link for all eta, from that above 1/2: the other class gets the opposite score."""
    eta, centre, first = scores.eta, scores.centre, branches[0].answer
    if len(branches) == 1 and _holds_below_half(first, scores, scores.opposite):
        return first
    if any(branch.answer.is_infinite for branch in branches):
        below = [
            Branch(1 - i.hi, 1 - i.lo, scores.opposite(substitute(i.answer, {eta: 1 - eta.term})))
            for i in reversed(branches)
        ]
        return piecewise([*below, *branches], eta.term)
    greater, side = Atom("max", eta.term, 1 - eta.term).term, Atom("sign", eta.term - ONE / 2).term
    offsets = [replace(i, answer=substitute(i.answer - centre, {eta: greater})) for i in branches]
    return piecewise([replace(i, answer=centre + side * i.answer) for i in offsets], greater)


def bayes_risk(scores: Scores) -> Finding:
    """The infimum of the conditional risk."""

    def least(region: Region) -> Term | None:
        valleys = _best(scores, region)
        return valleys[0].depth if valleys else None

    if (branches := _for_each_eta(scores, least)) is None:
        return Finding("implicit", f"it is the risk at the score that solves {_equation(scores)}")
    reason, eta = "this is the infimum of the risk over all scores", scores.eta
    if len(branches) == 1 and _holds_below_half(branches[0].answer, scores, lambda same: same):
        return Finding(branches[0].answer, reason)
    lesser = Atom("min", eta.term, 1 - eta.term).term
    folded = [replace(i, answer=substitute(i.answer, {eta: 1 - lesser})) for i in branches]
    return Finding(piecewise(folded, Atom("max", eta.term, 1 - eta.term).term), reason)


def _holds_below_half(formula: Term, scores: Scores, mirror: Callable[[Term], Term]) -> bool:
    """Whether a formula for eta > 1/2 gives, at 1 - eta, the mirror image of its value at eta."""
    eta, whole = scores.eta, scores.likely.part(ZERO, ONE)
    if formula.is_infinite:
        return mirror(formula) is formula
    if not is_analytic(formula, whole):
        return False
    return is_zero(substitute(formula, {eta: 1 - eta.term}) - mirror(formula), scores.likely)


def _equation(scores: Scores) -> str:
    (score, opposite, _), eta = scores.names, scores.eta.name
    return f"{eta}*L'({score}) = (1 - {eta})*L'({opposite})"


def psi(scores: Scores) -> Finding:
    """The transform of Bartlett, Jordan and McAuliffe (2006).

    It is the convex hull of the least risk that a score of the wrong class adds, at the
    probability eta = (1 + theta)/2.
    """
    eta, theta = scores.eta, unused_symbol("theta", scores.region)
    wrong_risks = set()

    def excess(region: Region) -> Term | None:
        if (risks := least_risks(scores, region)) is None:
            return None
        wrong_risks.add(risks[1])
        return MINUS_OO if risks[0].is_infinite else risks[1] - risks[0]

    if (branches := _for_each_eta(scores, excess)) is None:
        reason = f"it needs the risk at the score that solves {_equation(scores)}"
        return Finding("implicit", reason)
    if any(branch.answer.is_infinite for branch in branches):
        return Finding("none", "the risk is not bounded below")
    # The Bayes risk is concave, so a line less it is convex.
    is_line = len(wrong_risks) == 1 and derivative(derivative(*wrong_risks, eta), eta) is ZERO
    if not is_line and not convex(_as_curve(branches, scores.likely)).value:
        raise Undecided("the excess risk of a wrong score is not convex, and its hull is not known")

    def in_theta(branch: Branch[Term]) -> Branch[Term]:
        span = Span(theta, 2 * branch.lo - 1, 2 * branch.hi - 1, scores.region)
        formula = substitute(branch.answer, {eta: (1 + theta.term) / 2})
        return Branch(span.lo, span.hi, simplest(formula, span.sign))

    reason = f"a score of the wrong class adds at least this risk at {eta.name} = "
    return Finding(
        piecewise(list(map(in_theta, branches)), theta.term), reason + f"(1 + {theta.name})/2"
    )


def _as_curve(branches: list[Branch[Term]], span: Span) -> Curve:
    """Of a function that is continuous."""
    pieces = [Piece(span.part(i.lo, i.hi), i.answer) for i in branches]
    return Curve(tuple(pieces), (None, *(piece.limit(1) for piece in pieces[:-1]), None))
