"""The boards, counted under emulation; and the standalone runner, measured here.

python -m bench.boards MODEL [counts layouts stream] [--events N] [--seconds S]
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import treeframe
from bench.daemon import EVENTS_PER_S, WARM_UP_S, Bench, bench, cpu_share, memory_mb
from bench.reference import REFERENCE_DATA
from bench.rig import wait_for
from fact_filter.boards import TARGETS
from fact_filter.boards.build import build
from fact_filter.boards.counting import Counts, count_forest
from fact_filter.boards.counting.events import count_events, record
from fact_filter.model import Model
from fact_filter.model.inputs import image_inputs
from fact_filter.simulation import simulate_table
from stream_sim import Site, night, photon_stream_events

REAL_RUN = REFERENCE_DATA / "phs" / "real_20170119_229_pass4.phs.gz"
LAYOUTS = ("lockstep", "optimised-native", "optimised-if-else")
REPEATS = 3


def _rounded(counts: Counts) -> dict[str, int]:
    return {name: round(value) for name, value in counts._asdict().items()}


def counts(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Raw event to summary. Every build must give the same summaries."""
    model, figures = Model.load(arguments.model), {}
    runs = {"simulated": night(Site(), seed=1, events=arguments.events)}
    if REAL_RUN.exists():
        runs["real photons"] = photon_stream_events(REAL_RUN)
    for data, (run, events) in runs.items():
        record(run, events, folder / "recording")
        results = set()
        for name, target in TARGETS.items():
            vector, summaries = count_events(target, model, folder / "recording")
            scalar, plain = count_events(target, model, folder / "recording", scalar=True)
            results |= {summaries.tobytes(), plain.tobytes()}
            figures[f"{data}, {name}"] = _rounded(Counts(*vector.mean(axis=0))) | {
                "median": round(np.median(vector[:, 0])),
                "most": int(vector[:, 0].max()),
                "scalar": round(scalar[:, 0].mean()),
                "events": len(summaries),
                "images": int(np.isfinite(summaries["size"]).sum()),
            }
        if len(results) != 1:
            raise AssertionError(f"the targets disagree on the {data} events")
    return figures


def layouts(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """The classifier alone, for one simulated background image, with warm caches."""
    classifier, figures = Model.load(arguments.model).forests["classifier"], {}
    inputs, _ = image_inputs(simulate_table("proton", 2000, seed=1, jobs=1))
    for name in "pi2", "pi4", "t4240":
        for layout in LAYOUTS:
            target = TARGETS[name]
            files = treeframe.export(classifier.forest, "forest", layout, target=target.treeframe)
            _, source = files.write(folder, overwrite=True)
            rows = inputs[:, classifier.columns]
            counted = count_forest(target, [source], "forest", rows, files.options.flags)
            figures[f"{name}, {layout}"] = _rounded(counted)
    return figures


@contextmanager
def _taking(taker: str, model: Path, program: Path) -> Iterator[tuple[Bench, int]]:
    """A rig in which `taker` waits for the camera, and its process id."""
    with bench(model, "tcp") as rig:
        if taker == "bare":
            yield rig, rig.bare()
        elif taker == "python":
            rig.receiver()
            yield rig, rig.daemon().process.pid
        else:
            rig.receiver()
            links = "--input", rig.camera, "--output", f"ipc://{rig.folder}/uplink"
            with subprocess.Popen([program, *links], stderr=subprocess.DEVNULL) as runner:
                try:
                    yield rig, runner.pid
                finally:
                    runner.kill()


def stream(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """The x86-64 runner beside the Python daemon and a bare pyzmq receiver: median and range."""
    program = build(Model.load(arguments.model), TARGETS["x86-64"], folder / "x86-64")
    seen = defaultdict(list)
    for taker in ["bare", "python", "runner"] * REPEATS:
        with _taking(taker, arguments.model, program) as (rig, pid):
            replay = rig.replay((arguments.seconds + WARM_UP_S) * EVENTS_PER_S, "180MB/s")
            wait_for(lambda: "Sending" in replay.log)  # noqa: B023
            time.sleep(WARM_UP_S / 3)
            seen[f"{taker}: cores at 180 MB/s"].append(cpu_share(pid, arguments.seconds))
            seen[f"{taker}: peak MB at 180 MB/s"].append(memory_mb(pid))
        with _taking(taker, arguments.model, program) as (rig, pid):
            sent = rig.replay(1000 * arguments.seconds, "max").figures()
            seen[f"{taker}: MB/s flat out"].append(sent["megabytes_per_second"])
            if taker == "runner":  # the others have ended
                seen["runner: peak MB flat out"].append(memory_mb(pid))
    return {
        name: np.round(np.percentile(values, [50, 0, 100]), 3).tolist()
        for name, values in sorted(seen.items())
    }


PARTS = {part.__name__: part for part in (counts, layouts, stream)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.boards", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--events", type=int, default=200, help="simulated ones to count")
    parser.add_argument("--seconds", type=float, default=3, help="of each measurement")
    chosen = parser.parse_args()
    for part in chosen.parts:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps({part: PARTS[part](chosen, Path(scratch))}, indent=1), flush=True)
