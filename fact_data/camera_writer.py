"""Write a run as FACT's acquisition does: zfits, without source, pointing or calibration."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fact_data.camera import MV_PER_COUNT
from fact_data.event import Event, Run
from fact_data.fits import _codec
from fact_data.fits.tiles import Row
from fact_data.fits.write import row_type, write_primary
from fact_data.fits.zfits_write import write_compressed
from fact_data.raw_writer import camera_columns, camera_keys, fill_camera_columns


def write_as_camera(
    path: Path,
    run: Run,
    events: Iterable[Event],
    most_events: int,
    run_type: str = "data",
    close: bool = True,
) -> None:
    """The file grows event by event. Unless it is to `close` it, it ends as after a crash."""
    offsets = np.round(run.calibration.baseline_mv / MV_PER_COUNT).astype(np.int16)
    dtype, negative = row_type(camera_columns(run.calibration.n_samples)), -offsets

    def rows() -> Iterator[tuple[Row, Row]]:
        record = np.zeros(1, dtype.newbyteorder("="))
        row = {name: record[name][0] for name in dtype.names or ()}
        for event in events:
            fill_camera_columns(record, event)
            reduced = event.samples.copy()
            _codec.add_offsets(reduced, event.start_cells, negative)
            yield row, row | {"Data": reduced.reshape(-1)}

    table = {"OffsetCalibration": offsets.reshape(-1)}
    table_type = row_type({"OffsetCalibration": (np.int16, offsets.size)})
    with path.open("xb") as file:
        write_primary(file)
        write_compressed(file, "ZDrsCellOffsets", table_type, [(table, table)], 1, {})
        keys = camera_keys(run) | {"RUNTYPE": run_type}
        if run.info and run.info.throughput:
            keys["THRUPUT"] = run.info.throughput
        write_compressed(file, "Events", dtype, rows(), max(most_events, 1), keys, close)
