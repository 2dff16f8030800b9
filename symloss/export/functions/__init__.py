"""The functions that generated code is built from, in a file for each family.

The stabiliser and the printers know a special function only by its `Primitive`. Its exact facts are
in `symloss.functions`, under the same file name.
"""

from collections.abc import Container, Iterable
from functools import cache

from symloss.export.expr import OPERATION_COSTS, Expr, named, ordered

# Importing a family defines its functions.
from symloss.export.functions import (  # noqa: F401
    bessel,
    error_function,
    exponential,
    gamma,
    hyperbolic,
    trigonometric,
)
from symloss.export.functions.primitive import PRIMITIVES, SYNONYMS, Primitive

__all__ = ["PRIMITIVES", "SYNONYMS", "Primitive", "cost", "spelled_out", "spellings"]

# Functions that share their work, on some targets, when they have one argument.
_FAMILIES = (("sinh", "cosh", "tanh"), ("sin", "cos"), ("exp", "expm1"), ("erf", "erfc"))
_RELATIVES = {op: set(family) - {op} for family in _FAMILIES for op in family}


def spellings(target: str) -> dict[str, str]:
    """The format of each function that a target has, with {0} for the argument."""
    return {name: p.spellings[target] for name, p in PRIMITIVES.items() if target in p.spellings}


def spelled_out(expr: Expr, target: str) -> Expr:
    """The expression with its definition in place of each function that the target lacks."""
    built: dict[Expr, Expr] = {}

    def visit(root: Expr) -> Expr:
        for node in ordered([root], known=built):
            new = node.with_args([built[arg] for arg in node.args])
            primitive = PRIMITIVES.get(new.op)
            if primitive and primitive.definition and target not in primitive.spellings:
                new = visit(primitive.definition(*new.args))
            built[node] = built[new] = new
        return built[root]

    return visit(expr)


@cache
def _cost_of(op: str) -> float:
    if op not in PRIMITIVES:
        return OPERATION_COSTS.get(op, 1)
    primitive = PRIMITIVES[op]
    if primitive.cost or not primitive.definition:
        return primitive.cost
    return cost([primitive.definition(named("x"))])


def cost(roots: Iterable[Expr], known: Container[Expr] = ()) -> float:
    """About how many additions it takes to compute `roots` from `known`."""
    total, done = 0.0, set()
    for node in ordered(roots, known):
        relatives = (Expr(op, node.args) for op in _RELATIVES.get(node.op, ()))
        if node.op in _RELATIVES and any(other in known or other in done for other in relatives):
            total += _cost_of(node.op) / 2
        else:
            total += len(node.value) if isinstance(node.value, tuple) else _cost_of(node.op)
        done.add(node)
    return total
