"""Sharing a compiled loop among Numba's threads, where that is safe."""

import functools
import multiprocessing
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numba

_LARGE = 1 << 15  # Elements from which alignment and threads pay.
_FORKED_WITHOUT_EXEC = 0x40  # Among the flags of a process on Linux.
# Numba's threads may serve only one caller at a time, so all generated modules share one lock.
_TURN = vars(numba).setdefault("_symloss_turn", threading.Lock())


@functools.cache
def _may_use_threads(process: int) -> bool:
    """A worker has others beside it, and on Linux OpenMP's threads do not survive a fork."""
    if multiprocessing.parent_process():
        return False
    try:
        status = Path("/proc/self/stat").read_bytes()
    except OSError:
        return True
    return not int(status.rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC


def _shared_out(loops: Any, size: int, operands: Sequence[Any], most: int | None = None) -> None:
    """Run one of a kernel's `_loops`: on several threads if it is long, but on `most` at most."""
    loop, threaded = loops
    threads = min(2 * size // _LARGE, numba.config.NUMBA_NUM_THREADS, most or size)
    if threads < 2 or not _may_use_threads(os.getpid()) or not _TURN.acquire(blocking=False):
        loop(size, *operands)
        return
    try:
        threaded(size, (size // (64 * threads) + 1) * 64, *operands)
    finally:
        _TURN.release()
