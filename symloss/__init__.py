"""Derive, prove, compare and export loss functions from their formulas.

>>> import symloss
>>> symloss.analyze("huber").lipschitz.value
'delta'
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, for a fast start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
