"""Fit the simulator's constants to real FACT data and to FACT's CORSIKA simulations.

    python -m bench.simulation_fit            # reports on the rows that the fit never sees
    python -m bench.simulation_fit --fit      # steps from today's constants; a core-minute or two
    python -m bench.simulation_fit --fit --constants psf_mm cone_tail

The fit reads the even rows of each table, and the even runs of the run database; the report reads
the odd ones. Every simulation tries the same primaries, so a small change of a constant shows in
few events. Copy the result into stream_sim/physics.py, and `corsika_psf_mm` into
bench/simulation.py.
"""

import argparse
import dataclasses

import numpy as np
from rich import print as show
from rich.table import Table as Listing
from scipy.optimize import least_squares

from bench.reference import REFERENCE_DATA
from bench.simulation import CORSIKA_PSF_MM, CORSIKA_SITE, corsika, of_protons, ranks, standard_cuts
from fact_data.tables import Table, read_table
from fact_filter.chain import Cleaning
from fact_filter.model.inputs import select
from fact_filter.simulation.tables import batch_table
from stream_sim import Errors, Moment, Simulator, Site
from stream_sim.moments import MHZ_PER_UA
from stream_sim.physics import Physics
from stream_sim.site import FACT_RATE_HZ

SEED = 7
FITTED, HELD_OUT = slice(0, None, 2), slice(1, None, 2)
CONSTANTS = (
    *("light_pe_per_gev", "threshold_pe", "layer_scatter", "lateral_m", "lateral_halo"),
    *("psf_mm", "jitter_ns", "transverse_gev", "bundle_rad", "lone_muon_hz"),
    *("cosmic_ray_index", "lag_ns_per_m", "wander_m", "muon_pe_per_m", "corsika_psf_mm"),
)
# Of a constant's logarithm: for its slope, and how far the prior lets it go.
STEP, STEPS = 0.2, {"cosmic_ray_index": 0.03}
MODEL_ERROR = 0.03  # no statistic counts as known better than this
COLUMNS = (
    *("size", "photoncharge_shower_variance", "timespread"),
    *("length", "width", "concentration_two_pixel"),
)
# The real run of 2015-12-03: its cleaning, its zenith angle, and the sky that has its noise.
REAL_SITE, REAL_CLEANING = Site(50, 29), Cleaning(5.5, 3, dark_noise_pe=0)
FLASH_PIXELS = 1000
BRIGHT_PE = 100
BESSEL = 1.04  # FACT-Tools 1.x made CORSIKA's lengths and widths about this much larger
CORSIKA_GAMMAS_THAT_TRIGGER = 1_914_812 / 12e6


@dataclasses.dataclass(frozen=True)
class Constants(Physics):
    """The showers are the same for all tables, but the simulated telescope has its own spot."""

    corsika_psf_mm: float = CORSIKA_PSF_MM


def real_images() -> Table:
    table = read_table(REFERENCE_DATA / "dl2/real_20151203.hdf5")
    return select(table, table["num_pixel_in_shower"] < FLASH_PIXELS)


def their_images(rows: slice) -> dict[str, Table]:
    tables = {f"CORSIKA {name}": corsika(name) for name in ("gamma", "proton")}
    for table in tables.values():
        table |= {name: table[name] / BESSEL for name in ("length", "width")}
    return {name: select(t, rows) for name, t in ({"real": real_images()} | tables).items()}


def our_images(physics: Constants, events: int) -> tuple[dict[str, Table], float]:
    """Tables like theirs, and the share of gammas that trigger."""
    showers = dataclasses.replace(physics, accident_hz=0)  # accidents leave hardly any image
    real = batch_table(Simulator(REAL_SITE, SEED, showers), "proton", 0, events, REAL_CLEANING)
    site, cleaning = dataclasses.replace(CORSIKA_SITE, errors=Errors()), Cleaning(dark_noise_pe=0)
    simulator = Simulator(site, SEED, dataclasses.replace(showers, psf_mm=physics.corsika_psf_mm))
    gammas = batch_table(simulator, "gamma", 0, events // 2, cleaning)
    tables = {
        "real": select(real, real["size"] > 0),
        "CORSIKA gamma": standard_cuts(gammas),
        "CORSIKA proton": standard_cuts(
            of_protons(batch_table(simulator, "proton", 0, events, cleaning))
        ),
    }
    return tables, events // 2 / gammas["primaries_thrown"].sum()


def quantiles(table: Table) -> np.ndarray:
    """The logarithms of each column's 10, 50 and 90% points."""
    return np.log([np.percentile(table[name], [10, 50, 90]) for name in COLUMNS])


def scatter(table: Table) -> np.ndarray:
    """That of `quantiles`, by the bootstrap."""
    rows = np.random.default_rng(0).integers(len(table["size"]), size=(200, len(table["size"])))
    table = {name: table[name] for name in COLUMNS}
    return np.std([quantiles(select(table, drawn)) for drawn in rows], axis=0)


def shape_ranks(theirs: Table, ours: Table) -> tuple[np.ndarray, np.ndarray]:
    """[faint and bright images, COLUMNS after size]: their mean rank among ours of the same size,
    and its error. These show a wrong shape long before the quantiles do."""
    found, bright = ranks(theirs, ours, COLUMNS[1:], ["size"]), theirs["size"] > BRIGHT_PE
    halves = found[~bright], found[bright]
    errors = [(12 * len(half)) ** -0.5 for half in halves]
    return np.array([half.mean(axis=0) for half in halves]), np.c_[errors]


def changed(physics: Constants, names: list[str], logs: np.ndarray) -> Constants:
    values = (getattr(physics, name) * np.exp(log) for name, log in zip(names, logs, strict=True))
    rounded = (float(f"{value:.3g}") for value in values)
    return dataclasses.replace(physics, **dict(zip(names, rounded, strict=True)))


def fit_images(physics: Constants, names: list[str], events: int) -> Constants:
    """One Gauss-Newton step."""
    theirs = their_images(FITTED)
    targets = {
        name: (quantiles(t), np.hypot(scatter(t), MODEL_ERROR)) for name, t in theirs.items()
    }

    def residuals(logs: np.ndarray) -> np.ndarray:
        ours, share = our_images(changed(physics, names, logs), events)
        parts = [
            (quantiles(ours[name]) - value) / error for name, (value, error) in targets.items()
        ]
        for name, table in theirs.items():
            mean, error = shape_ranks(table, ours[name])
            parts.append((mean - 0.5) / error)
        triggering = np.log(share / CORSIKA_GAMMAS_THAT_TRIGGER) / MODEL_ERROR
        return np.concatenate([*parts, triggering], axis=None)

    steps = np.diag([STEPS.get(name, STEP) for name in names])
    here = residuals(0 * steps[0])
    slopes = np.transpose([residuals(step) - here for step in steps])
    best = -np.linalg.solve(slopes.T @ slopes + np.eye(len(names)), slopes.T @ here)
    after = here + slopes @ best
    show(
        f"chi2 of {len(here)} statistics: {here @ here:.0f}, expected to become {after @ after:.0f}"
    )
    return changed(physics, names, steps @ best)


def real_rates(rows: slice) -> np.ndarray:
    """Sky, zenith angle, trigger rate and number of runs, for each group of similar data runs."""
    names = "fRunTypeKey fOnTime fCurrentsMedMean fZenithDistanceMean fTriggerRateMedian"
    path = REFERENCE_DATA / "aux/runinfo_2014Dec15_2015Jan15.csv"
    database = np.genfromtxt(path, delimiter=",", names=True, usecols=names.split())  # type: ignore[call-overload]
    kind, seconds, current_ua, zenith_deg, rate_hz = (database[name] for name in names.split())
    usable = (kind == 1) & (seconds > 100) & (current_ua > 0) & (zenith_deg < 60) & (rate_hz > 0)
    runs = np.c_[current_ua * MHZ_PER_UA, zenith_deg, rate_hz][usable][rows]
    group = 3 * np.digitize(runs[:, 0] / MHZ_PER_UA, [6, 10, 20, 40])
    group += np.digitize(runs[:, 1], [30, 45])
    groups = (runs[group == one] for one in np.unique(group))
    return np.array([[*np.median(part, axis=0), len(part)] for part in groups if len(part) >= 8])


def our_rates(physics: Physics, groups: np.ndarray) -> np.ndarray:
    simulator = Simulator(seed=SEED, physics=physics)
    return np.array(
        [
            simulator.count_triggers("proton", 0, Moment(0, 0, sky, zenith, 0, 0), 3000 / rate_hz)
            / (3000 / rate_hz)
            for sky, zenith, rate_hz, _ in groups
        ]
    )


def fit_rates(physics: Constants) -> Constants:
    """Accidents make up what showers and muons leave of the real rates."""
    dark = [physics.dark_sky_mhz, 15, FACT_RATE_HZ, 0]
    groups = np.array([dark, *real_rates(FITTED)])
    showers_hz = our_rates(dataclasses.replace(physics, accident_hz=0), groups)
    accident_hz = FACT_RATE_HZ - showers_hz[0]
    brightness = np.maximum(groups[:, 0] / physics.dark_sky_mhz, 1)

    def residuals(exponent: np.ndarray) -> np.ndarray:
        ours_hz = showers_hz + accident_hz * brightness**-exponent
        return np.log(ours_hz / groups[:, 2]) * np.sqrt(groups[:, 3])

    (exponent,) = least_squares(residuals, [2.0]).x
    return dataclasses.replace(
        physics,
        accident_hz=round(float(accident_hz), 1),
        accident_exponent=round(float(exponent), 2),
    )


def report(physics: Constants, events: int) -> None:
    simulated, share = our_images(physics, events)
    pairs = [(name, simulated[name], table) for name, table in their_images(HELD_OUT).items()]
    listing = Listing("", "", "10%", "50%", "90%", title="Ours over theirs, on unfitted rows")
    for name, ours, theirs in pairs:
        ratios = np.exp(quantiles(ours) - quantiles(theirs))
        for column, row, errors in zip(COLUMNS, ratios, scatter(theirs), strict=True):
            cells = (f"{r:.2f} ± {r * e:.2f}" for r, e in zip(row, errors, strict=True))
            listing.add_row(name, column, *cells)
    show(listing)
    listing = Listing("", *COLUMNS[1:], title="Mean rank of their faint / bright images by size")
    for name, ours, theirs in pairs:
        listing.add_row(
            name, *("{:.2f} / {:.2f}".format(*x) for x in shape_ranks(theirs, ours)[0].T)
        )
    show(listing, f"Gammas that trigger: {share:.3f}, against {CORSIKA_GAMMAS_THAT_TRIGGER:.3f}")

    groups = real_rates(HELD_OUT)
    listing = Listing("MHz", "zenith", "real Hz", "runs", "our Hz", title="Rates, on the odd runs")
    for row in np.c_[groups, our_rates(physics, groups)]:
        listing.add_row(*(f"{value:.0f}" for value in row))
    show(listing)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--constants", nargs="+", default=list(CONSTANTS))
    parser.add_argument("--events", type=int, default=12_000)
    arguments = parser.parse_args()
    if arguments.fit:
        start = Constants()
        found = fit_rates(fit_images(start, arguments.constants, arguments.events))
        show({name: value for name, value in vars(found).items() if value != getattr(start, name)})
    else:
        report(Constants(), 2 * arguments.events)
