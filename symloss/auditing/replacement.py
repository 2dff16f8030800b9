"""Accurate code in place of an audited function.

It carries the formula that it was made from. An audit of it reads that, since a trace would show
its series and its cases, and would hold it only to those.
"""

from __future__ import annotations

import pprint
import textwrap
from dataclasses import astuple, replace
from typing import Any, NamedTuple

from symloss import reading
from symloss.errors import LossError
from symloss.export import source
from symloss.formula.printing import to_text
from symloss.model import Argument, Loss, Position, declaration
from symloss.parse import parse_domain
from symloss.tracing.subject import Inputs

ATTRIBUTE = "symloss"
_FOOTER = """

{name} = value

# What `symloss audit` holds it to.
vars(value)["{key}"] = (
{table}
)
"""


class Original(NamedTuple):
    name: str
    library: str
    examples: Inputs  # Small ones.
    is_objective: bool


def replacement(loss: Loss, original: Original) -> str:
    if original.is_objective:
        raise LossError(
            "For a boosting objective, use symloss.objective or symloss export --to xgboost."
        )
    shapes = {p.name: p.shape for p in loss.parameters}
    variables = ", ".join(
        declaration(v.name, v.shape) if v.shape else f"{v.name}[]" for v in loss.variables
    )
    data = ", ".join(declaration(name, shapes[name]) for name in loss.data)
    roles = [argument.stands_for for argument in loss.arguments]
    record = {
        "library": original.library,
        "formula": to_text(loss.formula.substitute(loss.values), caret=True),
        "var": f"{variables}; {data}" if data else variables,
        "domains": [str(variable.domain) for variable in loss.variables],
        "wrt": [roles.index(variable.name) for variable in loss.variables],
        "reduction": loss.reduction,
        "arguments": [
            (a.name, a.stands_for, a.layout, a.position and astuple(a.position))
            for a in loss.arguments
        ],
        "examples": {k: x.tolist() for k, x in original.examples.items()},
    }
    name = original.name.removesuffix("()")
    table = textwrap.indent(
        pprint.pformat(record, width=96, compact=True, sort_dicts=False), "    "
    )
    return source(replace(loss, name=None), original.library) + _FOOTER.format(
        name=name, key=ATTRIBUTE, table=table
    )


def record_of(function: object) -> dict[str, Any] | None:
    record = getattr(function, ATTRIBUTE, None)
    return record if isinstance(record, dict) else None


def declared_loss(record: dict[str, Any]) -> Loss:
    loss = reading.loss(record["formula"], var=record["var"])
    domains = zip(loss.variables, record["domains"], strict=True)
    return replace(
        loss,
        variables=tuple(replace(v, domain=parse_domain(text, v.name)) for v, text in domains),
        arguments=tuple(
            Argument(name, role, layout=layout, position=position and Position(*position))
            for name, role, layout, position in record["arguments"]
        ),
        reduction=record["reduction"],
    )
