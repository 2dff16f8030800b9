"""Ctrl-C as an early end to a stream, so that what was finished is still written out whole."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from typing import Self, TypeVar

T = TypeVar("T")


class Interruption:
    """Inside the block, a first SIGINT or SIGTERM ends `cut_short`'s stream, and not the run."""

    def __init__(self) -> None:
        self.signal = 0
        self._waiting = self._put_off = False

    def __enter__(self) -> Self:
        self._before = {s: signal.signal(s, self._handle) for s in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def cut_short(self, items: Iterator[T]) -> Iterator[T]:
        some = False
        try:
            while not self._put_off:
                self._waiting = True
                item = next(items, None)
                self._waiting = False
                if item is None:
                    break
                some = True
                yield item
        except KeyboardInterrupt:
            self._waiting = False
        if self.signal and not some:
            raise KeyboardInterrupt  # There is nothing to keep, so an earlier file stays.

    def _handle(self, number: int, _frame: object) -> None:
        again, self.signal = bool(self.signal), number
        if self._waiting or again:
            raise KeyboardInterrupt
        self._put_off = True  # A row is half written.
