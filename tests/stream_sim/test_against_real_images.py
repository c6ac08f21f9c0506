"""Real images, which no constant was fitted to, ranked among simulated ones of their size."""

import numpy as np
import pytest

from bench import simulation_fit as fit
from bench import soft_image
from fact_filter.model import CompiledModel
from fact_filter.simulation.tables import batch_table
from fact_filter.training.settings import TrainSettings
from fact_filter.training.simulated import Sizes, simulate_events
from fact_filter.training.train import train
from stream_sim import Simulator, Site
from tests.stream_sim.helpers import rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reference_data")]


@pytest.fixture(scope="module")
def compiled():
    events = simulate_events(Sizes(12_000, 24_000, 1000, 2000), site=Site((35, 85)), jobs=1)
    return CompiledModel(train(events, TrainSettings(keep=0.01)).model, "lockstep")


@pytest.mark.parametrize("kind", ["real", "CERES protons"])
def test_neither_an_input_nor_the_score_tells_photon_streams_from_our_events(compiled, kind):
    found = {name: both[:, 0] for name, both in soft_image.stream_ranks(compiled, kind).items()}
    count = len(found["score"])
    # How many images touch the edge depends on how a stream's events were chosen.
    means = {name: ranks.mean() for name, ranks in found.items() if name != "leakage2"}
    assert means == pytest.approx(dict.fromkeys(means, 0.5), abs=3 / np.sqrt(12 * count))
    assert (found["score"] > 0.9).sum() < 0.1 * count + 2.5 * np.sqrt(0.09 * count)


def test_the_images_of_a_real_run_have_the_shapes_of_ours():
    ours = batch_table(Simulator(fit.REAL_SITE, 1), "proton", 0, 20_000, fit.REAL_CLEANING)
    theirs = rows(fit.real_images(), fit.HELD_OUT)
    means, errors = fit.shape_ranks(theirs, rows(ours, ours["size"] > 0))
    assert (np.abs(means - 0.5) < 4 * errors).all(), means
