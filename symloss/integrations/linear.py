"""Linear models without scikit-learn."""

from symloss.training.linear import LinearFit, fit_linear

__all__ = ["LinearFit", "fit_linear"]
