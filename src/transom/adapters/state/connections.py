"""From the `state` setting to a SQLAlchemy engine."""

import re
import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from transom.errors import ConfigurationError

CONNECT_SECONDS = 5
LOCK_SECONDS = 15
LIKE_URL = re.compile(r"^[\w+]{2,}:|://|:.*@")
#: Whatever driver a URL names, the one from Transom's extras is used.
DRIVERS = {
    "sqlite": "sqlite",
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
EXTRAS = {"postgresql": "postgres", "mysql": "mysql"}


def state_url(setting: str, project: Path) -> URL:
    try:
        # A mistyped URL must not become a file that is named after its password.
        url = make_url(setting) if LIKE_URL.search(setting) else URL.create("sqlite", database=setting)
    except (ArgumentError, ValueError):
        raise ConfigurationError("The setting `state` is not a valid database URL.") from None
    if "@" in (url.host or "") + (url.database or "") and url.get_backend_name() != "sqlite":
        # What was read as the host is the end of the password, so it must not reach a message.
        raise ConfigurationError("In the setting `state`, write an @ of the password as %40.")
    driver = DRIVERS.get(url.get_backend_name())
    if driver is None:
        raise ConfigurationError("The setting `state` must be a sqlite, postgresql or mysql URL.")
    if driver != "sqlite":
        return url.set(drivername=driver)
    if url.database in (None, "", ":memory:"):
        raise ConfigurationError("The setting `state` must name a file, so that tokens outlast the process.")
    return URL.create("sqlite", database=str(project / Path(url.database or "").expanduser()))


def make_engine(url: URL) -> Engine:
    backend = url.get_backend_name()
    if backend == "sqlite":
        path = Path(url.database or "")
        return create_engine(url, creator=lambda: _open_file(path), poolclass=QueuePool, hide_parameters=True)
    defaults = {"connect_timeout": str(CONNECT_SECONDS)}
    defaults |= {"charset": "utf8mb4"} if backend == "mysql" else {"client_encoding": "utf8"}
    try:
        return create_engine(
            url.set(query={**defaults, **url.query}),
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise ConfigurationError(
            f"The state database needs the driver {error.name}: install Transom's `{EXTRAS[backend]}` extra."
        ) from None


def _open_file(path: Path) -> sqlite3.Connection:
    if not path.exists():
        # SQLite gives its journal files the mode of the database.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            # Two processes that switch a new file to WAL together are not made to wait: one is refused.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                connection.close()
                raise
            time.sleep(0.01)
        else:
            return connection
