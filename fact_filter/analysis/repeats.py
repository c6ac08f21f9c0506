"""Recognise events that were recorded before, as when a run is replayed twice or in parts."""

from typing import IO, NamedTuple

import numpy as np

from fact_data.tables import Table

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no two numbers give the same product


class _Stored(NamedTuple):
    low: np.ndarray  # the least time and event number
    high: np.ndarray
    offset: int
    events: int


class Repeats:
    """An event is its run, number and time. A run's tables must come one after another.

    Eight bytes for each event of that run wait in `scratch`, so that its length costs no memory.
    """

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._run: object = None
        self._stored: list[_Stored] = []

    def are_new(self, run: object, table: Table) -> np.ndarray:
        if run != self._run:
            self._run, self._stored = run, []
            self._scratch.truncate(0)
        times, numbers = table["time_ns"], table["event_num"]
        keys = numbers.astype(np.uint64) * _SPREAD + times.astype(np.uint64)
        if not times.any():  # simulations without a clock differ only in their images
            keys += np.nan_to_num(table["size"]).astype(np.float32).view(np.uint32)
        low, high = (np.array([end(times), end(numbers)], np.int64) for end in (np.min, np.max))
        order = np.argsort(keys)
        keys, seen = keys[order], np.zeros(len(keys), bool)
        for old in self._stored:
            if (old.low <= high).all() and (low <= old.high).all():
                self._scratch.seek(old.offset)
                known = np.frombuffer(self._scratch.read(8 * old.events), np.uint64)
                seen |= known.take(np.searchsorted(known, keys), mode="clip") == keys
        if not seen.all():
            self._stored.append(_Stored(low, high, self._scratch.seek(0, 2), int((~seen).sum())))
            self._scratch.write(keys[~seen].tobytes())
        new = np.empty(len(keys), bool)
        new[order] = ~seen
        return new


class Loop:
    """Notices images that come again under new numbers and times, as a looped replay sends them.
    It looks at the first `room` of them."""

    def __init__(self, room: int) -> None:
        self._room, self._keys = room, [np.empty(0, np.uint64)]

    def add(self, images: Table) -> None:
        if count := min(len(images["score"]), self._room):
            keys = np.zeros(count, np.uint64)
            for name in "score", "cog_x", "source_x_prediction", "source_y_prediction":
                keys = (keys + images[name][:count].astype(np.float32).view(np.uint32)) * _SPREAD
            self._keys.append(keys)
            self._room -= count

    def is_there(self) -> bool:
        self._keys = [keys := np.sort(np.concatenate(self._keys), kind="stable")]
        return bool((keys[1:] == keys[:-1]).sum() > 2 + 0.05 * len(keys))
