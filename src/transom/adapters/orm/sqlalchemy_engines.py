"""The engines that an app made with SQLAlchemy, SQLModel or Flask-SQLAlchemy."""

import gc
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, Engine, event

from transom.adapters.orm.mapping import Locator
from transom.adapters.orm.registration import (
    AppDatabase,
    MigrationTable,
    Registrar,
    log,
    server_url,
    sqlite_url,
)
from transom.catalog.entities import Entity, Unmigrated
from transom.data.databases import DEFAULT_NAME
from transom.errors import ConfigurationError
from transom.runtime.app import App

if TYPE_CHECKING:
    from sqlalchemy.orm import Mapper

T = TypeVar("T")
_MIGRATIONS = MigrationTable("alembic_version", "SELECT 'alembic', version_num FROM {table} ORDER BY 2")


def find_engines(app: App, registrar: Registrar) -> None:
    extension = getattr(app.native, "extensions", {}).get("sqlalchemy") if app.framework == "flask" else None
    if extension is not None:
        with app.reading():
            binds = sorted(extension.engines.items(), key=lambda bind: bind[0] is not None)
        registrar.register(
            _found(key or DEFAULT_NAME, engine, extension.metadatas.get(key)) for key, engine in binds
        )
    elif not registrar.register(_named(_app_engines())):
        _await_first_engine(registrar)


def _found(name: str, engine: Engine, metadata: object = None) -> AppDatabase:
    return AppDatabase(name, partial(_url, engine), partial(_entities, metadata), _MIGRATIONS)


def _named(engines: Iterable[Engine]) -> list[AppDatabase]:
    return [
        _found(Path(engine.url.database or "app").stem if position else DEFAULT_NAME, engine)
        for position, engine in enumerate(engines)
    ]


def _instances(kind: type[T]) -> list[T]:
    """SQLAlchemy keeps no list of engines, and an app may hold one anywhere, even in a closure."""
    own = [each for each in gc.get_referrers(kind) if type(each) is kind]
    return own + [each for subclass in kind.__subclasses__() for each in _instances(subclass)]


def _app_engines() -> list[Engine]:
    """The one that sessions use comes first. The order is the same in every worker."""
    gc.collect()
    ours = _state_engines()
    engines = [engine for engine in _instances(Engine) if not any(engine.pool is own.pool for own in ours)]
    makers = [
        maker
        for module, name in (
            ("sqlalchemy.orm", "sessionmaker"),
            ("sqlalchemy.ext.asyncio", "async_sessionmaker"),
        )
        if len(engines) > 1 and module in sys.modules
        for maker in _instances(getattr(sys.modules[module], name))
    ]
    binds = [getattr(bind := maker.kw.get("bind"), "sync_engine", bind) for maker in makers]
    return sorted(engines, key=lambda engine: (engine not in binds, str(engine.url)))


def _state_engines() -> list[Engine]:
    state = sys.modules.get("transom.adapters.state.database")
    holders = _instances(state.StateDatabase) if hasattr(state, "StateDatabase") and state else []
    return [value for holder in holders for value in vars(holder).values() if isinstance(value, Engine)]


def _await_first_engine(registrar: Registrar) -> None:
    """Some apps make their engine only when a request first needs it."""
    waiting = Lock()
    judged: set[int] = set()
    done = False

    def connected(connection: Connection) -> None:
        nonlocal done
        engine = connection.engine
        if done or id(engine.pool) in judged:
            return
        with waiting:
            judged.add(id(engine.pool))
            if not done and not any(engine.pool is own.pool for own in _state_engines()):
                try:
                    done = bool(registrar.register(_named([engine])))
                except Exception:
                    # This runs inside the app's own request, which must not fail for our sake.
                    log.exception("The app's database is not offered.")

    if registrar.owners:
        for database in registrar.owners:
            registrar.describe(
                database, AppDatabase(database.name, str, partial(_entities, None), _MIGRATIONS)
            )
    else:
        log.info("The app has made no database engine yet. Its first one is offered once it connects.")
        event.listen(Engine, "engine_connect", connected)


def _entities(metadata: object, locator: Locator) -> Iterable[Entity | Unmigrated]:
    if "sqlalchemy.orm" not in sys.modules:
        return ()
    from sqlalchemy.orm import mapperlib

    from transom.adapters.orm.sqlalchemy_models import sqlalchemy_entities

    mappers: list[Mapper[Any]] = [
        mapper
        for registry in mapperlib._all_registries()
        for mapper in registry.mappers
        if metadata is None or getattr(mapper.local_table, "metadata", None) is metadata
    ]
    return sqlalchemy_entities(mappers, locator)


def _url(engine: Engine) -> str:
    url, kind = engine.url, engine.dialect.name
    if kind == "sqlite":
        return sqlite_url(":memory:" if url.query.get("mode") == "memory" else url.database)
    if kind not in ("postgresql", "mysql", "mariadb"):
        raise ConfigurationError(f"Databases of the kind '{kind}' are not supported.")
    login = {"user": url.username, "password": url.password, "host": url.host, "port": url.port}
    options = {key: ",".join(values) for key, values in url.normalized_query.items()}
    if not (url.database or options or url.host):
        raise ConfigurationError("Its engine connects by a function, not a URL. Name it with `db`.")
    return server_url(kind, **login | {"name": url.database} | options | _connect_arguments(engine))


def _connect_arguments(engine: Engine) -> dict[str, Any]:
    """What `connect_args` adds, such as TLS and the search path. Only the pool's closure has it."""
    creator: Any = engine.pool._creator
    code = getattr(creator, "__code__", None)
    cells = dict(zip(code.co_freevars, creator.__closure__ or (), strict=True)) if code else {}
    given = cells["cparams"].cell_contents if "cparams" in cells else {}
    kept = ("ssl", "options", "password", "unix_socket", "passfile", "read_default_file")
    found = {key: value for key, value in given.items() if key.startswith(kept) and isinstance(value, str)}
    if isinstance(tls := given.get("ssl"), dict):
        found |= {f"ssl_{key}": value for key, value in tls.items()}
    elif tls and not isinstance(tls, str):
        found["ssl"] = "true"
    if path := given.get("server_settings", {}).get("search_path"):
        found["options"] = f"-c search_path={path.replace(' ', '')}"
    return found
