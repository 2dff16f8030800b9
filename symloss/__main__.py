"""The `symloss` program."""

import gc
import sys


def main() -> None:
    gc.set_threshold(200_000)  # Imports make many objects, and no garbage to look for.
    try:
        from symloss import cli

        cli.main()
    except KeyboardInterrupt:  # Typer handles Ctrl-C, but only once it has been imported.
        sys.exit(130)
    finally:
        gc.freeze()  # Nor need they be searched at exit, which is a tenth of a short run.


if __name__ == "__main__":
    main()
