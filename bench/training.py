"""Train the default model, and measure it on fresh simulated events and on CORSIKA's.

    python -m bench.training [FOLDER]

Simulated tables are kept in FOLDER and used again; delete them when the simulator changes. The
model is the one that plain `fact-filter train` makes. A first run takes about 12 core-minutes.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.reference import REFERENCE_DATA, RESULTS
from fact_data.tables import read_table, table_attributes, write_table
from fact_filter.display.page import new_figure
from fact_filter.model import CompiledModel, Model
from fact_filter.model.predict import predict
from fact_filter.model.regions import regions
from fact_filter.simulation import simulate_table
from fact_filter.training.background import WOBBLE_MM
from fact_filter.training.cuts import share_interval
from fact_filter.training.events import Events
from fact_filter.training.quality import Gammas, Ranking
from fact_filter.training.report import write_report
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.simulated import Sizes, plan, provenance
from fact_filter.training.train import train
from stream_sim import TRAINING_SITE, Site

TABLES = RESULTS / "training"
FRESH_SEED = 1
SKY_BINS_MHZ = (35, 45, 55, 65, 75, 85)


def simulated(
    path: Path, particle: str, count: int, seed: int, site: Site = TRAINING_SITE, start: int = 0
) -> dict[str, np.ndarray]:
    if not path.exists():
        began = time.process_time()
        table = simulate_table(particle, count, seed, site, jobs=1, start=start)
        write_table(path, table, {"simulated": 1, "cpu_seconds": time.process_time() - began})
    return read_table(path)


def default_events(folder: Path) -> Events:
    sizes = Sizes()
    gammas, background, *held_out = (
        Sample.of(simulated(folder / f"{name}.h5", particle, count, 0, start=start))
        for name, (particle, start, count) in plan(sizes).items()
    )
    return Events(
        Pair(gammas, background), Pair(*held_out), origin=provenance(sizes, TRAINING_SITE)
    )


def default_model(folder: Path) -> tuple[Model, dict[str, Any]]:
    events = default_events(folder)
    began = time.process_time()
    trained = train(events)
    trained.model.save(folder / "default.model", overwrite=True)
    real = Sample.of(read_table(REFERENCE_DATA / "dl2/real_20151203.hdf5"))
    write_report(folder / "default.model.html", trained, events, real, overwrite=True)
    simulation = (table_attributes(folder / f"{name}.h5")["cpu_seconds"] for name in plan(Sizes()))
    return trained.model, trained.figures | {
        "cpu_seconds_simulating": sum(simulation),
        "cpu_seconds_training": time.process_time() - began,
        "megabytes": len(trained.model.to_bytes()) / 1e6,
    }


def share(count: float, total: float) -> list[float]:
    return [count / total, *share_interval(count, total)]


def on_fresh_events(model: Model, folder: Path) -> dict[str, Any]:
    compiled = CompiledModel(model, "auto")
    background = simulated(folder / "fresh_background.h5", "proton", 1_000_000, FRESH_SEED)
    background |= predict(compiled, background)
    rows = len(background["keep"])
    # Without a source, all six regions around a wobble position measure the background.
    background["source_position_x"] = np.full(rows, WOBBLE_MM)
    background["source_position_y"] = np.zeros(rows)
    in_regions = regions(model, background) >= 0
    sky_bin = np.digitize(background["sky_mhz"], SKY_BINS_MHZ[1:-1])
    figures: dict[str, Any] = {}
    for mode, kept, copies in (("shape", background["keep"], 1), ("on_source", in_regions, 6)):
        figures[f"kept_{mode}"] = share(kept.sum(), copies * rows)
        figures[f"kept_{mode}_by_sky"] = [
            share(kept[sky_bin == i].sum(), copies * np.sum(sky_bin == i))
            for i in range(len(SKY_BINS_MHZ) - 1)
        ]
    for name, site in (("mixed", TRAINING_SITE), ("dark", Site()), ("85", Site(sky_mhz=85))):
        table = simulated(folder / f"fresh_gammas_{name}.h5", "gamma", 20_000, FRESH_SEED, site)
        figures[f"gammas_{name}"] = Gammas.of(compiled, Sample.of(table)).figures(model)
    return figures


def on_reference_events(model: Model) -> dict[str, Any]:
    compiled = CompiledModel(model, "auto")
    names = ("gamma_diffuse", "gamma", "proton", "real_20151203")
    diffuse, point, protons, real = (
        Sample.of(read_table(REFERENCE_DATA / f"dl2/{name}.hdf5")) for name in names
    )
    classifier = model.forests["classifier"]
    return {
        "auc_diffuse": Ranking.of(classifier, Pair(diffuse, protons)).auc,
        "auc_point": Ranking.of(classifier, Pair(point, protons)).auc,
        "diffuse": Gammas.of(compiled, diffuse).figures(model),
        "point": Gammas.of(compiled, point).figures(model),
        "images_above_on_source_threshold": {
            name: float(np.mean(predict(compiled, s.table)["score"] >= model.on_source.threshold))
            for name, s in (("protons", protons), ("real", real))
            if model.on_source
        },
    }


def plot_sky(fresh: dict[str, Any], path: Path) -> None:
    figure = new_figure(6, 4)
    axes, centres = figure.subplots(), np.convolve(SKY_BINS_MHZ, [0.5, 0.5], "valid")
    for shift, mode in enumerate(("shape", "on_source")):
        kept, low, high = np.transpose(fresh[f"kept_{mode}_by_sky"])
        axes.errorbar(centres + shift, kept, [kept - low, high - kept], fmt="o", label=mode)
    axes.axhspan(0.6e-4, 1.6e-4, color="0.9")
    axes.set(xlabel="sky / MHz", ylabel="fresh background kept (95% interval)", yscale="log")
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=TABLES)
    folder = parser.parse_args().folder
    model, held_out = default_model(folder)
    fresh = on_fresh_events(model, folder)
    plot_sky(fresh, folder / "kept_by_sky.png")
    figures = {"held_out": held_out, "fresh": fresh, "reference": on_reference_events(model)}
    print(json.dumps(figures, indent=1, default=float))
    print(f"The model, its report and kept_by_sky.png are in {folder}")


if __name__ == "__main__":
    main()
