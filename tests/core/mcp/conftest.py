import pytest

from support.mcp_catalog import Catalog


@pytest.fixture
def catalog(monkeypatch):
    monkeypatch.setattr("pilothouse.core.engine.mcp_servers.FIRST_WAIT", 60)
    with Catalog() as served:
        yield served
        served.shutdown()
