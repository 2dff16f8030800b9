"""The module by which pickles of release 0.1.0 name the proximal operator."""

from symloss.transforms.proximal import ProximalOperator

__all__ = ["ProximalOperator"]
