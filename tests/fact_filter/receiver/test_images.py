"""Images from the daemon's intake, through the receiver's files, to the commands that read them."""

import hashlib
import json
from dataclasses import replace

import h5py
import numpy as np
import pytest

from fact_data.tables import read_table
from fact_filter.chain import FEATURES, MEASURED, Chain, Cleaning
from fact_filter.receiver import iter_images, read_images, read_summaries
from fact_filter.receiver.admission import admit
from fact_filter.receiver.attachments import Attachments
from fact_filter.receiver.journal import Journal
from fact_filter.receiver.publisher import Publisher
from fact_filter.receiver.reading import read_info, read_response
from fact_filter.uplink._packing import pack_rows
from fact_filter.uplink.items import SUMMARY, Envelope, Kind
from fact_filter.uplink.payloads import pack_run, pack_summaries
from tests.fact_filter.daemon.stream import LABEL, START_NS, Outcome, a_run, messages, some_events
from tests.models import small_model

EVENTS = 72


def store(folder, images=slice(None), summaries=True):
    """In files that do not go in pairs: the images come backwards, after the summaries."""
    sent = messages(some_events(EVENTS), a_run(source_track=[[START_NS / 1e9, 50, 0]]))
    (block,) = [each for each in Outcome(sent).blocks if each.summaries]
    records = [record for band in block.images.values() for record in band][images][::-1]
    items = [(Kind.SUMMARIES, pack_summaries(x.tobytes())) for x in np.split(block.rows, 3)]
    items = items * summaries + [(Kind.IMAGES, b"".join(records[i::2])) for i in (0, 1)]
    journal = Journal(folder)
    for number, (kind, payload) in enumerate(items, 1):
        journal.add([admit(Envelope(kind, 1, number), [block.label.pack(), payload])])
        Publisher(folder, journal, Attachments(folder / "calibrations")).publish(block.label.name)
    journal.close()
    return folder


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return store(tmp_path_factory.mktemp("night"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_image_arrives_within_its_rounding(night):
    images, summaries = read_images(night), read_summaries(night)
    assert sorted(images["sequence"]) == list(summaries["sequence"][summaries["size"] > 0])
    assert images["has_summary"].all() and len(images["size"]) > EVENTS / 4
    np.testing.assert_array_equal(images["score"], summaries["score"][images["sequence"]])
    chain, events = Chain(a_run().calibration), some_events(EVENTS)
    for row, number in enumerate(images["event_num"]):
        pixels = chain.pixels(events[number - 1])[0]
        pixels = pixels[np.lexsort([pixels["chid"], pixels["ring"] > 0])]
        for name, rounding in ("chid", 0), ("ring", 0), ("charge_pe", 32), ("arrival_samples", 16):
            assert np.abs(images[name][row] - pixels[name]).max() <= (rounding and 1 / rounding)
    (record,) = (json.loads(path.read_text()) for path in night.glob("*/run.json"))
    assert record["images"] == len(images["size"])


def test_plain_h5py_reads_them(night):
    (_, ours), path = next(iter_images(night, ["score"])), min(night.glob("*/images-*.h5"))
    with h5py.File(path) as file:
        assert file["pixels/charge_pe"].compression == "gzip"
        charges = np.split(file["pixels/charge_pe"][:], np.cumsum(file["images/n_pixels"]))
        first = file["images/sequence"][:].argmin()
    np.testing.assert_array_equal(charges[first], ours["charge_pe"][0])
    assert "score" in ours and "width" not in ours


def test_images_without_summaries_are_still_read_and_drawn(tmp_path, cli):
    images = read_images(store(tmp_path / "night", summaries=False))
    assert len(images["chid"]) and not images["has_summary"].any()
    assert cli.figures("show", tmp_path / "night", "--count", 1)["events"] == 1


def test_the_same_model_gives_the_daemons_scores(night, cli, tmp_path):
    small_model().save(tmp_path / "model")
    recorded = read_summaries(night)
    cli.figures("predict", "model", night, "--out", "exact.h5")
    np.testing.assert_array_equal(read_table(tmp_path / "exact.h5")["score"], recorded["score"])

    figures = cli.figures("features", night, "--out", "features.h5")
    assert (figures["events"], figures["images"]) == (EVENTS, (recorded["size"] > 0).sum())
    cli.figures("predict", "model", "features.h5", "--out", "rounded.h5")
    again = read_table(tmp_path / "rounded.h5")
    assert (again["size"] != recorded["size"])[recorded["size"] > 0].all()
    for name in "size", "length", "width", "soft_width", "soft_length":
        np.testing.assert_allclose(again[name], recorded[name], rtol=0.01, atol=0.02)
    assert np.abs(again["score"] - recorded["score"]).mean() < 0.005


def test_a_feature_that_the_filter_did_not_know_is_measured(tmp_path, cli):
    recorded = read_summaries(night := store(tmp_path / "night"))
    for path in night.glob("*/summaries-*.h5"):
        with h5py.File(path, "a") as file:
            del file["events/width"]
    small_model().save(tmp_path / "model")
    cli.figures("predict", "model", night, "--out", "new.h5")
    widths = read_table(tmp_path / "new.h5")["width"]
    np.testing.assert_allclose(widths, recorded["width"], atol=0.05)
    (source,) = cli.figures("analyze", night, "--model", "model")["sources"]
    assert source["live_time_s"] == pytest.approx(recorded["live_time_s"].sum())


def test_a_stricter_cleaning_is_applied_and_a_looser_one_refused(night, cli, tmp_path):
    strict = Cleaning(core_pe=7, boundary_pe=4)
    replace(small_model(), cleaning=strict).save(tmp_path / "strict")
    cli.figures("predict", "strict", night, "--out", "strict.h5")
    chain = Chain(a_run().calibration, strict)
    direct = np.array([chain.features(event) for event in some_events(EVENTS)])
    sizes = read_table(tmp_path / "strict.h5", MEASURED)["size"]
    assert np.isclose(sizes, direct[:, FEATURES.index("size")], 0.01, equal_nan=True).mean() > 0.9
    assert np.nansum(sizes) < 0.95 * np.nansum(read_summaries(night)["size"])

    replace(small_model(), cleaning=Cleaning(core_pe=4)).save(tmp_path / "loose")
    assert "as high or higher" in cli.error("calibrate", "loose", night, "--out", "new")
    thin = store(tmp_path / "thin", slice(0, 6))
    assert "are not there" in cli.error("calibrate", "strict", thin, "--out", "new")


def test_show_draws_them(night, cli, tmp_path):
    images = read_images(night, ["size"])
    shown = cli.figures("show", night, "--brightest", "--count", 1, "--out", "a.png")
    assert set(shown["numbers"]) <= set(images["event_num"][images["size"] == images["size"].max()])
    first = len(images["size"]) // 2 - 1  # so that they come from both files
    shown = cli.figures("show", night, "--skip", first, "--count", 3, "--out", "d.png")
    assert shown["numbers"] == images["event_num"][first : first + 3].tolist()
    number = int(images["event_num"][-1])
    assert cli.figures("show", night, "--event", number, "--out", "b.png")["numbers"] == [number]
    assert "no image has" in cli.error("show", night, "--event", 999, "--out", "c.png")


@pytest.mark.parametrize(
    ("column", "value", "complaint"),
    [
        ("pixels/chid", 1440, "do not fit"),
        ("pixels/chid", 7, "twice"),
        ("images/n_pixels", 3, "do not fit"),
        ("pixels/charge_pe", np.nan, "finite"),
    ],
)
def test_a_damaged_file_is_named(night, tmp_path, column, value, complaint):
    path = tmp_path / "images-1.h5"
    path.write_bytes(min(night.glob("*/images-*.h5")).read_bytes())
    with h5py.File(path, "a") as file:
        file[column][:] = value
    with pytest.raises(ValueError, match=f"images-1.h5.*{complaint}"):
        read_images(path)


def test_columns_and_descriptions_that_the_receiver_does_not_know_are_stored(tmp_path):
    rows = np.zeros(2, [*SUMMARY.descr, ("novelty", "<f8"), ("pair", "<i2", (2,))])
    rows["novelty"], rows["pair"] = 0.1, [[1, 2], [3, -4]]
    label, response = LABEL._replace(summary=rows.dtype), b"any bytes"
    digest, journal = hashlib.sha256(response).digest(), Journal(tmp_path)
    (attachments := Attachments(tmp_path / "calibrations")).add(digest, response)
    for number, kind, payload in [
        (3, Kind.RUN, pack_run(None, b'{"replayed": true}')),
        (1, Kind.RUN, pack_run(digest, b'{"replayed": false}')),
        (2, Kind.SUMMARIES, pack_rows(rows)),
    ]:
        journal.add([admit(Envelope(kind, 1, number), [label.pack(), payload])])
        Publisher(tmp_path, journal, attachments).publish(label.name)
    table = read_summaries(tmp_path)
    assert table["novelty"].tolist() == [0.1, 0.1] and table["pair"].tolist() == [[1, 2], [3, -4]]
    assert read_info(tmp_path / label.name) == {"replayed": True}
    assert read_response(tmp_path / label.name, label.model.hex()) == response
