"""What a model's inputs are called in plots."""

# Each has a title, and a unit unless it is a pure number.
_LABELS = {
    "size": ("size", "p.e."),
    "num_pixel_in_shower": ("number of pixels", ""),
    "num_islands": ("number of islands", ""),
    "length": ("length", "mm"),
    "width": ("width", "mm"),
    "width_length": ("width / length", ""),
    "area": ("area", "mm²"),
    "size_area": ("size / area", "p.e./mm²"),
    "area_size_cut_var": ("area / ln² size", "mm²"),
    "skewness_tail": ("skewness along", ""),
    "skewness_side": ("skewness across", ""),
    "kurtosis_long": ("kurtosis along", ""),
    "kurtosis_trans": ("kurtosis across", ""),
    "concentration_cog": ("share at the centroid", ""),
    "concentration_core": ("share in the ellipse", ""),
    "concentration_one_pixel": ("share in 1 pixel", ""),
    "concentration_two_pixel": ("share in 2 pixels", ""),
    "leakage1": ("share in the edge ring", ""),
    "leakage2": ("share in 2 edge rings", ""),
    "photoncharge_shower_variance": ("charge variance", "p.e.²"),
    "time_gradient_tail": ("time slope", "samples/mm"),
    "timespread": ("time spread", "samples"),
    "soft_length": ("soft length", "mm"),
    "soft_width": ("soft width", "mm"),
    "soft_width_length": ("soft width / length", ""),
    "soft_skewness": ("soft skewness", ""),
    "soft_wedge": ("soft wedge", ""),
    "soft_time_gradient": ("soft time slope", "samples/mm"),
    "soft_peak_long": ("peak along the axis", "mm"),
    "soft_peak_side": ("peak off the axis", "mm"),
    "soft_peak_length": ("peak length", "mm"),
    "noise_pe": ("sky noise", "p.e."),
    "pointing_position_zd": ("zenith angle", "deg"),
}


def input_title(name: str) -> str:
    return _LABELS[name][0] if name in _LABELS else name.replace("_", " ")


def input_label(name: str) -> str:
    """For an axis."""
    unit = _LABELS[name][1] if name in _LABELS else ""
    return input_title(name) + (f" ({unit})" if unit else "")
