"""`fact-filter tune model`, `refine` and `federation`, as users run them."""

import contextlib
import shlex
import sqlite3
import subprocess
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest

from fact_data.tables import read_table, write_table
from fact_filter.chain import Cleaning
from fact_filter.model import Model
from tests.models import small_model, toy_table
from tests.ray_cluster import ray_address  # noqa: F401

SMALL = "trees: {type: int, lower: 4, upper: 12}\nmax_leaves: {type: int, lower: 16, upper: 64}\n"


@pytest.fixture
def small(tmp_path):
    """Options for a quick search, of which the model is tmp_path/m."""
    (tmp_path / "space.yaml").write_text(SMALL)
    return ["--space", tmp_path / "space.yaml", "--keep", 0.1, "--out", tmp_path / "m"]


@pytest.fixture
def model_file(tmp_path):
    small_model().save(tmp_path / "start")
    return tmp_path / "start"


def test_a_search_gives_a_model_within_its_limit_a_table_and_a_report(cli, tables, tmp_path):
    out = tmp_path / "m"
    figures = cli.figures(
        "tune", "model", *tables, "--keep", 0.1, "--trials", 6, "--max-bytes", 200_000, "--out", out
    )
    model, trials = Model.load(out), read_table(figures["table"])
    assert out.stat().st_size == figures["bytes"] <= 200_000 and model.keep == 0.1
    assert figures["auc"] > 0.8 and "tables are cleaned already" in figures["cleaning"]
    assert len(trials["trial"]) == 6 and "over limit" in trials["status"]
    assert trials["quality"][trials["status"] == "ok"].max() == figures["objective_in_search"]
    assert figures["refined"] == figures["settings"]["refine"]
    page = (tmp_path / "m.study" / "report.html").read_text()
    assert f"6 trials keeps {figures['gamma_efficiency']:.1%} of the gammas" in page
    assert "Convergence" in page and "Quality against cost" in page and page.count("<img") == 3


@pytest.mark.slow
def test_predict_keeps_the_stated_share_with_a_boosted_winner(cli, tables, small, tmp_path):
    (tmp_path / "space.yaml").write_text("kind: boosted\ntrees: 12\nmax_depth: 3\nrefine: false")
    figures = cli.figures("tune", "model", *tables, *small)
    assert figures["trials"] == 1 and figures["auc"] > 0.8
    assert Model.load(tmp_path / "m").forests["classifier"].forest.link == "logistic"
    write_table(tmp_path / "fresh.h5", toy_table(False, 4000, seed=9))
    kept = cli.figures("predict", tmp_path / "m", tmp_path / "fresh.h5", "--out", tmp_path / "o.h5")
    assert 280 < kept["kept"] < 520


@pytest.mark.parametrize(("kind", "study"), [("model", "m.study"), ("refine", "r.study")])
def test_a_study_of_version_1_goes_on(cli, tmp_path, kind, study):
    with tarfile.open(Path(__file__).parents[2] / "released/studies.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    options = ["--keep", 0.2] if kind == "model" else [tmp_path / "m"]
    options += ["--signal", tmp_path / "gamma.h5", "--background", tmp_path / "proton.h5"]
    options += ["--study", tmp_path / study, "--out", tmp_path / "new", "--jobs", 1]
    figures = cli.figures("tune", kind, *options, "--trials", 3)
    assert (figures["trials_resumed"], figures["trials"]) == (2, 3)


def test_cleaning_cannot_be_searched_on_tables(cli, tables, small, tmp_path):
    (tmp_path / "space.yaml").write_text("core_pe: {type: float, lower: 4, upper: 6}")
    assert "core_pe cannot be searched on feature tables" in cli.error(
        "tune", "model", *tables, *small
    )
    assert not list(tmp_path.glob("m*"))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [(["--strategy", "luck"], "no strategy 'luck'"), (["--max-microseconds", "nan"], "positive")],
)
def test_bad_options_are_named(cli, tmp_path, arguments, complaint):
    assert complaint in cli.error("tune", "model", *arguments, "--out", tmp_path / "m")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("#" * 2**24, "64 KiB"), ("trees: " + "[" * 60_000, "nested")],
    ids=["long", "deep"],
)
def test_a_space_past_its_limits_is_refused_under_a_memory_cap(cli, tmp_path, text, complaint):
    (tmp_path / "space.yaml").write_text(text)
    arguments = ("--space", tmp_path / "space.yaml", "--out", tmp_path / "m")
    assert complaint in cli.refusal("tune", "model", *arguments)


def _stored(folder):
    with contextlib.suppress(sqlite3.Error):
        address = f"file:{folder}/study.db?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute("select count(*) from trials").fetchone()[0]
    return 0


def _kill_after(cli, arguments, folder, trials):
    deadline = time.monotonic() + 500
    with subprocess.Popen(cli.argv(*arguments), stdout=subprocess.DEVNULL) as search:
        while _stored(folder) < trials:
            assert search.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        search.kill()


@pytest.mark.slow
def test_a_killed_search_resumes(cli, tables, small, tmp_path):
    arguments = ["tune", "model", *tables, *small, "--strategy", "halving", "--trials", 5]
    _kill_after(cli, arguments, tmp_path / "m.study", 4)
    assert not (tmp_path / "m").exists()
    figures = cli.figures(*arguments)
    trials = read_table(figures["table"])
    assert 4 <= figures["trials_resumed"] < figures["trials"] and not figures["trials_failed"]
    assert (
        len(set(zip(trials["trees"], trials["max_leaves"], trials["share"], strict=True)))
        == figures["trials"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("raw", [False, True], ids=["simulator", "raw files"])
def test_cleaning_is_searched_where_events_can_be_cleaned_again(cli, small, tmp_path, raw):
    levels = "core_pe: {type: cate, choices: [6, 60]}\nboundary_pe: 3\ntrees: 8\nmax_leaves: 32"
    (tmp_path / "space.yaml").write_text(levels)
    events = ["--events", 6000]
    if raw:
        events = ["--signal", tmp_path / "g.fits", "--background", tmp_path / "p.fits"]
        for particle, count, path in (("gamma", 600, events[1]), ("proton", 1500, events[3])):
            cli.figures("simulate", "--particle", particle, "--events", count, "--out", path)
    figures = cli.figures(
        "tune", "model", *events, *small, "--strategy", "grid", "--objective", "auc"
    )
    assert (figures["trials"], figures["cleaning"]) == (2, "searched")
    assert Model.load(tmp_path / "m").cleaning == Cleaning(6, 3)
    for path in tmp_path.glob("*.fits"):
        path.unlink()


@pytest.mark.slow
def test_trials_run_on_a_ray_cluster(cli, tables, small, ray_address):  # noqa: F811
    arguments = ["--strategy", "halving", "--trials", 2, "--rounds", 2, "--cluster", ray_address]
    figures = cli.figures("tune", "model", *tables, *small, *arguments)
    assert (figures["trials"], figures["trials_failed"]) == (5, 0) and figures["auc"] > 0.8


@pytest.mark.slow
def test_a_population_resumes_and_its_worst_adopt_new_settings(cli, tables, model_file, tmp_path):
    pytest.importorskip("ray.tune")
    arguments = ["tune", "refine", model_file, *tables, "--strategy", "pbt", "--trials", 4]
    arguments += ["--objective", "auc", "--jobs", 2, "--out", tmp_path / "m"]
    first = cli.figures(*arguments)
    trials = read_table(first["table"])
    assert sorted(trials["share"]) == sorted([0.25, 0.5, 0.75, 1] * 4)
    assert len(set(trials["rate"])) > 4 and first["auc"] > first["auc_before"] - 0.01
    # As if it had been killed in its last generation.
    with (
        contextlib.closing(sqlite3.connect(tmp_path / "m.study" / "study.db")) as database,
        database,
    ):
        for (table,) in database.execute(
            "select name from sqlite_master where name like 'trial%'"
        ).fetchall():
            database.execute(f"delete from {table} where trial_id > 13")
    again = cli.figures(*arguments, "--force")
    assert (again["trials_resumed"], again["trials"]) == (13, 17)
    assert list(read_table(again["table"])["share"][-5:]) == [1] * 5


@pytest.mark.slow
def test_the_settings_found_for_a_federation_are_options_of_its_server(cli, model_file, tmp_path):
    sites = []
    for seed in (1, 2, 3):
        for option, gamma in (("--signal", True), ("--background", False)):
            sites += [option, tmp_path / f"{seed}{gamma}.h5"]
            write_table(sites[-1], toy_table(gamma, 1500, 10 + seed))
    figures = cli.figures(
        "tune", "federation", model_file, *sites, "--trials", 3, "--out", tmp_path / "s"
    )
    assert len(np.unique(read_table(figures["table"])["share"])) == 3
    assert figures["auc"] > figures["auc_before"] - 0.01
    known = cli.run("federate", "server", "--help").stdout
    assert all(f"{flag} " in known for flag in shlex.split(figures["server_options"])[::2])
