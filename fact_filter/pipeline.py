"""One transmission from camera to archive, with its three processes watched as one."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fact_filter.rig import Rig
from fact_filter.status.client import read_status

POLL_S = 0.05


class Figures(NamedTuple):
    """What each command printed with `--json`."""

    replay: dict[str, Any]
    run: dict[str, Any]
    receive: dict[str, Any]


class Pipeline:
    """The running processes. Every method reports the failure of any of them."""

    def __init__(self, rig: Rig, replay: Sequence[object], run: Sequence[object]) -> None:
        self._state = rig.state
        self._replay = rig.replay(*replay)
        self.daemon = rig.daemon("--once", *run)
        self._receiver = rig.receiver("--once")

    def wait(self, seconds: float) -> bool:
        """Wait this long at most. Returns whether all three have ended."""
        deadline = time.monotonic() + seconds
        while True:
            ended = [each.has_ended() for each in (self._replay, self.daemon, self._receiver)]
            left_s = deadline - time.monotonic()
            if all(ended) or left_s <= 0:
                return all(ended)
            time.sleep(min(left_s, POLL_S))

    def status(self) -> dict[str, Any] | None:
        """The daemon's snapshot, as `fact-filter status` has it; None before and after its life."""
        self.wait(0)
        with suppress(ConnectionError):
            return read_status(self._state)
        return None

    def finish(self) -> Figures:
        """Wait until the camera has ended its run, and all of it is stored."""
        self.wait(math.inf)
        return Figures(self._replay.figures(), self.daemon.figures(), self._receiver.figures())

    def stop(self) -> Figures:
        """End a run early. Events that are still on their way to the filter are left uncounted."""
        self._replay.process.terminate()
        filtered = self.daemon.stop()
        return Figures(self._replay.figures(), filtered, self._receiver.stop())


@contextmanager
def pipeline(
    model: Path,
    out: Path | None = None,
    *,
    replay: Sequence[object] = (),
    run: Sequence[object] = (),
    tcp: bool = False,
) -> Iterator[Pipeline]:
    """Start `replay`, `run --once` and `receive --once`, the first two with these arguments too.

    What is received goes to `out`, or is discarded. No process outlives the `with` block.
    """
    with Rig(model, tcp=tcp) as rig:
        rig.out = out or rig.out
        yield Pipeline(rig, replay, run)
