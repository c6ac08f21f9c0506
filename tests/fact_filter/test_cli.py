import pkgutil
import shlex
import subprocess
import sys

import pytest

from fact_filter.cli import commands
from fact_filter.cli.console import require_extra
from fact_filter.cli.main import COMMANDS


def test_help_lists_every_command(cli):
    assert set(COMMANDS) == {module.name for module in pkgutil.iter_modules(commands.__path__)}
    listed = [line.split()[0] for line in cli.run("--help").stdout.splitlines() if line.strip()]
    assert set(COMMANDS) <= set(listed)


def test_help_imports_nothing_heavy():
    code = "import sys, fact_filter.cli.main as m; m.build_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "zmq", "sklearn", "astropy", "matplotlib"} & set(modules)


def test_a_missing_extra_is_named_with_the_command_that_installs_its_packages():
    with pytest.raises(ValueError, match="needs no_such_module, of the extra `cross`") as error:
        require_extra("cross", "sys", "no_such_module")
    words = shlex.split(str(error.value).partition("run: ")[2])
    assert {sys.executable, "pip", "install"} <= set(words)
    assert words[-1].startswith("ziglang")
