"""Support that is copied into modules for losses of arrays, beside that of `export.runtime`.

`batches` and `operations` serve every library. Each `on_` module defines the same few names for its
own, and the shared modules import them from NumPy's.
"""
