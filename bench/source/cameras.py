"""Whether stars and holes make a source in an empty field, or change the flux of a true one.

Each trigger is simulated in a flawless camera. It then goes through the chain six times, with the
stars and holes turned by a further 60 degrees each time, and what is found is turned back. The pool
is thus as a camera with fixed stars and holes would see it. Showers that these leave alone fill all
six regions equally, so a few hours of triggers show a bias as well as some hundred would.
The trigger does not see the holes, as when a board's readout has failed.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from bench.source.fluxes import analysed
from bench.source.significance import EMPTY, NAMES, sigmas
from bench.source.sky import RUN_S, SEED, WOBBLE_MM, Pool, Sky
from fact_data import camera
from fact_data.spectrum import CRAB, Spectrum
from fact_data.tables import Table
from fact_filter.analysis.counting import ZENITH
from fact_filter.analysis.pieces import Piece
from fact_filter.analysis.response import TRUE_ENERGY
from fact_filter.chain import FEATURES, Chain
from fact_filter.model import CompiledModel, Model
from fact_filter.model.marks import BESIDE_HOLE
from fact_filter.model.predict import estimate
from fact_filter.model.regions import SOURCE
from stream_sim import Moment, Simulator, Site, new_buffer
from stream_sim.simulator import SHORT_SAMPLES
from stream_sim.stars import star_field

TURNS = np.exp(2j * np.pi * np.arange(36) / 36)
SIDES = (1, -1)  # of the source, on the camera's x axis
HOLE_MARGIN_MM = 30  # as in firmware/holes.c
DRAWS = 64  # of the stars' noise, for each turn
PARTS, TRIGGERS, GAMMAS = 8, 60_000, 20_000  # the background's parts, and its triggers in each
_PIXELS_MM = camera.X_MM + 1j * camera.Y_MM
_NEAREST = KDTree(np.c_[camera.X_MM, camera.Y_MM])
Pools = dict[tuple[str, int], Pool]  # by camera and side
_SIZE = FEATURES.index("size")


def _group_at(place_mm: complex, pixels: int) -> np.ndarray:
    nearest = np.abs(_PIXELS_MM - place_mm).argmin()
    return np.arange(camera.N_PIXELS) // pixels == nearest // pixels


_USUAL = np.isin(np.arange(camera.N_PIXELS), camera.BAD_PIXELS)
CAMERAS = {
    "no_hole": _USUAL,
    # Under the source, on the second side.
    "dead_patch": _USUAL | _group_at(-WOBBLE_MM, camera.PIXELS_PER_PATCH),
    # The worst place: a strip that points at the source, on the first side.
    "dead_board": _USUAL | _group_at(120, camera.PIXELS_PER_BOARD),
}


class View:
    """The Crab's stars and each camera's holes, if the source on this side lies at this turn."""

    def __init__(self, simulator: Simulator, side: int, turn: complex) -> None:
        unturned = _PIXELS_MM / turn * side
        _, origin = _NEAREST.query(np.c_[unturned.real, unturned.imag])
        self.masks = {name: dead[origin] for name, dead in CAMERAS.items()}
        stars = star_field(Site()).in_camera(np.array([WOBBLE_MM * turn]), np.array([-side * turn]))

        def pedestal(index: int, stars: np.ndarray) -> np.ndarray:
            moment = Moment(0, 0, 1, 0, 0, 0, stars=stars)
            samples = simulator.event("pedestal", index, moment, new_buffer()).samples
            return samples[:, :SHORT_SAMPLES]

        first = round(np.angle(turn, deg=True) % 360) * DRAWS
        draws = range(first, first + DRAWS)
        light = np.array([pedestal(i, stars[0]) - pedestal(i, stars[0, :0]) for i in draws])
        self.lit = np.flatnonzero(light.any(axis=(0, 2)))
        self.starlight = light[:, self.lit]


class Observer:
    def __init__(self, model: Model, site: Site) -> None:
        self._model = CompiledModel(model, "auto")
        self._simulator = simulator = Simulator(replace(site, stars=0, bad_pixels=()), SEED + 1)
        whole = simulator.run.calibration
        short = replace(whole, trigger_offset_mv=whole.trigger_offset_mv[:, :SHORT_SAMPLES])
        self._chain = Chain(short, model.cleaning)
        self._views = {side: [View(simulator, side, turn) for turn in TURNS] for side in SIDES}

    def pools(self, particle: str, start: int, count: int) -> Pools:
        rows: dict[tuple[str, int], list[np.ndarray]] = {(x, y): [] for x in CAMERAS for y in SIDES}
        events, truths = self._simulator.batch(particle, start, count)
        looks = []
        for index, event in enumerate(events):
            truth, turns, copies = truths[-1], range(index % 6, len(TURNS), 6), 1
            if particle == "gamma":
                source = complex(*(truth[name] for name in SOURCE))
                turns = range(best := np.abs(TURNS - source).argmin(), best + 1)
            elif np.isnan(self._chain.features(event)[_SIZE]):
                turns, copies = turns[index // 6 % 6 :][:1], 6  # a star seldom gives it an image
            for turn in turns:
                back = abs(source) / source if particle == "gamma" else TURNS[turn].conjugate()
                looks += [
                    (back, event.zenith_deg, truth[TRUE_ENERGY], truth["exposure_s"])
                ] * copies
                for side, views in self._views.items():
                    view = views[turn]
                    dark = event.samples[view.lit]
                    event.samples[view.lit] = dark + view.starlight[index // 36 % DRAWS]
                    for name, mask in view.masks.items():
                        rows[name, side] += [self._chain.features(event, mask)] * copies
                    event.samples[view.lit] = dark
        back, *facts = np.transpose(looks)
        known = dict(zip((ZENITH, TRUE_ENERGY, "exposure_s"), np.real(facts), strict=True))
        return {key: Pool(self._estimated(each, known), back) for key, each in rows.items()}

    def _estimated(self, rows: list[np.ndarray], known: Table) -> Table:
        table = dict(zip(FEATURES, np.transpose(rows), strict=True)) | known
        return table | estimate(self._model, table)


def skies_of(
    model: Model, name: str, background: Pools, gammas: Pools, random: np.random.Generator
) -> list[Sky]:
    """For each side, with the marks that the filter would give."""
    dead = CAMERAS[name].reshape(camera.N_PATCHES, -1).all(axis=1).repeat(camera.PIXELS_PER_PATCH)
    for side in SIDES:
        for pool in background[name, side], gammas[name, side]:
            distances_mm = np.abs(pool.places[1, :, None] * side - _PIXELS_MM[dead])
            pool.columns["marks"] = BESIDE_HOLE * (distances_mm < HOLE_MARGIN_MM).any(axis=1)
    return [Sky(model, background[name, x], gammas[name, x], random, even=False) for x in SIDES]


def _flux(sky: Sky, first: int) -> float:
    """Of the Crab, in runs on this side alone."""
    runs = (Piece(sky.setup, sky.run(number, CRAB)) for number in range(first, 400, 2))
    return analysed(runs)["flux_crab"]


def wobbling(skies: list[Sky], hours: int, spectrum: Spectrum) -> Iterator[Piece]:
    """An hour has two runs on the first side, and one on the second."""
    for number in range(hours * 3600 // RUN_S):
        sky = skies[number % 2]
        yield Piece(sky.setup._replace(run=(20170119, number)), sky.run(number, spectrum))


def measure(model: Model, site: Site, trials: int) -> dict[str, Any]:
    """The parts share no trigger, so their scatter gives an error that includes the pool's."""
    observer, random = Observer(model, site), np.random.default_rng(SEED)
    gammas = observer.pools("gamma", 0, GAMMAS)
    found: dict[str, list[Any]] = {name: [] for name in CAMERAS}
    fluxes: dict[str, list[Any]] = {name: [] for name in CAMERAS}
    for part in range(PARTS):
        background = observer.pools("proton", part * TRIGGERS, TRIGGERS)
        for name in CAMERAS:
            skies = skies_of(model, name, background, gammas, random)
            found[name].append([sigmas(wobbling(skies, 1, EMPTY)) for _ in range(trials // PARTS)])
            fluxes[name].append([_flux(sky, first) for first, sky in enumerate(skies)])
    return {
        name: {"flux_crab_by_side": np.mean(fluxes[name], axis=0)}
        | {x: _moments(z) for x, z in zip(NAMES, np.transpose(found[name], (2, 0, 1)), strict=True)}
        for name in CAMERAS
    }


def _moments(sigmas: np.ndarray) -> dict[str, float]:
    """Of [part, hour]."""
    error = sigmas.mean(axis=1).std(ddof=1) / len(sigmas) ** 0.5
    return {"mean": sigmas.mean(), "error": error, "width": sigmas.var(axis=1).mean() ** 0.5}
