"""What a run knows of the sky and of its own making. It travels as JSON (docs/wire.md)."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fact_data.coordinates import ALTITUDE_M, LATITUDE_DEG, LONGITUDE_DEG
from fact_data.errors import DataError

MAX_INFO_BYTES = 65_536
_LAST_TIME_S = 2**63 / 1e9  # that an event can have


def plain_name(name: str) -> str:
    """The same for the usual spellings of a source."""
    plain = re.sub(r"[\s_]", "", name).casefold()
    return re.sub("^(markarian|mkn)", "mrk", plain).removesuffix("nebula")


def _check_number(owner: object, name: str, low: float, high: float, optional: bool = True) -> None:
    value = getattr(owner, name)
    if value is None and optional:
        return
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        raise DataError(
            f"run info: {name} must be a number from {low:g} to {high:g}, not {value!r:.40}"
        )
    object.__setattr__(owner, name, float(value))


def _check_text(name: str, value: object) -> None:
    if not (isinstance(value, str) and value.isprintable()):
        raise DataError(f"run info: {name} must be printable text, not {value!r:.40}")


@dataclass(frozen=True)
class Observatory:
    """Where the telescope stands; by default, FACT's place on La Palma."""

    name: str = "FACT"
    latitude_deg: float = LATITUDE_DEG
    longitude_deg: float = LONGITUDE_DEG  # east is positive
    altitude_m: float = ALTITUDE_M

    def __post_init__(self) -> None:
        _check_text("the site's name", self.name)
        _check_number(self, "latitude_deg", -90, 90, optional=False)
        _check_number(self, "longitude_deg", -180, 360, optional=False)
        _check_number(self, "altitude_m", -500, 9000, optional=False)


@dataclass(frozen=True)
class Interval:
    """A time in which the telescope follows one point of the sky. None stands for unknown.

    Directions are ICRS. A field without a source has a pointing, but no name and no source.
    """

    start_s: float  # Unix time, included
    stop_s: float | None = None  # excluded; None for the end of the run, whenever that is
    source_name: str = ""
    source_ra_deg: float | None = None
    source_dec_deg: float | None = None
    pointing_ra_deg: float | None = None
    pointing_dec_deg: float | None = None
    live_share: float | None = None  # of the elapsed time, in which the camera could trigger

    def __post_init__(self) -> None:
        _check_number(self, "start_s", 0, _LAST_TIME_S, optional=False)
        _check_number(self, "stop_s", self.start_s, _LAST_TIME_S)
        _check_text("source_name", self.source_name)
        for ra, dec in ("source_ra_deg", "source_dec_deg"), ("pointing_ra_deg", "pointing_dec_deg"):
            _check_number(self, ra, 0, 360)
            _check_number(self, dec, -90, 90)
            if (getattr(self, ra) is None) != (getattr(self, dec) is None):
                raise DataError(f"run info: {ra} and {dec} go together")
        _check_number(self, "live_share", 0, 1)

    @property
    def end_s(self) -> float:
        """`stop_s`, as a number to compare with."""
        return math.inf if self.stop_s is None else self.stop_s


@dataclass(frozen=True)
class RunInfo:
    """Outside its intervals, nothing is known of where a run's telescope looked."""

    site: Observatory = Observatory()
    intervals: tuple[Interval, ...] = ()
    # Where each kind of constant came from, in words: {"drs": "20130102_040.drs.fits.gz", ...}
    constants: Mapping[str, str] = field(default_factory=dict)
    replayed: bool = False  # the events are from an archive, not from the sky as it is now
    # The share of the usual light that reaches the sensors, if the cosmic rays' rate cannot tell:
    # a simulation with a thinned background states it.
    throughput: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "intervals", tuple(self.intervals))
        if any(first.end_s > second.start_s for first, second in pairwise(self.intervals)):
            raise DataError("run info: the intervals must ascend and not overlap")
        if not isinstance(self.constants, Mapping):
            raise DataError("run info: constants must be an object")
        object.__setattr__(self, "constants", dict(self.constants))
        for kind, origin in self.constants.items():
            _check_text("a kind of constants", kind)
            _check_text(f"constants.{kind:.40}", origin)
        if not isinstance(self.replayed, bool):
            raise DataError("run info: replayed must be true or false")
        _check_number(self, "throughput", 0, 100)

    def interval_index(self, time_ns: np.ndarray) -> np.ndarray:
        """For each time, the position of its interval in `intervals`, or -1."""
        time_s = np.asarray(time_ns) * 1e-9
        index = np.searchsorted([one.start_s for one in self.intervals], time_s, "right") - 1
        ends_s = np.array([*(one.end_s for one in self.intervals), -math.inf])
        return np.where(time_s < ends_s[index], index, -1)

    def column(self, name: str, time_ns: np.ndarray) -> np.ndarray:
        """A number of `Interval`, such as `live_share`, for each time; NaN where unknown."""
        values = np.array([*(getattr(one, name) for one in self.intervals), None], float)
        return values[self.interval_index(time_ns)]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"intervals": [asdict(one) for one in self.intervals]}

    @classmethod
    def from_dict(cls, document: object) -> Self:
        """Keys that we do not know are passed over, so that a sender may say more."""
        known = _known_keys(cls, document)
        intervals = known.get("intervals", [])
        if not isinstance(intervals, list):
            raise DataError("run info: intervals must be a list")
        needed: dict[str, Any] = {"start_s": None}  # so that its lack is refused by name
        known["intervals"] = [Interval(**needed | _known_keys(Interval, one)) for one in intervals]
        known["site"] = Observatory(**_known_keys(Observatory, known.get("site", {})))
        return cls(**known)

    def to_json(self) -> bytes:
        data = json.dumps(self.to_dict(), separators=(",", ":"), ensure_ascii=False).encode()
        _check_size(data)
        return data

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        _check_size(data)
        try:
            document = json.loads(data.decode())
        except (ValueError, RecursionError) as error:
            raise DataError(f"run info is not JSON in UTF-8: {error}") from None
        return cls.from_dict(document)


def _known_keys(kind: type, document: object) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise DataError(f"run info: expected an object, not {type(document).__name__}")
    return {one.name: document[one.name] for one in fields(kind) if one.name in document}


def _check_size(data: bytes) -> None:
    if len(data) > MAX_INFO_BYTES:
        raise DataError(f"run info of {len(data)} bytes is over the limit of {MAX_INFO_BYTES}")
