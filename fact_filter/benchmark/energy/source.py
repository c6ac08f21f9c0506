"""Where a report's watts come from."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from fact_data.errors import DataError
from fact_filter.benchmark.energy.log import read_log
from fact_filter.benchmark.energy.meters import MeterError, command_meter, find_meter
from fact_filter.benchmark.energy.readings import MAX_WATTS, Recorder, measured
from fact_filter.benchmark.report import Energy, LoadName, Report


class EnergySource:
    """The one source that is named, checked before any long work; by default any meter found."""

    def __init__(
        self,
        meter: str = "auto",
        command: str | None = None,
        log: Path | None = None,
        log_offset_s: float = 0,
        stated_watts: tuple[float, float] | None = None,
    ) -> None:
        named = [meter not in ("auto", "none"), command, log, stated_watts]
        if sum(map(bool, named)) > 1:
            raise ValueError(
                "give only one of --meter, --power-command, --power-log and --estimate-watts"
            )
        if log_offset_s and not (log and abs(log_offset_s) < 1e10):
            raise ValueError("--power-log-offset is a number of seconds, and needs --power-log")
        if stated_watts and not 1e-3 <= stated_watts[0] <= stated_watts[1] <= MAX_WATTS:
            raise ValueError(
                "--estimate-watts takes the machine's watts when idle and then with all cores "
                f"busy: above 0, rising, and at most {MAX_WATTS}"
            )
        if log and not log.is_file():
            raise FileNotFoundError(f"there is no power log at {log}")
        self.is_named = any(named)
        self._log, self._log_offset_s, self._stated_watts = log, log_offset_s, stated_watts
        self._recorder, self._why_none = None, "no meter was asked"
        try:
            if command:
                self._recorder = Recorder(command_meter(command))
            elif meter != "none" and not (log or stated_watts):
                self._recorder = Recorder(find_meter(meter))
        except MeterError as error:
            if self.is_named:
                raise
            self._why_none = str(error)

    def recording(self) -> AbstractContextManager[object]:
        """Hold this while the loads run."""
        return self._recorder or nullcontext()

    def add_to(self, report: Report) -> Report:
        if report.machine.emulated:
            raise DataError("an emulated run has no energy figures: they would be the host's")
        return report.model_copy(update={"energy": self._energy(report)})

    def _energy(self, report: Report) -> Energy:
        if self._recorder:
            return self._recorder.energy(report.loads)
        if self._stated_watts:
            return _estimated(report, *self._stated_watts)
        if not self._log:
            raise MeterError(self._why_none)
        starts = [load.window[0] for load in report.loads.values() if load.window]
        if not starts:
            raise DataError("the report does not say when its loads ran (start_unix_s, seconds)")
        return measured(report.loads, read_log(self._log, min(starts), self._log_offset_s))


def _estimated(report: Report, idle_watts: float, busy_watts: float) -> Energy:
    """Assume that power rises in a straight line with the share of cores in use."""
    cores = report.machine.cores
    used = {name: x.cpu_cores for name, x in report.loads.items() if x.cpu_cores is not None}
    if not used or not cores:
        raise DataError("an estimate needs a report with machine.cores and its loads' cpu_cores")
    watts: dict[LoadName, float] = {
        name: idle_watts + (busy_watts - idle_watts) * min(busy / cores, 1)
        for name, busy in used.items()
    }
    source = (
        f"the filter's CPU time, and a stated {idle_watts:g} W when idle and {busy_watts:g} W "
        f"with all {cores} cores busy"
    )
    return Energy(basis="estimated", source=source, watts=watts | {"idle": idle_watts})
