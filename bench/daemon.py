"""The daemon beside a bare pyzmq receiver, both fed by `replay` with 256 simulated events.

python -m bench.daemon MODEL [flood paced exact away long ready calibrations drain]
    [--seconds S] [--repeats N]
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from bench.faults import audit
from bench.waiting import wait_for, wait_for_log
from fact_data import write_events
from fact_data.wire import Transmission
from fact_filter.daemon._delivery import Delivery
from fact_filter.daemon.blocks import Block
from fact_filter.daemon.intake import Intake
from fact_filter.daemon.selection import load_selection
from fact_filter.daemon.settings import Settings
from fact_filter.daemon.status.client import read_status
from fact_filter.local.processes import Command, Processes
from fact_filter.uplink.items import COMPLETE, LAST, Counts, Kind
from stream_sim import night

POOL = 256
EVENTS_PER_S = 180e6 / 864_000
WARM_UP_S = 1.5


def replay(processes: Processes, events: float, rate: str) -> Command:
    return processes.replay("--pool", POOL, "--events", int(events), "--rate", rate)


def start_taker(processes: Processes, taker: str, *options: object) -> Command:
    """The `bare` receiver, or the `daemon` with a receiver behind it."""
    if taker == "bare":
        return processes.launch(
            "bare", sys.executable, "-m", "bench.bare_receiver", processes.input
        )
    processes.receiver("--once")
    return processes.daemon("--once", *options)


def cpu_share(processes: Processes, taker: Command, seconds: float) -> float:
    """Of one core, all threads together, at 180 MB/s."""
    wait_for_log(replay(processes, (seconds + WARM_UP_S + 1) * EVENTS_PER_S, "180MB/s"), "Sending")
    time.sleep(WARM_UP_S / 3)
    process = psutil.Process(taker.process.pid)
    process.cpu_percent()
    time.sleep(seconds)
    return process.cpu_percent() / 100


def _rounded_mb(command: Command, field: str = "VmHWM") -> int:
    return round(command.memory_mb(field) or 0)


def flood(model: Path, seconds: float, repeats: int) -> dict[str, Any]:
    """MB/s as the sender sees it; the two take turns, so that they share any disturbance."""
    figures = {}
    for transport in "ipc", "tcp":
        rates: dict[str, list[float]] = {"bare": [], "daemon": []}
        for taker in [*rates] * repeats:
            with Processes(model, tcp=transport == "tcp") as processes:
                start_taker(processes, taker)
                sent = replay(processes, 3000 * seconds, "max").figures()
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
            with Processes(model, tcp=transport == "tcp") as processes:
                command = start_taker(processes, taker)
                seen[taker].append(round(cpu_share(processes, command, seconds), 3))
                if taker == "daemon":
                    seen["peak_mb"].append(_rounded_mb(command))
                    seen["latency_us"].append(command.figures()["latency_us"])
        ratio = statistics.median(seen["daemon"]) / statistics.median(seen["bare"])
        figures[transport] = {**seen, "ratio": round(ratio, 2)}
    return figures


def exact(model: Path, _seconds: float, _repeats: int) -> dict[str, Any]:
    """A minute at 180 MB/s over tcp, keeping hundreds, each compared with what was sent."""
    with Processes(model, tcp=True) as processes:
        receiver = processes.receiver("--once")
        daemon = processes.daemon("--once", "--threshold", 0.5, "--no-use-source")
        sent = replay(processes, 60 * EVENTS_PER_S, "180MB/s").figures()
        figures = daemon.figures()
        receiver.figures()
        shown = {name: figures[name] for name in ("megabytes_per_second", "seconds", "latency_us")}
        return shown | audit(processes.out, sent, POOL)


def away(model: Path, seconds: float, _repeats: int) -> dict[str, Any]:
    """Memory at 180 MB/s with no receiver, while one event in ten goes to a spool that fills."""
    with Processes(model) as processes:
        daemon = processes.daemon("--sample-prescale", 10, "--spool-limit", "100MB")
        replay(processes, 2 * seconds * EVENTS_PER_S, "180MB/s").figures()
        peak_mb, figures = _rounded_mb(daemon), daemon.stop()
        return {"peak_mb": peak_mb} | {
            name: figures[name] for name in ("received", "lost", "forwarded", "pending", "evicted")
        }


def long(model: Path, _seconds: float, _repeats: int) -> dict[str, Any]:
    """Resident memory over a million events, flat out."""
    with Processes(model) as processes:
        daemon = start_taker(processes, "daemon", "--sample-prescale", 10_000)
        replay(processes, 1_020_000, "max")
        resident_mb = {}
        for mark in range(100_000, 1_000_001, 100_000):
            while wait_for(lambda: read_status(processes.state))["received"] < mark:
                time.sleep(1)
            resident_mb[mark] = _rounded_mb(daemon, "VmRSS")
        return {"resident_mb": resident_mb, "peak_mb": _rounded_mb(daemon)}


def ready(model: Path, _seconds: float, repeats: int) -> dict[str, Any]:
    """From the start of the process until it logs that it is ready."""
    seconds = []
    for _ in range(repeats + 2):
        with Processes(model) as processes:
            began, daemon = time.monotonic(), processes.daemon()
            wait_for_log(daemon, "ready")
            seconds.append(round(time.monotonic() - began, 2))
    return {"seconds": seconds}


def calibrations(model: Path, _seconds: float, _repeats: int) -> dict[str, Any]:
    """Peak memory when short runs come flat out, each with a new calibration, and all is kept."""
    run, events = night(None, 0, 10)
    pool, figures = list(events), {}
    for n_events in 7, 60:
        with Processes(model) as processes:
            paths = [processes.folder / f"{index}.fits" for index in range(5)]
            for index, path in enumerate(paths):
                gain = run.calibration.integral_gain * (1 + index / 100)
                its = replace(run.calibration, integral_gain=gain)
                chosen = (replace(pool[n % len(pool)], number=n + 1) for n in range(n_events))
                write_events(path, replace(run, run_id=index + 1, calibration=its), chosen)
            processes.receiver()
            daemon = processes.daemon("--threshold", 0)
            processes.replay(*paths, "--rate", "max")
            wait_for_log(daemon, " ends: ", times=len(paths))
            figures[f"peak_mb with runs of {n_events}"] = _rounded_mb(daemon)
    return figures


def drain(model: Path, seconds: float, _repeats: int) -> dict[str, Any]:
    """Time to deliver a spool of summaries: 200,000 for each of `--seconds`, 20,000 a run."""
    blocks: list[Block] = []
    settings, camera = Settings(model, images=False), Transmission()
    intake = Intake(load_selection(settings), (0, 0), blocks.append)
    run, events = night(None, 0, 51)
    for frames in camera.start(run), *map(camera.event, events):
        intake.take(list(frames))
    intake.flush()
    # A kept event ends a block early. Most blocks are cut by the clock, and hold some 51 events.
    whole = replace(blocks[-1], summaries=b"".join(block.summaries for block in blocks))
    summaries = [item for item in whole.items(None, settings) if item.kind == Kind.SUMMARIES]
    n_runs, counts = round(10 * seconds), Counts(received=51)
    with Processes(model) as processes:
        with closing(Delivery(processes.state / "spool", 0, limit_bytes=10**12)) as delivery:
            for index in range(1, n_runs + 1):
                label = blocks[-1].label._replace(run_index=index, run_id=index).pack()
                for _ in range(400):
                    delivery.enter(0, label, (1, index), counts, summaries, (0, 0))
                flags = COMPLETE | LAST * (index == n_runs)
                delivery.enter(0, label, (1, index), Counts(), [], (0, 0), end_flags=flags)
            delivery.commit(0)
        began = time.monotonic()
        commands = {"run": processes.daemon("--once"), "receive": processes.receiver("--once")}
        used = {name: os.wait4(command.process.pid, 0)[2] for name, command in commands.items()}
        seconds = round(time.monotonic() - began, 1)
        stored = sum(
            json.loads(path.read_text())["summaries"] for path in processes.out.glob("*/run.json")
        )
    return {"summaries": stored, "seconds": seconds} | {
        f"{name}_cpu_s": round(usage.ru_utime + usage.ru_stime, 1) for name, usage in used.items()
    }


PARTS: dict[str, Callable[[Path, float, int], dict[str, Any]]] = {
    part.__name__: part for part in (flood, paced, exact, away, long, ready, calibrations, drain)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.parts:
        figures = PARTS[name](options.model, options.seconds, options.repeats)
        print(name, json.dumps(figures), flush=True)
