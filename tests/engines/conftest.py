import pytest

from tests.engines.support import DIGITS, opened
from tests.support.databases import execute, temporary_database


@pytest.fixture(scope="module")
def url(dialect, tmp_path_factory):
    with temporary_database(dialect, tmp_path_factory.mktemp("engines"), DIGITS) as url:
        if dialect == "postgresql":
            execute(url, "ANALYZE digits")  # without statistics its cross joins are compiled, slowly
        yield url


@pytest.fixture
def engine(url):
    with opened(url) as engine:
        yield engine
