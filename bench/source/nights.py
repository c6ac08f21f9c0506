"""The time and memory that `analyze` takes for ten nights of five-minute runs."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bench.process import measure as measure_process
from bench.source.sky import Sky
from fact_data.spectrum import CRAB
from fact_filter.analysis.counting import CENTROID
from fact_filter.daemon.selection import pack_response
from fact_filter.local.processes import FACT_FILTER
from fact_filter.model.regions import DIRECTION, ENERGY
from fact_filter.receiver.attachments import Attachments
from fact_filter.receiver.hdf5 import write_groups
from fact_filter.receiver.reading import SHARED_FOLDER

NIGHTS, RUNS, RUN_S, TRIGGERS_HZ = 10, 96, 300, 69


def _write_run(sky: Sky, number: int, path: Path) -> None:
    """With the triggers that have no image, too."""
    images, rows = sky.run(number, CRAB, RUN_S), RUN_S * TRIGGERS_HZ
    places = np.sort(sky.random.choice(rows, len(images["score"]), replace=False))
    nearest = np.searchsorted(places, np.arange(rows)).clip(max=len(places) - 1)
    table = {name: values[nearest] for name, values in images.items()}
    blank = places[nearest] != np.arange(rows)
    for name in "size", "width", ENERGY, *DIRECTION, *CENTROID:
        table[name][blank] = np.nan
    table["score"][blank] = 0
    waits_s = sky.random.exponential(1 / TRIGGERS_HZ, rows)
    table["time_ns"] = table["time_ns"][0] + (waits_s.cumsum() * 1e9).astype(np.int64)
    table |= {"live_time_s": waits_s.astype(np.float32), "event_num": np.arange(rows)}
    facts = {"run_id": number, "source_name": "Crab", "model": "0", **sky.model.cuts._asdict()}
    write_groups(path, {"events": table}, facts)


def measure(sky: Sky) -> dict[str, Any]:
    """The nights are copies of one."""
    packed = pack_response(sky.model)
    digest = hashlib.sha256(packed).digest()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        Attachments(folder / SHARED_FOLDER).add(digest, packed)
        for number in range(RUNS):
            _write_run(sky, number, folder / "run.h5")
            for night in range(NIGHTS):
                (run := folder / f"{night}_{number}").mkdir()
                (run / "run.json").write_text(json.dumps({"responses": {"0": digest.hex()}}))
                with h5py.File(shutil.copy(folder / "run.h5", run / "summaries-1.h5"), "a") as file:
                    file.attrs["night"] = night
            (folder / "run.h5").unlink()
        used = measure_process([*FACT_FILTER, "analyze", folder, "--json"])
    found = json.loads(used.output)
    return used._asdict() | {"output": {name: found[name] for name in ("live_time_s", "flux_crab")}}
