"""Faults of the camera, through `run`, `receive` and `analyze`."""

from dataclasses import replace

import numpy as np

from fact_data.camera import X_MM, Y_MM
from fact_data.source_track import write_track
from fact_filter.model.marks import BESIDE_HOLE
from fact_filter.receiver import iter_summaries, read_summaries
from tests.fact_filter.daemon.night import background, in_turn, pointing_model, stream
from tests.fact_filter.daemon.stream import Outcome, gammas, selection
from tests.fact_filter.daemon.test_verdicts import YESTERDAY, an_on_gamma


def play(site, sent, *options):
    pointing_model().save(site.model, overwrite=True)
    daemon = site.daemon("--once", "--sample-prescale", 0, *options)
    receiver = site.receiver("--once")
    site.camera()(sent)
    figures = daemon.figures()
    receiver.figures()
    return figures


def without_board(event, board):
    pixels = np.s_[36 * board : 36 * (board + 1)]
    samples, start_cells = event.samples.copy(), event.start_cells.copy()
    samples[pixels], start_cells[pixels] = 0, -1
    return replace(event, samples=samples, start_cells=start_cells)


def test_a_dead_board_and_a_repeated_image_are_no_source(site, cli):
    """A minute with one event in 7; a third of the triggers are the flood's."""
    night = [without_board(event, 33) for event in background(200)]
    flood = [without_board(an_on_gamma(), 33)] * 100
    events = in_turn(flood, night[::2], night[1::2])
    figures = play(site, stream(events, rate_hz=5), "--steady-rate-per-hour", 40)
    healthy = Outcome(stream(background(200)), selection(pointing_model())).counts
    assert abs(figures["forwarded"] - 3 - healthy.forwarded) <= 1
    assert figures["flare_alerts"] == figures["invalid"] == 0
    assert "board 33" in figures["alarms"]["holes"] and "flood" in figures["alarms"]
    assert set(read_summaries(site.out, ["dead_boards"])["dead_boards"]) == {1 << 33}
    found = read_summaries(site.out, ["marks", "cog_x", "cog_y", "score"])
    board_mm = (X_MM + 1j * Y_MM)[33 * 36 : 34 * 36]
    near = np.abs((found["cog_x"] + 1j * found["cog_y"])[:, None] - board_mm).min(axis=1) < 30
    assert near.any() and ((found["marks"] & BESIDE_HOLE > 0) == near)[found["score"] >= 0].all()
    assert cli.figures("analyze", site.out)["significance"] < 3


def test_yesterdays_track_is_recorded_as_shape_mode(site):
    write_track(site.folder / "old.csv", YESTERDAY)
    figures = play(site, stream(gammas(160), None), "--source-track", site.folder / "old.csv")
    by_shape = Outcome(stream(gammas(160), None), selection(pointing_model())).counts
    assert figures["forwarded"] == by_shape.forwarded > 10
    assert "shape alone" in figures["alarms"]["source"]
    assert [attributes["mode"] for attributes, _ in iter_summaries(site.out)] == ["shape"]
    assert [each["mode"] for each in site.records()[0]["configurations"]] == ["shape"]
