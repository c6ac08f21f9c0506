import dataclasses
import gzip
import json
import struct

import numpy as np
import pytest

from fact_data import DataError, PhotonEvent, is_photon_stream, open_photon_stream

RECORD = {"Run": 7, "Event": 3, "Reuse": 1, "PhotonArrivals_500ps": [[], [40, 31]] + [[]] * 1438}
SYMBOLS = bytes([255, 40, 31, 255] + [255] * 1438)
BINARY = b"phs\x04\x01" + struct.pack("<3I2fI", 7, 3, 1, 10, 20, 1442) + SYMBOLS + b"\1\0\5\0"


def test_binary_and_json_twins_agree(reference_data):
    stem = reference_data / "phs/real_20170119_229_pass4"
    binary, text = (open_photon_stream(f"{stem}.{end}") for end in ("phs.gz", "phs.jsonl.gz"))
    assert (binary.night, binary.run_id, binary.simulated) == (20170119, 229, False)
    pairs = list(zip(binary, text, strict=True))
    for one, other in pairs:
        for name in (field.name for field in dataclasses.fields(PhotonEvent)):
            expected = getattr(other, name)
            np.testing.assert_equal(
                getattr(one, name), np.float32(expected) if "_deg" in name else expected
            )
    assert sum(one.trigger_type == 4 for one, _ in pairs) == 86
    first = pairs[0][0]
    assert first.time_ns == 1484895178_532244_000
    assert first.arrival_samples[first.pixels == 1].tolist() == [102, 93, 103]


def test_simulations_and_an_earlier_pass(reference_data):
    simulated = list(open_photon_stream(reference_data / "phs/sim_cer011013_truth.phs.jsonl.gz"))
    assert len(simulated) == 53
    assert simulated[0].truth["corsika_event_header_total_energy"] == 1728.1807
    old = list(
        open_photon_stream(reference_data / "phs/real_20150123_016_with_facttools_features.json.gz")
    )
    assert (len(old), old[0].night, old[0].window, old[0].simulated) == (
        25,
        20150123,
        (25, 231),
        False,
    )


@pytest.mark.parametrize(
    "data",
    [BINARY, gzip.compress(BINARY), f"\ufeff{json.dumps(RECORD)}\r\n\r\n".encode()],
    ids=range(3),
)
def test_a_simulated_event_in_each_form(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    assert is_photon_stream(tmp_path / "a")
    (event,) = open_photon_stream(tmp_path / "a")
    assert (event.run_id, event.number, event.trigger_type, event.simulated) == (7, 3, 4, True)
    assert (event.pixels.tolist(), event.arrival_samples.tolist()) == ([1, 1], [40, 31])


def lines(**changes):
    return f"{json.dumps(RECORD)}\n{json.dumps(RECORD | changes)}\n".encode()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no events"),
        (BINARY + BINARY[:-1], "event 2: truncated"),
        (BINARY.replace(b"\x1f\xff", b"\x1f\x20"), "1439 pixels"),
        (BINARY.replace(struct.pack("<I", 1442), b"\xff" * 4), "limit"),
        (lines()[:-20], "event 2: truncated"),
        (b"[" + lines(), "does not end"),
        (lines(PhotonArrivals_500ps=[[50]] * 1439), "1440 lists"),
        (lines(PhotonArrivals_500ps=[[50.5]] * 1440), "whole numbers"),
        (lines(PhotonArrivals_500ps=[[200]] * 1440), "outside samples"),
        (lines(SaturatedPixels=[1440]), "saturated"),
        (lines(Event="three"), "whole numbers"),
        (b'{"a":' * 100_000, "not a photon stream"),
        (b"{" + b" " * 2**23, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(DataError, match=message):
        list(open_photon_stream(tmp_path / "a"))
