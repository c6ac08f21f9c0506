"""The whole job on one machine: this process feeds files to a daemon, and that to a receiver."""

import json
import logging
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fact_filter.daemon.status.client import read_status
from fact_filter.feed.bookmark import Bookmark
from fact_filter.local.processes import FACT_FILTER, PATIENCE_S, Command, Processes
from fact_filter.local.resume import POLL_S, bookmark_of_daemon
from stream_sim.outlet import Outlet
from stream_sim.replay import Replay, Take

STATE = "state"
COUNTS = ("received", "forwarded", "rejected", "invalid", "lost")
# Between runs, and by day, the feed is silent and nothing is wrong. A flare is told of once.
_TROUBLE = re.compile(r"(?:\S+ \S+ )?(?:WARNING|ERROR) (?!alarm silence|flare alert)(.*)")

log = logging.getLogger(__name__)


class Line:
    """The daemon and the receiver behind the feed. If either fails, `stop` is set."""

    bookmark: Bookmark

    def __init__(self, processes: Processes, stop: threading.Event) -> None:
        self._processes, self._stop = processes, stop
        self._commands: list[Command] = []
        self._over = threading.Event()

    def start(self, options: Sequence[object]) -> Callable[[], None]:
        self._commands += [self._processes.daemon(*options), self._processes.receiver()]
        threading.Thread(target=self._watch, daemon=True).start()
        self._processes.callback(self._over.set)
        return self._check

    def _check(self) -> None:
        if any([command.has_ended() for command in self._commands]):  # noqa: C419
            raise ChildProcessError("the daemon or the receiver was stopped from outside")

    def _watch(self) -> None:
        while not self._over.wait(2 * POLL_S):
            for command in self._commands:
                for line in command.new_lines():
                    if trouble := _TROUBLE.fullmatch(line):
                        log.warning("%s", trouble[1])
                if command.process.poll() is not None:
                    self._stop.set()

    def play(self, takes: Iterable[Take], advance: Callable[[int], None]) -> dict[str, Any]:
        """Send the runs, wait until all is stored, and return the daemon's figures."""
        with closing(Outlet(self._processes.input, None)) as outlet:
            replay = Replay(outlet, None, stop=self._stop, stream=self.bookmark.stream)
            replay.play(takes, lambda *_: advance(1))
            self._wait_until_stored(replay.sent)
        self._over.set()
        filtered, _ = [command.stop() for command in self._commands]
        return filtered

    def _wait_until_stored(self, sent: int) -> None:
        last, deadline = None, 0.0
        while True:
            self._check()
            status = read_status(self._processes.state)
            (stream, sequence), spool = status["position"], status["spool"]
            all_judged = not sent or (stream == self.bookmark.stream and sequence >= sent)
            if all_judged and status["settled"]:
                return
            if (now := (sequence, spool["bytes"])) != last:
                last, deadline = now, time.monotonic() + PATIENCE_S
            elif time.monotonic() > deadline:
                alarms = "; ".join(status["alarms"].values())
                raise TimeoutError(f"not all is stored yet; run this again to go on. {alarms}")
            time.sleep(POLL_S)


@contextmanager
def start_line(
    model: Path, out: Path, stop: threading.Event, settings: Path | None = None
) -> Iterator[Line]:
    """No process outlives the `with` block."""
    options = ["--summaries", *(["--settings", settings.absolute()] if settings else [])]
    with Processes(model) as processes:
        processes.state, processes.out = out / STATE, out
        started = Line(processes, stop)
        with bookmark_of_daemon(processes.state, lambda: started.start(options)) as (bookmark, _):
            started.bookmark = bookmark
            yield started


def totals(out: Path) -> tuple[dict[str, int], bool]:
    """The counts of all in the folder, also from earlier starts; and if any had a source."""
    counts, has_source = Counter(dict.fromkeys(COUNTS, 0)), False
    for path in out.rglob("run.json"):
        run = json.loads(path.read_bytes())
        counts.update({name: run.get(name, 0) for name in COUNTS})
        has_source |= any(one["mode"] == "source" for one in run.get("configurations", ()))
    return dict(counts), has_source


def analyze(out: Path) -> dict[str, Any]:
    """In a process of its own, which gives its memory back."""
    done = subprocess.run([*FACT_FILTER, "analyze", out, "--json"], capture_output=True, text=True)
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2].removeprefix("fact-filter: error: ")
        raise ChildProcessError(f"all is stored in {out}, but `analyze` failed: {last_words}")
    return json.loads(done.stdout)
