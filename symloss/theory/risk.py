"""The link, the Bayes risk and the psi transform, as functions of the class probability eta.

Each is found for eta > 1/2. The rest follows by symmetry, since the classes can change places.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from symloss.algebra.calculus import derivative, rewrite, substitute
from symloss.algebra.factoring import factor
from symloss.pieces import Curve, Piece
from symloss.properties.bounds import highest
from symloss.properties.convexity import convex
from symloss.properties.finding import Finding
from symloss.prove.chart import is_zero
from symloss.prove.region import Region, Span
from symloss.terms import MINUS_OO, ONE, ZERO, Atom, Term
from symloss.terms.budget import Undecided
from symloss.theory.least_risk import best_scores, least_risks, minimiser
from symloss.theory.scores import Scores
from symloss.theory.sweep import (
    Branch,
    is_analytic,
    merged,
    piecewise,
    shortest,
    sweep,
    unused_symbol,
)

OfEta = list[Branch[Term]]


def link(scores: Scores) -> Finding:
    """A score with the least conditional risk. Of an interval of them, the least extreme."""
    eta, centre, ties = scores.eta.term, scores.centre, []

    def best_score(region: Region) -> Term | None:
        if not (valleys := best_scores(scores, region)):
            return None
        ties.append(len(valleys) > 1 or valleys[0].lo is not valleys[0].hi)
        return minimiser(scores, valleys, region)

    if (branches := _above_half(scores, best_score)) is None:
        return Finding("implicit", f"it solves {_equation(scores)}")
    last = branches[-1].answer
    if any(ties):
        reason = "the risk is least there, and at other scores too"
    elif last in (scores.curve.domain.lo, scores.curve.domain.hi):
        reason = "the risk falls all the way to that end of the domain"
    else:
        reason = "the risk is least there, and nowhere else"
    if len(branches) == 1 and scores.eta not in last.symbols and not last.is_infinite:
        return Finding(centre + (last - centre) * Atom("sign", eta - ONE / 2).term, reason)
    return Finding(piecewise(_for_all_eta(scores, branches, scores.opposite), eta), reason)


def bayes_risk(scores: Scores) -> Finding:
    """The infimum of the conditional risk."""

    def least(region: Region) -> Term | None:
        valleys = best_scores(scores, region) or best_scores(scores.without_link, region)
        return valleys[0].depth if valleys else None

    if (branches := _above_half(scores, least)) is None:
        return Finding("implicit", f"it is the risk at the score that solves {_equation(scores)}")
    reason, eta = "this is the infimum of the risk over all scores", scores.eta
    if len(branches) == 1 and _is_affine(formula := branches[0].answer, eta):
        lesser = Atom("min", eta.term, 1 - eta.term).term
        return Finding(substitute(formula, {eta: 1 - lesser}), reason)
    return Finding(piecewise(_for_all_eta(scores, branches, lambda same: same), eta.term), reason)


def psi(scores: Scores) -> Finding:
    """The transform of Bartlett, Jordan and McAuliffe (2006).

    It is the convex hull of the least risk that a score of the wrong class adds, where the right
    one has the probability eta = (1 + theta)/2.
    """
    eta, theta = scores.eta, unused_symbol("theta", scores.region)
    wrong_risks = set()

    def excess(region: Region) -> Term | None:
        risks = least_risks(scores, region) or least_risks(scores.without_link, region)
        if risks is None:
            return None
        wrong_risks.add(risks[1])
        return MINUS_OO if risks[0].is_infinite else risks[1] - risks[0]

    def in_theta(branch: Branch[Term]) -> Branch[Term]:
        span = Span(theta, 2 * branch.lo - 1, 2 * branch.hi - 1, scores.region)
        formula = substitute(branch.answer, {eta: (1 + theta.term) / 2})
        return Branch(span.lo, span.hi, shortest(formula, span))

    if (branches := _above_half(scores, excess)) is None:
        reason = f"it needs the risk at the score that solves {_equation(scores)}"
        return Finding("implicit", reason)
    if any(branch.answer.is_infinite for branch in branches):
        return Finding("none", "the risk is not bounded below")
    # The Bayes risk is concave, so a line less that risk is convex already.
    if len(wrong_risks) > 1 or not _is_affine(wrong_risks.pop(), eta):
        branches = _convex_hull(branches, scores.likely)
    where = f"{eta.name} = (1 + {theta.name})/2"
    value = piecewise(list(map(in_theta, branches)), theta.term)
    return Finding(value, f"a score of the wrong class adds at least this risk at {where}")


def _above_half(scores: Scores, answer: Callable[[Region], Term | None]) -> OfEta | None:
    """The answer for 1/2 < eta < 1, or None if somewhere it has no closed form."""
    branches = []
    for each in sweep(scores.likely, answer, points=False):
        if each.answer is None:
            return None
        span = scores.likely.part(each.lo, each.hi)
        branches.append(Branch(each.lo, each.hi, shortest(each.answer, span)))
    return merged(branches, scores.likely)


def _for_all_eta(scores: Scores, above: OfEta, mirror: Callable[[Term], Term]) -> OfEta:
    """The function whose value at 1 - eta is the mirror image of that at eta."""
    eta, first = scores.eta, above[0]

    def reflected(branch: Branch[Term]) -> Branch[Term]:
        formula = mirror(substitute(branch.answer, {eta: 1 - eta.term}))
        span = scores.likely.part(1 - branch.hi, 1 - branch.lo)
        return Branch(span.lo, span.hi, shortest(formula, span))

    def holds_below_half() -> bool:
        # A divisor such as 2*eta - 1 does not stop a formula from being continued.
        undivided = rewrite(first.answer, lambda a, e: a.term if e < 0 and e % 1 == 0 else None)
        if not is_analytic(undivided, scores.likely.part(1 - first.hi, first.hi)):
            return False
        gap = substitute(first.answer, {eta: 1 - eta.term}) - mirror(first.answer)
        return is_zero(gap, scores.likely.part(first.lo, first.hi))

    if not first.answer.is_infinite and holds_below_half():
        return [*map(reflected, above[:0:-1]), replace(first, lo=1 - first.hi), *above[1:]]
    return merged([*map(reflected, above[::-1]), *above], scores.likely)


def _convex_hull(branches: OfEta, span: Span) -> OfEta:
    """The lower hull of a continuous function: the lowest chords, until the rest is convex."""
    pieces = [Piece(span.part(branch.lo, branch.hi), branch.answer) for branch in branches]
    curve = Curve(tuple(pieces), (None, *(piece.limit(1) for piece in pieces[:-1]), None))
    if convex(curve).value:
        return branches
    start, height = pieces[0].span.lo, pieces[0].limit(-1)
    assert height
    run = span.x.term - start
    slopes = [Piece(p.span, factor((p.formula - height) / run).term) for p in pieces]
    joints = (piece.limit(1) for piece in slopes[:-1])
    lowest = highest(Curve(tuple(slopes), (None, *joints, None)), 0, (-1,))
    stop = span.region.sorted(peak.hi for peak in lowest)[-1]
    if stop is start or len({peak.value for peak in lowest}) > 1:
        raise Undecided("the risk that a wrong score adds is not convex, and its hull is not known")
    chord = Branch(start, stop, height - lowest[0].value * run)
    if stop is span.hi:
        return [chord]
    rest = [Branch(p.span.lo, p.span.hi, p.formula) for p in curve.beyond(stop).pieces]
    return [chord, *_convex_hull(rest, span)]


def _is_affine(formula: Term, eta: Atom) -> bool:
    return derivative(derivative(formula, eta), eta) is ZERO


def _equation(scores: Scores) -> str:
    (score, opposite, _), eta = scores.names, scores.eta.name
    return f"{eta}*L'({score}) = (1 - {eta})*L'({opposite})"
