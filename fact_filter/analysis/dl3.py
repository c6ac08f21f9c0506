"""Write observations in the Gamma Astro Data Formats, version 0.3, with their two index files."""

import gzip
import io
import math
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import erfa
import numpy as np

from fact_data.fits.write import write_primary, write_whole_table
from fact_data.publish import check_free, publish
from fact_data.sky import offset_by
from fact_filter.analysis.irf import Columns, response_tables
from fact_filter.analysis.observations import Observation

HDU_INDEX, OBS_INDEX = "hdu-index.fits.gz", "obs-index.fits.gz"
_UNIX_MJD, _DAY_NS = 40587, 86400 * 10**9
# By class: the name, the type in the index, and the keys HDUCLAS1 and following.
_HDUS = {
    "events": ("EVENTS", "events", ["EVENTS"]),
    "gti": ("GTI", "gti", ["GTI"]),
    "aeff_2d": ("EFFECTIVE AREA", "aeff", ["RESPONSE", "EFF_AREA", "POINT-LIKE", "AEFF_2D"]),
    "edisp_2d": ("ENERGY DISPERSION", "edisp", ["RESPONSE", "EDISP", "POINT-LIKE", "EDISP_2D"]),
    # Not indexed: gammapy 2.1 fails on a table of one bin, and reads the key RAD_MAX instead.
    "rad_max_2d": ("RAD_MAX", None, ["RESPONSE", "RAD_MAX", "POINT-LIKE", "RAD_MAX_2D"]),
}
_INDEXED = {
    "OBS_ID": "",
    **dict.fromkeys(("RA_PNT", "DEC_PNT", "ZEN_PNT", "ALT_PNT", "AZ_PNT"), "deg"),
    **dict.fromkeys(("ONTIME", "LIVETIME", "TSTART", "TSTOP"), "s"),
    **dict.fromkeys(("DEADC", "DATE-OBS", "TIME-OBS", "DATE-END", "TIME-END", "OBJECT"), ""),
}


class _Table(NamedTuple):
    name: str
    classes: list[str]
    columns: Columns
    keys: dict[str, Any]


def _ascii(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "".join(filter(str.isprintable, letters))


def _utc(time_ns: int) -> datetime:
    return datetime.fromtimestamp(int(time_ns) // 10**9, UTC)


def _leap_seconds(time_ns: int) -> float:
    with warnings.catch_warnings(action="ignore"):  # of years for which they are not known yet
        return float(erfa.dat(*_utc(time_ns).timetuple()[:3], 0))


def _on_the_sky(observation: Observation) -> tuple[list[float], tuple[np.ndarray, np.ndarray]]:
    """RA and Dec of the pointing, and of the events. They keep their places relative to it and to
    the source, so that the regions on the sky hold just the events that those in the camera did."""
    wobble = observation.wobble_deg
    ra_deg, dec_deg = map(float, offset_by(*observation.position, 1j * wobble.conjugate()))
    back = abs(wobble) * np.exp(
        1j * erfa.pas(*np.radians([ra_deg, dec_deg, *observation.position]))
    )
    steps = back * observation.events["place"].astype(complex)
    return [ra_deg, dec_deg], offset_by(ra_deg, dec_deg, steps)


def _time_keys(zero_ns: int) -> dict[str, Any]:
    reference = {"MJDREFI": _UNIX_MJD + zero_ns // _DAY_NS, "MJDREFF": 0.0}
    return reference | {"TIMEUNIT": "s", "TIMESYS": "UTC", "TIMEREF": "LOCAL"}


def _tables(observation: Observation, obs_id: int, zero_ns: int) -> list[_Table]:
    setup, events, good_ns = observation.setup, observation.events, observation.good_times_ns
    # FITS counts elapsed seconds, and Unix time leaves out the leap seconds.
    leap_s = _leap_seconds(good_ns[0, 0]) - _leap_seconds(zero_ns)
    good_s, time_s = ((x - zero_ns) / 1e9 + leap_s for x in (good_ns, events["time_ns"]))
    live_time_s = float(observation.exposure.live_time_s.sum())
    on_time_s = max(float(np.diff(good_s).sum()), 1e-9)
    (pointing, sky), site = _on_the_sky(observation), setup.site
    start, end = _utc(good_ns[0, 0]), _utc(good_ns[-1, 1])
    common = {"OBS_ID": obs_id, **dict.fromkeys(("TELESCOP", "INSTRUME"), _ascii(site.name))}
    timing = _time_keys(zero_ns)
    header = {
        **timing,
        **{"TSTART": good_s[0, 0], "TSTOP": good_s[-1, 1], "ONTIME": on_time_s},
        **{"LIVETIME": live_time_s, "DEADC": min(live_time_s / on_time_s, 1.0)},
        **{"DATE-OBS": f"{start:%Y-%m-%d}", "TIME-OBS": f"{start:%H:%M:%S}"},
        **{"DATE-END": f"{end:%Y-%m-%d}", "TIME-END": f"{end:%H:%M:%S}"},
        **{"OBS_MODE": "POINTING", "RA_PNT": pointing[0], "DEC_PNT": pointing[1]},
        **{"ZEN_PNT": observation.zenith_deg, "ALT_PNT": 90 - observation.zenith_deg},
        **{"AZ_PNT": observation.azimuth_deg, "RADECSYS": "ICRS", "EQUINOX": 2000.0},
        **{"OBJECT": _ascii(setup.target.name), "RA_OBJ": observation.position[0]},
        **{"DEC_OBJ": observation.position[1], "SIMULATE": setup.target.simulated},
        **{"GEOLON": site.longitude_deg, "GEOLAT": site.latitude_deg, "ALTITUDE": site.altitude_m},
        **{"ORIGIN": _ascii(site.name), "NIGHT": setup.run[0], "RUNID": setup.run[1]},
        **{"MINSCORE": setup.cuts[0], "THROUGHP": observation.exposure.throughput.mean()},
    }
    columns = {"EVENT_ID": (events["number"], ""), "TIME": (time_s, "s"), "RA": (sky[0], "deg")}
    columns |= {"DEC": (sky[1], "deg"), "ENERGY": (events["energy_tev"], "TeV")}
    radius_deg = math.sqrt(setup.cuts[1])
    tables = {
        "events": columns | {"GAMMANESS": (events["score"], "")},
        "gti": {"START": (good_s[:, 0], "s"), "STOP": (good_s[:, 1], "s")},
        **response_tables(observation.exposure, abs(observation.wobble_deg), radius_deg),
    }
    keys = {"events": header, "gti": timing}
    return [
        _Table(name, classes, tables[kind], common | keys.get(kind, {"RAD_MAX": radius_deg}))
        for kind, (name, _, classes) in _HDUS.items()
    ]


def _obs_ids(observations: Sequence[Observation]) -> Iterator[int]:
    """Night and run, as FACT has it; with three more digits where a run has several pointings."""
    runs, taken = Counter(each.setup.run for each in observations), set()
    for each in observations:
        night, run_id = run = each.setup.run
        number = (night * 1000 + run_id) * (1000 if runs[run] > 1 else 1)
        while number in taken:
            number += 1
        taken.add(number)
        yield number


@cache
def _format_keys() -> dict[str, str]:
    keys = {"HDUCLASS": "GADF", "HDUDOC": "https://gamma-astro-data-formats.readthedocs.io"}
    return keys | {"HDUVERS": "0.3", "CREATOR": f"fact-filter {version('fact-filter')}"}


def _write_table(file: BinaryIO, table: _Table) -> None:
    keys, flat = {}, {}
    for field, (name, (values, unit)) in enumerate(table.columns.items(), 1):
        if unit:
            keys[f"TUNIT{field}"] = unit
        if values.ndim > 1:
            keys[f"TDIM{field}"] = f"({','.join(map(str, values.shape[:0:-1]))})"
        rows = values.reshape(len(values), math.prod(values.shape[1:]))
        flat[name] = rows.astype("S").view("S1") if values.dtype.kind == "U" else rows
    keys |= _format_keys() | {f"HDUCLAS{n}": text for n, text in enumerate(table.classes, 1)}
    write_whole_table(file, table.name, flat, keys | table.keys)


def _write(path: Path, tables: list[_Table], overwrite: bool) -> None:
    write_primary(file := io.BytesIO())
    for table in tables:
        _write_table(file, table)
    with publish(path, overwrite) as draft:
        draft.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(file.getvalue()))


def _index(rows: Sequence[Sequence[Any]], units: dict[str, str]) -> Columns:
    columns = map(np.array, zip(*rows, strict=True))
    return {name: (x, unit) for (name, unit), x in zip(units.items(), columns, strict=True)}


def check_folder(folder: Path, overwrite: bool) -> None:
    for name in HDU_INDEX, OBS_INDEX:
        check_free(folder / name, overwrite)


def write_dl3(folder: Path, observations: Sequence[Observation], overwrite: bool = False) -> None:
    """One file for each observation. The index files come last, so a folder with them is whole."""
    zero_ns = max(min(int(x.good_times_ns[0, 0]) for x in observations), 0) // _DAY_NS * _DAY_NS
    listed, headers = [], []
    for obs_id, observation in zip(_obs_ids(observations), observations, strict=True):
        tables, name = _tables(observation, obs_id, zero_ns), f"{obs_id}_dl3.fits"
        _write(folder / name, tables, overwrite)
        listed += [(obs_id, x[1], kind, ".", name, x[0]) for kind, x in _HDUS.items() if x[1]]
        headers.append([tables[0].keys[key] for key in _INDEXED])
    names = "OBS_ID", "HDU_TYPE", "HDU_CLASS", "FILE_DIR", "FILE_NAME", "HDU_NAME"
    index = _Table("HDU_INDEX", ["INDEX", "HDU"], _index(listed, dict.fromkeys(names, "")), {})
    _write(folder / HDU_INDEX, [index], overwrite)
    index = _Table("OBS_INDEX", ["INDEX", "OBS"], _index(headers, _INDEXED), _time_keys(zero_ns))
    _write(folder / OBS_INDEX, [index], overwrite)
