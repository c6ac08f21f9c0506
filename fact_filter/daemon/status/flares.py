"""Hand the blocks' summaries to the running analysis of their source, a step at a time."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from fact_data import DataError, RunInfo
from fact_data.run_info import plain_name
from fact_filter.analysis.running import RunningSource
from fact_filter.analysis.steady import History
from fact_filter.daemon.blocks import Block
from fact_filter.model.regions import SOURCE, regions_apart

HISTORY_FILE = "sources.json"
SAVE_STEPS = 90  # half an hour
MAX_STEP_ROWS = 2**16  # so that a stuck clock, under which no step ends, fills no memory


def with_off_regions(block: Block) -> np.ndarray:
    """The block's summaries from the time when on and off regions existed and lay apart."""
    rows = block.rows
    if not block.label.uses_source:
        return rows[:0]
    apart = regions_apart(block.model, {name: rows[name] for name in SOURCE})
    return rows if apart.all() else rows[apart]


def flare_alarm(flare: dict[str, Any]) -> str:
    rise = "{excess_per_hour:.0f} gammas/h against a steady {steady_per_hour:.0f}"
    if flare["flux_crab"] is not None:
        rise = "{flux_crab:.1f} Crab against a steady {steady_crab:.2f}"
    start, end = (datetime.fromtimestamp(flare[x] // 10**9, UTC) for x in ("start_ns", "end_ns"))
    text = f"{{source_name}} is flaring: {rise}, from {start:%H:%M} to {end:%H:%M} UTC"
    return (text + " ({on} on, {off} off)").format(**flare)


def _read_info(packed: bytes | None) -> RunInfo:
    try:
        return RunInfo.from_json(packed) if packed else RunInfo()
    except DataError:
        return RunInfo(replayed=True)  # nothing vouches for it


def _origin(info: RunInfo, time_ns: int) -> dict[str, Any]:
    """An alert overtakes its run's description, so it brings along what a VOEvent needs."""
    ra, dec = (float(info.column(f"source_{x}_deg", np.array(time_ns))) for x in ("ra", "dec"))
    position = {} if np.isnan(ra) else {"ra_deg": ra, "dec_deg": dec}
    return position | {"site": info.site.name[:64], "replayed": info.replayed}


class FlareWatch:
    """The sender calls `watch`; any thread may read the attributes."""

    def __init__(self, steady_per_hour: float | None, state_folder: Path) -> None:
        self._steady_per_hour = steady_per_hour
        self._history = History(state_folder / HISTORY_FILE)
        self._subject: object = None
        self._info = RunInfo()  # of the present run
        self._source: RunningSource | None = None
        self._rows: list[np.ndarray] = []  # of the step that has not ended
        self._rows_s, self._n_rows, self._steps = 0.0, 0, 0
        self.alerts = self.on = self.off = 0
        #: The latest source's figures for the night so far.
        self.source: dict[str, Any] | None = None
        #: The flare that is going on in the present run.
        self.active: dict[str, Any] | None = None

    def watch(self, block: Block) -> dict[str, Any] | None:
        """Returns an alert if a flare begins in this block."""
        alert = None
        if block.info or block.calibration is not None:
            self._info = _read_info(block.info)
        if block.summaries and len(rows := with_off_regions(block)):
            source = self._turn_to(block)
            self.on += int((rows["region"] == 0).sum())
            self.off += int((rows["region"] > 0).sum())
            while len(rows):
                elapsed_s = self._rows_s + rows["live_time_s"].cumsum(dtype=float)
                end = int(np.searchsorted(elapsed_s, source.test.step_left_s)) + 1
                self._rows.append(rows[:end])
                self._rows_s, self._n_rows = elapsed_s[:end][-1], self._n_rows + len(rows[:end])
                if end <= len(rows) or self._n_rows > MAX_STEP_ROWS:
                    alert = self._count(source) or alert
                rows = rows[end:]
        if block.end_flags is not None and self._source:
            # The windows go on in the source's next run: FACT's last five minutes each.
            alert = self._count(self._source) or alert
            self.active = None
            self._history.save()
        return alert and alert | _origin(self._info, alert["end_ns"])

    def _turn_to(self, block: Block) -> RunningSource:
        """Slews and empty fields between a source's runs do not get here, and so reset nothing."""
        label, cuts = block.label, block.model.cuts
        subject = (
            *(plain_name(label.source_name), label.simulated, label.night),
            *(block.model.digest, cuts.region_threshold, cuts.source_radius_mm),
        )
        if self._source is None or subject != self._subject:
            name, steady = label.source_name, self._steady_per_hour
            nights = self._history.nights(name, bool(label.simulated), label.night)
            self._source = RunningSource(name, block.model, *nights, steady)
            self._subject, self.on, self.off, self.active = subject, 0, 0, None
            self._rows, self._rows_s, self._n_rows = [], 0.0, 0
            self.source = self._source.figures()
        return self._source

    def _count(self, source: RunningSource) -> dict[str, Any] | None:
        if not self._rows:
            return None
        rows = np.frombuffer(b"".join(each.tobytes() for each in self._rows), self._rows[0].dtype)
        self._rows, self._rows_s, self._n_rows = [], 0.0, 0
        table = {name: rows[name] for name in rows.dtype.names or ()}
        began = source.add(table, self._info.throughput)
        self.source = source.figures()
        self.active = source.describe(flare) if (flare := source.test.active) else None
        self.alerts += began is not None
        self._steps += 1
        if self._steps % SAVE_STEPS == 0:
            self._history.save()
        return self.active if began else None
