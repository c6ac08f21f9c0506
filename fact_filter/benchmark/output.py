"""Where reports are saved, and the few figures that `--json` prints."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fact_data.publish import check_free, publish
from fact_filter.benchmark.page import report_page
from fact_filter.benchmark.report import Report


class Output:
    """A folder for report.html and report.json, or a page's own name. Checked at once."""

    def __init__(self, out: Path, overwrite: bool, with_json: bool) -> None:
        self.page = out if out.suffix.lower() in (".html", ".htm") else out / "report.html"
        self.json = self.page.with_suffix(".json") if with_json else None
        self._overwrite = overwrite
        existing = next(folder for folder in self.page.absolute().parents if folder.exists())
        if not existing.is_dir():
            raise NotADirectoryError(f"{existing} is a file; --out needs a folder")
        if not os.access(existing, os.W_OK):
            raise PermissionError(f"{existing} is not writable")
        for path in filter(None, (self.json, self.page)):
            check_free(path, overwrite)

    def save(self, reports: Sequence[Report]) -> None:
        page = report_page(reports)
        if self.json:
            with publish(self.json, self._overwrite) as draft:
                draft.write_text(reports[0].to_json(), encoding="utf-8")
        page.save(self.page, self._overwrite)


def key_figures(report: Report) -> dict[str, Any]:
    """Unmarked energy figures are measured ones; an estimate says so in its name."""
    figures: dict[str, Any] = {
        "name": report.machine.name,
        "emulated": report.machine.emulated,
        "events_per_second": report.events_per_second,
        "megabytes_per_second": report.events_per_second * report.event_bytes / 1e6,
    }
    if flat_out := report.load("flat_out"):
        rate = flat_out.events_per_second
        figures["daemon_events_per_second"] = rate
        figures["daemon_megabytes_per_second"] = rate * report.event_bytes / 1e6
        figures["headroom"] = None if report.machine.emulated else report.headroom(rate)
    figures["energy"] = report.energy.basis
    prefix = "estimated_" if report.energy.basis == "estimated" else ""
    figures[f"{prefix}watts"] = report.energy.watts
    joules = {name: report.joules_per_event(name) for name in report.energy.watts}
    figures[f"{prefix}joules_per_event"] = {name: j for name, j in joules.items() if j}
    figures[f"{prefix}events_per_joule"] = {name: 1 / j for name, j in joules.items() if j}
    return figures
