import json
from contextlib import ExitStack, closing
from itertools import count

import pytest

from tests.api.mock import mock_api
from transom import Server


@pytest.fixture
def mock():
    with mock_api() as server:
        yield server


@pytest.fixture(scope="session")
def common_settings(tmp_path_factory):
    """One state database for all, since making one takes longer than most of these tests."""
    return {
        "state": str(tmp_path_factory.mktemp("state") / "state.db"),
        "rate_limit": "100000/minute",
        "audit": False,
    }


@pytest.fixture
def make_server(common_settings):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Server(**common_settings | settings)))


@pytest.fixture
def attached(common_settings):
    with ExitStack() as stack:

        def attach(framework, native, **options):
            return stack.enter_context(closing(framework.attach(native, **common_settings | options)))

        yield attach


@pytest.fixture
def save(tmp_path):
    """`save(paths, **root)` writes an OpenAPI document, and gives its file."""
    numbers = count()

    def write(paths, **root):
        version = {} if "swagger" in root else {"openapi": "3.0.3"}
        path = tmp_path / f"api{next(numbers)}.json"
        path.write_text(json.dumps(version | {"paths": paths} | root))
        return str(path)

    return write


@pytest.fixture
def bridge(mock, make_server, save):
    """`bridge(paths)` is a server for a document with these paths, whose service is the mock under /v1."""

    def build(paths, root=None, **service):
        service = {"document": save(paths, **(root or {})), "base_url": f"{mock.url}/v1"} | service
        return make_server(api={"services": {"shop": service}})

    return build
