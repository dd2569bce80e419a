"""Replacing a FastAPI dependency for one request, and for no other."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from transom.adapters.source import original
from transom.adapters.syntax import definition
from transom.adapters.web.users import is_active
from transom.auth.principal import Principal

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


def identifying(dependency: Dependency) -> Dependency:
    """The dependency that finds the user, below any that only check one and hand it on.

    Replacing such a check, as `require_admin` is, would switch it off.
    """
    from fastapi.dependencies.utils import get_dependant

    target = original(dependency)
    tree = definition(target.__call__ if inspect.isclass(target) else target)
    if tree is None:
        return dependency
    results = (node.value for node in ast.walk(tree) if isinstance(node, ast.Return | ast.Yield))
    handed_on = {result.id for result in results if isinstance(result, ast.Name)}
    for inner in get_dependant(path="/", call=dependency).dependencies:
        if inner.name in handed_on and inner.call:
            return identifying(inner.call)
    return dependency


def stand_in_for(caller: Principal, load: Dependency) -> Dependency:
    from fastapi import Depends, HTTPException
    from fastapi.security import SecurityScopes

    loaded = Depends(load)

    async def signed_in(needed: SecurityScopes, user: Any = loaded) -> Any:
        if not is_active(user):
            raise HTTPException(401)
        # The replaced dependency would have checked what `Security(..., scopes=...)` asks for.
        if needed.scopes and not caller.may(needed.scopes):
            raise HTTPException(403, f"This needs the scopes: {needed.scope_str}.")
        return user

    return signed_in


def _prepare(app: Any) -> None:
    if not isinstance(getattr(app, "dependency_overrides", _Overrides()), _Overrides):
        app.dependency_overrides = _Overrides(app.dependency_overrides)
    for route in getattr(app, "routes", ()):
        if hasattr(route, "routes"):
            _prepare(getattr(route, "_base_app", None) or getattr(route, "app", None))
