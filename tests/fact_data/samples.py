"""Small events and files to test with."""

import fitsio
import numpy as np

from fact_data import Calibration, Event


def events(count, n_samples=4, seed=0):
    random = np.random.default_rng(seed)
    return [
        Event(
            random.integers(-1900, -1880, (1440, n_samples), np.int16),
            random.integers(0, 1024, 160, np.int16).repeat(9),
            number=index + 1,
            time_ns=1_484_866_800_123_456_789 + index,
            zenith_deg=12.5,
            azimuth_deg=-70.25,
        )
        for index in range(count)
    ]


def calibration(n_samples=4, seed=0):
    random = np.random.default_rng(seed)
    return Calibration(
        random.random((1440, 1024), np.float32) - 900,
        random.random((1440, 1024), np.float32) + 1800,
        random.random((1440, n_samples)),
        random.random((160, 1024)),
        random.random(1440) + 240,
        random.random(1440),
        random.random(1440) < 0.01,
    )


def event_columns(some):
    return {
        "EventNum": np.array([[event.number] for event in some], np.int32),
        "TriggerType": np.array([[event.trigger_type] for event in some]).astype(np.int16),
        "StartCellData": np.array([event.start_cells for event in some]),
        "Data": np.array([event.samples.reshape(-1) for event in some]),
        "TimeMarker": np.zeros((len(some), 0), np.int16),
    }


def write_with_fitsio(path, name, columns, **keys):
    columns = {column: values for column, values in columns.items() if values.shape[1]}
    with fitsio.FITS(str(path), "rw") as file:
        file.write(columns, extname=name, header=keys)
        file[-1].write_checksum()
    return path


def assert_same_samples(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert (one.number, one.trigger_type) == (other.number, other.trigger_type)
        np.testing.assert_array_equal(one.samples, other.samples)
        np.testing.assert_array_equal(one.start_cells, other.start_cells)
