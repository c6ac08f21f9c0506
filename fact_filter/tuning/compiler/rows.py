"""The events on which a model's builds are timed."""

from pathlib import Path

from fact_data.errors import DataError
from fact_data.tables import concatenate
from fact_filter.model import Model
from fact_filter.model.inputs import columns_for
from fact_filter.simulation import simulate_table
from fact_filter.training.files import iter_samples
from fact_filter.training.sample import Sample
from stream_sim import TRAINING_SITE

LEAST_IMAGES = 100
TRIGGERS_PER_IMAGE = 3


def _first_images(path: Path, images: int) -> Sample:
    tables = []
    for _, chunk in iter_samples([path]):
        tables.append(dict(chunk.part(chunk.has_image).table))
        if (images := images - len(chunk.inputs)) <= 0:
            break
    if not tables:
        raise DataError(f"{path} holds no summaries")
    return Sample(concatenate(tables))


def typical_events(model: Model, table: Path | None, images: int, seed: int) -> Sample:
    """About so many images: the first of a table, or else simulated background."""
    if table is None:
        count = TRIGGERS_PER_IMAGE * images
        sample = Sample.of(simulate_table("proton", count, seed, TRAINING_SITE, model.cleaning))
    else:
        sample = _first_images(table, images)
        needed = columns_for(name for each in model.forests.values() for name in each.inputs)
        if missing := [name for name in needed if name not in sample.table]:
            raise DataError(f"{table} lacks columns that the model uses: {', '.join(missing)}")
    if len(sample.inputs) < LEAST_IMAGES:
        raise DataError(
            f"timing needs at least {LEAST_IMAGES} events with an image, but there are "
            f"{len(sample.inputs)}; name a table that has more, with --rows"
        )
    return sample
