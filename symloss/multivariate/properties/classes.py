"""Properties of a loss of one score or one angle for each class."""

from __future__ import annotations

from symloss.algebra.factoring import factor
from symloss.formula.tree import number
from symloss.multivariate.building import replaced
from symloss.multivariate.indexed import KINKED, compare, entry, leaves
from symloss.multivariate.lines import T
from symloss.multivariate.notation import text
from symloss.multivariate.problem import Problem
from symloss.multivariate.proof_context import ProofContext, undefined_as_unknown
from symloss.multivariate.properties.search import Inapplicable, rising_step
from symloss.multivariate.rules.images import one_period
from symloss.multivariate.samples import Instance
from symloss.pieces import Curve
from symloss.properties.finding import Finding, compound
from symloss.properties.slopes import known, rises_and_falls
from symloss.terms import Atom, Term, exp, log, total
from symloss.terms.budget import Undecided, optional
from symloss.terms.interval import Interval


def classes(problem: Problem) -> tuple[str, str] | None:
    """The names of the scores and of the label, if the loss is of just those."""
    if len(problem.shapes) != 1 or len(problem.labels) != 1:
        return None
    ((name, shape),), ((label, size),) = problem.shapes.items(), problem.labels.items()
    return (name, label) if shape == (size,) and problem.sizes.get(str(size), 3) <= 2 else None


def decision_boundary(context: ProofContext) -> Finding:
    """With two classes, the first being true, L = log(1 + exp(-u)). The boundary is u = 0."""
    name, label = classes(context.problem) or ("", "")
    two = Instance(context.problem, dict.fromkeys(context.problem.sizes, 2), {label: 0})
    as_symbols = {x: entry(text(x.term)) for x in two.entries[name]}
    with optional(), undefined_as_unknown():
        odds = factor(exp(two.at(context.term, as_symbols)) - 1).term
        logistic = len(odds.terms) == 1 and all(atom.head == "exp" for atom in odds.atoms())
        if logistic and not any(atom.head in KINKED for atom in odds.all_atoms()):
            reason = f"with two classes and {label} = 0, L is log(1 + exp(-u)) for that u"
            return Finding(compound("equation", -log(odds), number(0)), reason)
    raise Inapplicable("with two classes, the loss is not the logistic loss of a difference")


def rises_until(context: ProofContext) -> Finding:
    """The angle of the true class at which L stops rising, whatever the other angles are."""
    name, label = classes(context.problem) or ("", "")
    (own,), span = entry(name, entry(label)).atoms(), context.ranges[name]
    step = rising_step(context)
    whole = step.inner if step else context.term
    part = total(summand for summand in whole.summands() if own in leaves(summand))
    others = (leaf for leaf in context.varying(whole - part) if not _leaves_out(leaf, label))
    if context.varying(part) != [own] or any(others):
        raise Undecided("the true class's angle does not enter through a term of its own")
    function = replaced(part, {own: T.term}.get)

    def first_rise(curve: Curve) -> Term:
        stretch = known(rises_and_falls(curve)[:1])[0].stretch
        return stretch.hi if stretch.sign == 1 else stretch.lo

    span = one_period(context, function, span)
    (stop,) = context.ask(function, Interval(span.lo, span.hi), first_rise)
    if stop is span.hi and span.hi is not context.ranges[name].hi:
        raise Undecided("it rises for a whole period")
    how = "throughout" if stop is span.hi else "up to there, and then does not"
    return Finding(
        stop, f"L rises with {text(part)}, which rises {how}, for every number of classes"
    )


def _leaves_out(leaf: Atom, label: str) -> bool:
    """Whether it is a reduction over the other classes, which does not read the true one."""
    if len(leaf.args) != 3 or leaf.args[1] is not compare("!=", leaf.arg, entry(label)):
        return False
    return all(
        atom.head == "symbol" or atom.args[1:] == (leaf.arg,) for atom in leaves(leaf.args[2])
    )
