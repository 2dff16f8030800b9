"""Exact smooth expressions: their derivatives, factors, identities and enclosures."""
