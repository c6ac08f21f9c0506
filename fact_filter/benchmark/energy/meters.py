"""Meters that can be read while the benchmark runs. Each says what it covers."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from fact_data.errors import DataError
from fact_filter.benchmark.energy.units import parse_quantity
from fact_filter.benchmark.processes import process_group

SYS_CLASS = Path("/sys/class")
COMMAND_TIMEOUT_S = 10
# Starting a process costs energy too, so commands are asked less often than files.
FILE_INTERVAL_S, COMMAND_INTERVAL_S = 0.1, 0.5


class MeterError(OSError):
    """A meter is there but cannot be used. The text says why, and what to do."""


class Meter(NamedTuple):
    description: str
    read_watts: Callable[[], float]
    interval_s: float


def _text(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""


class _RaplCounters:
    """Turns counters of microjoules into the mean watts since the last reading."""

    def __init__(self, zones: Sequence[Path]) -> None:
        self._ranges_uj = {zone: int(_text(zone / "max_energy_range_uj")) for zone in zones}
        self._last = self._read()

    def _read(self) -> tuple[float, dict[Path, int]]:
        counts = {zone: int((zone / "energy_uj").read_text()) for zone in self._ranges_uj}
        return time.monotonic(), counts

    def read_watts(self) -> float:
        (then, before), (now, after) = self._last, self._read()
        self._last = now, after
        # A counter takes minutes to go round, so it has wrapped once at most.
        spent_uj = sum((after[z] - before[z]) % span for z, span in self._ranges_uj.items())
        return spent_uj * 1e-6 / (now - then)


def rapl(sys_class: Path) -> Meter | None:
    """Intel's and AMD's counters (the kernel's powercap.rst).

    Cores and graphics are parts of their package, `psys` contains the packages, and
    `intel-rapl-mmio` repeats them. Memory is filed under a package, but is not counted in it.
    """
    names = {zone: _text(zone / "name") for zone in sorted(sys_class.glob("powercap/intel-rapl:*"))}
    zones = [zone for zone, name in names.items() if name.startswith("package") or name == "dram"]
    if not zones:
        return None
    try:
        counters = _RaplCounters(zones)
    except PermissionError:
        raise MeterError(
            "only root may read the RAPL counters; to allow it until the next boot, run: "
            f"sudo chmod a+r {sys_class}/powercap/intel-rapl:*/energy_uj"
        ) from None
    covered = " + ".join(names[zone] for zone in zones)
    description = f"RAPL {covered}, without the rest of the machine"
    return Meter(description, counters.read_watts, FILE_INTERVAL_S)


def hwmon(sys_class: Path, chosen: Sequence[str] = ()) -> Meter | None:
    """INA2xx shunt monitors (the kernel's ina2xx.rst and ina238.rst): the only one, or a sum."""
    chips = {
        folder.name: _text(folder / "name")
        for folder in sorted(sys_class.glob("hwmon/hwmon*"))
        if _text(folder / "name").startswith("ina2") and (folder / "power1_input").exists()
    }
    listing = ", ".join(f"{name} ({chip})" for name, chip in chips.items()) or "none"
    if unknown := [name for name in chosen if name not in chips]:
        raise MeterError(f"{unknown[0]} is not an INA2xx monitor; this machine has {listing}")
    if not chosen and len(chips) > 1:
        raise MeterError(
            f"there are several monitors, whose rails may feed one another: {listing}; "
            f"name those to add up, as in --meter {','.join(list(chips)[:2])}"
        )
    folders = [sys_class / "hwmon" / name for name in dict.fromkeys(chosen or chips)]
    if not folders:
        return None

    def describe(folder: Path) -> str:
        # The driver assumes a shunt unless it is told, and a wrong one scales every reading.
        micro_ohm = _text(folder / "shunt_resistor")
        shunt = f" with a shunt of {int(micro_ohm) / 1000:g} mΩ" if micro_ohm else ""
        return f"{chips[folder.name]} at {folder.name}{shunt}"

    def read_watts() -> float:
        return sum(int((folder / "power1_input").read_text()) for folder in folders) * 1e-6

    return Meter(" + ".join(map(describe, folders)), read_watts, FILE_INTERVAL_S)


def _output(command: str) -> str:
    with process_group(["sh", "-c", command]) as process:
        try:
            output, complaint = process.communicate(timeout=COMMAND_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise MeterError(
                f"the meter's command did not end within {COMMAND_TIMEOUT_S} s; it must print one "
                "reading and exit (for a logger that runs on, use --power-log)"
            ) from None
    if process.returncode:
        said = (complaint or output).strip()[-200:]
        raise MeterError(f"the meter's command ended with status {process.returncode}: {said}")
    return output


def pmic_watts(listing: str) -> float:
    """Sum the rails of `vcgencmd pmic_read_adc`. The input and the battery have no current."""
    amperes = dict(re.findall(r"(\w+)_A current\(\d+\)=([\d.]+)A", listing))
    volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=([\d.]+)V", listing))
    if not amperes or not amperes.keys() <= volts.keys():
        raise MeterError(f"vcgencmd gave no full list of rails: {listing.strip()[:100]!r}")
    return sum(float(amperes[rail]) * float(volts[rail]) for rail in amperes)


def pmic() -> Meter | None:
    """The power management chip of a Raspberry Pi 5. Earlier Pis have vcgencmd but no readings."""
    if not shutil.which("vcgencmd"):
        return None

    def read_watts() -> float:
        return pmic_watts(_output("vcgencmd pmic_read_adc"))

    try:
        read_watts()
    except MeterError as error:
        raise MeterError(f"reading the PMIC takes a Pi 5 and the group video ({error})") from None
    description = "the Pi 5's PMIC rails, without USB, HATs, NVMe and conversion losses"
    return Meter(description, read_watts, COMMAND_INTERVAL_S)


def command_meter(command: str) -> Meter:
    """An external meter, through a shell command that prints one reading."""

    def read_watts() -> float:
        try:
            return parse_quantity(_output(command), "w")
        except DataError as error:
            raise MeterError(f"the meter's command must print a reading, but {error}") from None

    read_watts()
    # The command may hold a password, and reports are passed around.
    return Meter("an external meter, read by a command", read_watts, COMMAND_INTERVAL_S)


def find_meter(choice: str = "auto", sys_class: Path = SYS_CLASS) -> Meter:
    """The meter that `--meter` names; `auto` takes the first that works, widest in scope first."""
    finders: dict[str, Callable[[], Meter | None]] = {
        "hwmon": lambda: hwmon(sys_class),
        "pmic": pmic,
        "rapl": lambda: rapl(sys_class),
    }
    if re.fullmatch(r"hwmon\d+(,hwmon\d+)*", choice):
        finders = {"hwmon": lambda: hwmon(sys_class, choice.split(","))}
    elif choice in finders:
        finders = {choice: finders[choice]}
    elif choice != "auto":
        raise ValueError(f"--meter is auto, none, rapl, pmic, hwmon or hwmonN, not {choice!r}")
    problems = []
    for find in finders.values():
        try:
            if meter := find():
                return meter
        except OSError as error:
            problems.append(str(error))
    raise MeterError("; ".join(problems) or f"found no power meter ({', '.join(finders)})")
