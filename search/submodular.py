"""Choose items that between them cover the most. Greedy choice is within 63% of the best."""

import heapq
from collections.abc import Collection, Hashable, Mapping, Sequence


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
