"""Values and assumptions given once for many losses. Each loss takes those that speak of it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from symloss import reading
from symloss.errors import LossError
from symloss.model import Loss
from symloss.parse import parse_value
from symloss.parse.logit import check_form, takes_probability
from symloss.parse.messages import quoted, within
from symloss.parse.roles import assumed_names, given_names


class Settings:
    """Takes the keyword arguments of `symloss.loss`."""

    def __init__(
        self,
        /,
        var: str | None = None,
        domain: str | None = None,
        assume: Any = (),
        form: str | None = None,
        **values: Any,
    ) -> None:
        check_form(form)
        self._form = form
        self._variable = {"var": var, "domain": domain}
        conditions = assume if isinstance(assume, list | tuple) else [assume]
        self._assumptions = [(c, set(assumed_names([c]))) for c in conditions if c is not None]
        self._values: dict[str, Any] = {}
        for name, value in values.items():
            with within(f"In the value of {quoted(name)}"):
                self._values[name] = parse_value(value)

    def read(self, source: object) -> Loss:
        loss = self._in_own_variable(source)
        return (
            reading.loss(loss, form=self._form) if self._form and takes_probability(loss) else loss
        )

    def _in_own_variable(self, source: object) -> Loss:
        names = self._parameters(source) if self._values or self._assumptions else set()
        values = {k: v for k, v in self._values.items() if given_names([k]) & names}
        assume = [condition for condition, needed in self._assumptions if needed <= names]
        if isinstance(source, Loss) and not (values or assume or any(self._variable.values())):
            return source
        return reading.loss(source, assume=assume, **self._variable, **values)

    def read_all(self, sources: Iterable[object]) -> list[Loss]:
        losses = [self.read(source) for source in sources]
        self.check_used({p.name for loss in losses for p in loss.parameters})
        return losses

    def check_used(self, parameters: Collection[str]) -> None:
        """Refuse a name that is a parameter of none of the losses, since it must be a slip."""
        assumed = sorted(name for _, names in self._assumptions for name in names)
        for name in (*self._values, *assumed):
            if given_names([name]).isdisjoint(parameters):
                raise LossError(f"None of these losses has a parameter {quoted(name)}.")

    def _parameters(self, source: object) -> set[str]:
        try:
            return {p.name for p in reading.loss(source, **self._variable).parameters}
        except LossError:  # It may be a loss only once its parameters are settled.
            return given_names(re.findall(r"\w+", str(source)))
