"""Each live meter, on files laid out as the kernel documents them and on stand-in commands."""

import os
import time
from pathlib import Path

import psutil
import pytest

from fact_filter.benchmark.energy import EnergySource, meters
from fact_filter.benchmark.energy.meters import Meter, MeterError, command_meter, find_meter
from fact_filter.benchmark.energy.readings import Recorder
from fact_filter.benchmark.report import Load

RANGE_UJ = 262_143_328_850
ZONES = {
    "intel-rapl:0": "package-0",
    "intel-rapl:0:0": "core",
    "intel-rapl:0:1": "uncore",
    "intel-rapl:0:2": "dram",
    "intel-rapl:1": "package-1-die-0",
    "intel-rapl:2": "psys",
    "intel-rapl-mmio:0": "package-0",
}
# The padding, order and numbering are those of a Pi 5.
PMIC = """\
 3V7_WL_SW_A current(0)=0.10000000A
   3V3_SYS_A current(1)=0.20000000A
  DDR_VDDQ_A current(4)=0.00000000A
  VDD_CORE_A current(7)=2.00000000A
      HDMI_A current(22)=0.02000000A
 3V7_WL_SW_V volt(8)=3.70000000V
   3V3_SYS_V volt(9)=3.30000000V
  DDR_VDDQ_V volt(12)=0.60000000V
  VDD_CORE_V volt(15)=0.80000000V
      HDMI_V volt(23)=5.00000000V
     EXT5V_V volt(24)=5.10000000V
      BATT_V volt(25)=0.00000000V
"""


def write(folder, **attributes):
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in attributes.items():
        (folder / name).write_text(f"{value}\n")


@pytest.fixture
def powercap(tmp_path):
    write(tmp_path / "powercap/intel-rapl", enabled=1)
    for zone, name in ZONES.items():
        write(tmp_path / "powercap" / zone, name=name, energy_uj=0, max_energy_range_uj=RANGE_UJ)
    return tmp_path / "powercap"


@pytest.fixture
def vcgencmd(tmp_path, monkeypatch):
    def install(output, status=0):
        script = tmp_path / "vcgencmd"
        script.write_text(
            f"#!/bin/sh\n[ $1 = pmic_read_adc ] && cat <<'END'\n{output}\nEND\nexit {status}\n"
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


def rapl_watts(powercap, monkeypatch, before, after):
    """What RAPL reads when its counters go from `before` to `after` in two seconds."""
    for zone, count in before.items():
        write(powercap / zone, energy_uj=count)
    monkeypatch.setattr(time, "monotonic", lambda: 100.0)
    meter = find_meter("rapl", powercap.parent)
    for zone, count in after.items():
        write(powercap / zone, energy_uj=count)
    monkeypatch.setattr(time, "monotonic", lambda: 102.0)
    return meter.read_watts()


def test_rapl_counts_packages_and_memory_once(powercap, monkeypatch):
    after = {zone: 2_000_000 * 2**index for index, zone in enumerate(ZONES)}
    assert rapl_watts(powercap, monkeypatch, {}, after) == pytest.approx(1 + 8 + 16)


def test_each_rapl_counter_wraps_at_its_own_range(powercap, monkeypatch):
    write(powercap / "intel-rapl:0:2", max_energy_range_uj=65_712_999_613)
    before = {"intel-rapl:0": RANGE_UJ - 10_000_000, "intel-rapl:0:2": 65_712_999_613 - 1_000_000}
    after = {"intel-rapl:0": 30_000_000, "intel-rapl:0:2": 3_000_000}
    assert rapl_watts(powercap, monkeypatch, before, after) == pytest.approx(20 + 2)


def test_rapl_without_permission_says_how_to_get_it(powercap, monkeypatch):
    read_text = Path.read_text

    def as_user(path):  # root would read the file whatever its mode
        if path.name == "energy_uj":
            raise PermissionError(13, "Permission denied")
        return read_text(path)

    monkeypatch.setattr(Path, "read_text", as_user)
    with pytest.raises(MeterError, match=r"only root .* chmod a\+r .*intel-rapl:\*/energy_uj"):
        find_meter("rapl", powercap.parent)


def test_hwmon_reads_microwatts_of_shunt_monitors_only(tmp_path, powercap):
    write(tmp_path / "hwmon/hwmon0", name="cpu_thermal", temp1_input=45000)
    write(tmp_path / "hwmon/hwmon1", name="amdgpu", power1_input=50_000_000)
    write(tmp_path / "hwmon/hwmon2", name="ina219", power1_input=3_240_000, shunt_resistor=100_000)
    meter = find_meter("auto", tmp_path)
    assert meter.read_watts() == pytest.approx(3.24)
    assert meter.description == "ina219 at hwmon2 with a shunt of 100 mΩ"


def test_several_monitors_are_added_only_when_named(tmp_path):
    for index, chip in enumerate(["ina220", "ina226", "ina238"]):
        write(tmp_path / f"hwmon/hwmon{index}", name=chip, power1_input=2**index * 10**6)
    with pytest.raises(MeterError, match=r"several monitors.*hwmon2 \(ina238\)"):
        find_meter("hwmon", tmp_path)
    assert find_meter("hwmon0,hwmon2,hwmon2", tmp_path).read_watts() == pytest.approx(5)
    with pytest.raises(MeterError, match="hwmon7 is not an INA2xx"):
        find_meter("hwmon7", tmp_path)


def test_pmic_sums_the_rails_that_have_a_current(vcgencmd):
    vcgencmd(PMIC)
    assert find_meter("pmic").read_watts() == pytest.approx(0.37 + 0.66 + 1.6 + 0.1)


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ('error=1 error_msg="Command not registered"', 0),
        ("Can't open device file: /dev/vcio", 255),
        (PMIC[: PMIC.index("  VDD_CORE_V")], 0),
    ],
)
def test_pmic_that_does_not_answer_in_full_is_not_used(vcgencmd, output, status):
    vcgencmd(output, status)
    with pytest.raises(MeterError, match="takes a Pi 5"):
        find_meter("pmic")


def test_auto_passes_over_a_meter_that_does_not_work(vcgencmd, powercap):
    vcgencmd("", 1)
    assert find_meter("auto", powercap.parent).description.startswith("RAPL package-0 + dram")


def test_no_meter(tmp_path):
    with pytest.raises(MeterError, match="found no power meter"):
        find_meter("rapl", tmp_path)
    with pytest.raises(ValueError, match="--meter is auto"):
        find_meter("ina", tmp_path)


@pytest.mark.parametrize("text", ["4.2", " 4,2 W", "4200mW", "0.0042 kW", "4.2e6 µW", "4.2 Watts"])
def test_command_prints_one_reading(text):
    meter = command_meter(f"echo '{text}' | cat # password")
    assert meter.read_watts() == pytest.approx(4.2)
    assert "password" not in meter.description


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo 5.1 0.8", "not one number of watts"),
        ("echo 5.1 V", "not one number of watts"),
        ("echo nan", "not one number of watts"),
        ("true", "not one number of watts"),
        ("echo 4,200 mW", "thousands"),
        ("echo unplugged >&2; exit 3", "status 3: unplugged"),
    ],
)
def test_command_that_gives_no_reading(command, message):
    with pytest.raises(MeterError, match=message):
        EnergySource(command=command)


def test_command_that_hangs_is_ended_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(meters, "COMMAND_TIMEOUT_S", 1)
    with pytest.raises(MeterError, match="did not end"):
        command_meter(f"sleep 600 & echo $! > {tmp_path}/pid; wait")
    try:
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        deadline = time.monotonic() + 30
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
    except psutil.NoSuchProcess:
        pass


def record(read_watts):
    asked = []

    def counted():
        asked.append(time.time())
        return read_watts(len(asked))

    with Recorder(Meter("a stand-in", counted, 0.002)) as recorder:
        # Until even a pause of the whole machine leaves no gap of half the time.
        while (
            len(asked) < 30
            or max(map(float.__sub__, asked[1:], asked)) > (asked[-1] - asked[0]) / 8
        ):
            time.sleep(0.01)
    load = Load(events_per_second=1, start_unix_s=asked[0], seconds=asked[-1] - asked[0])
    return recorder.energy({"chain": load})


def test_recorder_rides_out_missed_readings():
    def flaky(count):
        if count % 3 == 0:
            raise OSError("bus error")
        return 7.5

    energy = record(flaky)
    assert (energy.basis, energy.source) == ("measured", "a stand-in")
    assert energy.watts == {"chain": pytest.approx(7.5)}


def test_meter_that_dies_gives_no_figure():
    def dying(count):
        if count > 2:
            raise OSError("unplugged")
        return 7.5

    with pytest.raises(MeterError, match="unplugged"):
        record(dying)


def test_counter_that_stands_still_as_in_a_virtual_machine_gives_no_figure():
    with pytest.raises(MeterError, match="read 0 W"):
        record(lambda count: 0.0)
