"""What a benchmark works on. It is simulated from fixed seeds, so every machine gets the same."""

from typing import NamedTuple

import numpy as np

from fact_data import Calibration, Event
from fact_filter.chain import FEATURES, Chain, Cleaning
from fact_filter.model import Model
from fact_filter.simulation import simulate_table
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import TrainSettings
from stream_sim import new_buffer, night

SEED = 0
POOL_EVENTS = 200  # more than any cache holds, and little enough for a board with 1 GB
GAMMAS, PROTONS = 2000, 4000


class Pool(NamedTuple):
    calibration: Calibration
    samples: np.ndarray
    start_cells: np.ndarray

    def describe(self, cleaning: Cleaning) -> str:
        chain, size = Chain(self.calibration, cleaning), FEATURES.index("size")
        events = (Event(*arrays, 0) for arrays in zip(self.samples, self.start_cells, strict=True))
        images = sum(bool(chain.features(event)[size] > 0) for event in events)
        return f"a loop of {len(self.samples)} simulated triggers, {images} of them with an image"


def simulate_pool(events: int = POOL_EVENTS) -> Pool:
    """The events that `replay --pool` plays."""
    samples = np.empty((events, *new_buffer().shape), np.int16)
    run, triggers = night(seed=SEED, events=events, buffers=samples)
    return Pool(run.calibration, samples, np.array([event.start_cells for event in triggers]))


def simulate_features(cleaning: Cleaning) -> Pair:
    """More images than a branch predictor can learn by heart."""
    gammas, protons = (
        Sample.of(simulate_table(particle, events, SEED, cleaning=cleaning, jobs=1))
        for particle, events in (("diffuse-gamma", GAMMAS), ("proton", PROTONS))
    )
    return Pair(gammas, protons)


def small_model(features: Pair) -> Model:
    """The forests that `train` grows, on few events. It selects nothing: even one event kept
    from a short loop would be fifty times the real share."""
    from fact_filter.training import forests  # only this needs scikit-learn

    usual = TrainSettings()
    grown = {
        "classifier": forests.fit_classifier(features, usual.classifier, SEED),
        **forests.fit_direction(features.signal, usual.direction, SEED),
        **forests.fit_energy(features.signal, usual.energy, SEED),
    }
    return Model(grown, threshold=1.0)
