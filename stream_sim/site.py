"""The conditions of an observation, and the TOML file that holds them."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fact_data.camera import BAD_PIXELS, N_PIXELS
from fact_data.errors import DataError
from fact_data.streams import blaming
from fact_data.toml_file import known_keys, read_toml
from stream_sim.physics import DARK_SKY_MHZ


def _number(default: Any, low: float, high: float, *, ranged: bool = False) -> Any:
    return dataclasses.field(default=default, metadata={"limits": (low, high), "ranged": ranged})


def _check_numbers(settings: Any, prefix: str = "") -> None:
    """Hold each `_number` field to its limits, and make it a float or a pair of them."""
    for field in dataclasses.fields(settings):
        if not field.metadata:
            continue
        (low, high), given = field.metadata["limits"], getattr(settings, field.name)
        is_pair = field.metadata["ranged"] and isinstance(given, list | tuple) and len(given) == 2
        values = given if is_pair else [given]
        numbers = all(isinstance(v, int | float) and not isinstance(v, bool) for v in values)
        if not numbers or not low <= values[0] <= values[-1] <= high:
            pair = ", or two in ascending order" if field.metadata["ranged"] else ""
            raise DataError(
                f"{prefix}{field.name} must be a number from {low:g} to {high:g}{pair}, "
                f"not {given!r:.60}"
            )
        value = tuple(map(float, values)) if is_pair else float(given)
        object.__setattr__(settings, field.name, value)


def span(value: float | tuple[float, float]) -> tuple[float, float]:
    """The ends of a range; both are the same for a single value."""
    return value if isinstance(value, tuple) else (value, value)


@dataclass(frozen=True)
class Source:
    """The point source that the telescope follows."""

    name: str = "Crab"
    strength_crab: float = _number(1.0, 0, 10_000)
    offset_deg: float = _number(0.6, 0, 2)  # wobble: how far from the optical axis it is kept

    def __post_init__(self) -> None:
        _check_numbers(self, "source.")
        name = self.name
        if not (isinstance(name, str) and name.isascii() and name.isprintable() and len(name) < 65):
            raise DataError(f"source.name must be up to 64 ASCII characters, not {name!r:.80}")


@dataclass(frozen=True)
class Flare:
    """A time during which the source has another strength."""

    start_minutes: float = _number(10.0, 0, 1e6)
    duration_minutes: float = _number(60.0, 0, 1e6)
    strength_crab: float = _number(5.0, 0, 10_000)

    def __post_init__(self) -> None:
        _check_numbers(self, "flare.")


@dataclass(frozen=True)
class Site:
    """By default, FACT watching the Crab Nebula in a dark night."""

    sky_mhz: float | tuple[float, float] = _number(DARK_SKY_MHZ, 1, 2000, ranged=True)
    zenith_deg: float | tuple[float, float] = _number((0.0, 30.0), 0, 60, ranged=True)
    optical_efficiency: float = _number(1.0, 0.1, 3)  # relative to FACT's
    trigger_rate_hz: float = _number(68.0, 0.01, 1e6)  # of background
    pedestal_rate_hz: float = _number(1.0, 0, 1e6)
    stars: float = _number(6.0, 0, 100)  # mean number in view that outshine the dark sky
    bad_pixels: tuple[int, ...] = tuple(BAD_PIXELS.tolist())
    source: Source = Source()
    flare: Flare | None = None

    def __post_init__(self) -> None:
        _check_numbers(self)
        if not isinstance(self.bad_pixels, list | tuple):
            raise DataError(f"bad_pixels must be a list of CHIDs, not {self.bad_pixels!r:.60}")
        for pixel in self.bad_pixels:
            if type(pixel) is not int or not 0 <= pixel < N_PIXELS:
                raise DataError(f"bad_pixels: {pixel!r:.60} is no CHID from 0 to {N_PIXELS - 1}")
        object.__setattr__(self, "bad_pixels", tuple(sorted(set(self.bad_pixels))))
        if len(self.bad_pixels) > N_PIXELS // 2:
            raise DataError("bad_pixels names more than half of the camera")

    @classmethod
    def load(cls, path: str | Path, defaults: Self | None = None) -> Self:
        """Read a site file. What it leaves out comes from `defaults`."""
        defaults = defaults or cls()
        with blaming(Path(path)):
            settings = known_keys(read_toml(Path(path)), _names(cls))
            for name, default in ("source", defaults.source), ("flare", defaults.flare or Flare()):
                if name not in settings:
                    continue
                if not isinstance(settings[name], dict):
                    raise DataError(f"{name} must be a [{name}] table, not {settings[name]!r:.60}")
                table = known_keys(settings[name], _names(type(default)), f" in [{name}]")
                settings[name] = dataclasses.replace(default, **table)
            return dataclasses.replace(defaults, **settings)


def _names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


#: What `train` simulates unless a site file says otherwise: dark sky to bright starlight.
TRAINING_SITE = Site(sky_mhz=(35.0, 85.0))
