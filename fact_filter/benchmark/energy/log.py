"""An external meter's log: a table with times, and watts or else volts and amperes."""

import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dateutil import parser

from fact_data.errors import DataError
from fact_data.streams import blaming, open_stream
from fact_data.tables import Table, read_table, table_columns
from fact_filter.benchmark.energy.readings import Readings
from fact_filter.benchmark.energy.units import FACTORS, parse_quantity

MAX_LOG_BYTES = 2**28  # nine hours at 100 readings a second
MAX_JITTER_S = 2

_TITLES = {
    "w": {"power", "p", "pbus", "apower"},
    "v": {"voltage", "v", "u", "vbus", "bus"},
    "a": {"current", "i", "ibus"},
}
_TIME_FACTORS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Best first: a log may have Unix times beside local ones, and those beside a stopwatch.
_TIME_TITLES = ("unix", "epoch", "timestamp", "datetime", "date time", "time", "t", "date", "")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


class _Column(NamedTuple):
    name: str
    unit: str
    factor: float

    def values(self, table: Table) -> np.ndarray:
        cells = table[self.name]
        if cells.dtype.kind != "U":
            return cells * self.factor
        filled = [cell if any(map(str.isdigit, cell)) else "" for cell in cells.tolist()]
        return np.array(
            [parse_quantity(c, self.unit, self.factor) if c else np.nan for c in filled]
        )


def _find(names: Sequence[str], unit: str) -> _Column | None:
    """The column in this unit; among several, the one with the quantity's usual name."""
    words = {name: _words(name) for name in names if _words(name)}
    factors, titles = FACTORS[unit], _TITLES[unit]
    found = [n for n, w in words.items() if w[-1] in factors or (w[-1] in titles and len(w) < 3)]
    if len(found) > 1:
        found = [name for name in found if words[name][0] in titles] or found
    if len(found) > 1:
        raise DataError(f"keep only one of the columns {', '.join(found)}")
    return _Column(found[0], unit, factors.get(words[found[0]][-1], 1.0)) if found else None


def _power_columns(names: Sequence[str]) -> list[_Column]:
    """The columns whose product is the power."""
    if power := _find(names, "w"):
        return [power]
    if (volts := _find(names, "v")) and (amperes := _find(names, "a")):
        return [volts, amperes]
    raise DataError(
        "no column like 'Power (W)', nor 'Voltage (V)' with 'Current (A)', is among "
        f"{', '.join(names)[:300]}"
    )


def _time_columns(names: Sequence[str]) -> list[str]:
    """One column, or the date's and the time's."""
    titled: dict[str, str] = {}
    for name in filter(_words, names):
        words = [w for w in _words(name) if w not in (*_TIME_FACTORS, "utc", "local", "elapsed")]
        titled.setdefault(next((w for w in words if w in ("unix", "epoch")), " ".join(words)), name)
    title = next((title for title in _TIME_TITLES if title in titled), None)
    if title is None:
        raise DataError(f"no column like 'Time' or 'Timestamp' is among {', '.join(names)[:300]}")
    paired = title == "time" and "date" in titled
    return [titled["date"], titled["time"]] if paired else [titled[title]]


def _from_text(texts: list[str], is_utc: bool, near_s: float) -> np.ndarray:
    """The benchmark's date fills in a missing one, and tells day from month."""
    zone = UTC if is_utc or near_s < 1e8 else None  # a stopwatch has no time zone
    day = datetime.fromtimestamp(near_s, zone)
    midnight = datetime(day.year, day.month, day.day)

    def parse_all(parse: Callable[[str], datetime], rows: list[str]) -> np.ndarray:
        moments = {text: parse(text) for text in dict.fromkeys(rows)}
        known = {t: m.replace(tzinfo=m.tzinfo or zone).timestamp() for t, m in moments.items()}
        return np.array([known[text] for text in rows])

    def distance(parse: Callable[[str], datetime]) -> tuple[float, float]:
        unix_s = parse_all(parse, texts[:: len(texts) // 200 + 1])
        return np.abs(unix_s - near_s).min(), np.ptp(unix_s)

    with suppress(ValueError):
        return parse_all(datetime.fromisoformat, texts)
    orders = [partial(parser.parse, default=midnight, dayfirst=first) for first in (False, True)]
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        try:
            return parse_all(min(orders, key=distance), texts)
        except (ValueError, OverflowError, parser.UnknownTimezoneWarning) as error:
            raise DataError(f"a time is unclear ({str(error)[:100]})") from None


def _unix_seconds(table: Table, names: Sequence[str], near_s: float) -> np.ndarray:
    cells, words = table[names[-1]], _words(" ".join(names))
    if cells.dtype.kind == "U":
        rows = zip(*(table[name].astype(str).tolist() for name in names), strict=True)
        return _from_text([" ".join(row) for row in rows], "utc" in words, near_s)
    # Unix times are near 1e9 seconds, so their size gives their unit.
    thousands = int(np.log10(np.nanmax(np.abs(cells), initial=1)) - 8) // 3
    return cells * (1e-3**thousands if thousands >= 0 else _TIME_FACTORS.get(words[-1], 1.0))


@contextmanager
def _whole_lines(path: Path) -> Iterator[Path]:
    """A copy that holds still, without the half line of a logger that is running or was killed."""
    with open_stream(path) as file:
        content = file.read(MAX_LOG_BYTES + 1)
    if len(content) > MAX_LOG_BYTES:
        raise DataError(
            f"over the limit of {MAX_LOG_BYTES >> 20} MiB; cut out the benchmark's hour"
        )
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1] or content)
        copy.flush()
        try:
            yield Path(copy.name)
        except DataError as error:
            raise DataError(str(error).removeprefix(f"{copy.name}: ")) from None


def read_log(path: Path, near_s: float, offset_s: float = 0) -> Readings:
    """Read the log of a benchmark that ran near a Unix time, adding an offset to its clock."""
    with blaming(path), _whole_lines(path) as copy:
        names = table_columns(copy)
        power, clock = _power_columns(names), _time_columns(names)
        table = read_table(copy, [*clock, *(column.name for column in power)])
        watts = np.prod([column.values(table) for column in power], axis=0)
        stamps = table[clock[-1]]
        usable = np.isfinite(watts) & (
            stamps != "" if stamps.dtype.kind == "U" else np.isfinite(stamps)
        )
        if not usable.any():
            raise DataError("the log holds no readings")
        table = {name: table[name][usable] for name in clock}
        unix_s = _unix_seconds(table, clock, near_s - offset_s) + offset_s
        steps = np.diff(unix_s if unix_s[0] <= unix_s[-1] else unix_s[::-1])
        if steps.min(initial=0) < -MAX_JITTER_S:
            raise DataError(
                "its times run both forwards and backwards, as over midnight without a date, "
                "or in two logs joined; keep only the part with the benchmark"
            )
    read = " x ".join(column.name[:40] for column in power)
    return Readings(f"an external meter's log, {path.name[:100]} ({read})", unix_s, watts[usable])
