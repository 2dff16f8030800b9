"""Worker processes under watch, so that a formula that hangs or crashes costs only its row.

The task that an executor runs only waits on a child process, which it can kill and replace. So
threads, process pools and clusters are all protected alike. A pool built on `multiprocessing`, such
as Pebble's, would need a main guard in every script, and could not start in a Dask worker.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

from symloss.batch.rows import Item, Job, Row

_ROWS_PER_PROCESS = 500  # Then a fresh process takes over, which bounds what caches can hold.
_SECONDS_TO_START = 120


class Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "symloss.batch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
        )
        self.rows = 0
        self._started = False
        self._replies: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, job: Job, items: Sequence[Item]) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It has died, which `receive` will report.
            self._process.stdin.write(b"".join(pickle.dumps((job, item)) for item in items))
            self._process.stdin.flush()

    def receive(self, timeout: float) -> Row:
        """The next row. Raises `Empty` if it is late, and `EOFError` if the process has died."""
        if not self._started:
            if self._replies.get(timeout=_SECONDS_TO_START) != "ready":
                raise ChildProcessError("A worker process could not start.")
            self._started = True
        reply: Row | Exception = self._replies.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        if isinstance(reply, Exception):
            raise reply
        self.rows += 1
        return reply

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(pipe))
        self._replies.put(EOFError())


class WorkerPool:
    """A worker for each thread that is in `run`, started when it is first needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._all: set[Worker] = set()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _resident_pool, ()

    def run(self, job: Job, items: Sequence[Item], timeout: float) -> list[Row]:
        """A row for each item, or for the first ones if the pool is closed meanwhile."""
        rows: list[Row] = []
        suspect = -1  # A worker may be killed from outside, so an item gets a second chance.
        while len(rows) < len(items) and (worker := self._acquire()):
            try:
                worker.send(job, items[len(rows) :])
                while len(rows) < len(items):
                    rows.append(worker.receive(timeout))
            except Empty:
                late = f"It was stopped at the time limit of {timeout:g} s."
                rows.append(items[len(rows)].failed(late))
            except (EOFError, ChildProcessError) as error:
                if suspect == len(rows) and not self._closed:
                    if isinstance(error, ChildProcessError):
                        raise
                    rows.append(items[suspect].failed("It crashed the process that analysed it."))
                else:
                    suspect = len(rows)
            else:
                if worker.rows < _ROWS_PER_PROCESS:
                    self._idle.append(worker)
                    worker = None
            finally:
                if worker:
                    self._retire(worker)
        return rows

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._all.copy():
            self._retire(worker)

    def _acquire(self) -> Worker | None:
        with self._lock:
            if self._closed:
                return None
            worker = self._idle.pop() if self._idle else Worker()
            self._all.add(worker)
            return worker

    def _retire(self, worker: Worker) -> None:
        worker.kill()
        self._all.discard(worker)


def _resident_pool() -> WorkerPool:
    """What a pool becomes in another process. Its workers end when that process does."""
    return _pool_of(os.getpid())


@cache
def _pool_of(_process: int) -> WorkerPool:
    return WorkerPool()
