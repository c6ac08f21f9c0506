"""Each source's steady flux: a published value at first, and then that of its own past nights."""

import json
import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fact_data.publish import publish
from fact_data.run_info import plain_name

#: In Crab units. An unknown source counts as one Crab, since no steady source is brighter.
PUBLISHED = {
    "crab": 1.0,
    "mrk421": 0.33,  # the most that its baseline can be: Tluczykont et al. 2010, A&A 524, A48
    "mrk501": 0.3,  # 0.2 to 0.3 between flares: Aleksic et al. 2015, A&A 573, A50
    "1es1959+650": 0.2,  # its spectrum of 2007 to 2011 above 1 TeV: Aliu et al. 2013, ApJ 775, 3
    "1es2344+514": 0.076,  # VERITAS's mean in the winter of 2007, without its one flare
}
NIGHTS = 30  # that are remembered of each source
MAX_SOURCES = 1000
# The response may be wrong by this factor, and differ by the second from one sky to another.
RESPONSE_MARGIN, SKY_MARGIN = 1.25, 1.1
# A night weighs the gammas that one Crab would have given, up to about two dark hours' worth.
_FULL_NIGHT, _PUBLISHED_NIGHT, _SHORTEST_NIGHT = 120.0, 60.0, 20.0

log = logging.getLogger(__name__)


class Steady(NamedTuple):
    """In Crab units."""

    flux: float
    ceiling: float  # the most that it may truly be; a flare has to rise above this


def _measured(nights: np.ndarray) -> np.ndarray:
    """[night, (flux, error, weight)] of nights [night, (excess, its variance, Crab's gammas)]."""
    excess, variance, crab = nights[nights[:, 2] >= _SHORTEST_NIGHT].T
    error = np.sqrt(np.maximum(variance, 1)) / crab
    return np.column_stack([excess / crab, error, np.minimum(crab, _FULL_NIGHT)])


def steady_flux(name: str, past: np.ndarray, tonight: np.ndarray) -> Steady:
    """The median night, so that flares do not raise it. `past` is [night, 3] and `tonight` [3],
    each with the excess, its variance, and the gammas that one Crab would have given."""
    nights, published = _measured(past), PUBLISHED.get(plain_name(name))
    if published is None and not len(nights):
        # The night so far may show a new source to be fainter. Were it to raise the level too, a
        # slow flare would hide itself.
        guess = Steady(1.0, RESPONSE_MARGIN)
        return min([guess, *(_with_margin(*x[:2]) for x in _measured(tonight[None]))], key=max)
    if published is not None:
        margin = published * (RESPONSE_MARGIN - SKY_MARGIN)
        nights = np.vstack([nights, [published, margin, _PUBLISHED_NIGHT]])
    flux, error, weight = nights[nights[:, 0].argsort()].T
    median = flux[np.searchsorted(np.cumsum(weight), weight.sum() / 2)]
    return _with_margin(median, math.hypot(*(weight * error)) / weight.sum())


def _with_margin(flux: float, error: float) -> Steady:
    flux = max(float(flux), 0.0)
    return Steady(flux, SKY_MARGIN * flux + float(error))


class History:
    """What `steady_flux` needs of each source's nights, kept in a JSON file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._sources: dict[str, dict[int, np.ndarray]] = {}
        try:
            for key, nights in json.loads(path.read_bytes()).items():
                self._sources[key] = {
                    int(night): np.asarray_chkfinite(sums, float).reshape(3)
                    for night, sums in nights.items()
                }
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, AttributeError) as error:
            log.warning("%s is damaged, so steady fluxes are learned anew: %s", path, error)

    def nights(self, name: str, simulated: bool, tonight: int) -> tuple[np.ndarray, np.ndarray]:
        """The earlier nights, and this one's sums, which the caller adds to."""
        key = plain_name(name) + (" (simulated)" if simulated else "")
        nights = self._sources.pop(key, {})
        earlier = sorted(night for night in nights if night < tonight)[-NIGHTS:]
        own = nights.get(tonight, np.zeros(3))
        later = sorted(night for night in nights if night > tonight)[-NIGHTS:]
        kept = {night: nights[night] for night in earlier + later} | {tonight: own}
        self._sources = dict([*self._sources.items(), (key, kept)][-MAX_SOURCES:])
        return np.array([nights[night] for night in earlier]).reshape(-1, 3), own

    def save(self) -> None:
        content = {
            key: {night: sums.tolist() for night, sums in nights.items()}
            for key, nights in self._sources.items()
        }
        try:
            with publish(self._path, overwrite=True) as draft:
                draft.write_text(json.dumps(content))
        except OSError as error:
            log.warning("cannot keep tonight's fluxes in %s: %s", self._path, error)
