"""Whether a loss of a probability is least, in expectation, at the true probability."""

from symloss.algebra.balls import visible_sign
from symloss.algebra.calculus import substitute
from symloss.pieces import Curve, Piece
from symloss.properties.constancy import nonzero
from symloss.properties.finding import Finding
from symloss.properties.slopes import known, rises_and_falls
from symloss.properties.witness import Points, around, inside, sought
from symloss.terms import Term
from symloss.terms.budget import Undecided
from symloss.theory.scores import Scores
from symloss.theory.targets import is_continuous

_BALANCE = "p*L'(p) {} (1 - p)*L'(1 - p)"


def proper(scores: Scores) -> Finding:
    """The conditional risk C is least at p = eta, and only there, for every eta.

    C must be level at p = eta. If it always is, C' = L'(p) (eta - p)/(1 - p), so L has to fall.
    """
    curve, eta = scores.curve, scores.eta
    risk = scores.risk(eta.term, scores.region).beyond(scores.centre)
    slopes = [Piece(p.span, substitute(p.term(1), {eta: curve.x.term})) for p in risk.pieces]
    if tilted := nonzero(Curve(tuple(slopes), (None,) * len(risk.values))):
        reason = f"{_BALANCE.format('!=')} {tilted.reason}, so the risk is not level at p = eta"
        return Finding(False, reason, sought(curve, lambda: _better_report(scores, tilted)))
    for move in known(rises_and_falls(curve)):
        if move.piece is not None and move.stretch.sign != -1:
            span = curve.domain.part(move.stretch.lo, move.stretch.hi)
            reason = f"L does not fall {move.where(curve)}, so other reports do as well as p = eta"
            return Finding(False, reason, sought(curve, lambda: inside(span)[1:]))  # noqa: B023
    if not is_continuous(curve):
        raise Undecided("L jumps, so its slope does not tell where the risk is least")
    return Finding(True, f"{_BALANCE.format('=')}, and L falls throughout")


def _better_report(scores: Scores, tilted: Finding) -> Points | None:
    """A probability eta, and a p with less risk than p = eta has."""
    for eta in (point for point in tilted.witness if isinstance(point, Term)):
        risk = scores.risk(eta, scores.region)
        for p in (point for cluster in around(eta, risk.domain) for point in cluster):
            honest, other = risk.value(eta), risk.value(p)
            if honest and other and visible_sign(honest - other, most_bits=256) > 0:
                return eta, p
    return None
