"""Bring the column names and coordinates of FACT-Tools before 1.0 into today's form."""

from collections.abc import Sequence

import numpy as np

from fact_data.errors import DataError
from fact_data.tables.columns import Table

_OLD_NAMES = {
    "NIGHT": "night",
    "RUNID": "run_id",
    "EventNum": "event_num",
    "TriggerType": "trigger_type",
    "ZdPointing": "pointing_position_zd",
    "AzPointing": "pointing_position_az",
    "ZdSourceCalc": "source_position_zd",
    "AzSourceCalc": "source_position_az",
    "MCorsikaEvtHeader.fTotalEnergy": "corsika_event_header_total_energy",
    "Size": "size",
    "numPixelInShower": "num_pixel_in_shower",
    "numIslands": "num_islands",
    "COGx": "cog_x",
    "COGy": "cog_y",
    "Length": "length",
    "Width": "width",
    "Delta": "delta",
    "M3Long": "skewness_long",
    "M3Trans": "skewness_trans",
    "M4Long": "kurtosis_long",
    "M4Trans": "kurtosis_trans",
    "concCOG": "concentration_cog",
    "ConcCore": "concentration_core",
    "Concentration_onePixel": "concentration_one_pixel",
    "Concentration_twoPixel": "concentration_two_pixel",
    "Leakage": "leakage1",
    "Leakage2": "leakage2",
    "phChargeShower_variance": "photoncharge_shower_variance",
    "phChargePedestal_mean": "photoncharge_pedestal_mean",
    "phChargePedestal_variance": "photoncharge_pedestal_variance",
    "arrTimeShower_mean": "arrival_time_shower_mean",
    "Timespread": "timespread",
    "Slope_long": "time_gradient_slope_long",
    "Slope_trans": "time_gradient_slope_trans",
}
_CURRENT = {name.lower(): new for old, new in _OLD_NAMES.items() for name in (old, new)}
# Measured along or across the image's axis, so their sign follows the axis's direction.
_DIRECTED = {
    "skewness_long",
    "skewness_trans",
    "time_gradient_slope_long",
    "time_gradient_slope_trans",
}


class ColumnNames:
    """How the columns that a file stores become those that its reader sees."""

    def __init__(self, stored: Sequence[str]) -> None:
        self._stored: dict[str, str] = {}
        present = set(stored)
        for name in stored:
            current = _CURRENT.get(name.lower(), name)
            # Current files have slope_long beside the same number under its new name.
            if name.lower() in ("slope_long", "slope_trans") and current in present:
                current = name
            if current in self._stored:
                raise DataError(f"two columns mean {current}: {self._stored[current]} and {name}")
            self._stored[current] = name
        self._rotated = self._stored.get("cog_x", "").lower() == "cogx"

    @property
    def current(self) -> list[str]:
        return list(self._stored)

    def needed_for(self, wanted: Sequence[str]) -> list[str]:
        """The stored columns from which the wanted ones are made."""
        names = list(wanted)
        if self._rotated and {"cog_x", "cog_y"} & set(names):
            names += ["cog_x", "cog_y"]
        if self._rotated and _DIRECTED & set(names):
            names += ["delta"]
        names = list(dict.fromkeys(names))
        if missing := [name for name in names if name not in self._stored]:
            raise DataError(f"no column named {', '.join(missing)}")
        return [self._stored[name] for name in names]

    def convert(self, chunk: Table, wanted: Sequence[str]) -> Table:
        table = {name: chunk[stored] for name, stored in self._stored.items() if stored in chunk}
        if self._rotated:
            table |= _rotate(table)
        return {name: table[name] for name in wanted}


def _rotate(old: Table) -> Table:
    """Turn the camera a quarter turn anticlockwise."""
    for name in old.keys() & {"cog_x", "cog_y", "delta", *_DIRECTED}:
        if old[name].dtype.kind not in "if":
            raise DataError(f"column {name} does not hold numbers")
    new = {}
    if "cog_x" in old:
        new["cog_x"], new["cog_y"] = -old["cog_y"], old["cog_x"]
    if "delta" in old:
        # Delta stays within a quarter turn of the x axis, which reverses half of the axes.
        sign = np.where(old["delta"] > 0, -1, 1)
        new["delta"] = old["delta"] + sign * (np.pi / 2)
        new |= {name: sign * old[name] for name in _DIRECTED & old.keys()}
    return new
