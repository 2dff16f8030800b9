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


class Singular(Undecided, ZeroDivisionError):
    """A term was divided by zero, or a function was taken at a number outside its domain."""

    def __init__(self) -> None:
        super().__init__("a step of the proof would divide by zero")


class Interruption(Undecided):
    """Not a dead end, but a call to whoever runs the proof. Unanswered, it leaves an unknown."""


class OutOfBudget(Interruption):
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


def remaining() -> float:
    return _meter.left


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
        finally:
            _meter.left = before - (granted - _meter.left)


@contextmanager
def unless_stuck() -> Iterator[None]:
    """Go on past a dead end, but not past a need for cases or the end of the budget."""
    try:
        yield
    except Interruption:
        raise
    except Undecided:
        pass


@contextmanager
def optional() -> Iterator[None]:
    """For a shortcut or a nicety, which is not worth splitting the parameters into cases."""
    try:
        yield
    except Undecided:
        return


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
