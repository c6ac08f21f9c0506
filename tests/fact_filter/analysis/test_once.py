"""Each event counts once, and for its true time."""

import itertools

import numpy as np
import pytest

from fact_data import RunInfo
from fact_data.run_info import Interval
from fact_data.tables import concatenate
from tests.fact_filter.analysis.folders import analyse, write_folder
from tests.fact_filter.analysis.summaries import START_NS, attributes, observation

RUN = observation(10, gammas_hz=0.2)
START_S = START_NS / 1e9


def rows(table, wanted):
    return {name: values[wanted] for name, values in table.items()}


def counts(figures):
    return figures["on"], figures["off"], pytest.approx(figures["live_time_s"], rel=1e-6)


def of_format_1(table):
    old = {name: values for name, values in table.items() if name != "noise_pe"}
    return old | {"photoncharge_pedestal_variance": table["noise_pe"] ** 2}


WHOLE = counts(analyse((attributes(), RUN)))


def test_overlapping_replays_count_once_in_any_order():
    replays = slice(200), slice(None), slice(3000, 5000)
    for order in itertools.permutations(replays):
        figures = analyse(*((attributes(), rows(RUN, replay)) for replay in order))
        assert counts(figures) == WHOLE
        assert figures["repeated_live_time_s"] == pytest.approx(2200 / 10.2, rel=0.1)


def test_the_command_counts_a_short_replay_and_a_whole_one_once(cli, tmp_path):
    write_folder(tmp_path, (attributes(), rows(RUN, slice(200))), (attributes(), RUN))
    assert counts(cli.figures("analyze", tmp_path)) == WHOLE


def test_a_replay_fills_in_what_another_could_not_judge():
    early = np.arange(len(RUN["score"])) < 2000
    broken = RUN | {"score": np.where(early, np.nan, RUN["score"])}
    broken["live_time_s"] = RUN["live_time_s"] * ~early
    assert counts(analyse((attributes(), broken), (attributes(), RUN))) == WHOLE


@pytest.mark.parametrize("time_ns", [0, START_NS])
def test_under_a_stuck_clock_every_event_counts(time_ns):
    stuck = RUN | {"time_ns": RUN["time_ns"] * 0 + time_ns, "live_time_s": RUN["live_time_s"] * 0}
    files = [(attributes(), rows(stuck, slice(x, x + 2500))) for x in (0, 2500, 5000)]
    figures = analyse(*files, files[1])
    assert (figures["on"], figures["off"], figures["live_time_s"]) == (*WHOLE[:2], 0)
    assert figures["excess_per_hour"] is None and figures["untimed_events"] > 6000


def with_waits_of_format_1(times_ns):
    waits_s = np.diff(times_ns, prepend=times_ns[0]) / 1e9
    waits_s = np.where((waits_s < 0) | (waits_s > 5), 0, waits_s)
    return attributes(), of_format_1(RUN | {"time_ns": times_ns, "live_time_s": waits_s})


def test_old_summaries_get_their_true_time_whatever_the_clock_did():
    times = RUN["time_ns"]
    swapped, stuck = times.copy(), times.copy()
    swapped[1:6001] = times[1:6001].reshape(-1, 2)[:, ::-1].ravel()
    stuck[2000:4000] = times[2000]
    assert with_waits_of_format_1(swapped)[1]["live_time_s"].sum() > 850
    for clock, error_s in (swapped, 0.5), (stuck, 15), (times // 10**9 * 10**9, 1.5):
        figures = analyse(with_waits_of_format_1(clock))
        assert figures["live_time_s"] == pytest.approx(600, abs=error_s)
        assert (figures["on"], figures["off"]) == WHOLE[:2]


def test_marked_events_are_neither_gammas_nor_cosmic_rays():
    marked = RUN["event_num"] % 2 == 0
    figures = analyse((attributes(), RUN | {"score": np.where(marked, np.nan, RUN["score"])}))
    plain = analyse((attributes(), rows(RUN, ~marked)))
    assert (figures["on"], figures["off"], figures["marked_events"]) == (
        *(plain["on"], plain["off"]),
        marked.sum(),
    )
    assert figures["cosmic_ray_rate_hz"] == pytest.approx(4.5, rel=0.05)


def test_a_looped_replay_is_called_by_its_name(cli, tmp_path):
    loop = concatenate([rows(RUN, slice(500))] * 12)
    loop |= {name: RUN[name][:6000] for name in ("event_num", "time_ns")}
    assert not analyse((attributes(), RUN))["events_repeat"]
    assert (
        "events repeat" in cli.run("analyze", write_folder(tmp_path, (attributes(), loop))).stdout
    )
    assert "events repeat" in (tmp_path / "analysis/report.html").read_text()
    assert "repeats its events" in cli.error("export", tmp_path, "--out", tmp_path / "dl3")


def test_sources_are_told_apart_by_position_and_lose_their_dead_time():
    def run(number, name, ra_deg):
        first = Interval(START_S, START_S + 300, name, ra_deg, 20, live_share=0.9)
        second = Interval(START_S + 300, None, name, ra_deg, 20, live_share=0.5)
        info = RunInfo(intervals=(first, second))
        return attributes(run_id=number, source_name=name, simulated=False, info=info), RUN

    runs = run(1, "Mrk 421", 10), run(2, "Markarian 421", 10.01), run(3, "", 50), run(4, "", 90)
    sources = analyse(*runs)["sources"]
    assert [(x["source"], x["ra_deg"], round(x["live_time_s"], -1)) for x in sources] == [
        ("Mrk 421", 10, 840),
        ("Unnamed source", 50, 420),
        ("Unnamed source", 90, 420),
    ]
