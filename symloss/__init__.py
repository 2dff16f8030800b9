"""Derive, prove, compare and export loss functions from their formulas."""
