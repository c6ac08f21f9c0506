import importlib.util

import pytest

from fact_data.tables import write_table
from tests.models import toy_table

if not all(map(importlib.util.find_spec, ("optuna", "pymoo", "yaml"))):
    collect_ignore_glob = ["test_[!c]*.py", "test_commands.py"]  # `tune compiler` needs no extra


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """The options that name a small signal and background."""
    folder = tmp_path_factory.mktemp("tables")
    write_table(folder / "gamma.h5", toy_table(True, 3000))
    write_table(folder / "proton.h5", toy_table(False, 3000))
    return ["--signal", folder / "gamma.h5", "--background", folder / "proton.h5"]
