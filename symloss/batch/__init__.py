"""Analyse many losses: read them, filter them, and share the work among processes."""
