"""The daemon beside a bare pyzmq receiver, both fed by `replay` with 256 simulated events.

python -m bench.daemon MODEL [flood paced exact away long ready] [--seconds S] [--repeats N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

from bench.faults import audit
from bench.rig import Command, free_endpoint, wait_for
from fact_filter.status.client import read_status

POOL = 256
EVENTS_PER_S = 180e6 / 864_000
WARM_UP_S = 1.5


class Bench:
    """One measurement's folder and processes."""

    def __init__(self, stack: ExitStack, model: Path, transport: str) -> None:
        self._stack, self._model = stack, model
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.camera = free_endpoint() if transport == "tcp" else f"ipc://{self.folder}/camera"
        self.state, self.out = self.folder / "state", self.folder / "out"
        self._uplink = f"ipc://{self.folder}/uplink"

    def _start(self, name: str, *arguments: object) -> Command:
        command = Command(self.folder, name, *arguments)
        self._stack.callback(command.kill)
        return command

    def replay(self, events: float, rate: str) -> Command:
        return self._start(
            "replay", "--bind", self.camera, "--pool", POOL, "--events", int(events), "--rate", rate
        )

    def receiver(self) -> Command:
        return self._start("receive", "--bind", self._uplink, "--out", self.out, "--once")

    def daemon(self, *options: object) -> Command:
        links = "--input", self.camera, "--output", self._uplink, "--state", self.state
        return self._start("run", self._model, *links, "--status-port", 0, "--once", *options)

    def bare(self) -> int:
        process = subprocess.Popen([sys.executable, "-m", "bench.bare_receiver", self.camera])
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process.pid


@contextmanager
def bench(model: Path, transport: str = "ipc") -> Iterator[Bench]:
    with ExitStack() as stack:
        yield Bench(stack, model, transport)


def memory_mb(pid: int, field: str = "VmHWM") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def cpu_share(pid: int, seconds: float) -> float:
    """Of one core, all threads together."""
    process = psutil.Process(pid)
    process.cpu_percent()
    time.sleep(seconds)
    return process.cpu_percent() / 100


def flood(model: Path, seconds: float, repeats: int) -> dict[str, Any]:
    """MB/s as the sender sees it; the two take turns, so that they share any disturbance."""
    figures = {}
    for transport in "ipc", "tcp":
        rates: dict[str, list[float]] = {"bare": [], "daemon": []}
        for taker in [*rates] * repeats:
            with bench(model, transport) as rig:
                rig.bare() if taker == "bare" else (rig.receiver(), rig.daemon())
                sent = rig.replay(3000 * seconds, "max").figures()
                rates[taker].append(round(sent["megabytes_per_second"]))
        ratio = statistics.median(rates["daemon"]) / statistics.median(rates["bare"])
        figures[transport] = {**rates, "ratio": round(ratio, 2)}
    return figures


def paced(model: Path, seconds: float, repeats: int) -> dict[str, Any]:
    """CPU, latency and memory at 180 MB/s."""
    figures: dict[str, Any] = {}
    for transport in "ipc", "tcp":
        seen: dict[str, list[Any]] = {"bare": [], "daemon": [], "latency_us": [], "peak_mb": []}
        for taker in ["bare", "daemon"] * repeats:
            with bench(model, transport) as rig:
                replay = rig.replay((seconds + WARM_UP_S + 1) * EVENTS_PER_S, "180MB/s")
                daemon = rig.daemon() if taker == "daemon" and rig.receiver() else None
                pid = daemon.process.pid if daemon else rig.bare()
                wait_for(lambda: "Sending" in replay.log)  # noqa: B023
                time.sleep(WARM_UP_S / 3)
                seen[taker].append(round(cpu_share(pid, seconds), 3))
                if daemon:
                    seen["peak_mb"].append(round(memory_mb(pid)))
                    seen["latency_us"].append(daemon.figures()["latency_us"])
        ratio = statistics.median(seen["daemon"]) / statistics.median(seen["bare"])
        figures[transport] = {**seen, "ratio": round(ratio, 2)}
    return figures


def exact(model: Path, _seconds: float, _repeats: int) -> dict[str, Any]:
    """A minute at 180 MB/s over tcp, keeping hundreds, each compared with what was sent."""
    with bench(model, "tcp") as rig:
        receiver, daemon = rig.receiver(), rig.daemon("--threshold", 0.5, "--no-use-source")
        sent = rig.replay(60 * EVENTS_PER_S, "180MB/s").figures()
        figures = daemon.figures()
        receiver.figures()
        shown = {name: figures[name] for name in ("megabytes_per_second", "seconds", "latency_us")}
        return shown | audit(rig.out, sent, POOL)


def away(model: Path, seconds: float, _repeats: int) -> dict[str, Any]:
    """Memory at 180 MB/s with no receiver, while one event in ten goes to a spool that fills."""
    with bench(model) as rig:
        daemon = rig.daemon("--sample-prescale", 10, "--spool-limit", "100MB")
        rig.replay(2 * seconds * EVENTS_PER_S, "180MB/s").figures()
        peak_mb, figures = round(memory_mb(daemon.process.pid)), daemon.stop()
        return {"peak_mb": peak_mb} | {
            name: figures[name] for name in ("received", "lost", "forwarded", "pending", "evicted")
        }


def long(model: Path, _seconds: float, _repeats: int) -> dict[str, Any]:
    """Resident memory over a million events, flat out."""
    with bench(model) as rig:
        rig.receiver()
        daemon = rig.daemon("--sample-prescale", 10_000)
        rig.replay(1_020_000, "max")
        resident_mb = {}
        for mark in range(100_000, 1_000_001, 100_000):
            while wait_for(lambda: read_status(rig.state))["received"] < mark:
                time.sleep(1)
            resident_mb[mark] = round(memory_mb(daemon.process.pid, "VmRSS"))
        return {"resident_mb": resident_mb, "peak_mb": round(memory_mb(daemon.process.pid))}


def ready(model: Path, _seconds: float, repeats: int) -> dict[str, Any]:
    """From the start of the process until it logs that it is ready."""
    seconds = []
    for _ in range(repeats + 2):
        with bench(model) as rig:
            began, daemon = time.monotonic(), rig.daemon()
            while "ready" not in daemon.log:
                time.sleep(0.005)
            seconds.append(round(time.monotonic() - began, 2))
    return {"seconds": seconds}


PARTS: dict[str, Callable[[Path, float, int], dict[str, Any]]] = {
    part.__name__: part for part in (flood, paced, exact, away, long, ready)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.parts:
        print(
            name,
            json.dumps(PARTS[name](options.model, options.seconds, options.repeats)),
            flush=True,
        )
