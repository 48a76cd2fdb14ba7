import pytest

from support.bench import PATIENCE
from support.mcp_catalog import Catalog


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """No test may depend on how soon a server answers."""
    monkeypatch.setattr("pilothouse.core.mcp.server.REFRESH_TIMEOUT", PATIENCE)
    monkeypatch.setattr("pilothouse.core.mcp.connection._LISTING_TIMEOUT", PATIENCE)


@pytest.fixture
def catalog():
    with Catalog() as served:
        yield served
        served.shutdown()
