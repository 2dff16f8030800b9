"""The `symloss` program."""

import sys


def main() -> None:
    try:
        from symloss import cli

        cli.main()
    except KeyboardInterrupt:  # Typer handles Ctrl-C, but only once it has been imported.
        sys.exit(130)


if __name__ == "__main__":
    main()
