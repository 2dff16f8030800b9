"""The exact facts of each mathematical function, in a file for each family.

The parser, the printers and the prover know a special function only by its `Function`. What export
needs of it is in `symloss.export.functions`, under the same file name.
"""

# Importing a family defines its functions.
from symloss.functions import (  # noqa: F401
    bessel,
    error_function,
    exponential,
    gamma,
    hyperbolic,
    trigonometric,
)
from symloss.functions.definition import (
    FUNCTIONS,
    REALS,
    Function,
    call,
    indexed,
    offset_reflection,
)

# Each quotient's numerator, where None is 1, and its denominator.
QUOTIENTS = {name: f.quotient for name, f in FUNCTIONS.items() if f.quotient}

__all__ = ["FUNCTIONS", "QUOTIENTS", "REALS", "Function", "call", "indexed", "offset_reflection"]
