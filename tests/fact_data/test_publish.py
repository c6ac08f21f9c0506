import os

import pytest

from fact_data.publish import check_free, publish


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    with pytest.raises(FileExistsError), publish(tmp_path / "out") as draft:
        draft.write_text("ours")
        (tmp_path / "out").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_places_that_cannot_take_a_file_are_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    for name, message in ("file/a/out", "cannot write"), ("pipe", "pipe"), (".", "is a folder"):
        with pytest.raises(OSError, match=message):
            check_free(tmp_path / name, overwrite=True)


def test_the_longest_name_can_be_written(tmp_path):
    with publish(tmp_path / ("x" * 255)) as draft:
        draft.write_text("whole")
    assert (tmp_path / ("x" * 255)).read_text() == "whole"
