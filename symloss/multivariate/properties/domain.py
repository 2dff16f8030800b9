"""No function is convex, or quasiconvex, on a domain that is not."""

from __future__ import annotations

from itertools import combinations, islice

from symloss.formula.tree import RELATIONS
from symloss.multivariate.evaluation import ball
from symloss.multivariate.indexed import name_of
from symloss.multivariate.proof_context import ProofContext, once_per_context
from symloss.multivariate.properties.search import sampled
from symloss.multivariate.rules.curvature import Goal, curved
from symloss.multivariate.rules.steps import depends_on
from symloss.properties.finding import Finding
from symloss.terms import Atom
from symloss.terms.budget import Undecided

_MOST_POINTS = 16


@once_per_context
def gap_in_domain(context: ProofContext, names: tuple[str, ...] | None) -> Finding | None:
    """None if it is proved convex in these variables. Otherwise a chord that leaves it."""
    moving, names = context.moving(names), names or context.problem.variables

    def is_convex(rule: Atom) -> bool:
        if rule.head not in RELATIONS or rule.head == "!=":
            return False
        gap, sides = rule.args[0] - rule.args[1], {"<": [1], ">": [-1], "=": [1, -1]}[rule.head[0]]
        return all(curved(context, gap, Goal(moving, side)) is not None for side in sides)

    rules = (atom for rule in context.problem.constraints for atom in rule.atoms())
    if all(is_convex(rule) for rule in rules if depends_on(rule.term, moving)):
        return None
    for instance in sampled(context):
        for one, donor in combinations(islice(instance.points(context.values), _MOST_POINTS), 2):
            other = {x: (donor if name_of(x) in names else one)[x] for x in one}
            middle = {x: (one[x] + other[x]) / 2 for x in one}
            fails = any(ball(rule, middle, context.values) == 0 for rule in instance.constraints)
            if fails and instance.allows(other, context.values):
                first, _, last = witness = tuple(map(instance.describe, (one, middle, other)))
                how = f"it holds {first} and {last}, but not their midpoint"
                return Finding(False, f"the domain is not convex: {how}", witness)
    raise Undecided("the formula has the property, but its domain was not shown to be convex")
