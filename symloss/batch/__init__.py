"""Analyse many losses, on all cores."""
