"""Turning a loss into expressions that are accurate over the whole range of the floats."""

from functools import lru_cache

from symloss.algebra.budget import LOCK, forget
from symloss.export.program import Accuracy, Partial, Result
from symloss.export.stabilise import one_input
from symloss.export.stabilise.compiler import Compiler
from symloss.export.stabilise.one_input import curves, defaults
from symloss.model import Loss

__all__ = ["curves", "defaults", "stabilise"]


@lru_cache(64)
def stabilise(loss: Loss, partials: tuple[Partial, ...]) -> tuple[dict[Partial, Result], Accuracy]:
    """The derivatives of an entrywise loss, in any of its inputs, and their accuracy."""
    ops = {node.op for node in loss.formula.walk()}
    is_new = any(
        "gamma" in op or op in ("i0", "i1", "stop_gradient") or "bessel" in op for op in ops
    )
    is_plain = not loss.data or (loss.variables[0].name, loss.data) == ("f", ("y",))
    if loss.arguments and loss.free_parameters:  # Cases on a function's arguments multiply.
        is_plain = False
    if not loss.is_multivariate and not is_new and is_plain:
        return one_input.stabilise(loss, partials)
    with LOCK:
        forget()
        compiler = Compiler(loss, partials)
        return compiler.results(), compiler.accuracy()
