"""What the simulator's tests share."""

import numpy as np

from fact_filter.simulation import simulate_table

PARTICLE = "corsika_run_header_particle_id"
ENERGY = "corsika_event_header_total_energy"


def millivolts(event, calibration):
    """FACT's DRS calibration, written out."""
    cells = (event.start_cells[:, None] + np.arange(300)) % 1024
    baseline = np.take_along_axis(calibration.baseline_mv, cells, 1)
    gain = np.take_along_axis(calibration.cell_gain_mv, cells, 1)
    return (
        (event.samples * (2000 / 4096) - baseline - calibration.trigger_offset_mv) * 1907.35 / gain
    )


def table(particle, events, site=None, seed=1):
    return simulate_table(particle, events, seed, site, jobs=1)


def rows(table, mask):
    return {name: column[mask] for name, column in table.items()}
