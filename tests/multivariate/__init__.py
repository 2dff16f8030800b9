"""A package, so that its helpers are found before the benchmark of the same name."""
