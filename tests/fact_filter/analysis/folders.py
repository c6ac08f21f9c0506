"""Receivers' folders of made-up summaries, and their analysis without a process."""

import hashlib
import json
import tempfile
from pathlib import Path

from fact_data.tables import write_table
from fact_filter.analysis.counting import Cuts
from fact_filter.analysis.pieces import Folder
from fact_filter.analysis.results import Options, results
from fact_filter.analysis.sources import gather
from fact_filter.model import archive
from fact_filter.receiver.attachments import Attachments
from fact_filter.receiver.reading import SHARED_FOLDER
from tests.fact_filter.analysis.summaries import attributes
from tests.fact_filter.analysis.telescope import response_arrays

MODEL = "ab" * 32


def with_response(**changes):
    return attributes(model=MODEL, **changes)


def write_folder(folder, *summaries):
    """Each pair of attributes and rows is a transmission. An attribute `info` goes to run.json."""
    for number, (facts, table) in enumerate(summaries):
        run, facts = Path(folder) / f"run-{number:03d}", dict(facts)
        info = facts.pop("info", None)
        write_table(run / "summaries-1.h5", table, facts)
        record = {"info": info and info.to_dict()}
        if facts.get("model") == MODEL:
            packed = archive.pack({}, response_arrays())
            digest = hashlib.sha256(packed).digest()
            Attachments(Path(folder) / SHARED_FOLDER).add(digest, packed)
            record["responses"] = {MODEL: digest.hex()}
        (run / "run.json").write_text(json.dumps(record))
    return folder


def analyse(*summaries, cuts=None, track=None, model=None, **options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(write_folder(Path(scratch), *summaries), cuts or Cuts(), track, model)
        figures = results(gather(folder.pieces()), folder.left_out, Options(**options))
    json.dumps(figures, allow_nan=False)
    return figures
