"""Each function's definition, for the targets that lack it."""

from symloss.export.functions import PRIMITIVES

DEFINITIONS = {name: p.definition for name, p in PRIMITIVES.items() if p.definition}
