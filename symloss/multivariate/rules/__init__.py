"""Facts of a term at every size, from those of its parts. A rule that fails proves nothing."""
