"""Fixtures for every suite."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real FACT files and benchmark sets, which belong to others."""
    from bench.reference import REFERENCE_DATA

    if not REFERENCE_DATA.is_dir():
        pytest.skip(f"no reference data in {REFERENCE_DATA}; set FACT_REFERENCE_DATA")
    return REFERENCE_DATA


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep compiled forests out of the user's cache."""
    os.environ["TREEFRAME_CACHE"] = str(tmp_path_factory.mktemp("cache"))


class CommandLine:
    """Runs `fact-filter` as a process of its own."""

    @staticmethod
    def argv(*arguments):
        return [str(Path(sys.executable).with_name("fact-filter")), *map(str, arguments)]

    def run(self, *arguments, timeout=600):
        return subprocess.run(
            self.argv(*arguments), capture_output=True, text=True, timeout=timeout
        )

    def figures(self, *arguments):
        """The JSON of a command that must succeed."""
        result = self.run(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def error(self, *arguments):
        """The message of a command that must fail cleanly."""
        result = self.run(*arguments)
        assert result.returncode != 0, result.stdout
        assert "Traceback" not in result.stderr, result.stderr
        return result.stderr

    def refusal(self, *arguments):
        """Like `error`, with 512 MiB of memory and 20 s of CPU time, which load does not use up."""
        caps = ["prlimit", f"--data={512 << 20}", "--cpu=20"]
        result = subprocess.run(
            caps + self.argv(*arguments),
            capture_output=True,
            text=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each would reserve memory
        )
        assert result.returncode == 1, result.stderr
        message = result.stderr.splitlines()[-1]
        assert message.startswith("fact-filter: error: "), result.stderr
        assert "not enough memory" not in message
        return message


@pytest.fixture(scope="session")
def cli():
    return CommandLine()
