"""Read photon streams: the arrival times of single photons, as JSON lines or in binary."""

import json
import math
import struct
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fact_data import ceres
from fact_data.camera import N_PIXELS
from fact_data.errors import DataError
from fact_data.event import PHYSICS
from fact_data.streams import Stream, blaming, first_bytes, open_stream, read_exactly

MAX_EVENT_BYTES = 2**23  # all pixels at 500 photons, where they count as saturated, need 3 MB
MAX_EMPTY_LINES = 10_000  # in a row
PASS_4_WINDOW = (30, 130)
_END_OF_PIXEL = 255
_OBSERVED = struct.Struct("<6I2fI")  # night, run, event, s, us, trigger, zenith, azimuth, length
_SIMULATED = struct.Struct("<3I2fI")  # run, event, reuse, zenith, azimuth, length


@dataclass(frozen=True, slots=True, eq=False)
class PhotonEvent:
    """The photons found in one event's traces, sky included, in order of pixel."""

    pixels: np.ndarray  # int16 [photon], CHID
    arrival_samples: np.ndarray  # int16 [photon], counted from the start of the readout
    window: tuple[int, int]  # photons were looked for from the first sample to before the second
    saturated_pixels: np.ndarray  # int16 CHIDs whose photons could not be told apart
    night: int
    run_id: int
    number: int
    trigger_type: int
    time_ns: int
    zenith_deg: float
    azimuth_deg: float
    simulated: bool
    truth: dict[str, float]


def _integers(values: Iterable[int], limit: int, what: str) -> np.ndarray:
    # Not np.asarray, which would make every item as wide as the longest text among them.
    with suppress(TypeError, OverflowError):
        found = np.array(array("q", values))
        if not found.size or 0 <= found.min() <= found.max() < limit:
            return found.astype(np.min_scalar_type(-limit))
    raise DataError(f"{what} must be whole numbers from 0 to {limit - 1}")


def _event(
    pixels: np.ndarray,
    arrivals: np.ndarray,
    window: tuple[int, int],
    saturated: Iterable[int],
    identity: Sequence[int],
    pointing_deg: tuple[float, float],
    truth: dict[str, float] | None,
) -> PhotonEvent:
    """`identity` is in the order of `_OBSERVED`. `truth` is None for a real event."""
    *counts, trigger_type = identity
    what = "Night, Run, Event and UnixTime_s_us"
    night, run_id, number, seconds, microseconds = _integers(counts, 2**32, what).tolist()
    return PhotonEvent(
        pixels,
        arrivals,
        window,
        _integers(saturated, N_PIXELS, "saturated pixels"),
        night,
        run_id,
        number,
        _integers([trigger_type], 2**16, "trigger types").item(),
        seconds * 10**9 + microseconds * 1000,
        *pointing_deg,
        simulated=truth is not None,
        truth=truth or {},
    )


def _from_binary(stream: Stream, mark: bytes) -> PhotonEvent:
    if mark not in (b"phs\x04\x00", b"phs\x04\x01"):
        raise DataError("truncated, corrupt, or not a photon stream of pass 4")
    simulated = bool(mark[-1])
    layout = _SIMULATED if simulated else _OBSERVED
    *identity, zenith, azimuth, length = layout.unpack(read_exactly(stream, layout.size, "it"))
    if simulated:
        identity = [0, *identity[:2], 0, 0, PHYSICS]
    if length > MAX_EVENT_BYTES:
        raise DataError(f"{length} bytes of photons are over the limit of {MAX_EVENT_BYTES}")
    symbols = np.frombuffer(read_exactly(stream, length, "its photons"), np.uint8)
    ends = symbols == _END_OF_PIXEL
    if ends.sum() != N_PIXELS or not ends[-1]:
        raise DataError(f"it has {ends.sum()} pixels, not {N_PIXELS}")
    (n_saturated,) = struct.unpack("<H", read_exactly(stream, 2, "its saturated pixels"))
    saturated = np.frombuffer(read_exactly(stream, 2 * n_saturated, "its saturated pixels"), "<u2")
    arrivals = symbols[~ends].astype(np.int16)
    pixels, window = np.cumsum(ends, dtype=np.int16)[~ends], _checked_window(arrivals)
    truth: dict[str, float] | None = {} if simulated else None
    return _event(pixels, arrivals, window, saturated.tolist(), identity, (zenith, azimuth), truth)


def _checked_window(arrivals: np.ndarray) -> tuple[int, int]:
    first, end = PASS_4_WINDOW
    if arrivals.size and not first <= arrivals.min() <= arrivals.max() < end:
        raise DataError(f"it has photons outside samples {first} to {end - 1}")
    return PASS_4_WINDOW


def _from_json(record: Mapping[str, Any]) -> PhotonEvent:
    def first_of(*names: str, default: Any) -> Any:
        """Pass 4 has the first name, and earlier passes the second."""
        return next((record[name] for name in names if name in record), default)

    lists = first_of("PhotonArrivals_500ps", "PhotonArrivals", default=None)
    if type(lists) is not list or len(lists) != N_PIXELS or set(map(type, lists)) != {list}:
        raise DataError(f"PhotonArrivals_500ps must be {N_PIXELS} lists, one for each pixel")
    arrivals = _integers(list(chain.from_iterable(lists)), 300, "arrival samples")
    if "PhotonArrivals_500ps" in record or not arrivals.size:
        window = _checked_window(arrivals)
    else:  # earlier passes differ and do not say, but the sky fills the window to its edges
        window = int(arrivals.min()), int(arrivals.max()) + 1

    identity = [
        first_of("Night", "NIGHT", default=0),
        first_of("Run", "RUNID", default=0),
        first_of("Event", "EventNum", default=None),
        *first_of("UnixTime_s_us", "UnixTimeUTC", default=(0, 0)),
        first_of("Trigger", "TriggerType", default=PHYSICS),
    ]
    zenith = float(first_of("Zd_deg", "ZdPointing", default=math.nan))
    azimuth = float(first_of("Az_deg", "AzPointing", default=math.nan))
    numbers = {name.lower(): value for name, value in record.items() if type(value) in (int, float)}
    truth = ceres.truth(numbers, zenith, azimuth)
    return _event(
        np.repeat(np.arange(N_PIXELS, dtype=np.int16), list(map(len, lists))),
        arrivals,
        window,
        record.get("SaturatedPixels", []),
        identity,
        (zenith, azimuth),
        truth if truth or "Reuse" in record else None,
    )


def _binary_events(stream: Stream) -> Iterator[PhotonEvent]:
    while mark := stream.read(5):
        yield _from_binary(stream, mark)


def _json_events(stream: Stream) -> Iterator[PhotonEvent]:
    in_list, empty = False, 0
    while line := stream.readline(MAX_EVENT_BYTES + 1):
        if len(line) > MAX_EVENT_BYTES:
            raise DataError(f"its line is over the limit of {MAX_EVENT_BYTES} bytes")
        # Earlier passes wrote one JSON list, but also with one event to a line.
        text = line.decode("utf-8-sig").strip()
        in_list = (in_list or text.startswith("[")) and not text.endswith("]")
        if text := text.strip("[], "):
            try:
                event = _from_json(dict(json.loads(text)))
            except DataError:
                raise
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                raise DataError(f"truncated, or not a photon stream event ({error})") from None
            yield event
        if (empty := 0 if text else empty + 1) > MAX_EMPTY_LINES:
            raise DataError(f"more empty lines before it than the limit of {MAX_EMPTY_LINES}")
    if in_list:
        raise DataError("truncated: the list of events does not end")


class PhotonStream:
    """A file's events; each iteration streams them anew. The first event names the run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parse = _binary_events if first_bytes(path, 3) == b"phs" else _json_events
        first = next(iter(self), None)
        if first is None:
            raise DataError(f"{path}: the photon stream has no events")
        self.night, self.run_id, self.simulated = first.night, first.run_id, first.simulated

    def __iter__(self) -> Iterator[PhotonEvent]:
        with blaming(self.path), open_stream(self.path) as stream:
            position = 1
            try:
                for event in self._parse(stream):
                    yield event
                    position += 1
            except DataError as error:
                raise DataError(f"event {position}: {error}") from None


def open_photon_stream(path: str | PathLike[str]) -> PhotonStream:
    return PhotonStream(Path(path))


def is_photon_stream(path: str | PathLike[str]) -> bool:
    """Told from the content, whatever the name."""
    start = first_bytes(Path(path), 256).removeprefix(b"\xef\xbb\xbf")
    return start.startswith(b"phs") or start.lstrip(b"[ \t\r\n").startswith(b"{")
