"""`symloss list`: the catalogue."""


def command() -> None:
    """List the losses in the catalogue."""
    from symloss import catalog

    print(*catalog.builtin(), sep="\n")
