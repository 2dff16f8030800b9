"""Facts of a term that hold at every size, from those of its parts. A rule that fails proves nothing."""
