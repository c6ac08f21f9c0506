"""The demo, made small, and real showers along the same path."""

import numpy as np
from matplotlib.image import imread

from fact_data import PHYSICS
from fact_filter.pipeline import pipeline
from fact_filter.receiver import read_summaries
from tests.models import small_model


def test_the_demo_accounts_for_every_event_and_draws_the_kept_ones(cli, tmp_path):
    sizes = "--events", 1500, "--training-events", 9000, "--keep", 0.005
    figures = cli.figures("demo", "--out", tmp_path / "my demo", *sizes)
    assert figures["received"] + figures["lost"] == 1500
    assert figures["received"] == figures["forwarded"] + figures["rejected"]
    assert 0 < figures["forwarded"] == figures["receive"]["events"] < 60
    assert figures["receive"]["summaries"] == figures["received"]
    assert imread(figures["picture"]).std() > 0.05
    assert "is not empty" in cli.error("demo", "--out", tmp_path / "my demo")


def test_real_showers_pass_through_replay_run_and_receive(reference_data, tmp_path):
    small_model().save(tmp_path / "model")
    replay = [reference_data / "phs/real_20170119_229_pass4.phs.gz", "--rate", "max"]
    with pipeline(tmp_path / "model", tmp_path / "out", replay=replay) as processes:
        assert processes.finish().run["received"] == 100
    table = read_summaries(tmp_path / "out")
    physics = table["trigger_type"] == PHYSICS
    assert physics.sum() == 86
    assert 60 <= np.isfinite(table["size"][physics]).sum() <= 76
