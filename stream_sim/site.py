"""The conditions of an observation, and the TOML file that holds them."""

import dataclasses
import difflib
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fact_data.camera import BAD_PIXELS, N_PIXELS
from stream_sim.physics import DARK_SKY_MHZ

MAX_FILE_BYTES = 1 << 20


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
            raise ValueError(
                f"{prefix}{field.name} must be a number from {low:g} to {high:g}{pair}, "
                f"not {given!r}"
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
            raise ValueError(f"source.name must be up to 64 ASCII characters, not {name!r}")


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
            raise ValueError(f"bad_pixels must be a list of CHIDs, not {self.bad_pixels!r}")
        for pixel in self.bad_pixels:
            if type(pixel) is not int or not 0 <= pixel < N_PIXELS:
                raise ValueError(f"bad_pixels: {pixel!r} is no CHID from 0 to {N_PIXELS - 1}")
        object.__setattr__(self, "bad_pixels", tuple(sorted(set(self.bad_pixels))))
        if len(self.bad_pixels) > N_PIXELS // 2:
            raise ValueError("bad_pixels names more than half of the camera")

    @classmethod
    def load(cls, path: str | Path, defaults: Self | None = None) -> Self:
        """Read a site file. What it leaves out comes from `defaults`."""
        defaults = defaults or cls()
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        try:
            if len(data) > MAX_FILE_BYTES:
                raise ValueError("a site file must be smaller than 1 MB")
            settings = _known_keys(tomllib.loads(data.decode("utf-8-sig")), cls)
            for name, default in ("source", defaults.source), ("flare", defaults.flare or Flare()):
                if name in settings:
                    table = _known_keys(settings[name], type(default), name)
                    settings[name] = dataclasses.replace(default, **table)
            return dataclasses.replace(defaults, **settings)
        except UnicodeDecodeError:
            raise ValueError(f"{path}: a site file must be UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: {error}") from None


def _known_keys(table: Any, kind: type, section: str = "") -> dict[str, Any]:
    """The table with its keys in lower case, if all are fields of `kind`."""
    if not isinstance(table, dict):
        raise ValueError(f"{section} must be a [{section}] table, not {table!r}")
    names = [field.name for field in dataclasses.fields(kind)]
    where = f" in [{section}]" if section else ""
    settings = {}
    for key, value in table.items():
        name = key.lower()
        if name not in names:
            close = difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {close[0]}?" if close else f"known are {', '.join(names)}"
            raise ValueError(f"unknown key {key!r}{where}; {hint}")
        if name in settings:
            raise ValueError(f"{name} is set twice{where}")
        settings[name] = value
    return settings


#: What `train` simulates unless a site file says otherwise: dark sky to bright starlight.
TRAINING_SITE = Site(sky_mhz=(35.0, 85.0))
