import json

import numpy as np
import pytest

from fact_data import DataError
from fact_data.camera import MM_PER_DEG
from fact_data.tables import write_table
from fact_filter.analysis import report, sky_map
from fact_filter.analysis.counting import Cuts
from fact_filter.analysis.light_curve import MAX_BINS
from fact_filter.model import CompiledModel
from fact_filter.model.predict import predict
from tests.fact_filter.analysis.folders import analyse
from tests.fact_filter.analysis.summaries import (
    RADIUS_MM,
    START_NS,
    attributes,
    in_turn,
    observation,
)
from tests.models import small_model, toy_table

WOBBLES = in_turn(20, *({"gammas_hz": 0.05, "angle": 0.2 + 3.3 * turn} for turn in range(4)))


def count_by_hand(table, threshold=0.8, radius_mm=RADIUS_MM):
    found = table["source_x_prediction"] + 1j * table["source_y_prediction"]
    source = table["source_position_x"] + 1j * table["source_position_y"]
    passes = (table["score"] >= threshold) & (table["trigger_type"] == 4)
    counts = [
        (passes & (abs(found - source * 1j ** (turn / 1.5)) <= radius_mm)).sum()
        for turn in range(6)
    ]
    return counts[0], sum(counts[1:])


def test_counts_and_rate_across_wobble_positions():
    figures = analyse((attributes(), WOBBLES))
    assert (figures["on"], figures["off"]) == count_by_hand(WOBBLES)
    assert figures["live_time_s"] == pytest.approx(4800, abs=1)
    assert abs(figures["excess_per_hour"] - 0.97 * 180) < 3 * figures["excess_per_hour_error"]
    (source,) = figures["sources"]
    for name in "on", "off", "live_time_s":
        assert sum(point[name] for point in source["light_curve"]) == pytest.approx(figures[name])
    assert (sum(source["theta2"]["on"][:2]), sum(source["theta2"]["off"][:2])) == count_by_hand(
        WOBBLES, radius_mm=0.02**0.5 * MM_PER_DEG
    )


def test_live_time_does_not_depend_on_the_cut_or_on_the_files():
    table = WOBBLES | {"trigger_type": np.where(WOBBLES["event_num"] % 10, 4, 1024)}
    halves = [
        {name: values[rows] for name, values in table.items()}
        for rows in (slice(9999), slice(9999, None))
    ]
    loose = analyse(*((attributes(), half) for half in halves), cuts=Cuts(0.05, 0.04))
    nothing = analyse((attributes(), table), cuts=Cuts(threshold=1))
    assert (loose["on"], loose["off"]) == count_by_hand(table, 0.05, 0.2 * MM_PER_DEG)
    assert (nothing["on"], nothing["off"], nothing["significance"]) == (0, 0, 0)
    assert loose["live_time_s"] == pytest.approx(nothing["live_time_s"], rel=1e-9)


def test_a_pause_and_a_clock_that_jumps_back_to_1970():
    parts = [
        observation(10, seed, start) for seed, start in enumerate([START_NS, START_NS + 10**14, 0])
    ]
    (source,) = analyse(*((attributes(), part) for part in parts))["sources"]
    assert source["live_time_s"] == pytest.approx(1800, abs=1)
    assert {point["start"][:10] for point in source["light_curve"]} == {
        "1970-01-01",
        "2017-01-19",
        "2017-01-21",
    }


def test_sources_and_runs_stay_apart_and_a_second_replay_is_not_counted():
    other = observation(5, seed=9)
    figures = analyse(
        (attributes(source_name="Mrk 421", run_id=3), other),
        (attributes(), WOBBLES),
        (attributes(), WOBBLES),
        (attributes(), observation(5, seed=8)),
        (attributes(run_id=2), observation(5, seed=7)),
    )
    crab, mrk = figures["sources"]
    assert (figures["source"], figures["on"]) == ("Crab", crab["on"])
    assert [(run["run_id"], round(run["live_time_s"], -1)) for run in crab["runs"]] == [
        (1, 5100),
        (2, 300),
    ]
    assert (mrk["on"], mrk["off"]) == count_by_hand(other)
    assert figures["repeated_live_time_s"] == pytest.approx(4800, abs=1)


def test_time_without_off_regions_is_left_out_until_a_track_says_otherwise():
    table = observation(10)
    early = table["time_ns"] < START_NS + 240 * 10**9
    centred = table | {
        name: np.where(early, 0, table[name]) for name in ("source_position_x", "source_position_y")
    }
    figures = analyse((attributes(), centred))
    assert (figures["unused_live_time_s"], figures["live_time_s"]) == pytest.approx(
        (240, 360), abs=1
    )

    unknown = table | {"source_position_x": np.full(len(early), np.nan)}
    with pytest.raises(DataError, match="--track"):
        analyse((attributes(), unknown))
    track = np.array([[0, table["source_position_x"][0], table["source_position_y"][0]]])
    figures = analyse((attributes(), unknown), track=track)
    assert (figures["on"], figures["off"]) == count_by_hand(table)


def test_runs_of_a_model_without_directions_do_not_dilute_the_rate():
    blind = observation(5, seed=3)
    blind["source_x_prediction"][:] = np.nan
    figures = analyse((attributes(), WOBBLES), (attributes(run_id=2), blind))
    assert (figures["live_time_s"], figures["unused_live_time_s"]) == pytest.approx(
        (4800, 300), abs=1
    )
    with pytest.raises(DataError, match="no directions"):
        analyse((attributes(), blind))


def test_another_model_judges_the_events_again():
    model, rows = small_model(), len(WOBBLES["score"])
    table = WOBBLES | toy_table(True, rows) | {"marks": np.zeros(rows, np.uint8)}
    figures = analyse((attributes(), table), model=model)
    cuts = model.on_source.threshold, model.on_source.radius_mm
    on, off = count_by_hand(table | predict(CompiledModel(model), table), *cuts)
    assert (figures["on"], figures["off"]) == (on, off) and on > 10 * count_by_hand(table)[0]


def test_clouds_are_flagged_but_zenith_and_flares_are_not():
    settings = [
        {},
        {"rate_hz": 6.5},
        {"gammas_hz": 5},
        {"rate_hz": 5.5, "zenith": 50},
        {"rate_hz": 2, "zenith": 50},
    ]
    (source,) = analyse((attributes(), in_turn(20, *settings)), bin_minutes=20)["sources"]
    assert [point["cloudy"] for point in source["light_curve"]] == [False, True, False, False, True]
    assert [round(point["zenith_deg"]) for point in source["light_curve"]] == [20, 20, 20, 50, 50]


def sky(table):
    significance = np.array(analyse((attributes(), table))["sources"][0]["sky_map"]["significance"])
    steps = (np.arange(len(significance)) - len(significance) // 2) * sky_map.BIN_DEG
    return significance, steps + 1j * steps[:, None]  # east + i north


def test_the_map_of_a_bright_source_has_no_ghosts_in_the_off_regions():
    significance, place = sky(observation(30, rate_hz=100, gammas_hz=2))
    assert significance[place == 0] > 50
    assert abs(significance[abs(place) > 0.45]).max() < 4.5
    assert significance[abs(place) > 0.45].mean() == pytest.approx(0, abs=0.3)


def test_the_map_of_an_uneven_camera_is_flat():
    table = observation(60, rate_hz=100)
    significance, _ = sky({name: x[table["cog_x"] < 30] for name, x in table.items()})
    assert np.nanstd(significance) < 1.3


def test_the_map_puts_a_neighbour_where_it_is():
    # Looking south, a source to the east and north falls to the right and below in the camera.
    significance, place = sky(observation(30, gammas_hz=0.2, at=(0.8 - 0.4j) * MM_PER_DEG))
    assert place.flat[significance.argmax()] == pytest.approx(0.8 + 0.4j, abs=0.07)


def test_the_command_writes_page_and_json_and_replaces_only_its_own(cli, tmp_path):
    name = "<script>$x_{$"
    write_table(tmp_path / "run/summaries-1.h5", WOBBLES, attributes(source_name=name))
    report.write_report(tmp_path / "analysis", analyse((attributes(), observation(0.01))), False)

    figures = cli.figures("analyze", tmp_path)
    assert (figures["source"], figures["on"], figures["off"]) == (name, *count_by_hand(WOBBLES))
    assert json.loads((tmp_path / "analysis/report.json").read_text())["on"] == figures["on"]
    page = (tmp_path / "analysis/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and page.count("<img") == 3

    (tmp_path / "analysis/report.json").write_text("mine")
    assert "--force" in cli.error("analyze", tmp_path)


def test_a_clock_gone_wild_gives_a_light_curve_of_bounded_length():
    table = observation(10)
    days = np.arange(len(table["time_ns"]))
    (source,) = analyse((attributes(), table | {"time_ns": days * 86_400 * 10**9}))["sources"]
    assert MAX_BINS / 2 < len(source["light_curve"]) <= MAX_BINS < len(days)
    assert sum(point["on"] for point in source["light_curve"]) == source["on"]


@pytest.mark.parametrize("limit", ["MAX_SOURCES", "MAX_MINUTES"])
def test_summaries_over_a_limit_are_refused(monkeypatch, limit):
    monkeypatch.setattr(f"fact_filter.analysis.sources.{limit}", 1)
    with pytest.raises(DataError, match="over the limit"):
        analyse(*((attributes(source_name=str(n)), observation(1, seed=n)) for n in range(2)))


def test_a_column_of_text_is_named(cli, tmp_path):
    table = observation(1)
    table["score"] = np.full(len(table["score"]), "high")
    write_table(tmp_path / "summaries-1.h5", table, attributes())
    assert "column score must hold numbers" in cli.error("analyze", tmp_path)
