"""Compare the simulator with FACT's CORSIKA simulations.

    python -m bench.simulation           # prints the checks, and plots them; a core-minute

The forests here are plain scikit-learn ones, so that the simulator alone is judged. The default
model and its kept fraction are measured by bench.training.
"""

import argparse
import math
from collections.abc import Sequence

import numpy as np
from rich import print as show
from rich.table import Table as Listing
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from bench.reference import REFERENCE_DATA, RESULTS
from fact_data.camera import MM_PER_DEG
from fact_data.tables import Table, read_table
from fact_filter.chain import FEATURES, derive
from fact_filter.model.inputs import select, stack
from fact_filter.simulation import simulate_table
from stream_sim import Errors, Site, Source
from stream_sim.physics import Physics

ENERGY = "corsika_event_header_total_energy"
# The telescope in FACT's open simulations has a wider spot than the real one (fit).
CORSIKA_PSF_MM = 5.4
CORSIKA_SITE = Site(
    source=Source(index=2.7, curvature=0),
    errors=Errors(blur_mm=math.sqrt(CORSIKA_PSF_MM**2 - Physics().psf_mm ** 2)),
)
PEERS = 100
# The features of FACT's open Crab analysis.
SHAPE = (
    *(f"concentration_{kind}" for kind in ("cog", "core", "one_pixel", "two_pixel")),
    *(f"{moment}_{axis}" for moment in ("skewness", "kurtosis") for axis in ("long", "trans")),
    *("leakage1", "leakage2", "width", "length", "num_islands", "num_pixel_in_shower"),
    *("photoncharge_shower_variance", "area", "log_size", "size_area", "area_size_cut_var"),
)


def corsika(name: str) -> Table:
    table = read_table(REFERENCE_DATA / f"dl2/{name}.hdf5")
    return table | dict(zip(FEATURES, derive(table).T, strict=True))


def standard_cuts(t: Table) -> Table:
    """The cuts that the CORSIKA tables have been through."""
    shape = (t["num_pixel_in_shower"] >= 10) & (t["length"] < 70) & (t["width"] < 35)
    return select(
        t, shape & (t["num_islands"] < 8) & (t["leakage1"] < 0.6) & (t["leakage2"] < 0.85)
    )


def of_protons(t: Table) -> Table:
    """CORSIKA's background has no heavier nuclei."""
    return select(t, t["corsika_run_header_particle_id"] <= 14)


def quantile_ratios(ours: Table, theirs: Table) -> dict[str, np.ndarray]:
    return {
        name: np.percentile(ours[name], [10, 50, 90]) / np.percentile(theirs[name], [10, 50, 90])
        for name in ("size", "length", "width")
    }


def ranks(theirs: Table, ours: Table, names: Sequence[str], alike: Sequence[str]) -> np.ndarray:
    """[their image, name]: the share of our images that lie below it, among those that are nearest
    in the columns `alike`. If the simulation is right, these are uniform between 0 and 1."""
    places = [np.log1p(stack(table, alike)) for table in (theirs, ours)]
    scale = places[1].std(axis=0)
    _, nearest = KDTree(places[1] / scale).query(places[0] / scale, PEERS)
    above = np.sign(stack(theirs, names)[:, None] - stack(ours, names)[nearest])
    return (above.mean(axis=1) + 1) / 2


def source_offset_mm(t: Table) -> tuple[np.ndarray, np.ndarray]:
    """From the centroid to the true source, along and across the image's axis."""
    offset = t["source_position_x"] - t["cog_x"] + 1j * (t["source_position_y"] - t["cog_y"])
    turned = offset * np.exp(-1j * t["delta"])
    return turned.real, turned.imag


def _labelled(gammas: Table, protons: Table) -> tuple[np.ndarray, np.ndarray]:
    parts = [np.stack([t[name] for name in SHAPE], axis=1) for t in (gammas, protons)]
    return np.concatenate(parts), np.repeat([1, 0], [len(part) for part in parts])


def separation(gammas: Table, protons: Table) -> dict[str, float]:
    """Areas under the ROC curve, named by what the forest is trained on and applied to."""
    forest = RandomForestClassifier(100, min_samples_leaf=10, random_state=0)
    theirs, truth = _labelled(corsika("gamma_diffuse"), corsika("proton"))
    ours, labels = _labelled(gammas, protons)
    folded = cross_val_predict(forest, theirs, truth, method="predict_proba")[:, 1]
    scores = forest.set_params(oob_score=True).fit(ours, labels).predict_proba(theirs)[:, 1]
    return {
        "ours on CORSIKA": roc_auc_score(truth, scores),
        "ours on CORSIKA's odd rows": roc_auc_score(truth[1::2], scores[1::2]),
        "ours on ours": roc_auc_score(labels, forest.oob_decision_function_[:, 1]),
        "CORSIKA on CORSIKA": roc_auc_score(truth, folded),
    }


def reconstruction(ours: Table, theirs: Table) -> dict[str, float]:
    """Direction (the disp method) and energy, by forests trained on `ours`."""

    def inputs(t: Table) -> np.ndarray:
        outwards = t["cog_x"] * np.cos(t["delta"]) + t["cog_y"] * np.sin(t["delta"])
        extra = t["time_gradient_slope_long"], t["timespread"], t["width"] / t["length"], outwards
        return np.stack([*(t[name] for name in SHAPE), *extra], axis=1)

    def estimate(target: np.ndarray) -> np.ndarray:
        forest = RandomForestRegressor(40, min_samples_leaf=5, max_features=0.3, random_state=0)
        return forest.fit(inputs(ours), target).predict(inputs(theirs))

    taught, (along, across) = source_offset_mm(ours)[0], source_offset_mm(theirs)
    disp_mm = np.copysign(estimate(np.abs(taught)), estimate(np.sign(taught)))
    error_deg = np.hypot(disp_mm - along, across) / MM_PER_DEG
    energy_error = np.exp(estimate(np.log(ours[ENERGY]))) / theirs[ENERGY] - 1
    return {
        "within 0.025 deg2": float(np.mean(error_deg**2 < 0.025)),
        "median error deg": float(np.median(error_deg)),
        "energy error 68%": float(np.percentile(np.abs(energy_error), 68)),
    }


def plot(pairs: dict[str, tuple[Table, Table]], auc: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((16, 10), layout="constrained")
    panels = figure.subplots(3, 4)
    for row, (name, pair) in zip(panels[:2], pairs.items(), strict=True):
        for axes, column in zip(row, ("size", "length", "width", ENERGY), strict=True):
            low, high = np.percentile(pair[1][column], [0.2, 99.8])
            bins = np.geomspace(low, high, 25)
            for t, label in zip(pair, ("ours", "CORSIKA"), strict=True):
                share = np.full(len(t[column]), 1 / len(t[column]))
                axes.hist(t[column], bins, weights=share, histtype="step", label=label)
            axes.set(xscale="log", yscale="log", xlabel=column, title=name)
            axes.tick_params(which="minor", labelsize=5)
    for t, label in zip(pairs["gamma"], ("ours", "CORSIKA"), strict=True):
        along, impact_m = source_offset_mm(t)[0], t["ceres_event_basic_impact"] / 100
        against_impact = {
            "distance from the source, mm": np.abs(along),
            "time gradient outwards, samples/mm": -np.sign(along) * t["time_gradient_slope_long"],
            "p.e. per TeV": 1e3 * t["size"] / t[ENERGY],
        }
        centres_m = np.arange(15, 240, 30)
        for axes, (title, y) in zip(panels[2, :3], against_impact.items(), strict=True):
            bands = [np.percentile(y[abs(impact_m - m) < 15], [16, 84]) for m in centres_m]
            axes.fill_between(centres_m, *np.transpose(bands), alpha=0.4, label=label)
            axes.set(xlabel="impact, m", ylabel=title, title="gamma, central 68%")
    panels[0, 0].legend()
    panels[2, 3].bar_label(panels[2, 3].barh(list(auc), list(auc.values())), fmt="%.3f")
    panels[2, 3].set(xlim=(0.5, 1), xlabel="AUC")
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / "simulation.png")
    show(f"Plots are in {RESULTS / 'simulation.png'}")


def compare(seed: int) -> None:
    counts = {"gamma": 20_000, "diffuse-gamma": 40_000, "proton": 100_000}
    triggers = {
        name: simulate_table(name, count, seed, CORSIKA_SITE) for name, count in counts.items()
    }
    images = {name: standard_cuts(of_protons(table)) for name, table in triggers.items()}
    pairs = {name: (images[name], corsika(name)) for name in ("gamma", "proton")}

    listing = Listing("", "all rows", "odd rows", title="10/50/90% points, ours over CORSIKA's")
    for name, (ours, theirs) in pairs.items():
        found = [quantile_ratios(ours, t) for t in (theirs, select(theirs, slice(1, None, 2)))]
        for column in found[0]:
            cells = (" / ".join(f"{ratio:.2f}" for ratio in part[column]) for part in found)
            listing.add_row(f"{name} {column}", *cells)
    show(listing)

    background, gammas = triggers["proton"], triggers["gamma"]
    auc = separation(images["diffuse-gamma"], images["proton"])
    figures = {
        "gammas that trigger": counts["gamma"] / gammas["primaries_thrown"].sum(),
        "background with an image": np.isfinite(background["size"]).mean(),
        "background that passes the cuts": len(images["proton"]["size"]) / counts["proton"],
        "charge of empty pixels, p.e.": background["photoncharge_pedestal_mean"].mean(),
        **{f"AUC, {name}": value for name, value in auc.items()},
        **reconstruction(images["diffuse-gamma"], corsika("gamma_diffuse")),
    }
    for name, value in figures.items():
        show(f"{name:34}{value:.3f}")
    plot(pairs, auc)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=2024)
    compare(parser.parse_args().seed)
