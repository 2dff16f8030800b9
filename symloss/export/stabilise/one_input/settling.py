"""Running the searches of all pieces together, so that their results share work."""

from collections.abc import Iterable, Sequence

from symloss.export.expr import Expr, ordered
from symloss.export.functions import cost
from symloss.export.stabilise.one_input.search import Search

_ROUNDS = 4

Slot = tuple[Search, int]  # One term on one interval.


def _common_work(slots: Iterable[Slot]) -> list[Expr]:
    return ordered(s.expr for search, k in slots for s in search.chosen[k] if s.is_common)


def _choose_jointly(slots: Sequence[Slot], open_: Sequence[Slot]) -> None:
    """Choose for each slot in turn given the others, from two starts, and keep the cheaper end."""
    outcomes = []
    for order in (open_, open_[::-1]):
        for search, k in order:
            search.chosen[k] = []
        for search, k in 2 * list(order):
            computed = _common_work(slot for slot in slots if slot != (search, k))
            search.share(k, computed)
            search.choose(k, set(computed))
        alone = sum(cost(_common_work([slot])) for slot in slots)
        outcomes.append((3 * cost(_common_work(slots)) + alone, [s.chosen[k] for s, k in open_]))
    for (search, k), stretches in zip(open_, min(outcomes, key=lambda o: o[0])[1], strict=True):
        search.chosen[k] = stretches


def settle(searches: Sequence[Search]) -> None:
    """Choose on every interval, so that intervals and terms share as much work as they can."""
    slots = [(search, k) for search in searches for k in range(len(search.chosen))]
    pending = list(searches)
    for _ in range(_ROUNDS):
        for search in pending:
            search.extend()
            search.patch()
        _choose_jointly(slots, [slot for slot in slots if slot[0] in pending])
        for search in pending:
            search.shorten_tails()
            for k in range(len(search.chosen)):
                search.choose(k, set(_common_work(slot for slot in slots if slot != (search, k))))
        pending = [search for search in pending if not search.holds_elsewhere()]
