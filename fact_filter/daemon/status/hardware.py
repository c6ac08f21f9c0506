"""What the summaries say of the camera: masks, holes, floods, the source, pointing and clock."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from fact_data.camera import N_BOARDS
from fact_filter.model import Model, marks
from fact_filter.model.inputs import ZENITH

HOLD_S = 60.0  # an alarm stays for so long after the last event that showed its cause
_PASSING = {
    "flood": (marks.REPEATED, "one image keeps coming; its copies are neither kept nor counted"),
    "clock": (marks.ODD_CLOCK, "the camera's clock has jumped or stands still"),
}
_SOURCE_LOST = (
    "no track has the source in the camera at the events' time, {time} UTC; "
    "they are kept by their shape alone"
)
_SPARE_TRACK = "your source track has no position for {time} UTC; the camera's own track is used"


def _ranges(numbers: Iterable[int]) -> str:
    """Ascending numbers, written like "3, 7-9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ", ".join("-".join(map(str, run)) for run in runs)


class HardwareWatch:
    def __init__(self) -> None:
        self.masked_pixels: list[int] = []
        self._turns = np.empty(0, np.int16)  # the latest values of the column masked_pixel
        self._alarms: dict[str, tuple[float, str]] = {}
        self._holes: dict[int, float] = {}  # until when each board is named
        self._marked = {"flashes": 0, "incomplete": 0, "repeated": 0}

    def count(self, rows: np.ndarray, model: Model) -> None:
        until, last = time.monotonic() + HOLD_S, rows[-1]
        if seen := np.bitwise_or.reduce(rows["marks"]):
            bits = marks.FLASH, marks.INCOMPLETE, marks.REPEATED
            for name, bit in zip(self._marked, bits, strict=True):
                self._marked[name] += int(np.count_nonzero(rows["marks"] & bit))
            self._alarms |= {
                name: (until, text) for name, (bit, text) in _PASSING.items() if seen & bit
            }
        if boards := int(np.bitwise_or.reduce(rows["dead_boards"])):
            self._holes |= {board: until for board in range(N_BOARDS) if boards >> board & 1}
        self._follow_mask(rows["masked_pixel"], int(last["num_masked_pixels"]))
        self._alarms |= {name: (until, text) for name, text in self._states(last, model).items()}

    def _follow_mask(self, turns: np.ndarray, count: int) -> None:
        self._turns = np.concatenate([self._turns, turns])[-count:] if count else turns[:0].copy()
        self.masked_pixels = sorted(set(self._turns.tolist()) - {-1})

    def _states(self, last: np.void, model: Model) -> dict[str, str]:
        """The alarms that end with the first event that is free of their cause."""
        states = dict.fromkeys(("masked_pixels", "source", "pointing"), "")
        if self.masked_pixels:
            states["masked_pixels"] = (
                f"pixels that turn up in far too many images are masked: "
                f"CHID {_ranges(self.masked_pixels)}"
            )
        if last["marks"] & (marks.SOURCE_LOST | marks.SPARE_TRACK):
            text = _SOURCE_LOST if last["marks"] & marks.SOURCE_LOST else _SPARE_TRACK
            states["source"] = text.format(time=np.datetime64(int(last["time_ns"]) // 10**9, "s"))
        if last["marks"] & marks.NO_POINTING and any(
            ZENITH in estimator.inputs for estimator in model.forests.values()
        ):
            states["pointing"] = "events have no zenith angle, so directions and energies are rough"
        return states

    @property
    def dead_boards(self) -> list[int]:
        now = time.monotonic()
        return sorted(board for board, until in self._holes.items() if now < until)

    def alarms(self) -> dict[str, str]:
        now = time.monotonic()
        found = {name: text for name, (until, text) in self._alarms.items() if text and now < until}
        if boards := self.dead_boards:
            found["holes"] = f"chips have no usable pixel on board {_ranges(boards)}"
        return found

    def figures(self) -> dict[str, Any]:
        return {
            "masked_pixels": self.masked_pixels,
            "dead_boards": self.dead_boards,
            **self._marked,
        }
