"""Choose which of a file's events to draw."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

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
    files: Iterable[tuple[dict[str, Any], Table]],
    numbers: Collection[int] | None,
    count: int,
    by_size: bool,
    skip: int,
) -> tuple[list[dict[str, Any]], bool]:
    """The same choices among a receiver's images, as rows, and whether any file is simulated."""
    rows: list[dict[str, Any]] = []
    missing, simulated = set(numbers or ()), False
    for attributes, table in files:
        simulated |= bool(attributes.get("simulated"))
        index, skip = np.arange(skip, len(table["ring"])), max(skip - len(table["ring"]), 0)
        if numbers:
            found, first = np.unique(table["event_num"][index], return_index=True)
            index = np.sort(index[first[np.isin(found, list(missing))]])
            missing -= set(found.tolist())
        elif by_size:
            pe, ring = (np.concatenate(list(table[name])) for name in ("charge_pe", "ring"))
            image = np.repeat(np.arange(len(table["ring"])), table["n_pixels"])
            table = table | {"size": np.bincount(image, pe * (ring == 0))}
            index = index[np.argsort(-table["size"][index])]
        # Copies, so that a row does not keep its whole file in memory.
        rows += [
            {name: x[i].copy() for name, x in table.items()}
            for i in index[: len(numbers or ()) or count]
        ]
        if by_size:
            rows = heapq.nlargest(count, rows, key=lambda row: row["size"])
        elif not missing and (numbers or len(rows) >= count):
            break
    if missing:
        raise DataError(f"no image has the event number {min(missing)}")
    return rows if numbers else rows[:count], simulated
