"""The shapes of a loss's arrays, from its formula and from what its code does with them."""

from __future__ import annotations

from collections.abc import Collection

from symloss.errors import LossError
from symloss.formula.printing import to_text
from symloss.parse.calls import Parsed
from symloss.parse.messages import quoted
from symloss.parse.occurrences import labels_in
from symloss.parse.ranks import guess_ranks, levelled
from symloss.parse.roles.declarations import Roles
from symloss.parse.roles.guessing import has_arrays
from symloss.parse.samples import INFERRED_SHAPE, WHOLE_BATCH
from symloss.parse.sizes import Inferred, infer_shapes, rank_of


def inferred_shapes(parsed: Parsed, roles: Roles, numbers: Collection[str]) -> Inferred:
    formula = parsed.formula
    declared = _ranks_in_code(parsed, roles, numbers)
    inferred = infer_shapes(formula, roles.variables, declared | roles.shapes, roles.data, numbers)
    for array, allowed, _ in parsed.rank_needs:
        rank = rank_of(array, inferred) if set(array.symbols()) <= set(formula.symbols()) else 0
        if rank and rank not in allowed:
            raise LossError(
                f"{quoted(to_text(array, caret=True))} has {rank} axes, but what is done with it "
                f"can only be followed for {' or '.join(map(str, allowed))}."
            )
    if guessed := [n for n, shape in inferred.shapes.items() if shape and n not in roles.shapes]:
        listed = " and of ".join(guessed)
        inferred.notes.append(f"{INFERRED_SHAPE} {listed} is inferred. Give var to change it.")
    is_total = formula.op in ("sum", "mean") and len(formula.args) == 1
    if guessed and len(roles.variables) == 1 and is_total and not has_arrays(formula.args[0]):
        inferred.notes.append(
            f"{WHOLE_BATCH} The loss of one, {to_text(formula.args[0], caret=True)}, has further "
            "properties, and is the form to plot, compare and train with."
        )
    return inferred


def _ranks_in_code(parsed: Parsed, roles: Roles, numbers: Collection[str]) -> dict[str, int]:
    """Those that the code needs and, in a function, those that its arrays have in common."""
    names = set(parsed.formula.symbols()).difference(numbers)
    needs = [n for n in parsed.rank_needs if n.array.value in names and len(n.ranks) == 1]
    ranks = {str(need.array.value): need.ranks[0] for need in needs}
    if not parsed.signature or any(roles.shapes.values()):
        return ranks
    fixed = {str(need.array.value) for need in needs if not need.is_flattening}
    guessed = guess_ranks(parsed.formula, roles.variables, numbers, roles.data)
    return levelled(parsed.formula, guessed | ranks, {*fixed, *numbers, *labels_in(parsed.formula)})
