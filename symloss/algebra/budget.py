"""Giving up honestly. Work is counted, not timed, so a verdict is the same on every machine."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# FLINT's precision is shared by all threads, so they take turns.
LOCK = threading.RLock()
_MEMORY = 4096  # Results that are kept of each function.
_erasers: list[Callable[[], None]] = []


class Undecided(Exception):
    """No proof was found either way. The message says what stood in the way."""


class OutOfBudget(Undecided):
    def __init__(self) -> None:
        super().__init__("the proof takes more work than its budget allows")


class _Meter(threading.local):
    left = float("inf")


_meter = _Meter()


def spend(units: int) -> None:
    """Count work. A unit is about one operation on balls, or a microsecond."""
    _meter.left -= units
    if _meter.left < 0:
        raise OutOfBudget


def is_spent() -> bool:
    return _meter.left < 0


@contextmanager
def allowance(units: int) -> Iterator[None]:
    """Run a block on a budget of its own, within what is left of the enclosing one."""
    with LOCK:
        before = _meter.left
        granted = _meter.left = min(units, before)
        try:
            yield
        except RecursionError:
            raise Undecided("an expression is nested too deeply") from None
        except ZeroDivisionError:
            raise Undecided("a step of the proof would divide by zero") from None
        finally:
            _meter.left = before - (granted - _meter.left)


def remembered(function: F) -> F:
    """Keep the results of a function whose work is counted, until `forget` is called."""
    cached = lru_cache(_MEMORY)(function)
    _erasers.append(cached.cache_clear)
    return cast(F, cached)


def forget() -> None:
    """Begin a job afresh. What is remembered is free, so earlier jobs would stretch its budget."""
    with LOCK:
        for erase in _erasers:
            erase()
