import pytest

from tests.structure.support import Explorer


@pytest.fixture
def explore():
    explorers = []

    def start(app, **settings):
        explorers.append(Explorer(app, **settings))
        return explorers[-1]

    yield start
    for explorer in explorers:
        explorer.server.close()
