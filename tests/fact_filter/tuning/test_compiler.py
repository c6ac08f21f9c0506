"""`tune compiler`: its model of a build, its search, and the use of its result."""

import logging
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import treeframe
from fact_data.tables import write_table
from fact_filter.boards import TARGETS
from fact_filter.boards.model import compile_model
from fact_filter.daemon.selection import load_selection
from fact_filter.daemon.settings import Settings
from fact_filter.model import CompiledModel, Model
from fact_filter.model.predict import predict
from fact_filter.model.tuned import machine_name
from fact_filter.tuning.compiler import trends
from fact_filter.tuning.compiler.board_meters import Board, code_bytes
from fact_filter.tuning.compiler.candidates import candidates
from fact_filter.tuning.compiler.meters import Here
from fact_filter.tuning.compiler.optimise import tune_forest
from fact_filter.tuning.compiler.structure import Observation, Structure
from fact_filter.tuning.isolation import Allowance, warm_up
from fact_filter.tuning.surrogate import Inputs, Surrogate, expected_improvement
from tests.fact_filter.tuning.tasks import PretendMeter
from tests.models import small_model, toy_pair, toy_table
from treeframe import Options, paths, targets

PI = targets.TARGETS["armv7"]


@pytest.fixture(scope="module")
def forest():
    return small_model().forests["classifier"].forest


@pytest.fixture(scope="module")
def rows():
    return toy_pair(seed=3).background.rows(small_model().forests["classifier"].inputs)


def test_candidates_cover_every_option_and_include_the_usual_build(forest):
    builds = candidates(forest, PI, PI.layouts, exported=False)
    assert len(set(builds)) == len(builds) and Options("lockstep") in builds
    assert {build.layout for build in builds} == set(PI.layouts)
    builds += candidates(forest, targets.TARGETS["x86-64"], ["sliced-avx512"], exported=False)
    assert all(len({vars(build)[name] for build in builds}) > 1 for name in vars(builds[0]))


def test_predicted_visits_are_those_counted_on_rows(forest, rows):
    depths = paths.depths(forest)[treeframe.compile(forest).apply(rows) + forest.roots]
    counted, predicted = (
        trends.CountedPaths(forest, rows),
        trends.Paths(treeframe.profile(forest, rows)),
    )
    for route in (counted, predicted):
        for options in (Options("if-else"), Options("lockstep", interleave=1)):
            assert route.visits(options) == pytest.approx((depths + 1).sum(axis=1).mean())
    slowest = (depths.max(axis=1).mean() + 1) * forest.n_trees
    assert counted.visits(Options("lockstep")) == pytest.approx(slowest)
    assert slowest < predicted.visits(Options("lockstep")) < 1.5 * slowest


def test_predicted_bytes_are_near_those_of_real_builds(forest, rows):
    for layout in ("lockstep", "native", "if-else"):
        reading, options = Here()(forest, Options(layout), rows[:50]), Options(layout)
        guess = trends.code_bytes(forest, options, targets.host()) + trends.table_bytes(
            forest, options
        )
        assert 0.5 < (reading.code_bytes + reading.table_bytes) / guess < 2
        assert reading.nanoseconds > 0


def test_a_surrogate_learns_its_trend_where_it_has_seen_nothing():
    x = np.array([[0.0], [1], [2], [50]])
    everywhere = Inputs(np.full(4, 7.0), x, 100 * x)
    seen = Inputs(*(part[:3] for part in everywhere))
    mean, deviation = Surrogate(seen, 7 + 0.5 * x[:3, 0], spread=0.01, noise=0.001).predict(
        everywhere
    )
    assert mean[3] == pytest.approx(32, abs=0.01) and deviation[3] > 10 * deviation[1]


def test_expected_improvement_against_sampling():
    draws = np.random.default_rng(0).normal(1.2, 0.5, 200_000)
    expected = np.maximum(1 - draws, 0).mean()
    assert expected_improvement(1, np.array(1.2), np.array(0.5)) == pytest.approx(
        expected, rel=0.02
    )


def test_one_build_informs_its_relatives_more_than_strangers(forest):
    builds = [
        Options("if-else"),
        Options("optimised-if-else"),
        Options("lockstep"),
        Options("native"),
    ]
    structure, random = Structure(forest, builds, PI, True), np.random.default_rng(0)
    before = structure.predict({}, random)[0].mean(axis=0)
    seen = {
        number: Observation(9000 * (number == 0), 4000, 50, factor * np.exp(before[number]))
        for number, factor in ((0, 4), (2, 1))
    }
    change = structure.predict(seen, random)[0].mean(axis=0) - before
    assert change[1] > change[3] + 0.2


def test_the_search_overrules_its_trends_on_a_machine_that_contradicts_them(forest, rows):
    warm_up(PretendMeter.__module__)
    found = tune_forest(forest, rows, PretendMeter(native=0.2), 8, Allowance(600, 1e4))
    assert "native" in found.options.layout and found.nanoseconds == 200
    assert found.usual_nanoseconds == 1000 and len(found.builds) <= 8


def test_failed_builds_are_recorded_and_a_small_gain_is_not_stored(forest, rows):
    found = tune_forest(
        forest, rows, PretendMeter(native=0.99, if_else=None), 5, Allowance(600, 1e4)
    )
    assert found.options is None and found.nanoseconds == found.usual_nanoseconds
    assert any(build.get("message") == "it does not compile" for build in found.builds)


def tuned(machine, **options):
    return replace(small_model(), tuned={machine: {"classifier": options}})


def test_the_daemon_uses_this_cpus_result_and_its_verdicts_stay(tmp_path):
    model = tuned(machine_name(), layout="optimised-native", tau=3)
    model.save(tmp_path / "m")
    settings = Settings(tmp_path / "m", "tcp://127.0.0.1:1", "tcp://127.0.0.1:2", tmp_path)
    compiled = load_selection(settings).compiled
    assert compiled.forests["classifier"].options == Options("optimised-native", tau=3)
    assert compiled.forests["energy"].layout == "lockstep"
    table = toy_table(False, 500)
    np.testing.assert_equal(predict(compiled, table), predict(CompiledModel(small_model()), table))


def test_tables_have_a_result_of_their_own():
    model = tuned(machine_name(tables=True), layout="blocked", block_trees=4)
    assert CompiledModel(model, "auto").forests["classifier"].options.block_trees == 4
    assert CompiledModel(model).forests["classifier"].layout == "lockstep"


@pytest.mark.parametrize("machine", ["cpu:some other CPU", "pi4"])
def test_a_result_for_another_machine_is_ignored(machine, caplog):
    compiled = CompiledModel(tuned(machine, layout="if-else"))
    assert compiled.forests["classifier"].layout == "lockstep" and not caplog.records


@pytest.mark.parametrize(
    "options",
    [{"layout": "if-else"}, {"layout": "sliced-altivec"}, {"flags": ["-fplugin=x.so"]}, {"new": 1}],
)
def test_a_result_that_cannot_be_built_here_gives_way_to_the_usual(options, monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-compiler")
    with caplog.at_level(logging.WARNING):
        assert (
            CompiledModel(tuned(machine_name(), **options)).forests["classifier"].layout
            == "lockstep"
        )
    assert "not the tuned one" in caplog.text


@pytest.fixture
def start(tmp_path):
    """Arguments for a small model and its rows; the result is tmp_path/fast."""
    tuned("pi5", layout="native").save(tmp_path / "m")
    write_table(tmp_path / "rows.h5", toy_table(False, 600))
    return [
        "tune",
        "compiler",
        tmp_path / "m",
        "--rows",
        tmp_path / "rows.h5",
        "--out",
        tmp_path / "fast",
    ]


def test_the_command_adds_to_what_the_model_has(cli, start, tmp_path):
    figures = cli.figures(*start, "--forest", "energy", "--builds", 2)
    model = Model.load(tmp_path / "fast")
    assert (
        set(model.tuned) == {"pi5", machine_name()} and model.threshold == small_model().threshold
    )
    assert ("energy" in model.tuned[machine_name()]) == (figures["energy"] != "the usual build")
    assert figures["times_are"] == "measured" and figures["log"]["energy"][0]["build"] == "lockstep"


@pytest.mark.slow
def test_a_board_is_tuned_by_counts_and_build_uses_the_result(cli, start, tmp_path):
    pytest.importorskip("ziglang")
    figures = cli.figures(*start, "--target", "pi2", "--forest", "classifier", "--builds", 3)
    model = Model.load(tmp_path / "fast")
    layout = model.tuned["pi2"]["classifier"]["layout"]
    assert "estimated" in figures["times_are"] and layout != "lockstep"
    compile_model(model, TARGETS["pi2"], tmp_path)
    assert f'.layout = "{layout}"' in (tmp_path / "built_model.c").read_text()


@pytest.mark.slow
def test_a_command_runs_the_probe_and_its_answer_is_checked(forest, rows):
    pytest.importorskip("ziglang")
    board, usual, rows = TARGETS["t4240"], Options("lockstep"), rows[:100].copy()
    rows[0] = np.nan
    reading = Board(board, " ".join([*board.emulator, "{}"]))(forest, usual, rows)
    assert reading.nanoseconds > 0 and 100 < reading.code_bytes < 20_000
    with pytest.raises(OSError, match="status 3, and gave no time: unreachable"):
        Board(board, "echo unreachable >&2; exit 3 # {}")(forest, usual, rows)
    with pytest.raises(OSError, match="outputs differ"):
        Board(board, "echo fact-filter probe: 5.0 ns, sum 1 # {}")(forest, usual, rows)


@pytest.mark.skipif(not shutil.which("size"), reason="needs binutils")
def test_code_bytes_against_binutils(tmp_path):
    (tmp_path / "a.c").write_text("int table[99] = {1}; int f(int i) { return table[i] * i; }")
    subprocess.run(["cc", "-c", "a.c"], cwd=tmp_path, check=True)
    sections = subprocess.check_output(["size", "-A", tmp_path / "a.o"], text=True).split()
    assert code_bytes((tmp_path / "a.o").read_bytes()) == int(sections[sections.index(".text") + 1])
