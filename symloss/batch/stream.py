"""Rows in the order of their items, with only a bounded number of them in hand at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from time import monotonic

from symloss.batch.pool import WorkerPool
from symloss.batch.rows import Item, Job, Row

_LARGEST_CHUNK = 32
_CHUNKS_AHEAD = 32  # For each worker: enough to keep it busy while another has a slow formula.
_CHUNK_SECONDS = 0.05  # Seconds to spend filling a chunk from a slow source.


def stream(
    job: Job, items: Iterable[Item], executor: Executor | None, jobs: int, timeout: float
) -> Generator[Row, None, None]:
    workers, submitter = WorkerPool(), executor or ThreadPoolExecutor(jobs)
    pending: deque[Future[list[Row]]] = deque()
    try:
        for chunk in _chunks(items, jobs):
            pending.append(submitter.submit(workers.run, job, chunk, timeout))
            while pending and (pending[0].done() or len(pending) > _CHUNKS_AHEAD * jobs):
                yield from _oldest(pending)
        while pending:
            yield from _oldest(pending)
    except KeyboardInterrupt:
        workers.close()
        started = [future for future in pending if not future.cancel()]
        done = wait(started, timeout=1).done
        for future in started:
            if future in done and not future.exception():
                yield from future.result()
        raise
    finally:
        for future in pending:
            future.cancel()
        workers.close()
        if executor is None:
            submitter.shutdown()


def _oldest(pending: deque[Future[list[Row]]]) -> list[Row]:
    rows = pending[0].result()  # It stays in the queue while Ctrl-C may come.
    pending.popleft()
    return rows


def _chunks(items: Iterable[Item], jobs: int) -> Iterator[list[Item]]:
    """Chunks start small, so that a short input is shared out too and the first rows come soon."""
    chunk: list[Item] = []
    deadline = monotonic() + _CHUNK_SECONDS
    for count, item in enumerate(items):
        chunk.append(item)
        if len(chunk) >= min(_LARGEST_CHUNK, count // (8 * jobs)) or monotonic() > deadline:
            yield chunk
            chunk, deadline = [], monotonic() + _CHUNK_SECONDS
    if chunk:
        yield chunk
