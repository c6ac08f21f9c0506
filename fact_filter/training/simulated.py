"""The events that `train` simulates when it is given no tables."""

import math
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass
from itertools import accumulate, starmap
from typing import Any

from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.simulation import simulate_chunks
from fact_filter.training.cuts import triggers_needed
from fact_filter.training.events import Events
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import check_share
from stream_sim import TRAINING_SITE, Site

# So far on that `simulate`, whatever its seed, gives events that no model has seen.
FIRST_EVENT = 2**30
MAX_EVENTS = 100_000_000


@dataclass(frozen=True)
class Sizes:
    """Numbers of triggers. Gammas come from all over the field of view for training, so that no
    forest learns a source's place, and from a point source for measuring."""

    gammas: int = 200_000
    background: int = 200_000
    held_out_gammas: int = 100_000
    held_out_background: int = 250_000

    @property
    def total(self) -> int:
        return sum(astuple(self))

    @classmethod
    def for_keep(cls, keep: float, total: int | None = None) -> "Sizes":
        """The default sizes, with as much held out as `keep` calls for; or scaled to `total`."""
        check_share("--keep", keep)
        needed, default = triggers_needed(keep), cls()
        enough = math.ceil(1.02 * needed)  # a few showers look like flashes, and do not count
        # 25 events above the threshold fix the share to 20%, from where the daemon regulates it.
        held_out = max(enough, min(max(5 * needed // 2, 40_000), 2_000_000))
        others = astuple(default)[:-1]
        if total is not None:
            if total < (least := math.ceil(1.25 * needed) + 4000):
                raise ValueError(f"keeping {keep:g} needs at least {least:,} simulated events")
            held_out = max(enough, total * held_out // (held_out + sum(others)))
            others = tuple(size * (total - held_out) // sum(others) for size in others)
        sizes = cls(*(*others, held_out))
        if sizes.total > MAX_EVENTS:
            raise ValueError(f"that takes {sizes.total:,} events; the limit is {MAX_EVENTS:,}")
        return sizes


def plan(sizes: Sizes) -> dict[str, tuple[str, int, int]]:
    """Each sample's particle, first event and size. No two share an event."""
    particles = ("diffuse-gamma", "proton", "gamma", "proton")
    starts = accumulate(astuple(sizes), initial=FIRST_EVENT)
    return dict(
        zip(asdict(sizes), zip(particles, starts, astuple(sizes), strict=False), strict=True)
    )


def provenance(sizes: Sizes, site: Site) -> dict[str, Any]:
    return {"simulated": asdict(sizes), "site": asdict(site)}


def simulate_events(
    sizes: Sizes,
    seed: int = 0,
    site: Site = TRAINING_SITE,
    cleaning: Cleaning = STANDARD_CLEANING,
    jobs: int = 0,
    advance: Callable[[int], None] | None = None,
) -> Events:
    def sample(particle: str, start: int, count: int) -> Sample:
        chunks = simulate_chunks(particle, count, seed, site, cleaning, jobs, advance, start=start)
        return Sample.join(map(Sample.of, chunks))

    gammas, background, *held_out = starmap(sample, plan(sizes).values())
    origin, spectrum = provenance(sizes, site), site.source.spectrum
    return Events(Pair(gammas, background), Pair(*held_out), cleaning, origin, spectrum)
