from contextlib import ExitStack, closing

import pytest

from tests.console.support import make_server_in
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def make_mcp(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(make_server_in(tmp_path, **options)))


@pytest.fixture
def mcp(make_mcp):
    return make_mcp()
