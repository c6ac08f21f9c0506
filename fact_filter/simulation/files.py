"""Simulated events on disk."""

import dataclasses
import itertools
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import fact_data
from fact_data.tables import TableWriter
from fact_filter.simulation.tables import simulate_chunks
from stream_sim import Simulator, Site, new_buffer

RAW_SUFFIXES = (".fits", ".fits.gz", ".fits.fz")  # the writer explains that it does not compress


def write_simulated_table(
    path: Path,
    particle: str,
    events: int,
    seed: int,
    site: Site,
    progress: Callable[[int], None],
    overwrite: bool,
    jobs: int,
    cluster: str | None,
) -> dict[str, int]:
    """Write a feature table chunk by chunk, and count its events and images."""
    attrs = {"particle": particle, "seed": str(seed), "site": json.dumps(dataclasses.asdict(site))}
    images = 0
    with TableWriter(path, attrs, overwrite) as writer:
        for chunk in simulate_chunks(
            particle, events, seed, site, jobs=jobs, progress=progress, cluster=cluster
        ):
            writer.append(chunk)
            images += int(np.isfinite(chunk["size"]).sum())
    return {"events": writer.rows, "images": images}


def write_raw(
    path: Path,
    particle: str,
    events: int,
    seed: int,
    site: Site,
    progress: Callable[[int], None],
    overwrite: bool,
) -> dict[str, int]:
    """Write raw FITS. One core makes more than a disk takes, so there are no workers."""
    buffer = new_buffer()
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    needed_gb, free_gb = events * buffer.nbytes / 1e9, shutil.disk_usage(folder).free / 1e9
    if needed_gb > free_gb:
        raise OSError(
            f"{events} raw events need {needed_gb:.1f} GB, but {folder} has {free_gb:.1f} GB free"
        )
    simulator = Simulator(site, seed)

    def counted() -> Iterator[fact_data.Event]:
        for event in simulator.events(particle, 0, events, buffers=itertools.repeat(buffer)):
            yield event
            progress(1)

    header = {"PARTICLE": particle, "SEED": str(seed)}
    written = fact_data.write_events(
        path, simulator.run, counted(), header=header, overwrite=overwrite
    )
    return {"events": written}
