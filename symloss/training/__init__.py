"""The method of training with a loss, whatever the library. `symloss.integrations` adapts it.

`scores` and `preparation` turn a `Loss` into a `Criterion`: generated code, and the proved facts
that the method needs. Everything else works from that with NumPy and SciPy alone, so that an
exported objective can carry a copy.
"""
