"""Four simulated sites refine a model as real processes on loopback, against pooling and solitude.

    python -m bench.federation [FOLDER]

The shared forest is grown on few events under a dark sky. Each site has another sky, few events to
learn from, and many more on which this script measures. Tables are kept in FOLDER.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.training import TABLES, simulated
from fact_data.tables import concatenate
from fact_filter.federation import checkpoint
from fact_filter.federation.keys import make_keys
from fact_filter.federation.rounds import corrected
from fact_filter.model import Model
from fact_filter.refinement import RefineSettings
from fact_filter.training.files import read_events
from fact_filter.training.quality import Ranking
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import ForestSettings, TrainSettings
from fact_filter.training.train import Events, refine_classifier, train
from stream_sim import Site

SKIES_MHZ = (35, 60, 90, 130)
KEEP = 0.01


def tables(folder: Path, sky_mhz: int, use: str, gammas: int, seed: int) -> tuple[Path, Path]:
    signal, background = (folder / f"site_{sky_mhz}_{use}_{kind}.h5" for kind in ("g", "p"))
    simulated(signal, "diffuse-gamma", gammas, seed + sky_mhz, Site(sky_mhz))
    simulated(background, "proton", 3 * gammas, seed + sky_mhz, Site(sky_mhz))
    return signal, background


def events_of(paths: tuple[Path, Path], model: Model | None = None) -> Events:
    return read_events(paths[:1], paths[1:], KEEP, model=model)


def pooled(pairs: list[Pair]) -> Pair:
    return Pair(
        Sample(concatenate(pair.signal.table for pair in pairs)),
        Sample(concatenate(pair.background.table for pair in pairs)),
    )


def federate(
    model: Model, sites: list[tuple[Path, Path]], *options: str
) -> tuple[Model, list[Model], list[dict[str, Any]]]:
    """The model with the common weights, then each site's model and figures. Links use TLS."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model")
        make_keys(folder / "keys", [str(i) for i in range(len(sites))])
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"

        def start(role: str, party: object, *arguments: object) -> subprocess.Popen:
            command = [sys.executable, "-m", "fact_filter", "federate", role, folder / "model"]
            command += [*map(str, arguments), "--keys", folder / "keys" / str(party), "--json"]
            return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)

        lead = ("--bind", address, "--sites", len(sites), "--checkpoint", folder / "weights")
        processes = [start("server", "server", *lead, *options)]
        for i, (signal, background) in enumerate(sites):
            own = ("--signal", signal, "--background", background, "--out", folder / f"{i}.model")
            processes.append(start("site", i, "--server", address, *own))
        try:
            figures = [json.loads(process.communicate()[0]) for process in processes]
        finally:
            for process in processes:
                process.kill()
        common = corrected(model, checkpoint.resume(folder / "weights", model).weights)
        return common, [Model.load(folder / f"{i}.model") for i in range(len(sites))], figures[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=TABLES)
    parser.add_argument("--mu", default="0", help="above 0 for FedProx")
    arguments = parser.parse_args()
    folder = arguments.folder
    settings = TrainSettings(KEEP, ForestSettings(max_leaves=64), refine=None)
    shared = train(events_of(tables(folder, 38, "start", 3000, 100)), settings).model
    sites = [tables(folder, sky, "own", 2500, 1000) for sky in SKIES_MHZ]
    own = [events_of(paths, shared).fitting for paths in sites]
    tests = []
    for sky in SKIES_MHZ:
        events = events_of(tables(folder, sky, "test", 5000, 2000))
        tests.append(pooled([events.training, events.held_out]))

    def refined(pair: Pair) -> Model:
        return refine_classifier(shared, *pair.split_validation(), RefineSettings())

    def report(name: str, models: list[Model]) -> None:
        aucs = [
            Ranking.of(model.forests["classifier"], test).auc
            for model, test in zip(models, tests, strict=True)
        ]
        print(f"{name:12}", *(f"{auc:.4f}" for auc in aucs), f" mean {np.mean(aucs):.4f}")

    print("AUC at", *SKIES_MHZ, "MHz")
    report("shared", [shared] * len(sites))
    report("alone", [refined(pair) for pair in own])
    report("pooled", [refined(pooled(own))] * len(sites))
    common, models, figures = federate(shared, sites, "--mu", arguments.mu)
    report("common", [common] * len(sites))
    report("federated", models)
    for name in ("bytes_sent", "bytes_received"):
        print(f"{name} in Flower's messages:", *(site[name] for site in figures))


if __name__ == "__main__":
    main()
