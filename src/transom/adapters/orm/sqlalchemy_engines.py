"""The engines that an app made with SQLAlchemy, SQLModel or Flask-SQLAlchemy."""

import gc
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from threading import RLock
from traceback import walk_stack
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet, ref

from sqlalchemy import Connection, Engine, Pool, event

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

_STATE_MODULE = "transom.adapters.state.database"
_MIGRATIONS = MigrationTable("alembic_version", "SELECT 'alembic', version_num FROM {table} ORDER BY 2")
#: The servers that have found no engine yet, each with the pools that it has passed over.
_waiting: WeakKeyDictionary[Registrar, WeakSet[Pool]] = WeakKeyDictionary()
_lock = RLock()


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


def _family(kind: type) -> list[type]:
    subclasses: list[type] = kind.__subclasses__()
    return [kind, *(each for subclass in subclasses for each in _family(subclass))]


def _imported(module: str, name: str) -> list[type]:
    kind = getattr(sys.modules.get(module), name, None)
    return _family(kind) if kind else []


def _living_engines() -> list[tuple[ref[Engine], bool]]:
    """Each engine that is not our own, and whether sessions use it.

    SQLAlchemy keeps no list, and an app may hold one anywhere, so this takes one pass over the heap.
    """
    engines, states = _family(Engine), _imported(_STATE_MODULE, "StateDatabase")
    makers = _imported("sqlalchemy.orm", "sessionmaker")
    makers += _imported("sqlalchemy.ext.asyncio", "async_sessionmaker")
    found = gc.get_referrers(*engines, *states, *makers)
    held = [value for each in found if type(each) in states for value in vars(each).values()]
    ours = [value.pool for value in held if isinstance(value, Engine)]
    binds = [getattr(bind := m.kw.get("bind"), "sync_engine", bind) for m in found if type(m) in makers]
    return [(ref(each), each in binds) for each in found if type(each) in engines and each.pool not in ours]


def _app_engines() -> list[Engine]:
    """The one that sessions use comes first. The order is the same in every worker."""
    found = _living_engines()
    if len(found) > 1 or not all(is_bound for _, is_bound in found):
        # An engine that the app has dropped, such as one for a migration, must not be offered.
        gc.collect()
    kept = [(engine, is_bound) for weak, is_bound in found if (engine := weak())]
    return [engine for engine, _ in sorted(kept, key=lambda each: (not each[1], str(each[0].url)))]


def _await_first_engine(registrar: Registrar) -> None:
    """Some apps make their engine only when a request first needs it."""
    if registrar.owners:
        for database in registrar.owners:
            registrar.describe(
                database, AppDatabase(database.name, str, partial(_entities, None), _MIGRATIONS)
            )
        return
    log.info("The app has made no database engine yet. Its first one is offered once it connects.")
    with _lock:
        _waiting[registrar] = WeakSet()
        # One listener serves the process, as SQLAlchemy cannot remove one safely while engines connect.
        if not event.contains(Engine, "engine_connect", _connected):
            event.listen(Engine, "engine_connect", _connected)


def _connected(connection: Connection) -> None:
    if not _waiting:
        return
    engine = connection.engine
    with _lock:
        undecided = [registrar for registrar, judged in _waiting.items() if engine.pool not in judged]
        for registrar in undecided:
            _waiting[registrar].add(engine.pool)
        if not undecided or any(f.f_globals.get("__name__") == _STATE_MODULE for f, _ in walk_stack(None)):
            return
        for registrar in undecided:
            try:
                if registrar.is_closed or registrar.register(_named([engine])):
                    del _waiting[registrar]
            except Exception:
                # This runs inside the app's own request, which must not fail for our sake.
                log.exception("The app's database is not offered.")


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
