"""Divide gammas and background between fitting the forests and setting the cuts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fact_data.errors import DataError
from fact_data.spectrum import CRAB, Spectrum
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.model.predict import check_units
from fact_filter.training.cuts import triggers_needed
from fact_filter.training.sample import Pair

MIN_IMAGES = 100
LEAST_HELD_OUT, MOST_HELD_OUT = 0.25, 0.6
ENOUGH_TO_FIT = 50_000  # images; beyond that, events do more for the threshold than for the trees


@dataclass(frozen=True, eq=False)
class Events:
    """What a model is fitted to, and what its cuts are set and measured on."""

    training: Pair
    held_out: Pair
    cleaning: Cleaning = STANDARD_CLEANING
    origin: Mapping[str, Any] = field(default_factory=dict)  # for the model's provenance
    spectrum: Spectrum = CRAB  # of the held-out gammas, if they say how long they were waited for
    direction_inputs: tuple[str, ...] = ()  # of the distance forest, if not the usual ones

    @cached_property
    def fitting(self) -> Pair:
        """The training events that classifier and direction are fitted to."""
        return Pair(self.training.signal.pointing(self.direction_inputs), self.training.background)

    @classmethod
    def divide(cls, pair: Pair, keep: float, most_held_out: float = MOST_HELD_OUT) -> "Events":
        """Hold out a quarter, or more of the background if `keep` needs it or it can be spared."""
        for name, sample in (("signal", pair.signal), ("background", pair.background)):
            if sample.n_images < MIN_IMAGES:
                raise DataError(
                    f"the {name} has {sample.n_images} physics triggers with an image; "
                    f"at least {MIN_IMAGES} are needed"
                )
            check_units(sample.images)
        needed, triggers = triggers_needed(keep), pair.background.triggers
        spare = 1 - ENOUGH_TO_FIT / pair.background.n_images
        share = min(max(3 * needed / triggers, spare, LEAST_HELD_OUT), most_held_out)
        signal, background = pair.signal.split(LEAST_HELD_OUT), pair.background.split(share)
        if background[1].triggers < needed:
            # A tenth more, since the split is by chance.
            total = math.ceil(1.1 * needed / most_held_out)
            raise DataError(
                f"keeping {keep:g} needs about {total:,} background triggers, so that {needed:,} "
                f"can be held out to set the threshold, but there are {triggers:,.0f}; "
                "give more, or raise --keep"
            )
        parts = [Pair(*samples) for samples in zip(signal, background, strict=True)]
        events = cls(parts[0], parts[1], origin={"held_out_share": share})
        for part in (events.held_out, *events.fitting.split_validation()):
            if not (part.signal.n_images and part.background.n_images):
                raise DataError("the tables repeat a few events; training needs distinct ones")
        return events
