"""Whether the soft image's gain is real: on real photons, and on a wrong telescope.

    python -m bench.soft_image photons MODEL
    python -m bench.soft_image wrong MODEL TABLES_MODEL [--triggers N]

MODEL comes from `train`, and TABLES_MODEL from `train --inputs tables`.
"""

import argparse
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich import print as show
from rich.table import Table

from bench.reference import REFERENCE_DATA
from bench.simulation import ranks
from fact_data import open_photon_stream
from fact_data.camera import SAMPLE_NS
from fact_filter.chain.table import feature_table
from fact_filter.model import INPUTS, CompiledModel, Model
from fact_filter.model.inputs import CONDITIONS, ZENITH
from fact_filter.simulation import simulate_table
from fact_filter.training.background import Background
from fact_filter.training.cuts import with_cuts
from fact_filter.training.quality import Gammas
from fact_filter.training.sample import Sample
from stream_sim import Errors, Site, Source, photon_stream_events
from stream_sim.photon_stream import sky_mhz
from stream_sim.physics import Physics

STREAMS = {
    "real": (
        "proton",
        "real_20170119_229_pass4.phs.gz",
        "real_20150123_016_with_facttools_features.json.gz",
        "real_20151001_011_pass2.jsonl.gz",
    ),
    "CERES protons": ("proton", "sim_protons_with_facttools_charge.json"),
    "CERES gammas": ("gamma", "sim_cer011013_truth.phs.jsonl.gz"),  # from the camera's centre
}
# An image is ranked among the simulated ones that are nearest in these. The second choice shows
# what the soft image adds to the differences that the cleaned image has already.
ALIKE = {"size": ["size"], "size and shape": ["size", "length", "width"]}
TRIGGERS = 12_000
NOMINAL = Site(sky_mhz=(35.0, 85.0))
SPOT_BLUR_MM = Physics().psf_mm * math.sqrt(1.3**2 - 1)
TELESCOPES = {
    "nominal": NOMINAL,
    "gains scattered by 10%": replace(NOMINAL, errors=Errors(gain_scatter=0.1)),
    "spot 30% wider": replace(NOMINAL, errors=Errors(blur_mm=SPOT_BLUR_MM)),
    "optics at 80%": replace(NOMINAL, optical_efficiency=0.8),
    "delays scattered by a sample": replace(NOMINAL, errors=Errors(delay_scatter_ns=SAMPLE_NS)),
}
KEEP = 1e-4
SEED = 19


def images(compiled: CompiledModel, table: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Every input, and the score. Some streams lack the zenith angle, so none gets one."""
    sample = Sample.of({name: column for name, column in table.items() if name != ZENITH})
    score = sample.estimates(compiled)["score"]
    return dict(zip(INPUTS, sample.inputs.T, strict=True)) | {"score": score}


def _ranks_in(compiled: CompiledModel, particle: str, path: Path, names: list[str]) -> np.ndarray:
    """Among our images at the stream's zenith angle, and under its rate of sky photons."""
    cleaning, events = compiled.model.cleaning, list(open_photon_stream(path))
    sky, zenith_deg = np.median([(sky_mhz(event), event.zenith_deg) for event in events], axis=0)
    site = Site(float(sky), float(zenith_deg), source=Source(offset_deg=0))
    theirs = images(compiled, feature_table(*photon_stream_events(path), cleaning))
    ours = images(compiled, simulate_table(particle, TRIGGERS, SEED, site, cleaning, jobs=1))
    return np.stack([ranks(theirs, ours, names, alike) for alike in ALIKE.values()], axis=1)


def stream_ranks(compiled: CompiledModel, kind: str) -> dict[str, np.ndarray]:
    """[image, ALIKE] for what the forests read of an image, the cleaned ellipse and the score."""
    read = {name for forest in compiled.model.forests.values() for name in forest.inputs}
    names = [*sorted(read - {"size", *CONDITIONS} | {"length", "width"}), "score"]
    particle, *files = STREAMS[kind]
    found = [_ranks_in(compiled, particle, REFERENCE_DATA / "phs" / x, names) for x in files]
    return dict(zip(names, np.vstack(found).transpose(2, 0, 1), strict=True))


def photons(model: Model) -> None:
    compiled = CompiledModel(model, "auto")
    for kind in STREAMS:
        found = stream_ranks(compiled, kind)
        count = len(found["score"])
        title = f"{kind}, {count} images: mean rank ± {(12 * count) ** -0.5:.2f}"
        table = Table("", *(f"by {alike}" for alike in ALIKE), title=title)
        for name, each in found.items():
            table.add_row(name, *(f"{rank:.2f}" for rank in each.mean(axis=0)))
        table.add_row("scores in the top tenth", *map(str, (found["score"] > 0.9).sum(axis=0)))
        show(table)


def kept_on_source(model: Model, gammas: Sample, background: Sample) -> tuple[float, float]:
    """The share of gammas at a cut that keeps KEEP of this background, and their median error."""
    compiled = CompiledModel(model, "auto")
    cut = with_cuts(model, Background.of(compiled, background), KEEP)
    figures = Gammas.of(compiled, gammas).figures(cut)
    return figures["gamma_efficiency_on_source"] or 0, figures["direction_median_deg"] or 0


def wrong(model: Model, tables_model: Model, triggers: int) -> None:
    table = Table("Telescope", "Gammas kept", "Without the soft image", "Gain left", "Median error")
    gains = []
    for name, site in TELESCOPES.items():
        samples = [
            Sample.of(simulate_table(particle, count, SEED, site, model.cleaning, jobs=1))
            for particle, count in (("gamma", triggers // 10), ("proton", triggers))
        ]
        kept, error_deg = kept_on_source(model, *samples)
        without, without_deg = kept_on_source(tables_model, *samples)
        gains.append(kept - without)
        errors = f"{error_deg:.2f}° for {without_deg:.2f}°"
        table.add_row(name, f"{kept:.1%}", f"{without:.1%}", f"{gains[-1] / gains[0]:.0%}", errors)
    show(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checks = parser.add_subparsers(dest="check", required=True)
    checks.add_parser("photons").add_argument("model", type=Model.load)
    of_wrong = checks.add_parser("wrong")
    of_wrong.add_argument("model", type=Model.load)
    of_wrong.add_argument("tables_model", type=Model.load)
    of_wrong.add_argument("--triggers", type=int, default=120_000, help="of background, each")
    arguments = parser.parse_args()
    if arguments.check == "photons":
        photons(arguments.model)
    else:
        wrong(arguments.model, arguments.tables_model, arguments.triggers)


if __name__ == "__main__":
    main()
