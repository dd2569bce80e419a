"""Replacing a FastAPI dependency for one request, and for no other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Dependency = Callable[..., Any]
_replaced: ContextVar[dict[Dependency, Dependency] | None] = ContextVar("transom_overrides", default=None)


class _Overrides(dict[Dependency, Dependency]):
    """The app's own overrides. Any other request finds them as they were, and so pays nothing."""

    def __bool__(self) -> bool:
        return bool(_replaced.get()) or len(self) > 0

    def get(self, key: Dependency, default: Any = None) -> Any:
        return (_replaced.get() or {}).get(key) or super().get(key, default)


@contextmanager
def overriding(app: Any, dependency: Dependency, replacement: Dependency) -> Iterator[None]:
    _prepare(app)
    replaced = {dependency: replacement}
    token = _replaced.set(replaced)
    try:
        yield
    finally:
        # A task that the request started keeps a copy of the variable.
        replaced.clear()
        _replaced.reset(token)


def _prepare(app: Any) -> None:
    if not isinstance(getattr(app, "dependency_overrides", _Overrides()), _Overrides):
        app.dependency_overrides = _Overrides(app.dependency_overrides)
    for route in getattr(app, "routes", ()):
        if hasattr(route, "routes"):
            _prepare(getattr(route, "_base_app", None) or getattr(route, "app", None))
