"""Four simulated sites refine a model as real processes on loopback, against pooling and solitude.

    python -m bench.federation [FOLDER]

The shared forest is grown on few events under a dark sky. Each site has another sky, few events to
learn from, and many more on which this script measures. Tables are kept in FOLDER. The experiment
is repeated on as many disjoint draws of --gammas events as each site's pool holds.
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
from fact_data.tables import read_table, write_table
from fact_filter.federation import checkpoint
from fact_filter.federation.keys import make_keys
from fact_filter.federation.rounds import corrected
from fact_filter.model import Model
from fact_filter.model.inputs import select
from fact_filter.training.events import Events
from fact_filter.training.files import read_events
from fact_filter.training.quality import Ranking
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import REPRODUCIBLE, ForestSettings, TrainSettings
from fact_filter.training.train import refine_classifier, train
from stream_sim import Site

SKIES_MHZ = (35, 60, 90, 130)
KEEP = 0.1
POOL_GAMMAS = 2500  # of each site, with three times as many background triggers


def tables(folder: Path, sky_mhz: int, use: str, gammas: int, seed: int) -> tuple[Path, Path]:
    signal, background = (folder / f"site_{sky_mhz}_{use}_{seed}_{kind}.h5" for kind in ("g", "p"))
    simulated(signal, "diffuse-gamma", gammas, seed + sky_mhz, Site(sky_mhz))
    simulated(background, "proton", 3 * gammas, seed + sky_mhz, Site(sky_mhz))
    return signal, background


def events_of(paths: tuple[Path, Path], model: Model | None = None) -> Events:
    return read_events(paths[:1], paths[1:], KEEP, model=model)


def pooled(pairs: list[Pair]) -> Pair:
    return Pair(
        Sample.join(pair.signal for pair in pairs),
        Sample.join(pair.background for pair in pairs),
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
            processes.append(start("site", i, "--server", address, "--keep", KEEP, *own))
        try:
            figures = [json.loads(process.communicate()[0]) for process in processes]
        finally:
            for process in processes:
                process.kill()
        common = corrected(model, checkpoint.resume(folder / "weights", model).weights)
        return common, [Model.load(folder / f"{i}.model") for i in range(len(sites))], figures[1:]


def draw(paths: tuple[Path, Path], nth: int, gammas: int, folder: Path) -> tuple[Path, Path]:
    for path, count in zip(paths, (gammas, 3 * gammas), strict=True):
        rows = select(read_table(path), slice(nth * count, (nth + 1) * count))
        write_table(folder / path.name, rows)
    return folder / paths[0].name, folder / paths[1].name


def contestants(shared: Model, sites: list[tuple[Path, Path]], mu: str) -> dict[str, list[Model]]:
    """Each way's model for each site. All learn from the same events."""
    own = [events_of(paths, shared) for paths in sites]

    def refined(pair: Pair) -> Model:
        return refine_classifier(shared, pair, None, REPRODUCIBLE)

    common, models, figures = federate(shared, sites, "--mu", mu)
    for name in ("bytes_sent", "bytes_received"):
        print(f"{name} in Flower's messages:", *(site[name] for site in figures))
    return {
        "shared forest": [shared] * len(sites),
        "trained alone": [train(events, TrainSettings(KEEP)).model for events in own],
        "refined alone": [refined(events.fitting) for events in own],
        "pooled": [refined(pooled([events.fitting for events in own]))] * len(sites),
        "common weights": [common] * len(sites),
        "federated": models,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=TABLES)
    parser.add_argument("--gammas", type=int, default=500, help="at each site")
    parser.add_argument("--seed", type=int, default=1, help="of the sites' events")
    parser.add_argument("--mu", default="0", help="above 0 for FedProx")
    given = parser.parse_args()
    settings = TrainSettings(KEEP, ForestSettings(max_leaves=64), refine=None)
    shared = train(events_of(tables(given.folder, 38, "start", 3000, 100)), settings).model
    pools = [tables(given.folder, sky, "own", POOL_GAMMAS, 1000 * given.seed) for sky in SKIES_MHZ]
    tests = []
    for sky in SKIES_MHZ:
        events = events_of(tables(given.folder, sky, "test", 5000, 1000 * given.seed + 500))
        tests.append(pooled([events.training, events.held_out]))

    aucs: dict[str, list[list[float]]] = {}
    for nth in range(POOL_GAMMAS // given.gammas):
        with tempfile.TemporaryDirectory() as folder:
            sites = [draw(paths, nth, given.gammas, Path(folder)) for paths in pools]
            for name, models in contestants(shared, sites, given.mu).items():
                classifiers = [model.forests["classifier"] for model in models]
                rankings = map(Ranking.of, classifiers, tests)
                aucs.setdefault(name, []).append([ranking.auc for ranking in rankings])
    print("AUC at", *SKIES_MHZ, "MHz; their mean; the federation's lead in each draw")
    for name, table in aucs.items():
        leads = np.subtract(aucs["federated"], table).mean(axis=1)
        print(
            f"{name:15}", np.mean(table, axis=0).round(4), f"{np.mean(table):.4f}", leads.round(4)
        )


if __name__ == "__main__":
    main()
