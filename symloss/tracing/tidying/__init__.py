"""From a trace to the formula that a person would write.

Constants are folded, masks become cases, a sum against a one-hot becomes a subscript, and the
shifts that keep exponentials from overflowing are undone. Every rule is an identity in the reals.
"""

# Importing a module registers its rules.
from symloss.tracing.tidying import conditions, reductions, scalars  # noqa: F401
from symloss.tracing.tidying.rewriting import cases, conjuncts, make, replaced, simplified, tidy

__all__ = ["cases", "conjuncts", "make", "replaced", "simplified", "tidy"]
