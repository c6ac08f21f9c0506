"""Real processes: what goes wrong in a trial stays there, and what was found is kept."""

import subprocess
import sys
import time
from concurrent.futures import Future

import optuna
import psutil
import pytest

from fact_data.errors import DataError
from fact_data.tables import read_table
from fact_filter.tuning.campaign import Campaign, winner
from fact_filter.tuning.executors import Executor
from fact_filter.tuning.search import search
from fact_filter.tuning.space import Choice, Space
from fact_filter.tuning.strategies import Plan
from fact_filter.tuning.study import claim, open_study
from tests.fact_filter.tuning.tasks import SPACE, Hill, Unruly


def run(folder, task, space, plan, subject=None, **settings):
    with Campaign(plan, folder, **{"jobs": 2, **settings}).run(task, space, subject or {}) as study:
        return study


def test_each_kind_of_failure_is_recorded_and_the_search_goes_on(tmp_path):
    space = Space({"deed": Choice(("raise", "crash", "hoard", "overreach", "behave"))})
    study = run(tmp_path, Unruly(), space, Plan("grid", 5), trial_megabytes=500)
    table = read_table(tmp_path / "trials.csv")
    found = {
        row[0]: row[1:]
        for row in zip(table["deed"], table["status"], table["message"], strict=True)
    }
    assert found == {
        "raise": ("failed", "no luck"),
        "crash": ("failed", "its process died: Killed"),
        "hoard": ("out of memory", "it took over 500 MB"),
        "overreach": ("out of memory", "an allocation failed"),
        "behave": ("ok", ""),
    }
    assert winner(study).request.point == {"deed": "behave"}


def test_a_hang_is_stopped_and_is_the_stated_cause(tmp_path):
    space = Space({"deed": Choice(("hang",))})
    study = run(tmp_path, Unruly(), space, Plan("random", 3), trial_seconds=0.3)
    assert [trial.outcome.status for trial in study.history.trials] == ["timeout"]
    with pytest.raises(ValueError, match=r"no trial succeeded: it took over 0\.3 s"):
        winner(study)


def _wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def _is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_trial_and_its_children_end_with_a_killed_search(tmp_path):
    pids = tmp_path / "pids"
    script = (
        "import pathlib, sys\n"
        "from fact_filter.tuning.isolation import Allowance, isolated\n"
        "from tests.fact_filter.tuning.tasks import hang_with_a_child\n"
        "isolated(hang_with_a_child, (pathlib.Path(sys.argv[1]),), Allowance(600, 1e4))"
    )
    with subprocess.Popen([sys.executable, "-c", script, pids]) as parent:
        _wait_for(lambda: pids.exists() and pids.read_text().endswith("\n"))
        parent.kill()
    _wait_for(lambda: all(_is_gone(int(pid)) for pid in pids.read_text().split()))


def test_survivors_go_on_from_their_checkpoints(tmp_path):
    study = run(tmp_path, Hill(), SPACE, Plan("halving", 2, elimination_rate=2, rounds=3))
    steps = {(t.outcome.figures["from"], t.request.share) for t in study.history.trials}
    assert steps == {(0, 0.25), (0.25, 0.5), (0.5, 1)}


def test_trials_and_their_threads_share_the_cores(tmp_path):
    study, started = open_study(tmp_path, SPACE, {}, replace=False), []

    def submit(request, checkpoint, threads):
        started.append((request.share, threads))
        finished = sum(trial.outcome.figures["threads"] for trial in study.history.trials)
        assert sum(threads for _, threads in started) - finished <= 4
        future = Future()
        future.set_result(Hill()(request, checkpoint, threads))
        return future

    search(study, Plan("halving", 2, elimination_rate=2, rounds=3), Executor(4, 3, submit))
    assert started == [(0.25, 1)] * 4 + [(0.5, 2)] * 2 + [(1, 3)]


def test_a_study_resumes_and_is_an_ordinary_optuna_study(tmp_path):
    folder = tmp_path / "odd ?#%20 name"
    first = run(folder, Hill(), SPACE, Plan("random", 2), {"events": "a"})
    second = run(folder, Hill(), SPACE, Plan("tpe", 5), {"events": "a"})
    assert second.resumed == 2 and second.history.trials[:2] == first.history.trials
    folder.rename(tmp_path / "plain")
    stored = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/plain/study.db")
    assert len(stored.trials) == 5 and stored.best_params == winner(second).request.point


def test_a_study_of_something_else_is_replaced_only_on_request(tmp_path):
    run(tmp_path, Hill(), SPACE, Plan("random", 1), {"events": "a"})
    with pytest.raises(DataError, match="differs in: events"):
        run(tmp_path, Hill(), SPACE, Plan("random", 1), {"events": "b"})
    assert run(tmp_path, Hill(), SPACE, Plan("random", 1), {"events": "a"}).resumed == 1
    assert not run(
        tmp_path, Hill(), SPACE, Plan("random", 1), {"events": "b"}, replace=True
    ).resumed


def test_a_damaged_study_is_named(tmp_path):
    (tmp_path / "study.db").write_bytes(b"not a database, " * 100)
    with pytest.raises(DataError, match="not a database"):
        open_study(tmp_path, SPACE, {}, replace=False)
    assert not open_study(tmp_path, SPACE, {}, replace=True).resumed


def test_a_folder_in_use_or_with_other_files_is_refused(tmp_path):
    with (
        claim(tmp_path / "a"),
        pytest.raises(OSError, match="another search"),
        claim(tmp_path / "a"),
    ):
        pass
    with pytest.raises(OSError, match="neither empty nor a study"), claim(tmp_path):
        pass
