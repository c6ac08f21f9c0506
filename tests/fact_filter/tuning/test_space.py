import contextlib
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fact_data.errors import DataError
from fact_filter.model.inputs import CLASSIFIER_INPUTS
from fact_filter.tuning import parameters
from fact_filter.tuning.space import Choice, Range, Space
from fact_filter.tuning.space_file import read_space


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("space") / "space.yaml"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_space(path, parameters.MODEL)

    return read


@given(st.integers(1, 500), st.integers(0, 5000), st.booleans(), st.floats(-0.5, 1.5))
def test_integers_stay_in_range_and_survive_the_unit_cube(lower, width, log, unit):
    parameter = Range(lower, lower + width, log, integer=True)
    value = parameter.at(unit)
    assert type(value) is int and value in parameter
    assert parameter.at(parameter.unit(value)) == value


def test_the_ends_of_an_integer_range_are_as_likely_as_its_middle():
    units = (np.arange(300) + 0.5) / 300
    assert Counter(map(Range(3, 5, integer=True).at, units)) == {3: 100, 4: 100, 5: 100}


def test_a_log_range_has_its_geometric_mean_in_the_middle():
    assert Range(1e-4, 1.0, log=True).at(0.5) == 0.01
    assert Range(1e-4, 1.0, log=True).levels(3) == [1e-4, 0.01, 1.0]


def test_settings_of_a_refinement_that_is_off_do_not_count():
    space = Space({"on": Choice((True, False)), "rate": Range(0, 1)}, {"rate": ("on", True)})
    assert space.active({"on": False, "rate": 0.5}) == {"on": False}
    assert space.active({"on": True, "rate": 0.5}) == {"on": True, "rate": 0.5}


def test_a_whole_number_may_be_written_as_a_power_of_ten(read):
    space = read("trees: 1e1\nmax_leaves: {type: cate, choices: [1e2, 20.0]}")
    assert repr(space) == repr({"trees": Choice((10,)), "max_leaves": Choice((100, 20))})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_of_a_parameter(read, encoding):
    text = (
        "trees: {type: int, lower: 4, upper: 1e2, log: true}\r\n"
        "penalty:\r\n  type: float\r\n  lower: 1e-3\r\n  upper: 10\r\n"
        "max_depth: {type: cate, choices: [5, null, 5]}\r\n"
        "features: {type: cate, choices: [[size, width], 12]}\r\n"
        "kind: extra\r\n"
    )
    assert read(text, encoding) == {
        "trees": Range(4, 100, log=True, integer=True),
        "penalty": Range(0.001, 10.0),
        "max_depth": Choice((5, None)),
        "features": Choice(("size,width", 12)),
        "kind": Choice(("extra",)),
    }


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "expected a mapping"),
        ("- trees", "expected a mapping"),
        ("tres: 4", "unknown parameter 'tres' (did you mean trees?)"),
        ("trees: 4\ntrees: 5", "line 2: trees is given twice"),
        ("trees: {lower: 1, upper: 2}", "trees: `type` is missing"),
        ("trees: {type: integer, lower: 1, upper: 2}", "unknown type 'integer'"),
        ("trees: {type: int, low: 1, upper: 2}", "unknown key 'low' (did you mean lower?)"),
        ("trees: {type: int, lower: 1}", "type int needs `upper`"),
        ("trees: {type: int, lower: 9, upper: 2}", "`lower` is 9, above `upper`"),
        ("trees: {type: int, lower: 1.5, upper: 2}", "`lower` must be a whole number"),
        ("trees: {type: int, lower: 0, upper: 2}", "`lower` is 0"),
        ("trees: {type: float, lower: 1, upper: 2}", "(type float), which is not a whole number"),
        ("trees: {type: int, lower: 1, upper: 2, log: 1}", "`log` must be true or false"),
        ("rate: {type: float, lower: 1, upper: .inf}", "`upper` must be a number"),
        ("kind: {type: cate, choices: []}", "at least one entry"),
        ("kind: {type: cate, choices: [oak]}", "'oak' is not random or extra"),
        ("refine: {type: cate, choices: [1]}", "1 is not true or false"),
        ("features: [size, colour]", "'size,colour' is not a count"),
        ("trees: {type: int", "line 1"),
        ("trees: !!python/object/apply:os.getpid []", "line 1: tags are not allowed"),
        ("trees: " + "[" * 500, "nested too deeply"),
        ("#" * 70_000, "at most 64 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(read, text, complaint):
    with pytest.raises(DataError, match=re.escape(complaint)):
        read(text)


_WORDS = "trees features kind type int float cate lower upper log choices true null 1 1e999 -3 .nan"
_MARKS = [
    ": ",
    ", ",
    "{",
    "}",
    "[",
    "]",
    "\n",
    "&a ",
    "*a",
    "<<",
    "? ",
    "!!int ",
    "!!bool ",
    "!!set ",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(_WORDS.split() + _MARKS), max_size=20))
def test_any_text_is_a_space_or_a_clear_error(read, words):
    for text in ("".join(words), "trees: " + "".join(words)):
        with contextlib.suppress(DataError):
            assert read(text)


def test_the_manual_shows_the_default_space(read):
    manual = (Path(__file__).parents[3] / "docs" / "tune.md").read_text()
    shown = read(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    assert (
        shown
        == parameters.model_space(None, n_inputs=len(CLASSIFIER_INPUTS), can_clean=True).parameters
    )
