"""What a benchmark report holds. A Report that exists is valid; docs/bench.md has the format."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from fact_data.errors import DataError
from fact_data.streams import blaming

STREAM_BYTES_PER_S = 180e6
MAX_REPORT_BYTES = 2**20
MAX_ENTRIES = 32


def printable(text: str) -> str:
    """One line, without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in text).strip()


def _not_vanishing(value: float) -> float:
    """Reports are divided by their own figures, so each is either zero or of a sane size."""
    if 0 < value < 1e-9:
        raise ValueError("it is too small to be a measurement")
    return value


Name = Annotated[str, Field(max_length=256), AfterValidator(printable)]
Text = Annotated[str, Field(max_length=2000), AfterValidator(printable)]
Count = Annotated[int, Field(ge=0, le=10**15)]
Amount = Annotated[float, Field(ge=0, le=1e15), AfterValidator(_not_vanishing)]
Positive = Annotated[Amount, Field(gt=0)]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)


class Machine(_Part):
    name: Name
    architecture: Name
    emulated: bool
    cpu: Name | None = None
    cores: Annotated[Count, Field(gt=0)] | None = None
    memory_mb: Amount | None = None
    system: Name | None = None
    compiler: Name | None = None
    instruction_set: Name | None = None


class ModelFacts(_Part):
    """The trees, nodes and layout are the classifier's."""

    digest: Name | None = None
    origin: Name | None = None
    trees: Count | None = None
    nodes: Count | None = None
    layout: Name | None = None


class Latency(_Part):
    p50: Amount | None = None
    p90: Amount | None = None
    p99: Amount | None = None
    max: Amount | None = None


class Load(_Part):
    """One kind of work, kept up for some seconds."""

    events_per_second: Amount
    slowest: Amount | None = None
    fastest: Amount | None = None
    repeats: Count | None = None
    start_unix_s: Annotated[Amount, Field(le=1e10)] | None = None
    seconds: Annotated[Positive, Field(le=1e7)] | None = None
    events: Count | None = None
    lost: Count | None = None
    forwarded: Count | None = None
    latency_us: Latency | None = None
    cpu_cores: Amount | None = None
    memory_mb: Amount | None = None

    @property
    def window(self) -> tuple[float, float] | None:
        """When it began and ended, in Unix seconds."""
        if self.start_unix_s is None or self.seconds is None:
            return None
        return self.start_unix_s, self.start_unix_s + self.seconds

    @property
    def mean_events_per_second(self) -> float:
        """Energy is spent in the slow repeats too, so it is shared out by the mean rate."""
        if self.events is None or self.seconds is None:
            return self.events_per_second
        return self.events / self.seconds


LoadName = Literal["idle", "chain", "all_cores", "stream", "flat_out"]
Loads = dict[LoadName, Load]


class Layout(_Part):
    """The classifier in one of treeframe's layouts, or the reason why it was not timed."""

    row_us: Positive | None = None
    rows_per_second: Positive | None = None
    kilobytes: Amount | None = None
    problem: Text | None = None


class Energy(_Part):
    """`source` says what was measured or assumed, or why nothing was."""

    basis: Literal["measured", "estimated", "not measured"] = "not measured"
    source: Text = ""
    watts: dict[LoadName, Positive] = {}

    @model_validator(mode="after")
    def _watts_have_a_basis(self) -> Self:
        if (self.basis == "not measured") == bool(self.watts):
            raise ValueError('watts go with the basis "measured" or "estimated", and only those')
        return self


class Report(_Part):
    format: Literal["fact-filter report"]
    version: Literal[1]
    program: Name
    machine: Machine
    event_bytes: Annotated[Count, Field(gt=0)]
    events_per_second: Positive
    data: Text | None = None
    model: ModelFacts = ModelFacts()
    loads: Loads = {}
    transport: Name | None = None
    workers: Count | None = None
    stages_us: Annotated[dict[Name, Amount], Field(max_length=MAX_ENTRIES)] = {}
    instructions_per_event: Positive | None = None
    layouts: Annotated[dict[Name, Layout], Field(max_length=MAX_ENTRIES)] = {}
    energy: Energy = Energy()

    @model_validator(mode="after")
    def _an_emulator_has_no_watts(self) -> Self:
        if self.machine.emulated and self.energy.watts:
            raise ValueError("an emulated run has no energy figures: they would be the host's")
        return self

    def load(self, name: LoadName) -> Load | None:
        """The least of reports still has a chain load: its `events_per_second`."""
        least = Load(events_per_second=self.events_per_second) if name == "chain" else None
        return self.loads.get(name, least)

    def headroom(self, events_per_second: float) -> float:
        """How many times the camera's 180 MB/s this rate is."""
        return events_per_second * self.event_bytes / STREAM_BYTES_PER_S

    def joules_per_event(self, name: LoadName, above_idle: bool = False) -> float | None:
        load, watts = self.load(name), self.energy.watts.get(name)
        floor = self.energy.watts.get("idle") if above_idle else 0
        if load is None or watts is None or floor is None or not load.mean_events_per_second:
            return None
        return (watts - floor) / load.mean_events_per_second

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"


def read_report(path: Path) -> Report:
    """Read a report, or the one in a folder that `bench` wrote."""
    path = path / "report.json" if path.is_dir() else path
    with blaming(path), path.open("rb") as file:
        content = file.read(MAX_REPORT_BYTES + 1)
        if len(content) > MAX_REPORT_BYTES:
            raise DataError(f"a report is at most {MAX_REPORT_BYTES >> 20} MiB")
        try:
            return Report.model_validate_json(content.decode("utf-8-sig"))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(str(key)[:40] for key in first["loc"])
            reason = f"{place}: {first['msg']}" if place else first["msg"]
            raise DataError(f"not a benchmark report ({printable(reason)})") from None
