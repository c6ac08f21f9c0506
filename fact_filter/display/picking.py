"""Choose which of a file's events to draw."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from fact_data import DataError, Event
from fact_filter.chain import FEATURES, Chain

_SIZE = FEATURES.index("size")


def counted(events: Iterator[Event], advance: Callable[[int], None]) -> Iterator[Event]:
    for event in events:
        advance(1)
        yield event


def numbered(events: Iterator[Event], numbers: Collection[int]) -> list[Event]:
    """The first event with each of these numbers. Reads no further than the last of them."""
    found, missing = [], set(numbers)
    for event in events:
        if event.number in missing:
            missing.remove(event.number)
            found.append(event)
            if not missing:
                return found
    raise DataError(f"no event has the number {min(missing)}")


def _size_by(chain: Chain) -> Callable[[Event], float]:
    return lambda event: 0.0 if math.isnan(size := chain.features(event)[_SIZE]) else float(size)


def brightest(events: Iterator[Event], count: int, chain: Chain) -> list[Event]:
    return heapq.nlargest(count, events, key=_size_by(chain))


def first_images(events: Iterator[Event], count: int, chain: Chain) -> list[Event]:
    """Most triggers leave no image. Those are drawn only if the first thousand hold too few."""
    images: list[Event] = []
    others: list[Event] = []
    size = _size_by(chain)
    for event in islice(events, 1000):
        kind = images if size(event) else others
        if len(kind) < count:
            kind.append(event)
        if len(images) == count:
            break
    return (images + others)[:count]
