"""Electrical quantities as meters print them."""

import re

from fact_data.errors import DataError

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6}
_SPELLED = {"w": ("watt",), "v": ("volt",), "a": ("amp", "ampere")}
#: Per unit, the factor of each of its spellings in lower case.
FACTORS = {
    unit: {prefix + unit: factor for prefix, factor in _PREFIXES.items()}
    | {word + plural: 1.0 for word in words for plural in ("", "s")}
    for unit, words in _SPELLED.items()
}
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?)\s*([^\W\d]*)")


def parse_quantity(text: str, unit: str, bare_factor: float = 1.0) -> float:
    """Text such as `4.2`, `4,2 W` or `4200mW` in watts, volts or amperes."""
    match = _QUANTITY.fullmatch(text.strip().lower())
    factors = FACTORS[unit] | {"": bare_factor}
    if not match or match[2] not in factors:
        raise DataError(f"{text.strip()[:60]!r} is not one number of {_SPELLED[unit][-1]}s")
    # No meter shows thousandths of a milliwatt, so this comma groups thousands.
    if factors[match[2]] < 1 and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", match[1]):
        raise DataError(f"the comma in {text.strip()!r} is unclear; write no thousands separators")
    return float(match[1].replace(",", ".")) * factors[match[2]]
