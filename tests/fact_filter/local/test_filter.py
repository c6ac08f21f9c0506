import json
import shutil
import signal
import subprocess
from functools import partial

import numpy as np
import pytest

from bench.waiting import wait_for, wait_for_log
from fact_filter.daemon.status.client import read_status
from fact_filter.local.processes import Processes
from fact_filter.receiver import read_summaries
from tests.example_night import DAY, replace_file, run_file, telescope, write_slowly  # noqa: F401

# ruff: noqa: F811

COLUMNS = ["run_id", "event_num", "score", "source_position_x", "region", "verdict"]


def summaries(folder):
    table = read_summaries(folder, COLUMNS)
    order = np.lexsort([table["event_num"], table["run_id"]])
    return {name: values[order] for name, values in table.items()}


def started(cli, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(cli.argv(*arguments, "--json"), **pipes)


def test_a_damaged_run_shows_in_the_status_and_is_filtered_once_mended(
    cli, model_file, telescope, tmp_path
):
    root, made = telescope
    for number in 7, 10:
        run_file(root, number).unlink()
    sound = run_file(root, 13).read_bytes()
    replace_file(run_file(root, 13), lambda data: b"\0" + data[1:])
    command = "filter", model_file, root / "raw" / DAY, "--out", tmp_path / "night"
    result = cli.run(*command)
    assert result.returncode == 1 and "013.fits.fz: not a FITS file" in result.stderr
    assert "unnamed field" in result.stdout and "No run has a source" in result.stdout

    before = len(summaries(tmp_path / "night")["score"])
    run_file(root, 13).write_bytes(sound)
    figures = cli.figures(*command)
    assert figures["received"] == before + figures["received_now"]
    assert "1 of the runs are in" in figures["warnings"][0]
    assert figures["targets"] == {"Mrk 421": figures["received_now"]}
    assert (figures["lost"], figures["passed_over"]) == (0, made["other_runs"])
    assert [source["source"] for source in figures["sources"]] == ["Mrk 421"]


@pytest.mark.slow
def test_the_example_night_has_its_flux_although_it_is_thinned(cli, tmp_path):
    model, root = tmp_path / "a.model", tmp_path / "telescope"
    cli.figures("train", "--events", 20_000, "--keep", 0.01, "--out", model)
    cli.figures("simulate-night", "--seconds", 20, "--out", root)
    figures = cli.figures("filter", model, root / "raw" / DAY, "--out", tmp_path / "night")
    assert (figures["source"], figures["throughput"]) == ("Crab", 1)
    assert figures["flux_crab"] == pytest.approx(40, rel=0.3)
    alerts = [json.loads(path.read_text()) for path in tmp_path.glob("night/alerts/*.json")]
    assert alerts and all(20 < alert["flux_crab"] < 80 for alert in alerts)


@pytest.mark.slow
def test_the_daemons_own_complaint_ends_it(cli, telescope, tmp_path):
    (tmp_path / "a.model").write_text("no model")
    message = cli.error("filter", tmp_path / "a.model", telescope[0], "--out", tmp_path / "night")
    assert "a.model" in message.splitlines()[-1]
    swapped = cli.error("filter", telescope[0], tmp_path / "a.model", "--out", tmp_path / "night")
    assert "name the model first" in swapped


@pytest.mark.slow
def test_stopped_killed_or_following_it_gives_the_same(cli, model_file, telescope, tmp_path):
    root, made = telescope
    whole = cli.figures("filter", model_file, root / "raw" / DAY, "--out", tmp_path / "whole")
    assert whole["received"] == made["events"]

    live, out = tmp_path / "live", tmp_path / "followed"
    for name in "aux", "calib":
        shutil.copytree(root / name, live / name)
    (live / "raw").mkdir()
    command = "filter", model_file, live / "raw" / DAY, "--out", out, "--follow"
    endings = {run_file(live, 7): signal.SIGINT, run_file(live, 10): signal.SIGKILL}
    process = started(cli, *command)

    def interrupt(path):
        """Once in each of two runs, when some of its events are judged and others still to come."""
        nonlocal process
        if path in endings and path.stat().st_size > 3_000_000:
            run_id = int(path.name[9:12])
            wait_for(lambda: (read_status(out / "state")["run"] or {}).get("run_id") == run_id)
            process.send_signal(endings.pop(path))
            process.communicate()
            wait_for(is_gone)
            process = started(cli, *command)

    def is_gone():
        try:
            return not read_status(out / "state")
        except ConnectionError:
            return True

    def all_stored():
        runs = [json.loads(path.read_text()) for path in out.rglob("run.json")]
        return any(run.get("run_id") == 13 and run["ended"] for run in runs)

    try:
        for path in sorted((root / "raw" / DAY).iterdir()):
            target = live / "raw" / DAY / path.name
            write_slowly(path, target, partial(interrupt, target))
        write_slowly(run_file(root, 12), run_file(live, 14))
        wait_for(all_stored)
        process.send_signal(signal.SIGINT)
        followed = json.loads(process.communicate()[0])
    finally:
        process.kill()
    assert process.returncode == 0 and not endings
    assert 0 < followed["received_now"] < followed["received"]
    assert [followed[key] for key in ("received", "forwarded", "lost")] == [
        whole[key] for key in ("received", "forwarded", "lost")
    ]
    np.testing.assert_equal(summaries(out), summaries(tmp_path / "whole"))
    results = [
        {source["source"]: (source["on"], source["off"]) for source in figures["sources"]}
        for figures in (whole, followed)
    ]
    assert results[0] == results[1] and len(results[0]) == 2


@pytest.mark.slow
def test_replay_goes_on_where_a_running_daemon_has_got_to(model_file, telescope):
    root, made = telescope
    with Processes(model_file) as processes:
        processes.daemon()
        options = root / "raw", "--rate", "max", "--state", processes.state
        assert processes.replay(*options, "--events", 40).figures()["sent"] == 40
        wait_for(lambda: read_status(processes.state)["position"][1] == 40)
        assert processes.replay(*options).figures()["sent"] == made["events"] - 40
        wait_for(lambda: read_status(processes.state)["received"] == made["events"])


@pytest.mark.slow
def test_replay_sends_again_what_a_killed_daemon_had_not_stored(model_file, telescope):
    root, made = telescope
    last = run_file(root, 13).rename(root / "later")

    def all_events():
        events = summaries(processes.out) if any(processes.out.glob("*_013_*/summ*.h5")) else {}
        return len(events.get("score", ())) >= made["events"] and events

    with Processes(model_file) as processes:
        daemon = processes.daemon()
        processes.receiver("--publish-s", 0.3)
        replay = processes.replay(root / "raw", "--follow", "--state", processes.state)
        wait_for_log(replay, "_007.fits")
        daemon.kill()
        daemon.start()
        last.rename(run_file(root, 13))
        events = wait_for(all_events)
    assert len({*zip(events["run_id"], events["event_num"], strict=True)}) == made["events"]
    assert len(events["score"]) == made["events"]


@pytest.mark.slow
def test_the_real_files_go_through(cli, model_file, reference_data, tmp_path):
    names = "raw/20160817_016.fits.fz", "phs/real_20170119_229_pass4.phs.gz"
    paths = [reference_data / name for name in names]
    figures = cli.figures("filter", model_file, *paths, "--out", tmp_path / "night")
    assert (figures["received"], figures["invalid"], figures["lost"]) == (105, 0, 0)
    assert figures["drs"] == "the run's own cell offsets"
    assert figures["sources"] == [] and "no drive log of 20170119" in " ".join(figures["warnings"])


@pytest.mark.slow
def test_the_real_logs_give_two_sources_at_their_places(cli, reference_data, tmp_path):
    model, root = tmp_path / "a.model", tmp_path / "telescope"
    cli.figures("train", "--events", 24_000, "--keep", 0.003, "--jobs", 1, "--out", model)
    cli.figures("simulate-night", "--logs", reference_data / "aux", "--seconds", 20, "--out", root)
    figures = cli.figures("filter", model, root / "raw" / DAY, "--out", tmp_path / "night")
    places = {"Crab": (83.633, 22.014), "Mrk 421": (166.114, 38.209)}
    assert {source["source"] for source in figures["sources"]} == set(places)
    for source in figures["sources"]:
        assert source["simulated"] and source["significance"] > 5
        assert (source["ra_deg"], source["dec_deg"]) == pytest.approx(
            places[source["source"]], abs=0.01
        )
        sky_map = np.nan_to_num(np.array(source["sky_map"]["significance"], float))
        peak = np.array(np.unravel_index(sky_map.argmax(), sky_map.shape))
        from_centre = (peak + 0.5) / len(sky_map) * 2 - 1
        assert np.hypot(*from_centre) * source["sky_map"]["reach_deg"] < 0.15
