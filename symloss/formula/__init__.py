"""A formula as it was written: its tree, and that tree as text, LaTeX or SymPy."""
