"""Format what was decided. Nothing here decides anything."""
