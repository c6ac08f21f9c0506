"""python -m bench.source MODEL [PART...] [--gammapy PYTHON]"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.reference import RESULTS
from bench.source import cameras, flares, fluxes, nights, published, significance
from bench.source.sky import Sky
from fact_filter.model import Model
from stream_sim import Site

DARK = Site(sky_mhz=(35.0, 85.0), zenith_deg=(0.0, 30.0))
OTHERS = {
    "moon-200": Site(sky_mhz=200.0, zenith_deg=15.0),
    "moon-750": Site(sky_mhz=750.0, zenith_deg=15.0),
    "zenith-45": Site(zenith_deg=45.0),
    "zenith-55": Site(zenith_deg=55.0),
    "optics-70": Site(zenith_deg=15.0, optical_efficiency=0.7),
}


def main() -> None:
    parts: dict[str, Callable[[], Any]] = {
        "significance": lambda: significance.measure(dark, options.trials),
        "cameras": lambda: cameras.measure(model, DARK, options.trials),
        "flares": lambda: flares.measure(dark, options.trials),
        "steady": lambda: fluxes.steady_crab({"dark": dark} | {x: other(x) for x in OTHERS}),
        "coverage": lambda: fluxes.coverage(dark, options.trials // 5),
        "nights": lambda: nights.measure(dark),
        "area": lambda: published.effective_area(dark),
        "gammapy": lambda: options.gammapy and fluxes.against_gammapy(dark, options.gammapy),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--pools", type=Path, default=RESULTS / "pools", help="kept for next time")
    parser.add_argument("--gammapy", type=Path, help="a Python that has it")
    options = parser.parse_args()
    model = Model.load(options.model)
    dark = Sky.simulated(model, DARK, (200_000, 20_000), options.pools / "dark")

    def other(name: str) -> Sky:
        return Sky.simulated(model, OTHERS[name], (30_000, 20_000), options.pools / name)

    RESULTS.mkdir(exist_ok=True)
    for name in options.parts or parts:
        text = json.dumps({name: parts[name]()}, indent=1, default=lambda x: x.tolist())
        (RESULTS / f"source-{name}.json").write_text(text + "\n")
        print(text, flush=True)


if __name__ == "__main__":
    main()
