"""The array libraries whose code can be traced. Each is imported only when it is met."""

from __future__ import annotations

from importlib import import_module

from symloss.tracing.libraries.library import Library

LIBRARIES = ("torch", "jax", "numpy")


def library_named(name: str) -> Library:
    library: Library = import_module(f"{__name__}.for_{name}").LIBRARY
    return library


def library_of(value: object) -> str | None:
    """The name of the library that a value is an array of, if any."""
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if not hasattr(value, "shape"):
        return None
    return "jax" if "jaxlib" in packages else next((n for n in LIBRARIES if n in packages), None)
