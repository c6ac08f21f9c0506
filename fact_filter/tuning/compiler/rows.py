"""The events on which a model's builds are timed."""

from pathlib import Path

from fact_data.errors import DataError
from fact_filter.model import Model
from fact_filter.model.inputs import columns_for
from fact_filter.simulation import simulate_table
from fact_filter.training.files import iter_samples
from fact_filter.training.sample import Sample
from stream_sim import TRAINING_SITE

LEAST_IMAGES = 100
TRIGGERS_PER_IMAGE = 3


def _first_images(path: Path, images: int) -> Sample:
    parts = []
    for _, chunk in iter_samples([path]):
        parts.append(chunk.part(chunk.has_image))
        if (images := images - chunk.n_images) <= 0:
            break
    if not parts:
        raise DataError(f"{path} holds no summaries")
    return Sample.join(parts)


def typical_events(model: Model, table: Path | None, images: int, seed: int) -> Sample:
    """About so many images: the first of a table, or else simulated background."""
    if table is None:
        count = TRIGGERS_PER_IMAGE * images
        sample = Sample.of(simulate_table("proton", count, seed, TRAINING_SITE, model.cleaning))
    else:
        sample = _first_images(table, images)
        needed = columns_for(name for each in model.forests.values() for name in each.inputs)
        if missing := [name for name in needed if name not in sample.columns]:
            raise DataError(f"{table} lacks columns that the model uses: {', '.join(missing)}")
    if sample.n_images < LEAST_IMAGES:
        raise DataError(
            f"timing needs at least {LEAST_IMAGES} events with an image, but there are "
            f"{sample.n_images}; name a table that has more, with --rows"
        )
    return sample
