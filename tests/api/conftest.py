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


@pytest.fixture
def make_server():
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Server(**settings)))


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

    def build(paths, root=None, settings=None, **service):
        service = {"document": save(paths, **(root or {})), "base_url": f"{mock.url}/v1"} | service
        return make_server(api={"services": {"shop": service}}, **(settings or {}))

    return build
