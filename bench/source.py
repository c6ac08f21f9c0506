"""What a model makes of a Crab-like source, an empty field and a flare. All data are simulated.

    python -m bench.source MODEL

Hundreds of hours cannot be simulated event by event. A pool of fresh triggers goes through the
chain and the model once; hours are drawn from it with Poisson numbers, each event turned about the
camera's centre. Turning hides any azimuthal bias of the background, so that is measured apart.
"""

import argparse
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.reference import RESULTS
from fact_data import PHYSICS
from fact_data.tables import Table, concatenate, read_table
from fact_filter.analysis.counting import POINTING, Cuts, select, total
from fact_filter.analysis.flare import STEP_S, FlareDetector
from fact_filter.analysis.results import results
from fact_filter.analysis.sources import gather
from fact_filter.analysis.statistics import ALPHA, li_ma_significance
from fact_filter.model import CompiledModel, Model
from fact_filter.model.predict import predict
from fact_filter.model.regions import DIRECTION, SOURCE
from fact_filter.simulation import simulate_table
from stream_sim import TRAINING_SITE

TRIGGERS_HZ, CRAB_HZ = 68.0, 0.08
WOBBLE_MM = 51.2
RUN_S = 1200
NIGHT_STEPS = round(8 * 3600 / STEP_S)
SEED = 20_170_119


class Pool:
    """The events of one kind that pass the cut on the score."""

    def __init__(self, model: Model, table: Table, from_source: bool) -> None:
        assert model.on_source, "the model has no cuts for a known source"
        estimates = predict(CompiledModel(model), table)
        places = estimates[DIRECTION[0]].astype(float) + 1j * estimates[DIRECTION[1]]
        if from_source:  # turned, so that the source is on the x axis
            places = places * np.exp(-1j * np.arctan2(table[SOURCE[1]], table[SOURCE[0]]))
        passes = (estimates["score"] >= model.on_source.threshold) & np.isfinite(places)
        self.places, self.scores = places[passes], estimates["score"][passes]
        self.share = passes.mean()

    def draw(self, triggers: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        picks = random.integers(len(self.places), size=random.poisson(triggers * self.share))
        return self.places[picks], self.scores[picks]


class Sky:
    """Makes up summaries. Those below the cut would add only live time, so they are left out."""

    def __init__(self, model: Model, background: Pool, gammas: Pool) -> None:
        assert model.on_source
        self._background, self._gammas = background, gammas
        self.random = np.random.default_rng(SEED)
        self.attributes = {
            "source_threshold": model.on_source.threshold,
            "source_radius_mm": model.on_source.radius_mm,
        }

    def run(self, number: int, crabs: float) -> Table:
        random, side = self.random, np.exp(1j * (0.09 + np.pi) * number)
        hadrons, hadron_scores = self._background.draw(TRIGGERS_HZ * RUN_S, random)
        gammas, gamma_scores = self._gammas.draw(crabs * CRAB_HZ * RUN_S, random)
        turns = np.exp(2j * np.pi * random.random(len(hadrons)))
        places = np.append(hadrons * turns, gammas * side)
        rows = len(places)
        constants = {"trigger_type": PHYSICS, "live_time_s": RUN_S / rows}
        constants |= dict(zip(SOURCE, (WOBBLE_MM * side.real, WOBBLE_MM * side.imag), strict=True))
        constants |= dict.fromkeys(["size", "width", *POINTING], math.nan)
        return {
            "event_num": np.arange(rows),
            "time_ns": ((number + random.random(rows)) * RUN_S * 1e9).astype(np.int64),
            "score": np.append(hadron_scores, gamma_scores),
            **dict(zip(DIRECTION, (places.real, places.imag), strict=True)),
            **{name: np.full(rows, value) for name, value in constants.items()},
        }

    def runs(self, hours: int, crabs: float) -> Iterator[Table]:
        return (self.run(number, crabs) for number in range(hours * 3600 // RUN_S))

    def counts(self, hours: int, crabs: float) -> np.ndarray:
        """On and off."""
        cuts = Cuts().for_run(self.attributes)
        counts = total(select(concatenate(self.runs(hours, crabs)), *cuts).counts)
        return np.array([counts["on"], counts["off"]])


def _first_alert_s(detector: FlareDetector, steps: np.ndarray, counts: np.ndarray) -> float:
    now_s = 0.0
    for step_s, (on, off) in zip(steps.tolist(), counts.tolist(), strict=True):
        now_s += step_s
        if detector.add(round(now_s * 1e9), step_s, on, off):
            return now_s
    return math.inf


def _share_of_false_alerts(
    hourly: np.ndarray, steady: float, nights: int, random: np.random.Generator
) -> float:
    steps = np.full(NIGHT_STEPS, STEP_S)
    alerts = [
        _first_alert_s(FlareDetector(steady), steps, random.poisson(np.outer(steps / 3600, hourly)))
        for _ in range(nights)
    ]
    return float(np.isfinite(alerts).mean())


def _flare_delays_s(
    empty: np.ndarray, crab: np.ndarray, trials: int, random: np.random.Generator
) -> np.ndarray:
    """From one Crab to five, after an hour and at any moment within the detector's step."""
    delays = []
    for _ in range(trials):
        steps = np.concatenate([np.full(180, STEP_S), [random.uniform(0, STEP_S)], np.ones(1800)])
        crabs = np.where(np.arange(len(steps)) <= 180, 1, 5)
        counts = random.poisson((empty + np.outer(crabs, crab)) * steps[:, None] / 3600)
        alert_s = _first_alert_s(FlareDetector(crab[0] - ALPHA * crab[1]), steps, counts)
        delays.append(alert_s - steps[:181].sum())
    return np.array(delays)


def _azimuthal_bias(background: Pool) -> dict[str, float]:
    """How the candidates near the source's circle vary around it, as a share of their mean."""
    near = background.places[abs(abs(background.places) - WOBBLE_MM) < WOBBLE_MM / 2]
    turns = near / abs(near)
    amplitudes = {f"harmonic_{order}": 2 * abs((turns**order).mean()) for order in (1, 2, 3)}
    return {"events": len(near), **amplitudes, "by_chance": math.sqrt(math.pi / len(near))}


def measure(model: Model, protons: Table, gammas: Table, nights: int) -> dict[str, Any]:
    background = Pool(model, protons, from_source=False)
    sky = Sky(model, background, Pool(model, gammas, from_source=True))
    twenty_hours = results(gather(((sky.attributes, run) for run in sky.runs(20, 1)), Cuts()))
    with_crab = np.array([sky.counts(20, 1) for _ in range(25)])
    empty_hours = np.array([sky.counts(1, 0) for _ in range(400)])
    null = li_ma_significance(*empty_hours.T)
    # On and off per hour. Drawing from the pool and counting is a Poisson process of these rates.
    empty = empty_hours.sum() / 400 * np.array([1, 5]) / 6
    crab = np.maximum(with_crab.mean(axis=0) / 20 - empty, 0)
    steady = crab[0] - ALPHA * crab[1]
    delays_s = _flare_delays_s(empty, crab, 1000, sky.random)
    return {
        "pool": {
            "protons": len(protons["size"]),
            "gammas": len(gammas["size"]),
            "candidates": len(background.places),
        },
        "crab_excess_per_hour": steady,
        "background_per_hour": empty[0],
        "sigma_per_root_hour": twenty_hours["significance"] / math.sqrt(20),
        "sigma_per_root_hour_mean_of_25": li_ma_significance(*with_crab.T).mean() / math.sqrt(20),
        "empty_hours": {"mean": null.mean(), "width": null.std(ddof=1)},
        "azimuthal_bias": _azimuthal_bias(background),
        "flare": {
            "trials": len(delays_s),
            "within_10_minutes": ((delays_s > 0) & (delays_s <= 600)).mean(),
            "median_delay_s": np.median(delays_s),
        },
        "nights_with_false_alert": {
            "nights": nights,
            "steady_crab": _share_of_false_alerts(empty + crab, steady, nights, sky.random),
            "empty_field": _share_of_false_alerts(empty, 0, nights, sky.random),
            "hundredfold_background": _share_of_false_alerts(100 * empty, 0, nights, sky.random),
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "--pool",
        type=Path,
        nargs=2,
        metavar=("PROTONS", "GAMMAS"),
        help="tables that the forests were not fitted to, instead of simulating them",
    )
    parser.add_argument("--nights", type=int, default=2000)
    options = parser.parse_args()
    model = Model.load(options.model)
    if options.pool:
        protons, gammas = map(read_table, options.pool)
    else:
        protons = simulate_table("proton", 500_000, SEED, TRAINING_SITE, model.cleaning)
        gammas = simulate_table("gamma", 40_000, SEED, TRAINING_SITE, model.cleaning)
    text = json.dumps(measure(model, protons, gammas, options.nights), indent=1)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "source.json").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
