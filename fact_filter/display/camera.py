"""Draw one value per pixel on the camera, with an image's cleaning and ellipse."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Ellipse

from fact_data.camera import NEIGHBOURS, PITCH_MM, X_MM, Y_MM
from fact_filter.chain import FEATURES, Image

RADIUS_MM = 198.0
OUTLINE, ELLIPSE, SOURCE = "#ffffff", "#3ee0ff", "#19c23c"
# The top of the colour scale is at least this, so that an empty camera looks empty.
LEAST_FULL_SCALE_PE = 12.0

_CENTRES = np.column_stack([X_MM, Y_MM])
_ANGLES = np.radians(np.arange(30, 390, 60))
_CORNERS = PITCH_MM / math.sqrt(3) * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def draw_pixels(
    axes: Axes, values: np.ndarray, colours: str, low: float, high: float
) -> PolyCollection:
    """As seen from the dish. Pixels that are NaN are grey."""
    pixels = PolyCollection(
        list(_CENTRES[:, None] + _CORNERS), array=values, cmap=colours, edgecolors="face", lw=0.2
    )
    pixels.set_cmap(pixels.cmap.with_extremes(bad="#e4e8ed"))
    pixels.set_clim(low, high)
    axes.add_collection(pixels, autolim=False)
    axes.set(xlim=(-RADIUS_MM, RADIUS_MM), ylim=(-RADIUS_MM, RADIUS_MM), aspect="equal")
    axes.set_axis_off()
    return pixels


def outline(selected: np.ndarray) -> np.ndarray:
    """The edges [edge, end, xy] of the selected pixels that no other selected pixel shares."""
    edges = []
    for pixel in np.flatnonzero(selected):
        near = NEIGHBOURS[pixel][NEIGHBOURS[pixel] >= 0]
        dx, dy = (_CENTRES[near[selected[near]]] - _CENTRES[pixel]).T
        shared = set(np.rint(np.degrees(np.arctan2(dy, dx)) / 60).astype(int) % 6)
        edges += [
            _CENTRES[pixel] + _CORNERS[[side - 1, side]] for side in range(6) if side not in shared
        ]
    return np.array(edges).reshape(-1, 2, 2)


def draw_charge(axes: Axes, image: Image) -> PolyCollection:
    """The charges, the outline of what cleaning left, and the Hillas ellipse with its axis."""
    high = max(float(np.nanmax(image.charge_pe)), LEAST_FULL_SCALE_PE)
    pixels = draw_pixels(axes, image.charge_pe, "inferno", 0, high)
    features = dict(zip(FEATURES, image.features.tolist(), strict=True))
    if math.isnan(features["size"]):
        return pixels
    axes.add_collection(
        LineCollection(list(outline(image.selected)), colors=OUTLINE, lw=0.6), False
    )
    centre, delta = (features["cog_x"], features["cog_y"]), features["delta"]
    axes.add_patch(
        Ellipse(
            centre,
            2 * features["length"],
            2 * features["width"],
            angle=math.degrees(delta),
            fill=False,
            color=ELLIPSE,
            lw=1.2,
        )
    )
    reach = np.array([-1, 1]) * (features["length"] + 80)
    x_mm, y_mm = centre[0] + reach * math.cos(delta), centre[1] + reach * math.sin(delta)
    axes.plot(x_mm, y_mm, color=ELLIPSE, lw=0.6, dashes=(5, 4))
    return pixels


def draw_arrival(axes: Axes, image: Image) -> PolyCollection:
    """The arrival times of the pixels that cleaning left, in samples."""
    times = image.arrival_samples[image.selected]
    low, high = (float(times.min()) - 1, float(times.max()) + 1) if times.size else (45, 65)
    return draw_pixels(
        axes, np.where(image.selected, image.arrival_samples, np.nan), "viridis", low, high
    )
