"""What CERES, FACT's detector simulation, records of a shower, under our table column names."""

from collections.abc import Mapping
from pathlib import Path

from fact_data.coordinates import horizontal_to_camera

PARTICLE_COLUMN = "corsika_run_header_particle_id"
_TRUTH = {
    "mcorsikaevtheader.ftotalenergy": "corsika_event_header_total_energy",
    "mcorsikaevtheader.fevtnumber": "corsika_event_header_event_number",
    "mcorsikaevtheader.fnumreuse": "corsika_event_header_num_reuse",
    "mmcevtbasic.fimpact": "ceres_event_basic_impact",
    "mmcevt.fphotelfromshower": "ceres_event_photo_electrons_from_shower",
}
# CERES counts azimuth from the south.
AZIMUTH_OFFSET_DEG = 180.0


def truth(values: Mapping[str, float], zenith_deg: float, azimuth_deg: float) -> dict[str, float]:
    """From an event's numbers by CERES's names in lower case, and the telescope's pointing."""
    known = {column: values[name] for name, column in _TRUTH.items() if name in values}
    if "msimsourcepos.fzd" in values and "msimsourcepos.faz" in values:
        source = values["msimsourcepos.fzd"], values["msimsourcepos.faz"] + AZIMUTH_OFFSET_DEG
        x_mm, y_mm = horizontal_to_camera(*source, zenith_deg, azimuth_deg)
        known |= {"source_position_x": float(x_mm), "source_position_y": float(y_mm)}
    return known


def run_headers_beside(events: Path) -> Path | None:
    """The file that names the primary particle: X_RunHeaders.fits for X_Events.fits."""
    stem, found, _ = events.name.rpartition("_Events.")
    names = [f"{stem}_RunHeaders.fits", f"{stem}_RunHeaders.fits.gz"] if found else []
    return next((path for path in map(events.with_name, names) if path.exists()), None)
