import pytest

from transom import Server


@pytest.fixture
def mcp():
    server = Server("test")
    yield server
    server.close()
