"""Simulated inputs of any size, made when first asked for and kept in the current folder."""

import dataclasses
import shutil
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np

from bench.process import measure
from fact_data import write_events
from fact_data.tables import Table, TableWriter, read_table, write_table
from fact_data.tables.reading import read_table_with_attributes
from fact_filter.chain import MEASURED
from fact_filter.local.processes import FACT_FILTER, Processes
from fact_filter.receiver.hdf5 import write_groups
from fact_filter.receiver.reading import SHARED_FOLDER
from fact_filter.simulation import simulate_table
from stream_sim import Simulator, Site

POOL_ROWS = 20_000
RUN_S = 300
ROWS_IN_A_RUN = RUN_S * 68


@cache
def _pool(particle: str) -> Table:
    path = Path(f"pool-{particle}.h5")
    if not path.exists():
        write_table(path, simulate_table(particle, POOL_ROWS, seed=1))
    return read_table(path)


def _rows(particle: str, count: int, seed: int) -> Table:
    """Drawn from the pool, and blurred by 2% so that no two images are the same."""
    random = np.random.default_rng(seed)
    drawn = random.integers(POOL_ROWS, size=count)
    rows = {name: column[drawn] for name, column in _pool(particle).items()}
    for name in MEASURED:
        rows[name] *= 1 + 0.02 * random.standard_normal(count, np.float32)
    return rows


def table(rows: int, particle: str = "proton", suffix: str = "h5") -> Path:
    path = Path(f"{particle}-{rows}.{suffix}")
    if not path.exists():
        with TableWriter(path) as writer:
            for start in range(0, rows, 250_000):
                writer.append(_rows(particle, min(250_000, rows - start), start))
    return path


def raw(events: int) -> Path:
    path, simulator = Path(f"raw-{events}.fits"), Simulator(Site(), seed=1)
    if not path.exists():
        some = islice(cycle(simulator.events("proton", 0, min(events, 100))), events)
        numbered = (dataclasses.replace(event, number=n) for n, event in enumerate(some, 1))
        write_events(path, simulator.run, numbered)
    return path


def model() -> Path:
    path = Path("bench.model")
    if not path.exists():
        measure([*FACT_FILTER, "train", "--out", path])
    return path


def _one_run() -> Path:
    """Five minutes of the Crab, as daemon and receiver leave them."""
    if not (folder := Path("one-run")).exists():
        with Processes(model()) as processes:
            commands = processes.receiver("--once"), processes.daemon("--once")
            for command in processes.replay("--events", ROWS_IN_A_RUN, "--rate", "max"), *commands:
                command.process.wait()
                command.figures()
            shutil.move(processes.out, folder)
    return folder


def received(runs: int) -> Path:
    """A receiver's folder with copies of one run, each later and with its centroids moved."""
    if not (folder := Path(f"received-{runs}")).exists():
        (original,) = (path.parent for path in _one_run().glob("[0-9]*/run.json"))
        shutil.copytree(_one_run() / SHARED_FOLDER, folder / SHARED_FOLDER)
        for run, path in product(range(runs), sorted(original.iterdir())):
            (copy := folder / f"{run:03}" / path.name).parent.mkdir(exist_ok=True)
            if not path.name.startswith("summaries"):
                copy.hardlink_to(path)
                continue
            attributes, rows = read_table_with_attributes(path)
            rows["time_ns"] += run * RUN_S * 10**9
            rows["cog_x"] += run / 1000
            write_groups(copy, {"events": rows}, attributes | {"run_id": run})
    return folder
