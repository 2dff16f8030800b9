"""What a loss makes a model predict. Each answer is derived from the formula, and proved."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from symloss.algebra.display import tidy, to_node
from symloss.formula.tree import Node
from symloss.model import Loss
from symloss.pieces import family
from symloss.properties.cases import settled, verdict, writable
from symloss.properties.finding import Finding, listed
from symloss.terms import Term
from symloss.terms.budget import Undecided
from symloss.theory import links, risk
from symloss.theory.calibration import calibrated
from symloss.theory.estimate import Kind
from symloss.theory.exp_concavity import exp_concavity
from symloss.theory.properness import proper
from symloss.theory.regression import best_prediction
from symloss.theory.scores import Scores, score_name
from symloss.theory.targets import Targets, explore_targets, is_of_residual, target_name
from symloss.theory.words import in_words
from symloss.verdict import Verdict

T = TypeVar("T")
_SCORES = {"z": "the margin z, on the whole line", "p": "the probability p, from 0 to 1"}


class Question(NamedTuple):
    """A property that not every loss has. `decide` says so where it does not apply."""

    decide: Callable[[Loss], Verdict]
    title: str


class Estimand(NamedTuple):
    """What a regression loss estimates, for code that trains with it. What is unknown is None."""

    kind: Kind | None
    level: Node | None  # Of a quantile or an expectile.
    weight: Node | None  # Of each target, up to a constant.
    link: Node | None  # The best prediction for a known target, in the target.
    inverse_link: Node | None  # The target for which a prediction is best, in the prediction.


def estimates(loss: Loss) -> Verdict:
    """The prediction with the least expected loss."""

    def decide(targets: Targets) -> Finding:
        found = best_prediction(targets)
        return Finding(found.value, found.reason)

    return _over_targets(loss, decide)


def estimates_in_words(loss: Loss) -> Verdict:
    """The same as a phrase to follow "estimates", or as a formula where that says it best."""

    def decide(targets: Targets) -> Finding:
        found = best_prediction(targets)
        return Finding(in_words(found, targets) or found.value, found.reason)

    return _over_targets(loss, decide)


def estimand(loss: Loss) -> Estimand:
    """What a loss estimates, as trees. All its parameters but the target must have values."""

    def ask(question: Callable[[Targets], T]) -> T | None:
        cells = explore_targets(loss, question)[0] if _has_target(loss) else []
        return cells[0][1] if len(cells) == 1 and not isinstance(cells[0][1], Undecided) else None

    def undone(targets: Targets) -> Term | None:
        return links.inverse_link(scale, targets.prediction) if scale else None

    def tree(term: Term | None) -> Node | None:
        return to_node(tidy(term)) if term else None

    found, scale = ask(best_prediction), ask(links.link)
    on_scale = tree(scale.formula if scale else None), tree(ask(undone))
    if found is None:
        return Estimand(None, None, None, *on_scale)
    return Estimand(found.kind, tree(found.level), tree(found.weight), *on_scale)


def _has_target(loss: Loss) -> bool:
    return is_of_residual(loss) or target_name(loss) is not None


def _over_targets(loss: Loss, decide: Callable[[Targets], Finding]) -> Verdict:
    if not _has_target(loss):
        reason = "it is a property of losses of the residual r, or of a prediction and a target y"
        return Verdict(None, reason, applicable=False)
    held = [name for name in loss.data if name != target_name(loss)]
    remark = f", with {listed(held)} held fixed" if held else ""

    def finding(targets: Targets) -> Finding:
        found = decide(targets)
        return writable(found._replace(reason=found.reason + remark), targets.region)

    return settled(*explore_targets(loss, finding))


def _of_scores(
    decide: Callable[[Scores], Finding], variables: tuple[str, ...], loss: Loss
) -> Verdict:
    """A verdict on a classification loss whose variable is one of the `variables`."""
    if score_name(loss) not in variables:
        kinds = " or ".join(_SCORES[name] for name in variables)
        return Verdict(None, f"it is a property of losses of {kinds}", applicable=False)
    return verdict(family(loss), lambda curve: decide(Scores.of(curve)))


THEORY = {
    "estimates": Question(estimates, "estimates"),
    "calibrated": Question(partial(_of_scores, calibrated, ("z", "p")), "calibrated"),
    "proper": Question(partial(_of_scores, proper, ("p",)), "proper"),
    "link": Question(partial(_of_scores, risk.link, ("z", "p")), "link"),
    "bayes_risk": Question(partial(_of_scores, risk.bayes_risk, ("z", "p")), "Bayes risk"),
    "psi": Question(partial(_of_scores, risk.psi, ("z", "p")), "psi transform"),
    "exp_concavity": Question(lambda loss: verdict(family(loss), exp_concavity), "exp-concavity"),
}
