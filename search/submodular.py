"""Choose items that between them cover the most. Greedy choice is within 63% of the best."""

import heapq
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Thing = TypeVar("_Thing", bound=Hashable)


def pick(
    covers: Sequence[Collection[Hashable]],
    weights: Mapping[Hashable, float],
    merits: Sequence[float],
    budget: int,
) -> list[int]:
    """Return indices in order of choice. An item is worth its merit and newly covered weights."""
    covered: set[Hashable] = set()

    def gain(item: int) -> float:
        return merits[item] + sum(weights[each] for each in covers[item] if each not in covered)

    # Gains only fall, so an item whose fresh gain still leads is the best.
    heap = [(-gain(item), item) for item in range(len(covers))]
    heapq.heapify(heap)
    chosen: list[int] = []
    while heap and len(chosen) < budget:
        _, item = heapq.heappop(heap)
        entry = -gain(item), item
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            chosen.append(item)
            covered.update(covers[item])
    return chosen


def fewest(covers: Mapping[_Item, set[_Thing]]) -> dict[_Item, set[_Thing]]:
    """Return items that cover all, of which none can go. Each thing stands under one of them."""
    items = list(covers)
    weights: dict[Hashable, float] = {thing: 1 for own in covers.values() for thing in own}
    order = pick(list(covers.values()), weights, [0] * len(items), len(items))
    counts = Counter(thing for own in covers.values() for thing in own)
    kept = []
    for item in (items[number] for number in reversed(order)):
        if all(counts[thing] > 1 for thing in covers[item]):
            counts.subtract(covers[item])
        else:
            kept.append(item)
    chosen, covered = {}, set[_Thing]()
    for item in reversed(kept):
        chosen[item] = covers[item] - covered
        covered |= covers[item]
    return chosen
