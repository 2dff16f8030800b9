"""An interval whose ends are terms."""

from typing import NamedTuple

from symloss.terms import MINUS_OO, OO, Term


class Interval(NamedTuple):
    """It is a point if its ends are the same."""

    lo: Term = MINUS_OO
    hi: Term = OO
    lo_closed: bool = False
    hi_closed: bool = False

    @classmethod
    def point(cls, at: Term) -> "Interval":
        return cls(at, at, True, True)

    @property
    def is_point(self) -> bool:
        return self.lo is self.hi

    @property
    def brackets(self) -> str:
        return ("[" if self.lo_closed else "(") + ("]" if self.hi_closed else ")")
