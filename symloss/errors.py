"""The one error that bad input raises."""


class LossError(ValueError):
    """Input that symloss cannot use. The message names the cause and the place."""
