"""The front door: a name, a formula or a file becomes a `Loss`."""

from __future__ import annotations

from symloss.model import Loss
from symloss.parse import parse_formula
from symloss.parse.roles import new_loss, refined


def loss(source, /, *, var=None, domain=None, assume=(), **values):
    assume = [assume] if isinstance(assume, str) else assume
    if isinstance(source, Loss):
        return refined(source, var, domain, assume, values)
    return new_loss(parse_formula(source), var, domain, assume, values)
