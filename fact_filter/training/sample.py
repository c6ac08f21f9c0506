"""The physics triggers of one kind, and how they are divided between training and testing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fact_data.errors import DataError
from fact_data.tables import Table, concatenate
from fact_data.tables.columns import extended
from fact_filter.chain import MEASURED
from fact_filter.model import INPUTS, ROLES, CompiledModel
from fact_filter.model._estimate import conclude, reads_soft_image
from fact_filter.model.inputs import (
    DIRECTION_INPUTS,
    ZENITH,
    axis_inputs,
    check_numbers,
    image_inputs,
    is_physics,
    n_rows,
    select,
    stack,
)
from fact_filter.model.predict import are_known, check_columns, estimate_images, possible_estimates
from fact_filter.model.regions import SOURCE
from fact_filter.training.settings import check_share

TRUE_ENERGY = "corsika_event_header_total_energy"
_GIVEN = (ZENITH, *SOURCE, TRUE_ENERGY, "exposure_s", "weight")
_OF_EVERY_TRIGGER = (*_GIVEN, "noise_pe", "photoncharge_pedestal_variance")
COLUMNS = (*MEASURED, *_GIVEN, "trigger_type", "verdict", "marks")
_NO_IMAGE, _CHUNK_IMAGES = np.int32(-1), 16_384
# What tells one image from another. Stored models and studies rely on the division of events that
# follows from these columns, so new features must not join them.
IDENTITY = (
    *("size", "num_pixel_in_shower", "num_islands", "cog_x", "cog_y", "length", "width", "delta"),
    *("skewness_long", "skewness_trans", "kurtosis_long", "kurtosis_trans"),
    *("concentration_cog", "concentration_core"),
    *("concentration_one_pixel", "concentration_two_pixel", "leakage1", "leakage2"),
    *("photoncharge_shower_variance", "arrival_time_shower_mean", "timespread"),
    *("time_gradient_slope_long", "photoncharge_pedestal_mean", "photoncharge_pedestal_variance"),
)
VALIDATION_SHARE = 0.12
MAX_MISS_MM, MAX_SOFT_MISS_MM = 20.0, 10.0
GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Sample:
    """Triggers with and without an image. `share` is the part of all triggers that they stand for:
    below 1 if the table was cut beforehand. A prescaled table has a column `weight`.

    Most triggers have no image, so `table` holds only what is known of every one. Its column
    `image` is a row of `images`, which all parts of a sample share.
    """

    table: Table
    images: np.ndarray  # [images, INPUTS]
    columns: frozenset[str]  # all that the user's table had
    share: float = 1.0

    @classmethod
    def of(cls, table: Table, share: float = 1.0) -> "Sample":
        """The physics triggers of a table, with the columns that training reads."""
        check_share("a table's share of all triggers", share)
        if "size" not in table:
            raise DataError("the table has no column `size`; `fact-filter features` makes one")
        known = {name: table[name] for name in COLUMNS if name in table}
        check_numbers(known, COLUMNS)
        images, has_image = image_inputs(known)
        triggers = {name: stack(known, [name])[:, 0] for name in _OF_EVERY_TRIGGER if name in known}
        triggers["image"] = _numbered(has_image, first=0)
        return cls(select(triggers, is_physics(known)), images, frozenset(known), share)

    @classmethod
    def join(cls, samples: Iterable["Sample"], share: float = 1.0) -> "Sample":
        """One after another. A column that only some have is NaN for the others."""
        table, columns = {"image": np.empty(0, np.int32)}, frozenset[str]()
        images = np.empty((0, len(INPUTS)), np.float32)
        for sample in samples:
            for name in sample.table.keys() - table.keys():
                table[name] = np.full(n_rows(table), np.nan, np.float32)
            more = sample.table | {"image": _numbered(sample.has_image, first=len(images))}
            gap = np.full(n_rows(more), np.nan, np.float32)
            table = {name: extended(column, more.get(name, gap)) for name, column in table.items()}
            images = extended(images, sample.inputs)
            columns |= sample.columns
        return cls(table, images, columns, share)

    @property
    def triggers(self) -> float:
        return float(self.weights.sum(dtype=float)) / self.share

    @property
    def weights(self) -> np.ndarray:
        """How many triggers each row stands for."""
        return self.table.get("weight", np.broadcast_to(1.0, n_rows(self.table)))

    @cached_property
    def has_image(self) -> np.ndarray:
        return self.table["image"] != _NO_IMAGE

    @property
    def n_images(self) -> int:
        return int(np.count_nonzero(self.has_image))

    @property
    def inputs(self) -> np.ndarray:
        """[images, INPUTS], as a copy."""
        return self.images.take(self.table["image"][self.has_image], axis=0)

    def rows(self, inputs: Sequence[str]) -> np.ndarray:
        """The images, as a forest with these inputs reads them."""
        columns = [INPUTS.index(name) for name in inputs]
        return np.concatenate([chunk.take(columns, axis=1) for chunk in self._chunks()])

    def _chunks(self) -> Iterator[np.ndarray]:
        """`inputs`, in pieces that stay in the cache."""
        numbers = self.table["image"][self.has_image]
        for some in np.array_split(numbers, 1 + len(numbers) // _CHUNK_IMAGES):
            yield self.images.take(some, axis=0)

    def truth(self, *names: str) -> np.ndarray:
        """[images, names]; NaN where the table does not say."""
        return stack(self.table, names)[self.has_image]

    def available(self, inputs: Sequence[str]) -> tuple[str, ...]:
        return tuple(compress(inputs, are_known(self.rows(inputs))))

    def estimates(self, compiled: CompiledModel) -> Table:
        """For each image: the score, and direction and energy where the columns allow."""
        check_columns(compiled.model, self.columns)
        names = possible_estimates(compiled.model, self.columns)
        return concatenate(estimate_images(compiled, chunk, names) for chunk in self._chunks())

    def scored(self, compiled: CompiledModel, *inputs: str) -> Table:
        """For each trigger: `table`, the estimates and these inputs. Without an image the score
        is 0, and the rest NaN."""
        table = dict(self.table)
        of_images = self.estimates(compiled) | dict(zip(inputs, self.rows(inputs).T, strict=True))
        for name, values in of_images.items():
            table[name] = np.full(len(self.has_image), 0 if name == "score" else np.nan, np.float32)
            table[name][self.has_image] = values
        return table

    def source_offsets_mm(self, inputs: Sequence[str]) -> np.ndarray:
        """From each centroid to its true source, as a complex number: the real part runs along
        the major axis, positive on the tail's side, and the imaginary part across it. Centroid and
        axis are those of a distance forest with these inputs."""
        centroids = self.rows(axis_inputs(inputs)[:2])
        # The firmware knows which way is positive: ask it for the point one metre along.
        outputs = np.full((len(centroids), len(ROLES)), 1e3)
        far = conclude(self.inputs, outputs, reads_soft_image(inputs))[:, 1:3]
        to_source, axis = (
            (points - centroids).view(np.complex64)[:, 0] for points in (self.truth(*SOURCE), far)
        )
        return to_source * axis.conj() / 1e3

    def pointing(self, inputs: Sequence[str] = ()) -> "Sample":
        """Without the gammas whose axis misses their source, for a distance forest with these
        inputs or the usual ones. No cut on direction can keep those gammas, and they look like
        background, so forests do better without them."""
        misses = np.zeros(len(self.has_image), bool)
        inputs = self.available(inputs or DIRECTION_INPUTS)
        most_mm = MAX_SOFT_MISS_MM if reads_soft_image(inputs) else MAX_MISS_MM
        misses[self.has_image] = np.abs(self.source_offsets_mm(inputs).imag) > most_mm
        # If most miss, the table's source positions are not those of its events.
        return self.part(~misses) if misses.sum() < self.n_images / 2 else self

    def part(self, rows: np.ndarray | slice) -> "Sample":
        return replace(self, table=select(self.table, rows))

    def split(self, share: float, salt: int = 0) -> tuple["Sample", "Sample"]:
        """The rest, and this share of the rows.

        An image's own numbers decide its side, not its place or a seed. So what `train` held out
        is held out by a later `refine` too, and a repeated event is never on both sides.
        """
        chosen, identity = np.empty(len(self.has_image), bool), list(map(INPUTS.index, IDENTITY))
        draws = [_hash(chunk.take(identity, axis=1), salt) for chunk in self._chunks()]
        chosen[self.has_image] = np.concatenate(draws) < share
        others = np.arange(1, len(chosen) - self.n_images + 1)
        chosen[~self.has_image] = others * GOLDEN_RATIO % 1 < share
        return self.part(~chosen), self.part(chosen)

    def split_validation(self) -> tuple["Sample", "Sample"]:
        """Rows to fit, and rows on which to choose between fits."""
        return self.split(VALIDATION_SHARE, salt=1)


def _numbered(has_image: np.ndarray, first: int) -> np.ndarray:
    return np.where(has_image, first - 1 + has_image.cumsum(dtype=np.int32), _NO_IMAGE)


def _hash(rows: np.ndarray, salt: int) -> np.ndarray:
    """A number in [0, 1) for each row, by multiplying and shifting as in SplitMix64."""
    state = np.full(len(rows), salt + 1, np.uint64)
    for column in rows.view(np.uint32).T:
        state = (state + column) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(31)
    return (state >> np.uint64(11)) / 2.0**53


@dataclass(frozen=True, eq=False)
class Pair:
    """Gammas and background."""

    signal: Sample
    background: Sample

    def labelled(self, inputs: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """X and y, where y is true for gammas."""
        X = np.concatenate([self.signal.rows(inputs), self.background.rows(inputs)])
        return X, np.arange(len(X)) < self.signal.n_images

    def split_validation(self) -> tuple["Pair", "Pair"]:
        signal, background = self.signal.split_validation(), self.background.split_validation()
        return Pair(signal[0], background[0]), Pair(signal[1], background[1])
