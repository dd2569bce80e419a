import time

import pytest

from tests.oauth.flow import open_shop


@pytest.fixture(autouse=True)
def tokens_are_looked_up_each_time(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("transom.runtime.authentication.TOKEN_CACHE_SECONDS", 0)


@pytest.fixture
def shop():
    with open_shop() as opened:
        yield opened


@pytest.fixture
def wait(monkeypatch):
    """`wait(seconds)` puts the clock forward."""

    def forward(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return forward
