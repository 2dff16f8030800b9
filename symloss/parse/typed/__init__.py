"""Typed formulas: a parser by recursive descent, over the tokens of `parse.tokens`."""
