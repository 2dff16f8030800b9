"""Whether a loss of class scores is least, in expectation, at the true class probabilities.

Scores from 0 to 1 are taken as those probabilities, which add up to 1. Other scores are logits.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from symloss.algebra.calculus import derivative, substitute
from symloss.formula.tree import Node
from symloss.multivariate.building import over, renamed, replaced, with_leaves
from symloss.multivariate.indexed import bound, compare, entry, is_mask
from symloss.multivariate.lines import T
from symloss.multivariate.notation import text
from symloss.multivariate.problem import lower
from symloss.multivariate.proof_context import ProofContext, undefined_as_unknown
from symloss.multivariate.properties.classes import classes
from symloss.multivariate.rules.identities import expanded
from symloss.multivariate.rules.images import image
from symloss.multivariate.rules.means import is_distribution
from symloss.multivariate.samples import Instance
from symloss.parse.sizes import scalarised
from symloss.pieces import Curve, Piece
from symloss.pieces.from_terms import curve_of
from symloss.properties.constancy import constant_value
from symloss.properties.finding import Finding
from symloss.properties.slopes import known, rises_and_falls
from symloss.prove.region import first_found
from symloss.terms import ONE, ZERO, Atom, Term, exp, log, symbol, total
from symloss.terms.budget import Undecided
from symloss.terms.interval import Interval
from symloss.theory import properness
from symloss.theory.scores import Scores
from symloss.theory.separation import without

_SHIFT = symbol("~shift")  # What is added to every logit, and changes no probability.
_POWER_SUM = symbol("~power_sum")
_PROBABILITIES = Interval(ZERO, ONE)


class _OnSimplex(NamedTuple):
    """The loss where its array holds probabilities that add up to 1."""

    term: Term
    name: str
    label: Term
    meaning: str  # What the probabilities are, in the scores.


def proper(context: ProofContext) -> Finding:
    """For all class probabilities q, the expected loss is least only where p = q."""
    loss = _on_simplex(context)
    rules = (_by_holder, _with_two_classes, _if_separable)
    if (found := first_found(partial(rule, context, loss) for rule in rules)) is None:
        raise Undecided("it is neither A(p[y]) + sum(B(p)) nor the slope of a norm of p")
    return found._replace(reason=f"{loss.meaning}{found.reason}")


def _on_simplex(context: ProofContext) -> _OnSimplex:
    name, label = classes(context.problem) or ("", "")
    atoms, span = context.term.all_atoms(), context.ranges[name]
    (own,) = entry(name, entry(label)).atoms()
    is_numbered = any(s.rational is not None for a in atoms if a.head == "entry" for s in a.args)
    if is_numbered or any(is_mask(atom) and atom.head not in ("==", "!=") for atom in atoms):
        raise Undecided("the loss does not treat the classes alike")
    is_free = not context.problem.constraints
    adds_up = len(context.problem.constraints) == 1 and is_distribution(context, own)
    if adds_up or (is_free and span.lo is ZERO and span.hi is ONE):
        return _OnSimplex(_with_total_one(context.term, name), name, entry(label), "")
    if span != Interval() or not is_free:
        raise Undecided("the scores are neither probabilities nor any real numbers")
    scale = _logit_scale(context, name)

    def as_logit(atom: Atom) -> Term | None:
        return (log(atom.term) + _SHIFT.term) / scale if atom.head == "entry" else None

    with undefined_as_unknown():
        term = _with_total_one(replaced(context.term, as_logit), name)
    if _SHIFT in term.symbols:
        term = expanded(term)
    # A penalty on the shift alone, as in the z-loss, has no say in the probabilities.
    penalty = total(part for part in term.summands() if _SHIFT in part.symbols)
    if context.varying(penalty) not in ([], [_SHIFT]):
        raise Undecided("the scores matter beyond their softmax, so their link is not known")
    if penalty is not ZERO:
        least, is_taken = image(context, replaced(penalty, {_SHIFT: T.term}.get), Interval(), -1)
        if least.is_infinite or not is_taken:
            raise Undecided("shifting all the scores lowers the loss for ever")
    logits = text(scale * symbol(name).term)
    return _OnSimplex(term - penalty, name, entry(label), f"with p = softmax({logits}), ")


def _logit_scale(context: ProofContext, name: str) -> Term:
    """The k of the softmax(k*f) that the loss normalises by, or else 1.

    It is read from the innermost sums as written, since a normaliser may cancel in the term.
    """

    def scales(node: Node) -> list[Term]:
        inner = [scale for operand in node.args for scale in scales(operand)]
        if inner or node.op != "over":
            return inner
        atoms = replaced(lower(node), context.parameters.fixed.get).all_atoms()
        normalisers = (atom for atom in atoms if atom.head == "logsumexp" and atom.args[1] is ONE)
        return [scale for scale in map(slope, normalisers) if scale]

    def slope(normaliser: Atom) -> Term | None:
        index, _, logit = normaliser.args
        (each,) = entry(name, index).atoms()
        rate = derivative(with_leaves(logit, {each: T.term}), T)
        return rate if context.is_constant(rate) and context.compare(rate, ZERO) else None

    formula, _, _ = scalarised(context.problem.loss)
    return context.region.sorted(scales(formula) or [ONE])[0]


def _with_total_one(term: Term, name: str) -> Term:
    """The term with sum(p) = 1, and with each sum that leaves a class out taken over them all."""

    def rule(atom: Atom) -> Term | None:
        if atom.head not in ("sum", "logsumexp"):
            return None
        i, mask, body = bound(atom), atom.args[1], replaced(atom.args[2], rule)
        shift = total(part for part in body.summands() if i not in part.symbols)
        summand = body if atom.head == "sum" else exp(body - shift)
        left_out = [side for a in mask.atoms() for side in a.args if side is not i.term]
        if len(left_out) > 1 or (left_out and mask is not compare("!=", i.term, left_out[0])):
            raise Undecided("a sum leaves out more than one class")
        whole = ONE if summand is entry(name, i.term) else over("sum", i, ONE, summand)
        whole -= total(renamed(summand, {i: at}) for at in left_out)
        return whole if atom.head == "sum" else shift + log(whole)

    return replaced(term, rule)


def _with_two_classes(context: ProofContext, loss: _OnSimplex) -> Finding | None:
    """A refutation, since with two classes it is a loss of one probability."""
    problem = context.problem
    two = Instance(problem, dict.fromkeys(problem.sizes, 2), dict.fromkeys(problem.labels, 0))
    with undefined_as_unknown():
        first, second = two.entries[loss.name]
        function = two.at(loss.term, {first: T.term, second: 1 - T.term})
        curve = curve_of(function, T, _PROBABILITIES, context.parameters)
    if (curve.domain.lo, curve.domain.hi) != (ZERO, ONE):
        return None
    found = properness.proper(Scores(curve, ONE / 2))
    reason = f"for two classes, {found.reason.replace(T.name, 'p')}"
    return None if found.value else found._replace(reason=reason)


def _if_separable(context: ProofContext, loss: _OnSimplex) -> Finding | None:
    """For L = A(p[y]) + sum(B(p)).

    On the simplex the expected loss is level at p = q, for all q, just if t A'(t) + B'(t) is
    constant. Its slope in p[j] is then that constant plus (q[j] - p[j]) A'(p[j]), so A has to fall.
    """
    own, of_own, of_each = entry(loss.name, loss.label).atoms()[0], ZERO, ZERO
    for part in expanded(loss.term).summands():
        match context.varying(part):
            case []:
                continue
            case [leaf] if leaf is own:
                of_own += with_leaves(part, {own: T.term})
            case [Atom(head="sum") as leaf] if context.is_constant(weight := part / leaf.term):
                each = entry(loss.name, leaf.arg).atoms()[0]
                if leaf.args[1] is not ONE or context.varying(leaf.args[2]) != [each]:
                    return None
                of_each += weight * with_leaves(leaf.args[2], {each: T.term})
            case _:
                return None

    def is_proper(curve: Curve) -> bool:
        others = curve_of(of_each, T, _PROBABILITIES, curve.region)
        a, b = curve.pieces[0], others.pieces[0]
        if {(piece.span.lo, piece.span.hi) for piece in (a, b)} != {(ZERO, ONE)}:
            raise Undecided("the loss is not smooth at every probability")
        balance = Piece(a.span, T.term * a.term(1) + b.term(1))
        if constant_value(Curve((balance,), (None, None))) is None:
            return False
        return all(move.stretch.sign == -1 for move in known(rises_and_falls(curve)))

    answer, *others = set(context.ask(of_own, _PROBABILITIES, is_proper)) or {False, True}
    if others:
        raise Undecided("it changes with the number of classes")
    condition = "t*A'(t) + B'(t) is constant and A falls"
    how = f"where {condition}" if answer else f"and three classes would need that {condition}"
    return Finding(answer, f"L = A(p[y]) + sum(B(p)), {how}")


def _by_holder(context: ProofContext, loss: _OnSimplex) -> Finding | None:
    """For L = c + k*p[y]^(a - 1)*sum(p^a)^(1/a - 1), such as the spherical score.

    Hölder's inequality, which is reversed for a < 1, is tight only at p = q.
    """
    own = entry(loss.name, loss.label).atoms()[0]
    sums = [leaf for leaf in context.varying(loss.term) if leaf is not own]
    if len(sums) != 1 or sums[0].head not in ("sum", "logsumexp"):
        return None
    index, mask, body = sums[0].args
    each, is_logarithm = entry(loss.name, index).atoms()[0], sums[0].head == "logsumexp"
    if mask is not ONE or context.varying(body) != [each]:
        return None
    summand = _with_positive_bases(exp(body) if is_logarithm else body, {each: T.term})
    a = _degree(summand, T)
    if a is None or not context.is_constant(a) or substitute(summand, {T: ONE}) is not ONE:
        return None
    whole = log(_POWER_SUM.term) if is_logarithm else _POWER_SUM.term
    term = _with_positive_bases(loss.term, {own: T.term, sums[0]: whole})
    varying = total(part for part in term.summands() if part.symbols & {T, _POWER_SUM})
    if varying is ZERO or context.compare(a, ZERO) <= 0:
        return None
    for x, wanted in ((T, a - 1), (_POWER_SUM, 1 / a - 1)):
        if (degree := _degree(varying, x)) is None or not context.are_equal(degree, wanted):
            return None
    k = substitute(varying, {T: ONE, _POWER_SUM: ONE})
    if context.compare(k * (1 - a), ZERO) <= 0:
        return None
    order = text(a)
    return Finding(True, f"L is a slope of the norm of order {order}, so Hölder's inequality holds")


def _degree(term: Term, x: Atom) -> Term | None:
    """The q of a term c*x^q."""
    return without(x.term * derivative(term, x) / term, T, _POWER_SUM)


def _with_positive_bases(term: Term, symbols: dict[Atom, Term]) -> Term:
    """With symbols for its leaves, and each power as exp(q*log(u)), which can be differentiated."""

    def rule(atom: Atom) -> Term | None:
        if atom.head != "pow":
            return None
        base, exponent = (replaced(part, rule) for part in atom.args)
        return exp(exponent * log(base))

    return replaced(with_leaves(term, symbols), rule)
