"""The front door for thousands of losses."""

from __future__ import annotations

import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from typing import Any

from symloss.batch import sources
from symloss.batch.rows import Job, Row
from symloss.batch.stream import stream
from symloss.errors import LossError

_log = logging.getLogger("symloss")
_OUTCOMES = {True: "kept", False: "rejected", None: "undecided"}


def screen(
    source: sources.Source,
    /,
    properties: str | Iterable[str] | None = None,
    *,
    where: str | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    timeout: float = 30,
    progress: bool = True,
    **options: Any,
) -> Screening:
    """Analyse many losses in parallel, and yield their rows in order as they are finished.

    Args:
        source: The path of a file with a loss on each line, or of a loss file; "-" for standard
            input; or any iterable of what `symloss.loss` reads.
        properties: The verdicts to work out. By default the core ones.
        where: Keep only the losses proved to meet this, as in "convex and lipschitz".
        executor: Where the work runs. By default in processes on this machine.
        jobs: How many losses are analysed at once. By default one for each core.
        timeout: The seconds after which one loss is given up.
        progress: Whether to show a progress bar, if standard error is a terminal.
        options: Those of `symloss.loss`. A value or assumption goes to the losses that it fits.

    >>> [row.title for row in screen(["huber", "cauchy"], where="convex", jobs=1)]
    ['huber']
    """
    if jobs is not None and jobs < 1:
        raise LossError(f"The number of jobs is at least 1, unlike {jobs}.")
    if not timeout > 0:
        raise LossError(f"The time limit is a positive number of seconds, unlike {timeout:g}.")
    job = Job.of(properties, where, options)
    items, total = sources.items(source)
    return Screening(job, stream(job, items, executor, jobs or _cores(), timeout), total, progress)


class Screening(Iterator[Row]):
    """Rows, once through. `counts` tallies those kept, rejected, undecided and failed so far.

    A line that fails is logged. It has a row with its `error`, unless there is a filter.
    """

    def __init__(
        self, job: Job, rows: Generator[Row, None, None], total: int | None, progress: bool
    ) -> None:
        self.properties = job.properties
        self.counts: Counter[str] = Counter()
        self._rows = _tallied(job, rows, self.counts, total, progress and sys.stderr.isatty())

    def __next__(self) -> Row:
        return next(self._rows)

    def tally(self) -> str:
        outcomes = [o for o in (*_OUTCOMES.values(), "failed") if self.counts[o] or o == "kept"]
        listed = ", ".join(f"{self.counts[outcome]:,} {outcome}" for outcome in outcomes)
        return f"Screened {self.counts.total():,}: {listed}."

    def close(self) -> None:
        """Stop early, and end the workers."""
        self._rows.close()


def _tallied(
    job: Job, rows: Generator[Row, None, None], counts: Counter[str], total: int | None, bar: bool
) -> Generator[Row, None, None]:
    parameters: set[str] = set()
    with closing(rows), _progress(total, bar) as reach:
        for row in rows:
            reach(row.line)
            counts["failed" if row.loss is None else _OUTCOMES[row.passes]] += 1
            if row.loss is None:
                _log.warning("Line %s: %s", row.line, row.error)
            else:
                parameters.update(p.name for p in row.loss.parameters)
            if row.passes or job.test is None:
                yield row
    job.settings.check_used(parameters)


@contextmanager
def _progress(total: int | None, shown: bool) -> Iterator[Callable[[int | None], None]]:
    if not shown:
        yield lambda line: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # Rows for the terminal go above the bar.
    ) as bar:
        task = bar.add_task("Screening", total=total)
        yield lambda line: bar.update(task, completed=line)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
