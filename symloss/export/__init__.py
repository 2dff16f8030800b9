"""Accurate and fast code for a loss: stabilise it into one program, then print that."""

from symloss.export.function import AccuracyWarning, LossFunction
from symloss.export.generation import BACKENDS, TARGETS, lambdify, source

__all__ = ["BACKENDS", "TARGETS", "AccuracyWarning", "LossFunction", "lambdify", "source"]
