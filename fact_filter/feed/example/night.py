"""Write the example night: a short run at each pointing in the logs, among calibration runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fact_data import PEDESTAL, Calibration, DataError, Event, Interval, RunInfo, logs, sky
from fact_data.camera import MM_PER_DEG, MV_PER_COUNT, N_CELLS, N_PIXELS
from fact_data.camera_writer import write_as_camera
from fact_data.coordinates import horizontal_to_camera
from fact_filter.feed.example import constants
from fact_filter.feed.example.logs import copy_logs, make_up_logs
from fact_filter.feed.places import night_folder
from stream_sim import Simulator, Site
from stream_sim.drive import MAX_ZENITH_DEG, Drive
from stream_sim.observation import stated_throughput, triggers
from stream_sim.simulator import new_buffer, stream_key
from stream_sim.site import Source

SITE = Site(trigger_rate_hz=4, pedestal_rate_hz=0.3, source=Source(strength_crab=40))
MOST_RUNS = 8
_SLEW_S = 3  # the first run begins this early
_DRS_BEFORE_S = 60
_DRIFT_COUNTS = 10  # of a pixel's baseline, from one DRS calibration to the next


class _LoggedDrive(Drive):
    """Points as the log says."""

    def __init__(self, interval: Interval, start_s: float, duration_s: float) -> None:
        self.start_ns, self.duration_s = round(start_s * 1e9), duration_s
        self._seconds = np.arange(0, duration_s + 20, 5.0)
        time_s = start_s + self._seconds
        axis = np.array([interval.pointing_ra_deg, interval.pointing_dec_deg], float)
        source = np.array([interval.source_ra_deg, interval.source_dec_deg], float)
        pointing = sky.horizontal(axis[0], axis[1], time_s)

        def in_camera(place: np.ndarray) -> np.ndarray:
            x_mm, y_mm = horizontal_to_camera(
                *sky.horizontal(place[0], place[1], time_s), *pointing
            )
            return x_mm + 1j * y_mm

        self._zenith_deg, self._azimuth_deg = pointing[0], np.unwrap(pointing[1], period=360)
        self._source_mm = in_camera(source if interval.source_name else axis)
        self._north = in_camera(axis + np.array([0, 0.1])) / (0.1 * MM_PER_DEG)


def _plan(folder: Path, night: int, seconds: float) -> list[tuple[float, Interval]]:
    """For each pointing the start of its run: high in the sky, and while the trigger ran."""
    tracking, sources, rates = (
        logs.read_log(path, service) if (path := logs.find_log([folder], night, service)) else None
        for service in (logs.TRACKING, logs.SOURCE, logs.TRIGGER)
    )
    assert tracking
    best: dict[object, tuple[bool, float, float, Interval]] = {}
    for one in logs.tracked_intervals(tracking, sources):
        axis = np.array([one.pointing_ra_deg, one.pointing_dec_deg], float)
        for start_s in np.arange(one.start_s, one.end_s - seconds, 120):
            share = logs.live_share(rates, start_s, start_s + seconds) if rates else None
            zenith_deg = float(sky.horizontal(axis[0], axis[1], start_s)[0])
            choice, key = ((share or 0) < 0.9, zenith_deg, start_s, one), tuple(axis.round(1))
            if zenith_deg < MAX_ZENITH_DEG and (key not in best or choice[:2] < best[key][:2]):
                best[key] = choice
    if not best:
        raise DataError(f"the telescope never tracks for {seconds:g} s in the logs of {night}")
    plan = sorted((choice[2:] for choice in best.values()), key=lambda run: run[0])[:MOST_RUNS]
    return [(plan[0][1].start_s - _SLEW_S, plan[0][1]), *plan[1:]]


class _Camera:
    """Numbers the runs. Its baselines drift, so that each run needs its own DRS file."""

    def __init__(self, folder: Path, night: int, simulator: Simulator) -> None:
        self._folder = folder
        self._true = simulator.run.calibration
        self._run, self._drift = replace(simulator.run, night=night), np.zeros((N_PIXELS, 1), "i2")
        self._random = np.random.default_rng(stream_key(simulator.seed, "drift"))
        self.runs = 0
        folder.mkdir(parents=True)

    def _name(self, ending: str) -> Path:
        return self._folder / f"{self._run.night}_{self._run.run_id:03}{ending}"

    def record(
        self,
        run_type: str,
        events: Iterable[Event],
        most: int,
        close: bool = True,
        info: RunInfo | None = None,
    ) -> Path:
        self.runs += 1
        self._run = replace(self._run, run_id=self.runs, info=info)
        drifted = (replace(event, samples=event.samples + self._drift) for event in events)
        write_as_camera(path := self._name(".fits.fz"), self._run, drifted, most, run_type, close)
        return path

    def calibrate(self, pedestal: Event, time_s: float) -> None:
        self._drift = self._random.normal(0, _DRIFT_COUNTS, self._drift.shape).astype(np.int16)
        baseline_mv = self._true.baseline_mv + self._drift * MV_PER_COUNT
        self._run = replace(self._run, calibration=replace(self._true, baseline_mv=baseline_mv))
        self.record("drs-pedestal", [replace(pedestal, time_ns=round(time_s * 1e9))], 1)
        constants.write_drs(self._name(".drs.fits.gz"), self._run.calibration, time_s, step=2)

    def calibrate_gains(self, time_s: float) -> None:
        """A first step, with all cells read. Its file is of no use for an observation."""
        self._run = replace(self._run, calibration=Calibration.flat(N_CELLS))
        samples, cells = np.zeros((N_PIXELS, N_CELLS), np.int16), np.zeros(N_PIXELS, np.int16)
        self.record("drs-gain", [Event(samples, cells, 1, PEDESTAL, round(time_s * 1e9))], 1)
        constants.write_drs(self._name(".drs.fits.gz"), self._run.calibration, time_s, step=1)


def _site_for(site: Site, interval: Interval) -> Site:
    source = replace(
        site.source,
        name=interval.source_name or "Field",
        ra_deg=interval.source_ra_deg or interval.pointing_ra_deg,
        dec_deg=interval.source_dec_deg or interval.pointing_dec_deg,
        strength_crab=site.source.strength_crab if interval.source_name else 0,
    )
    return replace(site, source=source)


def write_night(
    out: Path,
    own_logs: Path | None,
    seconds: float,
    site: Site | None,
    seed: int,
    advance: Callable[[int], None],
) -> dict[str, Any]:
    """The last observation is cut off in the middle of an event, as by a crash."""
    night = copy_logs(own_logs, out / "aux") if own_logs else make_up_logs(out / "aux")
    plan, site = _plan(night_folder(out / "aux", night), night, seconds), site or SITE
    simulator, folder = Simulator(site, seed), night_folder(out / "raw", night)
    camera, pedestal = _Camera(folder, night, simulator), next(simulator.events("pedestal", 0, 1))
    constants.write_site_constants(out / "calib", simulator.run.calibration, night, plan[0][0])
    camera.calibrate_gains(plan[0][0] - 2 * _DRS_BEFORE_S)
    events, gammas = -1, dict[str, int]()  # less the one that is cut off

    def shown(simulator: Simulator, schedule: list[Any]) -> Iterator[Event]:
        buffer = new_buffer()
        for particle, moment in schedule:
            yield simulator.event(particle, moment.number, moment, buffer)
            advance(1)

    for start_s, interval in plan:
        camera.calibrate(pedestal, start_s - _DRS_BEFORE_S)
        early = replace(pedestal, time_ns=round((start_s - _DRS_BEFORE_S / 2) * 1e9))
        camera.record("ratescan" if start_s == plan[0][0] else "pedestal", [early], 1)
        simulator = Simulator(_site_for(site, interval), stream_key(seed, f"run {camera.runs}"))
        schedule = list(triggers(simulator, drive := _LoggedDrive(interval, start_s, seconds)))
        close, info = start_s != plan[-1][0], RunInfo(throughput=stated_throughput(site, drive))
        path = camera.record("data", shown(simulator, schedule), len(schedule), close, info)
        events += len(schedule)
        if name := interval.source_name:
            gammas[name] = gammas.get(name, 0) + sum(kind == "gamma" for kind, _ in schedule)
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size - 1000 * bool(schedule))
    return {
        "night": night,
        "logs": "copied" if own_logs else "made up",
        "observations": len(plan),
        "other_runs": camera.runs - len(plan),
        "events": events + (not schedule),
        "gammas": gammas,
        "megabytes": sum(file.stat().st_size for file in out.rglob("*.*")) / 1e6,
        "folder": str(folder),
    }
