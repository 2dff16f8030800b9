"""Training with a loss in other libraries. Each is imported only when it is used."""
