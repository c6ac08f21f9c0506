"""What a reader must know besides the figures."""

from collections.abc import Iterator, Mapping

from fact_filter.benchmark.report import Report

EMULATED = (
    "An emulated run shows that the program works. Its times are the emulator's, and say nothing "
    "of the real board."
)
KEPT_UP = 0.97  # of the stream's rate
UNDISTURBED_CORES = 0.9


def energy_sources(reports: Mapping[str, Report]) -> Iterator[str]:
    joints = {"measured": " with ", "estimated": " from ", "not measured": ": "}
    for title, report in reports.items():
        basis, source = report.energy.basis, report.energy.source
        yield f"Energy on {title} was {basis}{joints[basis] + source if source else ''}"


def warnings(reports: Mapping[str, Report]) -> Iterator[str]:
    if any(report.machine.emulated for report in reports.values()):
        yield EMULATED
    if len({report.model.digest for report in reports.values()} - {None}) > 1:
        yield "These reports were made with different models."
    if len({report.data for report in reports.values()} - {None}) > 1:
        yield "These reports were made with different events."
    for title, report in reports.items():
        stream = report.load("stream")
        if stream and (stream.lost or report.headroom(stream.mean_events_per_second) < KEPT_UP):
            yield f"{title} did not keep up with 180 MB/s while it also played the camera."
        chain = report.load("chain")
        if chain and chain.cpu_cores is not None and chain.cpu_cores < UNDISTURBED_CORES:
            yield f"{title} had other work: the chain got {chain.cpu_cores:.0%} of a core."
        problems = {name: x.problem for name, x in report.layouts.items() if x.problem}
        for problem in dict.fromkeys(problems.values()):
            names = ", ".join(name for name in problems if problems[name] == problem)
            yield f"Not timed on {title}: {names} ({problem})"
