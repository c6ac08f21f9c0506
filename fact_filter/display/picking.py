"""Choose which of a file's events to draw."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from fact_data import DataError, Event
from fact_data.tables import Table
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


def received(
    files: Iterable[tuple[Path, Table]],
    numbers: Collection[int] | None,
    count: int,
    by_size: bool,
    skip: int,
) -> list[tuple[Path, int]]:
    """The same choices among a receiver's images, by `event_num` and `size`: each file and row."""
    chosen: list[tuple[float, Path, int]] = []
    missing, count = set(numbers or ()), len(numbers or ()) or count
    for path, table in files:
        size = table["size"]
        index, skip = np.arange(skip, len(size)), max(skip - len(size), 0)
        if numbers:
            found, first = np.unique(table["event_num"][index], return_index=True)
            index = np.sort(index[first[np.isin(found, list(missing))]])
            missing -= set(found.tolist())
        elif by_size:
            index = index[np.argsort(-size[index])]
        chosen += [(size[row], path, row) for row in index[:count].tolist()]
        if by_size:
            chosen = heapq.nlargest(count, chosen, key=lambda choice: choice[0])
        elif not missing and (numbers or len(chosen) >= count):
            break
    if missing:
        raise DataError(f"no image has the event number {min(missing)}")
    return [(path, row) for _, path, row in chosen[:count]]
