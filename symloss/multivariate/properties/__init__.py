"""Each property is one function of a context. Which ones a loss has depends on its variables."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

from symloss.multivariate.problem import Problem
from symloss.multivariate.proof_context import ProofContext
from symloss.multivariate.properties import (
    classes,
    convexity,
    extremes,
    properness,
    smoothness,
    steepness,
    symmetry,
)
from symloss.multivariate.properties.search import Inapplicable
from symloss.multivariate.slices import in_cosines
from symloss.properties import CORE
from symloss.properties.finding import Finding

_MOST_SWAPS = 6


class Property(NamedTuple):
    decide: Callable[[ProofContext], Finding]
    title: str
    in_cosines: bool = False  # It is decided for the loss as a function of its angles' cosines.
    survives_shifts: bool = True  # Moving the origin changes nothing in it.


def _without_ends(_: ProofContext) -> Finding:
    raise Inapplicable("with several variables the domain has no two ends; see the rays")


def _convex_in(name: str, context: ProofContext) -> Finding:
    return convexity.convex(context, (name,), 1)


_CORE: dict[str, Callable[[ProofContext], Finding]] = {
    "convex": lambda context: convexity.convex(context, None, 1),
    "strictly_convex": convexity.strictly_convex,
    "quasiconvex": convexity.quasiconvex,
    "smoothness": smoothness.smoothness,
    "bounded": extremes.bounded,
    "supremum": partial(extremes.extreme, side=1),
    "infimum": partial(extremes.extreme, side=-1),
    "lipschitz": steepness.lipschitz,
}
COMMON = {name: Property(_CORE.get(name, _without_ends), each.title) for name, each in CORE.items()}
COMMON |= {
    "symmetric": Property(symmetry.symmetric, CORE["symmetric"].title),
    "bounded_influence": Property(steepness.bounded_influence, "bounded influence"),
    "concave": Property(lambda context: convexity.convex(context, None, -1), "concave"),
    "convex_given_assignments": Property(
        convexity.convex_given_assignments, "convex given assignments"
    ),
    "kinks": Property(smoothness.kinks, "kinks", survives_shifts=False),
    "rays": Property(extremes.rays, "limits along rays", survives_shifts=False),
    "shift_invariant": Property(symmetry.shift_invariant, "shift invariant"),
    "scale_invariant": Property(symmetry.scale_invariant, "scale invariant", survives_shifts=False),
    "rotation_invariant": Property(
        symmetry.rotation_invariant, "rotation invariant", survives_shifts=False
    ),
}


def is_by_composition(name: str) -> bool:
    """Whether a property can be proved from the formula's parts, whatever their subscripts."""
    return name in ("convex", "concave", "quasiconvex", "smoothness") or name.startswith(
        "convex_in_"
    )


def properties(problem: Problem) -> dict[str, Property]:
    found, variables = dict(COMMON), problem.variables
    if len(variables) > 1:
        for name in variables:
            alone = partial(_convex_in, name)
            found[f"convex_in_{name}"] = Property(alone, f"convex in {name} alone")
    pairs = [
        (a, b)
        for a, b in combinations(problem.shapes, 2)
        if a in variables and problem.shapes[a] == problem.shapes[b]
    ]
    for a, b in pairs[:_MOST_SWAPS]:
        swap = partial(symmetry.swap_symmetric, pair=(a, b))
        found[f"symmetric_in_{a}_{b}"] = Property(
            swap, f"symmetric in {a} and {b}", survives_shifts=False
        )
    if classes.classes(problem):
        found["decision_boundary"] = Property(classes.decision_boundary, "decision boundary")
        if in_cosines(problem.loss):
            found["rises_until"] = Property(classes.rises_until, "rises until the angle")
        else:
            found["proper"] = Property(properness.proper, "proper", survives_shifts=False)
    if in_cosines(problem.loss):
        for name in ("convex", "bounded_influence"):
            title = f"{found[name].title} in the cosines"
            found[f"{name}_in_cosines"] = Property(found[name].decide, title, True)
    return found
