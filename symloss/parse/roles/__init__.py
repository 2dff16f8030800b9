"""From a formula to a `Loss`: which names are variables, data and parameters, and their ranges."""

from __future__ import annotations

from collections.abc import Collection

from symloss.model import Loss
from symloss.parse.calls import Parsed
from symloss.parse.roles.assembly import assembled
from symloss.parse.roles.guessing import could_be_variable, guess_roles, without_sample_indices
from symloss.parse.roles.refining import assumed_names, given_names, refined
from symloss.parse.samples import with_usual_names

__all__ = ["assumed_names", "could_be_variable", "given_names", "new_loss", "refined"]


def new_loss(
    parsed: Parsed,
    var: str | None,
    declared: Collection[str],
    valued: Collection[str] = (),
    kept: Collection[str] = (),
) -> Loss:
    """The loss that a formula stands for. `declared` names are `valued` or have an assumption.

    Neither they nor the `kept` names are changed to the usual f and y.
    """
    valued = {*valued, *parsed.values}
    if var is None:
        parsed = without_sample_indices(parsed, declared)
    roles = guess_roles(parsed, var, {*declared, *valued}, valued)
    if parsed.signature:
        from symloss.parse.roles.code import loss_of_code  # Plain formulas start without it.

        loss = loss_of_code(parsed, roles, valued)
    else:
        loss = assembled(parsed, roles, valued)
    keeps_names = var is not None or loss.is_multivariate
    return loss if keeps_names else with_usual_names(loss, {*declared, *kept})
