"""From a tidy trace to a `Loss`: its samples, its notation, its ranges and its arguments."""
