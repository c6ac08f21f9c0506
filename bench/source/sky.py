"""Hundreds of hours cannot be simulated event by event. So a pool of fresh triggers goes through
the chain and the model once, and hours are drawn from it with Poisson numbers, each event turned
about the camera's centre. The rates are the simulator's, and owe nothing to the response."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fact_data import PHYSICS
from fact_data.camera import MM_PER_DEG
from fact_data.sky import SOURCES
from fact_data.spectrum import CRAB, Spectrum
from fact_data.tables import Table, concatenate, read_table, write_table
from fact_filter.analysis.counting import AZIMUTH, CENTROID, NOISE, ZENITH, Cuts
from fact_filter.analysis.pieces import Piece, Setup, Target
from fact_filter.analysis.response import TRUE_ENERGY, Response
from fact_filter.analysis.sky_map import places
from fact_filter.model import CompiledModel, Model
from fact_filter.model.predict import estimate
from fact_filter.model.regions import DIRECTION, ENERGY, SOURCE
from fact_filter.simulation import simulate_table
from stream_sim import Site

WOBBLE_MM = 0.6 * MM_PER_DEG
RUN_S = 1200
START_NS = 1_484_866_800 * 10**9
SEED = 20_170_119
_CARRIED = ("score", ENERGY, "size", "width", NOISE, ZENITH)


class Pool:
    """The images among one kind of triggers, turned so that a source lies on the x axis."""

    def __init__(self, table: Table, turn: np.ndarray | float = 1) -> None:
        """`table` has a model's estimates."""
        images = np.isfinite(table[DIRECTION[0]]) & (table["score"] >= 0)
        self.columns = {name: table[name][images].astype(np.float32) for name in _CARRIED}
        turned = np.array([places(table, x) * turn for x in (DIRECTION, CENTROID)])
        self.places, self.true_tev = turned[:, images], table[TRUE_ENERGY][images] / 1e3
        self.exposure_s = float(table["exposure_s"].sum())

    def rows(self, picks: np.ndarray, turns: np.ndarray | complex) -> Table:
        turned = (self.places[:, picks] * turns).astype(np.complex64)
        parts = (x for each in turned for x in (each.real, each.imag))
        table = dict(zip((*DIRECTION, *CENTROID), parts, strict=True))
        return table | {name: values[picks] for name, values in self.columns.items()}


@dataclass
class Sky:
    model: Model
    background: Pool
    gammas: Pool
    random: np.random.Generator
    dipole: float = 0.0  # of the centroids across the camera
    even: bool = True  # if not, the background keeps its place relative to the source

    @classmethod
    def simulated(cls, model: Model, site: Site, sizes: tuple[int, int], stem: Path) -> "Sky":
        """With so many background and gamma triggers. Their tables are kept, and used again."""
        compiled, pools = CompiledModel(model, "auto"), []
        for particle, size in zip(("proton", "gamma"), sizes, strict=True):
            if not (path := stem.with_name(f"{stem.name}-{particle}.h5")).exists():
                write_table(path, simulate_table(particle, size, SEED, site, model.cleaning))
            table = read_table(path)
            turn = np.exp(-1j * np.angle(places(table, SOURCE))) if particle == "gamma" else 1
            pools.append(Pool(table | estimate(compiled, table), turn))
        return cls(model, pools[0], pools[1], np.random.default_rng(SEED))

    def __post_init__(self) -> None:
        cuts, target = self.model.cuts._asdict(), Target("Crab", True, SOURCES["Crab"])
        self.setup = Setup(
            target, (0, 0), "", Cuts().for_run(cuts), Response.of(self.model.response)
        )

    def with_dipole(self, dipole: float) -> "Sky":
        return replace(self, dipole=dipole)

    def run(self, number: int, spectrum: Spectrum, seconds: float = RUN_S) -> Table:
        """Summaries. Triggers without an image would add only live time, so they are left out."""
        random, side = self.random, np.exp(1j * (0.09 + np.pi) * number)
        pool, gammas = self.background, self.gammas
        mean = (1 + self.dipole) * len(pool.true_tev) * seconds / pool.exposure_s
        picks = random.integers(len(pool.true_tev), size=random.poisson(mean))
        turns = np.exp(2j * np.pi * random.random(len(picks), np.float32))
        if not self.even:
            turns[:] = side
        if self.dipole:
            shade = 1 + self.dipole * np.cos(np.angle(pool.places[1, picks] * turns))
            seen = random.random(len(picks)) * (1 + self.dipole) < shade
            picks, turns = picks[seen], turns[seen]
        means = spectrum(gammas.true_tev) / CRAB(gammas.true_tev) * seconds / gammas.exposure_s
        from_source = np.repeat(np.arange(len(means)), random.poisson(means))
        table = concatenate([pool.rows(picks, turns), gammas.rows(from_source, side)])
        rows = len(table["score"])
        times_ns = START_NS + (np.sort(random.random(rows)) + number) * seconds * 1e9
        order = np.argsort(
            np.append(np.arange(len(picks)), len(picks) * random.random(len(from_source))),
            kind="stable",
        )
        constants = {"live_time_s": seconds / rows, AZIMUTH: 180.0, "trigger_type": PHYSICS}
        constants |= {SOURCE[0]: WOBBLE_MM * side.real, SOURCE[1]: WOBBLE_MM * side.imag}
        return {
            **{name: values[order] for name, values in table.items()},
            **{name: np.full(rows, value, np.float32) for name, value in constants.items()},
            "event_num": np.arange(rows),
            "time_ns": times_ns.astype(np.int64),
        }

    def pieces(self, hours: int, spectrum: Spectrum, first_run: int = 0) -> Iterator[Piece]:
        for number in range(first_run, first_run + hours * 3600 // RUN_S):
            yield Piece(self.setup._replace(run=(20170119, number)), self.run(number, spectrum))
