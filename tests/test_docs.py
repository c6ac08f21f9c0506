"""The manual's examples run as they stand, and its links lead somewhere."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from fact_filter.cli.main import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    """A page's examples in order. Its Python blocks build on each other, as a reader's would."""
    steps, python = ["set -e"], []
    for language, text in EXAMPLE.findall(page.read_text()):
        if language == "python":
            python.append(text)
        elif not text.startswith(("make", "git")):  # these are what runs this test
            steps += [f"python -c {shlex.quote(''.join(python))}"] if python else []
            steps.append(text)
            python = []
    steps += [f"python -c {shlex.quote(''.join(python))}"] if python else []
    return "\n".join(steps)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    log = tmp_path / "log"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script_of(page)],
            cwd=tmp_path,
            env=os.environ | {"PATH": search_path},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(1200) == 0, log.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_command_has_an_example_and_a_place_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    app = build_app()
    commands = [(command.name, command.callback) for command in app.registered_commands]
    for group in app.registered_groups:
        for command in group.typer_instance.registered_commands:
            name = command.name or command.callback.__name__
            commands.append((f"{group.name} {name}", command.callback))
    assert len(commands) > 20
    for name, function in commands:
        assert f"fact-filter {name}" in function.__doc__
        assert f"fact-filter {name}" in manual
