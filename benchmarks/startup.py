"""Time whole symloss processes beside one that only imports SymPy.

python benchmarks/startup.py [--repeats N]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

COMMANDS = {
    "import sympy": ["-c", "import sympy"],
    "symloss --help": ["-m", "symloss", "--help"],
    "symloss list": ["-m", "symloss", "list"],
    "symloss analyze huber": ["-m", "symloss", "analyze", "huber"],
    "symloss analyze huber --all": ["-m", "symloss", "analyze", "huber", "--all"],
    "symloss analyze FORMULA": ["-m", "symloss", "analyze", "log(1 + r^2) + abs(r)/10"],
    "symloss table": ["-m", "symloss", "table"],
}


def measure(arguments, bytecode):
    """Wall seconds, and peak memory in MB."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    command, start = [sys.executable, *arguments], time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    # The commands take turns, so other load falls on them all. The first turn compiles bytecode.
    with tempfile.TemporaryDirectory() as bytecode:
        _, *turns = (
            [measure(arguments, bytecode) for arguments in COMMANDS.values()]
            for _ in range(parser.parse_args().repeats + 1)
        )
    medians = [statistics.median(s for s, _ in runs) for runs in zip(*turns, strict=True)]
    print(f"{'':30}{'seconds':>8}{'of SymPy':>10}{'MB':>6}")
    for name, seconds, (_, megabytes) in zip(COMMANDS, medians, turns[-1], strict=True):
        print(f"{name:30}{seconds:8.2f}{seconds / medians[0]:9.2f}x{megabytes:6.0f}")


if __name__ == "__main__":
    main()
