"""Run camera, filter and receiver as three processes on this machine, on endpoints of their own."""

import ctypes
import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fact_filter.status.client import read_status

POLL_S = 0.05
STOP_PATIENCE_S = 60
_PR_SET_PDEATHSIG = 1
# Looked up now: after a fork, another thread may hold the loader's lock for ever.
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class Figures(NamedTuple):
    """What each command printed with `--json`."""

    replay: dict[str, Any]
    run: dict[str, Any]
    receive: dict[str, Any]


def _die_with_parent() -> None:
    """Even if it is killed outright, and cannot clean up."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class _Child:
    """One command. Its output goes to files, since a pipe that nobody reads would block it."""

    def __init__(self, folder: Path, name: str, *arguments: object) -> None:
        self._name, self._out, self._log = name, folder / f"{name}.json", folder / f"{name}.log"
        with self._out.open("wb") as out, self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "fact_filter", name, "--json", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the parent, which then ends us
                preexec_fn=_die_with_parent,
            )

    def has_ended(self) -> bool:
        """Raises ChildProcessError, with the command's own message, if it ended badly."""
        status = self.process.poll()
        if status is None:
            return False
        # `stop` may catch a command on its way out, with its figures printed and no handler left.
        if status == 0 or (status == -signal.SIGTERM and self._out.stat().st_size):
            return True
        if status < 0:
            reason = signal.strsignal(-status)
        else:
            lines = self._log.read_text(errors="replace").strip().splitlines()
            reason = lines[-1].removeprefix("fact-filter: error: ") if lines else f"status {status}"
        raise ChildProcessError(f"`{self._name}` failed: {reason}")

    def figures(self) -> dict[str, Any]:
        return json.loads(self._out.read_text())

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Pipeline:
    """The running processes. Every method reports the failure of any of them."""

    def __init__(self, replay: _Child, run: _Child, receive: _Child, state: Path) -> None:
        self._children, self._state = (replay, run, receive), state
        self.daemon_pid = run.process.pid

    def wait(self, seconds: float) -> bool:
        """Wait this long at most. Returns whether all three have ended."""
        return self._wait_for(self._children, seconds)

    def status(self) -> dict[str, Any] | None:
        """The daemon's snapshot, as `fact-filter status` has it; None before and after its life."""
        self.wait(0)
        with suppress(ConnectionError):
            return read_status(self._state)
        return None

    def finish(self) -> Figures:
        """Wait until the camera has ended its run, and all of it is stored."""
        self.wait(float("inf"))
        return Figures(*(child.figures() for child in self._children))

    def stop(self) -> Figures:
        """End a run early. Events that are still on their way to the filter are left uncounted."""
        for group in self._children[:2], self._children[2:]:
            for child in group:
                child.process.terminate()
            if not self._wait_for(group, STOP_PATIENCE_S):
                raise ChildProcessError(f"a process did not stop within {STOP_PATIENCE_S} s")
        return self.finish()

    def _wait_for(self, group: Sequence[_Child], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            ended = {child for child in self._children if child.has_ended()}
            left_s = deadline - time.monotonic()
            if ended.issuperset(group) or left_s <= 0:
                return ended.issuperset(group)
            time.sleep(min(left_s, POLL_S))


def _free_tcp_endpoint() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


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

    What is received goes to `out`, or is discarded. The camera's link is ipc, or with `tcp` a free
    port on loopback. No process outlives the `with` block.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fact-filter-")))
        camera = _free_tcp_endpoint() if tcp else f"ipc://{folder}/camera"
        uplink, state = f"ipc://{folder}/uplink", folder / "state"

        def start(name: str, *arguments: object) -> _Child:
            child = _Child(folder, name, *arguments)
            stack.callback(child.close)
            return child

        links = "--input", camera, "--output", uplink, "--state", state, "--status-port", 0
        yield Pipeline(
            start("replay", "--bind", camera, *replay),
            start("run", model.absolute(), *links, "--once", *run),
            start("receive", "--bind", uplink, "--out", out or folder / "received", "--once"),
            state,
        )
