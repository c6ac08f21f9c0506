"""`fact-filter bench` from end to end."""

import pytest

import treeframe
from fact_filter.benchmark.report import read_report
from tests.models import small_model


@pytest.mark.slow
def test_without_a_model_and_with_an_external_meter(cli, tmp_path):
    options = "--seconds", 5, "--name", "here", "--power-command", "echo 12.5 W"
    figures = cli.figures("bench", "--out", tmp_path / "a b", *options)
    report = read_report(tmp_path / "a b")
    assert figures["events_per_second"] == report.events_per_second > 0
    assert list(report.loads) == ["idle", "chain", "all_cores", "stream", "flat_out"]
    assert figures["watts"] == pytest.approx(dict.fromkeys(report.loads, 12.5))
    windows = [time for load in report.loads.values() for time in load.window]
    assert windows == sorted(windows)
    for name in "stream", "flat_out":
        load = report.loads[name]
        assert min(load.events, load.cpu_cores, load.memory_mb, load.latency_us.p99) > 0
        joules = figures["joules_per_event"][name]
        assert joules * load.events == pytest.approx(12.5 * load.seconds)
    assert report.loads["flat_out"].lost == 0
    assert [name for name, x in report.layouts.items() if x.row_us] == list(treeframe.LAYOUTS)
    assert "<h1>fact-filter on here</h1>" in (tmp_path / "a b/report.html").read_text()


@pytest.mark.slow
def test_a_log_of_another_day_costs_no_timings(cli, tmp_path):
    model = small_model().with_threshold(1)
    model.save(tmp_path / "model")
    (tmp_path / "log.csv").write_text("time,watts\n1000000000,3\n1000000001,3\n")
    options = "--seconds", 1, "--ipc", "--workers", 2, "--power-log", tmp_path / "log.csv"
    message = cli.error("bench", tmp_path / "model", "--out", tmp_path, *options)
    assert "the report lacks energy: the readings run from 2001" in message
    report = read_report(tmp_path)
    assert (report.energy.basis, report.model.digest) == ("not measured", model.digest.hex())
    assert report.loads["flat_out"].events > 0


def test_bad_input_is_refused_before_any_load(cli, tmp_path):
    (tmp_path / "report.json").write_text("mine")
    fresh = "--out", tmp_path / "new"
    for arguments, message in [
        (("--out", tmp_path), "--force"),
        (("--out", tmp_path / "report.json/x"), "is a file"),
        ((tmp_path / "report.json", *fresh), "not a usable model"),
        (("--power-command", "echo off", *fresh), "not one number of watts"),
    ]:
        error = cli.error("bench", *arguments)
        assert message in error
        assert "Idle" not in error
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
    assert (tmp_path / "report.json").read_text() == "mine"
