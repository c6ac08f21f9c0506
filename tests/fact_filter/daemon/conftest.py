import pytest

from tests.fact_filter.daemon.site import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    with Site(tmp_path) as site:
        yield site
